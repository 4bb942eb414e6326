"""Frames from Android's frame timeline, in every command that shows frames."""
import json
import random
from collections import Counter

import pytest

from support.frame_timeline import APP, DROPPED, EXPIRED, JANK, MS, SURFACEFLINGER, FrameTrace, at
from support.paths import ROOT
from support.perfctl import gate, perfctl, refusal, report
from support.perfetto import service
from support.schedules import explain, faults

REAL = ROOT.parent / "shared/data/perfetto"
needs_real_traces = pytest.mark.skipif(not REAL.exists(), reason=f"{REAL} is absent")
MISSED = "app_deadline_missed"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x.pftrace"


@pytest.fixture
def trace():
    return FrameTrace()


def pick(row, *keys):
    return tuple(row[key] for key in keys)


def by_vsync(path, *flags):
    return {item["vsync_id"]: item for item in report(path, *flags)["frames"]["items"]}


def slow_spans(path, *flags):
    return sorted((span["kind"], (span["start_ns"] - at(0)) / MS, span["wall_ns"] / MS)
                  for span in explain(path, *flags)["spans"] if span["slow"])


def test_a_frame_has_the_timelines_times_and_the_slices_of_its_vsync_id(trace, path):
    trace.frame(1, 0, 6)
    trace.work(1, 0, ui=3)
    trace.frame(2, 104, 130, MISSED, due=100)
    trace.work(2, 104, ui=20, draw=5)
    trace.work(2, 104, ui=9, pid=300)
    trace.frame(3, 200, 210, "dropped", present=DROPPED)
    frames = report(trace.write(path), "-p", str(APP))["frames"]
    assert pick(frames, "from", "pid", "count", "p50_ns", "app_missed", "late", "dropped") == (
        "frame_timeline", APP, 3, 10 * MS, 1, 1, 1)
    assert pick(frames, "budget_ns", "budget_from", "overrun_p50_ns", "overrun_p99_ns") == (
        16 * MS, "frame_timeline", -6 * MS, 14 * MS)
    late, dropped, quick = frames["items"]
    assert pick(late, "start_ns", "wall_ns", "expected_start_ns", "deadline_ns", "overrun_ns") == (
        at(104), 26 * MS, at(100), at(116), 14 * MS)
    assert pick(late, "ui_ns", "render_ns") == (20 * MS, 5 * MS)
    assert [pick(item, "present", "jank", "over_budget") for item in (late, dropped, quick)] == [
        ("late", [MISSED], True), ("dropped", ["dropped"], False), ("on_time", [], False)]
    assert pick(dropped, "ui_ns", "render_ns") == (None, None)
    text = perfctl("report", path, "-p", str(APP)).stdout
    assert "1 of 3 frames missed the app's deadline (p50 10.0 ms, p90 26.0 ms, p99 26.0 ms)" in text
    assert "ms); 1 dropped" in text
    assert "26.0 ms   14.0 ms  late   app_deadline_missed" in text and "inference" not in text


def test_each_kind_of_jank_has_its_name_and_only_the_apps_are_explained(trace, path):
    for number, kind in enumerate(JANK, 1):
        trace.frame(number, 100 * number, 100 * number + 30, kind)
        trace.work(number, 100 * number, ui=10 if kind in ("unknown", "other", "dropped") else 28)
    items = by_vsync(trace.write(path))
    assert [items[number]["jank"] for number in sorted(items)] == [[kind] for kind in JANK]
    frames = report(path)["frames"]
    assert frames["jank"] == dict.fromkeys(JANK, 1) and frames["app_missed"] == 1
    assert frames["causes"] == {"app": 2, "surfaceflinger": 3, "surfaceflinger_gpu": 1, "display": 3,
                                "buffer_stuffing": 1, "unknown": 2}
    assert slow_spans(path) == [("frame", 600, 29), ("frame", 1200, 29)]


