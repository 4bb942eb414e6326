"""Many real daemons behind one real adb server, each on a stand-in device."""
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from support.adb_host import AdbHost, wait_until
from support.adb_stand_in import StandInDevice
from support.daemon import Daemon

ADB_SERVER = ("127.0.0.1", 5037)


def ask_adb(host: AdbHost, request: str) -> str:
    """The server's answer, without the cost of running adb."""
    with host.network(), socket.create_connection(ADB_SERVER) as server, server.makefile("rb") as answer:
        server.sendall(f"{len(request):04x}{request}".encode())
        return answer.read(int(answer.read(8)[4:], 16)).decode()


class Phone(StandInDevice):
    """A stand-in device with a daemon of its own, which the test can also reach without the cable."""

    def __init__(self, host: AdbHost, folder: Path):
        folder.mkdir()
        self.daemon = Daemon(folder)
        super().__init__(host)

    def open_service(self, name: str) -> socket.socket | None:
        if name == "localabstract:perfd" and name not in self.services:
            name = f"localfilesystem:{self.daemon.socket}"
        return super().open_service(name)

    def plug(self) -> None:
        ask_adb(self.host, f"host:connect:{self.serial}")
        wait_until(lambda: f"{self.serial}\tdevice" in ask_adb(self.host, "host:devices"), "the phone")

    def unplug(self) -> None:
        ask_adb(self.host, f"host:disconnect:{self.serial}")
        wait_until(lambda: f"{self.serial}\t" not in ask_adb(self.host, "host:devices"), "the phone to leave")

    def ask(self, **request: Any) -> Any:
        connection = self.daemon.connect()
        reply = connection.call(**request)
        connection.close()
        assert not reply.HasField("error"), reply.error.message
        return reply

    def record(self, **labels: str) -> str:
        """Makes a short session, and returns its id once it has ended."""
        session = self.ask(start={"pids": [os.getpid()], "sources": ["resources"], "labels": labels}).session
        return self.ask(stop={"id": session.id}).session.id

    def recording(self, session: str) -> Path:
        return self.daemon.state_dir / "recordings" / f"{session}.perfd"

    def uncollected(self) -> int:
        return self.ask(status={}).status.uncollected_sessions


class Lab:
    """`phones` is in the order of their serials."""

    def __init__(self, host: AdbHost, count: int):
        host.adb("start-server")
        with ThreadPoolExecutor(4) as pool:
            phones = pool.map(lambda number: Phone(host, host.home / f"phone{number}"), range(count))
        self.phones = sorted(phones, key=lambda phone: phone.serial)

    def __enter__(self) -> list[Phone]:
        return self.phones

    def __exit__(self, *_: object) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(Phone.close, self.phones))
            list(pool.map(lambda phone: phone.daemon.close(), self.phones))
