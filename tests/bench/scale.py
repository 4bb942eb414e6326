"""Larger targets: the whole system, and 500 threads. One run of each tool."""
import argparse

from bench import programs, stacks, tools
from support.paths import BUILD

SCENES: dict[str, list[programs.Command]] = {
    "the whole system, with a deep stack and Python at work":
        [[BUILD / "bench" / "deep", stacks.LIFETIME, "31", "64"], programs.PYTHON],
    "500 threads (target: 1/8 of simpleperf's CPU time)": [[BUILD / "bench" / "crowd", "500"]],
}


def run(options: argparse.Namespace) -> None:
    compared = [tools.STATIC_PERFD, *tools.simpleperf_if_given(options), tools.FLOOR]
    for title, commands in SCENES.items():
        print(f"\n{title}")
        stacks.compare(commands, compared, 1, options.seconds * 2, tools.DEFAULT_HZ)
