"""Rings, their triggers and their saves, on a real daemon."""
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.daemon import Daemon, wait_for
from support.paths import PERFD, SANITIZED
from support.planted import longest_wait
from support.recordings import MS, read_chunks
from support.rings import (await_segment, await_turnover, footprint, held_segments, ring_files, ring_folder,
                           saves_of)
from support.schedules import explain
from support.tracing import read_gaps, read_rows

SECOND = 1000 * MS


@pytest.fixture
def traced(folder, with_tracefs):
    """A daemon that can have the scheduler's events, and so all of a ring's recorders."""
    with Daemon(folder, command=with_tracefs) as running:
        yield running


@pytest.fixture
def stalls(spawn, build):
    return spawn(build("stalls.c"), ready=True)


def tell(program, line):
    program.stdin.write(line + "\n")


def covered_ns(path):
    """By each recorder."""
    chunks = [chunk for chunk in read_chunks(path) if chunk.stream]
    return [max(chunk.last_ns for chunk in chunks if chunk.stream == stream) -
            min(chunk.first_ns for chunk in chunks if chunk.stream == stream)
            for stream in {chunk.stream for chunk in chunks}]


def test_after_a_hundred_wraps_a_save_has_every_name_the_stall_and_an_old_deadlock(traced, stalls):
    ring = traced.begin("-p", stalls.pid, "--ring", "100ms", "--trigger-on", "looper:30ms:main",
                        "--trigger-after", "2s", "--label", "build=7")
    await_segment(traced, ring, 75)
    early_kib, early_descriptors = footprint(traced)
    await_segment(traced, ring, 300)
    late_kib, late_descriptors = footprint(traced)
    # A sanitizer keeps what was freed.
    assert late_kib < early_kib + 1024 or SANITIZED
    assert late_descriptors <= early_descriptors + 4
    wait_for(lambda: len(ring_files(traced, ring)) <= 24, "only a few segments to be kept")

    tell(stalls, "sleep 1200")
    [save] = saves_of(traced, ring, 1)
    assert (save["state"], save["reason"]) == ("done", "triggered")
    assert save["labels"] == {"build": "7", "ring": ring, "trigger": "looper"}
    assert (save["trigger"]["ring"], save["trigger"]["tid"]) == (ring, stalls.pid)
    recording = traced.pull(save["id"])
    assert min(chunk.segment for chunk in read_chunks(recording.path) if chunk.stream) >= 300
    assert [row.texts[0] for row in read_rows(recording.path, "mark")] == \
        [f"trigger: {save['trigger']['text']}"]

    report = recording.report()
    own = [row["name"] for row in report["stacks"]["functions"] if row["library"].endswith("stalls")]
    assert "keep_working" in own and not any("+0x" in name for name in own)
    assert {thread["name"] for thread in report["stacks"]["threads"]} <= {"worker", "stalls"}
    for thread in ("left", "right"):
        assert "lock_both" in longest_wait(report, thread)
    finding = next(found for found in explain(recording.path)["findings"] if found["cause"] != "runnable")
    assert (finding["kind"], finding["cause"], finding["function"]) == ("message", "sleep", "planted_stall")
    assert traced.json("show", ring)["state"] == "running"


def test_a_save_a_pull_and_the_rings_end_each_have_the_recent_past_and_its_true_figures(traced, stalls):
    ring = traced.begin("-p", stalls.pid, "--ring", "1s")
    traced.run("mark", "long ago")
    await_turnover(traced, ring, 4)
    await_segment(traced, ring, 5)
    traced.run("mark", "just now")
    save = traced.run("trigger", ring, "--request-key", "k").stdout.removesuffix("\n")
    assert traced.json("trigger", ring, "--request-key", "k")["id"] == save
    assert traced.refusal("trigger", ring, "--after", 1, "--request-key", "k")[0] == "key_conflict"
    shown = traced.json("show", ring)
    assert (shown["saves"], shown["spec"]["duration_ns"]) == (1, 0)
    assert traced.json("show", save)["left_out"] == shown["left_out"]
    assert "no deadline" in traced.run("show", ring).stdout and ring in traced.run("show", save).stdout
    assert traced.refusal("rm", ring)[0] == "busy"

    saved = traced.pull(save)
    marks = [row.texts[0] for row in read_rows(saved.path, "mark")]
    assert "long ago" not in marks and "trigger: a client asked for it" in marks
    live = traced.pull(ring)
    assert "lock_both" in longest_wait(live.report(), "left")
    assert traced.json("stop", ring)["state"] == "done"
    ended = traced.pull(ring)
    for recording in (saved, ended):
        report, chunks = recording.report(), read_chunks(recording.path)
        assert min(covered_ns(recording.path)) >= SECOND
        assert report["duration_ns"] < time.time_ns() - shown["started_unix_ns"] - SECOND
        assert report["session"]["started_unix_ns"] > shown["started_unix_ns"] + SECOND // 2
        assert recording.session["samples"] == sum(chunk.samples for chunk in chunks)
        assert recording.session["bytes"] == recording.path.stat().st_size
        # It was blocked throughout, and for no longer.
        blocked_ns = sum(wait["total_ns"] for wait in report["offcpu"]["waits"] if wait["thread"] == "left")
        assert SECOND * 0.9 <= blocked_ns <= report["duration_ns"]
        assert not any("damaged" in problem or "closing" in problem
                       for problem in report["quality"]["problems"])

    assert "has ended" in traced.refusal("trigger", ring)[1]
    assert "is not a ring" in traced.refusal("trigger", save)[1]
    traced.run("rm", ring)
    assert os.listdir(traced.state_dir / "recordings") == [f"{save}.perfd"]


