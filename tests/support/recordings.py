"""A reader and a writer of .perfd files that follow docs/protocol.md and share no code with perfd,
and the means to run perfctl's analysis commands on such a file."""
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Hashable, Iterable, NamedTuple, Sequence

import zstandard

from support.protos import perfd_pb2, recording_pb2

FILE_HEADER = b"\x89PERFD\r\n" + struct.pack("<I", 1)
CHUNK_MAGIC = b"PFCK"
CHUNK_FIELDS = struct.Struct("<6I3Q")
CHUNK_HEADER_SIZE = 8 + CHUNK_FIELDS.size

MS = 1_000_000
START_NS = 5_000_000 * MS
PROGRAM = "/bin/app"
CPU_CLOCK = {"name": "cpu-clock", "unit": "ns", "frequency": 1000, "kernel": True}


@dataclass
class Chunk:
    """`raw` and `offset` are what was read. `encode` uses the other fields, so a test may change them."""
    payload: Any
    stream: int = 0
    segment: int = 0
    sequence: int = 0
    samples: int = 0
    lost: int = 0
    first_ns: int = 0
    last_ns: int = 0
    raw: bytes = b""
    offset: int = 0

    def encode(self, plain: bytes | None = None) -> bytes:
        """The chunk with a good checksum, around `plain` instead of its payload if that is given."""
        plain = self.payload.SerializeToString() if plain is None else plain
        packed = zstandard.ZstdCompressor(level=1).compress(plain)
        body = CHUNK_FIELDS.pack(len(packed), len(plain), self.stream, self.segment, self.sequence,
                                 self.samples, self.lost, self.first_ns, self.last_ns) + packed
        return CHUNK_MAGIC + struct.pack("<I", zlib.crc32(body)) + body


def read_chunks(path: Path | str) -> list[Chunk]:
    """Every chunk of a recording. Raises ValueError unless the file is whole chunks with good checksums."""
    data = Path(path).read_bytes()
    if not data.startswith(FILE_HEADER):
        raise ValueError(f"{path} has no recording header")
    chunks = []
    offset = len(FILE_HEADER)
    while offset < len(data):
        if len(data) - offset < CHUNK_HEADER_SIZE:
            raise ValueError(f"{path} ends inside the chunk header at byte {offset}")
        size, plain_size, *fields = CHUNK_FIELDS.unpack_from(data, offset + 8)
        raw = data[offset:offset + CHUNK_HEADER_SIZE + size]
        if raw[:8] != CHUNK_MAGIC + struct.pack("<I", zlib.crc32(raw[8:])):
            raise ValueError(f"{path} has a bad chunk at byte {offset}")
        plain = zstandard.ZstdDecompressor().decompress(raw[CHUNK_HEADER_SIZE:], max_output_size=plain_size)
        chunks.append(Chunk(recording_pb2.Chunk.FromString(plain), *fields, raw=raw, offset=offset))
        offset += len(raw)
    return chunks


def write_chunks(path: Path, chunks: Iterable[Chunk | bytes]) -> Path:
    parts = (chunk if isinstance(chunk, bytes) else chunk.encode() for chunk in chunks)
    path.write_bytes(FILE_HEADER + b"".join(parts))
    return path


def opening(**session: Any) -> Chunk:
    session = {"id": "s1", "spec": {"command": "app --fast"}, "started_unix_ns": 10**18, **session}
    device = {"name": "bench", "architecture": "aarch64", "kernel": "6.1.0", "cpus": 8}
    return Chunk(recording_pb2.Chunk(opening={"session": session, "device": device, "version": "0.1.0"}))


def closing(state: int = perfd_pb2.STATE_DONE, reason: str = "duration", message: str = "") -> Chunk:
    return Chunk(recording_pb2.Chunk(closing={"state": state, "reason": reason, "message": message}),
                 sequence=1)


class Frame(NamedTuple):
    symbol: str
    library: str = PROGRAM
    address: int = 0x1000
    offset: int = 0
    kind: int = recording_pb2.LIBRARY_KIND_ELF
    problem: str = ""
    map_id: str = ""


class Thread(NamedTuple):
    name: str = "app"
    pid: int = 100
    tid: int = 100
    process_name: str = "app"


