"""`diff` on sections, frames, calls and memory, with its reasons; and `report` across runs."""
import itertools
import json
import os
import random
import re
import sqlite3
import subprocess
from contextlib import closing

import pytest

from support.frame_timeline import APP, FrameTrace
from support.paths import PERFCTL, ROOT
from support.perfctl import perfctl, refusal
from support.protos import recording_pb2
from support.recordings import MS
from support.schedules import Schedule

GATE = ("--fail-above", "5%")
LENGTH_MS = 10_000
REAL = ROOT.parent / "shared" / "data" / "perfetto"
MIB = 1 << 20


def feed(noise, sleep=10, loads=10, name="loadFeed", calls=2, memory=50, hangs="", pause=5,
         sources="markers scheduler binder resources"):
    """Each load lies in `refresh`, runs for 2 ms and sleeps."""
    schedule = Schedule(sources)
    main, server = schedule.thread("feed", 100), schedule.thread("system_server", 200, target=False)
    schedule.row("resources", 1, "resource", main.tid, recording_pb2.RESOURCE_RESIDENT_BYTES,
                 round(memory * MIB * noise()), cpu=None)
    schedule.row("", 2, "mark", 0, "begin", cpu=None)
    now = 5
    for load in range(loads):
        woken = now + 3 + sleep * noise()
        schedule.slice(main, "refresh", now, woken + 20)
        schedule.slice(main, name.replace("#", str(load)), now + 1, woken + 0.01)
        schedule.run(main, now, now + 3)
        schedule.wait(main, now + 3, woken)
        schedule.run(main, woken, woken + 20)
        now = woken + 21
    for _ in range(calls):
        schedule.call(main, server, now, now + noise())
        now += 2
    schedule.row("", now + pause, "mark", 0, "end", cpu=None)
    if hangs:
        schedule.row("markers", now, "slice_begin", main.tid, main.pid, hangs)
    return schedule


def runs(folder, count=5, pattern="run-{}.perfd", seed=0, **options):
    generator = random.Random(f"{folder.name}{seed}")
    folder.mkdir(exist_ok=True)
    for number in range(count):
        feed(lambda: generator.gauss(1, 0.005), **options).write(folder / pattern.format(number), LENGTH_MS)
    return folder


def diff(*arguments, status=0):
    return json.loads(perfctl("diff", *arguments, "--json", status=status).stdout)


def rows(document, kind):
    return {(row["name"], row["measure"]): row for row in document[kind]}


def regressed(document, kind):
    return {key for key, row in rows(document, kind).items() if row["regression"]}


@pytest.fixture
def before(tmp_path):
    return runs(tmp_path / "before")


def test_a_slower_section_fails_is_named_before_the_one_around_it_and_is_explained(tmp_path, before):
    assert diff(before, runs(tmp_path / "same"), *GATE)["outcome"] == "passed"
    result = diff(before, runs(tmp_path / "after", sleep=12), *GATE, status=4)
    assert result["summary"].startswith("REGRESSION: section loadFeed (sum) went from 120 ms to 140 ms")
    assert regressed(result, "sections") == {(name, measure) for name in ("loadFeed", "refresh")
                                             for measure in ("sum", "median", "p95")}
    assert rows(result, "sections")["loadFeed", "count"]["after"] == 10
    (why,) = result["why"]
    (part,) = why["parts"]
    assert (part["place"], part["activity"]) == ("loadFeed", "sleeps")
    assert (part["before"], part["after"]) == pytest.approx((100 * MS, 120 * MS), rel=0.01)
    assert "loadFeed sleeps 120 ms, from" in why["text"]


def test_numbered_names_are_one_and_a_number_that_never_changes_is_kept(tmp_path):
    result = diff(runs(tmp_path / "a", name="load-#"), runs(tmp_path / "b", name="load-9#", sleep=12), *GATE,
                  status=4)
    assert ("load-N", "median") in regressed(result, "sections")
    result = diff(runs(tmp_path / "c", name="sha256"), runs(tmp_path / "d", name="sha256"), *GATE)
    assert ("sha256", "sum") in rows(result, "sections")


