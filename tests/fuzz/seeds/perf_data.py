"""perfctl's own export, and streams as Linux perf and simpleperf write them."""
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

from fuzz.seeds import for_each_analysis, pieces
from fuzz.seeds.recording import sampled
from support import perf_data as pd
from support.paths import PERFCTL
from support.recordings import write_recording

# IP, TID, TIME, CALLCHAIN, ID, CPU, PERIOD, and the user's registers and stack.
FIELDS = 0x31e7
SAMPLE_ID_ALL = 1 << 18
KERNEL_TEXT = 0xffffffff81000000


def event(number: int, kind: int) -> bytes:
    attributes = struct.pack("<IIQQQQQ32xQI", kind, 112, 0, 1000, FIELDS, 0, SAMPLE_ID_ALL, 0x1c0, 64)
    return pd.record(pd.ATTRIBUTES, attributes.ljust(112, b"\0") + struct.pack("<Q", number))


def stamped(kind: int, body: bytes, ms: int = 1, misc: int = pd.USER) -> bytes:
    return pd.record(kind, body + struct.pack("<IIQQQ", 100, 100, ms * 10**6, 1, 0), misc)


def sample(ms: int, number: int, raw: bool) -> bytes:
    chain = [2**64 - 128, KERNEL_TEXT + 8, 2**64 - 512, 0x1010, 0x1020]
    state = struct.pack("<10Q", 2, 0x7010, 0x7000, 0x1010, 32, 0, 0, 0x7020, 0x1020, 32) if raw else bytes(16)
    return pd.record(pd.SAMPLE, struct.pack("<QIIQQQQQ5Q", 0x1010, 100, 100, ms * 10**6, number, 0, 1000,
                                            len(chain), *chain) + state)


def counted(content: bytes) -> bytes:
    return struct.pack("<I", len(content)) + content


def feature(number: int, content: bytes) -> bytes:
    return pd.record(pd.FEATURE, struct.pack("<Q", number) + content)


def happenings() -> bytes:
    identity = struct.pack("<I20sQ", 8, b"12345678", 5)
    return b"".join([
        stamped(pd.COMM, struct.pack("<II8s", 100, 100, b"app"), misc=1 << 13),
        stamped(pd.MMAP, pd.mapping(0, KERNEL_TEXT, 4096, b"[kernel.kallsyms]"), misc=1),
        stamped(pd.MMAP, pd.mapping(100, 0x1000, 0x3000, b"/absent/a.so")),
        stamped(pd.MMAP, pd.mapping(100, 0x2000, 0x100, b"//anon")),
        stamped(pd.MMAP2, pd.mapping(100, 0x5000, 0x100, identity + b"[vdso]"), misc=pd.USER | 1 << 14),
        stamped(pd.FORK, struct.pack("<4IQ", 101, 100, 101, 100, 0)),
        sample(2, 1, False), sample(3, 1, True), sample(4, 2, False),
        stamped(pd.SWITCH, b"", 4, 1 << 13), stamped(pd.SWITCH, b"", 40), sample(41, 1, False),
        stamped(pd.LOST, struct.pack("<QQ", 1, 7), 42), stamped(pd.EXIT, bytes(24), 43)])


def from_simpleperf() -> bytes:
    symbols = struct.pack("<IQI11sQI5s", 2, 0x10, 16, b"epoll_wait", 0x20, 16, b"main")
    meta = ["trace_offcpu", "true", "event_type_info", "cpu-clock,1,0\nsched:sched_switch,2,0",
            "product_props",
            "a:b:c", "timestamp", "1700000000", "record_stat", "userspace_lost_samples=2", "app_package_name",
            "a.b"]
    kernel = pd.record(pd.KERNEL_SYMBOLS, counted(b"%x T start\n" % KERNEL_TEXT), 0)
    return b"".join([
        feature(11, struct.pack("<I", 2) + counted(b"simpleperf\0") + counted(b"-g\0")),
        feature(128, counted(b"/absent/a.so\0" + struct.pack("<IQ", 2, 0) + symbols + bytes(8))),
        feature(129, "\0".join([*meta, ""]).encode()),
        pd.record(pd.SPLIT, kernel[:10], 0), pd.record(pd.SPLIT_END, kernel[10:], 0)])


def seeds(scratch: Path) -> Iterator[bytes]:
    head = pd.STREAM_HEADER + event(1, 1) + event(2, 2) + feature(6, counted(b"x86_64\0"))
    names = feature(12, struct.pack("<III", 1, 0, 0) + counted(b"cpu-clock\0"))
    export = [PERFCTL, "export", "--format", "perf", write_recording(scratch / "a", *sampled())]
    exported = subprocess.run(export, check=True, capture_output=True).stdout
    yield from for_each_analysis(head + from_simpleperf() + happenings())
    yield b"T" + head + from_simpleperf() + happenings()
    for choice in b"\0", b"\2", b"T":
        yield choice + exported
        yield choice + head + names + happenings()
        yield choice + pieces(head, happenings())
