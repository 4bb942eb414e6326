"""What `explain` costs beside `report`, and how that grows. See docs/benchmarks.md."""
import argparse
import dataclasses
import random
import resource
import statistics
import subprocess
import tempfile
from pathlib import Path

from support.paths import PERFCTL
from support.recordings import MS, Chunk, Thread, closing, opening, read_chunks, write_chunks
from support.schedules import RUNNABLE, Schedule, libc

FRAME_MS = 50
FRAMES_A_PIECE = 100
PIECES = (10, 40, 160)


def piece(folder: Path, slow_share: float) -> Chunk:
    """An app whose frames call a server that waits for a lock, on a system that is busy with other things."""
    schedule, generator = Schedule(), random.Random(1)
    main, renderer = schedule.thread("app", 100), schedule.thread("RenderThread", 100, 101, "app")
    server, owner, other = (schedule.thread(name, 500, tid, "system_server", target=False)
                            for tid, name in enumerate(("binder", "owner", "other"), 501))

    def work(thread: Thread, start: int, end: int, cpu: int) -> None:
        schedule.run(thread, start, end, cpu)
        for ms in range(start, end):
            schedule.sample(thread, ms, ms + 1, ["loop", "frame", f"work{generator.randrange(30)}"])

    for start in range(0, FRAMES_A_PIECE * FRAME_MS, FRAME_MS):
        wait = 25 if generator.random() < slow_share else 2
        asked, answered = start + 4, start + 4 + wait
        work(main, start, asked, 0)
        schedule.call(main, server, asked, answered)
        schedule.wait(main, asked, answered, ["loop", "frame", "bind", libc("ioctl")], server, cpu=1)
        schedule.run(server, asked, asked + 0.5, cpu=1)
        schedule.wait(server, asked + 0.5, answered - 0.5, waker=owner, cpu=2)
        schedule.run(server, answered - 0.5, answered, cpu=1)
        work(main, answered, answered + 3, 0)
        schedule.slice(main, "Choreographer#doFrame", start, answered + 3)
        schedule.turn(main, start, answered + 3)
        work(renderer, answered + 2, answered + 8, 3)
        schedule.slice(renderer, "DrawFrame", answered + 2, answered + 8)
        for ms in range(start, start + FRAME_MS):
            schedule.run(owner, ms, ms + 0.7, cpu=2, then=RUNNABLE)
            schedule.run(other, ms + 0.7, ms + 0.9, cpu=2, then=RUNNABLE)
    return read_chunks(schedule.write(folder / "piece.perfd"))[1]


def repeat(path: Path, chunk: Chunk, count: int) -> Path:
    length = (FRAMES_A_PIECE + 1) * FRAME_MS * MS
    pieces = (dataclasses.replace(chunk, segment=n, first_ns=chunk.first_ns + n * length,
                                  last_ns=chunk.last_ns + n * length) for n in range(count))
    return write_chunks(path, [opening(), *pieces, closing()])


def cpu_seconds(runs: int, *arguments: str | Path) -> float:
    def once() -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([PERFCTL, *arguments], stdout=subprocess.DEVNULL, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return statistics.median(once() for _ in range(runs))


def run(options: argparse.Namespace) -> None:
    print(f"{'slow':>5} {'frames':>7} {'form':>5} {'report':>8} {'explain':>8} {'ratio':>6} us a frame")
    with tempfile.TemporaryDirectory() as name:
        for slow_share in (0.05, 1):
            chunk = piece(Path(name), slow_share)
            for count in PIECES:
                path, frames = repeat(Path(name, "x.perfd"), chunk, count), count * FRAMES_A_PIECE
                for form in ([], ["--json"]):
                    report, explain = (cpu_seconds(options.runs, command, path, *form)
                                       for command in ("report", "explain"))
                    print(f"{slow_share:5.0%} {frames:7,} {'JSON' if form else 'text':>5} {report:7.2f}s "
                          f"{explain:7.2f}s {explain / report:6.2f} {explain / frames * 1e6:10.1f}")
    print("Targets: a ratio of at most 2, and a time for each frame that stays level as the recording grows.")
