"""The pages of `visualize` and `diff`, in real browsers."""
import json
import os
import random
import re
import subprocess
from urllib.parse import urlencode

import pytest

from support.art_traces import APP, BIND, ENTER, EXIT, Record, art_trace
from support.chromium import Chromium
from support.firefox import Firefox
from support.frame_timeline import FrameTrace
from support.page import (boxes, canvas_x, chosen, find_row, first_duration, page_data, rewrite_data, select,
                          table, visit, visualize)
from support.paths import PERFCTL, ROOT
from support.perfctl import perfctl, refusal, report
from support.protos import recording_pb2
from support.recordings import Frame, Stream, Thread, closing, opening, write_chunks, write_recording
from support.schedules import RUNNABLE, Schedule

SHARED = ROOT.parent / "shared" / "data"
HOSTILE = ["</script><img src=x onerror=alert(1)>", "<!--<script>{{script}}", "=1+1", "__proto__"]
needs_phones = pytest.mark.skipif(not SHARED.exists(),
                                  reason="the recordings from phones are not beside the checkout")


@pytest.fixture(scope="module", params=[Chromium, Firefox])
def running_browser(request):
    with request.param() as running:
        yield running


@pytest.fixture
def browser(running_browser):
    """Whatever a test does, the page must log nothing and fetch nothing."""
    yield running_browser
    assert (running_browser.complaints, running_browser.requests) == ([], [])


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


def test_a_click_on_a_slow_message_finds_its_function_in_the_flame_graph(browser, page):
    browser.open(page)
    assert {"compress", "parse_json", "draw"} <= set(table(browser))
    x = canvas_x(browser, 100 / 400)
    browser.drag(x, x, find_row(browser, x, "named from its stacks"))
    assert re.match(r"(load_feed|parse_json) \| 121 ms at 0\.040 s · on app 100", chosen(browser))
    assert boxes(browser) == [["main", "[not sampled]"], ["loop"], ["load_feed"], ["parse_json"]]
    assert table(browser)["load_feed"] == ("30.0 ms", "120 ms")
    assert browser.texts("#choice-states .legend span") == ["running 121 ms", "121 ms on CPU 0"]

    browser.click("#clear-choice")
    assert "compress" in table(browser)


def test_it_leads_with_the_verdict_and_explains_findings_which_lead_to_their_stacks(browser, app, page):
    browser.open(page)
    findings = json.loads(perfctl("explain", app, "--json").stdout)["findings"]
    assert browser.texts("#verdict-word") == ["Trusted"]
    assert browser.texts("#findings button > :nth-child(2)") == [finding["text"] for finding in findings]
    select(browser, "measure", "CPU time (cpu-clock)")
    browser.press("/", *"draw")
    wait = [finding["cause"] for finding in findings].index("binder")
    browser.click(f"#findings li:nth-child({wait + 1}) button")
    assert browser.run("[measure.value, search.value]") == ["Wall time", ""]
    assert table(browser)["ioctl"] == ("58.5 ms", "58.5 ms")
    select(browser, "measure", "CPU time (cpu-clock)")
    assert "ioctl" not in table(browser)


def test_a_finding_shows_all_that_it_has_and_may_have_no_span(browser, app, tmp_path):
    page = visualize(app, tmp_path / "app.html")
    cores = [{"class": "little", "ns": 1e6, "average_khz": khz} for khz in (500_000, 700_000)]
    finding = {"kind": "repeated", "count": 3, "ns": 0, "heading": "3 times", "text": HOSTILE[0],
               "evidence": "", "contrast": "Others lack it.", "advice": "Cache it.", "command": "",
               "cores": cores, "worst": None}
    rewrite_data(page, findings=[finding])
    browser.open(page)
    browser.click("#findings button")
    assert browser.texts("#findings button > *") == [
        "3 times", HOSTILE[0], "Others lack it.", "Ran 2.00 ms on little cores at 600 MHz", "Cache it."]
    assert "compress" in table(browser)


