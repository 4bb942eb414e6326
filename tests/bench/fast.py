"""The same programs at a high rate, and beside Linux perf too."""
import argparse

from bench import stacks, tools


def run(options: argparse.Namespace) -> None:
    print("targets: 1/15 of simpleperf's CPU time and 1/8 of its memory")
    compared = [tools.STATIC_PERFD, *tools.simpleperf_if_given(options), tools.PERF, tools.FLOOR]
    stacks.compare_on_programs(options, compared, 1, options.seconds * 2, tools.HZ)
