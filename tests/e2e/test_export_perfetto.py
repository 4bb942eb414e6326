"""The Perfetto export: what Perfetto's tools find in it, and what perfctl reads back.

Packets are taken apart by the field numbers of Perfetto's own protos, and not by the product's definitions.
"""
import json
import random
import subprocess
from collections import Counter, defaultdict

import pytest

from support import perfetto
from support.paths import PERFCTL, ROOT
from support.perfctl import perfctl, report
from support.perfetto_packets import BEGIN, END, track, track_event
from support.planted import LOOPER
from support.protos import recording_pb2 as pb
from support.recordings import (CPU_CLOCK, MS, START_NS, Frame, Stream, Thread, opening, write_chunks,
                                write_recording)

DATA = ROOT.parent / "shared" / "data"
APP = Thread("app", 100, 100, "com.example.with.a.long.name")
SERVER = Thread("binder:200_1", 200, 201, "system_server")
OFF_CPU = {"name": "off-cpu", "unit": "ns", "off_cpu": True, "position": 1}
CYCLES = {"name": "cpu-cycles", "unit": "cycles", "period": 1000, "position": 2}
EVERY_SOURCE = "looper binder cpufreq markers scheduler resources"


class Message:
    """Indexing by a field's number gives its last value, or None; calling gives that as a message."""

    def __init__(self, data):
        self.data, self.place, self.all = data, 0, defaultdict(list)
        while self.place < len(data):
            number, kind = divmod(self.varint(), 8)
            value = self.varint()
            assert kind in (0, 2)
            if kind == 2:
                self.place += value
                value = data[self.place - value:self.place]
            self.all[number].append(value)

    def varint(self):
        number = shift = 0
        while not shift or self.data[self.place - 1] & 0x80:
            number |= (self.data[self.place] & 0x7f) << shift
            self.place, shift = self.place + 1, shift + 7
        return number

    def __getitem__(self, number):
        return self.all[number][-1] if self.all[number] else None

    def __call__(self, number):
        return Message(self[number] or b"")

    def each(self, number):
        return [Message(value) for value in self.all[number]]

    def values(self, *numbers):
        return tuple(value.decode() if isinstance(value, bytes) else value
                     for value in map(self.__getitem__, numbers))


def export(path, *flags, to=None):
    out = to or path.with_suffix(".pftrace")
    perfctl("export", path, "--format", "perfetto", "-o", out, *flags)
    return out


def packets_of(path):
    return Message(path.read_bytes()).each(1)


def ms(time_ns):
    return (time_ns - START_NS) / MS


def kernel(packets, kind, *fields):
    """The time, the thread and these fields of each of the kernel's events of one kind."""
    events = sorted((event for packet in packets for event in packet(1).each(2)), key=lambda event: event[1])
    return [(ms(event[1]), event[2], *event(kind).values(*fields))
            for event in events if event[kind] is not None]


def interned(packets, kind):
    return {entry[1]: entry for packet in packets for entry in packet(12).each(kind)}


def tracks(packets):
    """By each track's name: slices and instants as (name, start, end), and counters' values."""
    names = {packet(60)[1]: packet(60).values(2)[0] for packet in packets if packet[60]}
    found, begun = defaultdict(list), {}
    for packet in (packet for packet in packets if packet[11]):
        kind, track, name, value = packet(11).values(9, 11, 23, 30)
        if kind == 1:
            begun[track] = name, ms(packet[8])
        else:
            found[names[track]].append({2: (*begun.pop(track, ()), ms(packet[8])),
                                        3: (name, ms(packet[8]), ms(packet[8])), 4: value}[kind])
    assert not begun
    return found


def answer(command, path, *flags):
    done = subprocess.run([PERFCTL, command, path, "--json", *flags], capture_output=True, text=True,
                          timeout=120)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout


def assert_same_answers(original, exported, *commands):
    """But for the file's name, which a note from the original's loading keeps."""
    for command, *flags in map(str.split, commands or ("report --limit 0", "explain")):
        before, after = (answer(command, path, *flags).replace(str(exported), "").replace(str(original), "")
                         for path in (original, exported))
        assert json.loads(after) == json.loads(before), command


