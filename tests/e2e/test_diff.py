"""`diff` on written recordings with seeded noise, and `record --repeat`."""
import json
import os
import random
import signal
import subprocess

import pytest

from support.paths import PERFCTL
from support.perfctl import perfctl, refusal
from support.protos import perfd_pb2, recording_pb2
from support.recordings import CPU_CLOCK, MS, Frame, Stream, closing, opening, write_chunks, write_recording
from support.schedules import OFF_CPU, Schedule

USUAL = {"layout": 400, "parse": 300, "paint": 200, "flush": 100}
GATE = ("--fail-above", "5%")


def exact(costs, **stream_options):
    """A sample for each ms of each function."""
    stream = Stream(**stream_options)
    for name, cost in costs.items():
        stream.add(["main", name], count=cost)
    return stream


def group(folder, make, runs=5, reason="target_exited"):
    folder.mkdir()
    for number in range(runs):
        write_chunks(folder / f"run-{number}.perfd", [opening(), make().flush(), closing(reason=reason)])
    return folder


def noisy_group(folder, costs, seed, noise=0.015, runs=8):
    generator = random.Random(seed)
    return group(folder, lambda: exact({name: round(cost * generator.gauss(1, noise))
                                        for name, cost in costs.items()}), runs)


def diff(*arguments, status=0):
    return json.loads(perfctl("diff", *arguments, "--json", status=status).stdout)


def results(rows):
    return {row["name"]: row["result"] for row in rows}


def problems(document):
    return [problem["code"] for problem in document["problems"]]


@pytest.fixture
def before(tmp_path):
    return noisy_group(tmp_path / "before", USUAL, seed=0)


def test_noise_passes_and_a_function_ten_percent_slower_fails_and_is_named_first(tmp_path, before):
    for seed in range(1, 9):
        same = diff(before, noisy_group(tmp_path / f"same{seed}", USUAL, seed), *GATE)
        assert same["outcome"] == "passed"
        slower = diff(before, noisy_group(tmp_path / f"slower{seed}", USUAL | {"parse": 330}, seed), *GATE,
                      status=4)
        assert [row["name"] for row in slower["functions"] if row["regression"]] == ["parse"]
        first = slower["functions"][0]
        assert first["name"] == "parse" and abs(first["change"] - 30 * MS) < 2 * first["margin"] < 30 * MS
        assert slower["summary"].startswith("REGRESSION: parse went from")


def unsteady_group(folder, costs, seed):
    """Each run is on a machine up to 30% slower."""
    generator = random.Random(seed)

    def run():
        pace = generator.uniform(1, 1.3)
        return exact({name: round(cost * pace * generator.gauss(1, 0.01)) for name, cost in costs.items()})
    return group(folder, run, runs=8)


def test_a_machine_of_varying_speed_hides_no_change_and_makes_none(tmp_path):
    before = unsteady_group(tmp_path / "before", USUAL, seed=0)
    others = dict.fromkeys(USUAL, "noise")
    slower = diff(before, unsteady_group(tmp_path / "slower", USUAL | {"parse": 330}, 1), *GATE, status=4)
    first = slower["functions"][0]
    assert results(slower["functions"]) == others | {"parse": "slower"}
    assert first["change"] < first["margin"] and 8 < first["steadied_percent"] < 12
    markdown = perfctl("diff", before, tmp_path / "slower", "--markdown").stdout
    assert "%* |" in markdown and markdown.count("\n\\* measured against the rest") == 1
    faster = diff(before, unsteady_group(tmp_path / "faster", USUAL | {"layout": 320}, seed=2), *GATE)
    assert results(faster["functions"]) == others | {"layout": "faster"}
    same = diff(before, unsteady_group(tmp_path / "same", USUAL, seed=4), *GATE)
    assert "the noise could hide" in same["summary"]


def test_a_function_that_stays_the_same_while_all_others_get_faster_passes(tmp_path, before):
    costs = {name: cost if name == "flush" else cost * 0.8 for name, cost in USUAL.items()}
    for seed in range(1, 5):
        document = diff(before, noisy_group(tmp_path / str(seed), costs, seed), *GATE)
        assert results(document["functions"]) == dict.fromkeys(USUAL, "faster") | {"flush": "noise"}


