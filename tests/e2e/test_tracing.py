"""What comes through ftrace on this machine: markers and the scheduler, and how the buffers are shared."""
import contextlib
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from support.daemon import Daemon, has_exited, wait_for
from support.paths import PERFD
from support.protos import recording_pb2
from support.tracing import BPF_PRINTK, TraceBuffer, read_gaps, read_rows

MARKER_KINDS = ("slice_begin", "slice_end", "async_begin", "async_end", "instant", "counter")
ME = os.getpid()


@pytest.fixture
def init_instance_only(with_tracefs, trace_buffer):
    """As `with_tracefs`, with only the instance that Android's init makes."""
    (instance := trace_buffer.folder / "instances" / f"test-{ME}").mkdir()
    offer = (f"cd /sys/kernel/tracing/instances; exec 9<{instance.name}; mount -t tmpfs none .; cd $PWD; "
             "mkdir perfd; mount -c --bind /proc/self/fd/9 perfd; mount -o remount,ro $PWD; "
             'exec "$0" "$@" 9<&-')
    yield [*with_tracefs[:-1], "sh", "-ec", offer, PERFD]
    instance.rmdir()


def begin(daemon, sources="markers"):
    return daemon.begin("-p", ME, "--sources", sources)


def end(daemon, session):
    assert daemon.json("stop", session)["state"] == "done"
    return daemon.pull(session)


def tracer_of(daemon):
    [tracer
     ] = [pid for pid in daemon.recorders() if Path(f"/proc/{pid}/comm").read_text() == "perfd-tracer\n"]
    return tracer


def own_instants(recording):
    return [row.texts[0] for row in read_rows(recording.path, "instant") if row.values[0] == ME]


def test_markers_of_every_kind_keep_their_order_and_the_monotonic_clock(folder, trace_buffer, either_way):
    expected = {
        f"B|{ME}|outer|with a bar": ("slice_begin", (ME, 0), ("outer|with a bar", "")),
        f"S|{ME}|load|7": ("async_begin", (ME, 7), ("load", "")),
        f"C|{ME}|bytes|-5000000000": ("counter", (ME, -5000000000), ("bytes", "")),
        f"G|{ME}|network|fetch|8": ("async_begin", (ME, 8), ("fetch", "network")),
        f"I|{ME}|tap": ("instant", (ME, 0), ("tap", "")),
        f"N|{ME}|input|{'é' * 400}": ("instant", (ME, 0), ("é" * 400, "input")),
        f"H|{ME}|network|8": ("async_end", (ME, 8), ("", "network")),
        f"F|{ME}|load|7\n": ("async_end", (ME, 7), ("load", "")),
        "C|plain words|from a script\n": ("instant", (ME, 0), ("C|plain words|from a script", "")),
        f"E|{ME}": ("slice_end", (0, 0), ("", "")),
    }
    before = trace_buffer.settings()
    with Daemon(folder, command=either_way) as daemon:
        trace_buffer.mark(f"I|{ME}|too early")
        session = begin(daemon)
        tracer, times = tracer_of(daemon), []
        for text in expected:
            times.append(time.monotonic_ns())
            trace_buffer.mark(text)
        times.append(time.monotonic_ns())
        recording = end(daemon, session)
        assert trace_buffer.settings() == before
        wait_for(lambda: not daemon.recorders(), "the tracer to leave")
        assert trace_buffer.instances_of(tracer) == []

    assert recording.session["sources"] == ["markers", "scheduler"]
    rows = [row for row in read_rows(recording.path, *MARKER_KINDS) if row.tid == ME]
    assert [(row.kind, row.values[:2], row.texts) for row in rows] == list(expected.values())
    assert all(start <= row.time_ns <= stop for start, row, stop in zip(times, rows, times[1:]))


