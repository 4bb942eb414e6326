"""Writes small dex files, and asks Android's own dexdump what is in one."""
import hashlib
import re
import struct
import subprocess
import zlib
from pathlib import Path
from typing import Iterable

HEADER_SIZE = 0x70
PUBLIC_STATIC = 9
OBJECT = "Ljava/lang/Object;"


def leb128(*numbers: int) -> bytes:
    out = bytearray()
    for number in numbers:
        while number > 0x7f:
            out.append(number & 0x7f | 0x80)
            number >>= 7
        out.append(number)
    return bytes(out)


def marker(map_id: str, tool: str = "R8", backend: str = "dex") -> str:
    """What a compiler of Android's leaves among the strings."""
    return (f'~~{tool}{{"backend":"{backend}","compilation-mode":"release","has-checksums":false,'
            f'"min-api":24,"pg-map-id":"{map_id}","r8-mode":"full","version":"8.2.42"}}')


def write_dex(path: Path, classes: dict[str, list[str]], markers: Iterable[str] = ()) -> Path:
    """Each class gets these methods, which take nothing and do nothing, at some length."""
    descriptors = {f"L{name.replace('.', '/')};": sorted(methods) for name, methods in classes.items()}
    types = sorted([*descriptors, OBJECT, "V"])
    strings = sorted({*types, *markers, *(name for names in descriptors.values() for name in names)})
    methods = [(descriptor, name) for descriptor in sorted(descriptors) for name in descriptors[descriptor]]
    sizes = [(len(strings), 4), (len(types), 4), (1, 12), (len(methods), 8), (len(descriptors), 32)]
    starts = [HEADER_SIZE + sum(count * size for count, size in sizes[:i]) for i in range(len(sizes) + 1)]
    data = bytearray()

    def put(item: bytes) -> int:
        data.extend(item)
        return starts[-1] + len(data) - len(item)

    codes = [put(struct.pack("<4H2I", 0, 0, 0, 0, 0, 8) + bytes(14) + b"\x0e\0") for _ in methods]
    texts = [put(leb128(len(text)) + text.encode() + b"\0") for text in strings]
    class_data = []
    for descriptor in sorted(descriptors):
        ids = [i for i, method in enumerate(methods) if method[0] == descriptor]
        class_data.append(put(leb128(0, 0, len(ids), 0) + b"".join(
            leb128(1 if i > ids[0] else i, PUBLIC_STATIC, codes[i]) for i in ids)))
    put(bytes(-len(data) % 4))
    map_start = starts[-1] + len(data)
    parts = [(0, 1, 0), *((kind, sizes[i][0], starts[i]) for i, kind in enumerate((1, 2, 3, 5, 6))),
             (0x2001, len(codes), codes[0]), (0x2002, len(texts), texts[0]),
             (0x2000, len(class_data), class_data[0]), (0x1000, 1, map_start)]
    put(struct.pack("<I", len(parts)) + b"".join(struct.pack("<3I", *part) for part in parts))

    tables = b"".join([
        *(struct.pack("<I", offset) for offset in texts),
        *(struct.pack("<I", strings.index(name)) for name in types),
        struct.pack("<3I", strings.index("V"), types.index("V"), 0),
        *(struct.pack("<2HI", types.index(owner), 0, strings.index(name)) for owner, name in methods),
        *(struct.pack("<8I", types.index(name), 1, types.index(OBJECT), 0, 0xffffffff, 0, offset, 0)
          for name, offset in zip(sorted(descriptors), class_data))])
    sections = [number for (count, _), start in zip(sizes, starts) for number in (count, start)]
    body = struct.pack("<20I", starts[-1] + len(data), HEADER_SIZE, 0x12345678, 0, 0, map_start,
                       *sections[:6], 0, 0, *sections[6:], len(data), starts[-1]) + tables + data
    signed = hashlib.sha1(body).digest() + body
    path.write_bytes(b"dex\n035\0" + struct.pack("<I", zlib.adler32(signed)) + signed)
    return path


def last_instructions(path: Path) -> dict[str, int]:
    """The offset of each method's last instruction, by its name. dexdump verifies the file first."""
    listing = subprocess.check_output(["dexdump", "-d", path], text=True)
    found = re.findall(r"\|\[\w+\] (\S+):\(\)V\n(?:\w{6}: .*\n)*(\w{6}): ", listing)
    return {name: int(offset, 16) for name, offset in found}
