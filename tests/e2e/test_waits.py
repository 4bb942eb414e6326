"""The looper and offcpu sources, on real programs."""
import os
import signal
from collections import defaultdict
from itertools import accumulate, pairwise
from pathlib import Path

import pytest

from support.daemon import AS_NOBODY, Daemon, status_field, wait_for
from support.perf_rings import ring_bytes
from support.planted import DEADLOCKED, LOOPER, longest_wait, own_times, turns_in_order
from support.recordings import MS, read_chunks
from support.rights import only_at_paranoia_2
from support.tracing import read_gaps, read_rows

# As an app under run-as: it may sample the kernel, and cannot read the syscall events' numbers.
WITH_PERFMON = [*AS_NOBODY, "--inh-caps=+perfmon", "--ambient-caps=+perfmon"]
PLANTED_MS = 80
KINDS = ["compute", "sleep", "preempted", "lock", "sleep"]


def waits_by_thread(path):
    """By each thread's last name, the start and the end of its samples, in a recording of offcpu alone."""
    waits, names, tids = defaultdict(list), {}, []
    for chunk in read_chunks(path):
        if chunk.payload.segment.events:
            tids = []
        tids += [thread.tid for thread in chunk.payload.threads]
        names |= {thread.tid: thread.name for thread in chunk.payload.threads}
        rows = chunk.payload.samples
        starts, weights = accumulate(rows.time_delta), accumulate(rows.weight_delta)
        for start, weight, thread in zip(starts, weights, rows.thread):
            waits[tids[thread - 1]].append((chunk.first_ns + start, chunk.first_ns + start + weight))
    return {names[tid]: pieces for tid, pieces in waits.items()}


def play(daemon, program, *flags):
    """Records a program that waits for a line. Returns the recording, and the program's own times."""
    session = daemon.begin("-p", program.pid, *flags)
    output, _ = program.communicate("\n")
    return daemon.finish(session), own_times(output)


@pytest.mark.parametrize("denied", [False, True], ids=["as root", "denied syscall events"])
def test_each_planted_message_is_a_turn_with_the_right_kind_of_time(
        denied, folder, spawn, build, with_tracefs, public_programs):
    user = AS_NOBODY if denied else []
    program = spawn(*user, build(*LOOPER), "--wait", *(f"{kind}:{PLANTED_MS}" for kind in KINDS), ready=True)
    with Daemon(folder, command=[*WITH_PERFMON, public_programs[0]] if denied else with_tracefs) as daemon:
        recording, own = play(daemon, program, "--sources", "stacks,offcpu,looper")
        report = recording.report()

    turns = turns_in_order(report, program.pid)
    assert [(turn["name"], turn["inferred"]) for turn in turns] == [(f"on_{kind}", True) for kind in KINDS]
    assert {turn["may_be_merged"] for turn in turns} == {denied}
    assert any("inferred from sleeps" in note for note in recording.session["notes"]) == denied
    for turn, message in zip(turns, own, strict=True):
        assert turn["start_ns"] <= message["start_ns"]
        assert message["start_ns"] + message["wall_ns"] <= turn["start_ns"] + turn["wall_ns"]
        assert turn["cpu_ns"] + turn["runnable_ns"] + turn["blocked_ns"] == turn["wall_ns"]
        most = 0.8 * PLANTED_MS * MS
        computes = message["kind"] in ("compute", "preempted")
        assert (turn["cpu_ns"] > most, turn["blocked_ns"] > most) == (computes, not computes), message
    assert turns[2]["runnable_ns"] > PLANTED_MS * MS

    waits = [wait for wait in report["offcpu"]["waits"] if wait["tid"] == program.pid]
    assert {(function, wait["preempted"]) for wait in waits if wait["total_ns"] > PLANTED_MS * MS / 2
            for function in wait["frames"] if function.startswith("on_")} >= {
        ("on_sleep", False), ("on_lock", False), ("on_preempted", True)}


