"""The pages of `visualize` and `diff`, in a real browser."""
import json
import os
import re
import subprocess

import pytest

from support.art_traces import APP, BIND, ENTER, EXIT, Record, art_trace
from support.browser import CONTROL, SHIFT, Browser
from support.frame_timeline import FrameTrace
from support.paths import PERFCTL, ROOT
from support.perfctl import perfctl, refusal, report
from support.protos import recording_pb2
from support.recordings import Frame, Stream, Thread, closing, opening, write_chunks, write_recording
from support.schedules import Schedule

SHARED = ROOT.parent / "shared" / "data"
HOSTILE = ["</script><img src=x onerror=alert(1)>", "<!--<script>{{script}}", "=1+1", "__proto__"]
# Of the timeline's canvas.
LABEL_WIDTH = 240


@pytest.fixture(scope="module")
def chromium():
    with Browser() as running:
        yield running


@pytest.fixture
def browser(chromium):
    """Whatever a test does, the page must log nothing and fetch nothing."""
    yield chromium
    assert (chromium.complaints, chromium.requests) == ([], [])


def visualize(recording, page, *flags):
    perfctl("visualize", recording, "--no-browser", "-o", page, *flags)
    return page


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """400 ms of an app: a message that computes, one that calls a server, and four frames of 5 ms."""
    schedule = Schedule()
    main = schedule.thread("app", 100)
    worker = schedule.thread("worker", 100, 101, "app")
    server = schedule.thread("binder:1", 200, 201, "system_server", target=False)
    schedule.run(worker, 0, 30, cpu=1, stack="start_thread compress")
    schedule.turn(main, 40, 161)
    schedule.run(main, 40, 161)
    schedule.sample(main, 40, 130, "main loop load_feed parse_json")
    schedule.sample(main, 130, 160, "main loop load_feed")

    schedule.turn(main, 200, 262)
    schedule.run(main, 200, 201.5, stack="main loop ask_server")
    schedule.call(main, server, 201.2, 260, taken=202)
    schedule.run(server, 202, 260.1, cpu=2)
    schedule.slice(server, "scanPackages", 203, 259)
    schedule.wait(main, 201.5, 260, "main loop ask_server ioctl", waker=server, cpu=2)
    schedule.run(main, 260, 262)
    for start in range(300, 380, 20):
        schedule.run(main, start, start + 5.5)
        schedule.sample(main, start, start + 5, "main loop draw")
        schedule.slice(main, "Choreographer#doFrame", start, start + 5.2)
    return schedule.write(tmp_path_factory.mktemp("page") / "app.perfd", end=399)


@pytest.fixture(scope="module")
def page(app):
    return visualize(app, app.with_suffix(".html"))


def boxes(browser):
    """The flame graph's names, by depth."""
    found = browser.run("[...document.querySelectorAll('.box')].map(box => [box.ariaLevel, box.ariaLabel])")
    return [[name for level, name in found if int(level) == depth]
            for depth in range(2, max(int(level) for level, _ in found) + 1)]


def table(browser, name=4, columns=(0, 2)):
    """The last table's rows by name: for a recording, self and total."""
    rows = browser.run("[...[...document.querySelectorAll('#tables tbody')].pop().rows]"
                       ".map(row => [...row.cells].map(cell => cell.textContent))")
    return {row[name]: tuple(row[column] for column in columns) for row in rows}


def chosen(browser):
    return " | ".join(browser.texts("#choice-text > *"))


def choose_measure(browser, label):
    browser.run(f"measure.value = {json.dumps(label)}; measure.dispatchEvent(new Event('change'))")


def canvas_x(browser, share):
    bounds = browser.bounds("canvas")
    return bounds["x"] + LABEL_WIDTH + share * (bounds["width"] - LABEL_WIDTH)


def find_row(browser, x, tip):
    """How far down the timeline the pointer is when its tip first has this text."""
    bounds = browser.bounds("canvas")
    y = browser.run(f"""{list(range(int(bounds["top"]), int(bounds["bottom"]), 8))}.find(clientY => {{
        timeline.firstElementChild.dispatchEvent(new PointerEvent('pointermove', {{clientX: {x}, clientY}}));
        return !tip.hidden && tip.textContent.includes({json.dumps(tip)}); }})""")
    assert y, f"nothing in the timeline is called {tip}"
    return y + 2


