"""What a query of a million slices costs beside `report`."""
import argparse
import tempfile
from pathlib import Path

from bench.explain import FRAME_MS, FRAMES_A_PIECE, cpu_seconds, repeat
from support.queries import IN_SLOW_FRAMES, QUESTIONS, rows
from support.recordings import Chunk, read_chunks
from support.schedules import Schedule

PIECES = 100
SLICES_A_FRAME = 100


def piece(folder: Path, slow_frames: int) -> Chunk:
    """Frames whose slices are two deep, under 40 names."""
    schedule = Schedule("markers scheduler")
    main = schedule.thread("app", 100)
    for frame in range(FRAMES_A_PIECE):
        start, length = frame * FRAME_MS, 30 if frame < slow_frames else 8
        step = length / SLICES_A_FRAME
        schedule.run(main, start, start + length)
        schedule.slice(main, "Choreographer#doFrame", start, start + length)
        schedule.slice(main, "draw", start + step / 2, start + length - step / 2)
        for number in range(1, SLICES_A_FRAME - 1):
            schedule.slice(main, f"view{number % 38}", start + number * step, start + (number + 0.8) * step)
    return read_chunks(schedule.write(folder / "piece.perfd"))[1]


def run(options: argparse.Namespace) -> None:
    print(f"{IN_SLOW_FRAMES}\n{'slices':>9} {'slow frames':>11} {'report':>7} {'query':>7} {'ratio':>6}")
    with tempfile.TemporaryDirectory() as name:
        for slow_frames in (5, 25, 100):
            path = repeat(Path(name, "x.perfd"), piece(Path(name), slow_frames), PIECES)
            [(slices, slow)] = rows(path, "SELECT (SELECT count(*) FROM slices), avg(slow) FROM frames")
            report = cpu_seconds(options.runs, "report", path)
            query = cpu_seconds(options.runs, "query", path, QUESTIONS[IN_SLOW_FRAMES])
            print(f"{slices:9,} {slow:11.0%} {report:6.2f}s {query:6.2f}s {query / report:6.2f}")
    print("Target: a ratio of CPU times of at most 2.")