def test_time_is_absolute_so_a_function_that_gets_faster_makes_no_other_look_slower(tmp_path, before):
    document = diff(before, noisy_group(tmp_path / "after", USUAL | {"layout": 100}, seed=1), *GATE)
    assert results(document["functions"]) == {"layout": "faster", "parse": "noise", "paint": "noise",
                                              "flush": "noise"}
    assert document["total"]["result"] == "faster"


def test_a_real_change_under_the_limit_is_shown_and_passes(tmp_path, before):
    after = noisy_group(tmp_path / "after", USUAL | {"parse": 345}, seed=1)
    assert diff(before, after, "--fail-above", "25%")["functions"][0]["result"] == "slower"
    assert diff(before, after)["outcome"] is None
    text = perfctl("diff", before, after, "--fail-above", "10 %", "--limit", "1", status=4).stdout
    assert "REGRESSED  parse\n(3 more; --limit 0 shows all)" in text


def test_many_noisy_functions_do_not_fail_the_gate_by_chance(tmp_path):
    costs = {f"f{number}": 30 for number in range(80)}
    groups = [noisy_group(tmp_path / str(seed), costs, seed, noise=0.2, runs=5) for seed in range(10)]
    documents = [diff(a, b) for a, b in zip(groups[::2], groups[1::2])]
    rows = [row for document in documents for row in document["functions"]]
    # Each of these would have passed for a change if it had been tested alone.
    assert sum(abs(row["change"]) > row["margin"] for row in rows) >= 5
    assert sum(row["result"] != "noise" for row in rows) <= 1


@pytest.mark.parametrize("view", ["blocked", "wall"])
def test_one_wait_that_grows_or_is_new_fails_the_gate(tmp_path, view):
    generator = random.Random(1)

    def runs(name, **waits):
        def run():
            stream = exact(USUAL, events=[CPU_CLOCK, OFF_CPU])
            for function, ms in waits.items():
                stream.add(["main", function], weight=round(ms * MS * generator.gauss(1, 0.01)), event=1)
            return stream
        return group(tmp_path / name, run)

    def regressed(after, status):
        rows = diff(earlier, after, "--time", view, *GATE, status=status)["functions"]
        return [row["name"] for row in rows if row["regression"]]

    earlier = runs("before", load=100)
    assert regressed(runs("same", load=100), 0) == []
    assert regressed(runs("longer", load=150), 4) == ["load"]
    assert regressed(runs("new", load=100, nap=30), 4) == ["nap"]


def test_a_renamed_function_passes_and_a_new_one_fails(tmp_path, before):
    renamed = {"parse_all" if name == "parse" else name: cost for name, cost in USUAL.items()}
    document = diff(before, noisy_group(tmp_path / "renamed", renamed, seed=1), *GATE)
    assert {"parse": "faster", "parse_all": "slower"}.items() <= results(document["functions"]).items()
    added = diff(before, noisy_group(tmp_path / "added", USUAL | {"log": 30}, seed=1), *GATE, status=4)
    assert (added["functions"][0]["name"], added["functions"][0]["percent"]) == ("log", None)


def test_functions_match_across_builds_and_children_counts_what_they_call(tmp_path):
    def build(library, address, copying):
        return lambda: (Stream().add([Frame("", library, address)], 50)
                        .add([Frame("save", library), Frame("memcpy", "/libc.so")], copying))
    groups = [group(tmp_path / "a", build("/old/app", 0x10, 100)),
              group(tmp_path / "b", build("/new/app", 0x90, 150))]
    assert results(diff(*groups)["functions"]) == {"memcpy": "slower", "[unnamed in app]": "noise"}
    assert results(diff(*groups, "--children")["functions"])["save"] == "slower"


