"""perfctl stat, top and events."""
import json
import os
import pty
import shutil
import subprocess
import termios

import pytest

from support.adb_perfctl import read_until
from support.daemon import AS_NOBODY, Daemon
from support.paths import PERFCTL
from support.rights import only_at_paranoia_2

HOSTILE = "\x1b]0;x\x07=1+1"
# On a line of input: CPU time, faults and sleeps, partly in a thread that is made only then.
WORK = """
import mmap, sys, threading, time
def work():
    memory = mmap.mmap(-1, 4096 * 3000)
    for page in range(3000):
        memory[page * 4096] = 1
    for _ in range(500):
        time.sleep(1e-4)
    until = time.thread_time() + 0.15
    while time.thread_time() < until:
        pass
print("ready", flush=True)
sys.stdin.readline()
thread = threading.Thread(target=work)
thread.start()
thread.join()
work()
"""


def by_event(document):
    return {row["event"]: row["count"] for row in document["counts"]}


def test_stat_agrees_with_perf_stat_on_the_same_run(daemon, spawn, folder):
    events = "task-clock,page-faults,context-switches"
    program = spawn("/usr/bin/python3", "-c", WORK, ready=True)
    # perf runs its command once its counters are on, and stops them at that command's end.
    perf = spawn("perf", "stat", "-x,", "-o", folder / "perf.csv", "-e", events, "-p", program.pid, "--",
                 "sh", "-c", "echo ready; read line", ready=True)
    stat = spawn(*daemon.arguments("stat", "--json", "-e", events, "-p", program.pid), stderr=subprocess.PIPE)
    read_until(stat.stderr, "counting process")
    program.communicate("\n")
    perf.communicate("\n")

    ours = by_event(json.loads(stat.communicate()[0]))
    rows = [line.split(",") for line in (folder / "perf.csv").read_text().splitlines() if "," in line]
    theirs = {event: float(count) * (1e6 if unit == "msec" else 1) for count, unit, event, *_ in rows}
    assert ours == pytest.approx(theirs, rel=0.02)
    assert ours["page-faults"] >= 6000 and ours["context-switches"] > 500
    assert daemon.json("list") == []


def test_intervals_of_each_thread_on_each_core_add_up_to_the_total(daemon, spawn, build):
    program = spawn(build("epoll_loop.c"), "--wait", "compute:150", "sleep:1x20", ready=True)
    stat = spawn(*daemon.arguments("stat", "--json", "-p", program.pid, "--per-thread", "--per-core",
                                   "-I", 20, "-e", "{task-clock,cs}"), stderr=subprocess.PIPE)
    read_until(stat.stderr, "counting process")
    program.communicate("\n")
    *intervals, total = map(json.loads, stat.stdout)

    def add_up(documents, event, thread):
        return sum(row["count"] for document in documents for row in document["counts"]
                   if (row["event"], row.get("thread")) == (event, thread))

    assert len(intervals) >= 2 and all(document["interval"] for document in intervals)
    assert not total["interval"]
    assert sum(document["elapsed_ns"] for document in intervals) == total["elapsed_ns"]
    for thread in "epoll_loop", "sender":
        assert add_up(intervals, "context-switches", thread) == add_up([total], "context-switches", thread)
        assert add_up([total], "context-switches", thread) >= 10
    assert add_up([total], "task-clock", "epoll_loop") > 140e6 > add_up([total], "task-clock", "sender")
    assert all(row["cpu"] in range(os.cpu_count()) and row["pid"] == program.pid and row["group"] == 0
               and not row["estimated"] for row in total["counts"])


def test_a_command_is_counted_by_a_private_daemon_and_keeps_its_output(folder):
    done = subprocess.run([PERFCTL, "--local", "stat", "--", "sh", "-c", "echo mine; exit 7"], text=True,
                          capture_output=True, env={**os.environ, "TMPDIR": folder})
    assert (done.returncode, done.stdout) == (0, "mine\n")
    assert "status 7" in done.stderr and " CPUs" in done.stderr and "page-faults" in done.stderr
    assert list(folder.iterdir()) == []


def test_threads_that_end_between_readings_have_the_names_that_they_took(daemon):
    document = json.loads(subprocess.check_output(daemon.arguments(
        "stat", "--json", "--per-thread", "-e", "task-clock", "--", "sleep", "0.8")))
    assert [row["thread"] for row in document["counts"]] == ["sleep"]


