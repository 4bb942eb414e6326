"""A Perfetto trace's processes, device, track events, samples and memory."""
import re
import subprocess
from pathlib import Path

import pytest

from support.perfctl import counts, perfctl, report
from support.perfetto import (BOOTTIME, NEEDS_STATE, STATE_CLEARED, clock_snapshot, ftrace, ftrace_event,
                              marker, packet)
from support.perfetto_packets import (BEGIN, COUNTER, CPU_CLOCK, CPU_CYCLES, END, INSTANT, PAGE_FAULTS,
                                      module_symbols, packages, process, process_stats, process_tree,
                                      renamings, sample, sampler, track, track_event)

REAL = Path(__file__).resolve().parents[3] / "shared/data/perfetto"
MS = 1_000_000
CLOCK = {4: CPU_CLOCK, 2: 1000}
MAIN = track(1, "main", pid=100, tid=100)


@pytest.fixture
def trace(tmp_path):
    def write(*packets):
        path = tmp_path / "trace.pftrace"
        path.write_bytes(b"".join(packets))
        return path
    return write


def owners(found):
    return sorted((row["tid"], row["process"], row["samples"]) for row in found["stacks"]["threads"])


def totals(rows):
    return {row["name"]: row["total_ns"] for row in rows if row["count"]}


def folded(path, *flags):
    lines = perfctl("export", path, "--format", "folded", "-o", "-", *flags).stdout.splitlines()
    return {line.rsplit(" ", 1)[0].split(";", 1)[1] for line in lines}


def test_the_process_tree_names_processes_even_after_their_samples(trace):
    found = report(trace(
        sampler(CLOCK, [["work"]]),
        *(sample(10 * MS, 1, pid, tid) for pid, tid in [(100, 101), (200, 200), (9, 9)]),
        process_tree(20 * MS, [process(100, "com.android.systemui"), process(200, "/system/bin/logd", "-x"),
                               process(9, "kworker/0:1-events", parent=2)], [(101, "RenderThread", 100)])))
    assert owners(found) == [(9, "kworker/0:1", 1), (101, "com.android.systemui", 1), (200, "logd", 1)]
    assert "RenderThread" in [row["name"] for row in found["stacks"]["threads"]]
    assert "inferred_name_pids" not in found


def test_a_child_of_zygote_has_its_final_name_or_else_its_packages(trace):
    found = report(trace(
        packages({"org.example.late": 10123, "org.shared.a": 10200, "org.shared.b": 10200}),
        process_tree(MS, [process(100, "zygote64"), process(200, "<pre-initialized>", uid=1010123),
                          process(300, "<pre-initialized>", uid=10200)], [(101, "early", 100)]),
        sampler(CLOCK, [["work"]]), sample(2 * MS, 1, 100, 101), sample(2 * MS, 1, 200),
        sample(2 * MS, 1, 300),
        process_tree(3 * MS, [process(100, "org.example.gallery:sync")])))
    assert owners(found) == [(101, "org.example.gallery:sync", 1), (200, "org.example.late", 1),
                             (300, "<pre-initialized>", 1)]
    assert found["inferred_name_pids"] == [200]


def test_a_pid_that_is_used_again_is_another_process(trace):
    found = report(trace(
        process_tree(100 * MS, [process(100, "first", start=MS)]), sampler(CLOCK, [["work"]]),
        sample(110 * MS, 1), sample(510 * MS, 1), sample(620 * MS, 1),
        process_tree(600 * MS, [process(100, "second", start=500 * MS)])))
    assert owners(found) == [(100, "first", 1), (100, "second", 2)]


def test_the_device_and_its_clusters_are_described(trace):
    little, big = {2: [300000, 900000], 3: 200}, {2: [500000, 2000000], 3: 1024}
    fingerprint = "google/bluejay/bluejay:13/TQ1A/1:user/release-keys"
    found = report(trace(
        packet({45: {1: {1: "Linux", 3: "5.10.1", 4: "aarch64"}, 2: fingerprint}}),
        packet({67: {1: [little, little, big]}}, MS),
        packet({7: {11: [300000, 300000, 500000]}}, MS),
        packet({7: {11: [900000, 900000, 500000]}}, 11 * MS)))
    assert found["device"] == {"name": None, "architecture": "aarch64", "kernel": "5.10.1",
                               "model": "google bluejay",
                               "build_fingerprint": fingerprint, "cpus": 3}
    assert [(row["cluster"], row["hardware_max_khz"]) for row in found["cpufreq"]["cpus"]] == [
        (0, 900000), (0, 900000), (2, 2000000)]


def test_track_events_use_interned_names_defaults_and_an_incremental_clock(trace):
    state = {"flags": NEEDS_STATE}
    markers = report(trace(
        clock_snapshot({BOOTTIME: 50 * MS, 64: {2: 50_000, 3: 1, 4: 1000}}, flags=STATE_CLEARED,
                       defaults={58: 64, 11: {11: 1}}), MAIN,
        track_event(1000, BEGIN, name=7, interned={2: {1: 7, 2: "Feed"}}, **state),
        track_event(1000, BEGIN, name="Row", **state), track_event(500, INSTANT, name="tap", **state),
        track_event(1500, END, **state), track_event(1000, END, **state)))["markers"]
    assert {row["name"]: (row["total_ns"], row["self_ns"]) for row in markers["slices"]} == {
        "Feed": (4 * MS, 2 * MS), "Row": (2 * MS, 2 * MS)}
    assert [(row["name"], row["time_ns"], row["thread"])
            for row in markers["instants"]] == [("tap", 52_500_000, "main")]


