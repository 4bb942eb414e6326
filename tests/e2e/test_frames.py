"""Frames and start-up, in `report` and `explain`."""
import csv
import json
import zipfile

import pytest

from support.paths import ROOT
from support.perfctl import perfctl, report
from support.recordings import MS, START_NS, Thread
from support.schedules import Schedule, chain, explain, faults
from support.traces import line, switch, write_trace

SCROLL = ROOT.parent / "shared/data/ftrace/phone_scroll.txt.gz"
FLUTTER = SCROLL.with_name("phone_flutter.html.zip")
needs_scroll = pytest.mark.skipif(not SCROLL.exists(), reason=f"{SCROLL} is absent")


class App(Schedule):
    def __init__(self, born=None, **options):
        super().__init__(**options)
        self.main = self.thread("feed", 100, process="com.example.feed", born=born)
        self.renderer = self.thread("RenderThread", 100, 101, "com.example.feed", born=born)

    def frame(self, start, ui, draw=0):
        """The render thread starts 1 ms before the main one ends."""
        self.run(self.main, start, start + ui, stack="main bind")
        self.slice(self.main, f"Choreographer#doFrame {start}", start, start + ui)
        if draw:
            self.run(self.renderer, start + ui - 1, start + ui - 1 + draw, cpu=1, stack="loop upload")
            self.slice(self.renderer, f"DrawFrames {start}", start + ui - 1, start + ui - 1 + draw)

    def tick(self, start, ms, *inside, thread=None):
        """A doFrame, with each of the named slices inside the one before."""
        names = ("Choreographer#doFrame", *inside)
        for depth, name in enumerate(names):
            self.slice(thread or self.main, name, start + depth / 100, start + ms - depth / 100)

    def swaps(self, ends):
        for end in ends:
            self.run(self.renderer, end - 1, end, cpu=1)
            self.slice(self.renderer, "eglSwapBuffers", end - 1, end)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x.perfd"


def test_percentiles_and_the_count_over_the_budget(path):
    app = App()
    for number in range(1, 101):
        app.frame(200 * number, ui=number)
    frames = report(app.write(path))["frames"]
    assert [frames[key] for key in ("count", "p50_ns", "p90_ns", "p99_ns", "over_budget", "budget_from")] == [
        100, 50 * MS, 90 * MS, 99 * MS, 84, "assumed"]
    assert [item["wall_ns"] for item in frames["items"]] == [ms * MS for ms in range(100, 0, -1)]
    assert report(path, "--frame-budget", "90ms")["frames"]["over_budget"] == 10
    text = perfctl("report", path).stdout
    assert "84 of 100 frames over the 16.7 ms budget (p50 50.0 ms, p90 90.0 ms, p99 99.0 ms)" in text
    assert "not proof of a dropped frame" in text and "not proof" in perfctl("explain", path).stdout


def test_frames_are_listed_and_exported_and_slices_have_percentiles(path):
    app = App()
    for number in range(1, 21):
        app.tick(100 * number, number, "draw")
    listed = perfctl("report", app.write(path), "--section", "frames", "--limit", "3").stdout
    assert [row.split()[:3] for row in listed.splitlines() if row.endswith("feed (100)")] == [
        ["2.000s", "20.0", "ms"], ["1.900s", "19.0", "ms"], ["1.800s", "18.0", "ms"]]
    assert "(17 more" in listed and "Budget" not in perfctl("report", path).stdout
    first = report(path)["markers"]["slices"][0]
    assert [first[f"p{percent}_ns"] / MS for percent in (50, 90, 95, 99)] == [10, 18, 19, 20]
    exported = csv.DictReader(perfctl("export", path, "--format", "csv").stdout.splitlines())
    assert [(row["name"], row["wall_ns"], row["over_budget"]) for row in exported
            if row["kind"] == "frame"] == [
        ("choreographer", str(ms * MS), str(int(ms > 16))) for ms in range(1, 21)]


