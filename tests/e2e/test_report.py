"""`perfctl report` on recordings of known content: the figures, the names, the filters and the layout."""
import fcntl
import os
import pty
import random
import struct
import subprocess
import termios
from collections import Counter

import pytest

from support.paths import PERFCTL
from support.perfctl import counts, perfctl, refusal, report
from support.protos import recording_pb2 as pb
from support.recordings import (CPU_CLOCK, MS, Frame, Stream, Thread, closing, opening, write_chunks,
                                write_recording)

MEMCPY = Frame("memcpy@@GLIBC_2.14", "/lib/libc.so.6")
WORKER = Thread("worker", 100, 101)
OTHER = Thread("a-very-long-nam", 200, 200, "other")
SWITCH = {"name": "sched:sched_switch", "unit": "events", "period": 1, "kernel": True, "position": 1}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.perfd"


@pytest.fixture
def split(path):
    """One second: 600 ms in parse, then 300 ms of a worker in memcpy, then 100 ms of another process."""
    stream = Stream().add("main parse", 600)
    stream.add(["main", "_Z4drawi", MEMCPY], 200, WORKER).add(["main", "parse", MEMCPY], 100, WORKER)
    return write_recording(path, stream.add("main _Z4drawi", 100, OTHER))


def test_json_has_exact_figures_ranked_by_self(split):
    document = report(split)
    stacks = document["stacks"]
    assert [stacks[key] for key in ("event", "unit", "samples", "lost", "truncated")] == [
        "cpu-clock", "ns", 1000, 0, 0]
    assert stacks["functions"] == [
        {"name": name, "library": library, "self": own, "total": total, "self_weight": own * MS,
         "total_weight": total * MS}
        for name, library, own, total in [
            ("parse", "/bin/app", 600, 700), ("memcpy", "/lib/libc.so.6", 300, 300),
            ("draw(int)", "/bin/app", 100, 300), ("main", "/bin/app", 0, 1000)]]
    assert counts(stacks["libraries"], "library") == {"/bin/app": (700, 1000), "/lib/libc.so.6": (300, 300)}
    assert [(row["name"], row["pid"], row["tid"], row["samples"]) for row in stacks["threads"]] == [
        ("app", 100, 100, 600), ("worker", 100, 101, 300), ("a-very-long-nam", 200, 200, 100)]
    assert document["duration_ns"] == 1000 * MS
    assert (document["session"]["id"], document["session"]["target"]) == ("s1", "app --fast")
    assert (document["quality"]["trusted"], document["quality"]["problems"]) == (True, [])


def text_rows(*arguments):
    return [" ".join(line.split()) for line in perfctl("report", *arguments).stdout.splitlines()]


@pytest.mark.parametrize("flags, row", [
    ([], "30.0% 300 ms 300 30.0% 300 ms libc.so.6 memcpy"),
    (["--by", "library"], "70.0% 700 ms 700 100.0% 1.00 s app"),
    (["--sort", "dso"], "30.0% 300 ms 300 30.0% 300 ms libc.so.6"),
    (["--by", "library,thread"], "30.0% 300 ms 300 100 101 app worker"),
    (["--callers", "memcpy"], "66.7% 20.0% 200 ms 200 app draw(int)"),
    (["--callers", "main"], "100.0% 100.0% 1.00 s 1,000 [no caller recorded]"),
    (["--callees", "parse"], "85.7% 60.0% 600 ms 600 [self]"),
    (["--children", "--limit", "1"], "0.0% 0 0 100.0% 1.00 s app main"),
    (["-t", "101"], "Filter only samples in thread 101"),
])
def test_text_shows_the_row(split, flags, row):
    assert row in text_rows(split, *flags)


def test_limit_shortens_the_text_and_never_the_json(path):
    stream = Stream()
    for number in range(30):
        stream.add(f"f{number}", 30 - number)
    write_recording(path, stream)
    for flags, shown in ([], 20), (["--limit", "3"], 3), (["--limit", "0"], 30):
        rows = text_rows(path, *flags)
        assert [row.split()[-1] for row in rows if " app f" in row] == [f"f{n}" for n in range(shown)]
        assert (f"({30 - shown} more; --limit 0 shows all)" in rows) == (shown < 30)
    assert len(report(path, "--limit", "3")["stacks"]["functions"]) == 30


def test_ranking_and_percentages_go_by_weight(path):
    stream = Stream(events=[{"name": "cpu-cycles", "unit": "cycles", "frequency": 1000}])
    write_recording(path, stream.add("often", 90, weight=100_000).add("heavy", 10, weight=2_700_000))
    assert list(counts(report(path)["stacks"]["functions"])) == ["heavy", "often"]
    assert "75.0% 27.0 M 10 75.0% 27.0 M app heavy" in text_rows(path)


