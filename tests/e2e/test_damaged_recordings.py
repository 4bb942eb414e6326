"""Cut, corrupt and hostile recordings: what is left is reported, and one sentence says what is not."""
import json
import random

import pytest

from support.perfctl import counts, perfctl, refusal, report
from support.protos import recording_pb2 as pb
from support.recordings import (CPU_CLOCK, FILE_HEADER, Chunk, Frame, Stream, closing, opening, read_chunks,
                                write_chunks, write_recording)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.perfd"


def two_streams():
    """Stream 1 has a, b and c in one segment and e in the next; stream 2 has d. Each count is a bit."""
    first, second = Stream(1), Stream(2)
    chunks = [opening(), first.add("main a", 1).flush(), first.add("main b", 2).flush(),
              first.add("main c", 4).flush(), second.add("main d", 8).flush()]
    first.new_segment()
    return [*chunks, first.add("main e", 16).flush(), closing()]


def assert_one_problem(path, samples, lost, *words):
    document = report(path)
    assert (document["stacks"]["samples"], document["stacks"]["lost"]) == (samples, lost)
    [problem] = document["quality"]["problems"]
    assert all(word in problem for word in (str(path), *words)), problem
    assert not document["quality"]["trusted"]


def test_every_prefix_reads_as_its_whole_chunks(path):
    stream = Stream()
    chunks = read_chunks(write_recording(path, stream.add("a", 1).flush(), stream.add("b", 2)))
    data = path.read_bytes()
    boundaries = {chunk.offset for chunk in chunks}
    for size in range(len(data)):
        path.write_bytes(data[:size])
        samples = sum(chunk.samples for chunk in chunks if chunk.offset + len(chunk.raw) <= size)
        if samples and size in boundaries:
            assert_one_problem(path, samples, 0, "no closing chunk")
        elif samples:
            last = max(offset for offset in boundaries if offset < size)
            assert_one_problem(path, samples, 0, "cut short", f"byte {last}")
        elif size in boundaries:
            assert "no closing chunk" in report(path)["quality"]["problems"][0]
        else:
            code, message = refusal("report", path)
            assert code == "bad_recording"
            assert message.startswith(f"{path} is {'cut short' if size else 'empty'}")


@pytest.mark.parametrize("content, code, words", [
    (b"hello, world\n", "bad_recording", "not a perfd recording"),
    (FILE_HEADER[:8] + b"\2\0\0\0", "version_mismatch", "version 2"),
    (FILE_HEADER + b"PFCK" * 50000, "bad_recording", "byte 12")], ids=["text", "newer", "false_headers"])
def test_a_file_that_is_no_recording_is_refused(path, content, code, words):
    path.write_bytes(content)
    error = refusal("report", path)
    assert error[0] == code and str(path) in error[1] and words in error[1]


@pytest.mark.parametrize("place", [0, 4, 9, 20, 30, 60],
                         ids=["magic", "checksum", "size", "stream", "samples", "payload"])
def test_a_flipped_bit_costs_the_rest_of_one_segment(path, place):
    offset = read_chunks(write_chunks(path, two_streams()))[2].offset
    data = bytearray(path.read_bytes())
    data[offset + place] ^= 0x40
    path.write_bytes(data)
    assert_one_problem(path, 1 + 8 + 16, 4, f"damaged at byte {offset}", "at least 4 samples")
    assert set(counts(report(path)["stacks"]["functions"])) == {"main", "a", "d", "e"}


@pytest.mark.parametrize("order, samples, lost, words", [
    ([0, 1, 3, 4, 5, 6], 25, 4, "missing or out of order"),
    ([0, 2, 3, 4, 5, 6], 24, 6, "first chunk is missing"),
    ([0, 1, 3, 2, 4, 5, 6], 25, 6, "missing or out of order"),
    ([0, 1, 2, 3, 4, 5, 1, 6], 31, 1, "missing or out of order")], ids=["gap", "no_start", "swap", "repeat"])
def test_chunks_out_of_sequence_are_skipped_and_counted(path, order, samples, lost, words):
    chunks = two_streams()
    assert_one_problem(write_chunks(path, [chunks[i] for i in order]), samples, lost, words)


def test_a_missing_segment_in_the_middle_is_a_problem(path):
    chunks = two_streams()
    chunks[5].segment = 2
    assert_one_problem(write_chunks(path, chunks), 31, 0, "whole segment is missing")


def test_damage_that_leaves_no_sample_is_the_error(path):
    stream = Stream()
    write_chunks(path, [stream.add("a").flush().encode()[:-1] + b"?", stream.add("a", 3).flush(), closing()])
    for command in "report", "export":
        code, message = refusal(command, path)
        assert code == "bad_recording"
        assert message.startswith(f"{path} is damaged at byte 12") and "3 samples" in message


OF_HEAPS = {("Samples", "address"), ("Samples", "size")}


def columns_of(payload):
    """All but the one that may end early."""
    tables = payload.functions, payload.frames, payload.stacks, payload.samples
    return [getattr(table, field.name) for table in tables for field in table.DESCRIPTOR.fields
            if field.name != "source" and (table.DESCRIPTOR.name, field.name) not in OF_HEAPS]


