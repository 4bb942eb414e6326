"""Sessions that the daemon starts by itself."""
import contextlib
import os
import shutil
import signal
import socket
import sqlite3
import time
from pathlib import Path

import pytest

from support.daemon import Daemon, status_field, wait_for
from support.paths import PERFD


def runs_of(daemon, name):
    return daemon.json("list", "--label", f"schedule={name}", "--limit", 0)


def await_runs(daemon, name, count):
    """Returns the runs once there are that many, and all have ended."""
    def ended():
        runs = runs_of(daemon, name)
        return len(runs) >= count and all(run["reason"] for run in runs) and runs
    return wait_for(ended, f"{count} runs")


def add(daemon, *flags):
    return daemon.run("schedule", "add", *flags).stdout.strip()


def test_a_schedule_runs_its_count_exactly_through_kills(daemon, idle):
    name = add(daemon, "--every", 0.4, "--count", 8, "--duration", 0.05, "-p", idle, "--label", "build=7")
    for seen in (1, 3):
        wait_for(lambda: len(runs_of(daemon, name)) >= seen, "a run")
        daemon.kill()
        daemon.start()
    runs = await_runs(daemon, name, 8)
    assert [run["labels"] for run in runs] == [{
        "build": "7",
        "schedule": name,
        "run": str(n + 1)
    } for n in range(8)]
    assert "duration" in {run["reason"] for run in runs}
    [schedule] = wait_for(lambda: [row for row in daemon.json("schedule", "list") if row["finished"]],
                          "the end")
    assert (schedule["runs"], schedule["next_unix_ns"], daemon.json("status")["schedules"]) == (8, 0, 0)
    assert "8 of 8  finished" in daemon.run("schedule", "list").stdout


def test_missed_runs_are_listed_and_not_made_up(daemon, idle):
    name = add(daemon, "--every", 0.1, "--duration", 0.01, "-p", idle)
    os.kill(daemon.pid, signal.SIGSTOP)
    wait_for(lambda: status_field(daemon.pid, "State") == "T", "perfd to stop")
    stopped_ns = time.time_ns()
    time.sleep(0.8)
    woken_ns = time.time_ns()
    os.kill(daemon.pid, signal.SIGCONT)
    wait_for(lambda: any(run["started_unix_ns"] > woken_ns for run in runs_of(daemon, name)), "a later run")
    daemon.run("schedule", "rm", name)
    runs = runs_of(daemon, name)
    assert [run["labels"]["run"] for run in runs] == [str(n + 1) for n in range(len(runs))]
    # A missed run is dated when it was due.
    missed = [run for run in runs if stopped_ns < run["started_unix_ns"] < woken_ns]
    assert {(run["state"], run["reason"], run["bytes"]) for run in missed} == {("failed", "missed", 0)}
    assert len(missed) >= 6
    code, message = daemon.refusal("pull", missed[0]["id"], "-o", "none.perfd")
    assert code == "not_found" and "has no recording" in message


def test_a_kill_just_after_a_long_absence_lists_no_missed_run_twice(daemon):
    def change_catalogue(statement, *values):
        with contextlib.closing(sqlite3.connect(daemon.state_dir / "catalog.db")) as catalogue, catalogue:
            catalogue.execute(statement, values)

    name = add(daemon, "--at", "2099-01-01", "--every", "1h", "--count", 150, "-a")
    daemon.kill()
    # A progress with the seed 1 and nothing else: its first run was due in 1970, in another boot.
    change_catalogue("UPDATE schedules SET progress = ?", b"\x08\x01")
    # This holds the catalogue at the moment after the first session, for the kill to find it there.
    change_catalogue("CREATE TRIGGER hold BEFORE INSERT ON schedules WHEN EXISTS (SELECT 1 FROM sessions) "
                     "BEGIN SELECT RAISE(ABORT, 'held by the test'); END")
    daemon.start()
    wait_for(lambda: f"schedule {name}: " in daemon.log.read_text(), "a save to fail")
    daemon.kill()
    change_catalogue("DROP TRIGGER hold")
    daemon.start()
    wait_for(lambda: daemon.json("schedule", "list")[0]["finished"], "the end")
    runs = runs_of(daemon, name)
    assert "runs 1 to 51 " in runs[0]["message"]
    assert [int(run["labels"]["run"]) for run in runs] == [1, *range(52, 151)]


def test_runs_that_overlap_or_cannot_start_say_why(daemon, idle):
    add(daemon, "--name", "absent", "--every", "1h", "--process", "no-such-program")
    add(daemon, "--name", "long", "--every", 0.5, "-p", idle)
    [run] = await_runs(daemon, "absent", 1)
    assert (run["state"], run["reason"]) == ("failed", "not_found") and "no-such-program" in run["message"]
    wait_for(lambda: "overlap" in {run["reason"] for run in runs_of(daemon, "long")}, "an overlap")
    daemon.run("schedule", "rm", "long")
    assert [run["state"] for run in daemon.json("list", "--active")] == ["running"]
    assert [row["name"] for row in daemon.json("schedule", "list")] == ["absent"]


