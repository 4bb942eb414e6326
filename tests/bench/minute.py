"""A run of a minute, over which start-up counts for little, and simpleperf is at its cheapest."""
import argparse

from bench import stacks, tools

# Of --seconds. The floor's cost does not change with time.
LENGTH = 12
FLOOR_LENGTH = 3


def run(options: argparse.Namespace) -> None:
    title = "Python interpreter"
    compared = [tools.PERFD, *tools.simpleperf_if_given(options)]
    seconds = options.seconds * LENGTH
    print(f"{title}, for {seconds:g} s (target, at 60 s: 1/12 of simpleperf's CPU time)")
    target = stacks.TARGETS[title]
    stacks.print_table(stacks.compare(target, compared, 1, seconds)
                       | stacks.compare(target, [tools.FLOOR], 1, options.seconds * FLOOR_LENGTH))
