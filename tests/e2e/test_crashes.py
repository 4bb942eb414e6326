"""Kills, a full disk and other ends that nobody asked for. What was recorded must be kept."""
import contextlib
import os
import shutil
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest

from support.daemon import Daemon, has_exited, wait_for
from support.paths import PERFD
from support.recordings import read_chunks


def catalogue(daemon):
    return contextlib.closing(sqlite3.connect(daemon.state_dir / "catalog.db", isolation_level=None))


def recording_of(daemon, session):
    return daemon.state_dir / "recordings" / f"{session}.perfd"


@pytest.mark.parametrize("victims", ["daemon", "recorder", "both"])
def test_a_kill_keeps_what_was_recorded_with_its_names(daemon, busy, victims):
    session = daemon.begin("-p", busy)
    seen = daemon.await_samples(session, more_than=daemon.await_samples(session)["samples"])["samples"]
    [recorder] = daemon.recorders()
    if victims == "both":
        os.kill(daemon.pid, signal.SIGSTOP)
    if victims != "daemon":
        os.kill(recorder, signal.SIGKILL)
    if victims != "recorder":
        daemon.kill()
        wait_for(lambda: has_exited(recorder), "the recorder to exit")
        daemon.start()

    ended = daemon.json("wait", session, status=1)
    assert (ended["state"], ended["reason"]) == (
        "interrupted", "recorder_died" if victims == "recorder" else "daemon_died")
    recording = daemon.pull(session)
    report = recording.report()
    assert report["stacks"]["samples"] == ended["samples"] >= seen
    assert recording.share("main", "one_round") >= 0.95
    assert any("interrupted" in problem for problem in report["quality"]["problems"])


def test_sigterm_ends_sessions_in_order(daemon, busy, spawn):
    session = daemon.begin("-p", busy)
    waiter = daemon.connect()
    waiter.send(wait={"id": session})
    daemon.await_samples(session)
    recorders = daemon.recorders()
    daemon.close()
    told = waiter.receive().session
    assert told.reason == "daemon_stopped" and all(map(has_exited, recorders)) and not daemon.socket.exists()
    daemon.start()
    assert daemon.pull(session).report()["stacks"]["samples"] == told.samples > 0


def test_a_killed_client_changes_nothing(daemon, folder, busy, spawn):
    record = spawn(*daemon.arguments("record", "-p", busy), cwd=folder)
    [session] = wait_for(lambda: daemon.json("list"), "the session")
    record.kill()
    record.wait()
    daemon.await_samples(session["id"], more_than=daemon.json("show", session["id"])["samples"])
    assert daemon.json("stop", session["id"])["state"] == "done"
    assert list(folder.glob("profile*")) == []


def test_record_says_where_its_recording_is_when_the_daemon_dies(daemon, folder, busy, spawn):
    record = spawn(*daemon.arguments("record", "-p", busy), cwd=folder, stderr=subprocess.PIPE)
    [session] = wait_for(lambda: daemon.json("list"), "the session")
    daemon.await_samples(session["id"])
    daemon.kill()
    assert f"perfctl pull {session['id']}" in record.stderr.read() and record.wait() == 3


@pytest.mark.parametrize("left", ["half a chunk", "zeros", "nothing", "no file"])
def test_whatever_a_power_cut_leaves_is_repaired(daemon, busy, left):
    session = daemon.begin("-p", busy)
    daemon.await_samples(session)
    daemon.kill()
    path = recording_of(daemon, session)
    chunks, whole = read_chunks(path), path.read_bytes()
    path.write_bytes({
        "half a chunk": whole + chunks[-1].raw[:100],
        "zeros": whole + bytes(5000)
    }.get(left, b""))
    if left == "no file":
        path.unlink()
    daemon.start()
    recording = daemon.pull(session)
    expected = sum(chunk.samples for chunk in chunks) if left in ("half a chunk", "zeros") else 0
    assert recording.session["state"] == "interrupted" and recording.session["samples"] == expected
    assert read_chunks(recording.path)[-1].payload.closing.reason == "daemon_died"


def test_a_crash_between_the_closing_chunk_and_the_catalogue_keeps_the_true_end(daemon, busy):
    session = daemon.begin("-p", busy)
    with catalogue(daemon) as database:
        [running] = database.execute("SELECT state, session FROM sessions")
        stopped = daemon.json("stop", session)
        daemon.kill()
        database.execute("UPDATE sessions SET state = ?, session = ?", running)
    daemon.start()
    repaired = daemon.json("show", session)
    assert [repaired[key] for key in ("state", "reason", "samples", "bytes")] == [
        stopped[key] for key in ("state", "reason", "samples", "bytes")]


def test_a_crash_in_the_middle_of_a_removal_is_finished_at_the_next_start(daemon):
    doomed, kept = (daemon.record("--", "true").session["id"] for _ in range(2))
    daemon.kill()
    recording_of(daemon, doomed).rename(daemon.state_dir / "trash" / doomed)
    foreign = daemon.state_dir / "trash/notes.txt"
    foreign.touch()
    daemon.start()
    assert [session["id"] for session in daemon.json("list")] == [kept]
    assert sorted(daemon.state_dir.glob("*/*")) == [recording_of(daemon, kept), foreign]