def test_a_frame_is_explained_by_the_thread_that_ended_it_and_not_again_as_a_message(path):
    app = App()
    for start, ui, draw in ((100, 3, 40), (200, 3, 40), (300, 50, 2), (400, 3, 3)):
        app.frame(start, ui, draw)
        app.turn(app.main, start - 1, start + ui + 1)
    item = report(app.write(path))["frames"]["items"][1]
    assert (item["wall_ns"], item["ui_ns"], item["ui_cpu_ns"]) == (42 * MS, 3 * MS, 3 * MS)
    assert [(f["kind"], f["count"], f["ns"], f["text"]) for f in explain(path)["findings"]] == [
        ("frame", 2, 80 * MS, "RenderThread running in upload on cpu1"),
        ("frame", 1, 49 * MS, "main thread running in bind on cpu0")]


def test_the_budget_follows_the_displays_rate(path):
    app = App()
    app.vsync(0, 1000, 8)
    app.vsync(1000, 1400, 16)
    for start in (500, 1200):
        app.frame(start, ui=12)
    frames = report(app.write(path))["frames"]
    assert (frames["budget_ns"], frames["budget_from"]) == (8 * MS, "vsync")
    assert [(item["budget_ns"], item["over_budget"]) for item in frames["items"]] == [
        (8 * MS, True), (16 * MS, False)]


def test_a_game_at_half_the_displays_rate_is_late_only_when_it_misses_a_vsync(path):
    game = App()
    game.vsync(0, 1000, 10)
    game.swaps([20, 41, 60, 82, 100, 130, 150, 170])
    game.slice(game.renderer, "Choreographer#doFrame", 200, 300)
    frames = report(game.write(path))["frames"]
    assert (frames["count"], frames["over_budget"], frames["items"][0]["wall_ns"]) == (7, 1, 30 * MS)
    assert report(path, "--frame-slice", "Choreographer#doFrame")["frames"]["p50_ns"] == 100 * MS


@pytest.mark.parametrize("between, count, pauses", [("nothing", 3, 1), ("work", 4, 0), ("a gap", 3, 0)])
def test_a_long_time_between_swaps_is_a_frame_only_if_it_is_known_to_be_work(path, between, count, pauses):
    game = App()
    game.swaps([20, 36, 52, 1000, 1016])
    if between == "work":
        game.run(game.main, 60, 990)
    if between == "a gap":
        game.gap(100, 900, "markers")
    frames = report(game.write(path))["frames"]
    assert (frames["count"], frames["pauses"]) == (count, pauses)


def groups(frames):
    return [(group["pid"], group["kind"], group["count"], group["p50_ns"] / MS) for group in frames["groups"]]


@pytest.mark.parametrize("inside", [(), ("animation",), ("traversal",), ("traversal", "draw")])
def test_a_do_frame_that_drew_nothing_is_no_frame(path, inside):
    app = App()
    app.frame(10, ui=5, draw=4)
    for start in (30, 50, 70):
        app.tick(start, 1, *inside)
    frames = report(app.write(path))["frames"]
    assert (frames["count"], frames["p50_ns"], frames["undrawn"], frames["inferred"]) == (1, 8 * MS, 3, False)
    assert "3 doFrame slices that drew nothing" in perfctl("report", path).stdout


@pytest.mark.parametrize("draw", ["draw", "draw-VRI[MainActivity]"])
@pytest.mark.parametrize("accelerated_too", [False, True])
def test_a_window_that_is_drawn_in_software_has_frames(path, draw, accelerated_too):
    app = App()
    app.frame(10, ui=5, draw=4 * accelerated_too)
    app.tick(30, 9, "traversal", draw, *["queueBuffer"] * accelerated_too)
    frames = report(app.write(path))["frames"]
    assert (frames["count"], frames["max_ns"], frames["inferred"]) == (1 + accelerated_too, 9 * MS, False)


def test_a_second_ui_thread_has_the_draw_frames_that_it_started(path):
    app = App()
    app.tick(10, 20, "animation")
    app.tick(12, 4, "traversal", "draw", thread=app.thread("splash", 100, 102))
    app.slice(app.renderer, "DrawFrame", 15, 19)
    [item] = report(app.write(path))["frames"]["items"]
    assert (item["tid"], item["wall_ns"]) == (102, 7 * MS)