def test_each_segment_names_its_threads_and_wakers_are_told_from_interrupts(folder, with_tracefs):
    def brief():
        Path("/proc/thread-self/comm").write_text("brief one")
        os.read(reading, 1)

    def has_blocked():
        task = Path(f"/proc/self/task/{thread.native_id}")
        return (task / "comm").read_text() == "brief one\n" and "pipe" in (task / "wchan").read_text()

    reading, writing = os.pipe()
    with Daemon(folder, command=with_tracefs) as daemon:
        spec = {"pids": [ME], "sources": ["looper"], "segment_ns": 1}
        session = daemon.connect().call(start=spec).session.id
        (thread := threading.Thread(target=brief)).start()
        wait_for(has_blocked, "the thread to block")
        os.write(writing, b"!")
        thread.join()
        with subprocess.Popen(["true"]) as child:
            time.sleep(0.01)
        wait_for(lambda: len({row.segment
                              for row in read_rows(daemon.pull(session).path, "switch")}) > 1, "segments")
        rows = read_rows(end(daemon, session).path)
    os.close(reading)
    os.close(writing)

    stream = next(row.stream for row in rows if row.kind == "switch")
    named, last = set(), {}
    for row in (row for row in rows if row.stream == stream):
        if row.kind == "thread":
            named.add((row.segment, row.tid))
            last[row.tid] = row
        elif row.kind in ("switch", "wake"):
            assert {(row.segment, tid) for tid in (row.tid, row.values[0]) if tid} <= named
    for tid, pid, names in ((thread.native_id, ME, ("brief one", last[ME].texts[1])),
                            (child.pid, child.pid, ("true", "true"))):
        process, _, born_ns, creator = last[tid].values[:4]
        assert (process, creator, last[tid].texts) == (pid, ME, names) and born_ns

    states = {row.values[1] for row in rows if row.kind == "switch" and row.tid == thread.native_id}
    assert {recording_pb2.THREAD_STATE_SLEEPING, recording_pb2.THREAD_STATE_DEAD} <= states
    wakes = [(row.tid, *row.values[:2]) for row in rows if row.kind == "wake"]
    assert (ME, thread.native_id, 0) in wakes
    assert (ME, 1) in [wake[1:] for wake in wakes], "the timer that ended the sleep"


def test_sessions_share_the_top_level_buffer_as_they_come_and_go(folder, trace_buffer, top_level_only):
    before = trace_buffer.settings()
    with Daemon(folder, command=top_level_only) as daemon:
        first = begin(daemon)
        trace_buffer.mark(f"I|{ME}|one")
        second, unmarked = begin(daemon), begin(daemon, sources="looper")
        trace_buffer.mark(f"I|{ME}|two")
        assert tracer_of(daemon)
        recordings = [end(daemon, first)]
        trace_buffer.mark(f"I|{ME}|three")
        recordings.append(end(daemon, second))
        assert trace_buffer.read("events/sched/sched_switch/enable") == "1"

        (folder / "other").mkdir()
        with Daemon(folder / "other", command=top_level_only) as other:
            code, message = other.refusal("start", "-p", ME, "--sources", "markers")
            assert code == "busy" and "another perfd" in message
        recordings.append(end(daemon, unmarked))
        assert trace_buffer.settings() == before
    assert [own_instants(recording) for recording in recordings] == [["one", "two"], ["two", "three"], []]
    assert not any(gap.cause == "taken_over" for recording in recordings for gap in read_gaps(recording.path))


def test_the_instance_that_init_made_spares_the_top_level_buffer(folder, trace_buffer, init_instance_only):
    instance = TraceBuffer(trace_buffer.folder / "instances" / f"test-{ME}")
    before = instance.settings(), trace_buffer.settings()
    with Daemon(folder, command=init_instance_only) as daemon:
        session = begin(daemon, sources="looper")
        assert instance.read("trace_clock") == "mono" and trace_buffer.settings() == before[1]
        assert read_rows(end(daemon, session).path, "switch")
        assert instance.read("trace_clock") == before[0]["trace_clock"] and instance.read(
            "events/enable") == "0"


def test_a_flood_of_markers_is_counted_and_costs_the_other_sources_nothing(folder, trace_buffer, with_tracefs,
                                                                           busy):
    if not (trace_buffer.folder / "options/copy_trace_marker").exists():
        pytest.skip("before Linux 6.17 markers cannot have a buffer of their own")
    written, text = 60_000, f"I|{ME}|{'x' * 900}".encode()
    with Daemon(folder, command=with_tracefs) as daemon, open(trace_buffer.folder / "trace_marker",
                                                              "wb") as marker:
        session = daemon.begin("-p", busy, "--sources", "stacks,markers", "-F", 200)
        assert trace_buffer.instances_of(tracer := tracer_of(daemon)) == ["markers", "scheduler"]
        # However slowly they are written, some overflow the kernel's buffer.
        os.kill(tracer, signal.SIGSTOP)
        for count in range(written):
            if count == written // 3:
                os.kill(tracer, signal.SIGCONT)
            os.write(marker.fileno(), text)
        daemon.await_samples(session)
        recording = end(daemon, session)
        report = recording.report()

    gaps = read_gaps(recording.path)
    assert gaps and all(gap.sources == {"markers"} for gap in gaps)
    assert {gap["source"] for gap in report["quality"]["gaps"]} == {"markers"}
    assert written <= len(read_rows(recording.path, *MARKER_KINDS)) + sum(gap.events
                                                                          for gap in gaps) < written * 1.02
    assert report["stacks"]["samples"] > 0 and report["stacks"]["lost"] == 0
    assert not report["quality"]["trusted"]