def test_more_calls_of_a_section_fail_only_if_they_take_more_time(tmp_path, before):
    more = diff(before, runs(tmp_path / "more", loads=14), *GATE, status=4)
    assert {("loadFeed", "count"), ("loadFeed", "sum")} <= regressed(more, "sections")
    quicker = diff(before, runs(tmp_path / "quicker", loads=14, sleep=2), *GATE, status=4)
    assert {name for name, _ in regressed(quicker, "sections")} == {"refresh"}


def test_a_renamed_section_passes_and_is_said_not_to_be_compared(tmp_path, before):
    printed = perfctl("diff", before, runs(tmp_path / "after", name="loadItems"), *GATE).stdout
    assert "2 of the app's sections are new or gone" in printed


def test_a_section_that_no_longer_ends_cannot_pass(tmp_path, before):
    result = diff(before, runs(tmp_path / "after", name="other", hangs="loadFeed"), *GATE, status=5)
    assert "'loadFeed' began and did not end in 5 of 5" in result["problems"][0]["message"]


def slices(folder, *lengths_of_runs, name="loadFeed", open_for=0):
    folder.mkdir()
    for number, lengths in enumerate(lengths_of_runs):
        schedule = Schedule("markers")
        main, now = schedule.thread("feed", 100), 1
        for length in lengths:
            schedule.slice(main, name, now, now + length + number / 1000)
            now += length + 1
        if open_for:
            schedule.row("markers", LENGTH_MS - open_for, "slice_begin", main.tid, main.pid, name)
        schedule.write(folder / f"{number}.perfd", LENGTH_MS)
    return folder


def test_a_section_that_hangs_after_a_few_whole_ones_cannot_pass(tmp_path):
    before = slices(tmp_path / "before", *[[10] * 8] * 4)
    hung = slices(tmp_path / "hung", *[[10] * 2] * 4, open_for=9000)
    assert "'loadFeed' began and did not end" in diff(before, hung, *GATE, status=5)["problems"][0]["message"]
    assert diff(hung, hung, *GATE)["outcome"] == "passed"
    assert diff(before, slices(tmp_path / "cut", *[[10] * 8] * 4, open_for=9), *GATE)["outcome"] == "passed"


def test_a_section_that_is_far_slower_in_each_of_a_few_noisy_runs_cannot_pass(tmp_path):
    before = slices(tmp_path / "before", [9], [10], [11])
    (problem,) = diff(before, slices(tmp_path / "after", [28], [40], [52]), *GATE, status=5)["problems"]
    assert problem["code"] == "noise" and "'loadFeed' seems 300.0% slower" in problem["message"]
    assert diff(before, slices(tmp_path / "once", [9], [10], [52]), *GATE)["outcome"] == "passed"


def test_sparing_the_quick_members_of_a_mixture_is_no_regression(tmp_path):
    for side, quick in (("before", 9), ("after", 0)):
        (tmp_path / side).mkdir()
        for number in range(4):
            schedule = Schedule("markers scheduler binder")
            main = schedule.thread("feed", 100)
            servers = [schedule.thread(name, tid, target=False) for name, tid in (("a", 200), ("b", 300))]
            for place, (server, ms) in enumerate([(servers[0], 5)] * 3 + [(servers[1], 0.1)] * quick, 1):
                start, end = 10 * place, 10 * place + ms + number / 1000
                schedule.call(main, server, start, end)
                schedule.slice(main, "binder transaction", start, end)
            schedule.write(tmp_path / side / f"{number}.perfd", LENGTH_MS)
    result = diff(tmp_path / "before", tmp_path / "after", *GATE)
    assert rows(result, "binder")["all calls", "median"]["result"] == "slower"
    assert rows(result, "sections")["binder transaction", "median"]["result"] == "slower"


