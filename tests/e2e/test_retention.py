"""The quota over all recordings, and searching the catalogue."""
import os
import random
import signal
from pathlib import Path

import pytest

from support.daemon import Daemon, wait_for
from support.paths import PERFD

# About 8 KB of a recording, since they do not compress.
LARGE_LABELS = [f"--label={n}={random.Random(n).randbytes(2000).hex()}" for n in range(4)]


def finish_one(daemon, pid, *flags):
    session = daemon.begin("-p", pid, "--sources", "resources", *flags)
    daemon.run("stop", session)
    return session


def evictions(daemon):
    return {row["id"]: row["evicted"] for row in daemon.json("list", "--evicted")}


def assert_files_agree(daemon, state_dir=None):
    state_dir = state_dir or daemon.state_dir
    kept = {f"{row['id']}.perfd": row["bytes"] for row in daemon.json("list") if not row["evicted"]}
    assert {path.name: path.stat().st_size for path in (state_dir / "recordings").iterdir()} == kept
    assert list((state_dir / "trash").iterdir()) == []
    status = daemon.json("status")
    assert (status["recordings"], status["stored_bytes"]) == (len(kept), sum(kept.values()))


def test_collected_sessions_go_first_and_pinned_and_running_ones_never(daemon, idle):
    pinned, oldest, collected, newest = (finish_one(daemon, idle) for _ in range(4))
    daemon.run("pin", pinned)
    assert daemon.connect().call(collected={"id": collected}).session.collected
    assert [row["id"] for row in daemon.json("list", "--uncollected")] == [pinned, oldest, newest]
    assert daemon.json("quota", "--max-count", 3)["changed"]
    assert wait_for(lambda: evictions(daemon), "an eviction") == {collected: "count"}
    running = [daemon.begin("-p", idle)]
    assert set(evictions(daemon)) == {collected, oldest}
    running.append(daemon.begin("-p", idle))
    code, message = daemon.refusal("start", "-p", idle)
    assert code == "quota" and "running or pinned" in message
    assert "was evicted" in daemon.refusal("pull", oldest, "-o", "gone.perfd")[1]
    assert "was evicted" in daemon.refusal("report", oldest)[1]
    assert "(evicted: count)" in daemon.run("list").stdout

    daemon.run("pin", running[0])
    daemon.run("stop", "--all")
    daemon.kill()
    daemon.start()
    assert daemon.json("quota", "--max-age", "1ms")["max_count"] == 3
    wait_for(lambda: evictions(daemon).get(running[1]) == "age", "an eviction by age")
    daemon.run("unpin", pinned)
    wait_for(lambda: pinned in evictions(daemon), "the unpinned one to go")
    assert running[0] not in evictions(daemon)
    assert_files_agree(daemon)


def test_concurrent_sessions_never_pass_the_size(daemon, busy, idle):
    old = finish_one(daemon, idle, *LARGE_LABELS)
    daemon.run("quota", "--max-size", "16K")
    # Or on a slow machine the first would fill the quota before the last had started.
    os.kill(busy, signal.SIGSTOP)
    sessions = [daemon.begin("-p", busy, "-e", "cpu-clock", "-F", 4000) for _ in range(3)]
    for session in sessions:
        daemon.run("pin", session)
    os.kill(busy, signal.SIGCONT)

    def all_ended():
        sizes = [
            entry.stat().st_size for entry in os.scandir(daemon.state_dir / "recordings")
            if entry.name[:16] != old
        ]
        assert sum(sizes) <= 16 << 10
        return not daemon.json("list", "--active")

    wait_for(all_ended, "the quota to end them")
    assert {daemon.json("show", session)["reason"] for session in sessions} == {"quota"}
    assert evictions(daemon) == {old: "size"}
    assert sum(daemon.pull(session).report()["stacks"]["samples"] for session in sessions) > 0
    assert_files_agree(daemon)


