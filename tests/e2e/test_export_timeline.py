"""The exports that hold more than samples: cpufreq, csv and art-trace."""
import csv
import json
import re
import subprocess
from collections import Counter

import pytest

from support.perfctl import perfctl, refusal, report
from support.protos import recording_pb2 as pb
from support.recordings import CPU_CLOCK, MS, Stream, Thread, write_recording

HOSTILE = '=1+1,"\x1b[2J\t\n'
APP = Thread("@app")
SERVER = Thread("server", 200, 200, "server")


@pytest.fixture
def recording(tmp_path):
    stacks = Stream(1, (CPU_CLOCK, {"name": "off-cpu", "unit": "ns", "off_cpu": True, "position": 1}))
    stacks.at(10).add(["main", "draw"], 7, APP).add(["main", "-x"], 3, APP).add("main read", 1, APP, 10 * MS,
                                                                                1)
    trace = Stream(2, (), "looper binder cpufreq markers scheduler resources")
    trace.thread(APP).thread(SERVER, pb.TARGET_SCOPE_NONE).row("frequency", 0, 0, 300000).row("switch", 0,
                                                                                              100)
    for start, end, name in (10, 40, "draw frame"), (50, 55, HOSTILE), (60, 70, "draw frame"):
        trace.at(start).row("poll_exit", 100).row("slice_begin", 100, 100, name)
        trace.at(end).row("slice_end", 100).row("poll_enter", 100)
    trace.at(19).row("binder_send", 100, 1, 200, 0, 0, 0, 7).at(20).row("switch", 100, 200, 1)
    trace.at(21).row("binder_receive", 200, 1).at(25).row("frequency", 0, 0, 1500000)
    trace.at(29).row("binder_send", 200, 2, 100, 100, 1).row("wake", 200, 100).at(30).row("switch", 200, 100,
                                                                                          1)
    trace.row("binder_receive", 100, 2).row("counter", 100, 100, 4, "queue").row("mark", 0, "tapped")
    trace.row("resource", 100, pb.RESOURCE_RESIDENT_BYTES, 4096).row("async_begin", 100, 100, 1, "load")
    trace.at(80).row("async_end", 100, 100, 1, "load").gap(5, "binder")
    return write_recording(tmp_path / "a.perfd", stacks, trace.at(100))


def test_cpufreq_is_fplutils_file(recording):
    text = perfctl("export", recording, "--format", "cpufreq").stdout
    others = [str(cpu) for cpu in range(1, 8)]
    expected = {"weighted_average_cpufreq_by_cpu": {"0": 1200000.0, **dict.fromkeys(others, 0.0)},
                "weighted_time_in_cpufreq_state_by_cpu": {"0": {"300000": 0.25, "1500000": 0.75},
                                                          **dict.fromkeys(others, {})}}
    assert text == json.dumps(expected, indent=2)
    assert json.loads(perfctl("export", recording, "--format", "cpufreq",
                              "--json").stdout)["cpufreq"] == expected


@pytest.mark.parametrize("name, source", [("cpufreq", "cpufreq"), ("art-trace", "looper")])
def test_an_export_of_what_was_not_recorded_is_refused(tmp_path, name, source):
    path = write_recording(tmp_path / "a", Stream().add("main"))
    assert f"record the source {source}" in refusal("export", path, "--format", name, "-o",
                                                    tmp_path / "out")[1]
    assert not (tmp_path / "out").exists()


def test_csv_has_a_row_for_each_sample_message_call_and_slice(recording):
    text = perfctl("export", recording, "--format", "csv").stdout
    rows = list(csv.DictReader(text.splitlines()))
    assert Counter((row["kind"], row["name"]) for row in rows) == {
        ("sample", "draw"): 7, ("sample", "'-x"): 3, ("message", "draw frame"): 2,
        ("message", "'=1+1,\"\\x1b[2J\\x09\\x0a"): 1, ("call", ""): 1, ("slice", "draw frame"): 2,
        ("slice", "'=1+1,\"\\x1b[2J\\x09\\x0a"): 1}
    assert all(len(row) == len(rows[0]) and None not in row.values() and row["thread"] == "'@app"
               for row in rows)
    assert rows[0]["stack"] == "draw < main"
    assert [int(rows[10][key]) / MS for key in ("wall_ns", "cpu_ns", "runnable_ns", "blocked_ns")] == [30, 20,
                                                                                                       1, 9]
    assert [rows[13][key] for key in ("server", "code", "service_ns", "bytes")] == ["server", "7",
                                                                                    str(8 * MS), ""]
    assert [int(rows[14][key]) / MS for key in ("wall_ns", "self_ns", "cpu_ns", "depth")] == [30, 30, 20, 0]


def test_dmtracedump_reads_the_messages(recording, tmp_path):
    perfctl("export", recording, "--format", "art-trace", "-o", tmp_path / "a.trace")
    text = subprocess.run(["dmtracedump", "-o", tmp_path / "a.trace"], capture_output=True, text=True,
                          check=True)
    calls = re.findall(r"^ *1 (ent|xit) +(\d+)\W+EventQueue\.(.*) \(\)V", text.stdout, re.MULTILINE)
    # The clock that it shows is the thread's CPU time.
    assert [(action, int(us)) for action, us, _ in calls] == [
        ("ent", 0), ("xit", 20000), ("ent", 20000), ("xit", 25000), ("ent", 25000), ("xit", 35000)]
    assert [name for _, _, name in calls[::2]] == ["draw frame", '=1+1,"\\x1b[2J\\x09\\x0a', "draw frame"]
    profile = subprocess.run(["dmtracedump", tmp_path / "a.trace"], capture_output=True, text=True,
                             check=True)
    assert re.search(r"^ +30000 .*EventQueue\.draw frame", profile.stdout.split("Exclusive")[1], re.MULTILINE)


def test_the_method_trace_reads_back_as_the_messages(recording, tmp_path):
    perfctl("export", recording, "--format", "art-trace", "-o", tmp_path / "a.trace")
    messages = [row for row in csv.DictReader(perfctl("export", recording, "--format",
                                                      "csv").stdout.splitlines())
                if (row["kind"], row["name"]) == ("message", "draw frame")]
    for flags, expected in [(["--time", "cpu"], sum(int(row["cpu_ns"]) for row in messages)),
                            (["--time", "wall"], sum(int(row["wall_ns"]) for row in messages)),
                            (["-e", "calls"], 2)]:
        first = report(tmp_path / "a.trace", *flags)["stacks"]["functions"][0]
        assert (first["name"], first["self_weight"]) == ("EventQueue.draw frame", expected)
