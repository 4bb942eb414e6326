"""Below the limits, no command costs more than in proportion to its input, whatever that has many of."""
import os
import subprocess

import pytest

from support.caps import capped
from support.large_inputs import SETS, SHAPES
from support.paths import PERFCTL

FOR_FOLDERS = ["report", "report --json", "report --by function,library,thread --limit 0", "diff @",
               "diff --children -o - @"]
FOR_ANY_FILE = ["explain", "explain --json", "visualize -o -", "export --format perfetto",
                "export --format csv"]
# These are refused for a recording that lacks what they need.
WHERE_THEY_APPLY = ["report --callees main --callers malloc", "report --time wall",
                    *(f"explain --{spans}" for spans in "startup messages binder span".split()),
                    *(f"export --format {name}" for name in "folded perf pprof art-trace cpufreq".split())]
SMALL, LARGE = 3000, 30000  # a method trace holds at most 32,767 threads


def write_input(folder, shape, count):
    folder.mkdir()
    if shape in SETS:
        return SETS[shape](folder, count)
    (folder / "input").write_bytes(SHAPES[shape](count))
    return [folder / "input"]


def cpu_seconds(command, arguments):
    """None if the command does not apply."""
    words = [arguments[0] if word == "@" else word for word in command.split()]
    with subprocess.Popen([*capped(2000, 60), PERFCTL, *words, *arguments], stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE) as process:
        said = process.stderr.read()[-500:]
        _, status, usage = os.wait4(process.pid, 0)
    allowed = (0, 1) if command in WHERE_THEY_APPLY else (0,)
    assert os.waitstatus_to_exitcode(status) in allowed, (command, said)
    return None if status else usage.ru_utime + usage.ru_stime


@pytest.mark.parametrize("shape", [*SHAPES, *SETS])
def test_ten_times_the_input_costs_nothing_like_a_hundred_times_as_much(tmp_path, shape):
    small, large = (write_input(tmp_path / str(count), shape, count) for count in (SMALL, LARGE))
    commands = FOR_FOLDERS if small[0].is_dir() else FOR_FOLDERS + FOR_ANY_FILE + WHERE_THEY_APPLY
    too_steep = []
    for command in commands:
        if (less := cpu_seconds(command, small)) is None:
            continue
        more = cpu_seconds(command, large)
        assert more is not None, command
        print(f"{shape}: {command}: {less:.2f} s, then {more:.2f} s")
        if more > 30 * less + 0.5:
            too_steep.append(command)
    assert too_steep == []
