"""Finding one's way around the page: by mouse, keyboard, search and address."""
import re

import pytest

from support.chromium import Chromium
from support.page import boxes, canvas_x, chosen, find_row, select, table, visit, visualize
from support.recordings import Stream, write_recording
from support.schedules import Schedule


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
