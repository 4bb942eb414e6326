"""Sessions through perfctl: their life, limits, labels and keys."""
import json
import os
import pty
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.daemon import children_of, has_exited, wait_for
from support.paths import PERFCTL
from support.recordings import FILE_HEADER, read_chunks, write_chunks

COMMANDS = "record start stop wait show list pull rm watch status doctor profile report export".split()


def test_a_session_lives_from_start_to_rm(daemon, busy):
    session = daemon.begin("-p", busy, "--label", "build=41 2", "--label", "note=a=b")
    assert re.fullmatch(r"\w{16}", session)
    shown = daemon.await_samples(session)
    assert (shown["state"], shown["reason"]) == ("running", "")
    assert shown["labels"] == {"build": "41 2", "note": "a=b"}
    assert shown["spec"]["duration_ns"] == 3600 * 10**9
    assert daemon.refusal("rm", session)[0] == "busy"
    assert next(iter(daemon.pull(session).selves())) == "sixty"

    stopped = daemon.json("stop", session)
    assert (stopped["state"], stopped["reason"]) == ("done", "stopped")
    assert daemon.json("stop", session) == daemon.json("wait", session) == stopped
    assert daemon.json("list") == [stopped]
    recording = daemon.pull(session)
    assert recording.path.read_bytes() == (daemon.state_dir / "recordings" / f"{session}.perfd").read_bytes()
    assert recording.path.stat().st_size == stopped["bytes"] == daemon.json("status")["stored_bytes"]
    assert daemon.json("report", session)["stacks"]["samples"] == stopped["samples"]

    assert daemon.json("rm", session)["removed"]
    assert daemon.json("list") == [] and list(daemon.state_dir.glob("*/*")) == []
    for command in ("show", "stop", "wait", "pull", "rm", "watch"):
        assert daemon.refusal(command, session) == ("not_found", f"there is no session {session}")


def test_several_sessions_run_at_once_and_end_for_their_own_reasons(daemon, busy, build, spawn):
    short_lived = spawn(build("scenes.c"), "wait", 0.1, ready=True)
    sessions = {"duration": daemon.begin("-p", busy, "--duration", "300ms"),
                "target_exited": daemon.begin("-p", short_lived.pid),
                "stopped": daemon.begin("-p", busy, "--label", "kind=long")}
    short_lived.stdin.write("\n")
    for reason in ("duration", "target_exited"):
        assert daemon.json("wait", sessions[reason])["reason"] == reason
    for chosen in (["--active"], ["--label", "kind=long"]):
        assert [session["id"] for session in daemon.json("list", *chosen)] == [sessions["stopped"]]
    assert daemon.json("list", "--label", "kind=long' OR '1'='1") == []
    assert [session["id"] for session in daemon.json("stop", "--all")] == [sessions["stopped"]]
    assert [session["id"] for session in daemon.json("list")] == list(sessions.values())
    assert all(session["samples"] > 0 for session in daemon.json("list"))


def test_an_owner_stops_only_its_own_sessions(daemon, idle):
    first, other, second = (daemon.begin("-p", idle, "--sources", "resources", "--label", f"owner={owner}")
                            for owner in ("ci", "lab", "ci"))
    assert "goes with --all" in daemon.refusal("stop", other, "--label", "owner=ci", status=2)[1]
    both = ("--label", "owner=ci", "--label", "owner=lab")
    assert "a key twice" in daemon.refusal("stop", "--all", *both, status=2)[1]
    assert daemon.json("stop", "--all", "--label", "owner=nobody") == []
    stopped = daemon.json("stop", "--all", "--label", "owner=ci")
    assert [session["id"] for session in stopped] == [first, second]
    assert [session["id"] for session in daemon.json("list", "--active")] == [other]