def test_binder_calls_and_peak_memory_are_gated(tmp_path, before):
    result = diff(before, runs(tmp_path / "calls", calls=6), *GATE, status=4)
    assert regressed(result, "binder") == {(name, measure) for name in ("all calls", "system_server, code 7")
                                           for measure in ("sum", "count")}
    none = diff(runs(tmp_path / "none", calls=0), before, *GATE, status=4)
    assert rows(none, "binder")["all calls", "count"]["before"] == 0
    result = diff(before, runs(tmp_path / "memory", memory=60), *GATE, status=4)
    peak = rows(result, "memory")["peak resident", None]
    assert (peak["unit"], peak["after"]) == ("bytes", pytest.approx(60 * MIB, rel=0.01))
    assert result["summary"].startswith("REGRESSION: memory: peak resident went from")


def test_what_one_side_did_not_record_is_named_and_is_not_taken_for_nothing(tmp_path, before):
    bare = runs(tmp_path / "bare", sources="markers scheduler")
    result = diff(bare, before, *GATE)
    left_out = {row["kind"]: (row["before"], row["after"]) for row in result["not_compared"]}
    assert left_out["binder"] == left_out["memory"] == (False, True) and left_out["startup"] == (False, False)
    assert "sections" not in left_out and rows(result, "binder")["all calls", "count"]["before"] is None
    assert "not compared: only the runs after have binder calls, memory;" in perfctl("diff", bare,
                                                                                     before).stdout


def test_the_time_between_two_marks_is_judged_and_bounds_the_other_figures(tmp_path, before):
    after, marks = runs(tmp_path / "after", pause=60), ("--from", "mark:begin", "--to", "mark:end")
    assert diff(before, after, *GATE)["marks"] == []
    (row,) = diff(before, after, *GATE, *marks, status=4)["marks"]
    assert row["name"] == "from mark:begin to mark:end" and row["change"] == pytest.approx(55 * MS, rel=0.05)
    late = json.loads(perfctl("report", before / "run-0.perfd", "--from", "mark:end", "--json").stdout)
    assert late["markers"]["slices"] == []
    assert "no mark 'begin' after" in refusal("diff", before, after, "--from=mark:end", "--to=mark:begin")[1]
    assert "it has 'begin', 'end'" in refusal("diff", before, after, "--to", "mark:finish")[1]


def frames(folder, late, others=5, gpu=1):
    folder.mkdir()
    for run in range(4):
        trace = FrameTrace()
        trace.name(APP, "com.example.a")
        trace.name(300, "surfaceflinger")
        for vsync in range(1, 41):
            start, ui = vsync * 50, (30 if vsync <= late else 5) + run / 100
            trace.frame(vsync, start, start + ui + gpu, *["app_deadline_missed"] * (vsync <= late))
            trace.work(vsync, start, ui)
            trace.frame(vsync, start, start + others + run / 100, pid=300)
            trace.frame(vsync, start, start + others + run / 100, pid=400, buffer=False)
            if vsync <= late:
                trace.slice("bindRow", start + 1, start + 26)
        trace.write(folder / f"{run}.pftrace")
    return folder


def test_the_timelines_overrun_and_missed_frames_are_gated_and_explained(tmp_path):
    before = frames(tmp_path / "before", late=0)
    result = diff(before, frames(tmp_path / "after", late=8), *GATE, status=4)
    jank = {row["name"].removesuffix(" of com.example.a"): row for row in result["jank"]}
    assert [jank["missed deadlines"][key] for key in ("before", "after", "unit", "regression")] == [
        0, 20, "percent", True]
    assert jank["overrun p50"]["before"] == pytest.approx(-10 * MS, rel=0.01)
    assert jank["overrun p90"]["regression"] and not jank["overrun p50"]["regression"]
    assert result["why"][0]["parts"][0]["place"] == "bindRow"
    assert diff(before, frames(tmp_path / "system", late=0, others=9), *GATE)["outcome"] == "passed"