@pytest.fixture
def recording(tmp_path):
    stacks = Stream(1, (CPU_CLOCK, OFF_CPU, CYCLES))
    stacks.at(10).add("main draw", 7, APP).add("main parse", 3, APP, 2 * MS)
    stacks.add("main read", 1, APP, 10 * MS, 1).add("main draw", 2, APP, 1000, 2)
    trace = Stream(2, (), EVERY_SOURCE)
    trace.thread(APP).thread(SERVER, pb.TARGET_SCOPE_NONE).row("frequency", 0, 0, 300000, 1, cpu=None)
    trace.row("idle", 0, 0, 2).at(1).row("idle", 0, 0, -1)
    trace.row("switch", 0, 100, pb.THREAD_STATE_RUNNABLE, 110)
    for start, end, name in (10, 40, "draw frame"), (50, 55, "a|b"):
        trace.at(start).row("poll_exit", 100).row("slice_begin", 100, 100, name)
        trace.at(end).row("slice_end", 100).row("poll_enter", 100)
    trace.at(19).row("binder_send", 100, 1, 200, 0, 0, 16, 7).row("binder_size", 100, 1, 96)
    trace.at(20).row("switch", 100, 201, pb.THREAD_STATE_UNINTERRUPTIBLE, 120)
    trace.at(21).row("binder_receive", 201, 1)
    trace.at(25).row("frequency", 201, 0, 1500000).row("frequency_limits", 201, 0, 300000, 1800000)
    trace.row("temperature", 201, 41000, "skin").at(29).row("binder_send", 201, 2, 100, 100, 1)
    trace.row("wake", 201, 100, 0, pb.WAKE_KIND_WAKEUP).row("blocked_reason", 201, 100, 1, "do_page_fault")
    trace.at(30).row("switch", 201, 100, pb.THREAD_STATE_SLEEPING, 110, pb.STATE_DETAIL_IDLE)
    trace.row("binder_receive", 100, 2).row("counter", 100, 100, -4, "queue")
    trace.row("mark", 0, "tapped", cpu=None).row("async_begin", 100, 100, 1, "load")
    trace.row("resource", 100, pb.RESOURCE_RESIDENT_BYTES, 4096, cpu=None)
    trace.at(60).row("wake", 100, 201, 1).at(61)
    trace.row("switch", 100, 201, pb.THREAD_STATE_RUNNABLE, 120, pb.STATE_DETAIL_PREEMPTED)
    trace.at(70).row("async_end", 201, 100, 1, "load").at(80).gap(5, "binder")
    return write_recording(tmp_path / "a.perfd", stacks, trace.at(100))


def test_the_scheduler_keeps_its_states_priorities_and_kinds_of_wake_up(recording):
    packets = packets_of(export(recording))
    # With no kernel named, Perfetto reads Linux 4.4's bits: 2 is D, 0x402 is I, and 0x800 is R+.
    assert not any(packet(45)[1] for packet in packets)
    assert kernel(packets, 4, 1, 2, 3, 4, 5, 6, 7) == [
        (1, 0, "swapper", 0, 120, 0, "app", 100, 110), (20, 100, "app", 100, 110, 2, SERVER.name, 201, 120),
        (30, 201, SERVER.name, 201, 120, 0x402, "app", 100, 110),
        (61, 100, "app", 100, 110, 0x800, SERVER.name, 201, 120)]
    assert kernel(packets, 17, 2) == [(29, 201, 100)]
    assert kernel(packets, 20, 2) == [(60, 100, 201)]
    assert [event[5] for packet in packets for event in packet(1).each(2) if event[17] or event[20]] == [0, 8]
    (*blocked, caller), = kernel(packets, 18, 1, 3, 2)
    assert (blocked, interned(packets, 26)[caller][2]) == ([29, 201, 100, 1], b"do_page_fault")


def test_the_cpus_keep_their_frequencies_limits_and_idle_states(recording):
    packets = packets_of(export(recording))
    assert kernel(packets, 11, 1, 2) == [(0, 0, 300000, 0), (25, 201, 1500000, 0)]
    assert kernel(packets, 12, 1, 2, 3) == [(25, 201, 300000, 1800000, 0)]
    assert kernel(packets, 13, 1, 2) == [(0, 0, 2, 0), (1, 0, 2**32 - 1, 0)]
    assert kernel(packets, 341, 4, 2) == [(25, 201, "skin", 41000)]


def test_binder_and_markers_are_the_kernels_own_events(recording):
    packets = packets_of(export(recording))
    assert kernel(packets, 50, 1, 3, 4, 5, 6, 7) == [(19, 100, 1, 200, 0, 0, 7, 16),
                                                     (29, 201, 2, 100, 100, 1, 0, 0)]
    assert kernel(packets, 51, 1) == [(21, 201, 1), (30, 100, 2)]
    assert kernel(packets, 323, 2, 1) == [(19, 100, 1, 96)]
    assert kernel(packets, 3, 2) == [
        (10, 100, "B|100|draw frame\n"), (30, 100, "C|100|queue|-4\n"), (30, 100, "S|100|load|1\n"),
        (40, 100, "E|100\n"), (50, 100, "B|100|a|b\n"), (55, 100, "E|100\n"), (70, 201, "F|100|load|1\n")]


