"""Who may read what perfctl writes, and what it never replaces."""
import json
import os
import shlex
import shutil
import stat
import subprocess

import pytest

from support.adb_perfctl import read_until
from support.daemon import AS_NOBODY, NOBODY, UNDER_SUDO
from support.perfctl import report
from support.recordings import Stream, write_recording


def access(path):
    status = path.stat()
    return stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid


def id_in(path):
    return report(path)["session"]["id"]


@pytest.mark.parametrize("variables, user", [({}, 0), (UNDER_SUDO, NOBODY)], ids=["root", "sudo"])
def test_recordings_and_what_is_made_of_them_are_private(daemon, folder, build, idle, public_programs,
                                                         variables, user):
    (out := folder / "out").mkdir()
    (out / "replaced").write_text("old")

    def run(*arguments):
        subprocess.run(daemon.arguments(*arguments), cwd=out, env=os.environ | variables, umask=0, check=True,
                       capture_output=True)

    work = ("--", build("split.c"), 0.05)
    run("record", *work)
    run("record", "-o", "replaced", *work)
    run("record", "--repeat", 2, *work)
    run("pull", id_in(out / "replaced"), "--binaries", "binaries")
    run("profile", "start", idle, "named")
    run("profile", "stop", idle)
    run("export", "--format", "pprof", "-o", "exported")
    run("visualize", "-o", "page")
    run("diff", "profile.perfd", "replaced", "-o", "compared")
    made = list(out.rglob("*"))
    assert len(made) > 12
    assert {path: access(path) for path in made} == {
        path: (0o700 if path.is_dir() else 0o600, user, user) for path in made}
    reading = subprocess.run([*AS_NOBODY, public_programs[1], "report"], cwd=out, capture_output=True)
    assert (reading.returncode == 0) == (user == NOBODY)


def test_metrics_are_for_other_users_unless_the_old_file_was_not(daemon, folder):
    command, metrics = daemon.arguments("status", "--prometheus", "-o", "m.prom"), folder / "m.prom"
    subprocess.run(command, cwd=folder, umask=0o022, check=True)
    assert access(metrics) == (0o644, 0, 0)
    os.chown(metrics, 0, NOBODY)
    metrics.chmod(0o640)
    subprocess.run(command, cwd=folder, umask=0o022, check=True)
    assert access(metrics) == (0o640, 0, NOBODY)


@pytest.mark.parametrize("output, command", [
    ("prog", ["./prog"]), ("link", ["./prog"]), ("prog", ["./link"]), ("hard", ["prog"]), ("prog", ["true"]),
    ("script", ["sh", "script"]), ("script", ["sh", "-c", "true;. ./script"]), ("bin/bare", ["env", "bare"]),
    ("script", ["true", "--input=script"]), ("locked", ["true"])])
def test_record_replaces_nothing_that_it_runs_and_nothing_read_only(daemon, folder, monkeypatch, output,
                                                                    command):
    shutil.copy(shutil.which("true"), folder / "prog")
    (folder / "link").symlink_to("prog")
    os.link(folder / "prog", folder / "hard")
    (folder / "bin").mkdir()
    for name, mode in ("script", 0o644), ("bin/bare", 0o755), ("locked", 0o444):
        (folder / name).write_text("true\n")
        (folder / name).chmod(mode)
    monkeypatch.setenv("PATH", f"{folder}:{folder}/bin:{os.environ['PATH']}")
    before = (folder / output).read_bytes()
    _, message = daemon.refusal("record", "-o", output, "--", *command, status=1 if output == "locked" else 2)
    assert message.startswith(f"{output} is")
    assert (folder / output).read_bytes() == before and daemon.json("list") == []


def test_no_other_command_replaces_a_read_only_file_or_a_recording(daemon, folder, idle):
    session = daemon.json("record", "--", "true")["id"]
    daemon.run("record", "-o", "other", "--", "true", "other")
    daemon.run("record", "-o", "other", "--", "true", "other")
    (folder / "locked").touch(0o444)
    derived = [["export", "--format", "folded", "-o"], ["visualize", "-o"],
               ["diff", "profile.perfd", "profile.perfd", "-o"]]
    for command in *derived, ["pull", session, "-o"], ["profile", "start", idle]:
        assert "locked is read-only" in daemon.run(*command, "locked", status=1).stderr
    for command in derived:
        assert "other is a recording" in daemon.run(*command, "other", status=2).stderr

    (folder / "profile.perfd").chmod(0o400)
    assert daemon.json("record", "--", "true")["file"] == "profile-2.perfd"
    assert id_in(folder / "profile.perfd") == session


