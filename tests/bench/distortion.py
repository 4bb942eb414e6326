"""What --trace-offcpu does to a program that switches all the time."""
import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from bench import tools
from support.paths import BUILD, PERFCTL

PROGRAM = [BUILD / "bench" / "handover", "20000"]
WAYS = {"no profiler": None, "record": [], "record --trace-offcpu": ["--trace-offcpu"]}


def run_once(flags: list[str] | None, output: Path) -> tuple[float, float]:
    """The program's CPU seconds, and the share of its samples that computed."""
    record = [] if flags is None else [PERFCTL, "--local", "record", "-F", tools.HZ, *flags, "-o", output,
                                       "--"]
    seconds = float(subprocess.check_output([*tools.WITH_TRACEFS, *record, *PROGRAM],
                                            stderr=subprocess.DEVNULL))
    if flags is None:
        return seconds, float("nan")
    stacks = json.loads(subprocess.check_output([PERFCTL, "report", "--json", output]))["stacks"]
    return seconds, 100 * next(row["self"] for row in stacks["functions"]
                               if row["name"] == "compute") / stacks["samples"]


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        rounds = [[run_once(flags, Path(folder) / "recording") for flags in WAYS.values()]
                  for _ in range(options.runs * 3)]
    medians = [list(map(statistics.median, zip(*runs))) for runs in zip(*rounds)]
    for name, (seconds, share) in zip(WAYS, medians):
        print(f"{name:24}{seconds * 1000:6.0f} ms of CPU time" + (f", {share:.1f}% in compute" if share > 0
                                                                  else ""))
    _, (seconds, share), (traced_seconds, traced_share) = medians
    print(f"--trace-offcpu adds {traced_seconds / seconds - 1:.0%} (target: 15%), "
          f"and moves that share by {abs(traced_share - share):.1f} points (target: 5)")
