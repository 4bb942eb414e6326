"""Short runs of what `make long` does at length, and other hard use."""
import fcntl
import os
import signal
import subprocess

import pytest

from support.daemon import NOBODY, Daemon, children_of, has_exited, status_field, wait_for
from support.faults import EACH_KIND, preloading, survive_faults
from support.paths import PERFCTL, SANITIZED
from support.soak import growth, soak, usage_of
from support.storm import members_of, survive_kills


def test_random_kills_lose_nothing_and_leave_nothing(folder, either_way, trace_buffer, busy):
    assert survive_kills(folder, either_way, trace_buffer, busy, seed=1, kills=8)["recordings read"] > 0


def test_many_clients_and_sessions_leave_the_daemon_as_it_was(folder, idle, with_tracefs):
    with Daemon(folder, command=with_tracefs) as daemon:
        grown = growth(soak(daemon, [idle], sessions=50, clients=5, seconds=0)[f"perfd {daemon.pid}"])
    # The sanitizer holds on to what is freed, and finds leaks itself.
    assert grown.descriptors <= 0 and (SANITIZED or grown.kilobytes < 1024)


@pytest.mark.skipif(SANITIZED, reason="the sanitizer holds on to what is freed")
def test_a_recorder_gives_back_the_memory_that_a_burst_took(daemon, spawn, build):
    program = spawn(build("burst.c"), ready=True)
    session = daemon.begin("-p", program.pid, "--sources", "stacks", "-e", "page-faults", "-c", 1,
                           "--call-graph", "none", "--segment", "1s")
    [recorder] = daemon.recorders()

    def record_faults(count):
        program.stdin.write(f"{count}\n")
        assert program.stdout.readline() == "done\n"
        daemon.await_samples(session, more_than=count // 4)

    record_faults(100)
    before = usage_of(recorder).kilobytes
    record_faults(1_000_000)
    wait_for(lambda: usage_of(recorder).kilobytes < before + 256, "the memory to go back")


@pytest.mark.parametrize("kind", EACH_KIND)
def test_failing_calls_lose_nothing_that_was_acknowledged(folder, with_tracefs, build, busy, kind):
    assert survive_faults(folder, with_tracefs, build, busy, kind, faults=6)["recordings read"] > 0


@pytest.mark.skipif(SANITIZED, reason="the sanitizer has its own allocator")
@pytest.mark.parametrize("fault", [1, 2, 3, 4])
def test_a_tracer_without_memory_to_watch_an_event_dies_and_does_not_hang(folder, with_tracefs, build, idle,
                                                                          fault):
    preload = preloading(build("loop_fault.c", "-shared", "-fPIC"), FAULT=fault)
    with Daemon(folder, command=[*with_tracefs[:-1], *preload, with_tracefs[-1]]) as daemon:
        client = daemon.connect()
        client.send(start={"pids": [idle], "sources": ["markers"]})
        wait_for(lambda: "out of memory" in (folder / "perfd.log").read_text(), "the tracer to give up", 20)


def test_a_private_daemon_puts_back_what_a_killed_one_left(folder, top_level_only, trace_buffer, spawn, idle):
    record = ["unshare", "-n", *top_level_only[:-1], "env", "-u", "PERFD_SOCKET", f"TMPDIR={folder}",
              PERFCTL, "--local", "record", "-o", folder / "out"]
    trace_buffer.write("tracing_on", 0)
    before = trace_buffer.settings()
    client = spawn(*record, "-p", idle, "--sources", "markers")
    wait_for(lambda: trace_buffer.read("tracing_on") == "1", "the session")
    subprocess.run([*record, "--", "true"], check=True)
    assert trace_buffer.read("tracing_on") == "1"

    [daemon] = children_of(client.pid)
    doomed = [client.pid, daemon, *children_of(daemon)]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in reversed(doomed) if number == signal.SIGKILL else doomed:
            os.kill(pid, number)
    wait_for(lambda: all(map(has_exited, doomed)), "them to die")
    [orphan] = folder.glob("perfd-*")
    for owner in (NOBODY, 0):
        assert trace_buffer.read("tracing_on") == "1"
        os.chown(orphan, owner, 0)
        subprocess.run([*record, "--", "true"], check=True)
    assert trace_buffer.settings() == before


def tracers_of(daemon):
    return [pid for pid, name in members_of({daemon.pid}).items() if name == "perfd-tracer"]


def test_a_kill_while_the_settings_are_being_put_back_leaves_none_changed(
        folder, top_level_only, trace_buffer, spawn, idle):
    trace_buffer.write("tracing_on", 0)
    before = trace_buffer.settings()
    with Daemon(folder, command=["setsid", *top_level_only]) as daemon:
        session = daemon.begin("-p", idle, "--sources", "markers")
        [tracer] = tracers_of(daemon)
        # It is held just after the clock has its old value again.
        holder = spawn("nsenter", "-m", "-t", tracer, "strace", "-p", tracer, "-o", "/dev/null", "-P",
                       "/sys/kernel/tracing/trace_clock", "-e", "inject=write:delay_exit=100s")
        wait_for(lambda: status_field(tracer, "TracerPid") != "0", "strace")
        daemon.connect().send(stop={"id": session})
        wait_for(lambda: trace_buffer.read("trace_clock") == before["trace_clock"], "the clock")
        os.kill(daemon.pid, signal.SIGSTOP)
        os.kill(tracer, signal.SIGKILL)
        holder.kill()
        # The one that comes to finish the job is killed too, while it waits for the journal.
        with open(daemon.state_dir / "trace-journal") as journal:
            fcntl.flock(journal, fcntl.LOCK_EX)
            os.kill(daemon.pid, signal.SIGCONT)
            os.kill(wait_for(lambda: set(tracers_of(daemon)) - {tracer}, "a tracer").pop(), signal.SIGKILL)
        wait_for(lambda: trace_buffer.settings() == before, "the other settings")
