"""heapprofd's profiles, from the field numbers of Perfetto's own protos."""
from pathlib import Path

import pytest

from support.perfctl import perfctl, report
from support.perfetto import packet
from support.perfetto_packets import process, process_tree, sampler

REAL = Path(__file__).resolve().parents[3] / "shared/data/perfetto/native_heap_before.pftrace"
MS = 1_000_000
STACKS = sampler({}, [["main", "leak", "malloc"], ["main", "churn", "malloc"],
                      ["ERROR MEMORY_INVALID", "malloc"]])
LEAK, CHURN, BROKEN = 1, 2, 3


def row(stack, allocated, freed=0):
    return {1: stack, 2: allocated, 3: freed, 5: allocated // 100, 6: freed // 100}


def dump(index, rows, continued=False, heap="libc.malloc", more=None, tables=None):
    return packet({37: {5: {1: 100, 2: rows, 11: heap, **(more or {})}, 6: int(continued), 7: index,
                        **(tables or {})}}, (index + 1) * MS, 5)


@pytest.fixture
def trace(tmp_path):
    def write(*packets):
        path = tmp_path / "heap.pftrace"
        path.write_bytes(process_tree(MS, [process(100, "org.example")]) + b"".join(packets))
        return path
    return write


def sizes(path, event, *flags):
    lines = perfctl("export", path, "-e", event, "-o", "-", *flags).stdout.splitlines()
    return {line.split(";")[-2]: int(line.rsplit(" ", 1)[1]) for line in lines}


def test_dumps_count_from_the_start_unless_a_stack_was_forgotten(trace):
    path = trace(STACKS, dump(0, [row(LEAK, 1000), row(CHURN, 5000, 5000)]), dump(1, [row(LEAK, 3000, 100)]),
                 dump(2, [row(LEAK, 4000, 100), row(CHURN, 7000, 7000)]))
    assert sizes(path, "allocated") == {"leak": 4000, "churn": 12000}
    assert sizes(path, "allocated", "--from", "0.5ms", "--to", "1.5ms") == {"leak": 2000}
    assert sizes(path, "retained") == {"leak": 3900}
    found = report(path, "-e", "retained")
    assert (found["stacks"]["samples"], found["stacks"]["threads"][0]["process"]) == (39, "org.example")
    assert found["quality"]["trusted"]


def test_a_run_of_dumps_tells_a_leak_from_a_cache(trace):
    dumps = [packet({37: {5: {1: 100, 12: 100, 2: [row(LEAK, 5000 * n),
                                                   row(CHURN, 9000 * n, 9000 * (n - 1))]},
                          7: n - 1}}, n * 1000 * MS, 5) for n in range(1, 13)]
    text = perfctl("report", trace(STACKS, *dumps)).stdout
    # 168,000 and 69,000 bytes, and 1.96 deviations of 1,680 samples.
    assert "164 KiB allocated (+/- 7.84 KiB), 67.4 KiB retained" in text
    assert "1 stack kept growing, as a leak does: leak < main" in text
    assert "heap" not in report(trace(STACKS, *dumps[:2]))


def test_a_dump_may_go_on_over_packets_with_android_10s_tables_last(trace):
    tables = {1: [{1: 1, 2: "leak"}, {1: 2, 2: "malloc"}, {1: 3, 2: "libc.so"}], 4: {1: 1, 7: [3]},
              2: [{1: 1, 2: 1, 3: 1, 4: 16}, {1: 2, 2: 2, 3: 1, 4: 32}], 3: {1: 9, 2: [1, 2]}}
    path = trace(dump(0, [row(9, 800)], continued=True), dump(1, [], tables=tables))
    assert sizes(path, "retained") == {"leak": 800}


def test_javas_allocations_are_never_called_retained(trace):
    path = trace(STACKS, dump(0, [row(LEAK, 500)], continued=True),
                 dump(1, [row(CHURN, 900)], heap="com.android.art"))
    assert (sizes(path, "allocated"), sizes(path, "retained")) == ({"leak": 500, "churn": 900}, {"leak": 500})


def test_a_dump_at_the_peak_has_no_total_of_allocations(trace):
    found = report(trace(STACKS, dump(0, [{1: LEAK, 8: 700, 9: 7}])))
    assert [(event["event"], event["weight"]) for event in found["events"]] == [("retained", 700)]
    assert "at its peak" in " ".join(found["quality"]["notes"])


def test_nothing_retained_is_a_trusted_answer(trace):
    found = report(trace(STACKS, dump(0, [row(CHURN, 500, 500)])), "-e", "retained")
    assert (found["stacks"]["weight"], found["quality"]["trusted"]) == (0, True)


def test_diff_says_that_it_does_not_compare_leaks_unless_asked(trace, tmp_path):
    leaking = trace(STACKS, dump(0, [row(LEAK, 50_000)])).rename(tmp_path / "leaking.pftrace")
    fixed = trace(STACKS, dump(0, [row(LEAK, 50_000, 50_000)]))
    assert perfctl("diff", leaking, fixed).stdout.count("-e retained") == 1
    text = perfctl("diff", leaking, fixed, "-e", "retained").stdout
    assert "gone" in text and "-e retained" not in text


def test_a_vast_count_keeps_its_bytes(trace):
    found = report(trace(STACKS, dump(0, [{1: LEAK, 2: 2**40, 3: 2**40, 5: 2**39}])))
    assert found["stacks"]["weight"] == 2**40 and "stands for up to" in " ".join(found["quality"]["notes"])


@pytest.mark.parametrize("last, words", [
    (dump(1, [], more={7: 1}), "buffer was full"), (dump(1, [], more={4: 1}), "another session"),
    (dump(1, [], more={10: 1}), "its limit"), (dump(1, [], more={14: 2}), "an error"),
    (dump(3, []), "is missing from the heap profile"), (dump(1, [row(LEAK, 900)], True), "having no end"),
    (dump(1, [row(77, 900)]), "that the trace has lost"), (dump(1, [row(BROKEN, 900)]), "unwinder failed")],
    ids=lambda value: value if isinstance(value, str) else "")
def test_failures_reach_the_verdict(trace, last, words):
    assert words in " ".join(report(trace(STACKS, dump(0, [row(LEAK, 500)]), last))["quality"]["problems"])


def test_a_trace_with_nothing_to_read_takes_no_time(trace):
    assert report(trace())["duration_ns"] == 0


@pytest.mark.skipif(not REAL.exists(), reason=f"{REAL} is absent")
def test_a_real_leak_is_the_trace_processors():
    leaker = "Java_com_example_perfetto_nativeheap_NativeHeapActivity_allocate"
    assert sizes(REAL, "retained") == {leaker: 16998400}
    assert report(REAL)["stacks"]["weight"] == 17002496
    assert f"1 stack kept growing, as a leak does: {leaker}" in perfctl("report", REAL).stdout
