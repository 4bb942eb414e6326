"""What recording stacks costs: perfd beside simpleperf, Linux perf and the floor, in one run."""
import argparse
import contextlib
import itertools
import json
import math
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Iterator, NamedTuple

from bench import tools
from support.paths import BUILD, PERFCTL, WORKLOADS
from support.perf_rings import ring_bytes

MB = 1e6
LIFETIME = "3600"
TARGETS: dict[str, list[str | Path]] = {
    "deep stack (36 frames)": [BUILD / "bench" / "deep", LIFETIME, "31", "64"],
    "Python interpreter": ["/usr/bin/python3", WORKLOADS / "interpreter.py", LIFETIME],
}
SYSCTLS = [*Path("/proc/sys/kernel").glob("perf_*"), Path("/proc/sys/kernel/kptr_restrict")]


class Result(NamedTuple):
    samples: float
    lost: float
    cpu_us: float  # a sample
    rss_mb: float
    rings_mb: float
    bytes: float  # a sample
    slowdown: float

    @property
    def memory_mb(self) -> float:
        return self.rss_mb + self.rings_mb


@contextlib.contextmanager
def sysctls_restored() -> Iterator[None]:
    """simpleperf changes them, and leaves them so."""
    saved = {path: path.read_text() for path in SYSCTLS}
    try:
        yield
    finally:
        for path, value in saved.items():
            if path.read_text() != value:
                path.write_text(value)


@contextlib.contextmanager
def running(command: list[str | Path]) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as target:
        try:
            time.sleep(0.5)
            yield target
        finally:
            target.kill()


def speed_of(target: subprocess.Popen[str], seconds: float) -> float:
    """Rounds a second, by the target's own clock."""
    def progress() -> list[float]:
        assert target.stdout
        target.send_signal(signal.SIGUSR1)
        return [float(word) for word in target.stdout.readline().split()]

    before = progress()
    time.sleep(seconds)
    after = progress()
    return (after[0] - before[0]) / (after[1] - before[1])


def run_once(tool: tools.Tool, pid: str, seconds: float, folder: Path,
             paced: subprocess.Popen[str] | None = None) -> Result:
    """`paced` is a target that tells its speed."""
    def speed_for(time_span: float) -> float:
        if paced:
            return speed_of(paced, time_span)
        time.sleep(time_span)
        return math.nan

    output, usage, log = folder / "recording", folder / "usage", folder / "log"
    output.unlink(missing_ok=True)
    cpu_seconds = rss_kib = rings = 0.0
    alone = min(seconds / 5, 1) if paced else 0
    speed_before = speed_for(alone)
    with sysctls_restored(), log.open("w") as printed:
        for index, command in enumerate(tool.commands(pid, str(seconds), output)):
            with subprocess.Popen([BUILD / "bench" / "measure", usage, *command], stdout=printed,
                                  stderr=printed, cwd=folder) as measured:
                if index == 0:
                    time.sleep(seconds / 5)
                    rings = ring_bytes(measured.pid)
                    speed = speed_for(seconds * 3 / 5)
                    rings = max(rings, ring_bytes(measured.pid))
            if measured.returncode != 0:
                raise SystemExit(f"{tool.name} failed:\n{log.read_text()[-2000:]}")
            cpu, rss = map(float, usage.read_text().split())
            # The commands run one after the other.
            cpu_seconds, rss_kib = cpu_seconds + cpu, max(rss_kib, rss)
    speed_alone = (speed_before + speed_for(alone)) / 2

    samples, lost = tool.count(log.read_text(errors="replace"), output)
    if tool is tools.PERFD:
        print_cut_stacks(output)
    size = output.stat().st_size if output.exists() else 0
    return Result(samples, lost, cpu_seconds * 1e6 / samples, rss_kib * 1024 / MB, rings / MB, size / samples,
                  speed_alone / speed - 1)


def print_cut_stacks(recording: Path) -> None:
    """A cheaper profile is no gain if its stacks are less whole."""
    stacks = json.loads(subprocess.check_output([PERFCTL, "report", "--json", recording]))["stacks"]
    if stacks["truncated"]:
        print(f"a run of perfd cut {stacks['truncated']:,} of {stacks['samples']:,} stacks, "
              f"{stacks['stack_ends']['copy_too_small']:,} of them at the end of the copy")


def summarise(runs: list[Result]) -> Result:
    """Medians, but every loss."""
    return Result(*map(statistics.median, zip(*runs)))._replace(lost=sum(run.lost for run in runs))


def print_table(results: dict[str, Result]) -> None:
    print(f"{'':12}{'samples':>8}{'lost':>7}{'CPU us/sample':>15}{'memory MB':>11}{'(RSS + rings)':>16}"
          f"{'bytes/sample':>14}{'slowdown':>10}")
    for name, result in results.items():
        slowdown = "" if math.isnan(result.slowdown) else f"{result.slowdown:.1%}"
        parts = f"({result.rss_mb:.1f} + {result.rings_mb:.1f})"
        print(f"{name:12}{result.samples:8,.0f}{result.lost:7,.0f}{result.cpu_us:15.1f}"
              f"{result.memory_mb:11.1f}{parts:>16}{result.bytes:14,.1f}{slowdown:>10}")
    own_names = [name for name in (tools.PERFD.name, tools.STATIC_PERFD.name) if name in results]
    for own_name, name in itertools.product(own_names, results):
        ours, peer = results[own_name], results[name]
        if name == tools.FLOOR.name:
            print(f"{own_name} takes {ours.cpu_us / peer.cpu_us:.1f} times the floor's CPU time")
        elif name not in own_names:
            print(f"{own_name} takes 1/{peer.cpu_us / ours.cpu_us:.1f} of {name}'s CPU time, "
                  f"1/{peer.memory_mb / ours.memory_mb:.1f} of its memory "
                  f"and 1/{peer.bytes / ours.bytes:.0f} of its bytes")


def compare(command: list[str | Path], compared: list[tools.Tool], runs: int,
            seconds: float) -> dict[str, Result]:
    """The tools take turns on one target, which tells its speed."""
    results: dict[str, list[Result]] = {tool.name: [] for tool in compared}
    with running(command) as target, tempfile.TemporaryDirectory(dir=BUILD) as folder:
        for tool in compared * runs:
            results[tool.name].append(run_once(tool, str(target.pid), seconds, Path(folder), target))
    return {name: summarise(each) for name, each in results.items()}


def run(options: argparse.Namespace) -> None:
    compared = [tools.PERFD, tools.STATIC_PERFD, *tools.simpleperf_if_given(options), tools.PERF, tools.FLOOR]
    print(f"cpu-clock at {tools.HZ} Hz for {options.seconds:g} s, with DWARF stacks and kernel frames; "
          f"median of {options.runs} runs")
    print("targets, at 5 s: 1/10 of simpleperf's CPU time, 1/8 of its memory and 1/25 of its bytes")
    for title, command in TARGETS.items():
        print(f"\n{title}")
        print_table(compare(command, compared, options.runs, options.seconds))
