"""Perfetto's traces: the kernel's events, what was lost, and files that are cut, damaged or packed."""
import gzip
import json
import random
import zlib

import pytest
import zstandard

from support import perfetto as pf
from support import traces
from support.paths import ROOT
from support.perfctl import perfctl, refusal, report
from support.recordings import Thread

PHONES = ROOT.parent / "shared" / "data" / "perfetto"
needs_phone_traces = pytest.mark.skipif(not PHONES.is_dir(), reason=f"{PHONES} is absent")
APP, SERVER, WORKER = Thread("app", 100, 100), Thread("server", 200, 200), Thread("worker", 100, 101)
NAMES = {thread.tid: thread.name for thread in (APP, SERVER, WORKER)}
US, MS = 1000, 10**6
START = 100 * 10**9
STAMP = {3: 9999}


@pytest.fixture
def write(tmp_path):
    def write(*packets):
        path = tmp_path / "trace"
        path.write_bytes(b"".join(packets))
        return path
    return write


def at(ms):
    return START + round(ms * MS)


def bundle(cpu, events, fields=None, sequence=2, **envelope):
    return pf.packet({1: {1: cpu, 2: list(events), **(fields or {})}, **STAMP}, sequence=sequence, **envelope)


def work(start_ms, end_ms, name="work", tid=100):
    return [pf.marker(at(start_ms), tid, f"B|100|{name}"), pf.marker(at(end_ms), tid, "E|100")]


def figures(path):
    return {key: value for key, value in report(path, "--limit", "0").items() if key != "recording"}


def slices(found):
    """The number of whole ones and their total ms, by name."""
    return {row["name"]: (row["count"] - row["unfinished"], row["total_ns"] / MS)
            for row in found["markers"]["slices"] if row["count"] > row["unfinished"]}


def threads(path):
    return {row["tid"]: row for row in report(path, "--limit", "0")["scheduler"]["threads"]}


def problems(found):
    return "\n".join(found["quality"]["problems"])


def story():
    """What ftrace's text has too, as time in us, CPU, thread, line, field of FtraceEvent and fields."""
    def switch(us, cpu, previous, letters, bits, following):
        return (us, cpu, previous, traces.switch(previous, letters, following), 4,
                {1: previous.name, 2: previous.tid, 3: 120, 4: bits, 5: following.name, 6: following.tid,
                 7: 120})

    def wake(us, cpu, waker, event, number, woken):
        return (us, cpu, waker, f"{event}: comm={woken.name} pid={woken.tid} prio=120 target_cpu=000", number,
                {1: woken.name, 2: woken.tid, 3: 120, 4: 1})

    def marker(us, cpu, thread, text):
        return us, cpu, thread, traces.marker(text), 3, {2: text + "\n"}

    def send(us, cpu, thread, number, to, reply=False, code=0):
        return (us, cpu, thread, traces.transaction(number, to, reply, 0x10, code), 50,
                {1: number, 3: to.pid, 4: to.tid if reply else 0, 5: int(reply), 6: code, 7: 0x10})

    idle = traces.IDLE
    return [
        (0, 0, idle, "cpu_frequency: state=1000000 cpu_id=1", 11, {1: 1000000, 2: 1}),
        (1, 0, idle, "cpu_frequency_limits: min=300000 max=1500000 cpu_id=1", 12,
         {1: 300000, 2: 1500000, 3: 1}),
        (2, 0, idle, "thermal_temperature: thermal_zone=skin id=3 temp_prev=1 temp=45000", 341,
         {1: 3, 2: 45000, 3: 1, 4: "skin"}),
        (3, 1, idle, "cpu_idle: state=1 cpu_id=1", 13, {1: 1, 2: 1}),
        switch(10, 0, idle, "R", 0, APP),
        marker(20, 0, APP, "B|100|work | more"),
        marker(21, 0, APP, "C|100|queue|-3"),
        marker(22, 0, APP, "S|100|load|5"),
        (30, 0, APP, "task_newtask: pid=101 comm=app clone_flags=3d0f00 oom_score_adj=0", 235,
         {1: 101, 2: "app", 3: 0x3d0f00}),
        (35, 0, APP, "task_rename: pid=101 oldcomm=app newcomm=worker oom_score_adj=0", 236,
         {1: 101, 2: "app", 3: "worker"}),
        wake(40, 0, APP, "sched_wakeup_new", 114, WORKER),
        (90, 0, APP, "binder_lock: tag=binder_ioctl", 53, {1: "binder_ioctl"}),
        (97, 0, APP, "binder_locked: tag=binder_ioctl", 54, {1: "binder_ioctl"}),
        send(100, 0, APP, 1, SERVER, code=7),
        (101, 0, APP, "binder_transaction_alloc_buf: transaction=1 data_size=64 offsets_size=8", 323,
         {1: 64, 2: 1, 3: 8}),
        wake(110, 0, APP, "sched_wakeup", 17, SERVER),
        switch(200, 0, APP, "D", 2, WORKER),
        (240, 1, idle, "cpu_idle: state=4294967295 cpu_id=1", 13, {1: 0xffffffff, 2: 1}),
        switch(250, 1, idle, "R", 0, SERVER),
        (300, 1, SERVER, traces.received(1), 51, {1: 1}),
        marker(310, 1, SERVER, "B|200|AIDL::java::IDisk::read::server"),
        send(800, 1, SERVER, 2, APP, reply=True),
        wake(801, 1, SERVER, "sched_waking", 20, APP),
        (802, 1, SERVER, "sched_blocked_reason: pid=100 iowait=1 caller=io_schedule+0x4/0x8", 18,
         {1: 100, 2: 7, 3: 1}),
        marker(810, 1, SERVER, "E|200"),
        switch(950, 0, WORKER, "R+", 0x100, APP),
        (1000, 0, APP, traces.received(2), 51, {1: 2}),
        send(1010, 0, APP, 3, SERVER),
        (1020, 0, APP, "binder_return: cmd=0x7205 BR_DEAD_REPLY", 486, {1: 0x7205}),
        marker(1040, 0, APP, "F|100|load|5"),
        marker(1050, 0, APP, "E"),
        switch(1100, 1, SERVER, "I", 0x80, idle),
        switch(1200, 0, APP, "S", 1, idle),
    ]