def test_a_click_on_a_slow_message_finds_its_function_in_the_flame_graph(browser, page):
    browser.open(page)
    assert {"compress", "parse_json", "draw"} <= set(table(browser))
    x = canvas_x(browser, 100 / 400)
    browser.drag(x, x, find_row(browser, x, "named from its stacks"))
    assert re.match(r"(load_feed|parse_json) \| 121 ms at 0\.040 s · on app 100", chosen(browser))
    assert boxes(browser) == [["main"], ["loop"], ["load_feed"], ["parse_json"]]
    assert table(browser)["load_feed"] == ("30.0 ms", "120 ms")
    assert browser.texts("#choice-states .legend span") == ["running 121 ms"]

    browser.click("#clear-choice")
    assert "compress" in table(browser)


def test_it_leads_with_the_verdict_and_explains_findings_which_lead_to_their_stacks(browser, app, page):
    browser.open(page)
    findings = json.loads(perfctl("explain", app, "--json").stdout)["findings"]
    assert browser.texts("#verdict-word") == ["Trusted"]
    assert browser.texts("#findings button > :nth-child(2)") == [finding["text"] for finding in findings]
    browser.click("#findings button", "system_server")
    assert browser.run("measure.value") == "Wall time"
    assert table(browser)["ioctl"] == ("58.5 ms", "58.5 ms")
    choose_measure(browser, "CPU time (cpu-clock)")
    assert "ioctl" not in table(browser)


def test_a_binder_call_brings_its_server_into_view(browser, page):
    browser.open(page)
    browser.click("#list-tabs button", "Binder")
    browser.click("#list button", "system_server")
    assert "served by binder:1 201 in system_server" in chosen(browser)
    find_row(browser, browser.bounds("canvas")["x"] + 100, "↳ binder:1")
    choose_measure(browser, "Slices, CPU time")
    assert table(browser) == {"scanPackages": ("56.0 ms", "56.0 ms")}


def test_a_dragged_range_redraws_the_rest_and_the_view_zooms_and_pans(browser, page):
    browser.open(page)
    y = browser.bounds("canvas")["top"] + 10

    def drag_across(start, end):
        browser.drag(canvas_x(browser, start), canvas_x(browser, end), y)
        return [round(float(time) * 100) * 10 for time in re.findall(r"[\d.]+", chosen(browser))[:2]]
    assert drag_across(0.7, 0.975) == [280, 390]
    assert set(table(browser)) == {"main", "loop", "draw"}
    browser.click("#per-frame")
    assert table(browser)["draw"] == ("5.00 ms", "5.00 ms")

    browser.mouse("Wheel", canvas_x(browser, 0), y, deltaX=0, deltaY=-100, modifiers=CONTROL)
    browser.settle()
    assert drag_across(0.2, 0.6) == [50, 150]
    browser.drag(canvas_x(browser, 0.6), canvas_x(browser, 0.2), y, modifiers=SHIFT)
    assert drag_across(0.2, 0.6) == [150, 250]


def test_search_inversion_and_sorting(browser, page):
    browser.open(page)
    assert list(table(browser))[0] == "parse_json"
    browser.click("th button", "Total")
    assert set(list(table(browser))[:2]) == {"main", "loop"}
    browser.click("th button", "Name")
    assert list(table(browser)) == sorted(table(browser))

    browser.click("#invert")
    assert boxes(browser)[0][0] == "parse_json" and boxes(browser)[1][0] == "load_feed"
    browser.press("/", *"LOAD_")
    assert browser.texts("#matched") == [f"{100 * 120 / 171:.1f}% matches"]
    assert set(browser.texts(".match")) == set(table(browser)) == {"load_feed"}


def test_the_keyboard_alone_reaches_a_message_and_zooms_the_flame_graph(browser, page):
    browser.open(page)

    def press_until(keys, condition):
        for _ in range(30):
            browser.press(*keys)
            if browser.run(condition):
                return
        raise AssertionError(condition)
    press_until(["Tab"], "document.activeElement === timeline")
    press_until(["Escape", "ArrowDown", "n"], "choice.textContent.includes('named from its stacks')")
    browser.press("n")
    assert "62.0 ms at 0.200 s" in chosen(browser)
    browser.press("Escape")
    press_until(["Tab"], "document.activeElement === flame")
    browser.press("ArrowDown", "ArrowRight", "Enter")
    assert boxes(browser) == [["start_thread"], ["compress"]]
    browser.press("Escape")
    assert boxes(browser)[0] == ["main", "start_thread"]