def test_other_tracks_are_async_and_may_be_described_last(trace):
    markers = report(trace(
        track_event(MS, BEGIN, 3, "request"), track_event(2 * MS, BEGIN, 3, "decode"),
        track_event(3 * MS, END, 3),
        track_event(9 * MS, END, 3), track(4, "queue", 2, counter={4: 10, 5: 1}),
        *(track_event(time * MS, COUNTER, 4, more={30: step}) for time, step in [(1, 2), (2, 3), (3, -4)]),
        track(3, "network", 2, sequence=9), track(2, "org.example", pid=100, sequence=9)))["markers"]
    assert totals(markers["async_slices"]) == {"request": 8 * MS, "decode": MS}
    assert [(row["name"], row["pid"], row["max"], row["last"])
            for row in markers["counters"]] == [("queue", 100, 50, 10)]


def test_legacy_events_take_their_thread_and_time_from_the_sequence(trace):
    def legacy(delta_us, phase, name=None, length_us=None, id=None):
        return track_event(None, None, None, name, {1: delta_us, 6: {2: ord(phase), 3: length_us, 6: id}})
    markers = report(trace(
        packet({44: {1: 100, 2: 101, 5: "io", 6: 5000}}, flags=STATE_CLEARED), legacy(0, "B", "outer"),
        legacy(1000, "X", "whole", length_us=2000), legacy(0, "b", "fetch", id=4), legacy(4000, "E"),
        legacy(1000, "e", "fetch", id=4)))["markers"]
    assert totals(markers["slices"]) == {"outer": 5 * MS, "whole": 2 * MS}
    assert totals(markers["async_slices"]) == {"fetch": 5 * MS}


def test_an_end_after_lost_packets_ends_no_earlier_slice(trace):
    markers = report(trace(
        MAIN, track_event(MS, BEGIN, 1, "cut"),
        track(1, "main", pid=100, tid=100, dropped=1, flags=STATE_CLEARED),
        track_event(50 * MS, END, 1), track_event(60 * MS, BEGIN, 1, "whole"),
        track_event(61 * MS, END, 1)))["markers"]
    assert {row["name"]: row["unfinished"] for row in markers["slices"]} == {"cut": 1, "whole": 0}


@pytest.mark.parametrize("timebase, counts_of_others, expected", [
    (CLOCK, False, ("cpu-clock", "ns", 2 * MS)),
    ({4: PAGE_FAULTS, 1: 50, 12: 1}, False, ("page-faults:u", "events", 100)),
    ({3: {1: "sched:sched_switch"}, 1: 1}, False, ("sched:sched_switch", "events", 2)),
    ({4: CPU_CYCLES, 2: 1000}, False, ("cpu-cycles", "samples", 2)),
    ({4: CPU_CYCLES, 2: 1000}, True, ("cpu-cycles", "cycles", 300 + 500)),
])
def test_a_sample_never_weighs_what_other_processes_did(trace, timebase, counts_of_others, expected):
    others = [sample(time * MS, None, 7, count=count, skipped=4) for time, count in [(1, 700), (8, 9000)]]
    stacks = report(trace(sampler(timebase, [["main", "work"]]), sample(9 * MS, 1, count=9500),
                          sample(2 * MS, 1, count=1000), *others * counts_of_others))["stacks"]
    assert (stacks["event"], stacks["unit"], stacks["weight"]) == expected
    assert (stacks["samples"], stacks["lost"]) == (2, 0)


def test_skipped_lost_and_cut_samples_reach_the_verdict(trace):
    found = report(trace(
        sampler(CLOCK, [["main", ("schedule", "kernel")], [("ERROR INVALID_MAP", ""), "deep"]]),
        sample(MS, 1), sample(2 * MS, 2, error=5), sample(3 * MS, None, skipped=1),
        sample(4 * MS, None, skipped=3),
        packet({66: {1: 0, 17: 6}}, 5 * MS, 5), sample(6 * MS, 99), packet({66: {19: {1: 1}}}, 7 * MS, 5)))
    assert {(row["name"], row["library"]) for row in found["stacks"]["functions"]} == {
        ("main", "/lib/libgame.so"), ("schedule", "[kernel]"), ("deep", "/lib/libgame.so")}
    assert found["stacks"]["truncated"] == found["stacks"]["stack_ends"]["perfetto"] == 1
    assert {cause: count for cause, count in found["quality"]["losses"].items() if count} == {
        "ring_full": 6, "queue_full": 1, "unread_process": 1}
    problems = " ".join(found["quality"]["problems"])
    assert "stopped early" in problems and "1 sample had to be left out" in problems


