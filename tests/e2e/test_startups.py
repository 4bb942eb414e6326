"""Start-ups as system_server traces them, from Android 9 to 16, in `report`, `explain` and `diff`."""
import json
import random

import pytest

from support.paths import ROOT
from support.perfctl import perfctl, report
from support.recordings import MS, Thread
from support.schedules import Schedule, explain
from support.traces import line, marker, write_trace

REAL = ROOT.parent / "shared/data/perfetto"
FEED, MAIL = "com.example.feed", "com.example.mail"
SYSTEM = Thread("system_server", 50, 50)
STEPS = {"cold": ("bindApplication", "activityStart", "activityResume"),
         "warm": ("activityStart", "activityResume"), "hot": ("activityResume",)}


class Phone:
    """What a release of Android writes to the trace. Times are in ms."""

    def __init__(self, release=16):
        self.release, self.marks, self.number = release, [], 0

    def mark(self, thread, ms, letter, *fields):
        self.marks.append((ms, thread, "|".join(map(str, (letter, thread.pid, *fields)))))

    def slice(self, thread, name, start, end):
        self.mark(thread, start, "B", name)
        self.mark(thread, end, "E")

    def notify(self, name, ms):
        if self.release >= 10:
            self.slice(SYSTEM, f"MetricsLogger:launchObserverNotify{name}", ms, ms + 0.002)

    def launch(self, package, start, end, result="cold", trampoline=None):
        """The activity is found 10 ms after the request."""
        self.number += 1
        name = f"launchingActivity#{self.number}"
        if self.release >= 13:
            completed = f"completed-{result}" if self.release > 13 or "same" in result else "completed"
            status = result if result in ("failed", "canceled") else completed
            self.mark(SYSTEM, start, "S", name, 0)
            self.mark(SYSTEM, end, "F", name, 0)
            self.mark(SYSTEM, end + 0.001, "I", f"{name}:{status}" + (f":{package}" if package else ""))
        self.notify("IntentStarted", start)
        if result == "failed":
            return self.notify("IntentFailed", end)
        parts = [(trampoline, start + 10, start + 20), (package, start + 20.1, end)]
        for whose, begin, finish in parts if trampoline else [(package, start + 10, end)]:
            self.mark(SYSTEM, begin, "S", f"launching: {whose}", self.number)
            self.mark(SYSTEM, finish, "F", f"launching: {whose}", self.number)
        self.notify("IntentFailed" if result == "same-process" else "ActivityLaunched", start + 10.01)
        if result != "same-process":
            self.notify(f"ActivityLaunch{'Cancelled' if result == 'canceled' else 'Finished'}", end + 0.01)

    def frame(self, app, start):
        self.slice(app, "Choreographer#doFrame" + " 7" * (self.release >= 12), start, start + 10)
        self.slice(Thread("RenderThread", app.pid, app.pid + 1), "DrawFrame", start + 9, start + 15)

    def steps(self, process, pid, start, kind, step=50):
        """Returns the main thread, and when its first frame ends."""
        app = Thread(process[-15:], pid, pid)
        for name in STEPS[kind]:
            self.slice(app, name, start, start + step)
            start += step
        self.frame(app, start)
        return app, start + 15

    def start(self, package, pid, start, kind, step=50, process=None, **options):
        """It takes 50 ms more than its steps."""
        app, drawn = self.steps(process or package, pid, start + 30, kind, step)
        if (self.release, kind) != (9, "hot"):
            self.launch(package, start, drawn + 5, options.pop("result", kind), **options)
        return app

    def ordered(self, since=0, until=1e9):
        return sorted((mark for mark in self.marks if since <= mark[0] < until), key=lambda mark: mark[0])

    def write(self, path, **times):
        return write_trace(path, [line(round(ms * 1000), thread, marker(text))
                                  for ms, thread, text in self.ordered(**times)])

    def record(self, schedule):
        kinds = {"B": "slice_begin", "E": "slice_end", "S": "async_begin", "F": "async_end", "I": "instant"}
        for ms, thread, text in self.ordered():
            letter, _, *fields = text.split("|")
            values = [thread.pid, *map(int, fields[1:]), fields[0]] if fields else []
            schedule.row("markers", ms, kinds[letter], thread.tid, *values)
        return schedule


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x.txt"


def items(path, *fields, flags=()):
    startups = report(path, *flags).get("startup", {"items": []})["items"]
    return [tuple(item[key] / MS if key.endswith("_ns") and item[key] else item[key] for key in fields)
            for item in startups]


