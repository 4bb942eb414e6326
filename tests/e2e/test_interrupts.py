"""A recording outlives a closed terminal, a key that bounces and a killed perfctl."""
import os
import pty
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.adb_perfctl import read_until
from support.daemon import AS_NOBODY, UNDER_SUDO, children_of, has_exited, status_field, wait_for
from support.perfctl import report


def deliver(pid, number):
    """Two signals that are pending at once would be one."""
    os.kill(pid, number)
    wait_for(lambda: has_exited(pid) or not int(status_field(pid, "ShdPnd"), 16), "the signal to be taken")


@pytest.fixture
def recording(folder, no_daemon, spawn, busy):
    """Starts a `record` with a private daemon, and returns the process and the daemon's pid."""
    def start(*command, **options):
        process = spawn(*no_daemon, *(command or ["record", "-o", "x"]), "-p", busy, cwd=folder,
                        stderr=subprocess.PIPE, **options)
        read_until(process.stderr, "counting" if command else "is recording")
        return process, children_of(process.pid)[0]
    return start


@pytest.mark.parametrize("target", ["-- sleep 600", f"-p {os.getpid()}"], ids=["command", "process"])
def test_closing_the_terminal_gives_the_file(folder, no_daemon, spawn, target):
    terminal, its_end = pty.openpty()
    shell = spawn("setsid", "--ctty", "bash", "--norc", "+o", "history", "-i", stdin=its_end, stdout=its_end,
                  stderr=its_end, cwd=folder)
    os.close(its_end)
    os.write(terminal, f"{shlex.join(map(str, no_daemon))} record -o x {target}\n".encode())
    shown = b""
    while b"recording: " not in shown:
        shown += os.read(terminal, 4096)
    [record] = children_of(shell.pid)
    os.close(terminal)
    wait_for(lambda: has_exited(record), "perfctl to end")
    assert [path.name for path in folder.iterdir()] == ["x"]
    assert report(folder / "x")["session"]["state"] == "done"


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_comes_twice_at_once_is_one(folder, recording, number):
    record, daemon = recording()
    os.kill(daemon, signal.SIGSTOP)
    deliver(record.pid, number)
    deliver(record.pid, number)
    os.kill(daemon, signal.SIGCONT)
    assert record.wait() == 0 and report(folder / "x")["session"]["reason"] == "stopped"


def test_ctrl_c_gets_out_of_a_hang_and_the_next_command_names_the_recording(folder, no_daemon, recording):
    def notes(*command):
        return subprocess.run([*no_daemon, *command], cwd=folder, capture_output=True, text=True).stderr

    record, daemon = recording()
    assert "without saving" not in notes("list")
    os.kill(daemon, signal.SIGSTOP)
    while record.poll() is None:
        record.send_signal(signal.SIGINT)
        time.sleep(0.1)
    os.kill(daemon, signal.SIGCONT)
    assert record.returncode == -signal.SIGINT
    wait_for(lambda: has_exited(daemon), "the daemon to exit")

    kept = Path(re.search(r"its recording is (\S+\.perfd)", notes("report"))[1])
    assert report(kept)["session"]["id"] == kept.stem
    assert str(kept) not in notes("list") and str(kept) in notes("record", "--", "true")
    subprocess.run(["rm", "-r", kept.parents[1]], check=True)
    assert "without saving" not in notes("record", "--", "true")
    assert sorted(path.name for path in folder.iterdir()) == ["profile.perfd", "profile.perfd.old"]


def test_the_file_is_saved_before_a_command_that_is_slow_to_end(folder, no_daemon, spawn):
    script = "trap 'ls x; exit' TERM; echo ready; while :; do sleep 0.05; done"
    record = spawn(*no_daemon, "record", "-o", "x", "--", "sh", "-c", script, cwd=folder, ready=True)
    record.send_signal(signal.SIGINT)
    assert record.stdout.read() == "x\n"


def test_a_pull_that_is_interrupted_leaves_no_half_file(daemon, folder, spawn):
    session = daemon.json("record", "-o", "/dev/null", "--", "true")["id"]
    (out := folder / "out").mkdir()
    # The signal comes as the file is synced, just before it would get its name.
    inject = ["strace", "-qq", "-o", folder / "calls", "-e", "inject=fsync:signal=HUP:when=1"]
    assert spawn(*inject, *daemon.arguments("pull", session), cwd=out).wait() == -signal.SIGHUP
    assert list(out.iterdir()) == []


def test_one_of_many_pulls_leaves_no_half_file_when_its_parent_goes(daemon, folder, spawn):
    session = daemon.json("record", "-o", "/dev/null", "--", "true")["id"]
    (out := folder / "out").mkdir()
    # The worker's first thread stays in fsync, just before the file would get its name.
    inject = ["strace", "-qq", "-o", folder / "calls", "-e", "inject=fsync:delay_enter=600s"]
    perfctl, *words = daemon.arguments("pull", session)
    tracer = spawn(*inject, perfctl, "for-device", "--", "perfctl", *words, cwd=out, stdin=subprocess.PIPE)
    wait_for(lambda: (folder / "calls").exists() and "fsync(" in (folder / "calls").read_text(), "the sync")
    assert len(list(out.iterdir())) == 1
    tracer.stdin.close()
    wait_for(lambda: not list(out.iterdir()), "the file to be deleted")


def test_a_recording_that_was_killed_under_sudo_is_named_to_the_user(folder, recording, public_programs):
    record, daemon = recording(env=os.environ | UNDER_SUDO)
    record.kill()
    wait_for(lambda: has_exited(daemon) and has_exited(record.pid), "both to exit")
    [kept] = folder.glob("perfd-*/recordings/*")
    done = subprocess.run([*AS_NOBODY, public_programs[1], "report"], env={"TMPDIR": folder}, cwd=folder,
                          capture_output=True, text=True)
    assert f"{kept}, and is root's" in done.stderr


def test_what_a_killed_stat_leaves_is_deleted_by_the_next(folder, no_daemon, recording):
    stat, daemon = recording("stat")
    stat.kill()
    wait_for(lambda: has_exited(daemon) and has_exited(stat.pid), "both to exit")
    assert list(folder.glob("perfd-*"))
    subprocess.run([*no_daemon, "stat", "--", "true"], capture_output=True, check=True)
    assert list(folder.iterdir()) == []


def test_a_daemon_whose_terminal_closes_ends_its_sessions_in_order(daemon, idle):
    session = daemon.begin("-p", idle)
    os.kill(daemon.pid, signal.SIGHUP)
    assert daemon.process.wait() == 0
    daemon.start()
    assert daemon.json("show", session)["reason"] == "daemon_stopped"