def test_frames_are_inferred_where_no_drawing_was_recorded(path):
    app = App()
    app.tick(10, 3)
    app.tick(30, 40, "traversal")
    app.tick(90, 1, "animation")
    result = explain(app.write(path))
    assert [result["frames"][key] for key in ("count", "inferred", "undrawn")] == [2, True, 1]
    assert result["spans"][0]["inferred"] and "drew is inferred" in perfctl("report", path).stdout
    named = report(path, "--frame-slice", "Choreographer#doFrame")["frames"]
    assert (named["count"], named["inferred"], named["undrawn"]) == (3, False, 0)


def test_a_game_that_was_traced_without_its_swaps_says_what_is_missing(path):
    game = App()
    game.tick(10, 1, "animation")
    frames = report(game.write(path))["frames"]
    assert (frames["count"], frames["p50_ns"], frames["groups"], frames["undrawn"]) == (0, None, [], 1)
    assert all("category gfx" in perfctl(command, path).stdout for command in ("report", "explain"))


@pytest.mark.parametrize("inside", [(), ("animation",)])
def test_a_games_frames_are_its_swaps_and_not_its_ticks(path, inside):
    game = App()
    game.swaps(range(33, 1000, 33))
    for start in range(0, 1000, 16):
        game.tick(start, 1, *inside)
    frames = report(game.write(path))["frames"]
    assert groups(frames) == [(100, "swap", 29, 33)] and frames["over_budget"] == 0


@pytest.mark.parametrize("with_turns", [False, True])
@pytest.mark.parametrize("pid", [100, 200], ids=["beside frames", "in a process that never draws"])
def test_a_slow_do_frame_that_drew_nothing_is_a_slow_slice(path, with_turns, pid):
    app = App()
    app.frame(10, ui=5, draw=4)
    thread = app.main if pid == 100 else app.thread("other", pid)
    app.tick(100, 80, "animation", thread=thread)
    app.run(thread, 100, 180, stack="main animate")
    if with_turns:
        app.turn(thread, 99, 181)
    assert [(f["kind"], f["function"], f["ns"]) for f in explain(app.write(path))["findings"]] == [
        ("slice", "animate", 80 * MS)]


def app_beside(name, frames, first_slice=None, phase="animation"):
    """An app with 10 frames of 5 ms, and another process with frames of 15 ms."""
    system = App()
    other = system.thread(name[-15:], 200, process=name)
    if first_slice:
        system.slice(system.main, first_slice, 1, 2)
    for start in range(10, 210, 20):
        system.tick(start, 5, phase, "draw")
    for start in range(10, 10 + 20 * frames, 20):
        system.tick(start, 15, "traversal", "draw", thread=other)
    return system


@pytest.mark.parametrize("scene, pid", [
    (("com.example.other", 20), 200), (("com.android.systemui", 20), 100),
    (("com.example.launcher", 50, "activityStart"), 100),
    (("com.example.wallpaper", 20, None, "input"), 100)])
def test_the_figures_at_the_top_are_of_the_app_that_the_recording_is_about(path, scene, pid):
    frames = report(app_beside(*scene).write(path))["frames"]
    assert sorted(groups(frames)) == [(100, "choreographer", 10, 5), (200, "choreographer", scene[1], 15)]
    assert frames["pid"] == pid and frames["groups"][0].items() <= frames.items()
    assert (frames["from"], frames["app_missed"], frames["dropped"]) == ("slices", None, None)
    assert len(frames["items"]) == 10 + scene[1] and frames["items"][0]["jank"] == []
    assert explain(path)["frames"] == frames
    assert report(path, "-p", str(300 - pid))["frames"]["pid"] == 300 - pid