def test_another_tracers_buffer_is_refused_and_left_alone(folder, trace_buffer, top_level_only):
    trace_buffer.write("events/task/task_rename/enable", 1)
    theirs = trace_buffer.settings()
    with Daemon(folder, command=top_level_only) as daemon:
        code, message = daemon.refusal("start", "-p", ME, "--sources", "markers")
        assert code == "busy" and "echo 0 >/sys/kernel/tracing/tracing_on" in message
        session = end(daemon, begin(daemon, sources="all")).session
        assert "markers" not in session["sources"] and "stacks" in session["sources"]
        assert any("markers" in note and "another tracer" in note for note in session["notes"])
        assert ("markers", "busy", "stop_tracer") in [(entry["source"], entry["code"], entry["remedy"])
                                                      for entry in session["left_out"]]
        assert trace_buffer.settings() == theirs

        trace_buffer.write("tracing_on", 0)
        end(daemon, begin(daemon))
        assert trace_buffer.settings() == {**theirs, "tracing_on": "0"}


def test_a_bpf_program_that_prints_is_no_tracer(folder, trace_buffer, top_level_only, build):
    if not (trace_buffer.folder / "events/bpf_trace").exists():
        pytest.skip("this kernel has no bpf_trace_printk event")
    trace_buffer.set_events({BPF_PRINTK})
    before = trace_buffer.settings()
    with Daemon(folder, command=top_level_only) as daemon:
        session = begin(daemon)
        trace_buffer.mark(f"I|{ME}|before")
        printer = subprocess.run([build("bpf_print.c"), "1000"], capture_output=True, text=True)
        if printer.returncode == 77:
            pytest.skip(printer.stderr)
        assert printer.returncode == 0, printer.stderr
        trace_buffer.mark(f"I|{ME}|after")
        assert BPF_PRINTK in trace_buffer.events()
        recording = end(daemon, session)
        assert own_instants(recording) == ["before", "after"] and read_gaps(recording.path) == []
        assert trace_buffer.settings() == before


def test_a_takeover_is_a_gap_until_a_new_session_finds_the_buffer_free(folder, trace_buffer, top_level_only):
    size = trace_buffer.read("buffer_size_kb")
    with Daemon(folder, command=top_level_only) as daemon:
        long, short = begin(daemon), begin(daemon)
        trace_buffer.mark(f"I|{ME}|before")
        wait_for(lambda: own_instants(daemon.pull(long)), "the marker to be read")
        # As atrace does it.
        taken_ns = time.monotonic_ns()
        for name, value in (("tracing_on", 0), ("events/enable", 0), ("buffer_size_kb", size),
                            ("trace_clock", "boot"), ("tracing_on", 1)):
            trace_buffer.write(name, value)
        wait_for(lambda: read_gaps(daemon.pull(long).path), "the gap")
        trace_buffer.mark(f"I|{ME}|theirs")
        theirs = trace_buffer.settings()
        assert daemon.refusal("start", "-p", ME, "--sources", "markers")[0] == "busy"
        cut_off = end(daemon, short)
        assert trace_buffer.settings() == theirs and "theirs" in (trace_buffer.folder / "trace").read_text()
        assert not cut_off.report()["quality"]["trusted"]

        trace_buffer.write("tracing_on", 0)
        freed_ns = time.monotonic_ns()
        new = begin(daemon)
        trace_buffer.mark(f"I|{ME}|after")
        resumed, untouched = end(daemon, long), end(daemon, new)
    assert [own_instants(recording) for recording in (cut_off, resumed, untouched)] == [
        ["before"], ["before", "after"], ["after"]]
    gaps = read_gaps(resumed.path)
    assert all((gap.cause, gap.sources) == ("taken_over", {"markers", "scheduler"}) for gap in gaps)
    assert gaps[0].first_ns <= taken_ns and gaps[-1].last_ns >= freed_ns
    assert all(earlier.last_ns == later.first_ns for earlier, later in zip(gaps, gaps[1:]))
    assert read_gaps(untouched.path) == []


