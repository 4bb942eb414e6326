"""Journals, a recorder's reports, a crash's files, a ring's events, a device's replies, a source file."""
import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from fuzz.seeds import pieces
from fuzz.seeds.recording import plain
from support.protos import perfd_pb2, recording_pb2 as pb
from support.recordings import FILE_HEADER, Chunk, Stream, closing, opening

RING, SMALL, DISK_FULL = 1, 2, 4
TAGS = "debug.atrace.tags.enableflags"


def fields(*numbered: tuple[int, int | str | bytes]) -> bytes:
    """A message of the daemon's own, for which no Python is generated. Numbers and sizes are below 128."""
    packed = b""
    for number, value in numbered:
        value = value.encode() if isinstance(value, str) else value
        packed += (bytes([number << 3, value]) if isinstance(value, int)
                   else bytes([number << 3 | 2, len(value)]) + value)
    return packed


def journals() -> Iterator[bytes]:
    own = [(".", "tracing_on", "0", "1"), (".", "trace_clock", "local", "mono"),
           ("instances/perfd-7-binder",), ("instances/perfd", "events/sched/sched_switch/enable", "0", ""),
           ("properties", TAGS, "0", "0x2")]
    foreign = [(".", "set_event", "a", ""), ("instances/perfd-7/..",), ("properties", "ro.secure", "0", "")]
    for entries in own, foreign:
        journal = b"m" + fields(*((2, fields(*enumerate(entry, 1))) for entry in entries))
        yield pieces(journal, "1\n", "local [mono] boot\n", "0x2", "29", "0x10", "2")
        yield pieces(journal, "1*\n", "7 (expanded: 1408)\n")
    yield b"!\0\0\0\2\x12"


def segments() -> list[Chunk]:
    """Over more time than the ring holds."""
    stream, chunks = Stream(), []
    for number in range(5):
        chunks.append(stream.at(400 * number).add("f").lose(pb.LOSS_CAUSE_RING_FULL, 2).flush())
        stream.new_segment()
    return chunks


def reports() -> Iterator[bytes]:
    note, found, end = (b"m" + fields(body) for body in [(3, "a note"), (6, b""), (5, fields((1, 1)))])
    ready = b"m" + fields((2, fields((1, 1), (2, 1 << pb.SOURCE_RESOURCES))))
    trigger = b"m" + fields((7, fields((2, 2), (3, "slow"), (4, 9), (5, 100))))
    error = b"m" + fields((1, fields((1, "unsupported"), (2, "no events"))))
    chunks = [plain(chunk) for chunk in segments()]
    for choice in 0, RING, RING | SMALL:
        yield bytes([choice]) + pieces(note, ready, found, *chunks[:4], trigger, trigger, chunks[4], end)
    yield from (b"\0" + talk for talk in (error, pieces(ready, error), pieces(ready, b"!\0\0\0\2\x22")))


def crashes() -> Iterator[bytes]:
    start, chunks = [b"!" + FILE_HEADER, plain(opening())], segments()
    mark = replace(Stream(0).row("mark", 0, "here").flush(), sequence=1)
    ring = [b"f\0", plain(mark), b"f\1", plain(chunks[1]), b"f\2", plain(chunks[2]), b"!PFCK torn"]
    yield b"\0" + pieces(*start, plain(chunks[0]), b"!" + chunks[1].encode()[:-3])
    yield b"\0" + pieces(*start, plain(chunks[0]), plain(closing()))
    yield bytes([RING]) + pieces(*start, *ring)
    yield bytes([RING | DISK_FULL]) + pieces(*start, plain(mark), plain(chunks[0]), *ring[2:])


def event(kind: str, tid: int, *values: int, text: str = "") -> bytes:
    return struct.pack("<BbI6q", pb.TraceKind.Value(f"TRACE_KIND_{kind.upper()}"), 2, tid,
                       *[*values, *[0] * 6][:6]) + text.encode()


def events() -> Iterator[bytes]:
    begun = [event("thread", 100, 100, text="app"), event("thread", 201, 200, text="binder"),
             event("poll_exit", 100), event("slice_begin", 100, 100, text="draw 7"),
             event("binder_send", 100, 1, 200, 0, 0, 16, 3), event("binder_receive", 201, 1)]
    yield pieces(*begun, "", event("binder_send", 201, 2, 100, 100, 1), event("binder_receive", 100, 2),
                 event("slice_end", 100), event("poll_enter", 100))
    yield pieces(*begun, "", "", event("switch", 100, 0, pb.THREAD_STATE_DEAD), event("gap", 0, 255, 9))


def reply(**body: Any) -> bytes:
    """Its id of 0 fits any request."""
    return b"m" + perfd_pb2.Reply(**body).SerializeToString(deterministic=True)


def replies() -> Iterator[bytes]:
    whole = FILE_HEADER + closing().encode()
    session = {"id": "a", "state": perfd_pb2.STATE_DONE, "bytes": len(whole), "labels": {"a": "b"},
               "spec": {"app": "a.b"}, "device": {"model": "phone"}}
    start = [reply(hello={"protocol_version": 1, "device": {}, "abilities": {}}),
             reply(sessions={"sessions": [session, {"id": "../b", "state": perfd_pb2.STATE_FAILED}]})]
    told = [reply(session=session)] * 2

    def data(content: bytes, offset: int = 0) -> bytes:
        return reply(data={"offset": offset, "bytes": content[offset:], "total": len(content)})

    yield pieces(whole[:20], *start, data(whole, 20), *told)
    yield pieces(b"", *start, *[data(whole[:-1] + b"?")] * 2, *told)
    yield pieces(b"", *start, reply(error={"code": "not_found"}), reply(session={"evicted": "age"}), *told)


def seeds(scratch: Path) -> Iterator[bytes]:
    source = [b"\xef\xbb\xbfint main(void)\r\n{\n\treturn\t0;\n}"]
    for choice, inputs in enumerate([journals(), reports(), crashes(), events(), replies(), source]):
        yield from (bytes([choice]) + content for content in inputs)