def test_a_recording_never_passes_its_size_limit(daemon, busy):
    recording = daemon.record("-p", busy, "-e", "cpu-clock", "-F", 4000, "--max-size", "16K")
    assert (recording.session["state"], recording.session["reason"]) == ("done", "size_limit")
    assert 12 << 10 < recording.path.stat().st_size <= 16 << 10
    assert recording.report()["stacks"]["samples"] == recording.session["samples"]


def test_every_prefix_and_every_later_segment_is_a_whole_named_recording(daemon, folder, busy):
    recording = daemon.record("-p", busy, "--duration", 3, "--segment", "1s")
    chunks = read_chunks(recording.path)
    assert max(chunk.segment for chunk in chunks) >= 1

    def samples_and_top(kept):
        report = daemon.json("report", write_chunks(folder / "part.perfd", [chunk.raw for chunk in kept]))
        assert report["stacks"]["samples"] == sum(chunk.samples for chunk in kept)
        assert report["stacks"]["functions"][0]["name"] == "sixty"
        return report

    for count in range(2, len(chunks)):
        samples_and_top(chunks[:count])
    later = samples_and_top([chunk for chunk in chunks if chunk.segment > 0 or chunk is chunks[-1]])
    assert later["stacks"]["threads"][0]["name"] == "split" and later["stacks"]["truncated"] <= 5


def test_a_request_key_gives_the_first_result_also_after_a_restart_and_a_removal(daemon, idle):
    start = ("-p", idle, "--request-key", "nightly 7", "--label", "a=1", "--label", "b=2")
    racers = [subprocess.Popen(daemon.arguments("start", *start), stdout=subprocess.PIPE, text=True)
              for _ in range(4)]
    [session] = {racer.communicate()[0].strip() for racer in racers}
    assert daemon.begin("--label", "b=2", *start[:-2]) == session
    assert daemon.refusal("start", "-a", "--request-key", "nightly 7")[0] == "key_conflict"

    daemon.kill()
    daemon.start()
    assert daemon.begin(*start) == session and len(daemon.json("list")) == 1
    assert daemon.refusal("start", "-a", "--request-key", "nightly 7")[0] == "key_conflict"
    removed = daemon.json("rm", session, "--request-key", "tidy")
    assert daemon.json("rm", session, "--request-key", "tidy") == removed == daemon.json("start", *start)
    assert daemon.json("list") == []


def test_a_repeated_record_does_not_run_its_command_again(daemon, folder):
    record = ("--request-key", "once", "--", "sh", "-c", "echo ran >> runs")
    assert daemon.record(*record).session["id"] == daemon.record(*record).session["id"]
    assert (folder / "runs").read_text() == "ran\n"


def test_watch_reports_each_change(daemon, idle, spawn):
    first = daemon.begin("-p", idle)
    everything, one = (spawn(*daemon.arguments("watch", "--json", *id)) for id in ([], [first]))
    for watcher in (everything, one):
        assert json.loads(watcher.stdout.readline())["id"] == first
    second = daemon.begin("-p", idle)
    daemon.run("stop", second)
    daemon.run("rm", second)
    daemon.run("stop", first)

    assert json.loads(one.stdout.readlines()[-1])["state"] == "done" and one.wait() == 0
    seen = []
    for change in map(json.loads, everything.stdout):
        seen += ["removed" if change["removed"] else change["state"]] * (change["id"] == second)
        if change["id"] == first and change["state"] == "done":
            break
    assert list(dict.fromkeys(seen)) == ["running", "done", "removed"]


def test_profile_start_and_stop_write_the_file(daemon, folder, busy):
    session = daemon.run("profile", "start", busy, "out.perfd").stdout.strip()
    assert daemon.refusal("profile", "start", busy, "other.perfd")[0] == "busy"
    daemon.await_samples(session)
    assert "sixty" in daemon.run("profile", "stop", busy).stdout
    assert [path.name for path in folder.glob("*.perfd*")] == ["out.perfd"]
    assert daemon.json("report", "out.perfd")["session"]["id"] == session
    assert daemon.refusal("profile", "stop", busy)[0] == "not_found"