def test_the_live_heap_is_in_view_at_first(browser, tmp_path):
    stream = Stream(events=[{"name": "allocated", "unit": "bytes", "period": 8192, "kernel": True,
                             "heap": recording_pb2.HEAP_EVENT_ALLOCATED}], sources="heap")
    for step in range(40):
        stream.at(10 * step).add(["main", "leak"], weight=1 << 20)
    browser.open(visualize(write_recording(tmp_path / "heap.perfd", stream), tmp_path / "heap.html"))
    find_row(browser, canvas_x(browser, 0.5), "live heap")


def test_a_binder_call_brings_its_server_into_view(browser, page):
    browser.open(page)
    browser.click("#list-tabs button", "Binder")
    browser.click("#list button", "system_server")
    assert "served by binder:1 201 in system_server" in chosen(browser)
    find_row(browser, browser.bounds("canvas")["x"] + 100, "↳ binder:1")
    assert table(browser)["ioctl"][0] == "58.5 ms"
    select(browser, "measure", "Slices, CPU time")
    assert table(browser)["scanPackages"] == ("56.0 ms", "56.0 ms")
    select(browser, "measure", "Slices, wall time")
    assert browser.texts("#flame-status") == ["all (wall time): 58.8 ms, 100.0%"]
    assert [row[0] for row in boxes(browser)][:5] == [
        "app 100", "[no slice]", "[binder: call 7 to system_server]", "binder:1 201", "scanPackages"]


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

    browser.control_wheel(canvas_x(browser, 0), y, -100)
    browser.wait_until("location.hash.includes('view')")
    assert drag_across(0.2, 0.6) == [50, 150]
    browser.drag(canvas_x(browser, 0.6), canvas_x(browser, 0.2), y, shift=True)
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


def test_it_follows_its_theme_button_and_else_the_system(browser, page):
    def brightness():
        """Of the page, and of the canvas."""
        page_colour = browser.run("getComputedStyle(document.body).backgroundColor")
        return int(page_colour.split(",")[1]), browser.run(
            "(copy => (copy.drawImage(timeline.firstElementChild, 0, 0), copy.getImageData(0, 0, 1, 1)))"
            "(new OffscreenCanvas(1, 1).getContext('2d')).data[1]")
    browser.open(page, "theme=dark")
    assert max(brightness()) < 50
    browser.click("#theme")
    assert min(brightness()) > 200
    if isinstance(browser, Chromium):  # Firefox cannot be told the system's theme
        browser.set_system_theme("dark")
        browser.open(page)
        dark = brightness()
        browser.set_system_theme("light")
        assert max(dark) < 50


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
    assert browser.texts("#timeline-legend span") == ["late frame", "buffer stuffing"]
    assert table(browser)["[GPU or display]"][0] == "1.00 ms"

    # Before the late frame began, only its expected time is there to point at.
    browser.click("#list button", "app deadline missed")
    browser.click("#zoom-all")
    x = canvas_x(browser, 108 / 125)
    assert find_row(browser, x, "expected 16.0 ms at 0.100 s") < find_row(browser, canvas_x(browser, 0.98),
                                                                          "Choreographer")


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


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    """An app with a frame that is mostly its render thread's, and a service that is busier and polls."""
    schedule = Schedule("binder cpufreq markers scheduler")
    main, render = schedule.thread("app", 100), schedule.thread("RenderThread", 100, 101, "app")
    binder = schedule.thread("binder:1", 200, 201, "system_server")
    sensors = schedule.thread("sensors", 200, 202, "system_server")
    hal = schedule.thread("hal", 300)
    schedule.row("cpufreq", 0, "frequency", 0, 1, 600_000, cpu=1)
    schedule.run(main, 10, 12)
    schedule.slice(main, "Choreographer#doFrame", 10, 12)
    schedule.slice(main, "draw", 10.5, 11.5)
    schedule.run(render, 11, 30, cpu=1)
    schedule.slice(render, "DrawFrame", 11, 30)
    for start, name in ((40, "com.example.feed.ui.adapters.FeedLoader$1.run"), (60, "refresh")):
        schedule.run(main, start, start + 1.5)
        schedule.slice(main, name, start, start + 9)
        schedule.call(main, binder, start + 1, start + 6)
        schedule.run(binder, start + 1, start + 6, cpu=2)
        schedule.slice(binder, "serve", start + 2, start + 5)
    schedule.run(sensors, 0, 35, cpu=3)
    schedule.slice(sensors, "HIDL::ISensors::poll::passthrough", 36, 98)
    schedule.slice(sensors, "HIDL::ISensorsCallback::activate::client", 1, 2)
    schedule.call(sensors, hal, 37, 97)
    folder = tmp_path_factory.mktemp("system")
    return visualize(schedule.write(folder / "system.perfd", end=99), folder / "system.html")