def two_apps(folder, feed=5, player=5, touched=("feed",), name="com.x.player"):
    """Each draws frames that take so long. The player draws more of them."""
    folder.mkdir()
    for run in range(4):
        trace = FrameTrace()
        for app, pid, process, length, count in [("feed", APP, "com.x", feed, 30),
                                                 ("player", 300, name, player, 40)]:
            trace.name(pid, process)
            for vsync in range(1, count):
                trace.frame(vsync, vsync * 50, vsync * 50 + length + run / 100, pid=pid)
                trace.work(vsync, vsync * 50, 3, pid=pid)
                if app in touched:
                    trace.slice("input", vsync * 50 + 0.1, vsync * 50 + 1, pid)
        trace.write(folder / f"{run}.pftrace")
    return folder


def test_another_apps_frames_do_not_fail_the_app_that_was_used(tmp_path):
    before, after = two_apps(tmp_path / "before"), two_apps(tmp_path / "after", player=9)
    assert "only drew beside com.x are not tested" in str(diff(before, after, *GATE)["notes"])
    diff(before, after, *GATE, "--app", "com.x.player", status=4)
    diff(before, two_apps(tmp_path / "slower", feed=9), *GATE, status=4)


@pytest.mark.parametrize("before, after", [
    ({"touched": ()}, {"touched": (), "feed": 9}),
    ({"touched": ("feed", "player")}, {"touched": ("feed", "player"), "feed": 9}),
    ({}, {"touched": ("player",), "feed": 9}),
    ({"name": "com.x:video"}, {"name": "com.x:video", "player": 9}),
    ({"name": "x:video_service"}, {"name": "x:video_service", "player": 9}),
], ids=["neither-used", "both-used", "used-before", "its-own-process", "its-cut-name"])
def test_frames_that_may_be_the_apps_are_still_gated(tmp_path, before, after):
    diff(two_apps(tmp_path / "before", **before), two_apps(tmp_path / "after", **after), *GATE, status=4)


def test_a_frames_time_after_its_drawing_is_the_gpus(tmp_path):
    result = diff(frames(tmp_path / "a", late=0), frames(tmp_path / "b", late=0, gpu=9), *GATE, status=4)
    assert result["why"][0]["text"].endswith(": the GPU takes a further 8.00 ms, new")


def test_a_part_that_hardly_moved_is_not_given_as_a_reason(tmp_path):
    before = slices(tmp_path / "a", *[[1, 1, 1, 10, 10]] * 4)
    assert diff(before, slices(tmp_path / "b", *[[4.62] * 5] * 4), *GATE, status=4)["why"] == []


def test_a_build_whose_runs_fail_clearly_more_often_does_not_pass(tmp_path):
    old, new = runs(tmp_path / "old"), runs(tmp_path / "new")
    for number, status in enumerate((0, 5, 5)):
        (new / f"run-10{number}.perfd.failed").touch()
        result = diff(old, new, *GATE, status=status)
    assert [(problem["code"], problem["message"]) for problem in result["problems"]] == [
        ("missing", "3 of 8 runs failed after, against 0 of 5 before")]
    assert diff(old, new, *GATE, "--allow", "missing")["outcome"] == "passed"
    assert diff(new, old, *GATE)["outcome"] == "passed"


@pytest.mark.parametrize("reason, status", [("uncontrolled", 5), ("not_charging", 0)])
def test_a_collections_failed_runs_count_but_not_its_skipped_ones(tmp_path, reason, status):
    runs(tmp_path / "recordings", count=10, pattern="{:016x}.perfd")
    with closing(sqlite3.connect(tmp_path / "index.db")) as index, index:
        index.executescript(
            "PRAGMA user_version = 1; CREATE TABLE labels (id, key, value);"
            "CREATE TABLE sessions (id, state, reason, bytes, started_unix_ns, evicted, crc32, damaged)")
        for number in range(13):
            path = tmp_path / "recordings" / f"{number:016x}.perfd"
            ending = ("done", "duration", path.stat().st_size) if path.exists() else ("failed", reason, 0)
            index.execute("INSERT INTO sessions VALUES (?, ?, ?, ?, 1, '', 0, 0)", (path.stem, *ending))
            index.execute("INSERT INTO labels VALUES (?, 'build', ?)", (path.stem, "ab"[number >= 5]))
    diff(tmp_path, "--before-label", "build=a", "--after-label", "build=b", *GATE, status=status)