@pytest.mark.parametrize("flags", [(), ("--frames",), ("--frame-budget", "5ms")])
def test_the_app_is_not_blamed_for_what_others_delayed(trace, path, flags):
    for number, kind in enumerate(("buffer_stuffing", "display_hal", "sf_cpu_deadline_missed"), 1):
        trace.frame(number, 100 * number, 100 * number + 40, kind)
        trace.work(number, 100 * number, ui=38)
    assert [(finding["cause"], finding["count"], finding["ns"])
            for finding in faults(explain(trace.write(path), *flags))] == [
        ("surfaceflinger", 1, 0), ("display", 1, 0), ("buffer_stuffing", 1, 0)]
    text = perfctl("explain", path, *flags).stdout
    assert "1 from SurfaceFlinger, 1 from the display, 1 from buffer stuffing" in text
    assert "Nothing is slow" not in text


def test_a_frame_that_was_late_on_the_gpu_is_told_from_one_that_the_threads_made_late(trace, path):
    trace.frame(1, 0, 40, MISSED)
    trace.work(1, 0, ui=3)
    trace.frame(2, 100, 118, MISSED)
    trace.work(2, 100, ui=14)
    assert [by_vsync(trace.write(path))[vsync]["cause"] for vsync in (1, 2)] == ["app_gpu", "app"]
    assert report(path)["frames"]["app_missed"] == 2
    assert slow_spans(path) == [("frame", 100, 15)]


def test_the_main_thread_stands_in_only_for_drawing_in_a_process_without_slices(trace, path):
    trace.frame(1, 0, 40, MISSED)
    trace.frame(2, 100, 140, MISSED, pid=300, buffer=False)
    trace.frame(3, 200, 240, MISSED, pid=400)
    trace.frame(4, 300, 305, pid=400)
    trace.work(4, 300, ui=3, pid=400)
    found = explain(trace.write(path))
    assert [pick(span, "tid", "inferred") for span in found["spans"] if span["slow"]] == [(APP, True)]
    assert "Not explained: 2 late frames that no slice ties to a thread." in found["notes"]


def test_a_dropped_frame_is_slow_only_if_its_threads_were(trace, path):
    for vsync, ui in ((1, 3), (2, 30)):
        trace.frame(vsync, 100 * vsync, 100 * vsync + 50, present=DROPPED)
        trace.work(vsync, 100 * vsync, ui)
    assert slow_spans(trace.write(path)) == [("frame", 200, 31)]


def test_a_frame_that_began_late_is_explained_from_when_it_was_due_and_no_time_counts_twice(trace, path):
    trace.slice("loadFeed", 95, 159)
    trace.frame(1, 160, 191, MISSED, due=100)
    trace.work(1, 160, ui=30)
    trace.frame(2, 192, 197, MISSED, due=170)
    trace.work(2, 192, ui=4)
    assert slow_spans(trace.write(path)) == [("frame", 100, 91), ("frame", 190, 7)]


@pytest.mark.parametrize("vsync", [7, 9])
def test_a_resynced_frame_is_joined_by_either_id(trace, path, vsync):
    trace.slice("Choreographer#doFrame 7", 0, 30)
    trace.slice("Choreographer#doFrame - resynced to 9 in 12.5ms", 1, 29)
    trace.slice(f"DrawFrames {vsync}", 28, 33, tid=APP + 1)
    trace.frame(vsync, 0, 34, MISSED)
    frames = report(trace.write(path))["frames"]
    assert [pick(item, "ui_ns", "render_ns") for item in frames["items"]] == [(30 * MS, 5 * MS)]
    assert pick(frames, "not_in_timeline", "undrawn") == (0, 0)


def test_layers_of_one_vsync_are_one_frame_with_the_jank_of_all(trace, path):
    trace.frame(1, 0, 25, MISSED, layer="TX - PopupWindow:1#9")
    trace.frame(1, 0, 8, "buffer_stuffing")
    trace.frame(1, 0, 5, layer="TX - Toast#3")
    trace.frame(1, 0, 4, pid=300)
    frames = report(trace.write(path), "-p", str(APP))["frames"]
    assert [pick(item, "wall_ns", "layers", "layer", "jank", "present") for item in frames["items"]] == [
        (25 * MS, 3, "TX - PopupWindow:1#9", [MISSED, "buffer_stuffing"], "late")]