def test_it_follows_the_systems_theme_and_its_button(browser, page):
    def brightness():
        """Of the page, and of the canvas."""
        page_colour = browser.run("getComputedStyle(document.body).backgroundColor")
        return int(page_colour.split(",")[1]), browser.run(
            "(copy => (copy.drawImage(timeline.firstElementChild, 0, 0), copy.getImageData(0, 0, 1, 1)))"
            "(new OffscreenCanvas(1, 1).getContext('2d')).data[1]")
    browser.open(page, dark=True)
    assert max(brightness()) < 50
    browser.click("#theme")
    assert min(brightness()) > 200


def test_filters_and_a_given_count_of_frames_apply(browser, app, tmp_path):
    browser.open(visualize(app, tmp_path / "worker.html", "--thread", "worker", "--frames", "10"))
    assert table(browser) == {"compress": ("3.00 ms", "3.00 ms"), "start_thread": ("0", "3.00 ms")}
    browser.open(visualize(app, tmp_path / "late.html", "--from", "190ms", "--time", "wall"))
    assert list(table(browser))[:2] == ["ioctl", "draw"] and "parse_json" not in table(browser)


def test_the_frame_timeline_says_which_frames_are_late_and_why(browser, tmp_path):
    trace = FrameTrace()
    trace.frame(1, 0, 40, "buffer_stuffing")
    trace.work(1, 0, ui=38)
    trace.frame(2, 120, 125, "app_deadline_missed", due=100)
    trace.work(2, 120, ui=3)
    browser.open(visualize(trace.write(tmp_path / "x.pftrace"), tmp_path / "x.html"))
    browser.click("#list-tabs button", "Frames")
    assert ["5.00 ms" in text for text in browser.texts("#list button")] == [True, False]
    browser.click("#list button", "40.0 ms")
    assert "shown late, 24.0 ms past its deadline, with jank from buffer stuffing" in chosen(browser)


def test_losses_cut_stacks_and_recursion_are_shown_as_report_has_them(browser, tmp_path):
    stream = (Stream().add("main walk walk walk", 60)
              .add("walk leaf", 40, end=recording_pb2.STACK_END_TOO_DEEP)
              .lose(recording_pb2.LOSS_CAUSE_RING_FULL, 50))
    recording = write_recording(tmp_path / "lossy.perfd", stream)
    browser.open(visualize(recording, tmp_path / "lossy.html"))
    assert browser.texts("#verdict-word") == ["Not trusted"]
    assert browser.texts("#problems li") == report(recording)["quality"]["problems"]
    assert boxes(browser)[0] == ["main", "[truncated]"] and table(browser)["walk"] == ("60.0 ms", "100 ms")


def test_callees_too_narrow_to_see_are_not_taken_for_self_time(browser, tmp_path):
    stream = Stream().add("main", 1000)
    for number in range(500):
        stream.add(f"main small{number}")
    browser.open(visualize(write_recording(tmp_path / "flat.perfd", stream), tmp_path / "flat.html"))
    assert browser.texts(".crowd") == ["500 smaller"]
    assert round(browser.bounds(".box", "main")["width"] / browser.bounds(".crowd")["width"], 1) == 3


def test_an_empty_recording_says_so(browser, tmp_path):
    browser.open(visualize(write_recording(tmp_path / "empty.perfd"), tmp_path / "empty.html"))
    assert "Nothing was recorded" in browser.texts("#flame")[0]
    browser.click("#zoom-in")
    browser.click("canvas")
    browser.press("ArrowDown", "n", "Enter", "t", "r", "f")


def hostile_recording(path, samples=30):
    first = opening(spec={"command": HOSTILE[0]}, labels={HOSTILE[1]: HOSTILE[0]})
    stream = Stream(sources="stacks markers")
    for tid, name in enumerate([*HOSTILE, "\x1b[2J\u202e"], 100):
        stream.row("slice_begin", tid, 100, name)
        stream.add([Frame(name, name)], samples, Thread(name, 100, tid, name))
        stream.row("slice_end", tid).row("counter", tid, 100, 1, name)
    return write_chunks(path, [first, stream.flush(), closing(reason="target_exited")])


def test_hostile_names_stay_text(browser, tmp_path):
    shown = {*HOSTILE, "\\x1b[2J\\xe2\\x80\\xae"}
    recording = hostile_recording(tmp_path / "<b>.perfd")
    browser.open(visualize(recording, tmp_path / "hostile.html"))
    assert set(boxes(browser)[0]) == set(table(browser)) == set(browser.texts("#list span")) == shown
    assert browser.texts("h1") == [HOSTILE[0]] and f"{HOSTILE[1]}={HOSTILE[0]}" in browser.texts("#facts")[0]
    browser.click(".box", "onerror")
    browser.click("#list button", "onerror")
    assert browser.run("document.querySelectorAll('img, b, script').length") == 2

    perfctl("diff", recording, hostile_recording(tmp_path / "b.perfd", 90), "-o", tmp_path / "diff.html")
    browser.open(tmp_path / "diff.html")
    assert set(boxes(browser)[0]) == set(table(browser, name=6)) == shown
    assert browser.run("document.querySelectorAll('img, b, script').length") == 2


