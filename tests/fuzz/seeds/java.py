"""Dex files, ART's lists, a perf map and a ProGuard mapping."""
import struct
from collections.abc import Iterator
from pathlib import Path

from fuzz.seeds import elf, pieces
from support.dex import marker, write_dex

MAPPING = """# compiler: R8
# pg_map_id: 5b46fdc
com.example.Main -> a.a:
# {"id":"sourceFile","fileName":"Main.kt"}
    int count -> a
    1:3:void draw(int):10:12 -> b
    4:4:void com.example.Other.inlined():7:7 -> b
    4:4:void draw(int):13 -> b
    void paint() -> b
com.example.Other -> a.b:
"""
HEAD_SIZE, ENTRY_SIZE = 56, 48


def art_memory(version: int, seqlock: int, *symfiles: bytes) -> bytes:
    """A 64-bit process's descriptor, its entries, and what they point to."""
    memory = struct.pack("<IIQQ8s3IIQ", 1, 0, 0, HEAD_SIZE, b"Android%d" % version, 0, 0, 0, seqlock, 0)
    address = HEAD_SIZE + ENTRY_SIZE * len(symfiles)
    for number, symfile in enumerate(symfiles, 1):
        following = (HEAD_SIZE + ENTRY_SIZE * number) * (number < len(symfiles))
        memory += struct.pack("<6Q", following, 0, address, len(symfile), seqlock + number, 0)
        address += len(symfile)
    return memory + b"".join(symfiles)


def seeds(scratch: Path) -> Iterator[bytes]:
    classes = {"a.B": ["run", "walk"], "C": ["go"]}
    dex = write_dex(scratch / "a.dex", classes, [marker("5b46fdc")]).read_bytes()
    owned = struct.pack("<6I", 0, 0, 0, 0, 0, len(dex))
    compact = b"cdex001\0" + dex[8:0x68] + struct.pack("<II", len(dex), 0) + owned + dex[0x70 + len(owned):]
    for variant in dex, b"dex\n041\0" + dex[8:], compact:
        yield b"\0" + variant
    code = elf.build(scratch, elf.TARGETS[0], "-funwind-tables").read_bytes()
    yield b"\1\0" + pieces(art_memory(2, 2, code), art_memory(2, 6, b"", code))
    yield b"\1\0" + pieces(art_memory(1, 2, dex), art_memory(1, 4, dex, dex), art_memory(0, 0, b"x"))
    yield b"\2" + pieces("+100 40 first\n0x120 80 second\r\n2", "+00 18 third\n", "!ff0 2000 again")
    yield b"\3" + pieces(MAPPING, "a.a.b", "void a.b.c(int)", "[DEDUPED] a.a.?")
