"""Below the limits, no command costs more than in proportion to its input, whatever that has many of."""
import os
import subprocess

import pytest

from support.caps import capped
from support.large_inputs import SHAPES
from support.paths import PERFCTL

COMMANDS = ["report", "report --json", "explain", "explain --json", "visualize -o -", "diff @",
            *(f"export --format {name}" for name in "folded perf pprof perfetto csv".split())]
SMALL, LARGE = 4000, 40000


def cpu_seconds(command, path):
    words = [path if word == "@" else word for word in command.split()]
    with subprocess.Popen([*capped(2000, 60), PERFCTL, *words, path], stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert os.WIFEXITED(status), command
    return usage.ru_utime + usage.ru_stime


@pytest.mark.parametrize("shape", SHAPES)
def test_ten_times_the_input_costs_nothing_like_a_hundred_times_as_much(tmp_path, shape):
    small, large = tmp_path / "small", tmp_path / "large"
    small.write_bytes(SHAPES[shape](SMALL))
    large.write_bytes(SHAPES[shape](LARGE))
    for command in COMMANDS:
        assert cpu_seconds(command, large) < 30 * cpu_seconds(command, small) + 1, command