def test_diff_compares_each_kind_of_frame_with_its_like(tmp_path):
    def write(name, swaps, drawn):
        game = App()
        game.swaps(range(33, 33 * swaps + 34, 33))
        for start in range(0, 20 * drawn, 20):
            game.tick(start, 4, "traversal", "draw")
        return game.write(tmp_path / name, end=1000)
    rows = json.loads(perfctl("diff", write("a", 20, 5), write("b", 5, 20), "--json").stdout)["frames"]
    assert {row["name"]: (row["before"], row["after"]) for row in rows if "p50" in row["name"]} == {
        "p50": (33 * MS, 33 * MS), "p50, choreographer": (4 * MS, 4 * MS)}


def test_an_unknown_process_is_null(tmp_path):
    lost, other = Thread("worker", 0, 7), Thread("other", 0, 8)
    trace = write_trace(tmp_path / "x.txt", [line(0, other, switch(other, "S", lost)),
                                             line(900, lost, switch(lost, "S", other))])
    [span] = explain(trace, "--span", "-t", "7")["spans"]
    for thread in (span, span["parts"][0], *report(trace, "-t", "7")["scheduler"]["threads"]):
        assert (thread["pid"], thread["process"], thread["tid"]) == (None, None, 7)


def launched(**options):
    app = App(born=30, **options)
    app.row("", 10, "launch", 0, 520, 530, "COLD", cpu=None)
    app.run(app.main, 30, 80, stack="main attach")
    app.run(app.main, 80, 380, stack="main openDatabase")
    app.slice(app.main, "bindApplication", 80, 380)
    app.run(app.main, 390, 450, stack="main inflate")
    app.slice(app.main, "activityStart", 390, 440)
    app.slice(app.main, "activityResume", 440, 450)
    app.frame(450, ui=41, draw=30)
    app.frame(600, ui=3, draw=3)
    return app


def test_a_start_up_runs_from_birth_to_the_first_frame_in_phases(path):
    startup = report(launched().write(path))["startup"]
    assert (startup["start_ns"], startup["wall_ns"], startup["am_total_ns"]) == (
        START_NS + 30 * MS, 490 * MS, 520 * MS)
    assert [(phase["name"], phase["wall_ns"] / MS) for phase in startup["phases"]] == [
        ("process start", 50), ("bindApplication", 300), ("after bindApplication", 10), ("activityStart", 50),
        ("activityResume", 10), ("first frame", 70)]
    sentence = "started in 490 ms, from its process's start to its first frame; am start -W said 520 ms, COLD"
    assert sentence in perfctl("report", path).stdout
    assert report(path, "--to", "100ms")["startup"] == startup
    result = explain(path)
    assert result["headlines"][0] == f"com.example.feed {sentence}"
    assert [(f["kind"], f["function"]) for f in result["findings"]][:2] == [
        ("startup", "openDatabase"), ("startup", "inflate")]
    assert {finding["kind"] for finding in result["findings"]} == {"startup"}


def test_a_birth_that_two_recorders_timed_apart_is_one_threads(path):
    app = launched()
    app.row("", 55, "thread", 100, 100, 0, START_NS + 55 * MS, 50, cpu=None)
    app.steps.append((999, lambda: setattr(app.stream.payload.threads[0], "born_ns", START_NS + 54 * MS)))
    result = explain(app.write(path))
    assert result["findings"][0]["function"] == "openDatabase"
    assert (result["startup"]["wall_ns"], len(result["startup"]["phases"])) == (490 * MS, 6)


@pytest.mark.parametrize("rest, is_start_up", [(10, True), (9000, False)])
def test_a_process_that_opens_an_activity_much_later_was_not_slow_to_start(path, rest, is_start_up):
    app = App(born=30)
    for name, start in (("bindApplication", 30), ("activityStart", 40 + rest)):
        app.run(app.main, start, start + 10)
        app.slice(app.main, name, start, start + 10)
    app.frame(50 + rest, ui=3, draw=3)
    result = explain(app.write(path))
    assert ("startup" in result, faults(result)) == (is_start_up, [])


