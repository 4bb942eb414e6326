"""A small library for each architecture: whole, stripped down to MiniDebugInfo, and inside other files."""
import re
import struct
import subprocess
import zipfile
from collections.abc import Iterator
from pathlib import Path

from fuzz.seeds import pieces
from support.android_files import strip_to_mini_debug_info
from support.paths import WORKLOADS

TARGETS = ["x86_64-linux-gnu", "aarch64-linux-gnu", "armv7-linux-gnueabihf", "thumbv7-linux-gnueabihf"]
DEBUG_FRAME = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-g1"]


def build(scratch: Path, target: str, *flags: str) -> Path:
    library = scratch / "a.so"
    subprocess.run(["clang", f"--target={target}", "-O1", "-fPIC", "-shared", "-nostdlib", "-fuse-ld=lld",
                    "-Wl,--build-id,-z,max-page-size=16,-z,norelro,--hash-style=sysv", "-fno-ident",
                    "-fdebug-compilation-dir=/", f"-ffile-prefix-map={WORKLOADS}=.", *flags,
                    WORKLOADS / "unwind_rules.c", "-o", library], check=True)
    return library


def code_offset(library: Path) -> int:
    sections = subprocess.check_output(["readelf", "-SW", library], text=True)
    return int(re.findall(r"\.text +\w+ +\w+ (\w+)", sections)[0], 16)


def walk(offset: int, wide: bool = True, place: bytes = b"F") -> bytes:
    """A stack of return addresses into the code, and of pointers into itself."""
    words = [offset + 7 * number if number % 3 else 0x100 + 8 * number for number in range(48)]
    words[7] = words[13] = words[31] = 0x100  # each architecture's stack pointer
    return place + struct.pack(f"<BI48{'Q' if wide else 'I'}", 6, offset, *words)


def with_mini_debug_info(library: Path) -> bytes:
    stripped = strip_to_mini_debug_info(library, library.with_name("b.so"), pack=bytes).read_bytes()
    start = stripped.index(b"\x7fELF", 1)
    field = stripped.rindex(struct.pack("<Q", start))
    end = start + struct.unpack_from("<Q", stripped, field + 8)[0]
    return pieces(walk(code_offset(library)), stripped[:field] + b"MiniDebugInfo..." + stripped[field + 16:],
                  stripped[start:end])


def inside_others(library: Path) -> Iterator[bytes]:
    apk = library.with_name("a.apk")
    with zipfile.ZipFile(apk, "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.png"), "picture")
        archive.writestr(zipfile.ZipInfo("lib/a.so"), library.read_bytes())
    for outer in apk.read_bytes(), bytes(4096) + library.read_bytes():
        yield pieces(walk(outer.index(b"\x7fELF") + code_offset(library), place=b"A"), outer)


def seeds(scratch: Path) -> Iterator[bytes]:
    for target in TARGETS:
        for flags in ["-funwind-tables", "-s"], DEBUG_FRAME:
            library = build(scratch, target, *flags)
            yield pieces(walk(code_offset(library), "64" in target), library.read_bytes())
    yield with_mini_debug_info(build(scratch, TARGETS[0], *DEBUG_FRAME))
    yield from inside_others(build(scratch, TARGETS[1], "-funwind-tables"))
