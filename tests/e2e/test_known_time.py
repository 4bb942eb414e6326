"""Programs whose CPU time is known, in shapes that sampling finds hard, with default settings."""
import math
import random

import pytest

from support.perfctl import gate, report
from support.recordings import MS

SHAPES = ["deep", "threads", "processes"]


def record(daemon, program, path, *arguments, flags=()):
    """The program's pid, and its true CPU time."""
    done = daemon.run("record", "-o", path, *flags, "--", program, *arguments)
    pid, ms = done.stdout.split()
    return pid, float(ms) * MS


def stolen_ns():
    """What the host has kept from a virtual machine. The kernel counts it, and a thread's clock does not."""
    with open("/proc/stat") as stat:
        return int(stat.readline().split()[8]) * 10 * MS


def groups(daemon, program, shape, percents, runs, flags=()):
    """A folder for each percentage. They take turns, so that a change in the load falls on both."""
    folders = [daemon.folder / str(percent) for percent in percents]
    for number in range(runs):
        for folder, percent in zip(folders, percents):
            folder.mkdir(exist_ok=True)
            record(daemon, program, folder / f"{number}.perfd", shape, percent, flags=flags)
    return folders


@pytest.mark.parametrize("shape", SHAPES)
def test_a_trusted_total_is_within_its_stated_error(daemon, build, folder, shape):
    generator, trusted = random.Random(shape), 0
    for percent in (0, generator.uniform(2, 12), generator.uniform(12, 24), generator.uniform(30, 200)):
        stolen = stolen_ns()
        _, truth = record(daemon, build("known_time.c"), folder / "a.perfd", shape, percent)
        stolen = stolen_ns() - stolen
        for flags in ((), ("--function", "compute")):
            found = report(folder / "a.perfd", *flags)
            stacks = found["stacks"]
            error = 2 * stacks["sampling_error"] * stacks["weight"] + stolen
            # A fork or an exit is in the truth, and under no function.
            least = 200 * MS * (1 + percent / 100) if flags else truth
            if found["quality"]["trusted"] or not flags:
                assert least - error - stacks["undecided_weight"] <= stacks["weight"] <= truth + error
            trusted += found["quality"]["trusted"]
    assert trusted


@pytest.mark.parametrize("shape", SHAPES)
def test_a_planted_regression_of_a_tenth_never_passes(daemon, build, shape):
    # From eight runs up, the gate trims one that stolen time has lengthened.
    before, after = groups(daemon, build("known_time.c"), shape, (0, 12), runs=8)
    assert gate(before, after)[0] != "passed"
    assert gate(before, after, "--function", "compute")[0] != "passed"
    if shape != "threads":
        assert gate(before, after, "--function", "handle")[0] != "passed"


def test_runs_that_the_size_limit_ended_are_not_judged(daemon, build):
    flags = ("--max-size", "16K", "-F", 10000)
    before, after = groups(daemon, build("known_time.c"), "processes", (20, 60), runs=4, flags=flags)
    found = gate(before, after, "--allow", "untrusted")
    assert (found[0], found[-1]) == ("not_judged", "cut_short")


def test_samples_of_the_whole_system_are_not_in_step_with_a_timer(daemon, build, folder):
    stolen = stolen_ns()
    pid, truth = record(daemon, build("known_time.c"), folder / "a.perfd", "timer", 0,
                        flags=("-a", "-e", "cpu-clock"))
    stacks = report(folder / "a.perfd", "-p", pid)["stacks"]
    assert stacks["frequency"] == 997
    assert abs(stacks["weight"] - truth) <= 4 * math.sqrt(truth / MS) * MS + stolen_ns() - stolen
