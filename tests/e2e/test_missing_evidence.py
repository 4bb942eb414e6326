"""What no sample shows, what a filter cannot decide and what a limit cut off, in written recordings."""
import itertools
import json
import random

import pytest

from support.perfctl import gate, perfctl, refusal, report
from support.protos import recording_pb2 as pb
from support.recordings import (CPU_CLOCK, MS, START_NS, Frame, Stream, Thread, closing, opening,
                                write_chunks, write_recording)
from support.schedules import OFF_CPU

CUT = pb.STACK_END_COPY_TOO_SMALL
JIT = {"library": "[JIT cache]", "kind": pb.LIBRARY_KIND_ART_JIT}
KERNEL = {"library": "[kernel]", "kind": pb.LIBRARY_KIND_KERNEL}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.perfd"


def with_helpers(stream, count=100):
    """Threads that ended without a sample."""
    for tid in range(200, 200 + count):
        stream.add("main", 0, Thread("helper", 100, tid))
    return stream


def test_what_no_sample_shows_is_a_row_of_every_total(path):
    write_recording(path, Stream().add("main work", 900).unsampled(100))
    found = report(path)
    stacks = found["stacks"]
    assert (stacks["samples"], stacks["weight"], stacks["unsampled_weight"]) == (900, 1000 * MS, 100 * MS)
    assert found["events"][0]["weight"] == 1000 * MS and found["quality"]["trusted"]
    assert [(row["name"], row["self"], row["self_weight"] / MS) for row in stacks["functions"][:2]] == [
        ("work", 900, 900), ("[unsampled]", 0, 100)]
    assert perfctl("report", path, "--by", "function,library,thread").stdout.count("10.0%  100 ms") == 5
    assert "[unsampled] 100000\n" in perfctl("export", path, "--format", "folded-time").stdout
    other = write_recording(path.with_name("b.perfd"), Stream().add("main work", 90).unsampled(10))
    assert report(path, other)["stacks"]["weight"] == 1100 * MS


def test_the_limit_on_threads_does_not_hide_it(path):
    write_recording(path, Stream().add("work", 90).add("work", 10, Thread("helper", 100, 101)).unsampled(300))
    text = perfctl("report", path, "--by", "thread", "--limit", "1").stdout
    assert "[unsampled]" in text.partition("Verdict")[0] and "(1 more;" in text


def test_wall_time_has_it_too(path):
    stream = Stream(events=[CPU_CLOCK, OFF_CPU]).add("work", 90).add("nap", weight=50 * MS, event=1)
    write_recording(path, stream.unsampled(10))
    assert [report(path, "--time", view)["stacks"]["weight"] / MS
            for view in ("cpu", "blocked", "wall")] == [100, 50, 150]


def test_samples_that_catch_up_with_the_count_take_it_back_and_a_shared_count_is_not_used(path):
    stream = Stream()
    first = stream.add("work", 100).unsampled(9).flush()
    write_recording(path, first, stream.add("work", 100).unsampled(-4))
    assert report(path)["stacks"]["unsampled_weight"] == 5 * MS
    stream = Stream()
    first = stream.add("work", 100).unsampled(9).flush()
    write_recording(path, first, stream.add("work", 100).unsampled(0, shared=True))
    assert (report(path)["stacks"]["unsampled_weight"], report(path)["stacks"]["weight"]) == (None, 200 * MS)


@pytest.mark.parametrize("flags, unsampled, undecided", [
    (("-p", "100"), 200, 0), (("--to", "2s"), 200, 0), (("--to", "400ms"), 0, 200),
    (("--thread", "app"), 0, 8), (("--thread", "helper"), 0, 200), (("--function", "work"), 0, 200)])
def test_a_filter_takes_it_only_if_it_is_sure_to_belong(path, flags, unsampled, undecided):
    stream = Stream().add("work", 790).add("work", 10, Thread("helper", 100, 101))
    write_recording(path, with_helpers(stream).unsampled(200))
    found = report(path, *flags)
    assert (found["stacks"]["unsampled_weight"] / MS, found["stacks"]["undecided_weight"] / MS) == (
        unsampled, undecided)
    assert found["quality"]["trusted"] == (undecided == 8)


