"""simpleperf's protobuf, as Android Studio saves it."""
import gzip

import pytest

from support.paths import ROOT as PROJECT
from support.perfctl import counts, perfctl, refusal, report
from support.simpleperf_proto import (EPOLL, GAME, INTERPRETED, JIT, MS, ROOT, UNNAMED, UPDATE, proto_file,
                                      sample, switch, wait)

STUDIO = PROJECT.parent / "shared/data/simpleperf/studio_protobuf.trace.gz"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cpu.trace"


def test_names_threads_and_forms_come_from_the_lists_at_the_end(path):
    path.write_bytes(gzip.compress(proto_file([
        sample(5, UPDATE, ROOT, tid=701), sample(1, JIT, ROOT), sample(2, JIT, ROOT), sample(3, INTERPRETED,
                                                                                             ROOT),
        sample(4, UNNAMED, ROOT)])))
    found = report(path)
    stacks = found["stacks"]
    assert counts(stacks["functions"]) == {"a.Feed.bind": (3, 3), "update(int)": (1, 1),
                                           "libgame.so+0x1fc0": (1, 1), "__libc_init": (0, 5)}
    assert {form["form"]: form["self"] for form in stacks["functions"][0]["forms"]} == {"jit": 2,
                                                                                        "interpreted": 1}
    assert [(row["name"], row["process"], row["pid"], row["tid"]) for row in stacks["threads"]] == [
        ("com.game", "com.game", 700, 700), ("worker", "com.game", 700, 701)]
    assert (stacks["event"], stacks["weight"], stacks["frequency"]) == ("cpu-clock", 5 * MS, 1000)
    assert (found["duration_ns"], found["session"]["target"]) == (4 * MS, "app com.game")


def test_waits_give_blocked_time_and_a_message(path):
    path.write_bytes(proto_file(GAME, off_cpu=True))
    blocked = report(path, "--time", "blocked")["stacks"]["functions"][0]
    assert (blocked["name"], blocked["self_weight"]) == ("sleep", 51 * MS)
    text = " ".join(perfctl("explain", path).stdout.split())
    assert "sleeping in a.Feed.bind" in text and "50.0 ms of 81.0 ms" in text


def test_a_wait_whose_sample_was_dropped_is_not_cpu_time_and_nor_is_the_time_after_an_exit(path):
    path.write_bytes(proto_file([
        switch(1, True, 701), sample(1, UPDATE, ROOT, tid=701), switch(2, False, 701), switch(80, True, 701),
        sample(81, UPDATE, ROOT, tid=701), *wait(1, 500, EPOLL, ROOT)], off_cpu=True))
    found = report(path, "--thread", "worker")
    assert found["stacks"]["weight"] == MS
    assert [row["cpu_ns"] for row in found["scheduler"]["threads"]] == [2 * MS]


def test_losses_cut_stacks_and_a_debuggable_app_reach_the_verdict(path):
    samples = [sample(ms, UPDATE, UNNAMED, error=error) for ms, error in enumerate([0, 2, 4, 6], 1)]
    path.write_bytes(proto_file(samples, lost=7, app_type=b"debuggable"))
    found = report(path)
    assert {ending for ending, count in found["stacks"]["stack_ends"].items() if count} == {
        "simpleperf", "copy_too_small", "no_rule", "too_deep"}
    quality = found["quality"]
    assert not quality["trusted"] and quality["losses"]["ring_full"] == 7
    assert any("debuggable" in note for note in quality["notes"])


def test_samples_without_callers_are_not_cut(path):
    path.write_bytes(proto_file([sample(1, UPDATE), sample(2, JIT)]))
    found = report(path)
    assert found["stacks"]["stack_ends"]["not_recorded"] == 2
    assert any("--show-callchain" in note for note in found["quality"]["notes"])


def test_a_cut_file_gives_its_samples_and_says_that_names_are_missing(path):
    samples = [sample(ms, UPDATE, ROOT) for ms in range(1, 11)]
    whole = proto_file(samples)
    path.write_bytes(whole[:whole.index(samples[-1]) + 3])
    found = report(path)
    assert found["stacks"]["samples"] == 9 and "all the names" in found["quality"]["problems"][0]
    path.write_bytes(whole[:20])
    assert "before its first sample" in refusal("report", path)[1]
    path.write_bytes(b"SIMPLEPERF\2\0")
    assert "version 2" in refusal("report", path)[1]


@pytest.mark.skipif(not STUDIO.exists(), reason="needs the recordings in ../shared/data")
def test_every_sample_that_android_studio_saved_is_shown_or_counted():
    found = report(STUDIO)
    shown = sum(event["samples"] for event in found["events"])
    assert any(f"({1234 - shown} in all)" in note for note in found["quality"]["notes"])
    assert found["quality"]["trusted"] and found["session"]["target"] == "app com.example.sampleapplication"
