"""The profilers that the benchmark compares: how to run each on a pid, and how to read what it recorded."""
import argparse
import json
import platform
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from support.paths import BUILD, PERFCTL, ROOT

HZ = "4000"
# perfd's default, which it is then not told.
DEFAULT_HZ = "997"
# In place of a pid.
WHOLE_SYSTEM = "-1"
# So that the syscall, scheduler and marker events can be had, whatever this machine has mounted.
WITH_TRACEFS = ["unshare", "-m", "sh", "-c",
                'mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing; exec "$@"',
                "-"]


@dataclass
class Tool:
    name: str
    # From the pid, the seconds, the output file and the rate: the commands that it takes to get named stacks.
    commands: Callable[..., list[list[str | Path]]]
    # From all that they printed, and the output file: samples, and lost samples.
    count: Callable[[str, Path], tuple[int, int]]


def _number(pattern: str, text: str) -> int:
    found = re.search(pattern, text)
    if not found:
        raise RuntimeError(f"no '{pattern}' in:\n{text[-2000:]}")
    return int(found[1].replace(",", ""))


def _target(pid: str) -> list[str]:
    return ["-a"] if pid == WHOLE_SYSTEM else ["-p", pid]


def _count_perfd(_: str, output: Path) -> tuple[int, int]:
    stacks = json.loads(subprocess.check_output([PERFCTL, "report", "--json", output]))["stacks"]
    return stacks["samples"], stacks["lost"]


def _perfd(name: str, perfctl: Path) -> Tool:
    return Tool(
        name,
        lambda pid, seconds, output, hz=HZ: [
            [perfctl, "--local", "record", "-e", "cpu-clock", *([] if hz == DEFAULT_HZ else ["-F", hz]),
             *_target(pid), "--duration", seconds, "-o", output]],
        _count_perfd)


PERFD = _perfd("perfd", PERFCTL)
# As it is on a device, and as simpleperf is.
STATIC_PERFD = _perfd("static perfd",
                      ROOT / "build" / platform.machine().replace("aarch64", "arm64") / "perfctl")

PERF = Tool(
    "Linux perf",
    lambda pid, seconds, output, hz=HZ: [
        ["perf", "record", "-e", "cpu-clock", "-F", hz, "--call-graph", "dwarf", "--no-buildid-cache",
         *_target(pid), "-o", output, "--", "sleep", seconds],
        ["perf", "report", "-i", output, "--stdio", "--no-inline", "-g", "none"]],
    lambda text, _: (_number(r"\((\d+) samples\)", text), _number(r"Total Lost Samples: (\d+)", text)))

FLOOR = Tool(
    "floor",
    lambda pid, seconds, _, hz=HZ: [[BUILD / "bench" / "floor", pid, hz, seconds]],
    lambda text, _: (_number(r"(\d+) samples", text), _number(r"(\d+) lost", text)))


def simpleperf_if_given(options: argparse.Namespace) -> list[Tool]:
    if not options.simpleperf:
        print("simpleperf is left out; add it with: make bench SIMPLEPERF=path/to/simpleperf")
    return [simpleperf(options.simpleperf.resolve())] if options.simpleperf else []


def simpleperf(path: Path) -> Tool:
    return Tool(
        "simpleperf",
        lambda pid, seconds, output, hz=HZ: [
            [path, "record", "-e", "cpu-clock", "-f", hz, "-g", *_target(pid), "--duration", seconds,
             "-o", output]],
        lambda text, _: (_number(r"Samples recorded: ([\d,]+)", text),
                         _number(r"Samples lost: ([\d,]+)", text)))
