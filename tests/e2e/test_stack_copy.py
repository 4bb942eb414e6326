"""The kernel's copy of the stack is fitted to the target, and no sample is lost or doubled by a change."""
import collections
import itertools
import os
import shutil
import signal
from pathlib import Path

import pytest

from support.daemon import wait_for
from support.perf_rings import ring_bytes
from support.recordings import read_chunks

FAST_CLOCK = ("-e", "cpu-clock", "-F", 4000)
PERIOD_NS = 250_000
CPUS = os.sysconf("SC_NPROCESSORS_CONF")


def events_open(recorder):
    try:
        return sum("perf_event" in os.readlink(fd) for fd in Path(f"/proc/{recorder}/fd").iterdir())
    except FileNotFoundError:
        return None


def begin_small(daemon, *target):
    """A CPU has two rings' events and one for task records, and one for each stage that has not passed."""
    session = daemon.begin("--sources", "stacks", *FAST_CLOCK, *target)
    [recorder] = daemon.recorders()
    wait_for(lambda: events_open(recorder) == 5 * CPUS, "the trial to pass")
    assert ring_bytes(recorder) < CPUS * (3 << 20)
    return session, recorder


def assert_none_doubled(recording):
    """Load only spreads samples out. Two stages that both counted would put 20 into 10 periods."""
    times = collections.defaultdict(list)
    for chunk in read_chunks(recording.path):
        samples, time = chunk.payload.samples, chunk.first_ns
        for delta, *place in itertools.zip_longest(samples.time_delta, samples.thread, samples.cpu):
            times[chunk.segment, *(number or 0 for number in place)].append(time := time + delta)
    assert min(later - time for row in times.values() for time, later in zip(row, row[20:])) > 14 * PERIOD_NS


@pytest.mark.parametrize("flag", ["-p", "-t"])
def test_stacks_that_outgrow_a_small_copy_are_marked_and_make_it_grow(daemon, spawn, build, flag):
    target = spawn(build("dive.c"), ready=True)
    session, _ = begin_small(daemon, flag, target.pid)
    target.send_signal(signal.SIGUSR1)
    recording = daemon.finish(session)
    stacks = recording.report("--function", "in_the_deep")["stacks"]
    assert 0 < stacks["truncated"] == stacks["stack_ends"]["copy_too_small"] < 0.25 * stacks["samples"]
    assert 0.8 <= (stacks["samples"] + stacks["lost"]) / (0.5 * 4000) <= 1.2
    assert any("--stack-size 64K" in note for note in recording.session["notes"])
    assert recording.share("_start", "main", within="in_the_shallows") >= 0.99
    assert_none_doubled(recording)


def test_threads_that_start_during_the_change_are_each_sampled_once(daemon, spawn, build):
    target = spawn(build("dive.c"), ready=True)
    session, _ = begin_small(daemon, "-p", target.pid)
    target.send_signal(signal.SIGUSR2)
    recording = daemon.finish(session)
    assert_none_doubled(recording)
    stacks = recording.report("--function", "in_the_deep")["stacks"]
    counts = sorted(thread["samples"] for thread in stacks["threads"])
    assert len(counts) == 32
    assert counts[0] + stacks["lost"] >= 50 and counts[16] <= 120, counts
    assert stacks["truncated"] < 0.25 * stacks["samples"]


def test_a_process_that_a_ring_finds_later_gets_the_full_copy(daemon, spawn, build, folder):
    program = shutil.copy(build("dive.c"), folder / f"dive{os.getpid()}")
    spawn(program, ready=True)
    daemon.begin("--sources", "stacks", *FAST_CLOCK, "--ring", "10s", "--process", program.name)
    recorder = max(daemon.recorders(), key=lambda pid: events_open(pid) or 0)
    wait_for(lambda: events_open(recorder) == 5 * CPUS, "the trial to pass")
    spawn(program, ready=True)
    wait_for(lambda: events_open(recorder) == 6 * CPUS, "both to have the last stage alone")


def test_a_child_is_sampled_through_a_change_after_its_parent_has_gone(daemon, spawn, build):
    parent = spawn("sh", "-c", f"echo ready; read go; {build('deep.c')} 0.6 10 64 &", ready=True)
    session = daemon.begin("--sources", "stacks", *FAST_CLOCK, "-p", parent.pid)
    parent.stdin.write("go\n")
    stacks = daemon.finish(session).report()["stacks"]
    assert 0.8 <= (stacks["samples"] + stacks["lost"]) / (0.6 * 4000) <= 1.2


def test_a_deep_stack_fails_the_trial_and_gets_whole_rings(daemon, spawn, build):
    target = spawn(build("deep.c"), 600, 30, 1000)
    session = daemon.begin("--sources", "stacks", *FAST_CLOCK, "-p", target.pid)
    [recorder] = daemon.recorders()
    wait_for(lambda: events_open(recorder) == 4 * CPUS, "the trial to fail")
    assert CPUS * (4 << 20) < ring_bytes(recorder) < CPUS * (5 << 20)
    daemon.await_samples(session, 1000)
    daemon.run("stop", session)
    assert daemon.pull(session).report()["stacks"]["stack_ends"]["copy_too_small"] == 0


@pytest.mark.parametrize("flags", [("-F", 4000, "--stack-size", "64K"), ()], ids=["a size", "the usual rate"])
def test_the_copy_is_otherwise_left_alone(daemon, idle, flags):
    daemon.begin("--sources", "stacks", *flags, "-p", idle)
    [recorder] = daemon.recorders()
    assert events_open(recorder) == 4 * CPUS