def test_names_samples_and_what_perfetto_has_no_packet_for_are_shown(recording):
    packets = packets_of(export(recording))
    assert {process.values(1, 3) for packet in packets for process in packet(2).each(1)} == {
        (100, APP.process_name), (200, "system_server")}
    assert {thread.values(1, 2, 3) for packet in packets for thread in packet(2).each(2)} == {
        (100, "app", 100), (201, SERVER.name, 200)}
    assert tracks(packets) == {
        "looper": [("draw frame", 10, 40), ("a|b", 50, 55)], "offcpu": [("read", 20, 30)],
        "resident_bytes": [4096], "perfd marks": [("tapped", 30, 30)],
        "perfd gaps": [("events are missing", 80, 85)]}

    names, frames, stacks = (interned(packets, kind) for kind in (5, 6, 7))
    weights, count = Counter(), 0
    for sample in (packet(66) for packet in packets if packet[66]):
        weights[b" ".join(names[frames[id][2]][2] for id in stacks[sample[4]].all[2])] += sample[6] - count
        count = sample[6]
    assert weights == {b"main draw": 7 * MS, b"main parse": 6 * MS}
    assert packets[0](59)(12)(1)[10] == b"cpu-clock"


def test_the_frame_timeline_is_surfaceflingers_packets(tmp_path):
    trace = Stream(1, (), "markers").thread(APP, pb.TARGET_SCOPE_PROCESS)
    flags = pb.FRAME_FLAG_BUFFER | pb.FRAME_FLAG_PREDICTION_VALID | pb.FRAME_FLAG_SEVERITY_FULL
    trace.at(1).row("expected_frame", 100, 7, 8, 16 * MS, "layer")
    trace.at(2).row("actual_frame", 100, 7, 8, 40 * MS, flags, pb.FRAME_PRESENT_LATE,
                    pb.JANK_APP_DEADLINE_MISSED, "layer")
    trace.at(3).row("expected_frame", 300, 8, 0, 10 * MS, pb.FRAME_FLAG_OF_DISPLAY)
    flags = pb.FRAME_FLAG_OF_DISPLAY | pb.FRAME_FLAG_FINISHED_ON_TIME | pb.FRAME_FLAG_GPU_COMPOSITION
    trace.at(4).row("actual_frame", 300, 8, 0, -1, flags, pb.FRAME_PRESENT_ON_TIME, pb.JANK_NONE)
    path = write_recording(tmp_path / "a.perfd", trace.at(100))
    packets = [packet for packet in packets_of(export(path)) if packet[76]]
    ends = {packet(76)(5)[1]: ms(packet[8]) for packet in packets if packet(76)[5]}

    def frame(kind, *fields):
        (found,) = [packet for packet in packets if packet(76)[kind]]
        return ms(found[8]), ends.get(found(76)(kind)[1]), *found(76)(kind).values(*fields)
    assert frame(3, 2, 3, 4, 5, 6) == (1, 17, 7, 8, 100, "layer", None)
    assert frame(4, *range(2, 13)) == (2, 42, 7, 8, 100, "layer", 2, 0, 0, 64, 1, 1, 3)
    assert frame(1, 2, 3) == (3, 13, 8, 300)
    assert frame(2, *range(2, 10)) == (4, None, 8, 300, 1, 1, 1, 1, None, None)
    assert_same_answers(path, export(path))


def test_the_sdks_slices_stay_track_events_and_never_end_atraces(tmp_path):
    def at(time):
        return START_NS + time * MS
    path = tmp_path / "sdk.pftrace"
    path.write_bytes(b"".join([
        track(1, "main", pid=100, tid=100), track(2, pid=100), track(3, "network", 2),
        perfetto.ftrace(0, [perfetto.marker(at(1), 100, "B|100|doFrame"),
                            perfetto.marker(at(10), 100, "E|100")]),
        track_event(at(2), BEGIN, 3, "request"), track_event(at(4), END, 3),
        track_event(at(9), BEGIN, 1, "crossing"), track_event(at(12), END, 1)]))
    exported = export(path, to=tmp_path / "a.pftrace")
    packets = packets_of(exported)
    assert kernel(packets, 3, 2) == [(1, 100, "B|100|doFrame\n"), (10, 100, "E|100\n")]
    assert tracks(packets) == {"network": [("request", 2, 4)], None: [("crossing", 9, 12)]}
    assert_same_answers(path, exported)


