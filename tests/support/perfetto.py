"""Writes Perfetto traces for tests, from the field numbers of Perfetto's own protos.

It shares nothing with the product, so that a wrong number there fails a test. A message is its bytes, and
messages are joined with +.
"""
import struct
import zlib

STATE_CLEARED, NEEDS_STATE = 1, 2
REALTIME, MONOTONIC, MONOTONIC_RAW, BOOTTIME = 1, 3, 5, 6


def varint(number):
    number &= (1 << 64) - 1
    out = bytearray()
    while number > 0x7f:
        out.append(number & 0x7f | 0x80)
        number >>= 7
    return bytes(out + bytes([number]))


def field(number, value):
    """An int is a varint, a float a double, a list a repeated field, a dict a message, and None nothing."""
    if value is None:
        return b""
    if isinstance(value, list):
        return b"".join(field(number, each) for each in value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    data = message(value) if isinstance(value, dict) else value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def message(fields):
    return b"".join(field(number, value) for number, value in fields.items())


def packed(numbers):
    return b"".join(map(varint, numbers))


def packet(fields, time=None, sequence=1, flags=None, clock=None, interned=None, defaults=None, dropped=None):
    """A TracePacket as it lies in a file, so that a trace is packets joined."""
    return field(1, {8: time, 58: clock, 10: sequence, 13: flags, 12: interned, 59: defaults, 42: dropped,
                     **fields})


def compressed(packets):
    return packet({50: zlib.compress(packets)}, sequence=None)


def clock_snapshot(clocks, primary=None, **envelope):
    """`clocks` has a reading for each id, or the fields of its Clock."""
    readings = [{1: clock, **(value if isinstance(value, dict) else {2: value})}
                for clock, value in clocks.items()]
    return packet({6: {1: readings, 2: primary}}, **envelope)


def ftrace(cpu, events, bundle=None, sequence=2, **envelope):
    """A bundle of what ftrace_event returns. `bundle` has its other fields."""
    return packet({1: {1: cpu, 2: list(events), **(bundle or {})}}, sequence=sequence, **envelope)


def ftrace_event(time, tid, number, fields):
    return {1: time, 2: tid, number: fields}


def marker(time, tid, text):
    return ftrace_event(time, tid, 3, {2: text + "\n"})


def sched_switch(time, previous, state, following, names=None):
    names = names or {}
    return ftrace_event(time, previous, 4, {1: names.get(previous, ""), 2: previous, 3: 120, 4: state,
                                            5: names.get(following, ""), 6: following, 7: 120})


def sched_waking(time, waker, woken, name=""):
    return ftrace_event(time, waker, 20, {1: name, 2: woken, 3: 120, 4: 1, 5: 0})


def compact_sched(switches=(), wakings=(), names=None):
    """A bundle's field. A switch is (time, state, next tid), and a waking (time, tid, common flags)."""
    names = names or {}
    table = sorted({names.get(row[2], "") for row in switches} | {names.get(row[1], "") for row in wakings})

    def deltas(rows):
        times = [0] + [row[0] for row in rows]
        return packed(later - earlier for earlier, later in zip(times, times[1:]))

    def indices(rows, column):
        return packed(table.index(names.get(row[column], "")) for row in rows)

    return {4: {5: table, 1: deltas(switches), 2: packed(row[1] for row in switches),
                3: packed(row[2] for row in switches), 4: packed(120 for _ in switches),
                6: indices(switches, 2),
                7: deltas(wakings), 8: packed(row[1] for row in wakings), 9: packed(0 for _ in wakings),
                10: packed(120 for _ in wakings), 11: indices(wakings, 1),
                12: packed(row[2] for row in wakings)}}


def service(fields, time=None):
    """A packet of the tracing service's own, with its stamp."""
    return packet({3: 9999, **fields}, time=time)


def sync_marker():
    return service({36: bytes.fromhex("82477a76b28d42ba81dc33326d57a079")})


def config(*ftrace_configs, **fields):
    """A TraceConfig with a data source for each FtraceConfig, all on the first buffer."""
    sources = [{1: {1: "linux.ftrace", 100: each}} for each in ftrace_configs]
    return service({33: {1: {1: 1024}, 2: sources, 8: fields.get("write_into_file")}})
