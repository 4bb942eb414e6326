"""ART's method traces, in every form, through every analysis."""
import gzip
import json
import random
import re
import subprocess
from collections import Counter

import pytest

from support.art_traces import (APP, BIND, ENTER, EXIT, FORMS, LOOP, PARSE, PID, POLL, SLEEP, UNWIND, WORK,
                                Record, art_trace)
from support.paths import ROOT
from support.perfctl import gate, perfctl, refusal, report

REAL = ROOT.parent / "shared" / "data" / "art"
from_phones = pytest.mark.skipif(not REAL.is_dir(), reason="needs the traces in ../shared/data")
CPU = {PARSE: 30_000, BIND: 10_000, WORK: 4_000}
WALL = {POLL: 100_000, SLEEP: 60_000, PARSE: 30_000, WORK: 20_000, BIND: 10_000}


@pytest.fixture
def save(tmp_path):
    def write(content, name="a.trace"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name
    return write


def read(path, *flags):
    return json.loads(perfctl("report", path, "--json", "--limit", "0", *flags).stdout)


def weights(path, *flags, column="self_weight", unit=1000):
    return {row["name"]: row[column] / unit for row in read(path, *flags)["stacks"]["functions"]
            if row[column]}


def sampled(*stacks, interval_us=1000):
    """A busy thread's records, from its stack at each sample."""
    records, old = [], []
    for number, new in enumerate(stacks):
        same = next((i for i, pair in enumerate(zip(old, new)) if pair[0] != pair[1]),
                    min(len(old), len(new)))
        changes = [(EXIT, name) for name in old[same:][::-1]] + [(ENTER, name) for name in new[same:]]
        records += [Record(*change, number * interval_us, number * interval_us) for change in changes]
        old = new
    return records


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_cpu_time_wall_time_and_calls(save, form):
    path = save(gzip.compress(art_trace(APP, form)))
    assert weights(path) == CPU
    assert weights(path, "--time", "wall") == WALL
    assert weights(path, "--time", "blocked") == {POLL: 100_000, SLEEP: 60_000, WORK: 16_000}
    assert weights(path, "-e", "calls", unit=1) == {LOOP: 1, POLL: 2, BIND: 1, PARSE: 2, SLEEP: 1, WORK: 1}
    found = read(path)
    assert found["quality"]["trusted"] and found["duration_ns"] == 200_000_000
    assert [(row["name"], row["pid"], row["tid"]) for row in found["stacks"]["threads"]] == [
        ("main", PID, PID), ("worker", PID, 2)]


@pytest.mark.parametrize("form, version", [*((form, 0) for form in FORMS), ("classic", 1)])
def test_a_single_clock_is_not_taken_for_the_other(save, form, version):
    wall = save(art_trace(APP, form, "wall", version=version))
    assert weights(wall) == weights(wall, "--time", "wall") == WALL
    assert "dual clock" in refusal("report", wall, "--time", "cpu")[1]
    cpu = save(art_trace(APP, form, "thread-cpu", version=version))
    assert weights(cpu) == weights(cpu, "--time", "cpu") == CPU
    assert "dual clock" in refusal("report", cpu, "--time", "wall")[1]


def test_ticks_of_an_unstated_rate_are_inferred_and_not_trusted(save):
    path = save(art_trace(APP, "time_first", "wall", hertz=0))
    assert weights(path) == WALL
    assert "inferred" in read(path)["quality"]["problems"][0]


def test_an_instrumented_trace_says_that_it_distorts_and_counts_no_samples(save):
    text = " ".join(perfctl("report", save(art_trace(APP))).stdout.split())
    assert "thread-cpu: 44.0 ms in 2 threads" in text and "calls: 8 calls in 2 threads" in text
    assert "small methods seem far more costly" in text and not re.search("[Ss]amples|sampling error", text)


def test_a_sampled_trace_has_an_interval_an_error_and_no_calls(save):
    found = report(save(art_trace(sampled([LOOP, BIND], *[[LOOP, PARSE]] * 99, [LOOP, BIND]))))
    assert [(event["event"], event["period"]) for event in found["events"]] == [
        ("thread-cpu", 1_000_000), ("off-cpu", 1_000_000)]
    assert found["stacks"]["sampling_error"] == pytest.approx(0.098)


def test_time_after_the_last_record_is_wall_time_only_of_threads_that_surely_lived(save):
    records = [*sampled([LOOP, BIND], [LOOP, PARSE]), Record(ENTER, WORK, 0, 0, 2)]
    path = save(art_trace(records, elapsed_us=500_000))
    assert weights(path) == {BIND: 1000} and weights(path, "--time", "blocked") == {}
    assert weights(path, "--time", "wall") == {BIND: 1000, PARSE: 499_000}
    assert any("500 ms of 1 thread" in note for note in read(path)["quality"]["notes"])


def test_filters_cut_stretches_and_spread_cpu_time_over_a_long_one(save):
    path = save(art_trace(APP))
    assert weights(path, "--from", "55ms", "--to", "65ms") == {BIND: 5_000, PARSE: 5_000}
    assert weights(path, "--from", "80ms", "--to", "100ms", "--time", "wall") == {PARSE: 10_000,
                                                                                  SLEEP: 10_000}
    assert weights(path, "--from", "65ms", "--function", BIND, "-e", "calls", unit=1) == {PARSE: 1, SLEEP: 1}
    assert weights(path, "--thread", "worker") == {WORK: 4_000}
    half_busy = save(art_trace([Record(ENTER, WORK, 0, 0), Record(EXIT, WORK, 2_000_000, 1_000_000)]))
    assert weights(half_busy, "--from", "1.5s")[WORK] == pytest.approx(250_000, abs=5_000)


def test_an_exit_without_an_entry_was_a_caller_from_the_start(save):
    path = save(art_trace([Record(EXIT, PARSE, 0, 0), Record(ENTER, SLEEP, 5, 5), Record(EXIT, SLEEP, 7, 7),
                           Record(EXIT, BIND, 10, 10), Record(ENTER, WORK, 11, 11)]))
    assert weights(path, column="total_weight") == {BIND: 10, SLEEP: 2, "[no traced method]": 1}
    assert read(path)["quality"]["trusted"]


def test_records_that_do_not_nest_are_a_problem(save):
    path = save(art_trace([Record(ENTER, BIND, 0, 0), Record(ENTER, PARSE, 1, 1), Record(EXIT, WORK, 2, 2),
                           Record(EXIT, BIND, 4, 4)]))
    assert weights(path) == {BIND: 1, PARSE: 3}
    assert read(path)["quality"]["problems"][0].startswith("1 exit had no entry and 1 call no exit")


def test_a_recursion_past_the_limit_keeps_its_self_time(save):
    path = save(art_trace([*(Record(ENTER, BIND, 0, 0) for _ in range(5000)), Record(ENTER, PARSE, 0, 0),
                           Record(UNWIND, PARSE, 7, 7)]))
    assert weights(path) == {PARSE: 7}
    assert any("905 calls lay deeper" in note for note in read(path)["quality"]["notes"])


@pytest.mark.parametrize("form", ["classic", "streaming"])
def test_a_clock_of_32_bits_wraps(save, form):
    hour = 3600 * 10**6
    records = [Record(action, BIND, number * hour, number * hour // 2)
               for number, action in enumerate([ENTER, ENTER, EXIT, EXIT])]
    path = save(art_trace(records, form))
    assert (weights(path), weights(path, "--time", "wall")) == ({BIND: 1.5 * hour}, {BIND: 3 * hour})


@pytest.mark.parametrize("form", FORMS)
def test_an_overflow_is_not_trusted_and_nothing_is_made_up_after_it(save, form):
    found = read(save(art_trace(APP[:5], form, elapsed_us=9_000_000, overflow=True)), "--time", "wall")
    assert "end 60.0 ms into a trace of 9.00 s" in found["quality"]["problems"][0]
    assert found["stacks"]["weight"] == 60_000_000


@pytest.mark.parametrize("form", ["classic", "streaming", "method_first", "time_first"])
def test_a_cut_file_gives_what_it_has(save, form):
    whole = art_trace(APP, form)
    records_end = len(whole) if form == "classic" else whole.index(b"*version")
    path = save(whole[:records_end - 14])
    assert weights(path) == CPU
    assert "cut short" in read(path)["quality"]["problems"][0]
    assert "before its first record" in refusal("report", save(whole[:40]))[1]


@pytest.mark.parametrize("form", ["classic", "streaming"])
@pytest.mark.parametrize("damage", [bytes(4), b"\xff" * 4])
def test_damage_among_the_names_is_a_problem(save, form, damage):
    whole = art_trace(APP, form)
    at = whole.index(b"*threads\n") + len(b"*threads\n")
    problems = read(save(whole[:at] + damage + whole[at + len(damage):]))["quality"]["problems"]
    assert "damaged in its list of threads and methods" in problems[0]


def test_what_cannot_be_read_is_named(save):
    whole = art_trace(APP)
    assert ".key file" in refusal("report", save(whole[whole.index(b"SLOW"):]))[1]
    assert "version 6" in refusal("report", save(b"SLOW\6" + bytes(40)))[1]
    assert "no Java method ran" in refusal("report", save(art_trace([])))[1]


@pytest.mark.parametrize("clock, computing",
                         [("dual", "running in"), ("wall", "running or waiting in")])
def test_explain_finds_the_slow_message_and_its_parts(save, clock, computing):
    text = " ".join(perfctl("explain", save(art_trace(APP, clock=clock))).stdout.split())
    assert f"60.0 ms: main thread sleeping in {BIND}" in text
    assert f"30.0 ms: main thread {computing} {PARSE}" in text
    assert "60.0 ms of 100 ms" in text and "cpu0" not in text


def test_exports_have_times_and_r8s_names(save):
    mapping = save(b"com.app.Parser -> a.Json:\n    void read() -> parse\n", "mapping.txt")
    lines = perfctl("export", save(art_trace(APP)), "--proguard", mapping).stdout.splitlines()
    assert sorted(lines) == [f"main;{LOOP};{BIND} 10000", f"main;{LOOP};{BIND};com.app.Parser.read 30000",
                             f"worker;{WORK} 4000"]
    exported = save(b"", "perf.data")
    assert "go by weights" in perfctl("export", save(art_trace(APP)), "--format", "perf", "-o",
                                      exported).stderr
    assert weights(exported) == CPU


def test_diff_weighs_a_sampled_trace_by_its_samples_and_not_by_its_records(save):
    def runs(side, samples):
        return [save(art_trace(sampled([LOOP, BIND], *[[LOOP, PARSE]] * (samples + run), [LOOP, BIND])),
                     f"{side}{run}.trace") for run in range(5)]
    before, after = runs("before", 5000), runs("after", 7000)
    assert gate(*before, "vs", *after) == ("regressed",)
    assert gate(*before, "vs", *runs("same", 5001)) == ("passed",)


def dmtracedump(path):
    """The time in all, and each method's own, in microseconds."""
    text = subprocess.run(["dmtracedump", path], capture_output=True, text=True, check=True).stdout
    own = Counter()
    for us, name in re.findall(r"^ +(\d+) +[\d.]+ +[\d.]+ +\[\d+\] (\S+) \(", text.split("Inclusive")[0],
                               re.M):
        own[name] += int(us)
    return int(re.findall(r"Total cycles: (\d+)", text)[0]), +own


@pytest.mark.parametrize("seed", range(3))
def test_dmtracedump_agrees_on_random_calls(save, seed):
    chance = random.Random(seed)
    records, stacks, clocks, wall = [], {1: [], 2: []}, Counter(), 0
    for _ in range(2000):
        thread, step = chance.choice([1, 2]), chance.randrange(50)
        clocks[thread] += step
        wall += step + chance.randrange(3)
        stack = stacks[thread]
        action = chance.choice([ENTER, ENTER, EXIT, UNWIND]) if len(stack) > 1 else ENTER
        stack += [f"a.C.m{chance.randrange(20)}"] * (action == ENTER)
        records.append(Record(action, stack[-1] if action == ENTER else stack.pop(), wall, clocks[thread],
                              thread))
    path = save(art_trace(records))
    total, own = dmtracedump(path)
    assert weights(path) == own and sum(own.values()) == total
    assert all(weights(save(art_trace(records, form))) == own for form in FORMS)


@from_phones
def test_a_phones_classic_trace_has_dmtracedumps_times(save):
    total, own = dmtracedump(save(gzip.decompress((REAL / "classic.trace.gz").read_bytes())))
    found = weights(REAL / "classic.trace.gz")
    assert sum(found.values()) == total == 6_081_916
    assert found["org.mozilla.gecko.mozglue.GeckoLoader.nativeRun"] == 3_356_758
    assert {name: us for name, us in found.items() if name[0] != "["} == {
        name: us for name, us in own.items() if name[0] != "("}


@from_phones
def test_a_phones_streaming_trace_covers_its_main_threads_whole_time():
    found = read(REAL / "streaming.trace.gz", "--time", "wall", "--thread", "main")
    # Its length, less the time of the thread's first record.
    assert found["stacks"]["weight"] == (9_561_246 - 127_116) * 1000 and found["quality"]["trusted"]
