"""Recordings with every kind of table and row."""
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from fuzz.seeds import for_each_analysis, pieces
from support.protos import recording_pb2 as pb
from support.recordings import (CHUNK_HEADER_SIZE, CPU_CLOCK, MS, START_NS, Chunk, Frame, Stream, Thread,
                                closing, opening)

APP, RENDER, SERVER = Thread(), Thread("RenderThread", 100, 101), Thread("binder:200_1", 200, 201, "system")
OFF_CPU = {"name": "off-cpu", "unit": "ns", "off_cpu": True, "position": 1}
ART = "/apex/com.android.art/lib64/libart.so"
JAVA = [Frame("main"), Frame("android.os.Handler.dispatchMessage", "/a.oat"), Frame("nterp_helper", ART),
        Frame("a.B.run", "/base.apk", kind=pb.LIBRARY_KIND_DEX),
        Frame("void a.B.run()", "[JIT app cache]", kind=pb.LIBRARY_KIND_ART_JIT)]


def sampled() -> list[Chunk]:
    stream = Stream(1, (CPU_CLOCK, OFF_CPU), "stacks offcpu")
    stream.at(12).add("main _ZN1a4drawEi", 4).add(JAVA, 3).add("run", 2, RENDER, end=pb.STACK_END_NO_RULE)
    stream.add(["main", Frame("", "/lib/x.so", problem="it is stripped")])
    stream.add(["main", Frame("schedule", "[kernel]", kind=pb.LIBRARY_KIND_KERNEL)], weight=30 * MS, event=1)
    first = stream.lose(pb.LOSS_CAUSE_RING_FULL, 3).flush()
    stream.payload.late_names.add(function=1, name="late")
    stream.payload.notes.add(text="a note", problem=True)
    second = stream.add("main f").flush()
    stream.new_segment()
    return [first, second, stream.add("main").flush()]


def traced() -> Chunk:
    stream = Stream(2, (), "looper scheduler binder markers")
    stream.row("launch", 0, 90, 95, "COLD").thread(APP, born_ns=START_NS).thread(RENDER, creator=100)
    stream.thread(SERVER, pb.TARGET_SCOPE_NONE).at(1).row("switch", 0, 100, 0, 120)
    for number, name in enumerate(["bindApplication", "activityStart", "activityResume"]):
        stream.at(2 + 2 * number).row("slice_begin", 100, 100, name).at(3 + 2 * number).row("slice_end", 100)
    stream.at(10).row("poll_exit", 100).row("slice_begin", 100, 100, "Choreographer#doFrame 7")
    stream.row("counter", 100, 100, 1, "VSYNC-app").row("async_begin", 100, 100, 5, "load", "track")
    stream.at(19).row("binder_lock_wait", 100).row("binder_lock_taken", 100)
    stream.row("binder_send", 100, 1, 200, 0, 0, 16, 3).row("binder_size", 100, 1, 64)
    stream.at(20).row("switch", 100, 201, pb.THREAD_STATE_SLEEPING).row("binder_receive", 201, 1)
    stream.row("slice_begin", 201, 200, "AIDL::java::IFoo::bar::server").at(49).row("slice_end", 201)
    stream.row("binder_send", 201, 2, 100, 100, 1).row("wake", 201, 100)
    stream.row("blocked_reason", 201, 100, 1, "f")
    stream.at(55).row("switch", 201, 100, pb.THREAD_STATE_SLEEPING).row("binder_receive", 100, 2)
    stream.row("slice_begin", 100, 100, "draw").row("switch_in", 101, cpu=1)
    stream.row("slice_begin", 101, 100, "DrawFrames 7").at(60).row("slice_begin", 101, 100, "eglSwapBuffers")
    stream.at(70).row("slice_end", 101).row("slice_end", 101).row("slice_end", 100).row("slice_end", 100)
    stream.row("switch_out", 101, pb.THREAD_STATE_DEAD, cpu=1).row("poll_enter", 100)
    stream.row("async_end", 100, 100, 5, "load", "track").row("instant", 100, 100, "tap")
    stream.row("mark", 0, "here")
    return stream.row("binder_failure", 100, 1).at(80).gap(5, "binder", 4).at(100).flush()


def again(chunk: Chunk, later_ms: int) -> Chunk:
    """The same events once more, so that there are things to rank and to compare."""
    return replace(chunk, sequence=chunk.sequence + 1, first_ns=chunk.first_ns + later_ms * MS,
                   last_ns=chunk.last_ns + later_ms * MS)


def polled() -> Chunk:
    stream = Stream(3, (), "cpufreq resources counters").row("counted_event", 0, 0, 0, 0, "cycles", "")
    for cpu in range(2):
        stream.row("cpu", 0, cpu, cpu, 300000, 2000000 + cpu, 300000)
    for ms in 1, 60:
        stream.at(ms).row("frequency", 0, 0, 300000 + ms, 1).row("frequency_limits", 0, 0, 300000, 900000, 1)
        stream.row("temperature", 0, 40000 + ms, "cpu").row("count", 0, 0, 5, 9, 9).row("reading", 0, ms)
        for resource in pb.Resource.values():
            stream.row("resource", 100, resource, ms)
    return stream.flush()


def of_a_ring() -> list[Chunk]:
    """Spans that were under way when it begins."""
    stream = Stream(4, (), "looper binder markers").thread(APP, born_ns=1)
    for kind in pb.TRACE_KIND_POLL_EXIT, pb.TRACE_KIND_SLICE_BEGIN, pb.TRACE_KIND_BINDER_SEND:
        stream.row("still_open", 100, kind, START_NS - 200 * MS, 9, 200, 0, 3, "draw")
    stream.row("still_open", 201, pb.TRACE_KIND_BINDER_RECEIVE, START_NS - MS, 9)
    stream.row("ended", 201).row("ended", 100, 1).thread(APP)
    return [opening(spec={"process": "app", "ring_ns": 10**9}, trigger={"text": "slow"}), stream.flush()]


def plain(chunk: Chunk) -> bytes:
    """With zeros for the two sizes, which the harness fills in."""
    fields = chunk.encode()[CHUNK_HEADER_SIZE - 40:CHUNK_HEADER_SIZE]
    return b"c" + bytes(8) + fields + chunk.payload.SerializeToString()


def seeds(scratch: Path) -> Iterator[bytes]:
    labelled = opening(labels={"build": "7"}, notes=["a note"])
    everything = [labelled, *sampled(), traced(), again(traced(), 100), polled(), closing()]
    yield from for_each_analysis(pieces(*map(plain, everything)))
    yield from for_each_analysis(pieces(*map(plain, [*sampled(), closing()])))
    yield from (choice + pieces(*map(plain, [*of_a_ring(), traced(), closing()])) for choice in (b"\2",
                                                                                                 b"\6"))
    yield b"\0" + pieces(plain(sampled()[0]), b"!" + sampled()[1].encode(), b"!" + closing().encode()[:-3])