def test_random_recursive_stacks_agree_with_counting_each_sample(path):
    generator = random.Random(1)
    streams, chunks, stacks = [Stream(1), Stream(2)], [], []
    for _ in range(600):
        stream = generator.choice(streams)
        stacks.append(generator.choices("abcde", k=generator.randint(1, 9)))
        stream.add([Frame(name, offset=generator.randrange(2)) for name in stacks[-1]])
        if generator.random() < 0.1:
            chunks.append(stream.flush())
            if generator.random() < 0.3:
                stream.new_segment()
    found = report(write_recording(path, *chunks, *streams), "--callers", "a", "--callees", "b")["stacks"]

    def expected(keys_of):
        """`keys_of` gives a key, or None, for each frame."""
        own = Counter(keys_of(stack)[-1] for stack in stacks)
        total = Counter(key for stack in stacks for key in set(keys_of(stack)) - {None})
        return {key: (own[key], total[key]) for key in total}

    def calls(stack):
        return list(zip([None] + stack, stack))

    assert counts(found["functions"]) == expected(lambda stack: stack)
    assert counts(found["callers"]["functions"]) == expected(
        lambda stack: [caller if callee == "a" else None for caller, callee in calls(stack)])
    assert counts(found["callees"]["functions"]) == expected(
        lambda stack: [callee if caller == "b" else None for caller, callee in calls(stack)])
    assert found["callers"]["outermost"] == sum(stack[0] == "a" for stack in stacks)
    assert found["callees"]["total"] == sum("b" in stack for stack in stacks)


def test_one_entry_for_each_bare_name_and_library(path):
    stream = Stream()
    for frame in [Frame("work"), Frame("work.cold", address=0x2000), Frame("work", "/lib/libx.so"),
                  Frame("", "/lib/libx.so", 0x1a2b0, 4), Frame("", "/lib/libx.so", 0x1a2b0, 8),
                  Frame("tcp_ack.isra.0", "[kernel]", kind=pb.LIBRARY_KIND_KERNEL),
                  Frame("_Z1fv.cold@1", "[jit]", kind=pb.LIBRARY_KIND_JIT),
                  Frame("", "[unmapped]", 1, kind=pb.LIBRARY_KIND_UNMAPPED),
                  Frame("", "[unmapped]", 2, kind=pb.LIBRARY_KIND_UNMAPPED)]:
        stream.add([frame])
    functions = report(write_recording(path, stream))["stacks"]["functions"]
    assert sorted((row["name"], row["library"], row["self"]) for row in functions) == [
        ("[unknown]", "[unmapped]", 2), ("_Z1fv.cold@1", "[jit]", 1), ("libx.so+0x1a2b0", "/lib/libx.so", 2),
        ("tcp_ack", "[kernel]", 1), ("work", "/bin/app", 2), ("work", "/lib/libx.so", 1)]


def test_a_late_name_covers_earlier_chunks_also_in_a_filter(path):
    generated = Frame("", "[jit]", kind=pb.LIBRARY_KIND_JIT)
    stream = Stream().add(["main", generated], 7).add("main", 2)
    first = stream.flush()
    stream.payload.late_names.add(function=stream.function(generated), name="py::hot")
    write_recording(path, first, stream.add(["main", generated]))
    stacks = report(path, "--function", "py::hot")["stacks"]
    assert counts(stacks["functions"]) == {"py::hot": (8, 8), "main": (0, 8)}
    assert stacks["unnamed"] == 0


@pytest.mark.parametrize("flags, samples", [
    (["-p", "100"], 900), (["-p", "100,200"], 1000), (["-t", "101", "-t", "200"], 400),
    (["--thread", "worker"], 300), (["--thread", "a-very-long-name-in-full"], 100),
    (["--function", "parse"], 700), (["--function", "draw"], 300), (["--function", "draw(int)"], 300),
    (["--function", "draw", "--function", "memcpy"], 400), (["--function", "parse", "-t", "101"], 100),
    (["--from", "0.75"], 250), (["--to", "10ms"], 10),
    (["--from", "590ms", "--to", "620ms", "-t", "101"], 20),
])
def test_filter_keeps_exactly_its_samples(split, flags, samples):
    assert report(split, *flags)["stacks"]["samples"] == samples


@pytest.mark.parametrize("flags, words", [
    (["-p", "7"], "no samples in process 7"),
    (["-p", "100", "--thread", "work"], "no samples in a thread named 'work'"),
    (["--function", "pars"], "no samples under a function named 'pars'"),
    (["--callers", "nope"], "no samples under a function named 'nope'"),
    (["--callees", "parse", "-p", "200"], "no samples in process 200 and under a function named 'parse'"),
    (["--from", "2"], "no samples after 2.00 s; it lasts 1.00 s"),
    (["-p", "200", "-t", "101"], "no samples in process 200 and in thread 101"),
    (["-e", "faults"], "no event called 'faults'; it has cpu-clock"),
])
def test_matching_nothing_is_one_sentence(split, flags, words):
    code, message = refusal("report", split, *flags)
    assert code == "not_found"
    assert message.startswith(f"{split} has {words}")