def test_a_differential_flame_graph_shows_what_grew_shrank_and_went(browser, tmp_path):
    def group(name, **costs):
        stream = Stream()
        for function, cost in costs.items():
            stream.add(["main", function], cost)
        chunks = [opening(), stream.flush(), closing(reason="target_exited")]
        return ",".join(str(write_chunks(tmp_path / f"{name}{run}.perfd", chunks)) for run in range(3))
    perfctl("diff", group("a", grew=100, shrank=150, went=50), group("b", grew=200, shrank=100),
            "--fail-above", "5%", "-o", tmp_path / "diff.html", status=4)
    browser.open(tmp_path / "diff.html")
    assert browser.texts("#verdict-word") == ["Regression"]
    assert boxes(browser) == [["main"], ["grew", "shrank", "went"]]
    assert table(browser, name=6, columns=(0, 1, 5))["grew"] == ("100 ms", "200 ms", "regressed")
    colours = browser.run("[...flame.children].map(box => getComputedStyle(box).backgroundColor)")
    channels = (re.findall(r"[\d.]+", colour) for colour in colours)
    redder = [float(red) > float(blue) for red, _, blue in channels]
    assert redder[2:] == [True, False, False]
    browser.click(".box", "grew")
    assert browser.texts("#flame-status") == ["grew: 100 ms to 200 ms in a mean run, +100.0%"]


@pytest.mark.skipif(not SHARED.exists(), reason="the recordings from phones are not beside the checkout")
def test_recordings_from_phones(browser, tmp_path):
    browser.open(visualize(SHARED / "ftrace/phone_scroll.txt.gz", tmp_path / "scroll.html", "-p", "3553"))
    browser.click("#list button")
    assert "Choreographer#doFrame" in boxes(browser)[0]
    assert (browser.complaints, browser.requests) == ([], [])
    bitmaps = SHARED / "simpleperf/perf_display_bitmaps.data"
    browser.open(visualize(bitmaps, tmp_path / "bitmaps.html"))
    assert list(table(browser))[0] == report(bitmaps)["stacks"]["functions"][0]["name"]


def test_the_page_is_named_for_the_recording_and_opened_unless_told_otherwise(app, tmp_path):
    os.mkfifo(tmp_path / "opened")
    opener = tmp_path / "xdg-open"
    opener.write_text(f'#!/bin/sh\necho "$@" >{tmp_path}/opened\n')
    opener.chmod(0o755)

    def run(*flags, **environment):
        done = subprocess.run([PERFCTL, "visualize", app, "--json", *flags], cwd=tmp_path, check=True,
                              text=True, capture_output=True, env={"PATH": str(tmp_path), **environment})
        return json.loads(done.stdout)["opened"], done.stderr
    assert run() == (True, "")
    assert (tmp_path / "opened").read_text() == f"{tmp_path}/app.html\n"
    assert run("--no-browser") == (False, "")
    opened, note = run(BROWSER="no-such-browser")
    assert not opened and "no-such-browser" in note


def test_it_never_overwrites_a_recording(app):
    assert "the recording itself" in refusal("visualize", app, "-o", app, status=2)[1]
    assert "the recording itself" in refusal("diff", app, app, "-o", app, status=2)[1]
    assert "standard output" in refusal("visualize", app, "-o", "-", status=2)[1]


def test_a_method_traces_stretches_are_cut_to_the_chosen_time(browser, tmp_path):
    (tmp_path / "a.trace").write_bytes(art_trace([Record(ENTER, BIND, 0, 0),
                                                  Record(EXIT, BIND, 10**5, 10**5)]))
    browser.open(visualize(tmp_path / "a.trace", tmp_path / "a.html"))
    assert table(browser)[BIND][0] == "100 ms"
    browser.drag(canvas_x(browser, 0.25), canvas_x(browser, 0.75), browser.bounds("canvas")["top"] + 5)
    assert float(table(browser)[BIND][0].removesuffix(" ms")) == pytest.approx(50, abs=2)

    (tmp_path / "a.trace").write_bytes(art_trace(APP, clock="wall"))
    browser.open(visualize(tmp_path / "a.trace", tmp_path / "b.html"))
    assert browser.texts("#measure option") == ["Wall time", "calls"]