@pytest.mark.parametrize("release", [10, 12, 13, 16])
def test_every_start_of_every_app_is_timed_from_its_request(path, release):
    phone = Phone(release)
    phone.start(MAIL, 200, 0, "hot")
    phone.start(FEED, 100, 1000, "cold")
    phone.start(MAIL, 200, 2000, "warm")
    phone.start(FEED, 100, 3000, "hot")
    assert items(phone.write(path), "package", "pid", "type", "wall_ns") == [
        (MAIL, 200, "hot", 100), (FEED, 100, "cold", 200), (MAIL, 200, "warm", 150), (FEED, 100, "hot", 100)]
    assert set(items(path, "starts_at", "ends_at", "inferred", "type_inferred")) == {
        ("request", "displayed", False, release < 14)}
    top = report(path)["startup"]
    assert (top["pid"], top["launch_state"], top["count"]) == (100, "COLD", 4)
    assert top["initial_display_ns"] == 195 * MS
    assert [(phase["name"], phase["wall_ns"] / MS) for phase in top["phases"]] == [
        ("launch", 30), ("bindApplication", 50), ("activityStart", 50), ("activityResume", 50),
        ("first frame", 15), ("after first frame", 5)]
    assert perfctl("report", path, "--section", "startup").stdout.count("by Android") == 4
    assert items(path, "type", flags=("-p", "200")) == [("hot",), ("warm",)]
    assert items(path, "wall_ns", flags=("--from", "1.5s", "--to", "2.01s")) == [(150,)]
    result = explain(path, "--startup")
    assert [(span["name"], span["wall_ns"] / MS) for span in result["spans"]] == [
        (FEED, 200), (MAIL, 150), (MAIL, 100), (FEED, 100)]
    assert result["startup"] == top


def test_android_9_has_no_request_and_its_hot_starts_are_inferred(path):
    phone = Phone(9)
    app = phone.start(FEED, 100, 0, "cold")
    phone.start(FEED, 100, 5000, "hot")
    phone.slice(app, "activityPause", 9000, 9010)  # going back within the app
    phone.steps(FEED, 100, 9020, "hot")
    assert items(phone.write(path), "type", "wall_ns", "inferred") == [
        ("cold", 190, False), ("hot", 65, True)]
    assert "1 start-up is inferred" in perfctl("report", path).stdout


@pytest.mark.parametrize("release", [11, 12, 16])
def test_launches_that_android_does_not_count_are_no_start_ups(path, release):
    phone = Phone(release)
    phone.launch("", 0, 5, "failed")
    phone.start(MAIL, 200, 1000, "cold", result="canceled")
    phone.start(FEED, 100, 2000, "warm", result="same-process")
    phone.steps(FEED, 100, 6000, "hot")
    assert "startup" not in report(phone.write(path))
    assert "1 launch canceled before" in perfctl("explain", path, "--startup", status=1).stderr
    phone.start(FEED, 100, 9000, "hot")
    startup = report(phone.write(path))["startup"]
    assert (startup["count"], startup["wall_ns"]) == (1, 100 * MS)
    assert [launch["reason"] for launch in startup["not_counted"]] == [
        *["failed"] * (release >= 13), "canceled", "same_process"]


@pytest.mark.parametrize("release", [12, 16])
def test_a_trampoline_is_part_of_the_start_up_that_it_leads_to(path, release):
    phone = Phone(release)
    for name, start in ("bindApplication", 11), ("activityStart", 15):
        phone.slice(Thread(MAIL[-15:], 200, 200), name, start, start + 4)
    phone.start(FEED, 100, 0, "cold", trampoline=MAIL)
    assert items(phone.write(path), "package", "trampoline", "pid", "wall_ns") == [(FEED, MAIL, 100, 200)]


def test_a_slice_that_is_ended_under_another_name_ends_at_its_notice(path):
    phone = Phone(10)
    phone.slice(Thread(MAIL[-15:], 200, 200), "activityStart", 15, 20)
    phone.start(FEED, 100, 0, "cold")
    phone.marks = [(ms, thread, text.replace(f"S|50|launching: {FEED}", f"S|50|launching: {MAIL}"))
                   for ms, thread, text in phone.marks]
    phone.frame(Thread(FEED[-15:], 100, 100), 9000)
    assert items(phone.write(path), "package", "pid", "wall_ns", "inferred") == [(MAIL, 100, 200.01, False)]