def test_nothing_is_evicted_for_a_session_that_would_not_fit_even_then(daemon, idle):
    pinned = finish_one(daemon, idle, *LARGE_LABELS)
    daemon.run("pin", pinned)
    finish_one(daemon, idle)
    daemon.run("quota", "--max-size", daemon.json("status")["stored_bytes"] + 1000)
    assert "running or pinned" in daemon.refusal("start", "-p", idle)[1]
    assert evictions(daemon) == {}


def test_the_floor_holds_on_a_disk_that_something_else_fills(folder, busy, idle, spawn):
    disk = folder / "disk"
    disk.mkdir()
    holder = spawn("unshare", "-m", "sh", "-c",
                   f"mount -t tmpfs -o size=8m none {disk}; echo ready; exec cat", ready=True)
    outside = Path(f"/proc/{holder.pid}/root{disk}")
    with Daemon(folder, state_dir=disk / "state", command=["nsenter", "-m", "-t",
                                                           str(holder.pid), PERFD]) as daemon:
        daemon.run("quota", "--min-free", "2M")
        old, running = finish_one(daemon, idle), daemon.begin("-p", busy)
        daemon.await_samples(running)
        daemon.run("pin", running)
        (outside / "filler").write_bytes(bytes(daemon.json("status")["free_bytes"] - (1 << 20)))
        ended = daemon.json("wait", running, status=1)
        assert ended["reason"] == "quota" and "free space" in ended["message"] and ended["samples"] > 0
        assert evictions(daemon) == {old: "free space"}
        assert daemon.refusal("start", "-p", idle)[0] == "quota"
        assert_files_agree(daemon, outside / "state")


# Setting the quota syncs once; the eviction's own commit is the second time.
@pytest.mark.parametrize("call, when", [("rename", 1), ("truncate", 1), ("fdatasync", 2), ("unlink", 1)])
def test_a_kill_at_any_step_of_an_eviction_is_repaired(daemon, idle, spawn, call, when):
    old, new = finish_one(daemon, idle), finish_one(daemon, idle)
    calls = f"/^{call}" if call != "fdatasync" else "/^f(data)?sync$"
    tracer = spawn("strace", "-p", daemon.pid, "-o", "/dev/null", "-e",
                   f"inject={calls}:signal=KILL:when={when}", stderr=-1)
    assert "attached" in tracer.stderr.readline()
    daemon.connect().send(set_quota={"max_count": 1})
    assert daemon.process.wait(60) == -9
    daemon.start()
    assert wait_for(lambda: evictions(daemon), "the eviction") == {old: "count"}
    assert_files_agree(daemon)
    assert daemon.pull(new).report()["resources"]["processes"]


def test_list_filters_and_pages(daemon, idle):
    ids = [finish_one(daemon, idle, "--label", f"odd={n % 2}", "--label", "it's=\"x\"") for n in range(5)]
    running = daemon.begin("-p", idle)

    def listed(*flags):
        return [row["id"] for row in daemon.json("list", *flags)]

    assert listed("--label", "odd=0", "--label", "it's=\"x\"", "--limit", 2) == [ids[2], ids[4]]
    assert f"--before {ids[4]}" in daemon.run("list", "--limit", 2).stderr
    assert listed("--limit", 2, "--before", ids[4]) == ids[2:4]
    assert daemon.run("list", "--limit", 2, "--before", ids[2]).stderr == ""
    assert (listed("--state", "Running"), listed("--state", "done,failed")) == ([running], ids)
    middle = f"@{daemon.json('show', ids[2])['started_unix_ns'] / 1e9 - 0.001:.3f}"
    assert (listed("--until", middle), listed("--since", middle, "--state", "done")) == (ids[:2], ids[2:])
    assert listed("--app", "com.example") == listed("--until", "1h") == []
    assert daemon.refusal("list", "--before", "nothing")[0] == "not_found"
    assert daemon.json(
        "show", running)["device"]["boot_id"] == Path("/proc/sys/kernel/random/boot_id").read_text().strip()