@pytest.mark.parametrize("hidden, function, undecided", [
    ({"frames": "descend work", "end": CUT}, "handle", 500),
    ({"frames": "work", "end": pb.STACK_END_NOT_RECORDED}, "handle", 500),
    ({"frames": ["main", Frame("", **JIT)]}, "a.B.run", 500),
    ({"frames": ["main", Frame("", **JIT)]}, "handle", 0),
    ({"frames": "descend work", "end": CUT}, "vfs_read", 0),
    ({"frames": [Frame("do_exit", **KERNEL)], "end": pb.STACK_END_UNREADABLE}, "handle", 0),
    ({"frames": "main other"}, "handle", 0)])
def test_a_stack_that_may_hide_the_function_counts_against_the_filter(path, hidden, function, undecided):
    seen = ["main", "handle", Frame("a.B.run", address=8, **JIT), Frame("vfs_read", address=8, **KERNEL)]
    write_recording(path, Stream().add(seen, 300).add(count=500, **hidden))
    found = report(path, "--function", function)
    assert found["stacks"]["undecided_weight"] == undecided * MS
    assert found["quality"]["trusted"] == (not undecided)


def test_every_command_says_what_the_filter_could_not_decide(path):
    write_recording(path, Stream().add("main handle", 300).add("descend", 500, end=CUT))
    for command in (["export"], ["diff", path], ["report"]):
        done = perfctl(*command, path, "--function", "handle")
        assert "could not decide on 500 ms" in done.stdout + done.stderr
    assert "500 stacks are cut" in refusal("report", path, "--function", "absent")[1]


@pytest.mark.parametrize("frequency, noted", [(1000, True), (4000, True), (997, False)])
def test_a_round_rate_on_the_whole_system_is_noted(path, frequency, noted):
    stream = Stream(events=[CPU_CLOCK | {"frequency": frequency}]).add("work", 500)
    write_chunks(path, [opening(spec={"system_wide": True}), stream.flush(), closing()])
    assert any("in step with" in note for note in report(path)["quality"]["notes"]) == noted


def group(folder, make, reason="target_exited", **spec):
    """`make` is given a function that adds seeded noise to a number."""
    folder.mkdir()
    generator = random.Random(folder.name)
    for number in range(6):
        stream = make(lambda value: round(value * generator.gauss(1, 0.004)))
        write_chunks(folder / f"{number}.perfd",
                     [opening(spec={"command": "app", **spec}), stream.flush(), closing(reason=reason)])
    return folder


def counted(unsampled, frequency=997):
    def make(noisy):
        stream = Stream(events=[CPU_CLOCK | {"frequency": frequency}]).add("main work", noisy(1000))
        return stream if unsampled is None else with_helpers(stream).unsampled(noisy(unsampled))
    return make


def unprivileged(kernel_ms):
    event = CPU_CLOCK | {"kernel": False}
    return lambda noisy: Stream(events=[event]).add("main work", noisy(1000)).unsampled(noisy(kernel_ms))


@pytest.mark.parametrize("before, after, flags, outcome", [
    (counted(10), counted(110), (), ("regressed",)),
    (counted(10), counted(30), (), ("passed",)),
    (counted(10), counted(110), ("--function", "work"), ("not_judged", "missing")),
    (unprivileged(500), unprivileged(500), ("--function", "work"), ("passed",)),
    (unprivileged(500), unprivileged(1500), ("--function", "work"), ("not_judged", "missing")),
    (counted(400), counted(600), (), ("regressed", "untrusted")),
    (counted(400), counted(400), (), ("not_judged", "untrusted")),
    (counted(None, 1000), counted(60), (), ("passed",)),
    (counted(None, 1000), counted(110), (), ("not_judged", "missing"))])
def test_the_gate_weighs_what_no_sample_shows(tmp_path, before, after, flags, outcome):
    assert gate(group(tmp_path / "a", before), group(tmp_path / "b", after), *flags) == outcome


@pytest.mark.parametrize("cut, outcome", [(0, ("passed",)), (45, ("not_judged", "missing")),
                                          (2000, ("not_judged", "untrusted"))])
def test_work_that_moves_into_cut_stacks_does_not_pass(tmp_path, cut, outcome):
    before = group(tmp_path / "a", lambda noisy: Stream().add("main handle", noisy(1000)))
    after = group(tmp_path / "b",
                  lambda noisy: Stream().add("main handle", noisy(1020)).add("deep", cut, end=CUT))
    assert gate(before, after, "--function", "handle") == outcome