def test_a_full_disk_ends_sessions_with_that_reason_and_keeps_their_data(folder, busy, spawn):
    disk = folder / "disk"
    disk.mkdir()
    holder = spawn("unshare", "-m", "sh", "-c",
                   f"mount -t tmpfs -o size=2m none {disk}; echo ready; exec cat", ready=True)
    filler = Path(f"/proc/{holder.pid}/root{disk}/filler")
    with Daemon(folder, state_dir=disk / "state", command=["nsenter", "-m", "-t",
                                                           str(holder.pid), PERFD]) as daemon:
        sessions = [daemon.begin("-p", busy, "-e", "cpu-clock", "-F", 4000) for _ in range(2)]
        seen = [daemon.await_samples(session)["samples"] for session in sessions]
        with pytest.raises(OSError), filler.open("wb", buffering=0) as file:
            shutil.copyfileobj(open("/dev/zero", "rb"), file, 4096)

        for restart in (False, True):
            if restart:
                daemon.kill()
                daemon.start()
            for session, samples in zip(sessions, seen):
                ended = daemon.json("wait", session, status=1)
                assert (ended["state"], ended["reason"]) == ("failed", "disk_full")
                recording = daemon.pull(session)
                assert recording.report()["stacks"]["samples"] == ended["samples"] >= samples
                assert read_chunks(recording.path)[-1].payload.closing.reason == "disk_full"
        assert daemon.refusal("start", "-p", busy)[0] == "disk_full"
        daemon.run("rm", sessions[0])
        filler.unlink()
        assert daemon.record("-p", busy, "--duration", 0.1).session["state"] == "done"


def test_a_daemon_that_does_not_read_costs_counted_samples_and_not_the_session(
        folder, build, spawn, with_tracefs):
    calls = 3_000_000
    with Daemon(folder, command=with_tracefs) as daemon:
        target = spawn("sh", "-c", f"read go; exec {build('scenes.c')} syscalls {calls}")
        session = daemon.begin("-p", target.pid, "-e", "syscalls:sys_enter_getppid", "--call-graph", "none",
                               "--buffer-size", "32M")
        os.kill(daemon.pid, signal.SIGSTOP)
        target.stdin.write("\n")
        target.wait()
        os.kill(daemon.pid, signal.SIGCONT)
        recording = daemon.finish(session)
        assert recording.session["samples"] + recording.session["lost"] == calls
        assert recording.report()["quality"]["losses"]["slow_writer"] > 0


def test_a_recorder_that_hangs_is_killed_and_its_data_kept(daemon, busy):
    session = daemon.begin("-p", busy)
    daemon.await_samples(session)
    [recorder] = daemon.recorders()
    os.kill(recorder, signal.SIGSTOP)
    stopped = daemon.json("stop", session)
    assert (stopped["state"], stopped["reason"]) == ("interrupted",
                                                     "recorder_stuck") and stopped["samples"] > 0
    wait_for(lambda: has_exited(recorder), "the recorder to go")


def refusal_to_start(socket, state_dir):
    done = subprocess.run([PERFD, "--socket", socket, "--state-dir", state_dir], capture_output=True,
                          text=True, timeout=60)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
    return done.stderr


def test_one_daemon_has_a_state_directory_and_a_socket(daemon, folder, idle):
    session = daemon.begin("-p", idle)
    assert f"already using the state directory {daemon.state_dir}" in refusal_to_start(
        folder / "other", daemon.state_dir)
    assert f"{daemon.socket} is already in use" in refusal_to_start(daemon.socket, folder / "other-state")
    assert daemon.json("show", session)["state"] == "running"


@pytest.mark.parametrize("problem, words", [("newer", "has version 99"), ("garbage", "not a database")])
def test_a_catalogue_that_cannot_be_used_is_refused_untouched(daemon, problem, words):
    daemon.close()
    path = daemon.state_dir / "catalog.db"
    if problem == "newer":
        with catalogue(daemon) as database:
            database.execute("PRAGMA user_version = 99")
    else:
        path.write_text("not SQLite at all\n" * 100)
    before = path.read_bytes()
    message = refusal_to_start(daemon.socket, daemon.state_dir)
    assert str(path) in message and words in message and path.read_bytes() == before


def test_an_idle_daemon_never_wakes(daemon):
    daemon.record("--", "true")

    def switches():
        return [line for task in Path(f"/proc/{daemon.pid}/task").iterdir()
                for line in (task / "status").read_text().splitlines() if "ctxt_switches" in line]

    def sleeps_for_a_while():
        before = switches()
        time.sleep(1.1)
        return switches() == before

    wait_for(sleeps_for_a_while, "the daemon to be still")


def test_a_failed_start_whose_row_cannot_be_deleted_is_not_left_running(daemon, idle):
    with contextlib.closing(sqlite3.connect(daemon.state_dir / "catalog.db")) as catalogue:
        catalogue.execute("CREATE TRIGGER stuck BEFORE DELETE ON sessions BEGIN SELECT RAISE(FAIL, 'x'); END")
    (daemon.state_dir / "recordings").rmdir()
    code, message = daemon.refusal("start", "-p", idle)
    [session] = daemon.json("list")
    assert (session["state"], session["reason"], session["bytes"]) == ("failed", code, 0)
    assert session["message"] in message
    assert daemon.json("wait", session["id"], status=1)["state"] == "failed"
