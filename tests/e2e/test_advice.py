"""Advice is in the terms of the tool that made the recording, and names the true cause."""
import struct

import pytest

from support.paths import ROOT
from support.perf_data import LOST, STREAM_HEADER, plain_event, plain_sample, record
from support.perfctl import perfctl, refusal, report
from support.recordings import Thread
from support.schedules import Schedule
from support.traces import line, marker, write_trace

SIMPLEPERF = ROOT.parent / "shared/data/simpleperf/perf_display_bitmaps.data"
APP = Thread("app", 100, 100)
QUESTIONS = [("explain", "--frames"), ("explain", "--startup"), ("explain", "--messages"),
             ("explain", "--binder"), ("explain", "--slice", "absent"), ("report", "--time", "blocked"),
             ("export", "--format", "cpufreq", "-o", "-")]


def systrace(folder):
    lines = [line(0, APP, marker("B|100|loadFeed")), line(90000, APP, marker("E|100"))]
    return write_trace(folder / "x.txt", lines)


def linux_perf(folder):
    (folder / "perf.data").write_bytes(STREAM_HEADER + plain_event() + plain_sample(100, 0x1000))
    return folder / "perf.data"


def simpleperf(_):
    if not SIMPLEPERF.exists():
        pytest.skip(f"{SIMPLEPERF} is absent")
    return SIMPLEPERF


@pytest.mark.parametrize("make, advice", [
    (systrace, ["[atrace's category sched would tell]", "they need atrace's category binder_driver",
                "CPU speeds (from atrace's category freq)", "begin the trace before the app starts"]),
    (simpleperf, ["they need simpleperf's --trace-offcpu", "cannot be had from simpleperf's recordings"]),
    (linux_perf, ["cannot be had from Linux perf's recordings"])])
def test_another_tools_recording_gets_that_tools_advice(tmp_path, make, advice):
    path = make(tmp_path)
    said = " ".join([*perfctl("explain", path).stdout.split(),
                     *(perfctl(verb, path, *flags, status=1).stderr for verb, *flags in QUESTIONS)])
    assert [words for words in advice if words not in said] == []
    assert [words for words in (" source", "--sources", "--app", "perfd may") if words in said] == []


def test_lost_and_few_samples_of_linux_perf_get_its_flags(tmp_path):
    path = linux_perf(tmp_path)
    path.write_bytes(path.read_bytes() + record(LOST, struct.pack("<QQ", 0, 5)))
    quality = report(path)["quality"]
    assert quality["problems"][0].endswith("raise perf's -m, or sample less with its -F or -c")
    assert any("raise perf's -F, lower its -c" in note for note in quality["notes"])


def test_few_samples_of_simpleperf_get_its_flags(tmp_path):
    notes = report(simpleperf(tmp_path), "--to", "20ms")["quality"]["notes"]
    assert any("raise simpleperf's -f" in note for note in notes)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Every source was recorded. The target has one slice, and another process makes a call and draws."""
    schedule = Schedule()
    main, other = schedule.thread("app", 100), schedule.thread("other", 200, target=False)
    schedule.slice(main, "loadFeed", 10, 20)
    schedule.row("markers", 30, "async_begin", 100, 100, 1, "download")
    schedule.slice(other, "Choreographer#doFrame", 40, 50)
    schedule.call(other, schedule.thread("server", 300, target=False), 60, 70)
    return schedule.write(tmp_path_factory.mktemp("advice") / "x.perfd", end=100)


@pytest.mark.parametrize("flags, cause", [
    ("--slice absent", "lists the names of its 2 slices"),
    ("--frame-slice absent", "lists the names of its 2 slices"),
    ("--slice loadfeed", "the nearest is 'loadFeed'"),
    ("--slice download", "an async slice"),
    ("--slice loadFeed --from 25ms", "the filter leaves out the 1 that it has"),
    ("--frames", "it has 1 in other processes than its target"),
    ("--binder", "it has 1 in other processes than its target"),
    ("--messages", "no thread was seen to return from epoll"),
])
def test_a_source_that_was_recorded_is_not_blamed(recording, flags, cause):
    message = refusal("explain", recording, *flags.split())[1]
    assert cause in message and "need" not in message


def test_a_source_that_was_refused_is_not_advised(daemon, idle):
    recorded = daemon.record("-p", idle, "--sources", "all", "--duration", 0.1)
    reasons = [note for note in recorded.session["notes"] if "binder" in note.partition(" left out: ")[0]]
    if not reasons:
        pytest.skip("this machine has binder's tracepoints")
    assert refusal("explain", recorded.path, "--binder")[1].endswith(reasons[0])
    assert "--sources all" not in perfctl("explain", recorded.path).stdout
