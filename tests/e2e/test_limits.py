"""What users bring is taken, and what is past a limit is refused, in little memory and CPU time."""
import gzip
import random
import resource
import struct
import subprocess

import pytest
import zstandard

from support import perf_data as pd
from support.caps import capped, capped_json
from support.daemon import Daemon
from support.large_inputs import SHAPES, as_perf_data, as_recording, as_text
from support.paths import PERFCTL, PERFD
from support.protos import recording_pb2
from support.recordings import CHUNK_HEADER_SIZE, CPU_CLOCK, Chunk, Frame, Stream, Thread
from support.traces import marker

MIB = 1 << 20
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
    "text": (lambda: of_one(Stream().row("mark", 0, "x" * 8193)), "8,192 bytes"),
    "cpu": (lambda: of_one(Stream().row("switch", 1, 2, cpu=4096)), "4,096th"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(tmp_path, name):
    content, words = PAST_A_LIMIT[name]
    assert words in capped_json("report", written(tmp_path, content()))["error"]["message"]


def test_millions_of_empty_entries_are_not_given_memory(tmp_path):
    libraries = recording_pb2.Chunk(libraries=[{}]).SerializeToString() * (4 * MIB)
    path = written(tmp_path, as_recording([]) + Chunk(None).encode(libraries))
    assert "cannot be decoded" in capped_json("report", path, megabytes=200)["error"]["message"]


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
    assert sum(int(line.split()[-1]) for line in folded.stdout.splitlines()) == count


@pytest.fixture
def small_daemon(folder):
    with Daemon(folder, command=[*capped(128, 10), PERFD]) as running:
        yield running


def labelled(labels):
    return {"start": {"pids": [1], "labels": labels}}


def test_a_request_past_a_limit_is_refused_with_the_limit(small_daemon):
    client = small_daemon.connect()
    for request, limit in [
            ({"start": {"pids": range(1, 1026)}}, "1024"),
            ({"start": {"pids": [1], "events": [f"r{n}" for n in range(33)]}}, "32"),
            ({"start": {"pids": [1], "counting": {"groups": [{"events": ["cs"] * 65}]}}}, "64"),
            ({"start": {"process": "x" * 4097}}, "4096"),
            ({"start": {"pids": [1], "duration_ns": 367 * 86400 * 10**9}}, "366 days"),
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
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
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