def test_a_hang_triggers_once_while_stuck_and_is_still_explained_when_older_than_the_ring(traced, stalls):
    ring = traced.begin("-p", stalls.pid, "--ring", "400ms", "--trigger-on", "looper:200ms", "--trigger-on",
                        "looper:1ms:another", "--trigger-gap", "1ms")
    tell(stalls, "hang")
    [save] = saves_of(traced, ring, 1)
    assert "had not ended" in save["trigger"]["text"]
    await_turnover(traced, ring)

    later = traced.pull(traced.json("trigger", ring)["id"])
    assert not read_rows(later.path, "poll_exit")
    result = explain(later.path, "--messages")
    [span] = result["spans"]
    assert span["unfinished"] and 400 * MS <= span["wall_ns"] <= later.report()["duration_ns"]
    assert (result["findings"][0]["cause"], result["findings"][0]["function"]) == ("lock", "planted_hang")
    assert "before the recording, and counts only from its start" in traced.run("report", later.path).stdout
    shown = traced.json("show", ring)
    assert (shown["saves"], shown["suppressed_triggers"]) == (2, 0)


def test_each_marker_rule_has_its_own_limit_and_an_open_slice_is_restated(traced, idle, trace_buffer):
    ring = traced.begin("-p", idle, "--ring", "200ms", "--trigger-on", "marker:jank", "--trigger-on",
                        "marker:by hand", "--trigger-gap", "1h")
    trace_buffer.mark(f"B|{os.getpid()}|left open")
    await_turnover(traced, ring, 3)
    for text in ["janky", "no jank", *[f"I|{os.getpid()}|jank {number}" for number in range(20)]]:
        trace_buffer.mark(text)
    traced.run("mark", "by hand")
    traced.run("mark", "by hand")
    saves = saves_of(traced, ring, 2)
    assert sorted(save["trigger"]["text"].partition(" marked ")[2] for save in saves) == \
        ["'by hand'", "'jank 0'"]
    wait_for(lambda: traced.json("show", ring)["suppressed_triggers"] == 20, "the others to be counted")
    assert "2 saved, 20 suppressed" in traced.run("list").stdout

    path = traced.pull(saves[0]["id"]).path
    assert not read_rows(path, "slice_begin")
    assert len(explain(path, "--slice", "left open", "-p", str(os.getpid()))["spans"]) == 1


def test_a_slow_slice_of_the_target_triggers_once_even_if_it_never_ends(traced, spawn, trace_buffer):
    me = os.getpid()
    ring = traced.begin("-p", me, "--ring", "10s", "--trigger-on", "slice:db:query:100ms", "--trigger-gap",
                        "1ms")
    assert "on slice:db:query:100ms," in traced.run("show", ring).stdout
    trace_buffer.mark(f"B|{me}|db:queryAll")
    trace_buffer.mark(f"B|{me}|db:query 7")
    [save] = saves_of(traced, ring, 1)
    assert save["trigger"]["kind"] == "slice"
    assert "'db:query 7'" in save["trigger"]["text"] and "had not ended" in save["trigger"]["text"]
    trace_buffer.mark(f"E|{me}")
    trace_buffer.mark(f"E|{me}")
    other = traced.begin("-p", spawn("sleep", "600").pid, "--ring", "10s", "--trigger-on", "slice:mine:1ms")
    trace_buffer.mark(f"B|{me}|mine")
    time.sleep(0.01)
    trace_buffer.mark(f"E|{me}")
    assert [(ended["saves"], ended["suppressed_triggers"])
            for ended in (traced.json("stop", ring), traced.json("stop", other))] == [(1, 0), (0, 0)]


