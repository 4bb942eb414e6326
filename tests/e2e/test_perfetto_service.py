"""What comes through Perfetto's real service: the frame timeline, and a trace buffer that it holds."""
import contextlib
import os
import signal
import time

import pytest

from support.daemon import Daemon, wait_for
from support.perfctl import report
from support.planted import LOOPER, own_times
from support.recordings import MS
from support.rings import saves_of
from support.schedules import explain
from support.traced import SurfaceFlinger
from support.tracing import read_gaps, read_rows

OTHERS_CONFIG = """
buffers { size_kb: 65536 }
data_sources { config {
    name: "linux.ftrace"
    ftrace_config { ftrace_events: "ftrace/print" ftrace_events: "sched/sched_switch" }
} }
"""
ME = os.getpid()


@pytest.fixture
def perfd(folder, perfetto, top_level_only):
    """As on a stock phone, it has no trace buffer of its own."""
    with Daemon(folder, command=[*perfetto.environment, *top_level_only]) as running:
        yield running


@pytest.fixture
def display(perfetto):
    return SurfaceFlinger(perfetto)


def draw(display, ms, pid=ME, **options):
    start_ns = time.monotonic_ns()
    time.sleep(ms / 1000)
    display.show(pid, start_ns, start_ns + ms * MS, **options)
    return start_ns


def write_slice(trace_buffer, name):
    trace_buffer.mark(f"B|{ME}|{name}")
    trace_buffer.mark(f"E|{ME}")


def slice_names(path):
    return {each["name"] for each in report(path, "--limit", "0")["markers"]["slices"]}


def await_rows(perfd, session, kind, count=1):
    return wait_for(lambda: len(rows := read_rows(perfd.pull(session).path, kind)) >= count and rows, kind)


def test_frames_have_the_timelines_judgement_on_perfds_clock(perfd, display, perfetto):
    session = perfd.begin("-p", ME, "--sources", "frames")
    starts = [draw(display, ms) for ms in (5, 5, 40, 5)]
    draw(display, 30, pid=1)
    perfd.run("stop", session)
    recording = perfd.pull(session)
    result = recording.report()
    frames = result["frames"]
    assert (frames["from"], frames["pid"], frames["count"], frames["app_missed"]) == ("frame_timeline", ME, 4,
                                                                                      1)
    assert result["quality"]["problems"] == []
    own = [row.time_ns for row in read_rows(recording.path, "actual_frame") if row.tid == ME]
    assert own == pytest.approx(starts, abs=5 * MS)
    wait_for(lambda: not perfetto.has_perfds_sessions(), "Perfetto's session to end")


def test_frames_are_refused_by_name_or_left_out_where_nothing_gives_them(perfd, daemon_without_perfetto):
    for daemon, cause in ((perfd, "comes with Android 12"), (daemon_without_perfetto, "is not running")):
        code, message = daemon.refusal("start", "-p", ME, "--sources", "frames")
        assert code == "unsupported" and cause in message
    session = perfd.json("stop", perfd.begin("-p", ME, "--sources", "all"))
    assert "frames" in {each["source"] for each in session["left_out"]} - set(session["sources"])


@pytest.fixture
def daemon_without_perfetto(folder, with_tracefs):
    (folder / "plain").mkdir()
    command = ["env", f"PERFETTO_CONSUMER_SOCK_NAME={folder / 'absent'}", *with_tracefs]
    with Daemon(folder / "plain", command=command) as running:
        yield running


def test_a_kill_keeps_the_frames_and_leaves_no_session_behind(perfd, display, perfetto):
    session = perfd.begin("-p", ME, "--sources", "frames")
    assert perfetto.has_perfds_sessions()
    draw(display, 20)
    await_rows(perfd, session, "actual_frame")
    recorders = perfd.recorders()
    for pid in recorders:
        os.kill(pid, signal.SIGSTOP)
    perfd.kill()
    for pid in recorders:
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not perfetto.has_perfds_sessions(), "Perfetto's session to end")
    perfd.start()
    assert perfd.pull(session).report()["frames"]["count"] == 1


def test_the_services_death_is_a_gap_and_costs_no_other_source(perfd, display, perfetto):
    session = perfd.begin("-p", ME, "--sources", "frames,resources")
    draw(display, 20)
    await_rows(perfd, session, "actual_frame")
    perfetto.service.kill()
    await_rows(perfd, session, "gap")
    assert perfd.json("stop", session)["state"] == "done"
    result = perfd.pull(session).report()
    assert result["frames"]["count"] == 1 and result["resources"]
    assert [(gap["source"], gap["cause"]) for gap in result["quality"]["gaps"]] == [("frames", "source_lost")]


