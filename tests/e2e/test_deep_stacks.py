"""Stacks that are deeper than the kernel's copy: are they joined, and never to the wrong callers?"""
from collections import Counter
from pathlib import Path

import pytest

from support.daemon import wait_for

CALLERS = {"left", "right", "right_large", "right_shallow"}
TRUE_CALLERS = {"left_leaf": {"left"}, "right_leaf": {"right", "right_large"}}


def count_ancestries(recording):
    """The leaves' samples: under their true caller, under another, and cut."""
    counts = Counter()
    for stack in recording.stacks():
        frames = set(stack["frames"])
        for leaf in frames & set(TRUE_CALLERS):
            is_true = frames & CALLERS and frames & CALLERS <= TRUE_CALLERS[leaf]
            counts["cut" if "[truncated]" in frames else "true" if is_true else "false"] += stack["samples"]
    return counts


@pytest.mark.parametrize("flags, kind, depth, frame_bytes", [
    ((), "-pie", 400, 200), ((), "-static", 400, 200), ((), "-m32", 30, 20_000),
    (("--stack-size", "1K"), "-pie", 30, 64)])
def test_a_deep_stack_gets_all_its_callers_and_is_marked(daemon, build, flags, kind, depth, frame_bytes):
    recording = daemon.record(*flags, "--", build("deep.c", kind), 0.6, depth, frame_bytes)
    report = recording.report("--function", "bottom")
    ends = report["stacks"]["stack_ends"]
    assert ends["whole"] == 0 and ends["joined"] >= 0.7 * report["stacks"]["samples"]
    assert any("outer frames are inferred" in note for note in report["quality"]["notes"])
    joined = [stack["frames"] for stack in recording.stacks("--function", "bottom")
              if "[truncated]" not in stack["frames"]]
    assert {(frames[0], frames.count("main"), frames.count("descend")) for frames in joined} == {
        ("_start", 1, depth)}


@pytest.mark.parametrize("threads, scene, left_us, right_us, least_joined", [
    (1, "same", 150_000, 150_000, 0.3), (1, "larger", 500, 500, 0.7), (3, "larger", 2000, 2000, 0.5),
    (1, "same", 3000, 3000, 0), (2, "same", 100, 100, 0), (1, "same", 3000, 300, 0),
    (1, "shallow", 100, 1000, 0),
], ids=["in phases", "frames of two sizes", "on several threads", "in short turns", "within a period",
        "one of them seldom", "over dead frames"])
def test_no_stack_is_joined_to_the_other_caller(daemon, build, threads, scene, left_us, right_us,
                                                least_joined):
    recording = daemon.record("--", build("ancestries.c"), 0.7 / threads, threads, scene, left_us, right_us)
    counts = count_ancestries(recording)
    assert counts["false"] == 0 and counts.total() > 10
    assert counts["true"] >= least_joined * counts.total()


def test_a_stack_goes_on_past_pages_that_were_never_touched(daemon, build):
    recording = daemon.record("--", build("ancestries.c"), 0.6, 1, "sparse", 1000, 0)
    assert recording.share("main", "left_sparse", "skip_pages", within="left_leaf") >= 0.7


def test_a_wait_is_joined_if_it_outlasts_the_reading(daemon, build):
    recording = daemon.record("--sources", "offcpu", "--", build("ancestries.c"), 0.6, 1, "sleep", 20_000, 20)
    assert count_ancestries(recording)["false"] == 0
    assert recording.share("main", "left", "descend", within="left_leaf") >= 0.5


def test_a_thread_that_was_already_blocked_has_its_deep_stack(daemon, build, spawn):
    target = spawn(build("ancestries.c"), 1, 1, "sleep", 60_000_000, 0)
    wait_for(lambda: "nanosleep" in Path(f"/proc/{target.pid}/wchan").read_text(), "the target to sleep")
    recording = daemon.record("--sources", "offcpu", "-p", target.pid, "--duration", "0.3")
    assert recording.share("main", "left", "descend", "left_leaf") == 1


def test_clang_has_few_cut_stacks(daemon, folder):
    source = folder / "sorts.cpp"
    headers = "".join(f"#include <{name}>\n" for name in ("algorithm", "map", "string", "vector"))
    source.write_text(headers + "".join(
        f"struct K{n} {{ int v; bool operator<(K{n} o) const {{ return v < o.v; }} }};"
        f"auto f{n}(std::vector<K{n}> k) {{ std::stable_sort(k.begin(), k.end());"
        f"return std::map<K{n}, std::string>{{}}[k[0]]; }}\n" for n in range(50)))
    stacks = daemon.record("--", "clang++", "-fsyntax-only", source).report()["stacks"]
    assert stacks["stack_ends"]["joined"] > 2 * stacks["truncated"]