def test_appended_symbols_name_one_build_and_show_inlined_functions(trace):
    path = trace(
        sampler(CLOCK, [["main", ("", "/lib/liba.so", 0x40, b"\1\0\2")],
                        ["main", ("", "/lib/libb.so", 0x40, b"\3")]]),
        sample(MS, 1), sample(2 * MS, 2),
        module_symbols("/lib/liba.so", b"\1\0\2", {0x40: [("inner", "a.h", 3), ("_Z5outerv", "a.cc", 9)]}))
    assert folded(path) == {"main;outer();inner", "main;libb.so+0x40"}


def test_appended_renamings_hold_only_for_their_package(trace, tmp_path):
    jit = ("a.b.c", "/memfd:jit-cache (deleted)", 0x10)
    start = [process_tree(0, [process(100, "org.mine:ui"), process(200, "org.other")]),
             sampler(CLOCK, [[("a.b.d", "/data/app/~~x==/org.mine-y==/base.apk", 8), jit], [jit]]),
             sample(MS, 1), sample(2 * MS, 2, 200)]
    path = trace(*start,
                 renamings("org.mine", "a.b", "org.mine.Feed", [("c", "bind"), ("d", "org.mine.Row.draw")]))
    assert folded(path) == {"org.mine.Row.draw;org.mine.Feed.bind", "a.b.c"}

    mapping = tmp_path / "mapping.txt"
    mapping.write_text("org.mine.Feed -> a.b:\n    void bind() -> c\n    void load() -> d\n")
    assert "org.mine.Feed.load;org.mine.Feed.bind" in folded(trace(*start), "--proguard",
                                                             mapping)


def test_symbols_names_frames_by_their_build_id(trace, build):
    program = build("split.c")
    facts = subprocess.run(["readelf", "-nsW", program], capture_output=True, text=True, check=True).stdout
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", facts)[1])
    address = int(re.search(r": (\w+) .* sixty$", facts, re.MULTILINE)[1], 16)
    path = trace(sampler(CLOCK, [[("", "/data/local/tmp/split", address, build_id)]]), sample(MS, 1))
    assert "sixty" not in counts(report(path)["stacks"]["functions"])
    assert "sixty" in counts(report(path, "--symbols", program)["stacks"]["functions"])


def test_polled_memory_claims_no_faults(trace):
    path = trace(process_tree(0, [process(100, "org.example")]), process_stats(MS, 100, 10, 20, 2, 32, 0),
                 process_stats(2 * MS, 100, anonymous=40, resident=62))
    [row] = report(path)["resources"]["processes"]
    assert (row["process"], row["resident_bytes"]["max"], row["anonymous_bytes"]["max"]) == (
        "org.example", 62 << 10, 40 << 10)
    assert "page fault" not in perfctl("report", path).stdout


@pytest.mark.skipif(not REAL.exists(), reason="../shared/data is absent")
def test_a_real_traces_samples_are_the_trace_processors():
    stacks = report(REAL / "system_samples.pftrace")["stacks"]
    assert (stacks["samples"], stacks["lost"], stacks["weight"]) == (684, 58, 684 * 20 * MS)
    assert counts(stacks["functions"])["transfer_max_buffers"][0] == 179


def test_track_events_and_atrace_nest_on_one_thread_and_never_end_each_other(trace):
    markers = report(trace(
        MAIN, ftrace(0, [marker(MS, 100, "B|100|doFrame"), marker(3 * MS, 100, "B|100|inflate"),
                         marker(4 * MS, 100, "E|100"), marker(10 * MS, 100, "E|100")]),
        track_event(2 * MS, BEGIN, 1, "Feed"), track_event(6 * MS, END, 1),
        track_event(9 * MS, BEGIN, 1, "crossing"), track_event(12 * MS, END, 1)))["markers"]
    assert {row["name"]: (row["total_ns"], row["self_ns"]) for row in markers["slices"]} == {
        "doFrame": (9 * MS, 5 * MS), "Feed": (4 * MS, 3 * MS), "inflate": (MS, MS)}
    assert totals(markers["async_slices"]) == {"crossing": 3 * MS}


@pytest.mark.parametrize("throttled", [False, True])
def test_traced_memory_goes_to_the_owner_of_the_address_space(trace, throttled):
    def change(time, tid, part, kib, own):
        fields = {1: own, 2: part, 3: 77, 4: kib << 10} if throttled else {1: part, 2: kib << 10, 3: own,
                                                                           4: 77}
        return ftrace_event(time * MS, tid, 359 if throttled else 313, fields)
    swapped_out, forked = change(5, 9, 2, 30, 0), change(6, 9, 1, 9000, 0)
    [row] = report(trace(
        process_tree(0, [process(100, "org.example"), process(9, "other")], [(101, "worker", 100)]),
        ftrace(1, [swapped_out, forked]), ftrace(0, [change(2, 101, 1, 500, 1)]),
        process_stats(MS, 100, 10, 20, 2, 32, 0)))["resources"]["processes"]
    assert (row["pid"], row["resident_bytes"]["max"], row["swap_bytes"]["max"]) == (100, 522 << 10, 30 << 10)
