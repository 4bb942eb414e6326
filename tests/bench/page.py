"""How fast a page of a million samples is written, opens and pans. See docs/benchmarks.md."""
import argparse
import random
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from support.chromium import Chromium
from support.paths import PERFCTL
from support.recordings import MS, START_NS, Stream, Thread, write_recording

SAMPLES = 1_000_000
THREADS = 8
FUNCTIONS = 5000
STACKS = 20_000
SAMPLES_IN_A_CHUNK = 50_000
SAMPLES_IN_A_MESSAGE = 20

# Sends the key once in each frame, and times the frames.
PAN = """(async () => {
    const times = [];
    for (let last = await new Promise(requestAnimationFrame), step = 0; step < 120; step++) {
        timeline.dispatchEvent(new KeyboardEvent('keydown', {key: step % 4 < 2 ? 'a' : 'd'}));
        const now = await new Promise(requestAnimationFrame);
        times.push(now - last);
        last = now;
    }
    return times;
})()"""


def write_samples(path: Path) -> Path:
    """Threads that are always busy with messages, in stacks of up to 40 frames that branch at random."""
    generator = random.Random(1)
    stream = Stream(sources="stacks looper")
    threads = [Thread(f"thread {number}", 100, 100 + number) for number in range(THREADS)]
    stacks = [["main"]]
    for number in range(STACKS):
        trunk = generator.choice(stacks)
        stacks.append(trunk[:generator.randint(max(1, len(trunk) - 8), 34)] +
                      [f"function_{generator.randrange(FUNCTIONS)}" for _ in range(6)])
        stream.at(0).add(stacks[-1], thread=threads[number % THREADS])
    ids = list(stream.payload.samples.stack)

    chunks = [stream.flush()]
    for first in range(STACKS, SAMPLES, SAMPLES_IN_A_CHUNK):
        rows = range(first, min(first + SAMPLES_IN_A_CHUNK, SAMPLES))
        samples = stream.payload.samples
        samples.time_delta.extend(MS // THREADS + generator.randrange(-999, 1000) for _ in rows)
        samples.thread.extend(1 + row % THREADS for row in rows)
        samples.stack.extend(ids[int(generator.random() ** 3 * STACKS)] for _ in rows)
        samples.weight_delta.extend(MS * (row == first) for row in rows)
        for column in (samples.event, samples.cpu, samples.stack_end):
            column.extend([0] * len(rows))
        start_ms = (stream.first_ns - START_NS) / MS
        for ms in range(0, len(rows) // THREADS, SAMPLES_IN_A_MESSAGE):
            for thread in threads:
                stream.at(start_ms + ms).row("poll_exit", thread.tid)
                stream.at(start_ms + ms + generator.uniform(2, 19)).row("poll_enter", thread.tid)
        stream.at(start_ms + sum(samples.time_delta) / MS)
        chunks.append(stream.flush())
    return write_recording(path, *chunks)


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(prefix="perfd-bench-") as folder:
        recording, page = write_samples(Path(folder, "million.perfd")), Path(folder, "million.html")
        started = time.monotonic()
        subprocess.run([PERFCTL, "visualize", recording, "--no-browser", "-o", page], check=True,
                       capture_output=True)
        print(f"writing the page   {time.monotonic() - started:.2f} s, {page.stat().st_size / 1e6:.1f} MB")
        with Chromium() as browser:
            openings = []
            for _ in range(options.runs):
                started = time.monotonic()
                browser.open(page, width=1920, height=1080)
                openings.append(time.monotonic() - started)
            if browser.complaints or browser.texts(".box")[0] != f"all ({SAMPLES:,} samples)":
                raise RuntimeError(f"the page does not show every sample: {browser.complaints}")
            print(f"opening it         {statistics.median(openings):.2f} s (target: under 3 s)")
            browser.click("#zoom-in")
            frames = sorted(browser.run(PAN))
            median, p95 = statistics.median(frames), frames[len(frames) * 95 // 100]
            print(f"a frame of panning {median:.1f} ms, p95 {p95:.1f} ms "
                  "(the display's is 16.7 ms; target: p95 under 34 ms)")