def test_a_made_up_start_or_a_lost_end_is_no_frame_time(trace, path):
    trace.frame(1, 298, 300, MISSED, prediction=EXPIRED)
    trace.work(1, 0, ui=298)
    trace.frame(2, 698, 700, MISSED, prediction=EXPIRED)
    trace.frame(3, 800, None)
    trace.frame(4, 900, 850)
    frames = report(trace.write(path))["frames"]
    assert pick(frames, "count", "app_missed", "p50_ns", "overrun_p50_ns") == (4, 2, 300 * MS, None)
    assert [item["wall_ns"] for item in frames["items"]] == [300 * MS, None, None, None]
    assert "Not in the percentiles: 3 frames" in perfctl("report", path).stdout


def test_the_order_of_packets_does_not_matter_and_an_end_without_a_start_is_counted(trace, path):
    for vsync in range(1, 50):
        trace.frame(vsync, 20 * vsync, 20 * vsync + vsync)
    ordered = report(trace.write(path))["frames"]
    trace.row(4, None, 30, {})
    random.Random(1).shuffle(trace.packets)
    assert report(trace.write(path))["frames"] == ordered
    assert "1 record of the frame timeline had no usable start" in perfctl("report", path).stdout


def test_the_app_comes_before_what_only_moves_layers_and_the_display_is_shown_when_asked_for(trace, path):
    trace.frame(1, 0, 5)
    for vsync in range(2, 12):
        trace.frame(vsync, 20 * vsync, 20 * vsync + 1, pid=300, layer="TX - Task=1#2", buffer=False)
        trace.display_frame(vsync + 5000, 20 * vsync, 20 * vsync + 9, *["display_hal"] * (vsync == 5))
    assert [pick(group, "pid", "count") for group in report(trace.write(path))["frames"]["groups"]] == [
        (APP, 1), (300, 10)]
    display = report(path, "-p", str(SURFACEFLINGER))["frames"]
    assert pick(display, "kind", "count", "p50_ns", "jank") == ("display", 10, 9 * MS, {"display_hal": 1})


def test_a_launched_app_comes_first_and_a_home_screen_only_if_it_was_touched(trace, path):
    def order():
        return [group["pid"] for group in report(trace.write(path))["frames"]["groups"]]

    for pid, name, count in ((APP, "com.feed", 1), (300, "com.keyboard", 2), (400, "com.launcher3", 3)):
        trace.name(pid, name)
        for vsync in range(1, count + 1):
            trace.frame(vsync, 20 * vsync, 20 * vsync + 5, pid=pid)
    assert order() == [300, APP, 400]
    trace.work(1, 20, ui=3, pid=400)
    trace.slice("input", 20.5, 21, pid=400)
    assert order() == [400, 300, APP]
    trace.markers += [(at(1), 500, "S|500|launching: com.feed|0"),
                      (at(25), 500, "F|500|launching: com.feed|0")]
    assert order() == [APP, 400, 300]


def test_slices_stand_in_where_the_timeline_does_not_cover_a_process(trace, path):
    for vsync in (1, 2):
        trace.frame(vsync, 20 * vsync, 20 * vsync + 5)
        trace.work(vsync, 20 * vsync, ui=3)
    trace.work(3, 60, ui=3)
    for number in range(21):
        trace.slice("eglSwapBuffers", 16 * number, 16 * number + 1, pid=300, tid=305)
    trace.frame(1, 20, 25, pid=300)
    frames = report(trace.write(path))["frames"]
    assert [pick(group, "pid", "kind", "from", "count", "app_missed") for group in frames["groups"]] == [
        (300, "swap", "slices", 20, None), (300, "timeline", "frame_timeline", 1, 0),
        (APP, "timeline", "frame_timeline", 2, 0)]
    assert pick(frames, "from", "not_in_timeline") == ("slices", 1)
    assert "inferred from slices" in perfctl("report", path).stdout

    for vsync in range(4, 20):
        trace.work(vsync, 20 * vsync, ui=3)
    groups = report(trace.write(path), "-p", str(APP))["frames"]["groups"]
    assert [pick(group, "kind", "count") for group in groups] == [("choreographer", 17), ("timeline", 2)]


