"""A stand-in device with a Machine behind it, on which `perfctl install` starts the real programs."""
import platform
import socket
import struct
import subprocess
import threading
from contextlib import suppress

from support.adb_host import AdbHost
from support.adb_stand_in import SHELL_ERRORS, SHELL_EXIT, SHELL_OUTPUT, StandInDevice, shell_packet
from support.machine import Machine

_ABI = {"x86_64": "x86_64", "aarch64": "arm64-v8a"}[platform.machine()]
_GETPROP = f"#!/bin/sh\ncase $1 in ro.product.cpu.abi) echo {_ABI};; ro.debuggable) echo 1;; esac\n"
_SHELL = "shell,v2,raw:"


class StandInPhone(StandInDevice):
    """It listens at `serial` on the host, and waits for somebody's `adb connect`."""

    def __init__(self, host: AdbHost) -> None:
        self.flash()
        super().__init__(host, services={
            _SHELL: self._run_shell, "sync:": self._receive_file,
            "root:": lambda _, sock: sock.sendall(b"adbd is already running as root\n")})

    def __enter__(self) -> "StandInPhone":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self.machine.__exit__()

    def flash(self) -> None:
        """Puts a new machine, with no perfd and no data, behind the same serial."""
        machine = Machine()
        machine.put("/system/bin/getprop", _GETPROP, 0o755)
        machine.environment["PATH"] += ":/system/bin"
        machine.shell("mkdir -p /data/local/tmp")
        old, self.machine = getattr(self, "machine", None), machine
        if old:
            old.__exit__()

    def plug(self) -> None:
        """Starts no adb server, which may be the test's subject."""

    def open_service(self, name: str) -> socket.socket | None:
        with self.machine.network():
            return super().open_service(name)

    def _run_shell(self, name: str, sock: socket.socket) -> None:
        def pass_input() -> None:
            with suppress(OSError, ValueError):
                while header := sock.recv(5, socket.MSG_WAITALL):
                    child.stdin.write(sock.recv(int.from_bytes(header[1:], "little"), socket.MSG_WAITALL))
                child.stdin.close()

        with self.machine.spawn("sh", "-c", name.removeprefix(_SHELL), stdin=subprocess.PIPE, text=False,
                                bufsize=0) as child:
            threading.Thread(target=pass_input, daemon=True).start()
            while output := child.stdout.read(4096):
                sock.sendall(shell_packet(SHELL_OUTPUT, output))
            if errors := child.stderr.read():
                sock.sendall(shell_packet(SHELL_ERRORS, errors))
        sock.sendall(shell_packet(SHELL_EXIT, bytes([child.returncode & 255])))
        sock.shutdown(socket.SHUT_RDWR)

    def _receive_file(self, _: str, sock: socket.socket) -> None:
        with sock.makefile("rb") as frames:
            pieces = []
            while (header := struct.unpack("<4sI", frames.read(8)))[0] != b"DONE":
                pieces.append(frames.read(header[1]))
            path, _, mode = pieces[0].decode().rpartition(",")
            self.machine.put(path, b"".join(pieces[1:]), int(mode) & 0o777)
            sock.sendall(struct.pack("<4sI", b"OKAY", 0))
            frames.read(8)