def test_a_label_cannot_make_profile_stop_write_a_file(daemon, folder, idle):
    precious = folder / "precious"
    precious.write_text("mine")
    daemon.begin("-p", idle, "--label", "profile.process=app", "--label", f"profile.file={precious}")
    assert daemon.refusal("profile", "stop", "app")[0] == "not_found"
    assert precious.read_text() == "mine"


def test_labels_and_commands_stay_text_on_a_terminal(daemon):
    session = daemon.record("--label", "k=\x1b[2J\nx", "--", "true", "\x1b]0;title\x07").session["id"]
    for text in (daemon.run("list").stdout, daemon.run("show", session).stdout):
        assert "\x1b" not in text and "k=\\x1b[2J\\x0ax" in text
    assert daemon.json("show", session)["labels"] == {"k": "\x1b[2J\nx"}


def test_start_runs_a_command_in_the_background(daemon, build):
    assert next(iter(daemon.finish(daemon.begin("--", build("split.c"), 0.2)).selves())) == "sixty"


def test_a_commands_output_and_status_are_its_own(daemon):
    command = ("--", "sh", "-c", "echo out; exit 3")
    done = daemon.run("record", *command)
    assert done.stdout == "out\n" and "sh exited with status 3" in done.stderr and "Verdict" in done.stderr
    assert daemon.json("record", *command)["command_status"] == 3


def test_the_default_file_is_not_lost_to_the_next_recording(daemon, folder):
    first, second = (daemon.json("record", "--", "true")["id"] for _ in range(2))
    assert daemon.json("report")["session"]["id"] == second
    assert daemon.json("report", "profile.perfd.old")["session"]["id"] == first


def test_a_file_that_cannot_be_written_is_refused_before_recording(daemon, folder):
    code, message = daemon.refusal("record", "-o", folder / "absent" / "x.perfd", "--", "touch", "ran")
    assert code == "not_found" and "absent/x.perfd" in message
    assert not (folder / "ran").exists() and daemon.json("list") == []


def test_a_command_that_outlasts_the_duration_is_terminated(daemon):
    result = daemon.json("record", "--duration", 0.1, "--", "sleep", 600)
    assert (result["reason"], result["command_status"]) == ("duration", 128 + signal.SIGTERM)


def test_a_command_is_left_to_finish_when_the_session_ends_under_it(daemon, folder, spawn):
    record = spawn(*daemon.arguments("record", "--json", "--", "sh", "-c", "read line; exit 7"), cwd=folder,
                   stderr=subprocess.PIPE)
    [session] = wait_for(lambda: daemon.json("list"), "the session")
    daemon.run("stop", session["id"])
    assert any("waiting for it" in line for line in record.stderr)
    assert (folder / "profile.perfd").exists()
    record.stdin.write("\n")
    assert json.load(record.stdout)["command_status"] == 7


def test_record_shows_progress_on_a_terminal_and_saves_at_ctrl_c(daemon, folder, busy, spawn):
    terminal, its_end = pty.openpty()
    record = spawn(*daemon.arguments("record", "-p", busy, "-o", folder / "out.perfd"), stderr=its_end)
    shown = b""
    while not re.search(rb"recording: [\d.]+ s, [1-9][\d,]* samples", shown):
        shown += os.read(terminal, 4096)
    record.send_signal(signal.SIGINT)
    assert "sixty" in record.stdout.read() and record.wait() == 0
    assert daemon.json("report", "out.perfd")["session"]["reason"] == "stopped"
    assert "Ctrl-C" not in daemon.run("record", "-p", busy, "--duration", 0.3).stderr


def test_record_starts_a_private_daemon_and_leaves_only_the_file(folder, no_daemon, build):
    done = subprocess.run([*no_daemon, "record", "--", build("split.c"), "0.2"], cwd=folder, text=True,
                          capture_output=True, check=True)
    assert "private" in done.stderr and "sixty" in done.stderr
    assert [path.name for path in folder.iterdir()] == ["profile.perfd"]
    assert subprocess.run([*no_daemon, "list"], capture_output=True).returncode == 3


