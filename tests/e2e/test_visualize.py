"""What the pages of `visualize` and `diff` show, in real browsers."""
import json
import re

from support.frame_timeline import FrameTrace
from support.page import boxes, canvas_x, chosen, find_row, rewrite_data, select, table, visualize
from support.perfctl import perfctl, report
from support.protos import recording_pb2
from support.recordings import Frame, Stream, Thread, closing, opening, write_chunks, write_recording

HOSTILE = ["</script><img src=x onerror=alert(1)>", "<!--<script>{{script}}", "=1+1", "__proto__"]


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


def test_it_leads_with_the_verdict_and_explains_findings_which_lead_to_their_stacks(browser, scene, page):
    browser.open(page)
    findings = json.loads(perfctl("explain", scene, "--json").stdout)["findings"]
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


def test_a_finding_shows_all_that_it_has_and_may_have_no_span(browser, scene, tmp_path):
    page = visualize(scene, tmp_path / "app.html")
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


def test_filters_and_a_given_count_of_frames_apply(browser, scene, tmp_path):
    browser.open(visualize(scene, tmp_path / "worker.html", "--thread", "worker", "--frames", "10"))
    assert table(browser) == {"compress": ("3.00 ms", "3.00 ms"), "start_thread": ("0", "3.00 ms")}
    browser.open(visualize(scene, tmp_path / "late.html", "--from", "190ms", "--time", "wall"))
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


def test_the_apps_own_code_stands_out_and_the_search_finds_a_library(browser, tmp_path):
    apk = "/data/app/com.example-x/base.apk"
    stream = Stream().add([Frame("android.os.Looper.loop", "/system/framework/framework.jar"),
                           Frame("androidx.List.bind", apk), Frame("com.example.Feed.load", apk),
                           Frame("inflate", "/system/lib64/libz.so")], 10)
    browser.open(visualize(write_recording(tmp_path / "a.perfd", stream), tmp_path / "a.html"), "search=libz")
    own = browser.run("[...flame.children].map(box => box.style.background.includes('own-code'))")
    assert own == [False, False, False, True, False]
    assert browser.texts(".match") == list(table(browser)) == ["inflate"]
