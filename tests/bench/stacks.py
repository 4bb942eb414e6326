"""What recording stacks costs: perfd beside simpleperf, Linux perf and the floor, in one run."""
import argparse
import contextlib
import itertools
import json
import os
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Iterator, NamedTuple

from bench import programs, tools
from support.paths import BUILD, PERFCTL
from support.perf_rings import ring_bytes

MB = 1e6
LIFETIME = "3600"
SYSCTLS = [*Path("/proc/sys/kernel").glob("perf_*"), Path("/proc/sys/kernel/kptr_restrict")]


class Result(NamedTuple):
    samples: float
    lost: float
    cpu_us: float  # a sample
    rss_mb: float
    rings_mb: float
    bytes: float  # a sample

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


def has_started(pid: int) -> bool:
    """A launcher has given way to its program, which has then worked for half a second."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12]) >= os.sysconf("SC_CLK_TCK") / 2


@contextlib.contextmanager
def running(command: list[str | Path]) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as target:
        try:
            while not has_started(target.pid):
                if target.poll() is not None:
                    raise SystemExit(f"{command[0]} has exited")
                time.sleep(0.05)
            yield target
        finally:
            target.kill()
            Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)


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


def measured(command: list[str | Path], folder: Path) -> list[str | Path]:
    """`usage_in` then tells what all its processes took."""
    return [BUILD / "bench" / "measure", folder / "usage", *command]


def usage_in(folder: Path) -> tuple[float, float]:
    """CPU seconds, and MB."""
    cpu_seconds, rss_kib = map(float, (folder / "usage").read_text().split())
    return cpu_seconds, rss_kib * 1024 / MB


def run_once(tool: tools.Tool, commands: list[programs.Command], seconds: float, hz: str,
             folder: Path) -> Result:
    """Each run gets new targets, since a program's work changes as it goes. Several are the whole system."""
    output, log = folder / "recording", folder / "log"
    output.unlink(missing_ok=True)
    cpu_seconds = rss_mb = rings = 0.0
    with sysctls_restored(), log.open("w") as printed, contextlib.ExitStack() as started:
        targets = [started.enter_context(running(command)) for command in commands]
        pid = str(targets[0].pid) if len(targets) == 1 else tools.WHOLE_SYSTEM
        for index, command in enumerate(tool.commands(pid, str(seconds), output, hz)):
            with subprocess.Popen(measured(command, folder), stdout=printed, stderr=printed,
                                  cwd=folder) as recorder:
                if index == 0:
                    time.sleep(seconds / 2)
                    rings = ring_bytes(recorder.pid)
            if recorder.returncode != 0:
                raise SystemExit(f"{tool.name} failed:\n{log.read_text()[-2000:]}")
            cpu, rss = usage_in(folder)
            # The commands run one after the other.
            cpu_seconds, rss_mb = cpu_seconds + cpu, max(rss_mb, rss)

    samples, lost = tool.count(log.read_text(errors="replace"), output)
    if tool is tools.PERFD:
        print_cut_stacks(output)
    size = output.stat().st_size if output.exists() else 0
    return Result(samples, lost, cpu_seconds * 1e6 / samples, rss_mb, rings / MB, size / samples)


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
          f"{'bytes/sample':>14}")
    for name, result in results.items():
        parts = f"({result.rss_mb:.1f} + {result.rings_mb:.1f})"
        print(f"{name:12}{result.samples:8,.0f}{result.lost:7,.0f}{result.cpu_us:15.1f}"
              f"{result.memory_mb:11.1f}{parts:>16}{result.bytes:14,.1f}")
    own_names = [name for name in (tools.PERFD.name, tools.STATIC_PERFD.name) if name in results]
    for own_name, name in itertools.product(own_names, results):
        ours, peer = results[own_name], results[name]
        if name == tools.FLOOR.name:
            print(f"{own_name} takes {ours.cpu_us / peer.cpu_us:.1f} times the floor's CPU time")
        elif name not in own_names:
            print(f"{own_name} takes 1/{peer.cpu_us / ours.cpu_us:.1f} of {name}'s CPU time, "
                  f"1/{peer.memory_mb / ours.memory_mb:.1f} of its memory "
                  f"and 1/{peer.bytes / ours.bytes:.0f} of its bytes")


def compare(commands: list[programs.Command], compared: list[tools.Tool], runs: int, seconds: float,
            hz: str) -> None:
    """The tools take turns."""
    results: dict[str, list[Result]] = {tool.name: [] for tool in compared}
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        for tool in compared * runs:
            results[tool.name].append(run_once(tool, commands, seconds, hz, Path(folder)))
    print_table({name: summarise(each) for name, each in results.items()})


def compare_on_programs(options: argparse.Namespace, compared: list[tools.Tool], runs: int, seconds: float,
                        hz: str) -> None:
    print(f"cpu-clock at {hz} Hz for {seconds:g} s, with DWARF stacks and kernel frames; median of {runs}")
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        for name, command in programs.wide_programs(Path(folder)).items():
            if not options.program or name.lower() in options.program:
                print(f"\n{name}")
                compare([command], compared, runs, seconds, hz)


def run(options: argparse.Namespace) -> None:
    print("targets: 1/12 of simpleperf's CPU time, 1/6 of its memory and 1/25 of its bytes")
    compared = [tools.PERFD, tools.STATIC_PERFD, *tools.simpleperf_if_given(options), tools.FLOOR]
    compare_on_programs(options, compared, options.runs, options.seconds * 2, tools.DEFAULT_HZ)