def test_a_slow_frame_of_the_target_saves_a_ring_once_with_its_judgement(perfd, display, trace_buffer):
    ring = perfd.begin("-p", ME, "--ring", "10s", "--trigger-on", "frame:50ms", "--trigger-gap", "1ms")
    draw(display, 20)
    draw(display, 60, pid=1)
    trace_buffer.mark(f"B|{ME}|Choreographer#doFrame 3")
    draw(display, 80, layers=2)
    trace_buffer.mark(f"E|{ME}")
    [save] = saves_of(perfd, ring, 1)
    assert (save["trigger"]["kind"], save["trigger"]["text"]) == ("frame",
                                                                  f"a frame of process {ME} took 80 ms")
    frames = perfd.pull(save["id"]).report()["frames"]
    assert (frames["from"], frames["count"], frames["max_ns"]) == ("frame_timeline", 2, 80 * MS)

    draw(display, 2, expired=True)
    latest = max((save["trigger"] for save in saves_of(perfd, ring, 2)), key=lambda each: each["time_ns"])
    assert "too late for Android to time" in latest["text"]
    ended = perfd.json("stop", ring)
    assert (ended["saves"], ended["suppressed_triggers"]) == (2, 0)


def test_trace_events_come_through_a_running_session_whose_own_trace_stays_whole(perfd, perfetto, folder,
                                                                                 build,
                                                                                 with_tracefs, trace_buffer):
    theirs, ours = folder / "theirs.pftrace", folder / "ours.perfd"
    with perfetto.recording(OTHERS_CONFIG, theirs):
        write_slice(trace_buffer, "before")
        # On one CPU, a wait of a round length would be taken for a timer's.
        done = perfd.run("record", "--sources", "markers", "-o", ours, "--", *with_tracefs[:-1],
                         build(*LOOPER), "--slices", "compute:100", "lock:105")
        write_slice(trace_buffer, "after")
    result = report(ours)
    assert result["quality"]["problems"] == [] and "through Perfetto" in str(result["quality"]["notes"])
    explained = explain(ours, "--slice", "lock")
    [lock] = (each for each in own_times(done.stdout) if each["kind"] == "lock")
    # The program reads its clock outside the slice, and may be preempted in between.
    assert 104 * MS <= explained["spans"][0]["wall_ns"] <= lock["wall_ns"] + MS
    assert "holder" in explained["findings"][0]["text"]
    assert report(theirs)["quality"]["problems"] == []
    assert {"before", "compute", "lock", "after"} <= slice_names(theirs)


def test_a_session_of_markers_alone_keeps_the_buffer_too(perfd, perfetto, folder):
    config = OTHERS_CONFIG.replace('ftrace_events: "sched/sched_switch"', "")
    with perfetto.recording(config, folder / "theirs.pftrace"):
        session = perfd.begin("-p", ME, "--sources", "markers")
        perfd.run("stop", session)
    quality = perfd.pull(session).report()["quality"]
    assert quality["gaps"] == [] and "through Perfetto" in str(quality["notes"])


def test_a_ring_follows_a_session_that_takes_the_buffer_and_outlives_it(perfd, perfetto, folder,
                                                                        trace_buffer):
    ring = perfd.begin("-p", ME, "--ring", "1m", "--sources", "markers", "--trigger-on", "marker:last")
    write_slice(trace_buffer, "first")
    await_rows(perfd, ring, "slice_begin")
    theirs = folder / "theirs.pftrace"
    with perfetto.recording(OTHERS_CONFIG, theirs):
        write_slice(trace_buffer, "early")
        wait_for(lambda: "through Perfetto" in str(perfd.pull(ring).report()["quality"]["notes"]), "Perfetto")
        write_slice(trace_buffer, "shared")
    write_slice(trace_buffer, "alone")
    write_slice(trace_buffer, "last")
    [save] = saves_of(perfd, ring, 1)
    path = perfd.pull(save["id"]).path
    assert {"first", "shared", "alone"} <= slice_names(path)
    assert {gap.cause for gap in read_gaps(path)} == {"taken_over"}
    assert {"early", "shared"} <= slice_names(theirs) and report(theirs)["quality"]["problems"] == []


