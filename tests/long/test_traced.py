"""Perfetto's own recorder and perfd record the same planted messages, and `explain` must agree on both.

Debian has no traced_perf, so neither recording has stacks, and slices stand in for functions."""
import subprocess

import pytest

from support.paths import PERFCTL
from support.perfctl import report
from support.planted import LOOPER, own_times
from support.schedules import every_part, explain

MESSAGES = ["compute:300", "sleep:500", "lock:200", "preempted:100"]
CONFIG = """
buffers { size_kb: 65536 }
data_sources { config {
    name: "linux.process_stats"
    process_stats_config { scan_all_processes_on_start: true }
} }
data_sources { config {
    name: "linux.ftrace"
    ftrace_config {
        ftrace_events: "ftrace/print"
        ftrace_events: "sched/sched_switch"
        ftrace_events: "sched/sched_waking"
        ftrace_events: "sched/sched_wakeup_new"
        ftrace_events: "sched/sched_process_exit"
        ftrace_events: "task/task_newtask"
        ftrace_events: "task/task_rename"
        compact_sched { enabled: %s }
    }
} }
"""
CONFIGS = {
    "compact": CONFIG % "true",
    "compressed": CONFIG % "false" + "compression_type: COMPRESSION_TYPE_DEFLATE",
    "streamed": CONFIG % "true" + "write_into_file: true file_write_period_ms: 200 flush_period_ms: 200",
}


def planted_findings(path, output):
    """For each message, the finding that is about what was planted, and the threads that it blames. On a busy
    machine any message may be preempted too, and `explain` is right to say so."""
    pid = next(thread["pid"] for thread in report(path)["scheduler"]["threads"]
               if thread["thread"] == "holder")
    result = explain(path, "-p", str(pid), "--limit", "0")
    found = {}
    for message in own_times(output):
        name = message["kind"]
        (place, span), = (each for each in enumerate(result["spans"]) if each[1]["name"] == name)
        assert span["wall_ns"] == pytest.approx(message["wall_ns"], rel=0.05)
        finding = next(finding for finding in result["findings"] if finding["spans"][0]["span"] == place
                       and (finding["cause"] == "runnable") == (name == "preempted"))
        blamed = {part.get("thread") for part in every_part(finding)} & {"holder", "hog"}
        found[name] = finding["kind"], finding["cause"], finding["text"].partition(f"'{name}'")[0], blamed
    return found


@pytest.mark.parametrize("config", CONFIGS)
def test_a_trace_from_traced_has_the_findings_of_perfds_own_recording(config, folder, build, with_tracefs,
                                                                      perfetto):
    program, recording = [build(*LOOPER), "--slices", *MESSAGES], folder / "planted.perfd"
    output = subprocess.check_output([*with_tracefs[:-1], PERFCTL, "--local", "record", "--sources",
                                      "markers", "-o", recording, "--", *program], text=True, timeout=120)
    own = planted_findings(recording, output)
    assert {name: (cause, blamed) for name, (_, cause, _, blamed) in own.items()} == {
        "compute": ("running", set()), "sleep": ("blocked", set()), "lock": ("blocked", {"holder"}),
        "preempted": ("runnable", {"hog"})}

    trace = folder / "planted.pftrace"
    with perfetto.recording(CONFIGS[config], trace):
        output = subprocess.check_output([*with_tracefs[:-1], *program], text=True, timeout=120)
    assert report(trace)["quality"]["problems"] == []
    assert planted_findings(trace, output) == own
