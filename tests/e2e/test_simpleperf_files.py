"""simpleperf's kind of perf.data, in small files that are written here from its documented layout."""
import struct

import pytest

from support import perf_data
from support.perfctl import counts, report
from support.recordings import MS
from support.simpleperf_proto import message

FILES, META_INFO, FILES2 = 128, 129, 132
ELF_FILE, DEX_FILE = 2, 3
FIELDS = 0x167  # address, thread, time, chain, id and period
WITH_IDS, BY_FREQUENCY = 1 << 18, 1 << 10
USER_CONTEXT, SWITCH_OUT = 2**64 - 512, 1 << 13
PID, LIBRARY_START, DEX_START = 700, 0x7000_0000, 0x7100_0000
LIBRARY, DEX = b"/data/app/x/lib/arm64/libgame.so", b"/data/app/x/base.vdex"
SYMBOLS = {LIBRARY: (ELF_FILE, [b"main", b"_Z6updatei", b"nap"]), DEX: (DEX_FILE, [b"a.Feed.bind"])}
EVENTS = [("cpu-clock", 1, 0), ("sched:sched_switch", 2, 91)]
SYMBOL_SIZE = 0x40


def file_entry(feature, path):
    kind, names = SYMBOLS[path]
    symbols = [(SYMBOL_SIZE * place, name) for place, name in enumerate(names, 1)]
    if feature == FILES2:
        placement = {"f5": message(f1=0)} if kind == DEX_FILE else {"f6": message(f1=0)}
        body = message(f1=path, f2=kind, f4=[message(f1=start, f2=SYMBOL_SIZE, f3=name)
                                             for start, name in symbols], **placement)
    else:
        body = path + b"\0" + struct.pack("<IQI", kind, 0, len(symbols))
        body += b"".join(struct.pack("<QI", start, SYMBOL_SIZE) + name + b"\0" for start, name in symbols)
        body += struct.pack("<IQ", 1, 0) if kind == DEX_FILE else struct.pack("<Q", 0)
    return struct.pack("<I", len(body)) + body


def with_id(kind, body, ms, misc=perf_data.USER):
    return perf_data.record(kind, body + struct.pack("<IIQQ", PID, PID, ms * MS, 1), misc)


def sample(ms, *places, event=1):
    """`places` are addresses, innermost first."""
    chain = struct.pack(f"<{len(places) + 2}Q", len(places) + 1, USER_CONTEXT, *places)
    return perf_data.record(perf_data.SAMPLE,
                            struct.pack("<QIIQQQ", places[0], PID, PID, ms * MS, event, MS) + chain)


def write_file(path, feature=FILES2, **meta):
    """30 ms in update, 10 ms in Java, a wait in nap, and 1 ms more."""
    main, update, nap = (LIBRARY_START + SYMBOL_SIZE * place + 8 for place in (1, 2, 3))
    records = [with_id(perf_data.COMM, struct.pack("<II16s", PID, PID, b"com.game"), 0),
               with_id(perf_data.MMAP, perf_data.mapping(PID, LIBRARY_START, 4096, LIBRARY), 0),
               with_id(perf_data.MMAP, perf_data.mapping(PID, DEX_START, 4096, DEX), 0),
               *(sample(ms, update, main) for ms in range(1, 31)),
               *(sample(ms, DEX_START + SYMBOL_SIZE + 2, main) for ms in range(31, 41)),
               sample(41, nap, main, event=2), with_id(perf_data.SWITCH, b"", 41, SWITCH_OUT),
               with_id(perf_data.SWITCH, b"", 91, 0), sample(92, main)]
    meta["event_type_info"] = "\n".join(",".join(map(str, event)) for event in EVENTS)
    features = {feature: b"".join(file_entry(feature, file) for file in SYMBOLS),
                META_INFO: "".join(f"{key}\0{value}\0" for key, value in meta.items()).encode()}

    ids_at, attributes_at, attribute_size = 104, 120, 64 + 16
    attributes = b"".join(
        struct.pack("<IIQQQQQ16xQQ", kind, 64, config, 1000, FIELDS, 0, WITH_IDS | BY_FREQUENCY,
                    ids_at + 8 * place, 8) for place, (_, kind, config) in enumerate(EVENTS))
    data, data_at = b"".join(records), attributes_at + len(attributes)
    table, sections = b"", b""
    for _, section in sorted(features.items()):
        table += struct.pack("<QQ", data_at + len(data) + 16 * len(features) + len(sections), len(section))
        sections += section
    header = struct.pack("<8s8Q32s", b"PERFILE2", ids_at, attribute_size, attributes_at, len(attributes),
                         data_at, len(data), 0, 0, sum(1 << bit for bit in features).to_bytes(32, "little"))
    path.write_bytes(header + struct.pack("<QQ", 1, 2) + attributes + data + table + sections)
    return path


@pytest.mark.parametrize("feature", [FILES, FILES2])
def test_names_come_from_the_files_own_lists(tmp_path, feature):
    found = report(write_file(tmp_path / "perf.data", feature))
    assert {event["event"]: event["samples"] for event in found["events"]} == {
        "cpu-clock": 41, "sched:sched_switch": 1}
    assert counts(found["stacks"]["functions"]) == {
        "update(int)": (30, 30), "a.Feed.bind": (10, 10), "main": (1, 41)}
    assert [(row["name"], row["pid"]) for row in found["stacks"]["threads"]] == [("com.game", PID)]


def test_a_switch_is_a_wait_until_the_threads_next_sample_as_simpleperf_counts_it(tmp_path):
    stacks = report(write_file(tmp_path / "perf.data", trace_offcpu="true"), "--time", "blocked")["stacks"]
    assert (stacks["functions"][0]["name"], stacks["weight"]) == ("nap", 51 * MS)


def test_what_simpleperf_dropped_and_a_debuggable_app_reach_the_verdict(tmp_path):
    path = write_file(tmp_path / "perf.data", app_package_name="com.game", app_type="debuggable",
                      record_stat="sample_record_count=42,userspace_lost_samples=7")
    quality = report(path)["quality"]
    assert not quality["trusted"] and quality["losses"]["slow_writer"] == 7
    assert any("debuggable" in note for note in quality["notes"])