def test_events_that_another_reader_took_are_counted(folder, trace_buffer, top_level_only):
    before = trace_buffer.settings()
    with Daemon(folder, command=top_level_only) as daemon:
        session = begin(daemon)
        with open(trace_buffer.folder / "trace_pipe", "rb", buffering=0) as pipe:
            trace_buffer.mark(f"I|{ME}|perhaps stolen")
            stolen = pipe.read(4096).count(b"\n")
        trace_buffer.mark(f"I|{ME}|kept")
        recording = end(daemon, session)
    assert sum(gap.events for gap in read_gaps(recording.path) if gap.cause == "taken_over") >= stolen > 0
    assert own_instants(recording)[-1] == "kept" and trace_buffer.settings() == before


@pytest.mark.parametrize("victims", ["recorders", "tracer", "daemon", "recorders tracer daemon"])
def test_what_was_changed_is_put_back_after_a_kill(folder, trace_buffer, either_way, victims):
    trace_buffer.write("tracing_on", 0)
    before = trace_buffer.settings()
    with Daemon(folder, command=either_way) as daemon:
        session = begin(daemon)
        tracer = tracer_of(daemon)

        def is_as_before():
            return trace_buffer.settings() == before and not trace_buffer.instances_of(tracer)

        assert not is_as_before()
        groups = {"daemon": [daemon.pid], "tracer": [tracer], "recorders": set(daemon.recorders()) - {tracer}}
        doomed = [pid for victim in victims.split() for pid in groups[victim]]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in doomed:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
        wait_for(lambda: all(map(has_exited, doomed)), "them to die")
        if victims == "daemon":
            wait_for(is_as_before, "the tracer to put things back by itself")
        if "daemon" in victims:
            daemon.process.wait()
            assert is_as_before() == (victims == "daemon")
            daemon.start()
        wait_for(is_as_before, "things to be put back")
        assert daemon.json("wait", session, status=1)["state"] == "interrupted"
        end(daemon, begin(daemon))


@pytest.fixture
def with_properties(folder, with_tracefs, public_programs):
    """As `with_tracefs`, under a root with Android's getprop and setprop. Each property is a file."""
    (programs := folder / "system/bin").mkdir(parents=True)
    for name, script in ("getprop", f'cat "{folder}/$1" 2>&- || :'), ("setprop", f'echo "$2" >"{folder}/$1"'):
        (programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (programs / name).chmod(0o755)
    enter = (f"mount -t tmpfs none /mnt; cp -r {folder}/system /mnt; "
             f"for part in /bin /dev /lib* /proc /sys /usr {folder}; "
             "do mkdir -p /mnt$part; mount --rbind $part /mnt$part; done; "
             'exec chroot /mnt "$0" "$@"')
    return [*with_tracefs[:-1], "sh", "-ec", enter, public_programs[0]]


def test_each_session_learns_of_a_change_to_the_categories(folder, trace_buffer, with_properties):
    def start():
        return daemon.begin("-p", ME, "--sources", "markers", "--atrace", "gfx")

    def was_told(session):
        return "changed atrace's categories" in str(end(daemon, session).report()["quality"]["problems"])

    tags = folder / "debug.atrace.tags.enableflags"
    with Daemon(folder, command=with_properties) as daemon:
        sessions = [start(), start()]
        tags.write_text("0\n")
        # Both an end and a start write the tags again.
        assert was_told(sessions[0]) and was_told(sessions[1])
        earlier = start()
        tags.write_text("0\n")
        later = start()
        assert was_told(earlier) and not was_told(later)


def test_atrace_categories_are_checked(daemon, idle):
    code, message = daemon.refusal("start", "-p", idle, "--atrace", "view,veiw")
    assert code == "invalid" and "'veiw'" in message and "dalvik" in message
    assert "only Android" in daemon.refusal("start", "-p", idle, "--atrace", "View")[1]