def test_launches_that_overlap_keep_their_own_processes(path):
    phone = Phone()
    phone.start(FEED, 100, 0, "cold")
    phone.start(MAIL, 200, 5, "warm", result="relaunch")
    assert items(phone.write(path), "pid", "type", "wall_ns") == [(100, "cold", 200), (200, "relaunch", 150)]


@pytest.mark.parametrize("process", [f"{FEED}:ui", "org.shared.host", "zygote64"])
def test_the_activity_is_found_in_a_process_of_any_name(path, process):
    phone = Phone()
    phone.slice(Thread(FEED[-15:], 300, 300), "bindApplication", 20, 25)
    phone.start(FEED, 100, 0, "cold", process=process)
    assert items(phone.write(path), "package", "pid") == [(FEED, 100)]


def test_a_launch_is_reported_though_its_process_was_not_recorded(path):
    phone = Phone()
    phone.launch(FEED, 0, 300, "warm")
    assert items(phone.write(path), "package", "pid", "type", "wall_ns") == [(FEED, None, "warm", 300)]
    assert "its process was not recorded" in explain(path)["headlines"][0]


def test_an_apps_own_slice_of_that_name_is_no_launch(path):
    phone, app = Phone(), Thread(FEED[-15:], 100, 100)
    phone.mark(app, 0, "S", f"launching: {MAIL}", 0)
    phone.mark(app, 200, "F", f"launching: {MAIL}", 0)
    assert "startup" not in report(phone.write(path))


@pytest.mark.parametrize("release", [12, 16])
@pytest.mark.parametrize("times, bounds", [
    ({"since": 5}, ("unseen", "displayed")), ({"until": 140}, ("request", "unfinished"))])
def test_a_launch_that_the_trace_cuts_took_more_than_what_is_there(path, release, times, bounds):
    phone = Phone(release)
    phone.start(FEED, 100, 0, "cold")
    assert items(phone.write(path, **times), "type", "starts_at", "ends_at") == [("cold", *bounds)]
    assert "started in more than" in explain(path)["headlines"][1]
    assert json.loads(perfctl("diff", path, path, "--json").stdout)["startup"] == []


@pytest.mark.parametrize("called, frame, fully_drawn, full_display", [
    (500, 510, 500, 525), (505, 500, 505, 515), (100, 600, 200, 195), (500, 4000, 500, None),
    (5100, 5500, None, None)], ids=["before a frame", "in a frame", "early", "no frame", "the next start's"])
def test_the_time_to_report_fully_drawn(path, called, frame, fully_drawn, full_display):
    phone = Phone()
    app = phone.start(FEED, 100, 0, "cold")
    phone.slice(app, "reportFullyDrawn() for ComponentActivity", called, called + 1)
    phone.frame(app, frame)
    phone.start(FEED, 100, 5000, "warm")
    assert items(phone.write(path), "fully_drawn_ns", "full_display_ns")[0] == (fully_drawn, full_display)


def test_a_recording_has_its_targets_launch_as_android_timed_it(tmp_path):
    phone, schedule = Phone(13), Schedule()
    schedule.thread("system_server", 50, target=False)
    schedule.thread(MAIL[-15:], 200, process=MAIL, target=False)
    app = schedule.thread(FEED[-15:], 100, process=FEED, born=1020)
    schedule.thread("RenderThread", 100, 101, FEED, born=1020)
    schedule.row("", 900, "launch", 0, 200, 210, "COLD", cpu=None)
    schedule.run(app, 1020, 1080, stack="main attach")
    schedule.run(app, 1080, 1130, stack="main openDatabase")
    schedule.run(app, 1130, 1200, stack="main inflate")
    phone.start(MAIL, 200, 0, "hot")
    phone.start(FEED, 100, 1000, "cold")
    path = phone.record(schedule).write(tmp_path / "x.perfd")
    assert items(path, "wall_ns", "am_total_ns", "from_birth", "inferred", "type_inferred") == [
        (200, 200, True, False, False)]
    result = explain(path)
    assert {finding["function"]: finding["evidence"].partition(", in the phase ")[2]
            for finding in result["findings"] if finding.get("function")} == {
        "attach": "", "openDatabase": "'activityStart'", "inflate": ""}
    assert ("not_started", 20 * MS) in [(part["kind"], part["ns"]) for part in result["spans"][0]["parts"]]


