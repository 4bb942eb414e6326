"""Causes planted in a real android::Looper program. Any thread may be preempted on a busy machine, and
`explain` is then right to say so. Such findings are checked by the program's own clocks, and set aside. They
can also leave the planted cause too small a share to be a finding, so the order is taken from the splits."""
import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from support.paths import BUILD, PERFCTL
from support.planted import LOOPER, own_times
from support.recordings import MS
from support.schedules import chain, explain, faults


@pytest.fixture
def record(folder, build, with_tracefs):
    """Returns the recording, what the program said of its messages, and what `record` said."""
    def run(*arguments, flags=()):
        path = folder / "planted.perfd"
        done = subprocess.run(
            [*with_tracefs[:-1], PERFCTL, "--local", "record", "--sources", "stacks,offcpu,looper",
             "-o", path, *flags, "--", build(*LOOPER), *arguments],
            capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return path, own_times(done.stderr if "--json" in flags else done.stdout), done
    return run


def explained(path, whole, messages):
    """These messages alone. A turn starts a little before its message."""
    turns = [span for span in whole["spans"]
             if any(span["start_ns"] <= message["start_ns"] < span["end_ns"] for message in messages)]
    starts = [turn["start_ns"] - whole["start_ns"] for turn in turns]
    # Beside preemption, a part is a finding if it has a twentieth of its span and more than the budget.
    return explain(path, "--from", f"{min(starts)}ns", "--to", f"{max(starts) + 1}ns",
                   "--frame-budget", "1ms")


def causes_besides_preemption(result, messages):
    """(kind, function), largest first, and the finding for the first, unless preemption has dwarfed it."""
    times = Counter()
    for part in (part for span in result["spans"] for part in span["parts"]):
        times[part["kind"], part.get("function")] += part["ns"]
    preempted_ns = sum(times.pop(cause) for cause in list(times) if cause[0] == "runnable")
    wall_ns = sum(span["wall_ns"] for span in result["spans"])
    if all(message["runnable_ns"] for message in messages):
        outside_ns = wall_ns - sum(message["wall_ns"] for message in messages)
        own_ns = sum(message["runnable_ns"] for message in messages)
        assert preempted_ns <= 1.2 * own_ns + outside_ns + 200 * MS
    causes = [cause for cause, _ in times.most_common()]
    if times[causes[0]] < wall_ns / 5:
        return causes, None
    first = next(finding for finding in result["findings"] if finding["cause"] != "runnable")
    assert (first["cause"], first["function"]) == causes[0]
    return causes, first


def test_each_planted_cause_is_named_first_with_the_programs_own_function(record):
    with tempfile.TemporaryDirectory(dir=BUILD) as on_disk:
        path, messages, done = record("--file", Path(on_disk, "data"), "compute:100", "sleep:500",
                                      "compute:400x2", "lock:200", "preempted:100", "disk:300")
    short, sleep, *computes, lock, preempted, disk = messages
    whole = explain(path, "--messages")

    def causes(*chosen):
        return causes_besides_preemption(explained(path, whole, chosen), chosen)

    computing, sleeping = ("running", "on_compute"), ("sleep", "on_sleep")
    assert causes(short)[0][0] == computing
    assert causes(sleep)[1]["text"] == "main thread sleeping in on_sleep (usleep)"
    assert causes(short, sleep)[0][:2] == [sleeping, computing]
    assert causes(sleep, *computes)[0][:2] == [computing, sleeping]

    names, first = causes(lock)
    assert names[0] == ("lock", "on_lock") and "held by holder" in first["text"]
    assert any(part.get("function") == "hold_lock" for part in chain(first)[0]["parts"])

    first = explained(path, whole, [preempted])["findings"][0]
    assert (first["cause"], first["function"]) == ("runnable", "on_preempted")
    assert sum(part["ns"] for part in chain(first)[0]["parts"] if part.get("thread") == "hog") > 50 * MS

    # A very fast disk costs less time than the system calls that read it, so it need not come first.
    found = explained(path, whole, [disk])
    assert ("disk", "on_disk") in [(finding["cause"], finding["function"]) for finding in found["findings"]]
    # The program's own clocks count a slow wake-up as blocked, where the scheduler's events have it runnable.
    waited_ns = sum(part["ns"] for part in found["spans"][0]["parts"] if part["kind"] in ("disk", "runnable"))
    assert waited_ns > (disk["wall_ns"] - disk["cpu_ns"]) / 2

    ending = done.stderr[done.stderr.index("\n7 of "):]
    assert "\n1. " in ending and f"$ perfctl explain {path} --finding 3\n" in ending


def test_with_nothing_planted_there_is_no_finding_unless_the_machine_really_held_it_up(record):
    path, messages, done = record("compute:1x50", flags=["--json"])
    result = explain(path)
    assert result["counts"]["message"]["count"] >= 50
    assert json.loads(done.stdout)["findings"] == faults(result)[:3]
    for span in (span for span in result["spans"] if span["slow"] and span["kind"] == "message"):
        held_ns = sum(part["ns"] for part in span["parts"] if part["kind"] == "runnable")
        own_ns = sum(message["wall_ns"] for message in messages
                     if span["start_ns"] <= message["start_ns"] < span["end_ns"])
        assert held_ns + own_ns > span["wall_ns"] / 2
    assert any(finding["kind"] != "repeated" for finding in faults(result)) == any(
        span["slow"] for span in result["spans"])
