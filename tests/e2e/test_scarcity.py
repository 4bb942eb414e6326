"""Descriptors, locked memory and pids that run out, and a recorder that must not be held up."""
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.daemon import Daemon, wait_for
from support.paths import PERFCTL, PERFD, SANITIZED
from support.perfctl import report
from support.rights import only_at_paranoia_2
from support.storm import pull_whole
from support.tracing import read_rows

MANY_THREADS = """import threading, time
for _ in range(60):
    threading.Thread(target=time.sleep, args=[600]).start()
print("ready", flush=True)"""


def test_a_low_soft_limit_on_descriptors_is_raised(folder, spawn):
    target = spawn("/usr/bin/python3", "-c", MANY_THREADS, ready=True).pid
    with Daemon(folder, command=["prlimit", "--nofile=40:", PERFD]) as daemon:
        daemon.begin("-p", target, "--sources", "stacks")
        [recorder] = daemon.recorders()
        assert len(list(Path(f"/proc/{recorder}/fd").iterdir())) > 120


@pytest.mark.parametrize("command", [("record", "-e", "cpu-clock"), ("stat", "-e", "task-clock,faults")])
def test_the_need_for_descriptors_is_worked_out_first_and_is_enough(folder, spawn, command):
    target = spawn("/usr/bin/python3", "-c", MANY_THREADS + "\nwhile True: pass", ready=True).pid
    arguments = [*command, "-p", target, "--duration", 0.3]
    with Daemon(folder, command=["prlimit", "--nofile=64", PERFD]) as daemon:
        code, message = daemon.refusal(*arguments)
    needed = re.search(rf"{target} needs (\d+) descriptors, \d+ for each thread of 61, .* is 64;", message)
    assert code == "limit" and needed, message
    with Daemon(folder, command=["prlimit", f"--nofile={needed[1]}", PERFD]) as daemon:
        result = daemon.json(*arguments)
        assert "open files" not in json.dumps(result)
        assert [session["reason"] for session in daemon.json("list")] in ([], ["duration"])
        if command[0] == "record":
            assert "_PyEval_EvalFrameDefault" in daemon.run("report", result["file"]).stdout


def test_a_daemon_without_descriptors_says_so_and_keeps_its_sessions(folder, idle):
    spec = {"pids": [idle], "sources": ["resources"]}
    with Daemon(folder, command=["prlimit", "--nofile=48", PERFD]) as daemon:
        client = daemon.connect()
        running = [client.call(start=spec).session.id for _ in range(2)]
        crowd = [daemon.connect(greet=False) for _ in range(48)]
        wait_for(lambda: "cannot accept a client: Too many open files" in daemon.log.read_text(), "the limit")
        refusal = client.call(start=spec).error
        assert refusal.code == "limit" and "Too many open files" in refusal.message
        stopped = client.call(stop={"id": running[0]}).session
        assert stopped.reason == "stopped"

        for connection in crowd:
            connection.close()
        pull_whole(daemon.connect(), stopped, folder / "pulled")
        assert [session["id"] for session in daemon.json("list", "--active")] == running[1:]
        assert client.call(start=spec).session.id


@only_at_paranoia_2
def test_sessions_share_a_users_locked_memory_until_it_is_used_up(folder, public_programs, spawn):
    # The kernel's allowance is for each user, so no other test may have this one.
    uid = 1_000_000 + os.getpid()
    as_user = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
    target = spawn(*as_user, "sh", "-c", "echo ready; exec sleep 600", ready=True).pid
    spec = {"pids": [target], "sources": ["stacks"], "buffer_bytes": 64 << 20}
    with Daemon(folder, command=["prlimit", "--memlock=0", *as_user, public_programs[0]]) as daemon:
        client, sessions = daemon.connect(), []
        while not (reply := client.call(start=spec)).error.code:
            sessions.append(reply.session)
        assert reply.error.code == "limit" and "locked memory is used up" in reply.error.message
        assert sessions and all("KiB, not 65536" in " ".join(session.notes) for session in sessions)
        assert all(client.call(stop={"id": session.id}).session.reason == "stopped" for session in sessions)
        wait_for(lambda: client.call(start=spec).session.id, "the memory to come back")


def in_own_pid_namespace(folder, script, **programs):
    """`again PID` gives the next process that pid."""
    helpers = "again() { echo $(($1 - 1)) >/proc/sys/kernel/ns_last_pid; }\n"
    (folder / "helpers").write_text(helpers)
    variables = {"PATH": os.environ["PATH"], "TMPDIR": folder, "perfctl": PERFCTL, "perfd": PERFD}
    unshare = ["unshare", "--pid", "--kill-child", "--mount-proc", "--net"]
    subprocess.run([*unshare, "sh", "-ec", helpers + script], cwd=folder, check=True, timeout=120,
                   env={**variables, **programs})


