"""ART's method traces in each of their forms, written from the layouts in ART's runtime/trace.cc."""
import struct
from itertools import groupby
from typing import NamedTuple

from support.simpleperf_proto import varint

ENTER, EXIT, UNWIND = 0, 1, 2
PID = 70_000
THREADS = {1: "main", 2: "worker"}
FORMS = ["classic", "streaming", "method_first", "method_first_us", "time_first"]
START_US, START_TICKS, HERTZ = 5_000_000, 900_000_000, 25_000_000


class Record(NamedTuple):
    action: int
    method: str  # with its class
    wall_us: int
    cpu_us: int
    thread: int = 1


def signed_leb(number: int) -> bytes:
    if -64 <= number < 64:
        return bytes([number & 127])
    return bytes([number & 127 | 128]) + signed_leb(number >> 7)


def fields_of(method: str) -> str:
    return "{}\t{}\t()V\tSource.java\n".format(*method.rsplit(".", 1))


def summary(version: int, settings: dict[str, object], lists: str = "") -> bytes:
    lines = "".join(f"{key}={value}\n" for key, value in settings.items())
    return f"*version\n{version}\n{lines}{lists}*end\n".encode()


def fixed(records: list[Record], ids: dict[str, int], version: int, streaming: bool,
          settings: dict[str, object]) -> bytes:
    def pack(record: Record) -> bytes:
        times = {"dual": [record.cpu_us, record.wall_us], "wall": [record.wall_us],
                 "thread-cpu": [record.cpu_us]}[str(settings["clock"])]
        return struct.pack(f"<{'B' if version == 1 else 'H'}I{len(times)}I", record.thread,
                           ids[record.method] | record.action, *(time % 2**32 for time in times))

    methods = [f"{number:#x}\t{fields_of(method)}" for method, number in ids.items()]
    threads = "*threads\n" + "".join(f"{number}\t{name}\n" for number, name in THREADS.items())
    header = struct.pack("<4sHHQH14x", b"SLOW", version | 0xF0 * streaming, 32, START_US, 14 * (version == 3))
    body = b"".join(map(pack, records))
    if not streaming:
        return summary(version, {**settings, "num-method-calls": len(records)},
                       threads + "*methods\n" + "".join(methods)) + header + body
    names = [struct.pack("<HBH", 0, 1, len(line)) + line.encode() for line in methods]
    names += [struct.pack("<HBHH", 0, 2, number, len(name)) + name.encode() for number,
              name in THREADS.items()]
    text = summary(version, settings, threads + "*methods\n")
    return header + b"".join(names) + body + struct.pack("<HBI", 0, 3, len(text)) + text


def block(records: list[Record], ids: dict[str, int], form: str, clock: str) -> bytes:
    body, last_method, last_time, last_cpu = b"", 0, 0, 0
    unit = 1 if form == "method_first_us" else 1000
    for record in records:
        method, cpu = ids[record.method], record.cpu_us * unit
        cpu_step = varint(cpu - last_cpu) if clock == "dual" else b""
        if form == "time_first":
            ticks = cpu if clock == "thread-cpu" else START_TICKS + record.wall_us * HERTZ // 10**6
            time = ticks << 2 | record.action
            body += signed_leb(time - last_time) + cpu_step
            body += signed_leb(method - last_method) if record.action == ENTER else b""
            method = method if record.action == ENTER else last_method
        else:
            method, time = method | record.action, cpu if clock == "thread-cpu" else record.wall_us * unit
            body += signed_leb(method - last_method) + varint(time - last_time) + cpu_step
        last_method, last_time, last_cpu = method, time, cpu
    count = len(records).to_bytes(3, "little")
    return struct.pack("<BI3sI", 2, records[0].thread, count, len(body)) + body


def compact(records: list[Record], ids: dict[str, int], form: str, settings: dict[str, object],
            hertz: int) -> bytes:
    version = 5 if settings["clock"] == "dual" else 4
    counter = (START_TICKS, hertz) if form == "time_first" and hertz else (0, 0)
    parts = [struct.pack("<4sH3Q2x", b"SLOW", version, START_US * (1 if form.endswith("us") else 1000),
                         *counter)]
    parts += [struct.pack("<BIH", 0, number, len(name)) + name.encode() for number, name in THREADS.items()]
    parts += [struct.pack("<BQH", 1, number, len(fields_of(name))) + fields_of(name).encode()
              for name, number in ids.items()]
    parts += [block(list(run), ids, form, str(settings["clock"]))
              for _, run in groupby(records, lambda record: record.thread)]
    text = summary(version, settings)
    return b"".join(parts) + struct.pack("<BH", 3, len(text)) + text


def art_trace(records: list[Record], form: str = "classic", clock: str = "dual", elapsed_us: int = 0,
              overflow: bool = False, version: int = 0, hertz: int = HERTZ) -> bytes:
    is_fixed = form in ("classic", "streaming")
    methods = dict.fromkeys(record.method for record in records)
    ids = {name: (0 if is_fixed else 0x7000_1234_0000) + 32 * place for place, name in enumerate(methods)}
    elapsed_us = elapsed_us or max((record.wall_us for record in records), default=0)
    length = ({"elapsed-time-usec": elapsed_us} if is_fixed or form.endswith("us")
              else {"elapsed-time-nsec": elapsed_us * 1000})
    settings = {"data-file-overflow": str(overflow).lower(), "clock": clock, **length, "vm": "art",
                "pid": PID}
    if is_fixed:
        return fixed(records, ids, version or (3 if clock == "dual" else 2), form == "streaming", settings)
    return compact(records, ids, form, settings, hertz)


LOOP, POLL = "android.os.Looper.loop", "android.os.MessageQueue.nativePollOnce"
BIND, PARSE, SLEEP, WORK = "a.Feed.bind", "a.Json.parse", "java.lang.Thread.sleep", "a.Worker.run"
# The main thread polls, has a message of 100 ms that throws twice and sleeps for 60, and polls again.
APP = [Record(ENTER, LOOP, 0, 0), Record(ENTER, POLL, 0, 0), Record(EXIT, POLL, 50_000, 0),
       Record(ENTER, BIND, 50_000, 0), Record(ENTER, PARSE, 60_000, 10_000),
       Record(ENTER, WORK, 10_000, 0, 2), Record(EXIT, WORK, 30_000, 4_000, 2),
       Record(UNWIND, PARSE, 70_000, 20_000), Record(ENTER, PARSE, 70_000, 20_000),
       Record(UNWIND, PARSE, 90_000, 40_000), Record(ENTER, SLEEP, 90_000, 40_000),
       Record(EXIT, SLEEP, 150_000, 40_000), Record(EXIT, BIND, 150_000, 40_000),
       Record(ENTER, POLL, 150_000, 40_000), Record(EXIT, POLL, 200_000, 40_000),
       Record(EXIT, LOOP, 200_000, 40_000)]