def story_trace(compact=False, **fields):
    packets = []
    for cpu in (1, 0):
        rows = [(START + us * US, thread.tid, number, body)
                for us, on, thread, _, number, body in story() if on == cpu]
        extra = pf.compact_sched([(time, body[4], body[6]) for time, _, number, body in rows if number == 4],
                                 [(time, body[2], 0) for time, _, number, body in rows if number == 20],
                                 NAMES)
        events = [pf.ftrace_event(*row) for row in rows if not compact or row[2] not in (4, 20)]
        packets.append(bundle(cpu, events, extra if compact else None, flags=pf.STATE_CLEARED,
                              interned={26: {1: 7, 2: "io_schedule"}}, **fields))
    return b"".join(packets)


@pytest.mark.parametrize("compact", [False, True])
def test_events_mean_what_they_do_in_ftraces_text(write, tmp_path, compact):
    text = traces.write_trace(tmp_path / "trace.txt",
                              [traces.line(us, thread, event, cpu) for us, cpu, thread, event, *_ in story()])
    path = write(story_trace(compact))
    found = figures(path)
    assert found == figures(text)
    assert (found["binder"]["completed"], found["binder"]["failed"], found["quality"]["trusted"]) == (1, 1,
                                                                                                      True)
    explained, expected = (json.loads(perfctl("explain", each, "--slice", "work | more", "--json").stdout)
                           for each in (path, text))
    assert "io_schedule" in str(explained)
    assert [(row["text"], row["evidence"]) for row in explained["findings"]] == [
        (row["text"], row["evidence"]) for row in expected["findings"]]