def test_no_thread_waits_before_it_is_born(daemon, spawn):
    script = """import threading, time
def work():
    open(f"/proc/self/task/{threading.get_native_id()}/comm", "w").write("late")
    time.sleep(0.05)
print("ready", flush=True)
input()
print(time.monotonic_ns(), flush=True)
threading.Thread(target=work).start()"""
    program = spawn("/usr/bin/python3", "-c", script, ready=True)
    session = daemon.begin("-p", program.pid, "--sources", "offcpu")
    daemon.await_samples(session)
    unborn_ns = int(program.communicate("\n")[0])
    waits = waits_by_thread(daemon.finish(session).path)
    assert min(waits["python3"])[0] < unborn_ns < min(waits["late"])[0]


def test_turns_with_no_stacks_are_counted_exactly_for_a_command(folder, build, with_tracefs):
    with Daemon(folder, command=with_tracefs) as daemon:
        recording = daemon.record("--sources", "looper", "--", build("epoll_loop.c"), "--ticks", 300)
        report = recording.report()
    assert report["looper"]["count"] == 300
    assert recording.session["samples"] == 0
    assert "epoll_loop" in {row.texts[0] for row in read_rows(recording.path, "thread")}


def test_a_deadlock_from_before_the_session_has_its_stacks_in_each_segment_and_survives_a_crash(
        daemon, spawn, build):
    program = spawn(build("deadlock.c"), ready=True)
    session = daemon.begin("-p", program.pid, "--sources", "offcpu", "--segment", "0.1")
    daemon.await_samples(session, more_than=8)
    for recorder in daemon.recorders():
        os.kill(recorder, signal.SIGKILL)
    daemon.run("wait", session, status=1)
    recording = daemon.pull(session)

    report = recording.report()
    for thread, callers in DEADLOCKED.items():
        assert [frame for frame in longest_wait(report, thread) if frame in callers] == callers
        pieces = waits_by_thread(recording.path)[thread]
        assert len(pieces) >= 2 and all(one[1] == other[0] for one, other in pairwise(pieces))
    assert report["stacks"]["truncated"] == 0
    named_in = {row.segment for row in read_rows(recording.path, "thread") if row.texts[0] == "left"}
    assert named_in >= {0, 1}


def test_only_the_threads_that_were_named_are_recorded(daemon, spawn, build):
    program = spawn(build("deadlock.c"), ready=True)
    [left] = [path.parent.name for path in Path(f"/proc/{program.pid}/task").glob("*/comm")
              if path.read_text() == "left\n"]
    session = daemon.begin("-t", left, "--sources", "offcpu")
    daemon.run("stop", session)
    assert set(waits_by_thread(daemon.pull(session).path)) == {"left"}


def test_a_blocked_thread_whose_memory_may_not_be_read_keeps_its_time(folder, spawn, build, public_programs):
    program = spawn(build("deadlock.c"), ready=True)
    with Daemon(folder, command=[*WITH_PERFMON, public_programs[0]]) as daemon:
        recording = daemon.record("-p", program.pid, "--sources", "offcpu", "--duration", 0.2)
        assert longest_wait(recording.report(), "left") == ["[no stack]"]
    assert any("their time has no stack" in note for note in recording.session["notes"])


@only_at_paranoia_2
def test_a_user_who_may_not_sample_the_kernel_gets_waits_and_no_looper(folder, spawn, build, public_programs):
    program = spawn(*AS_NOBODY, build(*LOOPER), "--wait", "sleep:50x3", ready=True)
    with Daemon(folder, command=[*AS_NOBODY, public_programs[0]]) as daemon:
        code, message = daemon.refusal("start", "-p", program.pid, "--sources", "looper")
        assert code == "permission_denied" and "context-switches" in message
        recording, own = play(daemon, program, "--sources", "offcpu")
    assert any("only long waits have stacks" in note for note in recording.session["notes"])
    waits = waits_by_thread(recording.path)["looper"]
    for message in own:
        start, end = message["start_ns"], message["start_ns"] + message["wall_ns"]
        assert sum(max(0, min(end, last) - max(start, first)) for first, last in waits) > 40 * MS


