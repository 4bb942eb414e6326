"""All the sources that `--app` records, on real ART, beside simpleperf's stacks and waits."""
import argparse
import dataclasses
import tempfile
from pathlib import Path

from bench import programs, stacks, tools


def with_flags(tool: tools.Tool, seconds: float, *flags: str) -> tools.Tool:
    """The tools count waits differently, so each millisecond stands for a sample."""
    return dataclasses.replace(
        tool, count=lambda *arguments: (round(seconds * 1000), tool.count(*arguments)[1]),
        commands=lambda *arguments: [[*tools.WITH_TRACEFS, *command, *flags]
                                     for command in tool.commands(*arguments)])


def run(options: argparse.Namespace) -> None:
    seconds = options.seconds * 2
    print("the figures for a sample are for each millisecond of the run")
    compared = [with_flags(tools.STATIC_PERFD, seconds, "--sources", "all"),
                *(with_flags(peer, seconds, "--trace-offcpu") for peer in tools.simpleperf_if_given(options))]
    with tempfile.TemporaryDirectory() as folder:
        stacks.compare([programs.wide_programs(Path(folder))["Java"]], compared, options.runs, seconds,
                       tools.DEFAULT_HZ)