def test_two_single_recordings_are_compared_by_sampling_noise_but_not_judged(tmp_path):
    a = group(tmp_path / "a", lambda: exact(USUAL), runs=1) / "run-0.perfd"
    b = group(tmp_path / "b", lambda: exact(USUAL | {"parse": 600, "flush": 110}), runs=1) / "run-0.perfd"
    document = diff(a, b)
    assert results(document["functions"]) == {"parse": "slower", "flush": "noise", "layout": "noise",
                                              "paint": "noise"}
    assert problems(document) == problems(diff(a, b, *GATE, status=5)) == ["few_runs"]


def test_a_slowdown_that_noise_hides_is_not_passed(tmp_path):
    times = iter([100, 140, 60, 130, 170, 90])
    groups = [group(tmp_path / name, lambda: exact({"work": next(times)}), runs=3) for name in "ab"]
    assert problems(diff(*groups, *GATE, status=5)) == ["noise"]


def other_device(path):
    first = opening()
    first.payload.opening.device.kernel = "5.10.0"
    write_chunks(path, [first, exact(USUAL).flush(), closing()])


def lossy(path):
    write_recording(path, exact(USUAL).lose(recording_pb2.LOSS_CAUSE_RING_FULL, 500))


def other_rate(path):
    write_recording(path, exact(USUAL, events=[CPU_CLOCK | {"frequency": 99}]))


@pytest.mark.parametrize("write, code",
                         [(other_device, "device"), (lossy, "untrusted"), (other_rate, "sampling")])
def test_one_unlike_run_stops_the_gate_unless_it_is_allowed(tmp_path, before, write, code):
    after = noisy_group(tmp_path / "after", USUAL, seed=1)
    write(after / "odd.perfd")
    document = diff(before, after, *GATE, status=5)
    assert problems(document) == [code] and "odd.perfd" in document["problems"][0]["message"]
    assert diff(before, after, *GATE, "--allow", code)["problems"][0]["allowed"]


def phone_runs(folder, booted=0, started=100, **device):
    """Times are in minutes."""
    minute, epoch = 60_000 * MS, 10**18
    folder.mkdir()
    for number in range(3):
        first, stream = opening(started_unix_ns=epoch + started * minute), exact(USUAL)
        first.payload.opening.device.MergeFrom(perfd_pb2.Device(**{
            "name": "localhost", "model": "Pixel 8", "build_fingerprint": "shiba/1", "boot_id": "a",
            **device}))
        stream.payload.segment.clocks.unix_ns = epoch + started * minute
        stream.payload.segment.clocks.boot_ns = (started - booted) * minute
        write_chunks(folder / f"{number}.perfd", [first, stream.flush(), closing()])
    return folder


@pytest.mark.parametrize("after, cause", [
    ({"boot_id": "b", "booted": 150}, None),
    ({"name": "container-2"}, None),
    ({"boot_id": "b", "booted": 150, "model": "Pixel 8a"}, "is from Pixel 8a, aarch64"),
    ({"boot_id": "b", "booted": 150, "build_fingerprint": "shiba/2"}, "build shiba/2"),
    ({"boot_id": "b", "booted": 50}, "two devices of one kind"),
])
def test_phones_that_are_all_called_localhost_are_told_apart(tmp_path, after, cause):
    document = diff(phone_runs(tmp_path / "a"), phone_runs(tmp_path / "b", started=200, **after), *GATE,
                    status=5 if cause else 0)
    assert [cause in problem["message"] for problem in document["problems"]] == [True] * bool(cause)


def test_other_events_and_lengths_are_not_comparable(tmp_path, before):
    event = {"name": "cpu-cycles", "unit": "cycles"}
    cycles = group(tmp_path / "cycles", lambda: exact(USUAL, events=[event]))
    document = diff(before, cycles, *GATE, status=5)
    assert "event" in problems(document) and document["functions"] == []
    timed = [group(tmp_path / str(ms), lambda: exact({"work": ms}), reason="duration") for ms in (100, 200)]
    assert problems(diff(*timed, *GATE, status=5)) == ["duration"]


