"""All the sources that `--app` records, on real ART, beside simpleperf's stacks and waits."""
import argparse
import dataclasses
import tempfile
from pathlib import Path

from bench import programs, stacks, tools


def with_flags(tool: tools.Tool, *flags: str) -> tools.Tool:
    return dataclasses.replace(tool, commands=lambda *arguments: [
        [*tools.WITH_TRACEFS, *command, *flags] for command in tool.commands(*arguments)])


def run(options: argparse.Namespace) -> None:
    compared = [with_flags(tools.STATIC_PERFD, "--sources", "all"),
                *(with_flags(peer, "--trace-offcpu") for peer in tools.simpleperf_if_given(options))]
    with tempfile.TemporaryDirectory() as folder:
        stacks.compare([programs.wide_programs(Path(folder))["Java"]], compared, options.runs,
                       options.seconds * 2, tools.DEFAULT_HZ)
