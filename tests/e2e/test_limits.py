"""What users bring is taken, and what is past a limit is refused, in little memory and CPU time."""
import gzip
import os
import random
import resource
import selectors
import struct
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import zstandard

from support import perf_data as pd
from support.caps import capped, capped_json
from support.daemon import Daemon, wait_for
from support.large_inputs import SHAPES, as_perf_data, as_recording, as_text
from support.padding import padding
from support.paths import PERFCTL, PERFD
from support.protos import perfd_pb2, recording_pb2
from support.recordings import (CHUNK_HEADER_SIZE, CPU_CLOCK, Chunk, Frame, Stream, Thread, closing, opening,
                                write_chunks)
from support.rings import ring_files
from support.traces import line, marker
from support.tracing import read_rows

MIB = 1 << 20
DAY_NS = 86400 * 10**9
SLICE = as_text([(Thread(), marker("B|100|draw")), (Thread(), marker("E"))])


def written(tmp_path, content):
    (tmp_path / "input").write_bytes(content)
    return tmp_path / "input"


def compressed_records(pieces):
    compressor = zstandard.ZstdCompressor(level=1).compressobj()
    packed = b"".join(map(compressor.compress, pieces)) + compressor.flush()
    return [pd.record(pd.COMPRESSED, packed[start:start + 4096]) for start in range(0, len(packed), 4096)]


def of_many_events():
    events = [pd.record(pd.ATTRIBUTES, struct.pack("<IIQQQ32xQ", 4, 64, number, 1, 1 << 16, number))
              for number in range(1, 66)]
    return pd.STREAM_HEADER + b"".join(
        events + [pd.record(pd.SAMPLE, struct.pack("<Q", number)) for number in range(1, 66)])


def with_size(offset, size):
    """A recording whose one chunk of samples claims that size, at that offset of its header."""
    whole = as_recording([Stream().add("f").flush()])
    start = whole.index(b"PFCK", CHUNK_HEADER_SIZE) + offset
    return whole[:start] + struct.pack("<I", size) + whole[start + 4:]


def of_one(stream):
    return as_recording([stream.flush()])


