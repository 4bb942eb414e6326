"""Many real daemons behind one real adb server, each on a stand-in device."""
import os
import signal
import socket
import sqlite3
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from support.adb_host import AdbHost, wait_until
from support.adb_stand_in import StandInDevice
from support.daemon import Daemon

ADB_SERVER = ("127.0.0.1", 5037)


def ask_adb(host: AdbHost, request: str) -> str:
    """The server's answer, without the cost of running adb.

    Debian's server can crash when both ends of a stream close at once, so this lets it close first. A pulled
    cable can still do that, and the server is then started again, with no devices.
    """
    try:
        with host.network(), socket.create_connection(ADB_SERVER) as server, server.makefile("rb") as answer:
            server.sendall(f"{len(request):04x}{request}".encode())
            return answer.read()[8:].decode()
    except ConnectionError:
        host.adb("start-server", check=False)
        return ""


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
        def is_plugged() -> bool:
            ask_adb(self.host, f"host:connect:{self.serial}")
            return f"{self.serial}\tdevice" in ask_adb(self.host, "host:devices")
        wait_until(is_plugged, "the phone")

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

    @contextmanager
    def frozen(self) -> Iterator[None]:
        os.kill(self.daemon.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.daemon.pid, signal.SIGCONT)

    def uncollected(self) -> int:
        return self.ask(status={}).status.uncollected_sessions


def read_index(folder: Path) -> dict[str, sqlite3.Row]:
    """A collection's sessions by id, once each file has been checked against its row."""
    with closing(sqlite3.connect(f"file:{folder}/index.db?mode=ro", uri=True, timeout=60)) as index:
        index.row_factory = sqlite3.Row
        rows = {row["id"]: row for row in index.execute("SELECT * FROM sessions")}
    for row in rows.values():
        content = (folder / row["file"]).read_bytes() if row["file"] else b""
        assert (len(content), zlib.crc32(content)) == (row["bytes"], row["crc32"])
    return rows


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
        for phone in self.phones:
            phone.close()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda phone: phone.daemon.close(), self.phones))