def test_adding_it_again_changes_nothing(daemon):
    nightly = ["schedule", "add", "--name", "nightly", "--every", "1d", "-a", "--at"]
    first = daemon.json(*nightly, "2099-01-31T02:00+01:00")
    assert first["changed"] and first["next_unix_ns"] == 4073504400 * 10**9
    assert daemon.json("schedule", "list")[0]["next_unix_ns"] == first["next_unix_ns"]
    assert not daemon.json(*nightly, "01:00Z")["changed"]
    assert daemon.refusal(*nightly, "2099-01-31 03:00Z")[0] == "key_conflict"
    assert daemon.json(*nightly, "2099-01-31 03:00Z", "--replace")["changed"]
    assert len(daemon.json("schedule", "list")) == 1
    assert "every 1 d" in daemon.run("schedule", "list").stdout


def test_conditions_skip_runs(folder, spawn, idle):
    holder = spawn("unshare", "-m", "sh", "-c", "mount -t tmpfs none /sys/class; echo ready; exec cat",
                   ready=True)

    def publish(device, **files):
        path = Path(f"/proc/{holder.pid}/root/sys/class/{device}")
        path.mkdir(parents=True, exist_ok=True)
        for name, value in files.items():
            (path / name).write_text(f"{value}\n")

    once = ["--every", "1h", "--duration", 0.05, "-p", idle, "--if-charging", "--max-temperature", 40]
    with Daemon(folder, command=["nsenter", "-m", "-t", str(holder.pid), PERFD]) as daemon:
        assert "cannot tell whether" in daemon.refusal("schedule", "add", *once)[1]
        publish("thermal/thermal_zone0", type="modem", temp=90000)
        for online, temp, reason in [(0, 30000, "not_charging"), (1, 40500, "too_hot"),
                                     (1, 40000, "duration")]:
            publish("power_supply/usb", type="USB", online=online)
            publish("thermal/thermal_zone1", type="cpu-0", temp=temp)
            assert [run["reason"] for run in await_runs(daemon, add(daemon, *once), 1)] == [reason]


def test_each_start_of_a_program_is_a_run(daemon, folder, spawn):
    program = shutil.copy("/bin/sleep", folder / f"app{os.getpid()}")
    name = add(daemon, "--on-app-start", "--process", program.name, "--count", 2)
    for count in (1, 2):
        process = spawn(program, 600)
        wait_for(lambda: len(runs_of(daemon, name)) == count, "a run")
        process.kill()
        process.wait()
        assert [run["reason"] for run in await_runs(daemon, name, count)] == ["target_exited"] * count


def test_a_run_on_boot_needs_init_and_comes_once_a_boot(folder, daemon, spawn):
    on_boot = ["--name", "boot", "--on-boot", "-a", "--duration", 0.05]
    assert "init or systemd" in daemon.refusal("schedule", "add", *on_boot)[1]
    daemon.close()
    boot_id = folder / "boot_id"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(daemon.socket))
        listener.listen()
        as_service = (f"mount --bind {boot_id} /proc/sys/kernel/random/boot_id; "
                      'LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" "$@" 3<&0')
        for boot, runs in [("one", 0), ("two", 1), ("two", 1), ("three", 2)]:
            boot_id.write_text(boot)
            service = spawn("unshare", "-m", "sh", "-c", as_service, *daemon.command, stdin=listener)
            add(daemon, *on_boot)
            assert len(await_runs(daemon, "boot", runs) if runs else runs_of(daemon, "boot")) == runs
            if boot == "three":
                assert [run["device"]["boot_id"] for run in runs_of(daemon, "boot")] == ["two", "three"]
            service.terminate()
            assert service.wait() == 0


def test_after_a_boot_a_pid_is_not_recorded(folder, idle):
    boot_id = folder / "boot_id"
    boot_id.write_text("one")
    command = ["unshare", "-m", "sh", "-c",
               f'mount --bind {boot_id} /proc/sys/kernel/random/boot_id; exec "$0" "$@"', PERFD]
    with Daemon(folder, command=command) as daemon:
        name = add(daemon, "--every", 0.2, "--duration", 0.01, "-p", idle)
    boot_id.write_text("two")
    with Daemon(folder, command=command) as daemon:
        wait_for(lambda: any("means another process" in run["message"] for run in runs_of(daemon, name)),
                 "a run")
        assert not any(run["bytes"] for run in runs_of(daemon, name) if run["device"]["boot_id"] == "two")


@pytest.mark.parametrize("flags, status, words", [
    (["-a"], 2, "say when"),
    (["-a", "--every", 5, "--on-boot"], 2, "say when"),
    (["-a", "--at", "2026-02-30 01:00"], 2, "--at takes a time"),
    (["-a", "--at", "2001-01-01"], 1, "that time passed"),
    (["-a", "--every", 5, "--jitter", 5], 1, "jitter must be shorter"),
    (["-a", "--on-app-start"], 1, "needs an app or a process name"),
    (["-a", "--every", 5, "--name", "a b"], 1, "unlike 'a b'"),
    (["--every", 5, "--", "true"], 2, "not a command"),
])
def test_a_bad_schedule_is_refused(daemon, flags, status, words):
    assert words in daemon.refusal("schedule", "add", *flags, status=status)[1]
    assert daemon.json("schedule", "list") == []
