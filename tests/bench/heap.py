"""What sampling allocations adds to a program: perfd beside heaptrack."""
import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from bench import programs, service, stacks
from support.daemon import children_of, status_field
from support.paths import BUILD, PERFCTL

LOOP = BUILD / "bench" / "allocations"
TYPES = 60


def recorded(folder: Path) -> programs.Command:
    return [PERFCTL, "--local", "record", "--sources", "heap", "-o", folder / "recording", "--"]


def ns_a_turn(*before: str | Path) -> float:
    printed = subprocess.run([*before, LOOP], capture_output=True, text=True, check=True).stdout
    return next(float(line) for line in printed.splitlines() if line[:1].isdigit())


def compile_seconds(folder: Path, *before: str | Path) -> float:
    """The compiler's own CPU time."""
    command: programs.Command = ["clang++", "-fintegrated-cc1", "-O2", "-S", "-o", "/dev/null",
                                 programs.write_templates(folder / "large.cpp", TYPES)]
    subprocess.run([*before, *stacks.measured(command, folder)], capture_output=True, check=True)
    return stacks.usage_in(folder)[0]


def print_recorder_memory(folder: Path, seconds: float) -> None:
    with service.serving(folder) as (pid, perfctl):
        session = perfctl("start", "--sources", "heap", "--", LOOP, 4 * seconds + 2)
        sizes = []
        for _ in range(4):
            time.sleep(seconds)
            sizes.append(sum(int(status_field(each, "RssAnon").split()[0])
                             for each in children_of(pid)) / 1000)
        perfctl("wait", session)
    print(f"the recorders' memory after each {seconds:g} s: " + ", ".join(f"{size:.1f} MB" for size in sizes))


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        alone, own, theirs = map(statistics.median, zip(*(
            (ns_a_turn(), ns_a_turn(*recorded(folder)), ns_a_turn("heaptrack", "-o", folder / "theirs"))
            for _ in range(options.runs))))
        print(f"malloc and free: {alone:.1f} ns alone, {own:.1f} with perfd, {theirs:.0f} with heaptrack")
        print(f"perfd adds 1/{(theirs - alone) / (own - alone):.0f} of what heaptrack adds (target: 1/20)")
        alone, own = map(min, zip(*((compile_seconds(folder), compile_seconds(folder, *recorded(folder)))
                                    for _ in range(options.runs))))
        print(f"clang: {alone:.2f} s alone, and {own / alone - 1:.1%} more with perfd (target: 3%)")
        print_recorder_memory(folder, options.seconds)
