"""What `report` costs: beside Linux perf on raw stacks, and beside simpleperf on a million samples."""
import argparse
import json
import random
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from support import linux_perf
from support.paths import BUILD, PERFCTL, WORKLOADS
from support.recordings import Frame, Stream, Thread, write_recording

MILLION = 1_000_000
SAMPLES_IN_CHUNK = 4000
TARGETS: dict[str, list[str | Path]] = {
    "deep stack (36 frames)": [BUILD / "bench" / "deep", "3", "31", "64"],
    "Python interpreter": ["/usr/bin/python3", WORKLOADS / "interpreter.py", "3"],
}


def seconds_of(runs: int, *commands: list[str | Path]) -> list[float]:
    """The median wall time of each. They take turns."""
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(runs):
        for command, taken in zip(commands, times):
            start = time.perf_counter()
            subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def samples_in(path: Path) -> int:
    return json.loads(subprocess.check_output([PERFCTL, "report", "--json", path]))["stacks"]["samples"]


def compare_with_linux_perf(folder: Path, runs: int) -> None:
    for name, command in TARGETS.items():
        path = linux_perf.record(folder / "perf.data", "-e cpu-clock -F 4000 --call-graph dwarf", *command)
        ours, theirs = seconds_of(runs, [PERFCTL, "report", path],
                                  ["perf", "report", "-i", path, "--stdio", "--no-inline", "-g", "none"])
        print(f"{name}, {samples_in(path):,} raw stacks: perfctl {ours:.3f} s, Linux perf {theirs:.3f} s: "
              f"1/{theirs / ours:.1f} (target: at most 1/5)")


def write_program(path: Path, samples: int) -> Path:
    """A made-up app: 5,000 functions in 20 libraries, 16 threads, and a new stack for every 20 samples."""
    chance = random.Random(1)
    frames = [Frame(f"_ZN3app5Class6f{number // 8:05}Ev", f"/system/lib64/lib{number // 8 % 20}.so",
                    0x10000 + number // 8 * 256, number % 8 * 16) for number in range(40_000)]
    threads = [Thread(f"worker {number}", 100, 100 + number) for number in range(16)]
    stacks = [chance.choices(frames, k=25)]
    stream, chunks = Stream(), []
    known: list[int] = []
    for count in range(samples):
        if count % 20 == 0:
            callers = chance.choice(stacks)[:chance.randint(15, 30)]
            stacks.append(callers + chance.choices(frames, k=chance.randint(1, 5)))
            stream.add(stacks[-1], thread=threads[len(known) % len(threads)])
            known.append(stream.payload.samples.stack[-1])
        else:
            # Looking a stack up again is the slow part of writing.
            stream.add([], thread=chance.choice(threads))
            stream.payload.samples.stack[-1] = chance.choice(known)
        if (count + 1) % SAMPLES_IN_CHUNK == 0:
            chunks.append(stream.flush())
    return write_recording(path, *chunks)


def compare_with_simpleperf(folder: Path, runs: int, simpleperf: Path | None) -> None:
    small, large = (write_program(folder / f"{count}.perfd", count) for count in (MILLION // 10, MILLION))
    tenth, whole = seconds_of(max(runs, 5), [PERFCTL, "report", small], [PERFCTL, "report", large])
    print(f"{samples_in(small):,} samples: {tenth:.3f} s; {samples_in(large):,}: {whole:.3f} s: "
          f"{whole / tenth:.1f} times (target: at most 12)")
    if not simpleperf:
        print("no SIMPLEPERF was given, so there is nothing to compare that with")
        return

    exported = folder / "million.data"
    subprocess.run([PERFCTL, "export", large, "--format", "perf", "-o", exported], check=True)
    plain: list[str | Path] = [simpleperf, "report", "-i", exported, "--sort", "dso,symbol"]
    text = subprocess.run(plain, capture_output=True, text=True, check=True).stdout
    assert re.search(r"^Samples: 1,?000,?000$", text, re.M), text[:500]
    self_only, ours_from_export = seconds_of(runs, plain, [PERFCTL, "report", exported])
    print(f"simpleperf report, self times alone: {self_only:.2f} s: 1/{self_only / whole:.1f} "
          "(target: at most 1/10)")
    print(f"perfctl report on simpleperf's input, the perf.data: {ours_from_export:.2f} s")


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(prefix="perfd-bench-") as folder:
        compare_with_linux_perf(Path(folder), options.runs)
        compare_with_simpleperf(Path(folder), options.runs, options.simpleperf)