PAST_A_LIMIT = {
    "recording_bomb": (lambda: as_recording([]) + Chunk(None).encode(bytes(32 * MIB)) * 1000,
                       "over the limit"),
    "gzip_bomb": (lambda: gzip.compress(bytes(16 * MIB)) * 1000, "the limit for its size"),
    "perf_data_bomb": (lambda: as_perf_data(compressed_records([bytes(MIB)] * 200) * 1000),
                       "the limit for its"),
    "perf_data_events": (of_many_events, "more than 64 events"),
    "stored_chunk": (lambda: with_size(8, 8 * MIB + 1), "is damaged at byte"),
    "plain_chunk": (lambda: with_size(12, 2**32 - 1), "is damaged at byte"),
    "stack_depth": (lambda: of_one(Stream().add(["f"] * 4097)), "4,096 frames"),
    "events": (lambda: of_one(Stream(1, [{**CPU_CLOCK, "name": str(n)} for n in range(65)]).add("f")),
               "64 events"),
    "path": (lambda: of_one(Stream().add([Frame("f", "x" * 8193)])), "8,192 bytes"),
    "thread": (lambda: of_one(Stream().add("f", thread=Thread("x" * 8193))), "8,192 bytes"),
    "process": (lambda: of_one(Stream().add("f", thread=Thread(process_name="x" * 8193))), "8,192 bytes"),
    "text": (lambda: of_one(Stream().row("mark", 0, "x" * 8193)), "8,192 bytes"),
    "cpu": (lambda: of_one(Stream().row("switch", 1, 2, cpu=4096)), "4,096th"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(tmp_path, name):
    content, words = PAST_A_LIMIT[name]
    assert words in capped_json("report", written(tmp_path, content()))["error"]["message"]


def write_long_recording(path, minutes):
    """A segment and a sample in each minute, with padding."""
    stream, chunks, unknown = Stream(), [], padding()
    for minute in range(minutes):
        stream.at(60_000 * minute).new_segment()
        padded = stream.add(f"early_in_{minute}").flush()
        chunks += [padded.encode(padded.payload.SerializeToString() + unknown),
                   stream.at(60_000 * minute + 30_000).add(f"late_in_{minute}").flush()]
    return write_chunks(path, [opening(), *chunks, closing()])


def test_a_recording_past_the_limit_is_read_in_parts(tmp_path):
    path = write_long_recording(tmp_path / "input", 140)
    assert "4.00 GiB; --from and --to read a part" in capped_json("report", path)["error"]["message"]
    assert "the chosen part of" in capped_json("report", path, "--from", "2m")["error"]["message"]
    found = capped_json("report", path, "--from", "6015s", "--to", "6075s", megabytes=200, seconds=60)
    assert {row["name"] for row in found["stacks"]["functions"]} == {"late_in_100", "early_in_101"}
    assert found["quality"]["trusted"] and "only the chosen time" in str(found["quality"]["notes"])


def test_millions_of_empty_entries_are_not_given_memory(tmp_path):
    libraries = recording_pb2.Chunk(libraries=[{}]).SerializeToString() * (4 * MIB)
    path = written(tmp_path, as_recording([]) + Chunk(None).encode(libraries))
    assert "cannot be decoded" in capped_json("report", path, megabytes=200)["error"]["message"]


def test_streams_past_the_limit_are_not_given_memory(tmp_path):
    chunk = Stream().add("f").flush()
    path = written(tmp_path, as_recording(replace(chunk, stream=number) for number in range(1, 5001)))
    found = capped_json("report", path)
    assert (found["stacks"]["samples"], found["stacks"]["lost"]) == (1024, 5000 - 1024)
    assert "1,024 streams" in found["quality"]["problems"][0]


def test_slices_past_the_deepest_are_left_out_and_the_others_end_where_they_did(tmp_path):
    texts = ["B|100|outer", *["B|100|inner"] * 20000, *["E"] * 20001]
    path = written(tmp_path, as_text((Thread(), marker(text)) for text in texts))
    document = capped_json("report", path)
    assert "19,489 slices were left out" in " ".join(document["quality"]["notes"])
    slices = {row["name"]: row for row in document["markers"]["slices"]}
    assert (slices["inner"]["count"], slices["inner"]["unfinished"]) == (511, 0)
    assert slices["outer"]["total_ns"] == (len(texts) - 1) * 10**7


def test_a_chain_past_the_deepest_in_a_perf_data_is_marked_as_cut(tmp_path):
    event = pd.record(pd.ATTRIBUTES, struct.pack("<IIQQQ", 1, 64, 0, 1000, 7 | 1 << 5).ljust(64, b"\0"))
    chain = struct.pack("<QQ", 5001, 2**64 - 512) + struct.pack("<Q", 4096) * 5000
    code = pd.record(pd.MMAP, pd.mapping(1, 0, MIB, b"/absent"))
    path = written(tmp_path, pd.STREAM_HEADER + event + code + pd.plain_sample(1, 4096, chain))
    assert capped_json("report", path)["stacks"]["stack_ends"]["too_deep"] == 1


def test_a_line_of_a_cpu_past_the_last_is_passed_over(tmp_path):
    lines = [line(1, Thread(), marker(f"I|100|on {cpu}"), cpu) for cpu in (4095, 4096, 999999999)]
    instants = capped_json("report", written(tmp_path, as_text(lines)))["markers"]["instants"]
    assert [instant["name"] for instant in instants] == ["on 4095"]


def test_an_endless_mapping_file_is_refused(tmp_path):
    with subprocess.Popen(["yes", "a -> b:"], stdout=subprocess.PIPE) as endless:
        done = subprocess.run([*capped(2200, 10), PERFCTL, "report", written(tmp_path, SLICE), "--proguard",
                               "/dev/stdin"], stdin=endless.stdout, capture_output=True, text=True)
        endless.kill()
    assert (done.returncode,
            done.stderr) == (1, "perfctl: /dev/stdin is larger than 1 GiB, the limit for a mapping\n")


def test_a_line_without_end_costs_no_memory_and_no_events(tmp_path):
    path = written(tmp_path, b"x" * (100 * MIB) + b"\n" + SLICE)
    assert capped_json("report", path) == capped_json("report", written(tmp_path, SLICE))


def test_raw_stacks_that_shrink_a_thousandfold_are_read_in_less_memory_than_they_fill(tmp_path):
    chance = random.Random(1)
    samples = (pd.plain_sample(1, 1, chance.randbytes(32) + bytes(65000)) for _ in range(5000))
    path = written(tmp_path, as_perf_data(compressed_records(samples)))
    assert path.stat().st_size < 5000 * 65000 / 1000
    assert capped_json("report", path)["stacks"]["samples"] == 5000


@pytest.mark.parametrize("shape, count",
                         [("mappings_in_random_order", 200000), ("forks_that_each_map", 30000)])
def test_mappings_cost_no_more_than_their_number(tmp_path, shape, count):
    path = written(tmp_path, SHAPES[shape](count))
    folded = subprocess.run([*capped(400, 5), PERFCTL, "export", path], capture_output=True, text=True,
                            check=True)
    assert "[unknown] " not in folded.stdout
    assert sum(int(stack.split()[-1]) for stack in folded.stdout.splitlines()) == count


@pytest.fixture
def small_daemon(folder):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with Daemon(folder, command=[*capped(128, 10), PERFD]) as running:
        yield running


def labelled(labels):
    return {"start": {"pids": [1], "labels": labels}}


def ring(**fields):
    return {"start": {"pids": [1], "ring_ns": 10**9, **fields}}


def on_marker(name):
    return {"kind": perfd_pb2.TRIGGER_KIND_MARKER, "name": name}


def test_a_size_out_of_range_is_refused_with_the_range(small_daemon):
    client = small_daemon.connect()
    for request, limit in [({"start": {"pids": [1], "stack_bytes": 65537}}, "65536"),
                           ({"start": {"pids": [1], "buffer_bytes": 2**30 + 1}}, str(2**30)),
                           (ring(ring_ns=DAY_NS + 1), "a day"),
                           (ring(trigger_on=[{"kind": "TRIGGER_KIND_LOOPER", "threshold_ns": DAY_NS + 1}]),
                            "threshold must be from 1 ms to a day")]:
        error = client.call(**request).error
        assert error.code == "invalid" and limit in error.message, error


def test_a_request_past_a_limit_is_refused_with_the_limit(small_daemon):
    client = small_daemon.connect()
    for request, limit in [
            ({"start": {"pids": range(1, 1026)}}, "1024"),
            ({"start": {"pids": [1], "events": [f"r{n}" for n in range(33)]}}, "32"),
            ({"start": {"pids": [1], "counting": {"groups": [{"events": ["cs"] * 65}]}}}, "64"),
            ({"start": {"process": "x" * 4097}}, "4096"),
            ({"start": {"pids": [1], "command": "x" * 4097}}, "4096"),
            ({"start": {"app": "a.b", "activity": "x" * 4097}}, "4096"),
            ({"start": {"app": "x" * 256}}, "255"),
            ({"start": {"pids": [1], "duration_ns": 367 * DAY_NS}}, "366 days"),
            (ring(trigger_on=[on_marker("x")] * 17), "16"),
            (ring(trigger_on=[on_marker("x" * 257)]), "256"),
            (ring(trigger_on=[on_marker("x")], trigger_after_ns=DAY_NS + 1), "a day"),
            (ring(trigger_on=[on_marker("x")], trigger_gap_ns=DAY_NS + 1), "a day"),
            (ring(labels={str(n): "" for n in range(63)}), "62"),
            ({"start": {"pids": [1]}, "key": "k" * 257}, "256"),
            (labelled({str(n): "" for n in range(65)}), "64"),
            (labelled({"k" * 129: ""}), "128"),
            (labelled({"k": "v" * 4097}), "4096"),
            ({"mark": {"text": "x" * 1025}}, "1024"),
            ({"show": {"id": "x" * 65536}}, "65536")]:
        error = client.call(**request).error
        assert error.code == "limit" and limit in error.message, error
    assert client.receive() is None
    assert small_daemon.json("status")["sessions"] == 0


def test_one_more_client_waiting_request_or_schedule_is_refused(small_daemon):
    client = small_daemon.connect()
    later = {"spec": {"process": "absent"}, "at_unix_ns": 4 * 10**18}
    errors = [client.call(add_schedule={"schedule": {"name": f"s{n}", **later}}).error for n in range(257)]
    assert [error.code for error in errors] == [""] * 256 + ["limit"]
    assert "256" in errors[-1].message

    others = [small_daemon.connect() for _ in range(512 - client.call(status={}).status.clients)]
    error = small_daemon.connect(greet=False).receive().error
    assert error.code == "busy" and "512" in error.message
    assert others[0].call(status={}).status.clients == 512

    for _ in range(257):
        last = client.send(watch={})
    while (reply := client.receive()).id != last:
        assert not reply.error.code
    assert reply.error.code == "limit" and "256" in reply.error.message


def test_the_65th_session_is_refused_and_the_others_go_on(small_daemon, idle):
    client = small_daemon.connect()
    replies = [client.call(start={"pids": [idle], "sources": ["resources"]}) for _ in range(65)]
    assert [reply.error.code for reply in replies] == [""] * 64 + ["limit"]
    assert "64" in replies[-1].error.message
    assert client.call(status={}).status.active_sessions == 64


def test_when_unfinished_requests_fill_the_memory_those_with_the_most_are_closed(small_daemon):
    modest, crowd = small_daemon.connect(), [small_daemon.connect() for _ in range(120)]
    for client in crowd:
        client.socket.sendall(struct.pack(">I", 65536) + bytes(65000))
    # A buffer counts double.
    wait_for(lambda: modest.call(status={}).status.clients <= 1 + 12 * MIB // 130000, "clients to be closed")
    with selectors.DefaultSelector() as told:
        for client in crowd:
            told.register(client.socket, selectors.EVENT_READ, client)
        error = told.select()[0][0].data.receive().error
    assert error.code == "limit" and "filled its memory" in error.message


def test_when_unread_replies_fill_the_memory_those_with_the_most_are_closed(small_daemon, idle):
    modest, crowd = small_daemon.connect(), [small_daemon.connect() for _ in range(500)]
    labels = {str(n): "x" * 4000 for n in range(15)}
    session = modest.call(start={"pids": [idle], "sources": ["resources"], "labels": labels}).session.id
    for client in crowd:
        client.socket.sendall(client.frame(show={"id": session}) * 20)
    # Each is left with at least 16 KiB that its socket has no room for.
    wait_for(lambda: modest.call(status={}).status.clients <= 1 + 12 * MIB // 32768, "clients to be closed")


def open_ring_files(daemon):
    return sum(".ring/" in os.path.realpath(path) for path in Path(f"/proc/{daemon.pid}/fd").iterdir())


def test_stalled_pulls_of_a_ring_hold_few_files_and_give_way_to_new_ones(small_daemon, idle):
    client, chance = small_daemon.connect(), random.Random(1)
    session = client.call(**ring(pids=[idle], sources=["resources"], ring_ns=DAY_NS)).session.id
    # More than a socket holds.
    while client.call(show={"id": session}).session.bytes < MIB // 2:
        client.call(mark={"text": chance.randbytes(512).hex()})
    stalled = [small_daemon.connect() for _ in range(40)]
    assert all(puller.call(pull={"id": session}).more for puller in stalled)
    assert 16 <= open_ring_files(small_daemon) <= 16 * len(ring_files(small_daemon, session)) + 1

    def outcome(puller):
        while (reply := puller.receive()).more:
            pass
        return reply.error

    assert not outcome(stalled[-1]).code
    assert (error := outcome(stalled[0])).code == "limit" and "16 downloads" in error.message
    assert len(read_rows(small_daemon.pull(session).path, "mark")) > 500
    for puller in stalled:
        puller.close()
    wait_for(lambda: not open_ring_files(small_daemon), "the ring's files to be closed")