@pytest.mark.parametrize("victim", ["daemon", "client"])
def test_a_private_daemons_recording_survives_a_kill(folder, no_daemon, busy, spawn, victim):
    record = spawn(*no_daemon, "record", "-p", busy, "--json", cwd=folder)
    [kept] = wait_for(
        lambda: [path for path in folder.glob("perfd-*/recordings/*") if path.stat().st_size > 1500],
        "a chunk of samples")
    [daemon] = children_of(record.pid)
    os.kill(daemon if victim == "daemon" else record.pid, signal.SIGKILL)
    record.wait()
    wait_for(lambda: has_exited(daemon), "the daemon to exit")
    if victim == "daemon":
        assert record.returncode == 1 and json.load(record.stdout)["state"] == "interrupted"
    saved = kept if victim == "client" else folder / "profile.perfd"
    assert saved.read_bytes().startswith(FILE_HEADER) and sum(chunk.samples
                                                              for chunk in read_chunks(saved)) > 0


@pytest.mark.parametrize("arguments, words", [
    ([], "no command"), (["nonsense"], "unknown command"), (["record"], "name a target"),
    (["record", "-p", "1", "-a"], "only one kind"), (["record", "-p", "x"], "'x'"),
    (["record", "-a", "--duration", "soon"], "'soon'"), (["record", "-a", "--duration", "0"], "more than 0"),
    (["record", "-a", "-F", "0"], "from 1"), (["record", "-a", "-F", "9", "-c", "9"], "not both"),
    (["record", "-a", "--call-graph", "lbr"], "'lbr'"), (["record", "-a", "--label", "x"], "KEY=VALUE"),
    (["record", "--colour"], "unknown option --colour"), (["record", "-p"], "needs a value"),
    (["show"], "needs ID"), (["stop"], "ID or --all"), (["list", "x"], "unexpected argument"),
    (["profile", "start", "x"], "profile [looper] start PROCESS FILE"),
])
def test_a_usage_error_exits_with_2(daemon, arguments, words):
    error = daemon.json(*arguments, status=2)["error"]
    assert error["code"] == "usage" and words in error["message"]


def test_a_daemon_that_is_not_there_exits_with_3(folder):
    done = subprocess.run([PERFCTL, "record", "-a"], env={**os.environ, "PERFD_SOCKET": str(folder / "none")},
                          capture_output=True, text=True, cwd=folder)
    assert done.returncode == 3 and str(folder / "none") in done.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_an_example_and_is_in_the_manual(command):
    text = subprocess.check_output([PERFCTL, command, "--help"], text=True)
    assert "--json" in text and re.search(rf"Example:\n.*perfctl.* {command}", text)
    manual = "".join(page.read_text() for page in (Path(__file__).parents[2] / "docs").glob("*.md"))
    assert [flag for flag in re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.M)
            if flag not in manual] == []


def test_a_recording_ends_where_it_was_told_to_stop_though_a_recorder_is_late(daemon, busy):
    session = daemon.begin("-p", busy, "--sources", "stacks,offcpu,resources", "--duration", 0.5)
    recorders = daemon.recorders()
    for recorder in recorders:
        os.kill(recorder, signal.SIGSTOP)
    time.sleep(2)
    resumed_unix_ns = time.time_ns()
    for recorder in recorders:
        os.kill(recorder, signal.SIGCONT)
    recording = daemon.finish(session)
    found = recording.report()
    ended = recording.session
    assert found["duration_ns"] == pytest.approx(ended["ended_unix_ns"] - ended["started_unix_ns"], rel=0.1)
    assert ended["ended_unix_ns"] < resumed_unix_ns
    assert sum(event["samples"] for event in found["events"]) == ended["samples"]
    assert found["stacks"]["weight"] < 1.2 * found["duration_ns"]