def test_no_run_or_slice_is_shown_across_a_gap(tmp_path):
    trace = Stream(1, (), "markers scheduler").thread(APP).row("switch", 0, 100)
    trace.row("slice_begin", 100, 100, "cut")
    trace.at(10).gap(10, "markers scheduler").at(30).row("slice_end", 100).row("switch", 201, 100, 1)
    packets = packets_of(export(write_recording(tmp_path / "a.perfd", trace)))
    assert kernel(packets, 3, 2) == [(0, 100, "B|100|cut\n"), (10, 100, "E|100\n")]
    assert kernel(packets, 4, 6) == [(0, 0, 100), (10, 100, 0), (30, 0, 201), (30, 201, 100)]


def test_a_threads_own_switches_stand_in_for_the_schedulers(tmp_path):
    trace = Stream(1, (), "offcpu").thread(APP).at(1).row("switch_in", 100, cpu=2)
    trace.at(5).row("switch_out", 100, pb.THREAD_STATE_SLEEPING, cpu=2)
    packets = packets_of(export(write_recording(tmp_path / "a.perfd", trace)))
    assert kernel(packets, 4, 4, 6) == [(1, 0, 0, 100), (5, 100, 1, 0)]
    assert {packet(1)[1] for packet in packets if packet[1]} == {2}


def test_every_source_and_event_comes_back(recording):
    assert_same_answers(recording, export(recording), "report --limit 0", "report --time wall",
                        "report -e cpu-cycles", "report --from 15ms --to 35ms", "report --pid 200",
                        "explain", "explain --binder")


def test_perfettos_own_packets_are_what_is_read_back(recording):
    exported = export(recording)
    exported.write_bytes(exported.read_bytes().replace(b"B|100|draw frame", b"B|100|edit frame"))
    assert report(exported)["looper"]["messages"][0]["name"] == "edit frame"


def test_java_stacks_are_not_hidden_or_merged_twice(tmp_path):
    art, jit, dex = "/apex/libart.so", "[JIT app cache]", "/data/base.apk"
    stream = Stream()
    stream.add([Frame("a.B.run", dex, kind=pb.LIBRARY_KIND_DEX), Frame("art_jni_trampoline", "/boot.oat"),
                Frame("VMRuntime_gc", art), Frame("Collect", art, 0x2000)], 30)
    stream.add([Frame("a.B.run", jit, kind=pb.LIBRARY_KIND_ART_JIT), Frame("LinkClass", art, 0x3000)], 50)
    path = write_recording(tmp_path / "a.perfd", stream)
    assert_same_answers(path, export(path), "report --by function,library --limit 0", "export", "explain")


def lost_samples(stream):
    return stream.lose(pb.LOSS_CAUSE_RING_FULL, 500)


def cut_stacks(stream):
    return stream.add("parse", 500, end=pb.STACK_END_COPY_TOO_SMALL)


def a_gap(stream):
    return stream.gap(500, "binder").at(2000)


def a_recorders_problem(stream):
    stream.payload.notes.add(text="the target ran a setuid program", problem=True)
    return stream


@pytest.mark.parametrize("spoil", [lost_samples, cut_stacks, a_gap, a_recorders_problem, None])
@pytest.mark.parametrize("flags", ["", "--from 1ms", "--pid 100", "--function main"])
def test_an_untrusted_recording_stays_untrusted(tmp_path, spoil, flags):
    stream = Stream(sources="stacks binder").add("main", 1000)
    path = tmp_path / "a.perfd"
    write_recording(path, spoil(stream)) if spoil else write_chunks(path, [opening(), stream.flush()])
    assert report(path, *flags.split())["quality"]["problems"]
    assert report(export(path, *flags.split()))["quality"]["problems"]


@pytest.mark.parametrize("change", [lambda packets: packets[:-1], lambda packets: packets[:5] + packets[6:],
                                    lambda packets: packets * 2], ids=["cut", "thinned", "joined"])
def test_an_export_that_is_not_whole_says_so(tmp_path, change):
    exported = export(write_recording(tmp_path / "a.perfd", Stream().add("main", 1000)))
    assert not report(exported)["quality"]["problems"]
    exported.write_bytes(perfetto.field(1, change(Message(exported.read_bytes()).all[1])))
    assert "after perfctl exported it" in " ".join(report(exported)["quality"]["problems"])


