"""A library with 500,000 functions that is first hit in mid-session: perfd beside simpleperf."""
import argparse
import json
import platform
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from bench import stacks, tools
from bench.large_elf import large_library
from support.paths import BUILD, PERFCTL, WORKLOADS

FUNCTIONS = 500_000
CALLED = 2_000
# Of --seconds, for each recording.
LENGTH = 0.6


class Result(NamedTuple):
    samples: float
    lost: float
    cpu_seconds: float
    rss_mb: float


def run_once(tool: tools.Tool, library: Path, seconds: float, folder: Path) -> Result:
    output, usage = folder / "recording", folder / "usage"
    output.unlink(missing_ok=True)
    target = [folder / "loader", str(0.5 + seconds / 3), stacks.LIFETIME, library, library, "0"]
    with stacks.running(target) as running, stacks.sysctls_restored():
        [command] = tool.commands(str(running.pid), str(seconds), output)
        done = subprocess.run([BUILD / "bench" / "measure", usage, *command], cwd=folder, text=True,
                              errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode != 0:
        raise SystemExit(f"{tool.name} failed:\n{done.stdout[-2000:]}")
    cpu_seconds, rss_kib = map(float, usage.read_text().split())
    return Result(*tool.count(done.stdout, output), cpu_seconds, rss_kib * 1024 / stacks.MB)


def named_and_whole_share(recording: Path, library: Path) -> float:
    """Of the samples in the library, those that are under both its entry point and the program's."""
    report = json.loads(subprocess.check_output([PERFCTL, "report", "--json", recording]))["stacks"]
    samples = sum(row["self"] for row in report["libraries"] if row["library"] == str(library))
    if not samples:
        raise SystemExit("the recording ended before the library was loaded; raise --seconds")
    folded = subprocess.check_output([PERFCTL, "export", "--json", "--format", "folded", recording])
    return sum(stack["samples"] for stack in json.loads(folded)["stacks"]
               if stack["frames"][0] == "_start" and "library_main" in stack["frames"]
               and stack["frames"][-1].startswith(("engine::", "library_main"))) / samples


def compare(library: Path, compared: list[tools.Tool], options: argparse.Namespace, folder: Path) -> None:
    print(f"{'':12}{'samples':>8}{'lost':>7}{'CPU s':>8}{'RSS MB':>9}")
    results, shares = {}, []
    for tool in compared:
        runs = []
        for _ in range(options.runs):
            runs.append(run_once(tool, library, options.seconds * LENGTH, folder))
            if tool is tools.PERFD:
                shares.append(named_and_whole_share(folder / "recording", library))
        result = Result(*map(statistics.median, zip(*runs)))._replace(lost=sum(run.lost for run in runs))
        results[tool.name] = result
        print(f"{tool.name:12}{result.samples:8,.0f}{result.lost:7,.0f}{result.cpu_seconds:8.2f}"
              f"{result.rss_mb:9.1f}")
    ours = results.pop(tools.PERFD.name)
    print(f"perfd lost {ours.lost:,.0f} samples (target: 0); {min(shares):.1%} of its stacks in the "
          "library are whole and named (target: 95%)")
    for name, peer in results.items():
        print(f"perfd takes {ours.cpu_seconds / peer.cpu_seconds:.2f} of {name}'s CPU time and "
              f"{ours.rss_mb / peer.rss_mb:.2f} of its memory")


def run(options: argparse.Namespace) -> None:
    if platform.machine() != "x86_64":
        print("left out: the library is x86-64 code")
        return
    compared = [tools.PERFD, *tools.simpleperf_if_given(options)]
    print(f"{FUNCTIONS:,} functions, loaded a third of the way into {options.seconds * LENGTH:g} s")
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        folder = Path(name).resolve()
        subprocess.run(["gcc", "-O2", WORKLOADS / "loader.c", "-o", folder / "loader"], check=True)
        for title, file, packed in [(".symtab and .eh_frame", "liblarge.so", False),
                                    ("MiniDebugInfo with .debug_frame", "large.odex", True)]:
            print(f"\n{title}")
            (folder / file).write_bytes(large_library(FUNCTIONS, CALLED, packed))
            # simpleperf takes many times the recording's length over so large a .debug_frame.
            compare(folder / file, compared[:1] if packed else compared, options, folder)
