"""Writes an x86-64 library with very many functions. An assembler would need minutes and gigabytes for it."""
import lzma
import struct
from typing import NamedTuple

_TEXT = 0x1000
_BODY = bytes.fromhex("b9c8000000 ffc9 75fc c3").ljust(16, b"\xcc")  # counts ecx down from 200, and returns
# The frame is 8 bytes from the stack pointer, and the return address is just below it.
_ENTRY_RULE = bytes.fromhex("0c0708 9001")
_PROGBITS, _SYMTAB, _STRTAB, _NOBITS = 1, 2, 3, 8
_LOADED, _CODE = 2, 6


class _Section(NamedTuple):
    name: str
    content: bytes
    kind: int = _PROGBITS
    flags: int = 0


class _Function(NamedTuple):
    name: str
    address: int
    size: int


def _aligned(content: bytes) -> bytes:
    return content + bytes(-len(content) % 16)


def _link(sections: list[_Section], entry: int) -> bytes:
    """Addresses are offsets. A symbol table's strings are in the section after it."""
    names = b"\0" + b"".join(section.name.encode() + b"\0" for section in sections) + b".shstrtab\0"
    body, headers, segments = b"", bytes(64), b""
    for number, section in enumerate([*sections, _Section(".shstrtab", names, _STRTAB)], 1):
        offset, size, is_symtab = _TEXT + len(body), len(section.content), section.kind == _SYMTAB
        headers += struct.pack("<IIQQQQIIQQ", names.index(section.name.encode() + b"\0"), section.kind,
                               section.flags, offset if section.flags else 0, offset, size,
                               (number + 1) * is_symtab, is_symtab, 1, 24 * is_symtab)
        if section.flags:
            rights = 5 if section.flags == _CODE else 4
            for kind in [1, 0x6474e550] if section.name == ".eh_frame_hdr" else [1]:
                segments += struct.pack("<II6Q", kind, rights, offset, offset, offset, size, size, 1)
        if section.kind != _NOBITS:
            body += _aligned(section.content)
    count = len(sections) + 2
    header = struct.pack("<16sHHIQQQI6H", b"\x7fELF\2\1\1", 3, 62, 1, entry, 64, _TEXT + len(body), 0, 64, 56,
                         len(segments) // 56, 64, count, count - 1)
    return (header + segments).ljust(_TEXT, b"\0") + body + headers


def _symbols(functions: list[_Function]) -> list[_Section]:
    """Out of order, as a linker leaves them."""
    entries, strings = bytearray(24), bytearray(1)
    for function in sorted(functions):
        entries += struct.pack("<IBBHQQ", len(strings), 0x12, 0, 1, function.address, function.size)
        strings += function.name.encode() + b"\0"
    return [_Section(".symtab", bytes(entries), _SYMTAB), _Section(".strtab", bytes(strings), _STRTAB)]


def _eh_frame(functions: list[_Function], start: int) -> list[_Section]:
    frames = bytearray(struct.pack("<II16s", 20, 0, b"\1zR\0\1\x78\x10\1\x1b" + _ENTRY_RULE))
    index_start = start + len(_aligned(bytes(len(frames) + 20 * len(functions) + 4)))
    index = bytearray(struct.pack("<4siI", b"\1\x1b\3\x3b", start - index_start - 4, len(functions)))
    for function in functions:
        at = start + len(frames)
        index += struct.pack("<ii", function.address - index_start, at - index_start)
        frames += struct.pack("<IIiI4x", 16, len(frames) + 4, function.address - at - 8, function.size)
    return [_Section(".eh_frame", bytes(frames) + bytes(4), flags=_LOADED),
            _Section(".eh_frame_hdr", bytes(index), flags=_LOADED)]


def _debug_frame(functions: list[_Function]) -> _Section:
    common = struct.pack("<Ii16s", 20, -1, b"\1\0\1\x78\x10" + _ENTRY_RULE)
    frames = b"".join(struct.pack("<IIQQ", 20, 0, function.address, function.size) for function in functions)
    return _Section(".debug_frame", common + frames)


def large_library(count: int, called: int, mini_debug_info: bool) -> bytes:
    """Its entry point, library_main, calls `called` of its functions, spread over the whole file."""
    functions = [_Function(f"_ZN6engine8renderer8Pipeline14stage_{number * 7919 % count:08}Ev",
                           _TEXT + number * len(_BODY), len(_BODY)) for number in range(count)]
    entry = _TEXT + count * len(_BODY)
    calls = b"".join(struct.pack("<Bi", 0xe8, function.address - entry - 5 * number)
                     for number, function in enumerate(functions[::count // called], 1)) + b"\xc3"
    functions.append(_Function("library_main", entry, len(calls)))
    text = _Section(".text", _BODY * count + calls, flags=_CODE)
    if not mini_debug_info:
        tables = _eh_frame(functions, _TEXT + len(_aligned(text.content)))
        return _link([text, *tables, *_symbols(functions)], entry)
    mini = _link([text._replace(kind=_NOBITS), _debug_frame(functions), *_symbols(functions)], entry)
    return _link([text, _Section(".gnu_debugdata", lzma.compress(mini, preset=0))], entry)