def test_a_time_range_narrows_an_export_and_keeps_the_values_that_held(recording):
    exported = export(recording, "--from", "45ms", "--to", "58ms")
    packets = packets_of(exported)
    assert tracks(packets) == {"looper": [("a|b", 50, 55)], "resident_bytes": [4096]}
    assert [text for *_, text in kernel(packets, 3, 2)] == ["C|100|queue|-4\n", "B|100|a|b\n", "E|100\n"]
    assert kernel(packets, 11, 1) == [(45, 201, 1500000)]
    found = report(exported)
    assert (ms(found["start_ns"]), found["duration_ns"], found["binder"]["completed"]) == (45, 13 * MS, 0)


def test_the_chosen_threads_are_an_exports_targets(recording):
    found, original = report(export(recording, "--pid", "200")), report(recording, "--pid", "200")
    assert not found["stacks"]["samples"] and not found["looper"]["messages"]
    assert found["binder"] == original["binder"]


def random_recording(path, chance):
    """Few threads and times, so that ids are reused and events tie. Some values and texts fit no packet."""
    stream = Stream(1, (CPU_CLOCK, OFF_CPU, CYCLES), chance.choice([EVERY_SOURCE, "looper", "binder"]))
    frames = ["main", "_ZN1a1bEv", "", Frame("f", "[kernel]", kind=pb.LIBRARY_KIND_KERNEL)]
    kinds = chance.sample([kind for kind in pb.TraceKind.values() if kind != pb.TRACE_KIND_GAP], 28)
    texts = ["", "a", "b", "a|1", "a\n", "AIDL::cpp::I::f::server", "Choreographer#doFrame", b"\xff",
             "x" * 1200]
    for _ in range(1500):
        stream.at(chance.randrange(400))
        values = [chance.choice([-2**63, -1, 2**32, 2**63 - 1] if chance.random() < 0.02 else range(5))
                  for _ in range(chance.randrange(7))]
        stream.row(chance.choice(kinds * 20 + [pb.TRACE_KIND_GAP]), chance.randrange(5), *values,
                   *chance.choices(texts, k=chance.randrange(3)), cpu=chance.choice([None, 0, 0, 1, 1, 2]))
        if chance.random() < 0.1:
            tid = chance.randrange(1, 7)
            stream.add(chance.choices(frames, k=3), thread=Thread(chance.choice("tu"), tid % 2 + 1, tid),
                       weight=chance.randrange(1, 3 * MS), event=chance.randrange(3),
                       end=chance.choice(pb.StackEnd.values()))
        if chance.random() < 0.005:
            stream.lose(chance.choice(pb.LossCause.values()), chance.randrange(50))
            stream.unsampled(chance.randrange(9), shared=chance.random() < 0.05)
    return write_recording(path, stream)


@pytest.mark.parametrize("seed", range(12))
def test_any_recording_comes_back_the_same(tmp_path, seed):
    path = random_recording(tmp_path / "a.perfd", random.Random(seed))
    assert_same_answers(path, export(path), "report --limit 0", "report --time wall --from 100ms", "explain",
                        "explain --span")


@pytest.mark.skipif(not DATA.is_dir(), reason=f"{DATA} is absent")
@pytest.mark.parametrize("name", [
    "ftrace/phone_scroll.txt.gz", "ftrace/phone_binder_no_tgid.txt", "perfetto/pixel_warm_start.pftrace",
    "perfetto/pixel_compose_scroll.pftrace", "perfetto/system_samples.pftrace",
    "perfetto/lock_contention_before.pftrace", "art/classic.trace.gz", "simpleperf/studio_protobuf.trace.gz",
    "simpleperf/perf_display_bitmaps.data", "simpleperf/perf_with_trace_offcpu_v2.data"])
def test_a_phones_recording_comes_back_the_same(tmp_path, name):
    assert_same_answers(DATA / name, export(DATA / name, to=tmp_path / "a.pftrace"))


def test_a_live_recording_comes_back_the_same(folder, build, with_tracefs):
    path = folder / "live.perfd"
    subprocess.run([*with_tracefs[:-1], PERFCTL, "--local", "record", "--sources", "all", "-o", path, "--",
                    build(*LOOPER), "compute:50", "sleep:50", "lock:50"],
                   capture_output=True, check=True, timeout=120)
    assert report(path)["looper"]["messages"]
    assert_same_answers(path, export(path))