def test_it_opens_on_the_app_and_its_lists_keep_to_the_choice_and_the_search(browser, system):
    def listed(tab):
        browser.click("#list-tabs button", tab)
        return browser.texts("#list span")
    browser.open(system)
    assert chosen(browser).startswith("app 100 |") and "serve" not in table(browser)
    assert listed("Binder") == ["call 7 to system_server"] * 2
    assert set(listed("Slices")) == {"DrawFrame", "ui.adapters.FeedLoader$1.run", "refresh",
                                     "Choreographer#doFrame"}
    browser.click("#list button", "refresh")
    assert len(browser.texts("#list span")) == 4 and len(listed("Binder")) == 1
    browser.click("#clear-choice")
    browser.press("/", *"feedl")
    assert len(listed("Slices")) == 1

    browser.open(system)
    select(browser, "process", "All processes")
    assert "serve" in table(browser)
    assert listed("Slices")[-2:] == ["HIDL::ISensorsCallback::activate", "HIDL::ISensors::poll"]


def test_a_frame_has_each_of_its_threads_with_the_core_and_its_frequency(browser, system):
    browser.open(system)
    browser.click("#list button")
    assert boxes(browser)[0] == ["RenderThread 101", "app 100"]
    assert browser.texts(".thread-line strong") == ["1.00 ms", "19.0 ms"]
    assert browser.texts(".cores")[1] == "19.0 ms on CPU 1 at 600 MHz"


def test_the_keyboard_keeps_its_place(browser, system):
    browser.open(system, "list=Binder")
    browser.click("#list button", "0.041 s")
    browser.click("#zoom-all")
    x = canvas_x(browser, 0.435)
    served = find_row(browser, browser.bounds("canvas")["x"] + 100, "↳ binder:1") + 18
    browser.drag(x, x, served)
    browser.press("n")
    assert "at 0.061 s" in chosen(browser)
    browser.press("ArrowDown", "p")
    assert chosen(browser).startswith("serve | 3.00 ms at 0.042 s")

    for selector in ("#clear-choice", "#tables td button"):
        label = browser.run(f"(e => (e.focus(), e.textContent))(document.querySelector('{selector}'))")
        browser.press("Enter")
        assert browser.run("document.activeElement.textContent") == label
    assert list(table(browser)) == [label]


def test_a_range_and_a_thread_may_be_chosen_in_either_order(browser, page):
    def choose_range():
        browser.drag(canvas_x(browser, 0.04), canvas_x(browser, 0.3), browser.bounds("canvas")["top"] + 10)

    def choose_thread():
        x = browser.bounds("canvas")["x"] + 100
        browser.drag(x, x, find_row(browser, x, "worker"))
    seen = []
    for steps in ((choose_range, choose_thread), (choose_thread, choose_range)):
        browser.open(page)
        for step in steps:
            step()
        seen.append((chosen(browser), table(browser)))
    assert seen[0] == seen[1] and re.match(r"0\.01\d s to 0\.1\d\d s .* on worker 101", seen[0][0])


def test_its_state_is_in_the_address_and_back_undoes_a_step(browser, page):
    def state():
        return (chosen(browser), boxes(browser), browser.texts("#list span"),
                browser.run("[measure.value, search.value, invert.checked, theme.textContent,"
                            "new URLSearchParams(location.hash.slice(1)).get('view')]"))
    steps = [lambda: browser.click("#list-tabs button", "Messages"),
             lambda: browser.click("#list button", "121 ms"),
             lambda: select(browser, "measure", "CPU time (cpu-clock)"), lambda: browser.click("#theme"),
             lambda: browser.click("#invert"), lambda: browser.click(".box", "parse_json")]
    browser.open(page)
    history = []
    for step in steps:
        history.append(state())
        step()
    browser.press("/", *"d_&#")
    browser.wait_until("new URLSearchParams(location.hash.slice(1)).get('search') === search.value")
    last, copied = state(), browser.run("location.hash.slice(1)")
    while history:
        browser.back()
        assert state() == history.pop()

    browser.open(page, copied)
    assert state() == last
    find_row(browser, canvas_x(browser, 0.95), "62.0 ms at 0.200 s")  # there only in the zoomed view