def benchmark(folder, name, **options):
    return runs(folder, pattern=name + "_iter00{0}_2026-01-31-02-00-0{0}.perfd", seed=name, **options)


def test_macrobenchmarks_traces_are_matched_by_benchmark(tmp_path):
    old, new, scroll = tmp_path / "old", tmp_path / "new", "Feed_scroll[cold,full]"
    for folder, sleep in ((old, 10), (new, 12)):
        benchmark(folder, "Feed_start", sleep=100)
        benchmark(folder, scroll, sleep=sleep)
    for profiled in ("Feed_start_iter000_2026-01-31-02-00-09", "Feed_start_iter000-sampling_2026-01-31"):
        runs(new, count=1, pattern=profiled + ".perfd", sleep=900)
    benchmark(new, "Feed_search")
    result = diff(old, new, *GATE, status=4)
    assert {row["benchmark"]: (row["outcome"], len(row["after"])) for row in result["benchmarks"]} == {
        scroll: ("regressed", 5), "Feed_start": ("passed", 5)}
    assert result["summary"] == f"REGRESSION: {scroll} (1 of 2 benchmarks)"
    assert ["2 traces" in result["notes"][0], result["notes"][1]] == [
        True, "the benchmark Feed_search has runs only after"]

    gone = diff(new, old, *GATE, status=5)
    assert [problem["message"] for problem in gone["problems"]] == [
        "the benchmark Feed_search has runs only before"]
    assert diff(new, old, *GATE, "--allow", "missing")["outcome"] == "passed"
    named = diff(*old.glob("Feed_scroll*"), "vs", *old.glob("Feed_start*"), *GATE, status=4)
    assert named["benchmark"] is None and len(named["after"]) == 5
    assert f"the sides are different benchmarks: {scroll} before, and Feed_start after" in named["notes"]
    across = json.loads(perfctl("report", new, "--json").stdout)["across_runs"]
    assert {subject["subject"]: len(subject["recordings"]) for subject in across} == {
        scroll: 5, "Feed_search": 5, "Feed_start": 5}