def test_perfds_own_session_of_frames_is_no_reason_to_take_another_tracers_buffer(perfd, display,
                                                                                  trace_buffer):
    perfd.begin("-p", ME, "--sources", "frames")
    trace_buffer.write("events/sched/sched_switch/enable", 1)
    before = trace_buffer.settings()
    assert perfd.refusal("start", "-p", ME, "--sources", "markers")[0] == "busy"
    assert trace_buffer.settings() == before


@pytest.fixture
def shared(perfetto, folder):
    """Another session has the trace buffer."""
    with perfetto.recording(OTHERS_CONFIG, folder / "theirs.pftrace"):
        yield


def mark_unseen(trace_buffer):
    """Returns the time. Tracing may be off."""
    with contextlib.suppress(OSError):
        write_slice(trace_buffer, "unseen")
    return time.monotonic_ns()


def is_in_lost_source(path, time_ns):
    return any(gap.cause == "source_lost" and gap.first_ns <= time_ns <= gap.last_ns
               for gap in read_gaps(path))


def test_a_dead_reader_of_ftrace_is_a_gap_until_it_is_back(perfd, perfetto, shared, trace_buffer):
    session = perfd.begin("-p", ME, "--sources", "markers")
    perfetto.probes.kill()
    perfetto.probes.wait()
    dead_ns = mark_unseen(trace_buffer)
    perfetto.probes = perfetto.start("sbin/traced_probes")

    def is_back():
        mark_unseen(trace_buffer)
        path = perfd.pull(session).path
        return is_in_lost_source(path, dead_ns) and "unseen" in slice_names(path)
    wait_for(is_back, "a gap, and slices after it")
    back_ns = mark_unseen(trace_buffer)
    perfd.run("stop", session)
    assert not is_in_lost_source(perfd.pull(session).path, back_ns)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_reader_of_ftrace_that_stays_away_is_a_gap_in_a_save_and_at_the_end(perfd, perfetto, shared,
                                                                              trace_buffer, how):
    ring = perfd.begin("-p", ME, "--ring", "1m", "--sources", "markers")
    perfetto.probes.send_signal(how)
    os.waitid(os.P_PID, perfetto.probes.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
    try:
        saved_ns = mark_unseen(trace_buffer)
        save = perfd.run("trigger", ring).stdout.strip()
        last_ns = mark_unseen(trace_buffer)
        perfd.run("stop", ring)
    finally:
        perfetto.probes.send_signal(signal.SIGCONT)
    if how == signal.SIGKILL:
        perfetto.probes = perfetto.start("sbin/traced_probes")  # to put the buffer back
    assert is_in_lost_source(perfd.pull(save).path, saved_ns)
    assert is_in_lost_source(perfd.pull(ring).path, last_ns)


def test_a_slice_at_the_very_start_of_a_ring_saves_it(perfd, shared, trace_buffer):
    ring = perfd.begin("-p", ME, "--ring", "1m", "--sources", "markers", "--trigger-on", "slice:first:1ms")
    trace_buffer.mark(f"B|{ME}|first")
    time.sleep(0.002)
    trace_buffer.mark(f"E|{ME}")
    assert "the slice 'first'" in saves_of(perfd, ring, 1)[0]["trigger"]["text"]


def test_a_flood_through_perfetto_is_counted_and_costs_only_its_source(perfd, perfetto, folder, trace_buffer):
    config = OTHERS_CONFIG.replace("ftrace_config {", "ftrace_config { buffer_size_kb: 16384")
    text = f"I|{ME}|{'x' * 900}".encode()
    with perfetto.recording(config.replace("65536", "1024"), folder / "theirs.pftrace"), \
            open(trace_buffer.folder / "trace_marker", "wb", buffering=0) as marker:
        session = perfd.begin("-p", ME, "--sources", "markers")

        def flood():
            for _ in range(50 * max(os.cpu_count(), 4)):
                for _ in range(400):
                    marker.write(text)
                time.sleep(0.02 / max(os.cpu_count(), 4))
            return [gap for gap in read_gaps(perfd.pull(session).path) if gap.cause == "flood"]
        gaps = wait_for(flood, "a flood")
        perfd.run("stop", session)
    assert all(gap.sources == {"markers"} and gap.events for gap in gaps)


def test_a_sixth_session_is_refused_with_the_services_reason(perfd, display, perfetto, folder):
    with contextlib.ExitStack() as others:
        for number in range(5):
            others.enter_context(perfetto.recording("buffers { size_kb: 64 }", folder / f"{number}.pftrace"))
        code, message = perfd.refusal("start", "-p", ME, "--sources", "frames")
    assert code == "busy" and "Too many" in message
