"""The `resources` source, `mark`, and `profile looper`."""
import os
import sys

import pytest

from support.daemon import Daemon, wait_for
from support.paths import PERFD

CPUFREQ = "/sys/devices/system/cpu/cpufreq"
HUNGRY = """
import mmap, os, sys
print("ready", flush=True)
sys.stdin.readline()
memory = bytes(range(256)) * (256 << 10)
with open(sys.argv[1], "w+b", buffering=0) as file:
    file.write(memory[:4 << 20])
    os.fsync(file.fileno())
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    with mmap.mmap(file.fileno(), 0) as pages:
        pages.madvise(mmap.MADV_RANDOM)
        sum(pages[offset] for offset in range(0, 1 << 20, 4096))
del memory
spike = bytes(range(256)) * (384 << 10)
del spike
memory = bytes(range(256)) * (256 << 10)
os.nice(5)
print("done", flush=True)
sys.stdin.readline()
"""


def test_resources_and_the_stacks_that_fault(daemon, spawn, tmp_path):
    hungry = spawn(sys.executable, "-c", HUNGRY, tmp_path / "file", ready=True)
    session = daemon.begin("-p", hungry.pid, "--sources", "resources", "-e", "major-faults", "-c", 1)
    hungry.stdin.write("go\n")
    assert hungry.stdout.readline() == "done\n"
    assert daemon.json("stop", session)["sources"] == ["stacks", "resources"]
    report = daemon.pull(session).report()
    [process] = report["resources"]["processes"]
    assert process["resident_bytes"]["last"] - process["resident_bytes"]["first"] >= 64 << 20
    assert process["resident_bytes"]["max"] - process["resident_bytes"]["first"] >= 95 << 20
    assert process["written_bytes"] >= 4 << 20 and process["read_bytes"] >= 1 << 20
    assert process["major_faults"] == report["stacks"]["samples"] >= 256
    [thread] = report["resources"]["threads"]
    assert thread["priority"]["last"] == thread["priority"]["first"] + 5 and thread["voluntary_switches"] > 0


def test_marks_go_to_the_running_sessions_and_survive_a_crash(daemon, idle):
    assert "nothing was marked" in daemon.refusal("mark", "early")[1]
    both = [daemon.begin("-p", idle, "--sources", sources) for sources in ("stacks", "resources")]
    assert sorted(daemon.run("mark", "scroll \x1b[2J|1").stdout.split()) == sorted(both)
    assert [row["id"] for row in daemon.json("mark", "only one", "--session", both[1])] == both[1:]
    assert daemon.refusal("mark", "x" * 1025)[0] == "limit"
    sizes = [daemon.json("show", session)["bytes"] for session in both]
    wait_for(lambda: all(daemon.json("show", s)["bytes"] > size for s, size in zip(both, sizes)), "a chunk")
    daemon.kill()
    daemon.start()
    marks = [[mark["text"] for mark in daemon.pull(session).report()["markers"]["marks"]] for session in both]
    assert marks == [["scroll \x1b[2J|1"], ["scroll \x1b[2J|1", "only one"]]
    assert "\x1b" not in daemon.run("report", both[0]).stdout


def test_without_samples_a_session_follows_children_and_ends_with_the_last(daemon):
    recording = daemon.record("--sources", "resources", "--", "sh", "-c", "sleep 1.5; true")
    assert recording.session["reason"] == "target_exited"
    assert sorted(row["process"] for row in recording.report()["resources"]["processes"]) == ["sh", "sleep"]


def test_what_has_ended_has_no_later_resources_without_the_schedulers_events(daemon):
    script = ("import subprocess, threading, time\n"
              "worker = threading.Thread(target=subprocess.run, args=[['sleep', '1']])\n"
              "worker.start(); worker.join(); time.sleep(1.5)")
    recording = daemon.record("--sources", "resources", "--", sys.executable, "-c", script)
    whole = recording.report()
    late = recording.report("--from", f"{whole['duration_ns'] // 10**6 - 600}ms")
    assert [[len(report["resources"][rows]) for rows in ("processes", "threads")]
            for report in (whole, late)] == [[2, 3], [1, 1]]


def test_an_exec_from_another_thread_ends_that_thread_and_not_the_process(daemon):
    script = ("import os, threading, time\n"
              "threading.Timer(0.3, os.execvp, ['sleep', ['sleep', '1']]).start(); time.sleep(60)")
    report = daemon.record("--sources", "offcpu,resources", "--", sys.executable, "-c", script).report()
    assert [row["process"] for row in report["resources"]["processes"]] == ["sleep"]
    main, worker = sorted(report["scheduler"]["threads"], key=lambda row: row["tid"] != row["pid"])
    assert worker["cpu_ns"] < main["blocked_ns"] / 2


def test_a_command_that_ends_between_two_readings_has_its_faults(daemon):
    recording = daemon.record("--sources", "resources", "--", "true")
    assert recording.report()["resources"]["processes"][0]["minor_faults"] > 20


def test_a_source_that_cannot_run_is_an_error_only_if_it_was_named(daemon, idle):
    has_cpufreq = os.path.exists("/sys/devices/system/cpu/cpufreq/policy0")
    session = daemon.json("start", "-p", idle)
    assert session["sources"] == ["stacks", "cpufreq"][:1 + has_cpufreq]
    assert has_cpufreq != ("cpufreq was left out: this machine has no cpufreq driver" in session["notes"])
    assert has_cpufreq or daemon.refusal("start", "-p", idle, "--sources",
                                         "stacks,CPUFREQ")[0] == "unsupported"


@pytest.mark.skipif(not os.path.isdir(CPUFREQ), reason="this kernel has no cpufreq folder to stand in for")
def test_polled_frequencies_are_exported_with_those_never_used(folder, tmp_path, idle):
    policy = tmp_path / "cpufreq/policy0"
    (policy / "stats").mkdir(parents=True)
    for name, text in {"scaling_cur_freq": "900000", "related_cpus": "0 1",
                       "stats/time_in_state": "300000 5\n900000 7\n1500000 0"}.items():
        (policy / name).write_text(text + "\n")
    script = f'mount --bind {policy.parent} {CPUFREQ} && exec "$0" "$@"'
    with Daemon(folder, command=["unshare", "-m", "sh", "-c", script, PERFD]) as daemon:
        recording = daemon.record("--sources", "cpufreq", "-p", idle, "--duration", 0.3, "--segment", 0.1)
        exported = daemon.json("export", recording.path, "--format", "cpufreq")["cpufreq"]
    for cpu in "01":
        assert list(exported["weighted_time_in_cpufreq_state_by_cpu"][cpu].items()) == [
            ("300000", 0), ("900000", 1), ("1500000", 0)]


def test_profile_looper(daemon, spawn):
    loop = spawn(
        sys.executable, "-c", "import select\nprint('ready', flush=True)\nwith select.epoll() as events:\n"
        "    while not events.poll(0.01): sum(range(9999))", ready=True)
    session = daemon.run("profile", "looper", "start", loop.pid, "loop.perfd").stdout.strip()
    daemon.await_samples(session, 20)
    daemon.run("profile", "looper", "stop", loop.pid)
    assert {message["tid"]
            for message in daemon.json("report", "loop.perfd")["looper"]["messages"]} == {loop.pid}