def test_a_benchmark_that_stopped_midway_does_not_pass(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    for folder, count in (old, 5), (new, 3):
        benchmark(folder, "Feed_start", count=count)
        benchmark(folder, "Feed_scroll")
    said = ("the benchmark Feed_start may have crashed midway {}: "
            "it stops at 3 of the other side's 5 iterations")
    (problem,) = diff(old, new, *GATE, status=5)["problems"]
    assert (problem["code"], problem["message"]) == ("missing", said.format("after"))
    assert "crashed midway" in perfctl("diff", old, new).stdout
    assert diff(old, new, *GATE, "--allow", "missing")["outcome"] == "passed"
    assert diff(new, old, *GATE)["notes"] == [said.format("before")]


def test_a_benchmark_that_ran_twice_must_end_twice(tmp_path):
    old, new = benchmark(tmp_path / "old", "Feed_start"), benchmark(tmp_path / "new", "Feed_start")
    again = "Feed_start_iter00{0}_2026-01-31-03-00-0{0}.perfd"
    (problem,) = diff(old, runs(new, count=2, pattern=again), *GATE, status=5)["problems"]
    assert "only 1 of its 2 runs reached 5 iterations" in problem["message"]
    assert diff(old, runs(new, pattern=again), *GATE)["outcome"] == "passed"


def test_a_stray_recording_among_macrobenchmarks_traces_is_left_out(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    for folder in (old, new):
        benchmark(folder, "Feed_start")
    for folder in (old, new):
        runs(folder, count=1, pattern="stray.perfd")
        result = diff(old, new, *GATE)
        assert result["benchmark"] == "Feed_start" and "stray.perfd" in result["notes"][0]


def test_a_benchmark_may_have_over_a_thousand_iterations(tmp_path):
    for number in (999, 1000):
        runs(tmp_path, count=1, pattern=f"Feed_start_iter{number}_2026.perfd")
    (across,) = json.loads(perfctl("report", tmp_path, "--json").stdout)["across_runs"]
    assert (across["subject"], len(across["recordings"])) == ("Feed_start", 2)


def test_deeply_nested_sections_cost_no_more_memory_than_as_many_in_a_row(tmp_path):
    peaks = []
    for depth in (1, 500):
        schedule = Schedule("markers")
        main = schedule.thread("feed", 100)
        for number, letters in enumerate(itertools.product("KLMNOPQRST", repeat=4)):
            start, level = number // depth * 2 * depth, number % depth
            schedule.slice(main, "".join(letters), (1 + start + level) / 10, (start + 2 * depth - level) / 10)
        schedule.write(tmp_path / "x.perfd", LENGTH_MS)
        child = subprocess.Popen([PERFCTL, "diff", tmp_path / "x.perfd", tmp_path / "x.perfd"],
                                 stdout=subprocess.DEVNULL)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        assert child.returncode == 0
        peaks.append(usage.ru_maxrss)
    assert peaks[1] < 1.5 * peaks[0]


def test_markdown_keeps_names_as_text(tmp_path):
    name = "@team|`x`<b>[a](b)"
    printed = perfctl("diff", runs(tmp_path / "a", name=name), runs(tmp_path / "b", name=name, sleep=12),
                      *GATE,
                      "--markdown", status=4).stdout
    assert printed.startswith(f"### Performance: regressed\n\nREGRESSION: section `` {name} `` (sum) went")
    assert f"- Why: section `` {name} `` (sum) +" in printed
    assert "@team" not in re.sub("`` .*? ``", "", printed)
    lines = [line for line in printed.splitlines() if line.startswith("|")]
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in lines} == {8}
    assert "not both" in refusal("diff", tmp_path / "a", tmp_path / "b", "--markdown", status=2)[1]


def test_a_report_of_a_folder_has_each_runs_figures_and_their_median(tmp_path):
    for number, sleep in enumerate((10, 40, 20)):
        feed(lambda: 1, sleep=sleep, calls=number).write(tmp_path / f"{number}.perfd")
    (across,) = json.loads(perfctl("report", tmp_path, "--json").stdout)["across_runs"]
    median = rows(across, "sections")["loadFeed", "median"]
    assert median["each"] == pytest.approx([12.01 * MS, 42.01 * MS, 22.01 * MS])
    assert [median[key] for key in ("median", "least", "most")] == [median["each"][i] for i in (2, 0, 1)]
    assert rows(across, "binder")["all calls", "count"]["each"] == [0, 1, 2]
    calls = rows(across, "binder")["all calls", "count"]
    assert [calls[key] for key in ("runs", "least", "median", "most")] == [3, 0, 1, 2]
    assert rows(across, "binder")["all calls", "median"]["each"] == [None, MS, MS]
    assert re.search(r"loadFeed \(median\) +12.0 ms, 42.0 ms, 22.0 ms", perfctl("report", tmp_path).stdout)


@pytest.mark.skipif(not REAL.exists(), reason=f"{REAL} is absent")
@pytest.mark.parametrize("app, cause", [
    ("app_startup", "+2.59 s: ImageLoader.init sleeps 1.20 s, new"),
    ("binder_spam", "+808 ms: checkNetwork waits for system_server 484 ms, new")])
def test_one_real_run_a_side_names_the_planted_cause_and_proves_nothing(app, cause):
    pair = REAL / f"{app}_after.pftrace", REAL / f"{app}_before.pftrace"
    summary = diff(*pair)["summary"]
    assert summary.startswith("seen, but so few runs cannot prove") and summary.endswith(cause)
    judged = diff(*pair, *GATE, status=5)
    assert cause in judged["why"][0]["text"] and judged["problems"][0]["code"] == "few_runs"