@pytest.mark.parametrize("work, outcome", [(45, ("not_judged", "missing")), (20, ("passed",))])
def test_work_whose_stacks_are_cut_in_only_some_runs_is_weighed_all_the_same(tmp_path, work, outcome):
    cuts = itertools.cycle((0, work))

    def sometimes_cut(noisy):
        cut = next(cuts)
        return Stream().add("main handle", noisy(1020) + work - cut).add("deep", cut, end=CUT)

    before = group(tmp_path / "a", lambda noisy: Stream().add("main handle", noisy(1000)))
    assert gate(before, group(tmp_path / "b", sometimes_cut), "--function", "handle") == outcome


@pytest.mark.parametrize("reason, spec, busy_ms, outcome", [
    ("size_limit", {}, 1000, ("not_judged", "cut_short")),
    ("size_limit", {"command": ""}, 100, ("not_judged", "cut_short")),
    ("duration", {"duration_ns": 3600_000 * MS}, 100, ("not_judged", "cut_short")),
    ("stopped", {}, 100, ("not_judged", "cut_short")),
    ("duration", {"duration_ns": 1000 * MS}, 900, ("not_judged", "cut_short")),
    ("duration", {"duration_ns": 1000 * MS}, 400, ("passed",)),
    ("duration", {"duration_ns": 1000 * MS, "command": ""}, 900, ("passed",)),
    ("stopped", {"command": ""}, 900, ("passed",))])
def test_a_run_that_was_ended_before_its_work_is_not_judged(tmp_path, reason, spec, busy_ms, outcome):
    groups = [group(tmp_path / name, lambda noisy: Stream().add("work", noisy(busy_ms)).at(1100),
                    reason, **spec) for name in "ab"]
    assert gate(*groups) == outcome
    assert gate(*groups, "--allow", "cut_short")[0] == "passed"


def test_the_wait_for_an_app_is_no_part_of_the_duration(tmp_path):
    groups = [group(tmp_path / str(ms), lambda noisy: Stream().at(ms).add("work", noisy(500)).at(ms + 3000),
                    "duration", command="", app="com.example", duration_ns=3000 * MS) for ms in (300, 1500)]
    assert gate(*groups) == ("passed",)


def test_every_doubt_of_a_report_reaches_diff(tmp_path):
    def doubtful(noisy):
        stream = Stream(events=[CPU_CLOCK, OFF_CPU]).add("work", noisy(1000)).add([Frame("")], noisy(100))
        stream.payload.notes.add(text="the app is debuggable")
        return stream.add("nap", 10, event=1, end=CUT)

    before, after = group(tmp_path / "a", counted(None)), group(tmp_path / "b", doubtful)
    (after / "run-007.perfd.failed").touch()
    found = json.loads(perfctl("diff", before, after, "--json").stdout)
    quality = report(after / "0.perfd")["quality"]
    assert found["after"][0]["problems"] == quality["problems"] != []
    assert found["after"][0]["notes"] == [note for note in quality["notes"] if "sampling error" not in note]
    assert len(found["notes"]) == 4 and "1 run in" in found["notes"][0]
    assert "0 of 6 before, and 6 of 6 after: the app is debuggable" in perfctl("diff", before, after).stdout


def test_a_doubt_that_reads_differently_in_each_run_is_listed_once(tmp_path):
    def doubtful(cut, library):
        return lambda noisy: (Stream().add("work", noisy(1000)).add("deep", cut, end=CUT)
                              .add([Frame("", library=library)], 5))

    groups = group(tmp_path / "a", doubtful(1, "/liba.so")), group(tmp_path / "b", doubtful(2, "/libb.so"))
    notes = json.loads(perfctl("diff", *groups, "--json").stdout)["notes"]
    assert [note.partition(":")[0] for note in notes] == ["in every run"] * 2


def test_trace_events_outside_the_session_are_left_out(path):
    main = Thread()
    stream = Stream(events=[], sources="markers").thread(main)
    for start, end, name in ((10, 90, "set-up"), (95, 150, "begun early"), (200, 300, "own"),
                             (900, 4000, "late"), (4100, 4200, "tail")):
        stream.at(start).row("slice_begin", main.tid, main.pid, name).at(end).row("slice_end", main.tid)
    first, last = opening(), closing()
    first.payload.opening.started_ns = START_NS + 100 * MS
    last.payload.closing.stopped_ns = START_NS + 1000 * MS
    found = report(write_chunks(path, [first, stream.flush(), last]))
    assert (found["start_ns"], found["duration_ns"]) == (START_NS + 100 * MS, 900 * MS)
    assert {row["name"]: (row["total_ns"] / MS, row["unfinished"]) for row in found["markers"]["slices"]} == {
        "own": (100, 0), "late": (0, 1)}