def app_runs(folder, bind=40, frame=6, load=20, khz=1_800_000, celsius=40, frames=30, more=()):
    """An app that starts, draws 30 frames and handles two kinds of message, with times in ms."""
    folder.mkdir()
    generator = random.Random(folder.name)
    for number in range(4):
        schedule = Schedule("looper markers cpufreq")
        main = schedule.thread("app", 100, born=1)
        schedule.row("cpufreq", 0, "frequency", 0, 0, khz)
        schedule.row("cpufreq", 0, "temperature", 0, celsius * 1000, "soc")
        spans = [("bindApplication", bind), ("activityStart", 9),
                 *[("Choreographer#doFrame", frame)] * frames, *[("load", load), ("save", 10)] * 3, *more]
        now = 5.0
        for name, ms in spans:
            end = now + ms * generator.gauss(1, 0.005)
            schedule.slice(main, name, now, end)
            schedule.turn(main, now, end + 0.01)
            now = end + 0.1
        schedule.write(folder / f"{number}.perfd", end=600)
    return folder


@pytest.mark.parametrize("change, regressed", [
    ({}, set()),
    ({"load": 24}, {"messages load"}),
    ({"more": [("sync", 100)]}, {"messages sync"}),
    ({"more": [("tick", 2)]}, set()),
    ({"frame": 7}, {"messages Choreographer#doFrame", "frames p50", "frames p90", "frames p99",
                    "startup first frame"}),
    ({"bind": 50}, {"messages bindApplication", "startup whole start-up", "startup bindApplication"}),
])
def test_messages_frames_and_the_start_up_are_compared(tmp_path, change, regressed):
    document = diff(app_runs(tmp_path / "a"), app_runs(tmp_path / "b", **change), *GATE,
                    status=4 if regressed else 0)
    assert regressed == {f"{kind} {row['name']}" for kind in ("messages", "frames", "startup")
                         for row in document[kind] if row["regression"]}


def test_an_app_that_no_longer_draws_has_not_passed(tmp_path):
    groups = app_runs(tmp_path / "a"), app_runs(tmp_path / "b", frames=0)
    assert problems(diff(*groups, *GATE, status=5)) == ["missing"]
    assert diff(*groups, *GATE, "--allow", "missing")["outcome"] == "passed"


def test_the_whole_systems_frames_are_compared_for_each_process(tmp_path):
    def trace(path, wallpaper_frames):
        lines = ["# tracer: nop"]
        for name, pid, count, ms in ("app", 100, 20, 5), ("wallpaper", 200, wallpaper_frames, 15):
            for start in range(pid * 1000, pid * 1000 + count * 16, 16):
                marks = (start, f"B|{pid}|Choreographer#doFrame"), (start + ms, f"E|{pid}")
                lines += [f"{name}-{pid} ({pid}) [000] ...1 {at / 1000:.6f}: tracing_mark_write: {text}"
                          for at, text in marks]
        path.write_text("\n".join(lines) + "\n")
        return path
    rows = diff(trace(tmp_path / "a.txt", 10), trace(tmp_path / "b.txt", 40))["frames"]
    assert {row["name"]: (row["before"], row["after"]) for row in rows if "p50" in row["name"]} == {
        "p50 of app": (5 * MS, 5 * MS), "p50 of wallpaper": (15 * MS, 15 * MS)}


@pytest.mark.parametrize("change, code",
                         [({"khz": 1_200_000}, "frequency"), ({"celsius": 55}, "temperature")])
def test_a_slower_or_hotter_device_is_not_blamed_on_the_program(tmp_path, change, code):
    groups = app_runs(tmp_path / "a"), app_runs(tmp_path / "b", load=30, **change)
    assert problems(diff(*groups, *GATE, status=5)) == [code]
    assert diff(*groups, *GATE, "--allow", code, status=4)["messages"][0]["name"] == "load"