def test_without_markers_a_start_up_ends_where_am_says_and_is_marked_so(path):
    result = explain(launched(sources="stacks scheduler").write(path))
    assert (result["startup"]["ends_at"], result["startup"]["wall_ns"]) == ("am", 500 * MS)
    assert "no frame was recorded" in result["headlines"][0] and result["spans"][0]["inferred"]
    assert result["findings"][0]["function"] == "openDatabase"


@needs_scroll
def test_a_phones_scroll_has_the_frames_that_its_lines_have():
    frames = report(SCROLL)["frames"]
    launcher = [item for item in frames["items"] if item["pid"] == 3553]
    longest = max(launcher, key=lambda item: item["ui_ns"])
    assert len(launcher) == 110 and 11.0 * MS < frames["budget_ns"] < 11.2 * MS
    assert (longest["start_ns"], longest["ui_ns"], longest["ui_cpu_ns"]) == (
        41288_767925_000, 7_632_000, 2_504_000)
    assert {item["kind"] for item in frames["items"] if item["pid"] == 3346} == {"swap"}
    assert [group[:3] for group in groups(frames)] == [
        (3553, "choreographer", 110), (3346, "swap", 63), (3243, "choreographer", 1)]
    assert (frames["pid"], frames["count"]) == (3553, 110)


@pytest.mark.skipif(not FLUTTER.exists(), reason=f"{FLUTTER} is absent")
def test_a_flutter_apps_frames_are_its_swaps(tmp_path):
    with zipfile.ZipFile(FLUTTER) as archive:
        frames = report(archive.extract(archive.namelist()[0], tmp_path), "--section", "frames")["frames"]
    assert (frames["pid"], frames["count"], round(frames["p50_ns"] / MS, 1)) == (1259, 247, 16.7)


@needs_scroll
def test_a_phones_scroll_is_explained():
    first = explain(SCROLL)["findings"][0]
    assert (first["count"], first["cause"], first["parts"][0]["tid"]) == (15, "running", 3690)
    assert "on a little core for 94% of its time, and in the good ones for 6%" in first["contrast"]
    first, second = explain(SCROLL, "-p", "3346")["findings"][:2]
    assert [(part["kind"], part["thread"]) for part in chain(first)] == [
        ("blocked", "UnityGfxDeviceW"), ("running", "Loading.AsyncRe")]
    assert chain(second)[1]["thread"] == "UnityMain"


def test_a_section_that_is_left_open_hides_no_later_frame_and_is_no_hang(path):
    app = App()
    app.frame(10, ui=5)
    app.row("markers", 12, "slice_begin", 100, 100, "never ended")
    app.frame(100, ui=40)
    app.frame(200, ui=5)
    result = explain(app.write(path, end=3000))
    assert result["frames"]["count"] == 2
    assert [(f["kind"], f["ns"]) for f in result["findings"]] == [("frame", 40 * MS)]


def test_a_frame_that_never_ends_is_a_finding(path):
    app = App(sources="stacks markers scheduler")
    app.frame(10, ui=5)
    app.row("markers", 100, "slice_begin", 100, 100, "Choreographer#doFrame 2")
    app.run(app.main, 100, 102)
    [finding] = explain(app.write(path, end=5000))["findings"]
    assert finding["ns"] > 4800 * MS and "unfinished slice 'Choreographer#doFrame 2'" in finding["evidence"]


def test_without_the_looper_source_samples_show_a_stall_between_frames(path):
    app = App(sources="stacks markers")
    for start in range(10, 200, 10):
        app.frame(start, ui=9)
    assert "\nNothing is slow in what was recorded.\n" in perfctl("explain", app.write(path)).stdout
    app = App(sources="stacks markers")
    app.frame(10, ui=5)
    app.run(app.main, 100, 600, stack="main parse")
    app.run(app.thread("worker", 100, 102), 100, 900, cpu=1, stack="work decode")
    result = explain(app.write(path))
    assert [(f["kind"], f["function"]) for f in result["findings"]] == [("busy", "parse")]
    assert result["headlines"][1].startswith("1 of 1 busy spell over 16.7 ms, apart from the above")