@pytest.mark.parametrize("release", [9, 11, 16])
def test_phases_and_splits_add_up_whatever_is_lost_or_overlaps(path, release):
    generator, phone = random.Random(release), Phone(release)
    for _ in range(200):
        app = generator.randrange(20)
        phone.start(f"com.app{app}", 100 + 2 * app, generator.uniform(0, 40000),
                    generator.choice(list(STEPS)), trampoline=generator.choice([None, None, MAIL]))
    phone.marks = [mark for mark in phone.marks if generator.random() < 0.9]
    startups = explain(phone.write(path), "--startup", "--limit", "0")["startup"]["items"]
    assert len(startups) > 100
    for startup in startups:
        walls = [phase["wall_ns"] for phase in startup["phases"]]
        assert startup["pid"] is None or sum(walls) == startup["wall_ns"]


def runs(folder, *starts):
    folder.mkdir()
    for number in range(4):
        phone = Phone()
        for place, (package, kind, step) in enumerate(starts):
            phone.start(package, 100 if package == FEED else 200, 1000 * place, kind, step + number / 10)
        phone.write(folder / f"{number}.txt")
    return folder


def gate(before, after, *flags, status):
    done = perfctl("diff", before, after, "--fail-above", "10", "--json", *flags, status=status)
    return json.loads(done.stdout)


def test_diff_compares_each_type_of_each_app_with_its_like(tmp_path):
    others = (FEED, "cold", 50), (MAIL, "warm", 90)
    rows = gate(runs(tmp_path / "a", *others, (FEED, "warm", 40), (FEED, "warm", 60)),
                runs(tmp_path / "b", (FEED, "warm", 70), *others), status=4)["startup"]
    assert {row["name"]: (round(row["before"] / MS), round(row["after"] / MS), row["regression"])
            for row in rows if row["name"].startswith("whole")} == {
        f"whole start-up of {FEED}, cold": (200, 200, False),
        f"whole start-up of {MAIL}, warm": (230, 230, False),
        f"whole start-up of {FEED}, warm": (150, 190, True)}


def timed_steps(folder, lengths, frame=10):
    folder.mkdir()
    for number in range(4):
        phone, app, now = Phone(), Thread(FEED[-15:], 100, 100), 30
        for name, length in zip(STEPS["cold"], lengths):
            phone.slice(app, name, now, now + length + number / 10)
            now += length + number / 10
        phone.slice(app, "Choreographer#doFrame 7", now, now + frame)
        phone.slice(Thread("RenderThread", 100, 101), "DrawFrame", now + frame - 1, now + frame + 5)
        phone.launch(FEED, 0, now + frame + 10)
        phone.write(folder / f"{number}.txt")
    return folder


def test_a_phase_is_explained_by_its_own_time_and_a_start_up_is_named_before_its_frame(tmp_path):
    before = timed_steps(tmp_path / "a", (2000, 50, 50))
    why = gate(before, timed_steps(tmp_path / "b", (2100, 50, 70)), status=4)["why"][0]
    assert [part["place"] for part in why["parts"]] == ["activityResume"]
    slower = gate(before, timed_steps(tmp_path / "c", (4000, 50, 50), frame=12), status=4)
    assert slower["summary"].startswith("REGRESSION: start-up: whole start-up")


@pytest.mark.parametrize("before, after", [("cold", "warm"), ("warm", "cold")])
def test_the_gate_does_not_judge_one_type_against_another(tmp_path, before, after):
    groups = runs(tmp_path / "a", (FEED, before, 50)), runs(tmp_path / "b", (FEED, after, 80))
    document = gate(*groups, status=5)
    assert [problem["code"] for problem in document["problems"]] == ["start_type"]
    assert all(None in (row["before"], row["after"]) for row in document["startup"])
    as_quick = groups[0], runs(tmp_path / "c", (FEED, after, 50))
    assert gate(*as_quick, "--allow", "start_type", status=5)["problems"][-1]["code"] == "missing"


@pytest.mark.skipif(not REAL.exists(), reason=f"{REAL} is absent")
@pytest.mark.parametrize("name, kind, wall, initial, full, slowest", [
    ("pixel_warm_start", "warm", 156_515_747, 154_636_678, 659_648_153, "activityResume"),
    ("app_startup_before", "cold", 3_468_905_549, 3_455_608_242, None, "bindApplication")])
def test_real_start_ups_are_the_trace_processors(name, kind, wall, initial, full, slowest):
    result = explain(REAL / f"{name}.pftrace", "--startup")
    keys = "count", "type", "wall_ns", "initial_display_ns", "full_display_ns"
    assert [result["startup"][key] for key in keys] == [1, kind, wall, initial, full]
    assert result["findings"][0]["evidence"].endswith(f"in the phase '{slowest}'")
