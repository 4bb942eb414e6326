"""Pairing allocations with their frees, on written recordings."""
import random
from collections import Counter

import pytest

from support.perfctl import refusal, report
from support.protos import recording_pb2
from support.recordings import CPU_CLOCK, Frame, Stream, Thread, write_recording

ALLOCATED = {"name": "allocated", "unit": "bytes", "period": 8192, "kernel": True,
             "heap": recording_pb2.HEAP_EVENT_ALLOCATED}
FREED = ALLOCATED | {"name": "freed", "heap": recording_pb2.HEAP_EVENT_FREED}
THREADS = [Thread("a", 10, 10, "a"), Thread("worker", 10, 11, "a"), Thread("b", 20, 20, "b")]


def allocate(stream, site, thread, address, size):
    stream.add(["main", site, "malloc"], thread=thread, weight=size)
    stream.payload.samples.address.append(address)
    stream.payload.samples.size.append(size)


def retained(result):
    sums = Counter()
    for row in result["heap"]["stacks"]:
        sums[row["function"]] += row["retained_bytes"]
    return +sums


@pytest.mark.parametrize("seed", range(30))
def test_what_is_retained_is_exact_or_else_not_trusted_and_never_below_nothing(tmp_path, seed):
    generator, stream, live = random.Random(seed), Stream(events=[ALLOCATED], sources="heap"), {}
    chance_of_loss, has_lost = generator.choice([0, 0, 0.02, 0.3]), False
    for step in range(400):
        thread, address = generator.choice(THREADS), 16 * generator.randint(1, 40)
        stream.at(2 * step)
        if generator.random() < 0.01:
            live = {key: block for key, block in live.items() if key[0] != thread.pid}
            stream.row("free", thread.tid, thread.pid, 0, cpu=None)
            continue
        block = live.pop((thread.pid, address), None)
        if not block:
            live[thread.pid, address] = generator.choice("fgh"), generator.randint(1, 1 << 20)
        if generator.random() < chance_of_loss:
            has_lost = True
            if block and seed % 2:
                stream.gap(1, "heap")
            else:
                stream.lose(recording_pb2.LOSS_CAUSE_RING_FULL, 1)
        elif block:
            stream.row("free", thread.tid, thread.pid, address, cpu=None)
        else:
            site, size = live[thread.pid, address]
            allocate(stream, site, thread, address, size)
    path = write_recording(tmp_path / "heap.perfd", stream)
    result, true = report(path), Counter()
    for site, size in live.values():
        true[site] += size
    assert all(0 <= row["retained_bytes"] <= row["allocated_bytes"] for row in result["heap"]["stacks"])
    assert min(size for _, size in result["heap"]["over_time"]) >= 0
    events = report(path, "-e", "retained")
    assert events["quality"]["trusted"] == result["quality"]["trusted"] == (not has_lost)
    assert +Counter({row["name"]: row["self_weight"]
                     for row in events["stacks"]["functions"]}) == retained(result)
    if has_lost:
        assert all(row["trend"] != "growing" for row in result["heap"]["stacks"])
    else:
        assert retained(result) == true


def test_a_buffer_that_is_enlarged_without_end_is_growing(tmp_path):
    stream, thread = Stream(events=[ALLOCATED], sources="heap"), THREADS[0]
    for step in range(1, 401):
        stream.at(5 * step)
        allocate(stream, "append", thread, 16, 20000 * step)
        allocate(stream, "scratch", thread, 32, 20000 * (step % 5 + 1))
    rows = report(write_recording(tmp_path / "heap.perfd", stream))["heap"]["stacks"]
    assert {row["function"]: row["trend"] for row in rows} == {"append": "growing", "scratch": "freed"}


def test_dumps_tell_a_leak_from_a_cache_a_burst_and_churn(tmp_path):
    stream = Stream(events=[ALLOCATED, FREED], sources="heap")
    for second in range(20):
        changes = {"leak": (1, 0), "cache": (3, 3 * (second >= 6)), "churn": (50, 50),
                   "burst": (90 * (second == 2), 0)}
        for site, sizes in changes.items():
            for event, size in enumerate(sizes):
                if size:
                    stream.at(1000 * second).add(["main", site], weight=size << 20, event=event)
    path = write_recording(tmp_path / "dumps.perfd", stream)
    result = report(path)
    assert {row["function"]: (row["trend"], row["retained_bytes"] >> 20, row["allocated_count"])
            for row in result["heap"]["stacks"]} == {
        "leak": ("growing", 20, None), "cache": ("level", 18, None), "churn": ("freed", 0, None),
        "burst": ("level", 90, None)}
    assert retained(report(path, "--from", "9.5s")) == {"leak": 10 << 20}


def test_a_containers_allocation_is_its_users_and_the_cost_of_sampling_is_named(tmp_path):
    stream = Stream(events=[ALLOCATED, CPU_CLOCK], sources="heap stacks")
    inside = ["std::vector<int>::push_back(int)", "void std::vector<int>::_M_realloc_insert<int>(int)",
              "operator new(unsigned long)", Frame("count", "/usr/lib/perfd/libperfd-heap.so")]
    stream.add([Frame("main", "/usr/bin/node"), "fill(std::string)", *inside], weight=1 << 20)
    result = report(write_recording(tmp_path / "heap.perfd", stream))
    assert [row["stack"] for row in result["heap"]["stacks"]] == ["fill(std::string) < main"]
    notes = " ".join(result["quality"]["notes"])
    assert "what sampling the heap cost" in notes and "node keeps objects in memory of its own" in notes


@pytest.mark.parametrize("short", [["address"], ["size"], ["address", "size"]])
def test_a_short_column_of_allocations_is_damage(tmp_path, short):
    stream = Stream(events=[ALLOCATED], sources="heap")
    for address in (16, 32):
        allocate(stream, "f", THREADS[0], address, 100)
    for column in short:
        getattr(stream.payload.samples, column).pop()
    assert "unequal length" in refusal("report", write_recording(tmp_path / "heap.perfd", stream))[1]
