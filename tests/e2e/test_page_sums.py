"""Whatever is chosen on the page, its figures add up."""
import random
from urllib.parse import urlencode

import pytest

from support.art_traces import APP, BIND, ENTER, EXIT, Record, art_trace
from support.page import boxes, canvas_x, chosen, first_duration, page_data, select, table, visit, visualize
from support.paths import ROOT
from support.perfctl import report
from support.schedules import RUNNABLE, Schedule

SHARED = ROOT.parent / "shared" / "data"
needs_phones = pytest.mark.skipif(not SHARED.exists(),
                                  reason="the recordings from phones are not beside the checkout")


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
