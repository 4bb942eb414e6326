"""A part of a very large recording tells what the whole would, or says that it may not."""
import pytest

from support.large_inputs import OFF_CPU
from support.padding import padding
from support.perfctl import perfctl, report
from support.protos import recording_pb2 as pb
from support.recordings import (START_NS, Chunk, Frame, Stream, Thread, closing, opening, write_chunks,
                                write_recording)

RANGE = "--from", "180s", "--to", "200s"
JIT = Frame("", "/tmp/perf-100.map", 0x5000, kind=pb.LIBRARY_KIND_JIT)


def six_minutes():
    """A segment a minute and a chunk every 10 s. What is far from RANGE bears on it."""
    stream, chunks = Stream(sources="stacks markers looper"), []
    happenings = {
        10: lambda: stream.row("counter", 100, 100, 3, "queue").row("counter", 100, 100, 7, "steady"),
        20: lambda: stream.lose(pb.LOSS_CAUSE_TASK_RECORDS, 500),
        30: lambda: stream.row("slice_begin", 101, 100, "load"),
        70: lambda: stream.row("counter", 100, 100, 900, "queue"),
        120: lambda: stream.row("still_open", 101, pb.TRACE_KIND_SLICE_BEGIN, START_NS + 30 * 10**9, 100,
                                "load"),
        180: lambda: stream.add([JIT], 900),
        190: lambda: stream.row("counter", 100, 100, 5, "queue"),
        230: lambda: stream.payload.late_names.add(function=stream.function(JIT), name="hotJit"),
        250: lambda: stream.payload.losses.add(cause=pb.LOSS_CAUSE_RING_FULL, count=70,
                                               first_ns=START_NS + 195 * 10**9, last_ns=stream.now_ns),
        300: lambda: stream.row("counter", 100, 100, 9999, "queue"),
        350: lambda: stream.payload.notes.add(text="more may have been lost than is counted", problem=True),
    }
    for second in range(0, 360, 10):
        stream.at(1000 * second)
        if second and second % 60 == 0:
            stream.new_segment()
        if second % 60 == 0:
            stream.payload.segment.clocks.unix_ns = 10**18 + second * 10**9
        stream.thread(Thread()).add("f", 100)
        happenings.get(second, lambda: None)()
        chunks.append(stream.at(1000 * second + 10_000).flush())
    return chunks


@pytest.fixture(scope="module")
def filler():
    return [Chunk(None).encode(padding())] * 35


@pytest.mark.parametrize("spec, kept", [({}, range(36)), ({"ring_ns": 300 * 10**9}, range(36)),
                                        ({}, [*range(6), *range(12, 36)])],
                         ids=["plain", "black_box", "segment_missing"])
def test_a_part_is_reported_as_in_the_whole(tmp_path, filler, spec, kept):
    chunks, path, reports = six_minutes(), tmp_path / "input", []
    for extra in [], filler:
        write_chunks(path, [opening(spec=spec), *(chunks[place] for place in kept), *extra, closing()])
        reports.append(report(path, *RANGE))
    whole, part = reports
    assert "only the chosen time" in part["quality"]["notes"].pop(0)
    assert part == whole
    assert part["stacks"]["functions"][0]["name"] == "hotJit" and not part["quality"]["trusted"]
    assert {counter["name"] for counter in part["markers"]["counters"]} == {"queue", "steady"}


@pytest.mark.parametrize("flags", [("--to", "45s"), ("--from", "345s")], ids=["first", "last"])
def test_a_part_at_either_end_has_its_samples(tmp_path, filler, flags):
    path = write_chunks(tmp_path / "input", [opening(), *six_minutes(), *filler, closing()])
    whole = write_chunks(tmp_path / "whole", [opening(), *six_minutes(), closing()])
    assert report(path, *flags)["stacks"] == report(whole, *flags)["stacks"]


def test_every_command_says_that_it_read_a_part(tmp_path, filler):
    path = write_chunks(tmp_path / "input", [opening(), *six_minutes(), *filler, closing()])
    other = write_chunks(tmp_path / "other", [opening(), *six_minutes(), closing()])
    for command in (["explain", path], ["explain", path, "--json"], ["diff", other, path],
                    ["report", other, path], ["export", path, "--format", "folded"]):
        result = perfctl(*command, *RANGE)
        assert "only the chosen time" in " ".join((result.stdout + result.stderr).split()), command
    assert "only the chosen time" in perfctl("explain", path, "--json", *RANGE).stdout
    assert "only the chosen time" in perfctl("visualize", path, "-o", tmp_path / "page.html", *RANGE).stderr


def test_a_wait_that_began_long_before_the_part_counts_in_it(tmp_path):
    waits = Stream(events=[OFF_CPU], sources="offcpu").add(["main", "sleep"], weight=60 * 10**9).at(60_000)
    found = report(write_recording(tmp_path / "input", waits), "--from", "40s", "--to", "41s")
    assert [(row["name"], row["self_weight"]) for row in found["stacks"]["functions"]][0] == ("sleep", 10**9)


def test_a_thread_id_that_two_processes_had_is_selected_by_each(tmp_path):
    stream = Stream().add("f", 3, Thread("one", 100, 500)).add("g", 2, Thread("two", 200, 500))
    path = write_recording(tmp_path / "input", stream)
    for pid, name, samples in (100, "one", 3), (200, "two", 2):
        [row] = report(path, "-p", str(pid))["stacks"]["threads"]
        assert (row["pid"], row["name"], row["samples"]) == (pid, name, samples)