def test_lost_switches_are_a_gap_that_no_wait_reaches_into(daemon, spawn, build):
    program = spawn(build("deadlock.c"), ready=True)
    session = daemon.begin("-p", program.pid, "--sources", "offcpu", "--buffer-size", "128K")
    # Others may come and go, such as a tracer that finds nothing to trace.
    [recorder] = [pid for pid in daemon.recorders() if ring_bytes(pid)]
    os.kill(recorder, signal.SIGSTOP)
    wait_for(lambda: status_field(recorder, "State") == "T", "the recorder to stop")
    print(10000, file=program.stdin)
    assert program.stdout.readline() == "done\n"
    os.kill(recorder, signal.SIGCONT)
    daemon.await_samples(session)
    assert daemon.json("stop", session)["lost"] > 0
    recording = daemon.pull(session)

    gaps = [gap for gap in read_gaps(recording.path) if "offcpu" in gap.sources]
    assert sum(gap.events for gap in gaps) > 1000
    waits = waits_by_thread(recording.path)
    for pieces in waits.values():
        assert all(one[1] <= other[0] for one, other in pairwise(pieces))
        assert all(end <= gap.first_ns or start >= gap.last_ns for start, end in pieces for gap in gaps)
    # A thread that made no record at all is blocked up to the gap, and is found again after it.
    assert min(gap.first_ns for gap in gaps) in {end for _, end in waits["left"]}
    assert max(gap.last_ns for gap in gaps) in {start for start, _ in waits["left"]}
    assert not recording.report()["quality"]["trusted"]


def test_a_burst_of_switches_on_one_cpu_waits_in_the_ring_for_a_recorder_that_cannot_run(
        daemon, spawn, build):
    program = spawn("taskset", "-c", "0", build("naps.c"), ready=True)
    session = daemon.begin("-p", program.pid, "--sources", "offcpu")
    for recorder in daemon.recorders():
        os.kill(recorder, signal.SIGSTOP)
    print(162, file=program.stdin, flush=True)
    program.stdout.readline()
    for recorder in daemon.recorders():
        os.kill(recorder, signal.SIGCONT)
    program.stdin.close()
    recording = daemon.finish(session)
    assert recording.session["lost"] == 0 and read_gaps(recording.path) == []
    assert sum(stack["samples"] for stack in recording.stacks() if "nap" in stack["frames"]) >= 150


def test_in_a_flood_short_waits_borrow_stacks_while_long_ones_and_other_threads_keep_theirs(daemon, build):
    recording = daemon.record("--sources", "offcpu", "--", "taskset", "-c", "0", build("flood.c"), 10000)
    report = recording.report()["stacks"]
    if not report["stack_ends"]["borrowed"]:
        pytest.skip("this machine is too busy for the program to flood")
    assert report["samples"] > 20000 or read_gaps(recording.path)
    assert any("another short wait" in note for note in recording.report()["quality"]["notes"])

    def sums(function, field):
        return sum(stack[field] for stack in recording.stacks() if function in stack["frames"])

    # A wait starts a little after its timer.
    assert sums("rest_long", "weight") >= 380 * MS
    assert sums("ask_much", "samples") > 5000
    naps = recording.report("--function", "nap_often")["stacks"]
    assert naps["samples"] > 100 and naps["stack_ends"]["borrowed"] == 0


def record_flood(daemon, build, mode):
    recording = daemon.record("--sources", "offcpu", "--", "taskset", "-c", "0", build("flood.c"), 15000,
                              mode)
    if not recording.report()["stacks"]["stack_ends"]["borrowed"]:
        pytest.skip("this machine is too busy for the program to flood")
    return recording


def test_in_a_flood_a_thread_keeps_its_stacks_however_many_came_and_went_before_it(daemon, build):
    naps = record_flood(daemon, build, "churn").report("--function", "nap_often")["stacks"]
    assert naps["samples"] > 100


def test_in_a_flood_a_long_preemption_has_a_stack(daemon, build):
    stacks = record_flood(daemon, build, "hog").stacks()
    preempted = [stack for stack in stacks if "[preempted]" in stack["frames"]]
    bare = sum(stack["weight"] for stack in preempted if len(stack["frames"]) == 1)
    assert bare < sum(stack["weight"] for stack in preempted) / 20
