"""A host for adb to live on: network, process and mount namespaces of its own, and a private HOME.

Its process 1 reads a pipe from this process. When that pipe closes, for whatever reason, the kernel kills
all that was started here. Nothing on it can reach the machine's network, adb server or USB devices.
"""
import ctypes
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Argument = str | Path | int

TIMEOUT = 180
_LIBC = ctypes.CDLL(None, use_errno=True)
_FIRST_PROCESS = """
    set -e
    ip link set lo up
    [ ! -d /dev/bus/usb ] || mount -t tmpfs none /dev/bus/usb
    echo ready
    exec env --ignore-signal=CHLD cat
"""


def wait_until(condition: Callable[[], T], what: str) -> T:
    """Returns the first true result of `condition`."""
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.05)
    return result


def _set_namespace(fd: int) -> None:
    if _LIBC.setns(fd, 0) != 0:
        raise OSError(ctypes.get_errno(), "cannot enter a namespace")


@contextmanager
def _namespace(path: str, kind: str) -> Iterator[None]:
    with open(f"/proc/thread-self/ns/{kind}") as outside, open(path) as inside:
        _set_namespace(inside.fileno())
        try:
            yield
        finally:
            _set_namespace(outside.fileno())


class AdbHost:
    """No adb server runs until `adb()` or a program under test starts one."""

    def __init__(self, home: Path):
        self.home = home
        self.environment = {name: value for name, value in os.environ.items()
                            if not name.startswith(("ADB_", "ANDROID_", "XDG_", "PERFD_SOCKET"))}
        self.environment.update(HOME=str(home), TMPDIR=str(home), ADB_MDNS="0")
        self._children: list[subprocess.Popen] = []
        self._keeper = subprocess.Popen(
            ["unshare", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c", _FIRST_PROCESS],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        if self._keeper.stdout.readline() != b"ready\n":
            raise RuntimeError("cannot make namespaces: the tests must run as root")

    def __enter__(self) -> "AdbHost":
        return self

    def __exit__(self, *_: object) -> None:
        self._keeper.stdin.close()
        for child in self._children:
            child.wait()
        self._keeper.wait()
        self._keeper.stdout.close()

    def network(self) -> Any:
        """A context in which this thread's new sockets and threads are on the host. They stay there."""
        return _namespace(f"/proc/{self._keeper.pid}/ns/net", "net")

    def spawn(self, *command: Argument, env: dict[str, str] | None = None, cwd: Path | None = None,
              **options: Any) -> subprocess.Popen:
        """Popen on the host, in `home`, with text pipes. `env` adds variables. Signals reach the program."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                   "text": True, **options}
        enter = ["nsenter", f"--target={self._keeper.pid}", "--net", "--mount", f"--wdns={cwd or self.home}"]
        with _namespace(f"/proc/{self._keeper.pid}/ns/pid_for_children", "pid"):
            child = subprocess.Popen([*enter, "--", *map(str, command)], env=self.environment | (env or {}),
                                     **options)
        self._children = [child, *(other for other in self._children if other.returncode is None)]
        return child

    def run(self, *command: Argument, check: bool = True, input: str | bytes | None = None,
            **options: Any) -> subprocess.CompletedProcess:
        """As `spawn`, to the end. With `check`, a failure raises an error that shows the output."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        with self.spawn(*command, **options) as child:
            try:
                stdout, stderr = child.communicate(input, TIMEOUT)
            finally:
                child.kill()
        if check and child.returncode != 0:
            raise RuntimeError(f"{command} exited with {child.returncode}:\n{stdout}{stderr}")
        return subprocess.CompletedProcess(command, child.returncode, stdout, stderr)

    def adb(self, *arguments: Argument, **options: Any) -> subprocess.CompletedProcess:
        return self.run("adb", *arguments, **options)

    def kill_spawned(self, spare: subprocess.Popen | None = None) -> None:
        for child in self._children:
            if child is not spare:
                child.kill()
                child.wait()

    def devices(self) -> dict[str, str]:
        """The state of each device that the adb server knows."""
        return dict(line.split("\t") for line in self.adb("devices").stdout.splitlines() if "\t" in line)
