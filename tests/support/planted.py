"""Planted messages on a real android::Looper. tests/workloads/planted.h says what the program does."""
import json
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from support.paths import WORKLOADS

_LIBRARIES = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/android"
# For the `build` fixture: build(*LOOPER).
LOOPER = ("looper.cpp", "-isystem", "/usr/include/android", "-Wno-attributes", f"-L{_LIBRARIES}",
          f"-Wl,-rpath,{_LIBRARIES},--no-as-needed", "-lutils")
# The threads of deadlock.c, and callers on their stacks.
DEADLOCKED = {"left": ["take_left_first", "lock_both"], "right": ["take_right_first", "lock_both"],
              "framed": ["enter_variable_frame", "wait_in_variable_frame"]}


def compile_looper(folder: Path) -> Path:
    program = folder / "looper"
    subprocess.run(["g++", "-O2", "-pthread", *LOOPER[1:], WORKLOADS / LOOPER[0], "-o", program], check=True)
    return program


def own_times(output: str) -> list[dict[str, Any]]:
    """What the program printed of each message: kind, start_ns, wall_ns, cpu_ns, runnable_ns and more."""
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def turns_in_order(report: dict[str, Any], pid: int) -> list[dict[str, Any]]:
    """The main thread's, from `report --json`."""
    turns = (turn for turn in report["looper"]["messages"] if turn["tid"] == pid)
    return sorted(turns, key=lambda turn: turn["start_ns"])


def longest_wait(report: dict[str, Any], thread: str) -> list[str]:
    """The frames, from the root, in which the thread was blocked for longest."""
    waits = (wait for wait in report["offcpu"]["waits"] if wait["thread"] == thread and not wait["preempted"])
    return max(waits, key=lambda wait: wait["total_ns"])["frames"]
