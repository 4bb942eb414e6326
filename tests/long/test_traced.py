"""Perfetto's own recorder and perfd record the same planted messages, and `explain` must agree on both.

Debian has no traced_perf, so neither recording has stacks, and slices stand in for functions."""
import subprocess
import sysconfig

import pytest

from support.paths import PERFCTL, ROOT
from support.perfctl import report
from support.planted import LOOPER, own_times
from support.schedules import every_part, explain

UNPACKED = ROOT / "build" / "traced" / "usr"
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


@pytest.fixture
def start_perfetto(folder, spawn, with_tracefs):
    """Starts one of Perfetto's programs, on private sockets and the C library that it was built for, and
    waits for the byte by which it says that it is ready."""
    if not UNPACKED.exists():
        pytest.skip("Perfetto is not unpacked; `make long` does that")
    libraries = UNPACKED / "lib" / sysconfig.get_config_var("MULTIARCH")
    command = [*with_tracefs[:-1], "env", "TRACED_NOTIFY_FD=1", "TRACED_PROBES_NOTIFY_FD=1",
               *(f"PERFETTO_{side}_SOCK_NAME={folder / side}" for side in ("PRODUCER", "CONSUMER")),
               next(libraries.glob("ld-linux*")), "--library-path", f"{libraries}:{UNPACKED}/lib/perfetto"]

    def start(program, *arguments):
        process = spawn(*command, UNPACKED / program, *arguments)
        assert process.stdout.read(1) in ("1", "\0")
        return process
    return start


@pytest.fixture
def record_with_traced(folder, start_perfetto, with_tracefs, trace_buffer):
    """Returns the trace, and what the program printed."""
    before = {name: trace_buffer.read(name) for name in ("buffer_size_kb", "buffer_percent")}

    def record(config, program):
        trace, config_file = folder / "planted.pftrace", folder / "config"
        config_file.write_text(config)
        services = [start_perfetto("sbin/traced"), start_perfetto("sbin/traced_probes")]
        client = start_perfetto("bin/perfetto", "--txt", "-c", config_file, "-o", trace, "--notify-fd", 1)
        output = subprocess.check_output([*with_tracefs[:-1], *program], text=True, timeout=120)
        for process in (client, *reversed(services)):
            process.terminate()
            process.wait(timeout=60)
        return trace, output

    yield record
    for name, value in before.items():
        trace_buffer.write(name, value)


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
                                                                      record_with_traced):
    program, recording = [build(*LOOPER), "--slices", *MESSAGES], folder / "planted.perfd"
    output = subprocess.check_output([*with_tracefs[:-1], PERFCTL, "--local", "record", "--sources",
                                      "markers", "-o", recording, "--", *program], text=True, timeout=120)
    own = planted_findings(recording, output)
    assert {name: (cause, blamed) for name, (_, cause, _, blamed) in own.items()} == {
        "compute": ("running", set()), "sleep": ("blocked", set()), "lock": ("blocked", {"holder"}),
        "preempted": ("runnable", {"hog"})}

    trace, output = record_with_traced(CONFIGS[config], program)
    assert report(trace)["quality"]["problems"] == []
    assert planted_findings(trace, output) == own