PACKINGS = {
    "deflate": pf.compressed,
    "zstd": lambda trace: pf.packet({133: zstandard.compress(trace)}, sequence=None),
    "gzip": lambda trace: gzip.compress(pf.compressed(trace)),
    "a large first packet": lambda trace: pf.packet({900: {1: "x" * 700_000}}, sequence=None) + trace,
    "an empty first packet": lambda trace: pf.field(1, b"") + trace,
    "the recorder's messages": lambda trace: (b"[1.2] perfetto_cmd.cc:999 Connected\n" +
                                              pf.sync_marker() + trace +
                                              b"[9.8] perfetto_cmd.cc:1200 Wrote 5 bytes\r\n"),
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_packing_changes_nothing(write, packing):
    plain = figures(write(story_trace()))
    assert figures(write(PACKINGS[packing](story_trace()))) == plain


@pytest.mark.parametrize("release, bits, state", [
    ("4.9.112-perf", 0x40, None), ("5.10.43-android12", 0x40, "blocked_ns"),
    ("4.9.112-perf", 0x402, "blocked_ns"), ("4.9.112-perf", 0x82, "uninterruptible_ns"),
    ("4.4.1", 0x800, "runnable_ns"), ("6.1.0", 0x100, "runnable_ns"), (None, 0x80, "blocked_ns")])
def test_a_states_bits_follow_the_kernels_release(write, release, bits, state):
    app = threads(write(pf.service({45: {1: {1: "Linux", 3: release}}}),
                        bundle(0, [pf.sched_switch(at(0), 0, 0, 100), pf.sched_switch(at(1), 100, bits, 200),
                                   pf.sched_switch(at(6), 200, 1, 0)])))[100]
    app["blocked_ns"] -= app["uninterruptible_ns"]
    spent = {key: app[key] for key in ("runnable_ns", "blocked_ns", "uninterruptible_ns") if app[key]}
    assert spent == ({state: 5 * MS} if state else {})


@pytest.mark.parametrize("number, begin, end", [
    (80, {1: 9, 2: "commit", 3: 1}, {1: 9, 3: 0}),
    (331, {1: 1, 2: "commit", 3: 9}, {1: 2}),
    (333, {1: 9, 2: "commit", 5: 1}, {1: 9, 5: 0}),
    (333, {1: 9, 2: "commit", 3: ord("B")}, {3: ord("E")}),
    (348, {1: 9, 4: "commit", 5: ord("B")}, {5: ord("E")}),
    (349, {1: 9, 4: "commit", 5: ord("B")}, {5: ord("E")}),
    (350, {1: "commit", 2: 9, 3: ord("B")}, {3: ord("E")}),
    (467, {1: "sensor", 2: ord("B"), 3: 9, 4: "commit"}, {2: ord("E")}),
    (484, {1: 9, 2: "commit", 4: ord("B")}, {4: ord("E")})])
def test_drivers_markers_are_slices(write, number, begin, end):
    path = write(bundle(0, [pf.ftrace_event(at(0), 50, number, begin),
                            pf.ftrace_event(at(2), 50, number, end)]))
    assert slices(report(path)) == {"commit": (1, 2)}


@pytest.mark.parametrize("snapshot, fields", [
    (b"", {5: 2, 6: START + 9 * MS, 7: START + 14 * MS}),
    (pf.clock_snapshot({pf.BOOTTIME: 6 * MS, pf.MONOTONIC_RAW: MS}), {5: 4})])
def test_the_kernels_own_clock_is_converted(write, snapshot, fields):
    row, = report(write(snapshot, bundle(0, work(0, 2), fields)))["markers"]["slices"]
    assert (row["max_start_ns"], row["max_ns"]) == (at(5), 2 * MS)


def test_events_from_before_the_session_are_left_out(write):
    started, events = pf.service({69: {2: 1}}, time=at(10)), bundle(0, work(0, 1, "stale") + work(11, 12))
    assert list(slices(report(write(pf.config({}), started, events)))) == ["work"]
    assert sorted(slices(report(write(pf.config({23: 1}), started, events)))) == ["stale", "work"]


def test_two_data_sources_do_not_double_an_event(write):
    events = work(0, 1) + work(2, 3)
    found = report(write(pf.config({}, {}), bundle(0, events[:2]), bundle(0, events, sequence=3),
                         bundle(0, events[2:])))
    assert slices(found) == {"work": (2, 2)}


def migrating_rounds(state_ends):
    """Ten rounds of two bundles. Each slice takes 1 ms, and begins on one CPU and ends on the other."""
    packets = []
    for start in range(0, 100, 10):
        first, second = work(start + 1, start + 2), work(start + 5, start + 6)
        for cpu, events, end in (0, [first[0], second[1]], start - 4), (1, [first[1], second[0]], start - 5):
            packets.append((cpu, events, {10: at(end) if start else 0} if state_ends else {}))
    return packets


@pytest.mark.parametrize("state_ends", [False, True])
@pytest.mark.parametrize("loss, words, whole", [
    ("ring", "earlier data is missing", 12), ("dropped", "went missing in mid-trace", 14),
    ("overrun", "a buffer was full", 14), ("damage", "1 damaged part", 14),
    ("discarded", "later data is missing", 6), ("cut", "is cut short", 6)])
def test_no_slice_is_paired_across_a_loss(write, state_ends, loss, words, whole):
    rounds = migrating_rounds(state_ends)
    packets = [bundle(*each) for each in rounds]
    cpu, events, fields = rounds[8]
    found = report(write(*{
        "ring": packets[7:] + [pf.service({35: {1: {3: 7}}})],
        "dropped": packets[:6] + [bundle(*rounds[7], dropped=1)] + packets[8:],
        "overrun": packets[:6] + [packets[7], bundle(cpu, events, {**fields, 3: 1})] + packets[9:],
        "damage": packets[:6] + [b"\0" * 9 + packets[6][9:]] + packets[7:],
        "discarded": packets[:9] + [pf.service({35: {1: {18: 11}}})],
        "cut": packets[:9] + [packets[9][:30]],
    }[loss]))
    count, total_ms = slices(found)["work"]
    assert count >= whole and total_ms == count
    assert words in problems(found) and "events are missing, in 1 gap" in problems(found)


def test_a_quiet_cpu_is_no_loss(write):
    packets = [bundle(*each) for each in migrating_rounds(False)] + [bundle(2, work(98, 99, "late", 101))]
    whole = report(write(bundle(0, [], dropped=1), *packets))
    assert slices(whole) == {"work": (20, 20), "late": (1, 1)} and whole["quality"]["trusted"]
    assert slices(report(write(*packets[6:], pf.service({35: {1: {3: 6}}}))))["work"][0] >= 11


def test_a_compact_switch_after_a_loss_ends_no_run(write):
    found = threads(write(bundle(0, [], pf.compact_sched([(at(0), 0, 200), (at(1), 1, 100)])),
                          bundle(0, [], {3: 1, **pf.compact_sched([(at(50), 2, 200), (at(51), 1, 0)])})))
    assert found[200]["cpu_ns"] == 2 * MS
    assert not any(found.get(100, {}).get(key) for key in ("cpu_ns", "uninterruptible_ns"))


def kernel_stats(phase, **cpu):
    numbers = {"overrun": 3, "dropped": 8}
    return {34: {1: phase, 2: {numbers[name]: value for name, value in cpu.items()}}}


@pytest.mark.parametrize("packets, words", [
    ([pf.service(kernel_stats(1, overrun=5)), pf.service(kernel_stats(2, overrun=8)),
      pf.service(kernel_stats(2, overrun=12, dropped=2))], "9 events did not fit in the kernel's buffers"),
    ([pf.service({35: {1: {19: 1}}}), pf.service({35: {1: {19: 3}}})], "3 times a program wrote faster"),
    ([pf.service({35: {1: {9: 2, 6: 1}}})], "3 chunks reached Perfetto's service damaged"),
    ([pf.service({35: {10: 4}})], "4 packets had to be refused"),
    ([pf.service({35: {14: 1, 15: 2}})], "the trace's end may be missing"),
    ([bundle(0, work(3, 4), {8: {1: at(3), 2: 4}})], "1 page of the kernel's trace"),
    ([bundle(0, [], {4: {1: pf.packed([at(3)])}})], "1 damaged record"),
    ([bundle(5000, work(3, 4))], "1 damaged record"),
    ([bundle(0, work(3, 4), {5: 1})], "an unknown clock"),
    ([bundle(1, work(3, 4, tid=101), sequence=None)], "events are missing"),
    ([pf.packet({98: 7, 1: {1: 0, 2: work(3, 4)}}, sequence=9)], "another machine"),
    ([pf.packet({74: {1: 100}})] * 2, "2 packets of allocations that heapprofd streamed went unread"),
    ([pf.packet({56: {1: 100}})], "Java heap graphs went unread"),
    ([pf.sync_marker(), pf.config({}), pf.service({69: {2: 1}}, time=at(0))], "is cut short"),
    ([pf.sync_marker(), pf.config({}, write_into_file=1), pf.service({69: {2: 1}}, time=at(0)),
      pf.service({35: {}})], "is cut short"),
    ([pf.compressed(pf.compressed(bundle(0, work(3, 4))))], "damaged part")])
def test_what_was_lost_or_not_read_reaches_the_verdict(write, packets, words):
    found = report(write(bundle(0, work(0, 1) + work(1, 2)), *packets))
    assert words in problems(found) and not found["quality"]["trusted"]


def test_the_services_counts_for_other_sessions_are_no_loss(write):
    assert report(write(bundle(0, work(0, 1)), pf.service({35: {8: 492428, 9: 419572,
                                                                15: 1}})))["quality"]["trusted"]


def test_advice_is_in_perfettos_terms_and_knows_what_was_asked_for(write):
    def advice(*packets):
        return perfctl("explain", write(*packets, bundle(0, work(0, 30))), "--slice", "work").stdout

    assert "sched among Perfetto's atrace_categories" in advice(pf.config({2: "view"}))
    for request in {2: "sched"}, {1: "sched/sched_switch"}, {1: "sched/*"}:
        text = advice(pf.config(request))
        assert "Perfetto was asked for them" in text and "sched among" not in text


@pytest.mark.parametrize("pack", [bytes, pf.compressed])
def test_a_cut_file_gives_what_it_has(write, pack):
    trace = pf.sync_marker() + pack(b"".join(bundle(0, work(ms, ms + 1)) for ms in range(0, 2000, 2)))
    counts = []
    for share in 0.3, 0.6, 0.9:
        found = report(write(trace[:int(len(trace) * share)]))
        assert "is cut short" in problems(found)
        counts.append(slices(found)["work"][0] / 1000 - share)
    assert max(map(abs, counts)) < 0.1


@pytest.mark.parametrize("writer", [bundle, pf.ftrace])
def test_reading_goes_on_after_damage(write, writer):
    packets = [writer(0, work(ms, ms + 1)) for ms in range(0, 200, 2)]
    choices = random.Random(17)
    for damage in (b"\n\xff\xff\xff\x7f", b"\n\xff\xff\xff\xff\x7f", b"\n\x90", bytes(5000),
                   choices.randbytes(5000)):
        found = report(write(*packets[:50], damage, *packets[51:]))
        assert slices(found)["work"] in [(99, 99), (98, 98)]
        assert "1 damaged part" in problems(found) and "cut short" not in problems(found)


def test_a_file_with_nothing_to_read_says_why(write):
    assert "in its first packet" in refusal("report", write(story_trace()[:200]))[1]
    assert "adb" in refusal("report", write((pf.sync_marker() + story_trace()).replace(b"\n", b"\r\n")))[1]


def test_text_that_starts_with_an_empty_line_is_not_taken_for_a_trace(write):
    lines = [traces.line(us, thread, event, cpu) for us, cpu, thread, event, *_ in story()]
    assert report(write(("\né\n" + "".join(lines)).encode()))["binder"]["completed"] == 1


@pytest.mark.parametrize("number, compress", [(50, zlib.compress), (133, zstandard.compress)])
def test_a_bomb_is_refused(write, number, compress):
    bomb = pf.packet({number: compress(pf.packet({900: bytes(1 << 20)}) * 16)}, sequence=None)
    code, message = refusal("report", write(bomb * 40))
    assert code == "limit" and "compressed packets" in message


@needs_phone_traces
def test_phone_traces_give_the_known_answers():
    warm = report(PHONES / "pixel_warm_start.pftrace")
    assert (warm["binder"]["completed"], warm["binder"]["oneway"], warm["quality"]["trusted"]) == (433, 498,
                                                                                                   True)
    assert slices(figures(PHONES / "pixel_compose_scroll.pftrace"))["Compose:recompose"][0] == 438
    for name, answer in ("before", (464, 1062.3)), ("after", (470, 254.0)):
        found = figures(PHONES / f"binder_spam_{name}.pftrace")
        assert slices(found)["checkNetwork"] == pytest.approx(answer, abs=0.05)
        assert "binder" not in found


@pytest.mark.parametrize("flags, ms, cpu, words", [
    (None, 50.06, 0, "sleeping in 'work' [timer inferred"),
    (None, 50.6, 0, "waiting for server in 'work' [or a timer"),
    (None, 50.06, 1, "waiting for server in 'work';"), (0, 50.06, 0, "waiting for server in 'work';")])
def test_the_thread_that_a_timer_interrupted_is_not_taken_for_the_waker(write, flags, ms, cpu, words):
    def switch(time, previous, following):
        return pf.ftrace_event(at(time), previous, 4, {2: previous, 4: 1, 5: NAMES.get(following),
                                                       6: following})
    wake = {1: at(2 + ms), 2: 200, 5: flags, 20: {2: 100}}
    begin, end = work(1.5, 54)
    path = write(pf.packet({2: {1: [{1: 100, 3: "app"}, {1: 200, 3: "server"}]}}, time=at(0)),
                 bundle(0, [switch(1, 0, 100), begin, switch(2, 100, 0)]),
                 bundle(cpu, [switch(3, 0, 200), wake, switch(52.8, 200, 0)]),
                 bundle(0, [switch(53, 0, 100), end]))
    assert words in perfctl("explain", path, "-p", "100").stdout
