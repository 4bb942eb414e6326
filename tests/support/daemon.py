"""A real perfd on a private socket, perfctl pointed at it, and a bare protocol client."""
import json
import os
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path
from typing import Any, Callable, Sequence, TypeVar

from support.paths import PERFCTL, PERFD
from support.protos import perfd_pb2

T = TypeVar("T")
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
# What sudo tells a program that it runs for that user.
UNDER_SUDO = {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}


def wait_for(condition: Callable[[], T], what: str, seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def children_of(pid: int) -> list[int]:
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children")
            for child in path.read_text().split()]


def has_exited(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def status_field(pid: int, name: str) -> str:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(line for line in lines if line.startswith(name + ":")).split()[1]


class Connection:
    def __init__(self, path: Path, greet: bool = True) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.socket.settimeout(60)
        self.replies = self.socket.makefile("rb")
        self.last_id = 0
        if greet:
            self.call(hello={"protocol_version": 1})

    def frame(self, **request: Any) -> bytes:
        self.last_id += 1
        body = perfd_pb2.Request(id=self.last_id, **request).SerializeToString()
        return struct.pack(">I", len(body)) + body

    def send(self, **request: Any) -> int:
        self.socket.sendall(self.frame(**request))
        return self.last_id

    def receive(self) -> Any:
        """The next reply, or None once perfd has closed the connection."""
        try:
            prefix = self.replies.read(4)
        except ConnectionResetError:
            return None
        return perfd_pb2.Reply.FromString(self.replies.read(*struct.unpack(">I", prefix))) if prefix else None

    def call(self, **request: Any) -> Any:
        self.send(**request)
        return self.receive()

    def close(self) -> None:
        self.replies.close()
        self.socket.close()


class Daemon:
    """`command` is how to run perfd, such as behind setpriv."""

    def __init__(self, folder: Path, *flags: str, state_dir: Path | None = None,
                 command: Sequence[str | Path] = (PERFD,)) -> None:
        self.folder = folder
        self.socket = folder / "socket"
        self.state_dir = state_dir or folder / "state"
        self.log = folder / "perfd.log"
        self.command = [*command, "--socket", self.socket, "--state-dir", self.state_dir, *flags]
        self.start()

    def start(self) -> None:
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

        def answers() -> bool:
            assert self.process.poll() is None, self.log.read_text()
            with socket.socket(socket.AF_UNIX) as probe:
                return probe.connect_ex(str(self.socket)) == 0

        wait_for(answers, "perfd to listen")
        self.pid = self.connect().call(status={}).status.pid

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)
        self.process.wait()

    def close(self) -> None:
        """A sanitizer's finding, in the daemon or a recorder, fails the test here."""
        if self.process.poll() is None:
            os.kill(self.pid, signal.SIGTERM)
            assert self.process.wait(60) == 0, self.log.read_text()
        assert "Sanitizer" not in self.log.read_text() and "runtime error" not in self.log.read_text()

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def recorders(self) -> list[int]:
        return [pid for pid in children_of(self.pid) if not has_exited(pid)]

    def connect(self, greet: bool = True) -> Connection:
        return Connection(self.socket, greet)

    def arguments(self, *arguments: Any) -> list[str]:
        return [str(word) for word in (PERFCTL, "--socket", self.socket, *arguments)]

    def run(self, *arguments: Any, status: int = 0) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(self.arguments(*arguments), capture_output=True, encoding="utf-8", timeout=120,
                              cwd=self.folder)
        assert done.returncode == status, done.stderr
        return done

    def json(self, *arguments: Any, status: int = 0) -> Any:
        return json.loads(self.run("--json", *arguments, status=status).stdout)

    def refusal(self, *arguments: Any, status: int = 1) -> tuple[str, str]:
        """The code and the message of a command that must fail with one sentence."""
        done = self.run("--json", *arguments, status=status)
        error = json.loads(done.stdout)["error"]
        assert len(done.stderr.splitlines()) == 1, done.stderr
        return error["code"], error["message"]

    def begin(self, *arguments: Any) -> str:
        return self.run("start", *arguments).stdout.removesuffix("\n")

    def await_samples(self, session: str, more_than: int = 0) -> dict[str, Any]:
        return wait_for(lambda: (now := self.json("show", session))["samples"] > more_than and now, "samples")

    def record(self, *arguments: Any) -> "Recording":
        path = self.folder / "recorded.perfd"
        return Recording(self, path, self.json("record", "-o", path, *arguments))

    def pull(self, session: str) -> "Recording":
        path = self.folder / f"{session}.perfd"
        self.run("pull", session, "-o", path)
        return Recording(self, path, self.json("show", session))

    def finish(self, session: str) -> "Recording":
        self.run("wait", session)
        return self.pull(session)


class Recording:
    def __init__(self, daemon: Daemon, path: Path, session: dict[str, Any]) -> None:
        self.daemon, self.path, self.session = daemon, path, session

    def report(self, *flags: Any) -> dict[str, Any]:
        return self.daemon.json("report", self.path, *flags)

    def selves(self, *flags: Any) -> dict[str, int]:
        """Self samples by function, largest first."""
        functions = self.report(*flags)["stacks"]["functions"]
        return {row["name"]: row["self"] for row in functions if row["self"]}

    def stacks(self, *flags: Any) -> list[dict[str, Any]]:
        return self.daemon.json("export", self.path, "--format", "folded", *flags)["stacks"]

    def share(self, *frames: str, within: str | None = None) -> float:
        """The share of the samples whose stack is whole and has these frames, in this order."""
        def matches(stack: list[str]) -> bool:
            rest = iter(stack)
            return stack[0] != "[truncated]" and all(frame in rest for frame in frames)

        stacks = self.stacks(*(["--function", within] if within else []))
        return sum(s["samples"] for s in stacks if matches(s["frames"])) / sum(s["samples"] for s in stacks)