def record_at_once(daemon, spawn, count, *flags):
    records = [spawn(*daemon.arguments("record", "--json", *flags, "--", "sh", "-c", "read line; true"),
                     cwd=daemon.folder, stderr=subprocess.PIPE) for _ in range(count)]
    for record in records:
        read_until(record.stderr, "is recording")
    return records


def results_of(records):
    for record in records:
        record.stdin.close()
    return [json.load(record.stdout) for record in records]


@pytest.mark.parametrize("flags", [[], ["-o", "profile.perfd"]], ids=["default", "named"])
def test_records_at_once_each_keep_their_own_file(daemon, folder, spawn, flags):
    for _ in range(2):
        had = {path: id_in(path) for path in folder.glob("*.perfd")}
        results = results_of(record_at_once(daemon, spawn, 3, *flags))
        assert [id_in(folder / result["file"]) for result in results] == [result["id"] for result in results]
        assert "profile.perfd" in [result["file"] for result in results]
    first = had.pop(folder / "profile.perfd")
    assert {path: id_in(path) for path in had} == had
    assert flags or id_in(folder / "profile.perfd.old") == first


def test_runs_that_are_appended_at_once_are_all_kept(daemon, folder, spawn):
    records = record_at_once(daemon, spawn, 3, "--repeat", 2, "--append")
    assert daemon.refusal("record", "--repeat", 2, "--", "true")[0] == "busy"
    runs = {run["file"]: run["id"] for result in results_of(records) for run in result["runs"]}
    assert sorted(runs) == [f"runs/run-00{number}.perfd" for number in range(1, 7)]
    assert {name: id_in(folder / name) for name in runs} == runs


def test_a_run_that_failed_does_not_replace_an_earlier_one(daemon, folder):
    for _ in range(2):
        daemon.run("record", "--repeat", 1, "--", "false", status=1)
    assert len({id_in(path) for path in folder.glob("runs/*.failed")}) == 2


def test_two_processes_cannot_be_profiled_into_one_file(daemon, idle, busy):
    session = daemon.run("profile", "start", idle, "x").stdout.strip()
    assert daemon.refusal("profile", "start", busy, "x")[0] == "busy"
    assert daemon.json("profile", "stop", idle)["id"] == session


def run_in_shell(daemon, script):
    subprocess.run(["sh", "-ec", f'p() {{ {shlex.join(daemon.arguments())} "$@"; }}; {script}'],
                   cwd=daemon.folder, check=True)


@pytest.mark.parametrize("redirection", ["| cat >", ">"], ids=["pipe", "file"])
def test_a_recording_on_dev_stdout_has_nothing_of_its_commands_output(daemon, folder, redirection):
    run_in_shell(daemon, f"p record -o /dev/stdout -- echo hello {redirection} x")
    assert report(folder / "x")["session"]["state"] == "done"
    assert "along with --json" in daemon.refusal("record", "-o", "/dev/stdout", "--", "true", status=2)[1]


@pytest.mark.parametrize("name, descriptor", [("/dev/stdout", 1), ("/dev/stderr", 2), ("/dev/fd/3", 3)])
def test_a_file_that_the_shell_has_opened_keeps_its_other_lines(daemon, folder, name, descriptor):
    write_recording(folder / "x", Stream().add("main work", 100))
    run_in_shell(daemon, f"exec {descriptor}>>log; echo before >&{descriptor}; p export x -o {name}; "
                         f"echo after >&{descriptor}")
    assert (folder / "log").read_text() == "before\napp;main;work 100\nafter\n"


def test_a_page_that_nobody_named_replaces_only_an_earlier_page(daemon, folder):
    (folder / "trace.html").write_text("<!DOCTYPE html><title>Android System Trace</title>")
    for name, page in [("trace.perfd", "trace.report.html"), ("other.perfd", "other.html")] * 2:
        write_recording(folder / name, Stream().add("main work", 100))
        assert daemon.json("visualize", name, "--no-browser")["output"] == page
    assert "Android System Trace" in (folder / "trace.html").read_text()
