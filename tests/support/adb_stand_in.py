"""A device without a machine behind it: it speaks adb's transport protocol to a real adb server."""
import queue
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress

from support.adb_host import AdbHost, wait_until

Service = Callable[[str, socket.socket], None]

SHELL_INPUT, SHELL_OUTPUT, SHELL_ERRORS, SHELL_EXIT = range(4)

_HEADER = struct.Struct("<4sIIIII")
_VERSION = 0x01000001
_MAX_PAYLOAD = 65536
_AUTH_TOKEN, _AUTH_SIGNATURE = 1, 2


def _start_thread(target: Callable[..., None], *arguments: object) -> None:
    def run() -> None:
        # A socket that the other side has closed is how each of these threads ends.
        with suppress(OSError):
            target(*arguments)
    threading.Thread(target=run, daemon=True).start()


def _shut_down(sock: socket.socket) -> None:
    with suppress(OSError):
        sock.shutdown(socket.SHUT_RDWR)


def shell_packet(kind: int, data: bytes) -> bytes:
    return struct.pack("<BI", kind, len(data)) + data


def _answer_socket_check(_: str, sock: socket.socket) -> None:
    """As a device's perfctl does where shell's daemon is at @perfd."""
    sock.sendall(shell_packet(SHELL_OUTPUT, b'{"connect": "@perfd"}\n'))
    sock.recv(len(shell_packet(SHELL_INPUT, b"\n")), socket.MSG_WAITALL)
    sock.sendall(shell_packet(SHELL_OUTPUT, b'{"trusted": true}\n') + shell_packet(SHELL_EXIT, b"\0"))


class StandInDevice:
    """It is plugged in when made. `localabstract:` and `localfilesystem:` lead to sockets on the host.

    `services` maps the start of any other service's name to a function that gets the whole name and a socket
    to the client. Others are refused, but for perfctl's check of the socket. `opened` lists all that were
    asked for.
    """

    def __init__(self, host: AdbHost, authorized: bool = True, model: str = "Stand-in",
                 services: dict[str, Service] | None = None):
        self.host = host
        self.authorized = authorized
        self.banner = (f"device::ro.product.name=stand_in;ro.product.model={model};"
                       "ro.product.device=stand_in;features=shell_v2,cmd").encode()
        self.services = services or {}
        self.opened: list[str] = []
        with host.network():
            self._listener = socket.create_server(("127.0.0.1", 0))
            _start_thread(self._accept)
        self.serial = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.plug()

    def plug(self) -> None:
        self.host.adb("connect", self.serial, check=False)
        state = "device" if self.authorized else "unauthorized"
        wait_until(lambda: self.host.devices().get(self.serial) == state, f"the stand-in to be {state}")

    def unplug(self) -> None:
        self.host.adb("disconnect", self.serial, check=False)
        wait_until(lambda: self.serial not in self.host.devices(), "the stand-in to leave")

    def close(self) -> None:
        self.unplug()
        _shut_down(self._listener)

    def _accept(self) -> None:
        with self._listener:
            while True:
                _start_thread(_Transport(self, self._listener.accept()[0]).serve)

    def open_service(self, name: str) -> socket.socket | None:
        self.opened.append(name)
        check = [(name, _answer_socket_check)] if name.endswith("'check-socket'") else []
        for prefix, service in [*self.services.items(), *check]:
            if name.startswith(prefix):
                ours, theirs = socket.socketpair()
                _start_thread(self._run_service, service, name, theirs)
                return ours
        kind, _, address = name.partition(":")
        if kind not in ("localabstract", "localfilesystem"):
            return None
        sock = socket.socket(socket.AF_UNIX)
        if sock.connect_ex(("\0" if kind == "localabstract" else "") + address) == 0:
            return sock
        sock.close()
        return None

    @staticmethod
    def _run_service(service: Service, name: str, sock: socket.socket) -> None:
        with sock:
            service(name, sock)


class _Transport:
    """One connection from the adb server."""

    def __init__(self, device: StandInDevice, sock: socket.socket):
        self.device = device
        self.sock = sock
        self.sending = threading.Lock()
        self.streams: dict[int, _Stream] = {}
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def send(self, command: bytes, arg0: int, arg1: int, payload: bytes = b"") -> None:
        magic = int.from_bytes(command, "little") ^ 0xffffffff
        with self.sending:
            self.sock.sendall(_HEADER.pack(command, arg0, arg1, len(payload), sum(payload), magic) + payload)

    def serve(self) -> None:
        with self.sock, self.sock.makefile("rb") as packets:
            try:
                while len(header := packets.read(_HEADER.size)) == _HEADER.size:
                    command, arg0, arg1, length, _, _ = _HEADER.unpack(header)
                    self._handle(command, arg0, arg1, packets.read(length))
            finally:
                for stream in self.streams.values():
                    stream.close()

    def _handle(self, command: bytes, arg0: int, arg1: int, payload: bytes) -> None:
        if command == b"CNXN" and self.device.authorized:
            self.send(b"CNXN", _VERSION, _MAX_PAYLOAD, self.device.banner)
        elif command == b"CNXN" or (command == b"AUTH" and arg0 == _AUTH_SIGNATURE):
            # With every signature refused, the server offers its key, and waits for a person to accept it.
            self.send(b"AUTH", _AUTH_TOKEN, 0, bytes(20))
        elif command == b"OPEN":
            self._open(arg0, payload.rstrip(b"\0").decode())
        elif command == b"WRTE" and arg1 in self.streams:
            self.streams[arg1].incoming.put(payload)
        elif command == b"OKAY" and arg1 in self.streams:
            self.streams[arg1].acknowledged.release()
        elif command == b"CLSE" and arg1 in self.streams:
            self.streams.pop(arg1).close()

    def _open(self, stream_id: int, name: str) -> None:
        sock = self.device.open_service(name)
        self.send(b"OKAY" if sock else b"CLSE", stream_id if sock else 0, stream_id)
        if sock:
            self.streams[stream_id] = _Stream(self, stream_id, sock)


class _Stream:
    """Has the server's id on both sides. With a thread each way, a slow reader stalls no other stream."""

    def __init__(self, transport: _Transport, stream_id: int, sock: socket.socket):
        self.send = lambda command, payload=b"": transport.send(command, stream_id, stream_id, payload)
        self.sock = sock
        self.incoming: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self.acknowledged = threading.Semaphore(0)
        self.closed = False
        _start_thread(self._to_service)
        _start_thread(self._from_service)

    def close(self) -> None:
        self.closed = True
        self.incoming.put(None)
        self.acknowledged.release()

    def _to_service(self) -> None:
        while (payload := self.incoming.get()) is not None:
            self.sock.sendall(payload)
            self.send(b"OKAY")
        _shut_down(self.sock)

    def _from_service(self) -> None:
        with suppress(ConnectionError):
            while (payload := self.sock.recv(_MAX_PAYLOAD)) and not self.closed:
                self.send(b"WRTE", payload)
                self.acknowledged.acquire()
        self.send(b"CLSE")
