"""The host's perfctl, beside an adb server."""
import json
import math
import select
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import pytest

from support.adb_host import AdbHost, Argument, wait_until
from support.paths import PERFCTL, PERFD, SANITIZED
from support.protos import perfd_pb2
from support.virtual_device import VirtualDevice

PUSHED = "/data/local/tmp/perfd-profiler"

only_device_code = pytest.mark.skipif(SANITIZED, reason="the device's programs have no sanitizer")


class Perfctl:
    """Names the device with -s, if it is given a serial."""

    def __init__(self, host: AdbHost, serial: str | None = None):
        self.host = host
        self.command = [PERFCTL, "-s", serial] if serial else [PERFCTL]

    def __call__(self, *arguments: Argument, status: int = 0, **options: Any) -> subprocess.CompletedProcess:
        done = self.host.run(*self.command, *arguments, check=False, **options)
        assert done.returncode == status, done.stderr
        return done

    def json(self, *arguments: Argument, **options: Any) -> Any:
        return json.loads(self("--json", *arguments, **options).stdout)

    def start(self, *arguments: Argument) -> str:
        """Returns the session's id."""
        return self("start", *arguments).stdout.strip()

    def spawn(self, *arguments: Argument, **options: Any) -> subprocess.Popen:
        return self.host.spawn(*self.command, *arguments, **options)


def read_until(stream: Any, words: str) -> str:
    """Reads lines up to the first that has `words`, and returns that one."""
    seen = []
    for line in stream:
        if words in line:
            return line
        seen.append(line)
    raise AssertionError(f"no line had {words!r}:\n{''.join(seen)}")


def start_daemon(host: AdbHost, name: str) -> None:
    """A perfd on the host, at @name, with its state in a folder of that name."""
    read_until(host.spawn(PERFD, "--socket", f"@{name}", "--state-dir", name).stderr, "is serving")


def _frames(sock: socket.socket) -> Iterator[bytes]:
    while len(prefix := sock.recv(4, socket.MSG_WAITALL)) == 4:
        yield prefix + sock.recv(int.from_bytes(prefix, "big"), socket.MSG_WAITALL)


class RelayedDaemon:
    """A daemon for a StandInDevice, which takes `services`. `requests` lists what it was sent.

    The first reply for which `withhold` is true is lost, with all that follow it on that connection.
    """

    def __init__(self, host: AdbHost, name: str):
        start_daemon(host, name)
        self.name = name
        self.services = {"localabstract:perfd": self._relay}
        self.requests: list[Any] = []
        self.withhold: Callable[[Any], bool] = lambda reply: False
        self.has_withheld = threading.Event()

    def _relay(self, _: str, client: socket.socket) -> None:
        with socket.socket(socket.AF_UNIX) as daemon:
            daemon.connect(f"\0{self.name}")
            threading.Thread(target=self._pass_replies, args=[daemon, client], daemon=True).start()
            for frame in _frames(client):
                self.requests.append(perfd_pb2.Request.FromString(frame[4:]))
                daemon.sendall(frame)
            daemon.shutdown(socket.SHUT_RDWR)

    def _pass_replies(self, daemon: socket.socket, client: socket.socket) -> None:
        with suppress(OSError):
            for frame in _frames(daemon):
                if not self.has_withheld.is_set() and self.withhold(perfd_pb2.Reply.FromString(frame[4:])):
                    self.has_withheld.set()
                    return
                client.sendall(frame)


class Cable:
    """A second cable to the virtual device. Its first connection stalls after `carries` bytes to the host."""

    def __init__(self, device: VirtualDevice, carries: int):
        self.host = device.host
        self.has_stalled = threading.Event()
        address, _, port = device.serial.partition(":")
        with self.host.network():
            self._listener = socket.create_server((address, 0))
            threading.Thread(target=self._serve, args=[(address, int(port)), carries], daemon=True).start()
        self.serial = f"{address}:{self._listener.getsockname()[1]}"

    def __enter__(self) -> "Cable":
        self.host.adb("connect", self.serial)
        wait_until(lambda: self.host.devices().get(self.serial) == "device", "the second cable")
        return self

    def __exit__(self, *_: object) -> None:
        self.host.adb("disconnect", self.serial)
        self._listener.shutdown(socket.SHUT_RDWR)

    def _serve(self, adbd: tuple[str, int], carries: float) -> None:
        with suppress(OSError), self._listener:
            while True:
                with self._listener.accept()[0] as host, socket.create_connection(adbd) as device:
                    self._carry(host, device, carries)
                carries = math.inf

    def _carry(self, host: socket.socket, device: socket.socket, carries: float) -> None:
        with suppress(ConnectionError):
            while True:
                source = select.select([host, device] if carries else [host], [], [])[0][0]
                if not (data := source.recv(min(carries, 65536) if source is device else 65536)):
                    return
                (host if source is device else device).sendall(data)
                carries -= len(data) if source is device else 0
                if not carries:
                    self.has_stalled.set()