def test_the_whole_system_is_counted_on_each_core_with_its_rate(daemon):
    document = daemon.json("stat", "-a", "--per-core", "-e", "cpu-clock", "--duration", 0.2)
    assert [row["cpu"] for row in document["counts"]] == list(range(os.sysconf("SC_NPROCESSORS_ONLN")))
    for row in document["counts"]:
        assert row["rate"] == {"value": pytest.approx(row["count"] / document["elapsed_ns"]), "unit": "CPUs"}


def test_a_rate_is_by_running_time_and_not_by_the_clock(daemon):
    document = daemon.json("stat", "-e", "task-clock,page-faults", "--", "sleep", 0.3)
    cpu, faults = document["counts"]
    assert faults["rate"]["value"] == pytest.approx(faults["count"] / cpu["count"] * 1e9, rel=0.5)
    assert faults["rate"]["value"] > 3 * faults["count"] / document["elapsed_ns"] * 1e9


def test_what_cannot_be_counted_is_one_error(daemon, idle):
    for flags, status, words in [(["-e", "cyclez"], 1, "'cyclez' is not an event"),
                                 (["-e", "{cs,faults"], 2, "do not make groups"),
                                 (["-e", "{cs,{faults}}"], 2, "do not make groups"),
                                 (["-e", ",".join(["cs"] * 65)], 1, "limit of 64"),
                                 (["-I", "1"], 1, "from 10 ms"), (["-I", "0"], 2, "more than 0")]:
        assert words in daemon.refusal("stat", "-p", idle, *flags, status=status)[1]


@only_at_paranoia_2
def test_stat_and_events_keep_to_what_a_user_may_count(folder, spawn, public_programs):
    program = spawn(*AS_NOBODY, "sh", "-c", "echo ready; read line", ready=True)
    with Daemon(folder, command=[*AS_NOBODY, public_programs[0]]) as daemon:
        counts = by_event(daemon.json("stat", "-p", program.pid, "--duration", 0.05))
        assert counts["context-switches"] is None and counts["page-faults:u"] is not None
        assert daemon.refusal("stat", "-p", program.pid, "-e", "cs")[0] == "permission_denied"
        events = {event["name"]: event for event in daemon.json("events", "software", "--all")}
    assert events["context-switches"]["problem"] == "permission refused"
    assert events["page-faults"]["available"] and not events["page-faults"]["kernel"]


def test_events_lists_tracepoints_that_stat_can_count(folder, with_tracefs):
    with Daemon(folder, command=with_tracefs) as daemon:
        [event] = daemon.json("events", "SCHED:sched_process_exec")
        assert event["kind"] == "tracepoint"
        counted = daemon.json("stat", "-e", event["name"], "--", "sh", "-c", "/bin/true; /bin/true; exit")
        assert by_event(counted) == {event["name"]: 3}
        assert "task-clock" in daemon.run("events").stdout


def test_top_reports_on_a_window_that_moves(daemon, busy):
    lines = daemon.run("top", "--json", "-p", busy, "-n", 3, "--window", "0.5").stdout.splitlines()
    first, _, last = map(json.loads, lines)
    assert last["start_ns"] > first["start_ns"]
    assert "main" in {row["name"] for row in last["stacks"]["functions"]}
    assert daemon.json("list") == []


def test_top_on_a_terminal_takes_keys_keeps_names_as_text_and_restores_it(daemon, spawn, build, folder):
    program = spawn(shutil.copy(build("split.c"), folder / HOSTILE), 600)
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (20, 120))
    before = termios.tcgetattr(theirs)
    top = spawn(*daemon.arguments("top", "-p", program.pid), stdin=theirs, stdout=theirs, stderr=theirs)
    shown = b""
    for awaited, key in (b"Function", b"t"), (b"TID", b"q"), (b"\x1b[?1049l", b""):
        while awaited not in shown:
            shown += os.read(ours, 65536)
        os.write(ours, key)
    assert top.wait(60) == 0
    assert termios.tcgetattr(theirs) == before
    assert rb"\x1b]0;x\x07=1+1" in shown and b"\x1b]" not in shown and b"\x07" not in shown
    os.close(ours)
    os.close(theirs)