def test_without_the_timeline_a_frame_lasts_until_its_render_thread_is_done(traced, trace_buffer):
    me = os.getpid()
    ring = traced.begin("-p", me, "--ring", "10s", "--trigger-on", "frame:100ms", "--trigger-gap", "1ms")
    script = f"""
import os, threading, time
marker = os.open("{trace_buffer.folder}/trace_marker", os.O_WRONLY)
def draw(seconds):
    os.write(marker, b"B|%d|DrawFrames 1" % os.getpid())
    synced.set()
    time.sleep(seconds)
    os.write(marker, b"E")
synced = threading.Event()
os.write(marker, b"B|%d|Choreographer#doFrame 1" % os.getpid())
renderer = threading.Thread(target=draw, args=[0.15])
renderer.start()
synced.wait()
os.write(marker, b"E")
renderer.join()
time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", script]) as app:
        try:
            [save] = saves_of(traced, ring, 1)
        finally:
            app.kill()
    frames = traced.pull(save["id"]).report("-p", app.pid)["frames"]
    assert frames["count"] == 1 and frames["max_ns"] >= 150 * MS
    assert save["trigger"]["text"] == \
        f"a frame of process {app.pid} took {frames['max_ns'] // MS} ms, going by its slices"
    assert traced.json("stop", ring)["saves"] == 1


def test_clients_are_rate_limited_too_and_a_save_ends_when_it_or_its_ring_is_stopped(daemon, idle):
    ring = daemon.begin("-p", idle, "--ring", "10s", "--sources", "stacks")
    connection = daemon.connect()
    error = connection.call(trigger={"id": ring, "after_ns": 86400 * SECOND + 1}).error
    assert error.code == "limit" and "a day" in error.message
    replies = [connection.call(trigger={"id": ring, "after_ns": 3600 * SECOND}) for _ in range(30)]
    saves = [reply.session.id for reply in replies if reply.HasField("session")]
    assert 10 <= len(saves) < 30
    assert {reply.error.code for reply in replies if reply.HasField("error")} == {"limit"}
    assert daemon.json("stop", saves[0])["reason"] == "stopped"
    marked = daemon.connect().call(mark={"id": ring, "text": "meanwhile"}).sessions.sessions
    assert {session.id for session in marked} == {ring, *saves[1:]}
    ended = daemon.json("stop", ring)
    assert (ended["saves"], ended["suppressed_triggers"]) == (len(saves), 30 - len(saves))
    assert "no stacks of blocked threads" in ended["notes"][-1]
    assert {daemon.json("wait", save)["reason"] for save in saves[1:]} == {"triggered"}


def test_a_scheduled_ring_waits_for_its_process_follows_restarts_and_saves_each_death(daemon, build, spawn):
    program = shutil.copy(build("stalls.c"), daemon.folder / f"phoenix{os.getpid()}")
    daemon.run("schedule", "add", "--every", "1h", "--count", 1, "--process", program.name, "--ring", "1m",
               "--trigger-on", "death", "--trigger-gap", "1ms")
    [waiting] = wait_for(lambda: daemon.json("list"), "the run")
    assert waiting["state"] == "waiting"
    ring, pids = waiting["id"], []

    def sampled(session):
        return {thread.pid for chunk in read_chunks(daemon.pull(session).path)
                for thread in chunk.payload.threads}

    for life in (1, 2):
        process = spawn(program, ready=True)
        pids.append(process.pid)
        wait_for(lambda: process.pid in sampled(ring) and
                 any(row.tid == process.pid and row.values[1] == 2
                     for row in read_rows(daemon.pull(ring).path, "thread")), "the process to be found")
        process.kill()
        saves = saves_of(daemon, ring, life)
    assert [(save["trigger"]["kind"], save["trigger"]["tid"]) for save in saves] == \
        [("death", pid) for pid in pids]
    assert sampled(saves[1]["id"]) == set(pids) and saves[1]["labels"]["run"] == "1"
    assert daemon.json("show", ring)["state"] == "running"


def test_what_a_ring_and_a_save_held_survives_a_kill_of_perfd(daemon, stalls):
    ring = daemon.begin("-p", stalls.pid, "--ring", "500ms")
    await_segment(daemon, ring, 2)
    save = daemon.run("trigger", ring, "--after", "1h").stdout.strip()
    daemon.await_samples(save)
    await_segment(daemon, ring, 4)
    daemon.kill()
    newest = max(ring_folder(daemon, ring).iterdir())
    newest.write_bytes(newest.read_bytes() + b"PFCK, and torn")
    daemon.start()

    for session in (ring, save):
        recording = daemon.pull(session)
        assert (recording.session["state"], recording.session["reason"]) == ("interrupted", "daemon_died")
        assert max(covered_ns(recording.path)) >= 500 * MS
        assert "lock_both" in longest_wait(recording.report(), "left")
    assert daemon.json("show", ring)["saves"] == 1
    assert not ring_folder(daemon, ring).exists()


def test_an_idle_ring_makes_no_files_and_still_survives_a_kill(traced, stalls):
    ring = traced.begin("-p", stalls.pid, "--ring", "300ms", "--sources", "offcpu")
    stalls.send_signal(signal.SIGSTOP)
    wait_for(lambda: held_segments(traced, ring) and not ring_files(traced, ring), "the files to go")
    await_turnover(traced, ring)
    assert ring_files(traced, ring) == []
    held = held_segments(traced, ring)
    traced.kill()
    traced.start()
    recording = traced.pull(ring)
    kept = [chunk.segment for chunk in read_chunks(recording.path) if chunk.stream]
    assert max(kept) >= max(held) and len(set(kept)) <= 8
    assert min(covered_ns(recording.path)) >= 300 * MS
    assert longest_wait(recording.report(), "left")


@pytest.mark.parametrize("sources", ["offcpu", "markers"])
def test_a_save_has_the_whole_systems_switches_and_the_disk_only_the_targets(
        sources, folder, with_tracefs, trace_buffer, spawn, build):
    program = spawn(build("naps.c"), ready=True)
    with Daemon(folder, command=with_tracefs) as daemon:
        ring = daemon.begin("-p", program.pid, "--ring", "1m", "--sources", sources)
        tell(program, "50")
        program.stdout.readline()
        save = daemon.pull(daemon.json("trigger", ring)["id"])
        daemon.kill()
        daemon.start()
        crashed = daemon.pull(ring)
        assert read_rows(save.path, "switch") and read_gaps(save.path) == []
        assert read_rows(crashed.path, "switch") == []
        assert [gap["cause"] for gap in crashed.report()["quality"]["gaps"]] == ["in_memory"]

        def wakes(path):
            return {row.time_ns for row in read_rows(path, "wake") if row.values[0] == program.pid}

        assert wakes(save.path) and wakes(crashed.path) >= wakes(save.path)
        for kind in ("switch_in", "switch_out"):
            assert len([row for row in read_rows(crashed.path, kind) if row.tid == program.pid]) >= 25


@pytest.mark.parametrize("deleted", [0, 2, 1000])
def test_a_kill_while_a_ring_moves_its_files_into_its_recording_loses_and_repeats_none(daemon, busy, deleted):
    ring = daemon.begin("-p", busy, "--ring", "100ms", "--sources", "stacks")
    await_segment(daemon, ring, 1)
    daemon.kill()
    files = sorted(ring_folder(daemon, ring).glob("[0-9]*"))
    path = daemon.state_dir / "recordings" / f"{ring}.perfd"
    whole = path.read_bytes() + b"".join(file.read_bytes() for file in files)
    # On a full disk, each is deleted as it is copied.
    with path.open("ab") as recording:
        recording.writelines(file.read_bytes() for file in files[:deleted + 1])
    for file in files[:deleted]:
        file.unlink()
    daemon.start()
    (daemon.folder / "whole.perfd").write_bytes(whole)
    held, kept = ([(chunk.segment, chunk.sequence) for chunk in read_chunks(file) if chunk.stream]
                  for file in (daemon.folder / "whole.perfd", daemon.pull(ring).path))
    assert kept == held and held


def test_a_save_that_fills_the_quota_does_not_end_its_ring(daemon, idle):
    daemon.run("quota", "--max-size", "16K")
    ring = daemon.begin("-p", idle, "--ring", "100ms", "--sources", "stacks")
    await_segment(daemon, ring, 1)
    save = daemon.json("trigger", ring, "--after", "1h")["id"]
    assert daemon.json("wait", save, status=1)["reason"] == "quota"
    assert daemon.json("stop", ring)["reason"] == "stopped"


def test_the_quota_evicts_old_saves_and_never_the_ring(daemon, idle):
    daemon.run("quota", "--max-count", 3)
    ring = daemon.begin("-p", idle, "--ring", "1s")
    saves = [daemon.json("trigger", ring)["id"] for _ in range(4)]
    assert [save["id"] for save in daemon.json("list", "--evicted")] == saves[:2]
    for save in saves[2:]:
        daemon.run("pin", save)
    assert daemon.refusal("trigger", ring)[0] == "quota"
    shown = daemon.json("show", ring)
    assert (shown["state"], shown["suppressed_triggers"]) == ("running", 1)


def test_on_a_disk_that_fills_a_ring_still_becomes_a_recording(folder, busy):
    disk = folder / "disk"
    disk.mkdir()
    mounted = ["unshare", "-m", "sh", "-c", f'mount -t tmpfs -o size=4m none {disk} && exec "$0" "$@"', PERFD]
    with Daemon(folder, state_dir=disk / "state", command=mounted) as daemon:
        ring = daemon.begin("-p", busy, "--ring", "1h", "--sources", "stacks", "-F", 10000)
        held = wait_for(lambda: (now := daemon.json("show", ring))["bytes"] > 12 << 10 and now, "samples")
        assert "can never be free" in daemon.refusal("quota", "--min-free", "4G")[1]
        outside = Path(f"/proc/{daemon.pid}/root{disk}")
        (outside / "most").write_bytes(bytes(daemon.json("status")["free_bytes"] - (900 << 10)))
        assert daemon.refusal("trigger", ring)[0] == "disk_full"
        subprocess.run(["dd", "if=/dev/zero", f"of={outside}/rest", "bs=4k"], capture_output=True)
        daemon.run("stop", ring)
        assert daemon.pull(ring).report()["stacks"]["samples"] >= held["samples"]


def test_record_keeps_the_end_of_a_command_and_a_death_is_saved_though_it_ends_the_ring(daemon, spawn):
    recording = daemon.record("--ring", "200ms", "--", "sleep", 2)
    assert recording.session["reason"] == "target_exited"
    assert min(chunk.segment for chunk in read_chunks(recording.path) if chunk.stream) > 0

    # Its events end long before it has given back its memory, and is a zombie.
    process = spawn(sys.executable, "-uc", "held = b'x' * (300 << 20); print('ready'); input()", ready=True)
    ring = daemon.begin("-p", process.pid, "--ring", "10s", "--trigger-on", "death")
    process.send_signal(signal.SIGKILL)
    assert daemon.json("wait", ring)["reason"] == "target_exited"
    assert [save["state"] for save in saves_of(daemon, ring, 1)] == ["done"]


@pytest.mark.parametrize("flags, code, words", [
    ("--ring 0", "usage", "more than 0"),
    ("--ring 1ms", "invalid", "from 100 ms to a day"),
    ("--ring 5 --segment 1", "invalid", "its own segments"),
    ("--ring 5 --label ring=x", "invalid", "the ring's own"),
    ("--trigger-on death", "usage", "needs --ring"),
    ("--ring 5 --trigger-after 1", "usage", "need --trigger-on"),
    ("--ring 5 --trigger-on death", "invalid", "not the whole system"),
    ("--ring 5 --trigger-on memory:lots", "usage", "memory:SIZE"),
    ("--ring 5 --trigger-on memory:500", "invalid", "at least 1M"),
    ("--ring 5 --trigger-on looper", "usage", "looper:TIME"),
    ("--ring 5 --trigger-on marker:", "usage", "marker:NAME"),
    ("--ring 5 --trigger-on slice:100ms", "usage", "slice:NAME:TIME"),
    ("--ring 5 --trigger-on slice::100ms", "usage", "slice:NAME:TIME"),
    ("--ring 5 --trigger-on frame:20ms:main", "usage", "frame:TIME"),
    ("--ring 5 --trigger-on binder:0", "invalid", "from 1 ms"),
    ("--ring 5" + " --trigger-on marker:x" * 17, "limit", "limit of 16"),
])
def test_a_ring_that_makes_no_sense_is_refused(daemon, flags, code, words):
    refused, message = daemon.refusal("start", "-a", *flags.split(), status=2 if code == "usage" else 1)
    assert refused == code and words in message
