"""Perf records, trace pages, and the text of /proc, sysfs and Android's tools."""
import struct
from collections.abc import Iterator
from pathlib import Path

from fuzz.seeds import pieces
from support import perf_data as pd

TRACEPOINTS = 16
# PERIOD, CALLCHAIN, RAW, and the user's registers and stack.
SAMPLE_FIELDS = 0x3520
KERNEL_SYMBOLS = ("/kallsyms\n0000000000000000 A absolute\n0000000000001000 T _text\n"
                  "0000000000001000 t alias\n0000000000001100 D data\nffffffffc0000000 t in_module\t[ext4]\n")
PROC = ["/stat\n7 (a) b) S 1 7 7 0 -1 4194304 9 0 2 0 1 1 0 0 20 0 3 0 5000 8 1\n",
        "/status\nName:\ta\nTgid:\t7\nNStgid:\t7\t1\nUid:\t0\t0\nVmHWM:\t9 kB\nVmRSS:\t8 kB\nRssAnon:\t4 kB\n"
        "VmSwap:\t0 kB\nvoluntary_ctxt_switches:\t3\nnonvoluntary_ctxt_switches:\t1\n",
        "/io\nrchar: 1\nread_bytes: 4096\nwrite_bytes: 0\n", "/cmdline\n/bin/other\0-x",
        "/maps\n1000-2000 r-xp 00000000 08:01 12 /lib/a.so\n3000-4000 rw-p 00000000 00:00 0 \n",
        "/syscall\n232 0x3 0x0 0x10 0x7ffc0000 0x401000\n", "/wchan\nep_poll"]
SYSFS = ["/present\n0-1,4\n", "_freq\n300000\n", "/related_cpus\n0 1\n",
         "/time_in_state\n300000 5\n600000 0\n",
         "zone0/type\ncpu0\n", "zone1/type\ncpu0\n", "zone0/temp\n45000\n", "battery/temp\n300\n"]
ANDROID = ["/packages.list\ncom.example 10123 1 /data/user/0/com.example default none 1 42\n",
           "package\npackage:com.example versionCode:42 uid:10123\ncom.example/.Main",
           "activity\nStatus: ok\nLaunchState: COLD\nTotalTime: 90\nWaitTime: 95\n",
           "com.example\nnot debuggable"]


def trace_page(tracepoint: int) -> bytes:
    """Each field is four bytes, but for a marker's text, which takes the rest."""
    fields = [(4 * number, 4, 1) for number in range(8)]
    data = struct.pack("<8I", 7, 8, 1, 9, 0x10000, 120, 0x7205, 0)
    if tracepoint == TRACEPOINTS - 1:
        fields[1], data = (4, 0, 1), data[:4] + b"B|7|draw\n".ljust(28, b"\0")
    layout = bytes([tracepoint, 1, *(byte for field in fields for byte in field)])
    return pieces(layout, struct.pack("<I", 1 << 31) + (b"\7\1\0\0" + data) * 2,
                  "/stats\nentries: 0\noverrun: 5\nread events: 9\n", KERNEL_SYMBOLS)


def seeds(scratch: Path) -> Iterator[bytes]:
    sample = struct.pack("<16Q", 1, 2, 3, 4, 1000, 2, 5, 6, 4, 2, 7, 8, 16, 9, 10, 16)
    named = bytes(64) + b"/lib/a.so".ljust(40, b"\0")
    for kind in pd.SAMPLE, pd.MMAP2, pd.COMM, pd.FORK, pd.SWITCH, pd.LOST:
        record = pd.record(kind, sample if kind == pd.SAMPLE else named)
        yield b"\0" + struct.pack("<IQ", SAMPLE_FIELDS, 3) + record
    yield from (b"\1" + trace_page(tracepoint) for tracepoint in range(TRACEPOINTS))
    yield b"\2" + pieces(*PROC)
    yield b"\3" + pieces(*SYSFS)
    yield b"\4" + struct.pack("<Q", 0x1010) + KERNEL_SYMBOLS.encode()
    yield from (bytes([5, user]) + pieces(*ANDROID) for user in range(2))