def test_an_address_that_names_nothing_shows_everything(browser, page):
    browser.open(page)
    everything = visit(browser, ["theme=light"])
    keys = ("frame_999", "slice_-1", "call_0.5", "constructor_0", "range_9_1_2", "range_0_5_Infinity")
    states = [*(f"choice={key}" for key in keys), "process=7&view=a_b&zoom=x&list=x&measure=x&within=%"]
    assert visit(browser, states) == everything * len(states)


def test_a_large_graph_is_whole_when_inverted_and_the_search_goes_to_each_match(browser, tmp_path):
    stream = Stream()
    for leaf in range(150):
        stream.add(["main", *(f"f{depth}" for depth in range(70)), f"leaf{leaf}"], 20)
    for caller in ("one", "other"):
        stream.add(["main", caller, *(f"g{depth}" for depth in range(60)), "needle", "callee"])
    browser.open(visualize(write_recording(tmp_path / "deep.perfd", stream), tmp_path / "deep.html"))
    browser.click("#invert")
    assert browser.run("flame.scrollTop") == 0 and len(boxes(browser)[0]) == 150
    browser.run("flame.scrollTop = flame.scrollHeight")
    browser.wait_until("document.querySelectorAll('.box[aria-label=main]').length === 150")

    browser.click("#invert")
    browser.press("/", *"needle")
    for place in (1, 2, 1):
        browser.press("Enter")
        assert browser.texts("#matched")[0].endswith(f"{place} of 2")
        assert {"g59", "needle", "callee"} <= set(browser.texts(".related"))
        assert browser.run("(top => top > 0 && top < flame.clientHeight)"
                           "(document.getElementById('flame-cursor').offsetTop - flame.scrollTop)")


def test_the_apps_own_code_stands_out_and_the_search_finds_a_library(browser, tmp_path):
    apk = "/data/app/com.example-x/base.apk"
    stream = Stream().add([Frame("android.os.Looper.loop", "/system/framework/framework.jar"),
                           Frame("androidx.List.bind", apk), Frame("com.example.Feed.load", apk),
                           Frame("inflate", "/system/lib64/libz.so")], 10)
    browser.open(visualize(write_recording(tmp_path / "a.perfd", stream), tmp_path / "a.html"), "search=libz")
    own = browser.run("[...flame.children].map(box => box.style.background.includes('own-code'))")
    assert own == [False, False, False, True, False]
    assert browser.texts(".match") == list(table(browser)) == ["inflate"]


def random_schedule(generator, path):
    """Threads that run, are preempted, sleep and call a server, in nested slices. Also each run's times."""
    schedule, runs = Schedule(), []
    threads = [schedule.thread(name, 100, 100 + place, "app")
               for place, name in enumerate(("app", "RenderThread", "worker"))]
    for cpu, thread in enumerate(threads):
        server = schedule.thread(f"binder:{cpu}", 200, 201 + cpu, "server", target=False)
        start = 1
        while start < 400:
            ran, woken, resumed, end = (start + at / 8 for at in sorted(generator.sample(range(4, 200), 4)))
            how = generator.choice(("preempted", "sleep", "call"))
            schedule.turn(thread, start, end)
            schedule.run(thread, start, ran, cpu, stack=f"main work{generator.randrange(4)}",
                         **({"then": RUNNABLE} if how == "preempted" else {}))
            if how == "call":
                schedule.call(thread, server, ran - 0.1, woken, taken=ran)
                schedule.run(server, ran, woken + 0.01, cpu + 3)
            if how != "preempted":
                schedule.wait(thread, ran, woken, f"main {how}",
                              server if how == "call" else generator.choice([None, *threads[:cpu]]))
            schedule.run(thread, resumed, end, cpu, stack="main finish")
            runs += [(start, ran), (resumed, end)]
            if generator.random() < 0.8:
                schedule.slice(thread, ("Choreographer#doFrame", "DrawFrame", "job")[cpu], start, end)
                schedule.slice(thread, "draw", start + 0.2, generator.uniform(ran, end - 0.01))
            start = end + generator.uniform(0.1, 9)
    return schedule.write(path, end=450), runs


