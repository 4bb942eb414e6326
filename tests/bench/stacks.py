"""What recording stacks costs: perfd beside simpleperf, Linux perf and the floor, in one run."""
import argparse
import contextlib
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Iterator, NamedTuple

from bench import tools
from support.paths import BUILD, WORKLOADS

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


def ring_bytes(pid: str) -> int:
    """The perf rings of a process and its descendants."""
    total = 0
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        if line.endswith("[perf_event]"):
            start, end = line.split()[0].split("-")
            total += int(end, 16) - int(start, 16)
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return total + sum(ring_bytes(child) for child in children.split())


def run_once(tool: tools.Tool, target: subprocess.Popen[str], seconds: float, folder: Path) -> Result:
    output, usage, log = folder / "recording", folder / "usage", folder / "log"
    output.unlink(missing_ok=True)
    cpu_seconds = rss_kib = rings = 0.0
    speed_before = speed_of(target, seconds / 5)
    with sysctls_restored(), log.open("w") as printed:
        for index, command in enumerate(tool.commands(str(target.pid), str(seconds), output)):
            with subprocess.Popen([BUILD / "bench" / "measure", usage, *command], stdout=printed,
                                  stderr=printed, cwd=folder) as measured:
                if index == 0:
                    time.sleep(seconds / 5)
                    speed = speed_of(target, seconds * 3 / 5)
                    rings = ring_bytes(str(measured.pid))
            if measured.returncode != 0:
                raise SystemExit(f"{tool.name} failed:\n{log.read_text()[-2000:]}")
            cpu, rss = map(float, usage.read_text().split())
            # The commands run one after the other.
            cpu_seconds, rss_kib = cpu_seconds + cpu, max(rss_kib, rss)
    speed_alone = (speed_before + speed_of(target, seconds / 5)) / 2

    samples, lost = tool.count(log.read_text(errors="replace"), output)
    size = output.stat().st_size if output.exists() else 0
    return Result(samples, lost, cpu_seconds * 1e6 / samples, rss_kib * 1024 / MB, rings / MB, size / samples,
                  speed_alone / speed - 1)


def summarise(runs: list[Result]) -> Result:
    """Medians, but every loss."""
    return Result(*map(statistics.median, zip(*runs)))._replace(lost=sum(run.lost for run in runs))


def print_table(results: dict[str, Result]) -> None:
    print(f"{'':12}{'samples':>8}{'lost':>7}{'CPU us/sample':>15}{'memory MB':>11}{'(RSS + rings)':>16}"
          f"{'bytes/sample':>14}{'slowdown':>10}")
    for name, result in results.items():
        parts = f"({result.rss_mb:.1f} + {result.rings_mb:.1f})"
        print(f"{name:12}{result.samples:8,.0f}{result.lost:7,.0f}{result.cpu_us:15.1f}"
              f"{result.memory_mb:11.1f}{parts:>16}{result.bytes:14,.1f}{result.slowdown:10.1%}")
    ours = results[tools.PERFD.name]
    for name, peer in results.items():
        if name == tools.FLOOR.name:
            print(f"perfd takes {ours.cpu_us / peer.cpu_us:.1f} times the floor's CPU time")
        elif peer is not ours:
            print(f"perfd takes 1/{peer.cpu_us / ours.cpu_us:.1f} of {name}'s CPU time, "
                  f"1/{peer.memory_mb / ours.memory_mb:.1f} of its memory "
                  f"and 1/{peer.bytes / ours.bytes:.0f} of its bytes")


def run(options: argparse.Namespace) -> None:
    peers = [tools.simpleperf(options.simpleperf.resolve())] if options.simpleperf else []
    compared = [tools.PERFD, *peers, tools.PERF, tools.FLOOR]
    print(f"cpu-clock at {tools.HZ} Hz for {options.seconds:g} s, with DWARF stacks and kernel frames; "
          f"median of {options.runs} runs")
    if not peers:
        print("simpleperf is left out; add it with: make bench SIMPLEPERF=path/to/simpleperf")
    for title, command in TARGETS.items():
        runs: dict[str, list[Result]] = {tool.name: [] for tool in compared}
        with running(command) as target, tempfile.TemporaryDirectory(dir=BUILD) as folder:
            for tool in compared * options.runs:
                runs[tool.name].append(run_once(tool, target, options.seconds, Path(folder)))
        print(f"\n{title}")
        print_table({name: summarise(results) for name, results in runs.items()})
