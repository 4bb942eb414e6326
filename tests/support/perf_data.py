"""The records of a perf.data, for tests to write their own. A pipe's stream is a header and then records."""
import struct

STREAM_HEADER = b"PERFILE2" + struct.pack("<Q", 16)
MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2, LOST_SAMPLES, SWITCH = 1, 2, 3, 4, 7, 9, 10, 13, 14
ATTRIBUTES, FEATURE, COMPRESSED = 64, 80, 81
KERNEL_SYMBOLS, SPLIT, SPLIT_END = 32769, 32772, 32773
USER = 2


def record(kind: int, body: bytes, misc: int = USER) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def mapping(pid: int, start: int, size: int, path: bytes) -> bytes:
    """The body of an MMAP record."""
    return struct.pack("<IIQQQ", pid, pid, start, size, 0) + path + bytes(8 - len(path) % 8)


def plain_event() -> bytes:
    """An event whose samples are those of `plain_sample`."""
    return record(ATTRIBUTES, struct.pack("<IIQQQ", 1, 64, 0, 1000, 7).ljust(64, b"\0"))


def plain_sample(pid: int, address: int, padding: bytes = b"") -> bytes:
    return record(SAMPLE, struct.pack("<QIIQ", address, pid, pid, 1) + padding)
