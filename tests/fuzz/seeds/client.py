"""adb's answers, the daemon's replies, and command lines."""
import struct
from collections.abc import Iterator
from pathlib import Path

from fuzz.seeds import pieces
from fuzz.seeds.protocol import SPECS
from support.protos import perfd_pb2

OPENED = b"OKAYOKAY"
COMMAND_LINES = [
    "record -p 1,2 -t 3 -e cpu-clock:u,r11,LLC-load-misses -F 99 --duration 1.5s --label a=b --call-graph fp",
    "--json start --app a.b --launch --sources all --call-graph dwarf,8192 -- ls -l",
    "list --since 2026-01-31T02:00:07+01:00 --until 02:00 --limit 5", "list --since @1769824800 --until 10m",
    "start --process a --ring 30s --trigger-on looper:200ms:main --trigger-on binder:1s --trigger-gap 1m",
    "start -a --ring 1s --trigger-on marker:a:b --trigger-on death --trigger-after 2s",
    "--socket @name report a --from 200ms --to 64K"]


def answer(text: bytes) -> bytes:
    return b"OKAY%04x" % len(text) + text


def packet(kind: int, data: bytes) -> bytes:
    return struct.pack("<BI", kind, len(data)) + data


def seeds(scratch: Path) -> Iterator[bytes]:
    yield b"\0" + pieces(answer(b"phone\tdevice\nother\toffline\n"), b"OKAY", answer(b"phone"))
    yield b"\0" + pieces(b"HTTP", b"FAIL0009not found")
    forwards = answer(b"phone tcp:4000 localabstract:perfd\n")
    yield b"\1" + pieces(forwards, forwards, b"OKAY")
    yield b"\1" + pieces(answer(b""), b"OKAY" + answer(b"4000"))
    yield b"\2" + OPENED + packet(1, b"1\n") + packet(2, b"perfctl: a note\nan error\n") + packet(3, b"\0")
    yield b"\3" + pieces(OPENED + b"STAT" + struct.pack("<3I", 0o100644, 2, 0),
                         OPENED + b"DATA\2\0\0\0abDONE\0\0\0\0", OPENED + b"FAIL\4\0\0\0full")
    yield b"\4package: name='a.b' versionCode='1'\n"
    session = {"id": "a", "state": perfd_pb2.STATE_DONE, "labels": {"a": "b"}, "notes": ["a note"],
               "bytes": 9,
               "started_unix_ns": 10**18, "ended_unix_ns": 2 * 10**18, "device": {"name": "phone"}}
    bodies = [{"session": {**session, "spec": spec}} for spec in SPECS]
    for body in *bodies, {"status": {"quota": {"max_count": 1}}}:
        reply = perfd_pb2.Reply(id=1, **body).SerializeToString(deterministic=True)
        yield b"\5" + struct.pack(">I", len(reply)) + reply
    yield from (b"\6" + words.replace(" ", "\n").encode() for words in COMMAND_LINES)
