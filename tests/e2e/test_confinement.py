"""What a recorder may still do once its events are open. docs/security.md has the table."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.daemon import AS_NOBODY, Daemon, has_exited, status_field, wait_for
from support.faults import preloading
from support.paths import PERFD, ROOT, SANITIZED
from support.rights import ALL_TRIED, TRY_RIGHTS_FLAGS, WITH_FILTER, capabilities

READING = {"sys_ptrace", "dac_read_search"}
SAMPLING = READING | {"perfmon", "checkpoint_restore", "syslog", "bpf"}
ON_THREADS = {"thread_events", "cpu_events"}
# For each of a session's recorders: its capabilities, and what it may do besides reading files.
SESSIONS = {
    "stacks of a process": ({"sources": ["stacks"]}, [(SAMPLING, ON_THREADS | {"read_memory"})]),
    "stacks of the system": ({"sources": ["stacks"], "system_wide": True},
                             [(SAMPLING, {"cpu_events", "read_memory"})]),
    "counts": ({"counting": {}}, [(set(), set())]),
    "counts of the system": ({"counting": {}, "system_wide": True}, [({"perfmon"}, {"cpu_events"})]),
    "counts by thread": ({"counting": {"per_thread": True}}, [({"perfmon", "sys_ptrace"}, ON_THREADS)]),
    "resources": ({"sources": ["resources"]}, [(READING, {"read_memory"})]),
    "waits, the scheduler and the targets' names":
    ({"sources": ["offcpu"]}, [(SAMPLING, ON_THREADS | {"read_memory"}), (set(), set()), (set(), set())]),
}


def recorders_of(daemon):
    return [pid for pid in daemon.recorders() if status_field(pid, "Name") == "perfd-recorder"]


def is_confined(pid):
    own = int(status_field(os.getpid(), "Seccomp_filters"))
    return all(int(status_field(int(task.name), "Seccomp_filters")) == own + 2
               for task in Path(f"/proc/{pid}/task").iterdir())


def test_each_recorder_keeps_only_what_its_sources_and_target_need(folder, build, idle, with_tracefs):
    (folder / "file").write_text("kept")
    library = build("try_rights.c", "-shared", "-fPIC", "-DPRELOADED", *TRY_RIGHTS_FLAGS)
    preload = preloading(library, TRY_RIGHTS_IN=folder)
    with Daemon(folder, command=[*with_tracefs[:-1], *preload, PERFD]) as daemon:
        client = daemon.connect()
        for name, (spec, expected) in SESSIONS.items():
            logged = len(daemon.log.read_text())
            session = client.call(start=spec if "system_wide" in spec else {**spec, "pids": [idle]}).session
            recorders = recorders_of(daemon)
            wait_for(lambda: all(map(is_confined, recorders)), f"the filters of {name}")
            wait_for(lambda: sorted(sorted(capabilities(pid, "CapPrm")) for pid in recorders) == sorted(
                sorted(kept) for kept, _ in expected), f"the capabilities of {name}")
            for pid in recorders:
                assert not any(daemon.state_dir in path.resolve().parents
                               for path in Path(f"/proc/{pid}/fd").iterdir())
            assert client.call(stop={"id": session.id}).session.reason == "stopped"

            wait_for(lambda: all(map(has_exited, recorders)), "the recorders to exit")
            # The leak check needs a process of its own.
            anyway = {"read", "fork"} if SANITIZED else {"read"}
            tried = re.findall("may:(.*)", daemon.log.read_text()[logged:])
            assert sorted(sorted(line.split()) for line in tried) == sorted(
                sorted(calls | anyway) for _, calls in expected), name
    assert (folder / "file").read_text() == "kept"


def test_the_filter_is_what_refuses_and_it_covers_older_threads(folder, build):
    (folder / "file").touch()
    for rights, expected in ((0, {"read"}), ("unfiltered", ALL_TRIED)):
        done = subprocess.run([build("try_rights.c", *WITH_FILTER), folder, str(rights)], check=True,
                              capture_output=True, text=True)
        assert set(done.stderr.split()[1:]) == expected


@pytest.mark.skipif(SANITIZED, reason="the leak check does not work under strace")
def test_no_call_that_a_recorder_makes_is_refused(folder, build, spawn, with_tracefs):
    target = spawn(*AS_NOBODY, build("scenes.c"), "syscalls", 10**12).pid
    strace = ["strace", "-f", "--failed-only", "-o", folder / "failed"]
    with Daemon(folder, command=[*with_tracefs[:-1], *strace, PERFD]) as daemon:
        client = daemon.connect()
        for spec in ({"sources": ["stacks", "offcpu", "resources"]}, {"counting": {"per_thread": True}}):
            session = client.call(start={**spec, "pids": [target], "duration_ns": 3 * 10**8}).session
            assert client.call(wait={"id": session.id}).session.reason == "duration"
    failed = (folder / "failed").read_text().splitlines()
    assert any("clone3" in line for line in failed)
    # Some containers refuse real time themselves.
    assert [line for line in failed if "EPERM" in line and "sched_setscheduler" not in line] == []


def test_a_target_is_seen_where_proc_hides_it(folder, spawn, with_tracefs):
    target = spawn(*AS_NOBODY, "sh", "-c", "echo ready; exec sleep 600", ready=True).pid
    hide = 'mount -t proc -o hidepid=2,gid=3009 none /proc && exec "$0" "$@"'
    with Daemon(folder, command=[*with_tracefs[:-1], "sh", "-c", hide, PERFD]) as daemon:
        client = daemon.connect()
        for spec in ({"sources": ["offcpu"]}, {"counting": {}}):
            session = client.call(start={**spec, "pids": [target], "duration_ns": 3 * 10**8}).session
            assert client.call(wait={"id": session.id}).session.reason == "duration", spec


def test_the_tracer_has_no_capability(folder, idle, with_tracefs):
    with Daemon(folder, command=with_tracefs) as daemon:
        daemon.begin("-p", idle, "--sources", "offcpu")
        [tracer] = set(daemon.recorders()) - set(recorders_of(daemon))
        assert capabilities(tracer, "CapPrm") == set() and status_field(tracer, "NoNewPrivs") == "1"


@pytest.mark.skipif(SANITIZED, reason="the leak check does not work under strace")
def test_a_kernel_without_seccomp_costs_a_note(folder, idle):
    strace = ["strace", "-f", "-o", "/dev/null", "-e", "trace=seccomp", "-e", "inject=seccomp:error=ENOSYS"]
    with Daemon(folder, command=[*strace, PERFD]) as daemon:
        session = daemon.record("-p", idle, "--duration", 0.05).session
    assert session["state"] == "done" and any("without a filter" in note for note in session["notes"])


def test_the_daemon_has_no_network_socket(daemon, idle):
    client = daemon.connect()
    client.call(start={"pids": [idle]})
    wait_for(lambda: client.call(status={}).status.clients == 1, "earlier clients to be closed")
    sockets = {os.readlink(path) for path in Path(f"/proc/{daemon.pid}/fd").iterdir()}
    unix = {f"socket:[{line.split()[6]}]" for line in Path("/proc/net/unix").read_text().splitlines()}
    assert set() < {name for name in sockets if name.startswith("socket:")} <= unix


def test_the_daemon_never_runs_a_command_and_its_state_is_private(daemon, folder, idle):
    client = daemon.connect()
    spec = {"pids": [idle], "command": f"touch {folder}/ran", "duration_ns": 10**7}
    assert client.call(wait={"id": client.call(start=spec).session.id}).session.reason == "duration"
    assert not (folder / "ran").exists()
    kept = [daemon.state_dir, *daemon.state_dir.rglob("*")]
    assert any(path.suffix == ".perfd" for path in kept)
    assert [path for path in kept if path.stat().st_mode & 0o077] == []


def test_the_page_names_tests_that_exist():
    named = re.findall(r"`(\w+/test_\w+): (\w+)`", (ROOT / "docs" / "security.md").read_text())
    assert len(named) > 20
    for file, words in named:
        assert re.search(rf"^def test_\w*{words}", (ROOT / "tests" / f"{file}.py").read_text(), re.M), words
