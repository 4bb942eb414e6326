"""The profilers that the benchmark compares: how to run each on a pid, and how to read what it recorded."""
import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from support.paths import BUILD, PERFCTL

HZ = "4000"


@dataclass
class Tool:
    name: str
    # From the pid, the seconds and the output file: the commands that it takes to get named stacks.
    commands: Callable[[str, str, Path], list[list[str | Path]]]
    # From all that they printed, and the output file: samples, and lost samples.
    count: Callable[[str, Path], tuple[int, int]]


def _number(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    if not found:
        raise RuntimeError(f"no '{pattern}' in:\n{text[-2000:]}")
    return int(found[1].replace(",", ""))


def _count_perfd(_: str, output: Path) -> tuple[int, int]:
    stacks = json.loads(subprocess.check_output([PERFCTL, "report", "--json", output]))["stacks"]
    return stacks["samples"], stacks["lost"]


PERFD = Tool(
    "perfd",
    lambda pid, seconds, output: [
        [PERFCTL, "--local", "record", "-e", "cpu-clock", "-F", HZ, "-p", pid, "--duration", seconds,
         "-o", output]],
    _count_perfd)

PERF = Tool(
    "Linux perf",
    lambda pid, seconds, output: [
        ["perf", "record", "-e", "cpu-clock", "-F", HZ, "--call-graph", "dwarf", "--no-buildid-cache",
         "-p", pid, "-o", output, "--", "sleep", seconds],
        ["perf", "report", "-i", output, "--stdio", "--no-inline", "-g", "none"]],
    lambda text, _: (_number(r"\((\d+) samples\)", text), _number(r"Total Lost Samples: (\d+)", text)))

FLOOR = Tool(
    "floor",
    lambda pid, seconds, _: [[BUILD / "bench" / "floor", pid, HZ, seconds]],
    lambda text, _: (_number(r"(\d+) ", text), _number(r" (\d+)", text)))


def simpleperf(path: Path) -> Tool:
    return Tool(
        "simpleperf",
        lambda pid, seconds, output: [
            [path, "record", "-e", "cpu-clock", "-f", HZ, "-g", "-p", pid, "--duration", seconds,
             "-o", output]],
        lambda text, _: (_number(r"Samples recorded: ([\d,]+)", text),
                         _number(r"Samples lost: ([\d,]+)", text)))