class Stream:
    """One recorder's output. Each sample takes a millisecond. Add to `payload` what has no method here."""

    def __init__(self, number: int = 1, events: Sequence[dict[str, Any]] = (CPU_CLOCK,),
                 sources: str = "") -> None:
        """`sources` are names between spaces, such as "binder scheduler"."""
        self.number = number
        self.sources = [recording_pb2.Source.Value(f"SOURCE_{name.upper()}") for name in sources.split()]
        self.events = events
        self.now_ns = START_NS
        self.segment = -1
        self.new_segment()

    def new_segment(self) -> None:
        self.segment += 1
        self.sequence = 0
        self.numbers: dict[str, dict[Hashable, int]] = {}
        self._new_chunk()
        self.payload.segment.CopyFrom(recording_pb2.Segment(events=self.events, sources=self.sources))

    def _new_chunk(self) -> None:
        self.payload = recording_pb2.Chunk()
        self.first_ns = self.previous_ns = self.now_ns
        self.previous_weight = 0
        self.row_times: list[int] = []
        self.text_places: dict[bytes, int] = {}

    def _number(self, dictionary: str, key: Hashable) -> tuple[int, bool]:
        """The entry's number, and whether it is new."""
        numbers = self.numbers.setdefault(dictionary, {})
        new = key not in numbers
        return numbers.setdefault(key, len(numbers) + 1), new

    def function(self, frame: Frame) -> int:
        library, new = self._number("libraries", frame.library)
        if new:
            self.payload.libraries.add(path=frame.library, kind=frame.kind, problem=frame.problem,
                                       r8_map_id=frame.map_id)
        function, new = self._number("functions", (library, frame.address, frame.symbol))
        if new:
            self.payload.functions.library.append(library)
            self.payload.functions.address.append(frame.address)
            self.payload.functions.name.append(frame.symbol)
        return function

    def _stack(self, frames: Iterable[Frame | str]) -> int:
        stack = 0
        for frame in frames:
            frame = Frame(frame) if isinstance(frame, str) else frame
            function = self.function(frame)
            number, new = self._number("frames", (function, frame.offset))
            if new:
                self.payload.frames.function.append(function)
                self.payload.frames.offset.append(frame.offset)
            caller = stack
            stack, new = self._number("stacks", (caller, number))
            if new:
                self.payload.stacks.caller_distance.append(stack - caller)
                self.payload.stacks.frame.append(number)
        return stack

    def add(self, frames: str | Sequence[Frame | str], count: int = 1, thread: Thread = Thread(),
            weight: int = MS, event: int = 0, end: int = recording_pb2.STACK_END_WHOLE) -> "Stream":
        """Adds samples of one stack, given from root to leaf: a list, or symbols between spaces."""
        stack = self._stack(frames.split() if isinstance(frames, str) else frames)
        number, new = self._number("threads", thread)
        if new:
            self.payload.threads.add(**thread._asdict())
        samples = self.payload.samples
        for _ in range(count):
            samples.time_delta.append(self.now_ns - self.previous_ns)
            samples.weight_delta.append(weight - self.previous_weight)
            samples.thread.append(number)
            samples.stack.append(stack)
            samples.event.append(event)
            samples.cpu.append(0)
            samples.stack_end.append(end)
            self.previous_ns, self.previous_weight = self.now_ns, weight
            self.now_ns += MS
        return self

    def at(self, ms: float) -> "Stream":
        """Sets the time of what is added next, counted from START_NS."""
        self.now_ns = START_NS + round(ms * MS)
        return self

    def row(self, kind: str | int, tid: int = 0, *fields: int | str | bytes, cpu: int | None = 0) -> "Stream":
        """Adds a trace event, which takes no time. `kind` is as in TraceKind, such as "slice_begin", and
        `fields` are its values and its texts."""
        trace = self.payload.trace
        values = [field for field in fields if isinstance(field, int)]
        texts = [field.encode() if isinstance(field, str) else field
                 for field in fields if not isinstance(field, int)]
        trace.time_delta.append(self.now_ns - (self.row_times[-1] if self.row_times else self.first_ns))
        self.row_times.append(self.now_ns)
        trace.kind.append(
            kind if isinstance(kind, int) else recording_pb2.TraceKind.Value(f"TRACE_KIND_{kind.upper()}"))
        trace.cpu.append(0 if cpu is None else cpu + 1)
        trace.tid.append(tid)
        trace.shape.append(len(values) * 4 + len(texts))
        trace.values.extend(values)
        for text in texts:
            if text not in self.text_places:
                self.text_places[text] = len(trace.text_table)
                trace.text_table.append(text)
            trace.texts.append(self.text_places[text])
        return self

    def thread(self, thread: Thread, target: int = recording_pb2.TARGET_SCOPE_THREAD, born_ns: int = 0,
               creator: int = 0) -> "Stream":
        return self.row("thread", thread.tid, thread.pid, int(target), born_ns, creator, thread.name,
                        thread.process_name, cpu=None)

    def gap(self, ms: float, sources: str, events: int = 0,
            cause: int = recording_pb2.GAP_CAUSE_BUFFER_FULL) -> "Stream":
        """Events of `sources` are missing for `ms` from now."""
        bits = sum(1 << recording_pb2.Source.Value(f"SOURCE_{name.upper()}") for name in sources.split())
        return self.row("gap", 0, bits, round(ms * MS), events, cause, cpu=None)

    def lose(self, cause: int, count: int) -> "Stream":
        self.payload.losses.add(cause=cause, count=count, first_ns=self.now_ns, last_ns=self.now_ns)
        return self

    def unsampled(self, ms: float, event: int = 0, shared: bool = False) -> "Stream":
        """The kernel counted so much more than the samples of this chunk."""
        self.payload.unsampled.add(event=event, weight=round(ms * MS), first_ns=self.first_ns,
                                   last_ns=self.now_ns, shared=shared)
        return self

    def flush(self) -> Chunk:
        """All that was added since the last flush."""
        lost = sum(loss.count for loss in self.payload.losses
                   if loss.cause <= recording_pb2.LOSS_CAUSE_SLOW_WRITER)
        chunk = Chunk(self.payload, self.number, self.segment, self.sequence, len(self.payload.samples.stack),
                      lost, self.first_ns, max([self.now_ns, *self.row_times]))
        self.sequence += 1
        self._new_chunk()
        return chunk


def write_recording(path: Path, *parts: Stream | Chunk) -> Path:
    """A whole recording of a session that ended well. Streams are flushed."""
    chunks = (part.flush() if isinstance(part, Stream) else part for part in parts)
    return write_chunks(path, [opening(), *chunks, closing()])
