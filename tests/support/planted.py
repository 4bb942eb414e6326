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


def compile_looper(folder: Path) -> Path:
    program = folder / "looper"
    subprocess.run(["g++", "-O2", "-pthread", *LOOPER[1:], WORKLOADS / LOOPER[0], "-o", program], check=True)
    return program


def own_times(output: str) -> list[dict[str, Any]]:
    """What the program printed of each message: kind, start_ns, wall_ns, cpu_ns and runnable_ns."""
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]