def test_filters_a_budget_and_a_named_slice_apply(trace, path):
    for vsync in range(10):
        trace.frame(vsync + 1, 100 * vsync, 100 * vsync + vsync + 1)
    assert sorted(by_vsync(trace.write(path), "--from", "200ms", "--to", "500ms")) == [3, 4, 5]
    given = report(path, "--frame-budget", "7ms")["frames"]
    assert pick(given, "over_budget", "budget_from") == (3, "given")
    trace.slice("tick", 0, 5)
    trace.slice("other", 0, 5, pid=300)
    named = report(trace.write(path), "--frame-slice", "tick")["frames"]
    assert pick(named, "from", "count") == ("slices", 1)
    assert "leaves out the 10" in refusal("explain", path, "--frames", "-p", "300")[1]


def test_diff_compares_timeline_frames_only_with_their_like(tmp_path):
    def runs(name, ms, with_timeline=True):
        (tmp_path / name).mkdir()
        for run in range(4):
            trace = FrameTrace()
            for vsync in range(1, 30):
                trace.work(vsync, 50 * vsync, ui=3)
                if with_timeline:
                    trace.frame(vsync, 50 * vsync, 50 * vsync + ms + run / 100)
            trace.write(tmp_path / name / f"{run}.pftrace")
        return tmp_path / name

    before, slower, inferred = runs("before", 6), runs("slower", 9), runs("inferred", 0, with_timeline=False)
    assert gate(before, slower) == ("regressed",)
    for pair in ((before, inferred), (inferred, before)):
        assert gate(*pair)[0] == "not_judged"
        found = json.loads(perfctl("diff", *pair, "--json").stdout)
        assert found["frames"] and all(row["change"] is None for row in found["frames"])
        assert any("not compared with each other" in note for note in found["notes"])


@needs_real_traces
def test_a_real_scroll_has_the_trace_processors_frames():
    scroll = REAL / "pixel_compose_scroll.pftrace"
    frames = report(scroll)["frames"]
    assert pick(frames, "from", "pid", "count", "app_missed") == ("frame_timeline", 9305, 739, 16)
    assert Counter(tuple(item["jank"]) for item in frames["items"] if item["pid"] == 9305) == {
        (): 678, (MISSED,): 11, ("buffer_stuffing",): 45, (MISSED, "buffer_stuffing"): 5}
    assert explain(scroll, "-p", "9305")["counts"]["frame"]["slow"] == 16


@needs_real_traces
@pytest.mark.parametrize("name, pid", [("pixel_warm_start", 7663), ("app_startup_before", 7244)])
def test_a_real_start_is_about_the_app_and_its_frames_have_their_slices(name, pid):
    frames = report(REAL / f"{name}.pftrace")["frames"]
    assert pick(frames, "from", "pid", "count") == ("frame_timeline", pid, 2)
    assert all(item["ui_ns"] and item["render_ns"] for item in frames["items"] if item["pid"] == pid)


def test_a_flame_graph_of_a_trace_without_samples_says_why_it_is_empty(trace, path):
    trace.frame(1, 0, 10)
    assert "has no samples, so this export is empty" in perfctl("export", trace.write(path)).stderr
    assert "empty" not in perfctl("export", path, "--format", "csv").stderr


def test_a_report_of_several_traces_gives_only_advice_that_works_on_them(trace, tmp_path):
    trace.frame(1, 0, 10)
    for model in ("oriole", "cheetah"):
        device = service({45: {2: f"google/{model}/{model}:13/TQ3A/1:user/release-keys"}})
        (tmp_path / f"{model}.pftrace").write_bytes(device + trace.bytes())
    text = " ".join(perfctl("report", tmp_path).stdout.split())
    assert "2 models of device" in text and "--model" not in text
    assert "10.0 ms, 10.0 ms" in text
    text = perfctl("report", tmp_path, "--section", "startup,frames").stdout
    assert text.count("0 of 1 frame") == 2 and "--section" not in text