def test_a_pid_that_is_used_again_has_its_new_programs_names(folder, build):
    # Both programs are at the same address, so stale mappings would give plausible wrong names.
    in_own_pid_namespace(folder, """
        $perfctl --local record -e cpu-clock -o out -- sh -ec '
            . ./helpers; again 500; $first 0.2; again 500; $second threads; true'
        """, first=build("split.c", "-no-pie"), second=build("scenes.c", "-no-pie"))
    for function, thread in (("sixty", "split"), ("heavy_work", "heavy")):
        threads = report(folder / "out", "--function", function)["stacks"]["threads"]
        assert [(row["pid"], row["name"]) for row in threads] == [(500, thread)]


def test_a_stranger_that_gets_a_targets_pid_is_not_recorded(folder, build):
    in_own_pid_namespace(folder, """
        $perfd --socket socket --state-dir state & daemon=$!
        until $perfctl --socket socket status; do sleep 0.05; done
        sleep 600 & lasting=$!
        again 500; sleep 600 &
        id=$($perfctl --socket socket start -p $lasting,500 --sources stacks,resources)
        # The recorders hear of the exit only when the pid is the stranger's.
        recorders=$(cat /proc/$daemon/task/*/children)
        kill -STOP $recorders
        kill $!; wait $! || true
        $perfctl --socket socket mark gone
        sleep 0.03
        again 500; sh -c "$stranger 0.4; :" & test $! = 500
        kill -CONT $recorders; wait $!
        $perfctl --socket socket --json stop $id >session
        $perfctl --socket socket pull $id -o out
        """, stranger=build("split.c"))
    assert json.loads((folder / "session").read_text())["reason"] == "stopped"
    text = json.dumps(report(folder / "out"))
    assert '"sleep"' in text and '"split"' not in text and "sixty" not in text
    [gone] = read_rows(folder / "out", "mark")
    assert max(row.time_ns for row in read_rows(folder / "out", "resource") if row.tid == 500) < gone.time_ns


@pytest.fixture
def real_time():
    if subprocess.run(["chrt", "--fifo", "1", "true"]).returncode != 0:
        pytest.skip("this machine allows no real-time thread")


def test_the_draining_thread_leaves_the_targets_cpu_and_stays_free_to_move(daemon, busy, real_time):
    allowed = os.sched_getaffinity(0)
    if len(allowed) < 2:
        pytest.skip("this machine has one CPU")
    shared = min(allowed)
    os.sched_setaffinity(busy, {shared})
    daemon.begin("-p", busy, "--sources", "stacks")
    [recorder] = daemon.recorders()

    def last_cpu():
        return int(Path(f"/proc/{recorder}/stat").read_text().split()[38])

    def is_put_beside_the_target():
        os.sched_setaffinity(recorder, {shared})
        return last_cpu() == shared

    wait_for(lambda: os.sched_getscheduler(recorder) == os.SCHED_FIFO, "its priority")
    for _ in range(3):
        wait_for(is_put_beside_the_target, "it to wake there")
        os.sched_setaffinity(recorder, allowed)
        wait_for(lambda: last_cpu() != shared and os.sched_getaffinity(recorder) == allowed, "it to move")


def test_the_draining_thread_alone_runs_in_real_time_and_the_daemon_keeps_up(daemon, idle, real_time):
    daemon.begin("-p", idle, "--sources", "stacks")
    [recorder] = daemon.recorders()
    wait_for(lambda: os.sched_getscheduler(recorder) == os.SCHED_FIFO, "its priority")
    others = {int(task.name) for task in Path(f"/proc/{recorder}/task").iterdir()} - {recorder}
    assert {(os.sched_getscheduler(tid), os.getpriority(os.PRIO_PROCESS, tid)) for tid in others} == {
        (os.SCHED_OTHER, -20)}
    assert os.getpriority(os.PRIO_PROCESS, daemon.pid) == -20


@pytest.mark.skipif(SANITIZED, reason="the leak check does not work under strace")
def test_the_draining_thread_opens_no_binary(folder, busy):
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=openat", "-o", folder / "opened"]
    with Daemon(folder, command=[*strace, PERFD]) as daemon:
        session = daemon.begin("-p", busy, "--sources", "stacks")
        [recorder] = daemon.recorders()
        daemon.await_samples(session)
    openers = re.findall(r'^(\d+) +openat\(.*(?:/map_files/|/split")', (folder / "opened").read_text(), re.M)
    assert openers and str(recorder) not in openers


def test_an_event_for_user_code_alone_does_not_cost_the_waits(daemon):
    recording = daemon.record("-e", "cpu-clock:u", "--sources", "stacks,offcpu", "--", "sh", "-c",
                              "sleep 0.05; sleep 0.05; true")
    stacks = recording.stacks("--event", "off-cpu")
    assert any("nanosleep" in frame for stack in stacks for frame in stack["frames"])