def test_conditions_are_those_of_the_time_that_is_compared(tmp_path):
    def run(khz_later, celsius_later, ms):
        stream = Stream(sources="stacks cpufreq")
        stream.row("frequency", 0, 0, 2_000_000).row("temperature", 0, 40_000, "soc").add("work", 100)
        stream.row("frequency", 0, 0, khz_later).row("temperature", 0, celsius_later * 1000, "soc")
        return stream.add("work", ms - 100)

    groups = (group(tmp_path / "a", lambda: run(2_000_000, 40, 200), reason="duration"),
              group(tmp_path / "b", lambda: run(1_000_000, 80, 400), reason="duration"))
    assert problems(diff(*groups, *GATE, status=5)) == ["duration", "frequency", "temperature"]
    early = diff(*groups, *GATE, "--to", "100ms")["after"][0]
    assert (early["average_khz"], early["celsius"]) == (2_000_000, 40)


def test_groups_are_folders_comma_lists_or_lists_around_vs(tmp_path, before):
    (before / "notes.txt").write_text("not a recording")
    files = sorted(before.glob("*.perfd"))

    def sizes(*operands):
        document = diff(*operands)
        return len(document["before"]), len(document["after"])
    assert sizes(f"{before}/", f"{files[0]},{files[1]}") == (8, 2)
    assert sizes(*files[:3], "vs", *files[3:]) == (3, 5)
    assert "put 'vs' between" in refusal("diff", *files[:3], status=2)[1]
    assert "named twice" in refusal("diff", before, files[0], "vs", before, status=2)[1]
    assert "has no recordings" in refusal("diff", before, tmp_path)[1]
    assert "missing.perfd" in refusal("diff", before, tmp_path / "missing.perfd")[1]


@pytest.mark.parametrize("flags", ["--fail-above=0.05", "--fail-above=-5%", "--fail-above=nan",
                                   "--fail-above=5ms", "--allow=event"])
def test_unclear_limits_are_refused(flags):
    assert flags.split("=")[0] in refusal("diff", "a.perfd", "b.perfd", flags, status=2)[1]


def test_names_stay_text_in_the_terminal(tmp_path):
    groups = [group(tmp_path / str(cost), lambda: exact({"\x1b[2Jevil": cost})) for cost in (100, 200)]
    text = perfctl("diff", *groups).stdout
    assert "\x1b" not in text and text.count("\\x1b[2Jevil") == 2


def test_repeat_fills_a_folder_that_diff_reads_and_never_mixes_builds_unasked(folder, build):
    def record(*flags, status=0):
        return perfctl("--local", "record", "-o", folder / "runs", *flags, "--json", "--",
                       build("split.c"), "0.05", status=status).stdout
    assert [run["state"] for run in json.loads(record("--repeat", "2"))["runs"]] == ["done", "done"]
    assert "--append" in record("--repeat", "1", status=2)
    record("--repeat", "1", "--append")
    assert sorted(os.listdir(folder / "runs")) == [f"run-00{n}.perfd" for n in (1, 2, 3)]
    document = diff(folder / "runs", folder / "runs")
    assert len(document["after"]) == 3 and results(document["functions"])["sixty"] == "noise"


def test_a_run_that_fails_is_set_aside_and_ends_the_series(folder):
    done = perfctl("--local", "record", "--repeat", "3", "-o", folder / "runs", "--", "mkdir",
                   folder / "once", status=1)
    assert "run 2 had a command that ended with status 1" in done.stderr
    assert sorted(os.listdir(folder / "runs")) == ["run-001.perfd", "run-002.perfd.failed"]


def test_ctrl_c_ends_the_whole_series(folder, spawn, idle):
    process = spawn(PERFCTL, "--local", "record", "--repeat", "3", "-p", idle, "--duration", "10m", "-o",
                    folder / "runs", stderr=subprocess.PIPE)
    next(line for line in process.stderr if "is recording" in line)
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=60) == 1
    assert os.listdir(folder / "runs") == ["run-001.perfd.failed"]


@pytest.mark.parametrize("flags, cause", [
    ("--repeat 0 -- true", "whole number"), ("--append -- true", "needs --repeat"),
    ("--repeat 2 -a", "--duration"), ("--repeat 2 -o - -- true", "a folder"),
    ("--repeat 2 --request-key k -- true", "request key")])
def test_repeat_refuses_what_cannot_work(flags, cause):
    assert cause in perfctl("--local", "record", *flags.split(), status=2).stderr
