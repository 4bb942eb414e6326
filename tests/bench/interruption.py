"""How much of the target's time each profiler takes, by a measure that the machine's speed does not move."""
import argparse
import subprocess

from bench import stacks, tools
from support.paths import BUILD

# Of --seconds.
LENGTH = 0.4


def print_missed_ticks(seconds: float) -> None:
    with stacks.running([BUILD / "bench" / "gaps"]) as target:
        [command] = tools.FLOOR.commands(str(target.pid), str(seconds), BUILD)
        samples, lost, periods = map(int, subprocess.check_output(command).split()[::2])
    print(f"with no profiler's work at all, the timer skipped {1 - (samples + lost) / periods:.2%} "
          f"of {periods:,} periods")


def run(options: argparse.Namespace) -> None:
    compared = [tools.PERFD, *tools.simpleperf_if_given(options), tools.PERF, tools.FLOOR]
    results = stacks.compare([BUILD / "bench" / "gaps"], compared, options.runs, options.seconds * LENGTH)
    print(f"time taken from the target; median of {options.runs} runs (target: perfd no more than any peer)")
    for name, result in results.items():
        share = result.slowdown / (1 + result.slowdown)
        print(f"{name:12}{share:7.2%}{share * 1e6 / int(tools.HZ):7.1f} us a sample")
    print_missed_ticks(options.seconds)