@pytest.mark.parametrize("flags", [["--by", "colour"], ["--limit", "-1"], ["--from", "2", "--to", "1"],
                                   ["--to", "0"], ["--from", "soon"], ["-p", "me"]])
def test_a_bad_flag_is_a_usage_error(split, flags):
    assert refusal("report", split, *flags, status=2)[0] == "usage"


def test_events_are_ordered_by_position_and_merged_by_name(path):
    switches = Stream(2, [SWITCH]).add("main wait", 4, weight=1).lose(pb.LOSS_CAUSE_RING_FULL, 3)
    clock = {**CPU_CLOCK, "name": "cpu-clock:u"}
    write_recording(path, switches, Stream(1, [clock]).add("main", 5),
                    Stream(3, [SWITCH, clock]).add("main", 2, event=1))
    document = report(path)
    assert [(row["event"], row["samples"], row["lost"]) for row in document["events"]] == [
        ("cpu-clock:u", 7, 0), ("sched:sched_switch", 4, 3)]
    assert counts(document["stacks"]["functions"]) == {"main": (7, 7)}
    assert [problem[:29] for problem in document["quality"]["problems"]] == ["sched:sched_switch: 3 samples"]
    assert counts(report(path, "-e", SWITCH["name"])["stacks"]["functions"])["wait"] == (4, 4)
    assert report(path, "-e", "cpu-clock")["quality"]["trusted"]

    def events_shown(*flags):
        return [row.split(": ")[0] for row in text_rows(path, *flags) if row.endswith("in 1 thread")]
    assert events_shown() == ["cpu-clock:u", "sched:sched_switch"]
    assert events_shown("-e", SWITCH["name"]) == ["sched:sched_switch"]


@pytest.mark.parametrize("start", [[opening()], []], ids=["with_opening", "without_opening"])
def test_a_recording_without_its_first_segment_is_whole(path, start):
    stream = Stream().add("main gone", 50)
    stream.flush()
    stream.new_segment()
    document = report(write_chunks(path, [*start, stream.add("main kept", 20).flush(), closing()]))
    assert counts(document["stacks"]["functions"]) == {"kept": (20, 20), "main": (0, 20)}
    assert (document["duration_ns"], document["quality"]["trusted"]) == (20 * MS, True)


def test_the_recording_may_be_the_default_a_flag_or_a_pipe(split):
    expected = text_rows(split)[1:]
    assert text_rows("-i", split)[1:] == expected
    for arguments, options in ([], {"cwd": split.parent}), (["-"], {"input": split.read_bytes()}):
        done = subprocess.run([PERFCTL, "report", *arguments], check=True, capture_output=True, **options)
        assert [" ".join(line.split()) for line in done.stdout.decode().splitlines()[1:]] == expected


def test_names_cannot_reach_the_terminal_as_escapes(path):
    evil = "\x1b[2J\x9b\n\u202e%s"
    stream = Stream(events=[{**CPU_CLOCK, "name": evil, "unit": evil}])
    stream.add(["main", Frame(evil, evil, problem=evil), Frame("", evil)], thread=Thread(evil, 1, 1, evil))
    stream.payload.notes.add(text=evil)
    write_chunks(path, [opening(id=evil, labels={evil: evil}, spec={"command": evil}), stream.flush(),
                        closing(message=evil)])
    for flags in ["--by", "function,library,thread", "--callees", "main"], ["--json"]:
        output = perfctl("report", path, *flags).stdout
        assert "[2J" in output
        assert all(line.isascii() and line.isprintable() for line in output.split("\n"))
    assert evil in counts(report(path)["stacks"]["functions"])


def test_text_fits_a_terminal_and_is_whole_in_a_pipe(path):
    name = "ns::Table<std::basic_string<char, std::char_traits<char>, std::allocator<char> > >::find(int)"
    frame = Frame(name, "/lib/lib" + "long" * 20 + ".so")
    write_recording(path, Stream().add([frame], 9, end=pb.STACK_END_NO_RULE))
    assert name in perfctl("report", path).stdout

    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    subprocess.run([PERFCTL, "report"], cwd=path.parent, stdout=theirs, check=True)
    os.write(theirs, b"END")
    output = b""
    while not output.endswith(b"END"):
        output += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert max(map(len, output.splitlines())) <= 80
    assert b"ns::Table<...>::find(int)" in output