def assert_choices_add_up(browser, page, generator, measures, count):
    data = page_data(page)
    kinds = {"frame": "frames", "message": "messages", "call": "calls", "slice": "slices", "state": "states"}
    sizes = {kind: data["tables"][name]["count"] for kind, name in kinds.items()}
    sizes.update(thread=len(data["threads"]), finding=len(data["findings"]))
    keys = [f"{kind}_{row}" for kind, size in sizes.items()
            for row in generator.sample(range(size), min(size, count))
            if kind != "finding" or data["findings"][row]["worst"]]
    keys += ["range_{}_{}_{}".format(generator.randrange(len(data["threads"])),
                                     *sorted(generator.sample(range(data["end"]), 2))) for _ in range(count)]
    states = [urlencode({"choice": key, "measure": measure, "invert": generator.choice(("", "1"))})
              for key in keys for measure in measures]
    browser.open(page)
    for state, seen in zip(states, visit(browser, states)):
        length = 0 if seen["length"].startswith("at ") else first_duration(seen["length"])
        # Each figure has three digits.
        assert first_duration(seen["total"]) == pytest.approx(length, rel=0.011), state
        assert sum(map(first_duration, seen["threads"])) == pytest.approx(length, rel=0.011), state
        # Boxes of under two pixels are left out.
        widths = [width for width in seen["widths"] if width]
        assert all(99 < width for width in widths[:2]) and all(width < 100.01 for width in widths), state


@pytest.mark.parametrize("seed", range(2))
def test_the_flame_graph_of_any_choice_adds_up_to_the_choice(browser, tmp_path, seed):
    generator = random.Random(seed)
    recording, runs = random_schedule(generator, tmp_path / "random.perfd")
    page = visualize(recording, tmp_path / "random.html")
    assert_choices_add_up(browser, page, generator, ("Wall time", "Slices, wall time"), 6)

    ranges = [sorted(generator.sample(range(450), 2)) for _ in range(10)]
    states = [urlencode({"choice": f"range_-1_{start}000000_{end}000000", "measure": "Slices, CPU time"})
              for start, end in ranges]
    for (start, end), seen in zip(ranges, visit(browser, states)):
        ran = sum(max(0, min(end, until) - max(start, since)) for since, until in runs)
        assert first_duration(seen["total"]) == pytest.approx(ran, rel=0.006)


@needs_phones
def test_recordings_from_phones(browser, tmp_path):
    scroll = visualize(SHARED / "ftrace/phone_scroll.txt.gz", tmp_path / "scroll.html")
    assert_choices_add_up(browser, scroll, random.Random(0), ["Slices, wall time"], 3)
    browser.open(scroll)
    assert chosen(browser).startswith("com.miui.home 3553")
    browser.click("#list button", "20.0 ms")
    assert browser.texts(".cores")[1] == "17.9 ms on little CPU 2 at 1.38 GHz"
    select(browser, "process", "nSuperWallpaper 3346")
    browser.click("#list button", "697 ms")
    assert [row[0] for row in boxes(browser)[:4]] == [
        "UnityGfxDeviceW 3917", "[no slice]", "[sleeping]", "Loading.AsyncRe 3901"]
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


def test_a_kind_of_time_that_was_not_recorded_is_refused_as_report_does(tmp_path):
    recording = write_recording(tmp_path / "cpu.perfd", Stream().add("main", 10))
    for time in ("blocked", "wall"):
        assert (refusal("visualize", recording, "--time", time, "-o", tmp_path / "cpu.html")
                == refusal("report", recording, "--time", time))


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
