"""Makes a recording large at little cost."""
import random

from support.protos import recording_pb2

MIB = 1 << 20


def padding() -> bytes:
    """A chunk's field of 30 MiB that no release reads, with enough noise not to be taken for a bomb."""
    content = random.Random(1).randbytes(MIB // 3).ljust(30 * MIB, b"\0")
    return b"\xfa\x7f" + recording_pb2.Trace(text_table=[content]).SerializeToString()[1:]
