"""perfctl.exe under wine, on a host of its own."""
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support.adb_host import AdbHost
from support.adb_perfctl import Perfctl
from support.paths import ROOT

PERFCTL_EXE = ROOT / "build/windows/perfctl.exe"
PREFIX = ROOT / "build/wine"


def windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


@contextmanager
def wine_on(host: AdbHost) -> Iterator[None]:
    """Wine's server opens every socket, so it must be in the host's network. Only one can run at a time."""
    host.environment.update(WINEPREFIX=str(PREFIX), WINEDEBUG="-all", LC_ALL="C.UTF-8")
    # Otherwise what starts with the first program would hold that one's pipes.
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    host.run("wineserver", "--persistent", **quiet)
    host.run("wine", "cmd", "/c", "exit", **quiet)
    try:
        yield
    finally:
        host.run("wineserver", "--kill", check=False)


class WindowsPerfctl(Perfctl):
    def __init__(self, host: AdbHost, serial: str | None = None, program: Path = PERFCTL_EXE):
        super().__init__(host, serial)
        self.command = ["wine", program, *self.command[1:]]


def build_for_windows(source: Path, program: Path, *flags: str) -> Path:
    program.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([ROOT / "build/zig/bin/zig", "cc", "-target", "x86_64-windows-gnu", "-s", *flags,
                    source, "-o", program], check=True)
    return program
