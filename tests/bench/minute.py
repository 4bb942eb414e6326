"""Runs of a minute, over which start-up counts for little."""
import argparse

from bench import stacks, tools


def run(options: argparse.Namespace) -> None:
    print("target: at most twice the floor's CPU time")
    stacks.compare_on_programs(options, [tools.STATIC_PERFD, tools.FLOOR], 1, options.seconds * 12,
                               tools.DEFAULT_HZ)
