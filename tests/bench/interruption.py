"""How much of the target's time each profiler takes, by a measure that the machine's speed does not move."""
import argparse
import collections
import math
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from bench import stacks, tools
from support.paths import BUILD

# Of --seconds.
LENGTH = 0.3
# For each of --runs. What an interrupt costs on a virtual machine changes from second to second.
ROUNDS = 5


class Loss(NamedTuple):
    """Shares of the target's time."""
    in_all: float
    to_threads: float


def print_missed_ticks(seconds: float) -> None:
    with stacks.running([BUILD / "bench" / "gaps"]) as target:
        [command] = tools.FLOOR.commands(str(target.pid), str(seconds), BUILD)
        samples, lost, periods = map(int, subprocess.check_output(command).split()[::2])
    print(f"with no profiler's work at all, the timer skipped {1 - (samples + lost) / periods:.2%} "
          f"of {periods:,} periods")


def seconds_queued(pid: int) -> float:
    """Time in which it was ready to run, and another thread had its CPU."""
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9


def watch(target: subprocess.Popen[str], seconds: float) -> Loss:
    queued = seconds_queued(target.pid)
    return Loss(1 - stacks.speed_of(target, seconds), (seconds_queued(target.pid) - queued) / seconds)


def loss_under(tool: tools.Tool, target: subprocess.Popen[str], seconds: float, output: Path) -> Loss:
    output.unlink(missing_ok=True)
    command = tool.commands(str(target.pid), str(seconds), output)[0]
    with stacks.sysctls_restored(), subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=output.parent,
                                                     stderr=subprocess.DEVNULL) as profiler:
        time.sleep(seconds / 4)
        loss = watch(target, seconds * 2 / 3)
    if profiler.returncode != 0:
        raise SystemExit(f"{tool.name} failed")
    return loss


def mean_and_error(shares: list[float]) -> str:
    return f"{statistics.mean(shares):7.2%} +- {statistics.stdev(shares) / math.sqrt(len(shares)):.2%}"


def run(options: argparse.Namespace) -> None:
    compared = [tools.PERFD, *tools.simpleperf_if_given(options), tools.PERF, tools.FLOOR]
    seconds, rounds = options.seconds * LENGTH, options.runs * ROUNDS
    losses: dict[str, list[Loss]] = collections.defaultdict(list)
    with stacks.running([BUILD / "bench" / "gaps"]) as target, \
            tempfile.TemporaryDirectory(dir=BUILD) as folder:
        for _ in range(rounds):
            losses["no profiler"].append(watch(target, seconds / 2))
            for tool in compared:
                losses[tool.name].append(loss_under(tool, target, seconds, Path(folder, "recording")))
    print(f"time taken from the target; mean of {rounds} runs (target: perfd no more than any peer)")
    print(f"{'':12}{'in all':>16}{'by other threads':>20}")
    for name, each in losses.items():
        print(f"{name:12}{mean_and_error([loss.in_all for loss in each]):>16}"
              f"{mean_and_error([loss.to_threads for loss in each]):>20}")
    print_missed_ticks(options.seconds)