@pytest.mark.parametrize("table, column, value", [
    ("functions", "library", 0), ("functions", "library", 2), ("frames", "function", 0),
    ("frames", "function", 4), ("stacks", "frame", 0), ("stacks", "frame", 4),
    ("stacks", "caller_distance", 0), ("stacks", "caller_distance", 4), ("samples", "thread", 0),
    ("samples", "thread", 2), ("samples", "stack", 0), ("samples", "stack", 4), ("samples", "event", 1),
    ("samples", "weight_delta", -1), ("samples", "weight_delta", 2**62)])
def test_a_value_just_out_of_range_is_damage(path, table, column, value):
    chunks = two_streams()
    getattr(getattr(chunks[2].payload, table), column)[0] = value
    words = "negative or too large" if column == "weight_delta" else "does not exist"
    assert_one_problem(write_chunks(path, chunks), 25, 6, words)


@pytest.mark.parametrize("column", range(len(columns_of(pb.Chunk()))))
def test_a_short_column_is_damage(path, column):
    chunks = two_streams()
    columns_of(chunks[2].payload)[column].pop()
    assert_one_problem(write_chunks(path, chunks), 25, 6, "unequal length")


@pytest.mark.parametrize("spoil, words", [
    (lambda chunk: chunk.payload.late_names.add(function=4, name="x"), "late name"),
    (lambda chunk: chunk.payload.libraries.add(path="x" * 8193), "8,192 bytes"),
    (lambda chunk: chunk.payload.ClearField("samples"), "miscounts")])
def test_other_invalid_content_is_damage(path, spoil, words):
    chunks = two_streams()
    spoil(chunks[2])
    assert_one_problem(write_chunks(path, chunks), 25, 6, words)


def test_a_payload_that_is_no_message_is_damage(path):
    chunks = two_streams()
    chunks[2] = chunks[2].encode(b"\xff" * 9)
    assert_one_problem(write_chunks(path, chunks), 25, 6, "cannot be decoded")


def test_the_deepest_stack_reads_and_one_deeper_does_not(path):
    stream = Stream()
    write_recording(path, stream.add(["f"] * 4096).flush(), stream.add(["f"] * 4097))
    assert_one_problem(path, 1, 1, "4,096 frames")
    assert perfctl("export", path).stdout == "app" + ";f" * 4096 + " 1\n"


def test_too_many_events_or_streams_are_damage(path):
    events = [{**CPU_CLOCK, "name": f"e{number}"} for number in range(65)]
    write_recording(path, Stream(1, events[:64]).add("f"), Stream(2, events).add("f"))
    assert_one_problem(path, 1, 1, "64 events")
    write_recording(path, *(Stream(number).add("f") for number in range(1, 1026)))
    assert_one_problem(path, 1024, 1, "1,024 streams")


def test_a_compression_bomb_is_refused(path):
    code, message = refusal("report", write_chunks(path, [Chunk(None).encode(bytes(32 << 20))] * 100))
    assert code == "limit" and str(path) in message


def test_bytes_that_are_not_utf8_stay_valid_json(path):
    chunk = Stream().add([Frame("fAA", "/AA"), Frame("fAB", "/AA")]).flush()
    plain = chunk.payload.SerializeToString().replace(b"AA", b"\xff\xfe").replace(b"AB", b"\xff\xfd")
    write_chunks(path, [chunk.encode(plain), closing()])
    assert [(row["name"], row["library"]) for row in report(path)["stacks"]["functions"]] == [("f??", "/??")]
    assert json.loads(perfctl("export", path, "--json").stdout)["stacks"][0]["frames"] == ["f??", "f??"]


@pytest.mark.parametrize("seed", range(4))
def test_corruption_under_a_good_checksum_never_breaks_the_sums(path, seed):
    generator = random.Random(seed)
    for _ in range(40):
        chunks = two_streams()
        place = generator.randrange(len(chunks))
        plain = bytearray(chunks[place].payload.SerializeToString())
        for _ in range(generator.randrange(3)):
            plain[generator.randrange(len(plain))] = generator.choice([0, 1, 2, 3, 0x7f, 0x80, 0xff])
        if generator.random() < 0.4:
            field = generator.choice(["stream", "segment", "sequence", "lost", "first_ns", "last_ns"])
            setattr(chunks[place], field, generator.choice([0, 1, 2, 2**32 - 1]))
        chunks[place] = chunks[place].encode(bytes(plain))

        document = report(write_chunks(path, chunks))
        stacks = document["stacks"]
        assert sum(row["self"] for row in stacks["functions"]) == stacks["samples"]
        assert all(row["self"] <= row["total"] <= stacks["samples"] for row in stacks["functions"])
        assert sum(event["samples"] for event in document["events"]) == 31 or document["quality"]["problems"]
        assert "Verdict" in perfctl("report", path, "--by", "function,library,thread").stdout
        lines = perfctl("export", path).stdout.splitlines()
        assert sum(int(line.rsplit(" ", 1)[1]) for line in lines) == stacks["samples"]
