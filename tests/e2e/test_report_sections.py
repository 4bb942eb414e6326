"""The sections of a report on recordings with trace events, whose every figure is known."""
import random

import pytest

from support.perfctl import counts, perfctl, refusal, report
from support.protos import recording_pb2 as pb
from support.recordings import (CPU_CLOCK, MS, START_NS, Frame, Stream, Thread, closing, opening,
                                write_chunks,
                                write_recording)

APP = Thread()
WORKER = Thread("worker", 100, 101)
SERVER = Thread("binder:200_1", 200, 201, "system_server")
OFF_CPU = {"name": "off-cpu", "unit": "ns", "off_cpu": True, "position": 1}
RUNNABLE, SLEEPING, DEAD = pb.THREAD_STATE_RUNNABLE, pb.THREAD_STATE_SLEEPING, pb.THREAD_STATE_DEAD


def tracer(sources, number=2):
    return Stream(number, (), sources).thread(APP).thread(SERVER, pb.TARGET_SCOPE_NONE)


def turn(stream, start, end, inferred=0):
    return stream.at(start).row("poll_exit", 100, inferred).at(end).row("poll_enter", 100, inferred)


def sliced(stream, start, end, name, thread=APP):
    return stream.at(start).row("slice_begin", thread.tid, thread.pid, name).at(end).row("slice_end",
                                                                                         thread.tid)


def times(row):
    return tuple(row[key] / MS for key in ("wall_ns", "cpu_ns", "runnable_ns", "blocked_ns", "unknown_ns"))


def scheduled_turn():
    """From 10 to 100 ms: it runs for 40, is runnable for 5 and 15, and sleeps for 30."""
    stream = turn(tracer("looper scheduler"), 10, 100)
    stream.at(1).row("switch", 0, 100).at(20).row("switch", 100, 201, SLEEPING).at(50).row("wake", 201, 100)
    stream.at(55).row("switch", 201, 100, SLEEPING).at(70).row("switch", 100, 201, RUNNABLE)
    return stream.at(85).row("switch", 201, 100, SLEEPING).at(101).row("switch", 100, 0, SLEEPING)


def own_switches(late=0.0):
    stream = Stream(3, (), "looper")
    for start, end, state in [(1, 20, SLEEPING), (55, 70, RUNNABLE), (85, 101, SLEEPING)]:
        stream.at(start + late).row("switch_in", 100).at(end + late).row("switch_out", 100, state)
    return stream


def test_a_threads_own_switches_count_nothing_twice(tmp_path):
    for parts in [scheduled_turn()], [own_switches(0.5), scheduled_turn()]:
        found = report(write_recording(tmp_path / "a", *parts))
        assert [times(row) for row in found["looper"]["messages"]] == [(90, 40, 20, 30, 0)]
        assert found["quality"] == {**found["quality"], "trusted": True, "gaps": []}


def test_without_the_scheduler_turns_may_have_merged(tmp_path):
    path = write_recording(tmp_path / "a", turn(own_switches(), 10, 100, inferred=1))
    found = report(path)
    message, = found["looper"]["messages"]
    assert times(message) == (90, 40, 15, 35, 0) and message["may_be_merged"]
    assert "may have merged" in perfctl("report", path, "--section", "looper").stdout


def test_time_in_a_gap_is_unknown_unless_the_threads_own_switches_tell(tmp_path):
    found = report(write_recording(tmp_path / "a", scheduled_turn().at(60).gap(15, "scheduler", 9)))
    assert times(found["looper"]["messages"][0]) == (90, 30, 5, 30, 25)
    assert found["quality"]["gaps"] == [
        {"source": "scheduler", "cause": "buffer_full", "count": 1, "events": 9, "total_ns": 15 * MS}]
    assert found["quality"]["problems"][0].startswith("scheduler: 9 events are missing, in 1 gap of 15.0 ms")
    assert report(tmp_path / "a", "--from", "80ms")["quality"]["trusted"]

    filled = write_recording(tmp_path / "b", scheduled_turn().at(60).gap(15, "scheduler"), own_switches())
    assert times(report(filled)["looper"]["messages"][0]) == (90, 40, 20, 30, 0)


def test_a_turn_that_a_gap_touches_is_dropped_and_one_still_running_is_listed_apart(tmp_path):
    stream = turn(turn(tracer("looper"), 0, 10), 20, 90).at(30).gap(5, "looper",
                                                                    cause=pb.GAP_CAUSE_TAKEN_OVER)
    found = report(write_recording(tmp_path / "a", stream.at(100).row("poll_exit", 100).at(400)))
    assert [row["wall_ns"] for row in found["looper"]["messages"]] == [10 * MS]
    assert [row["wall_ns"] for row in found["looper"]["unfinished"]] == [300 * MS]
    assert "another tracer" in found["quality"]["problems"][0]


def test_the_headline_tells_of_a_message_that_never_ended_but_not_of_a_dead_threads(tmp_path):
    stream = tracer("looper scheduler").thread(WORKER).at(5).row("poll_exit", 101)
    stream.at(6).row("switch_out", 101, DEAD).at(10).row("poll_exit", 100)
    stream.at(60).row("switch", 201, 0, SLEEPING)
    assert "looper: no whole message; 1 still running at the end" in perfctl(
        "report", write_recording(tmp_path / "a", stream)).stdout


def test_a_thread_whose_leaving_was_not_traced_does_not_run_beside_the_next(tmp_path):
    stream = tracer("scheduler").thread(WORKER)
    stream.at(1).row("switch", 0, 100).at(5).row("switch", 100, 0, SLEEPING).at(10).row("switch", 0, 100)
    stream.at(20).row("switch", 201, 101, SLEEPING).at(70).row("switch", 101, 0, SLEEPING)
    path = write_recording(tmp_path / "a", stream.at(80).row("wake", 0, 100).at(90).row("switch", 0, 100))
    threads = report(path)["scheduler"]["threads"]
    assert [(row["tid"], row["unknown_ns"] / MS) for row in threads] == [(101, 0), (100, 70)]
    assert "Unknown" in perfctl("report", path, "--section", "scheduler").stdout


def test_a_thread_woken_as_it_falls_asleep_is_runnable(tmp_path):
    stream = turn(tracer("looper scheduler"), 10, 100).at(1).row("switch", 0, 100)
    stream.at(19.99).row("wake", 201, 100).at(20).row("switch", 100, 0, SLEEPING).at(50).row("switch", 0, 100)
    # This one was in time to keep it running, and the sleep has a wake-up of its own.
    stream.at(59.99).row("wake", 201, 100).at(60).row("switch", 100, 0, SLEEPING).at(80).row("wake", 201, 100)
    stream.at(85).row("switch", 0, 100).at(101).row("switch", 100, 0, SLEEPING)
    message, = report(write_recording(tmp_path / "a", stream))["looper"]["messages"]
    assert times(message) == (90, 35, 35, 20, 0)


def test_slices_name_and_split_turns(tmp_path):
    stream = sliced(tracer("looper markers"), 0, 500, "the loop")
    sliced(sliced(turn(stream, 10, 20), 11, 19, "one"), 12, 13, "inside")
    sliced(sliced(turn(stream, 30, 60), 31, 39, "first"), 40, 59, "second")
    sliced(sliced(turn(stream, 100, 200), 101, 102, "input"), 102, 103, "vsync")
    sliced(turn(stream, 300, 310), 301, 302, "Lock contention on a monitor lock")
    messages = report(write_recording(tmp_path / "a", stream))["looper"]["messages"]
    assert [(row["name"], row["wall_ns"] / MS)
            for row in sorted(messages, key=lambda row: row["start_ns"])] == [
        ("one", 10), ("first", 10), ("second", 20), ("input", 2), ("vsync", 1), (None, 97), (None, 10)]
    assert not any(row["inferred"] for row in messages)


@pytest.mark.parametrize("loop, names", [
    ("main android.os.Looper.loop android.os.Handler.dispatchMessage",
     ["Ui.handleMessage", "Db.handleMessage"]),
    ("main android.os.Handler.dispatchMessage android.os.Handler.handleCallback", ["Ui$1.run", "Db$2.run"]),
    ("main android::Looper::pollInner(int)", ["on_input", "on_timer"]),
    ("main android::Looper::pollInner(int) Ui::handleMessage(Message) route", ["on_input", "on_timer"]),
    ("main event_loop", ["on_input", "on_timer"]),
])
def test_stacks_name_a_turn_after_what_the_loop_called(tmp_path, loop, names):
    stacks = Stream(1, (CPU_CLOCK, OFF_CPU))
    stacks.at(1).add("main setup", 3).at(11).add(f"{loop} {names[0]} draw memcpy",
                                                 5).add(f"{loop} {names[1]}", 2)
    stacks.at(19.9).add(f"{loop} epoll_wait", weight=10 * MS, event=1)
    stacks.at(31).add(f"{loop} {names[0]}", 2).add(f"{loop} {names[1]} read", weight=15 * MS, event=1)
    found = report(write_recording(tmp_path / "a", stacks, turn(turn(tracer("looper"), 10, 20), 30, 50)))
    assert [(row["name"], row["inferred"]) for row in found["looper"]["messages"]] == [(names[1], True),
                                                                                       (names[0], True)]


def test_samples_of_cycles_name_a_turn_by_their_time_and_not_their_number(tmp_path):
    stacks = Stream(1, ({"name": "cpu-cycles", "unit": "cycles", "frequency": 4000}, OFF_CPU))
    for number in range(20):
        stacks.at(10 + number / 4).add("main loop draw", weight=500_000)
    stacks.at(15).add("main loop load read", weight=12 * MS, event=1)
    found = report(write_recording(tmp_path / "a", stacks, turn(tracer("looper"), 10, 27)))
    assert [row["name"] for row in found["looper"]["messages"]] == ["load"]


def send(stream, ms, caller, number, server, flags=0, code=1, size=8):
    stream.at(ms).row("binder_send", caller.tid, number, server.pid, 0, 0, flags, code)
    return stream if size is None else stream.row("binder_size", caller.tid, number, size)


def reply(stream, ms, server, number, caller):
    stream.at(ms).row("binder_send", server.tid, number, caller.pid, caller.tid, 1)
    return stream.at(ms + 1).row("binder_receive", caller.tid, number)


def test_binder_calls_of_every_outcome(tmp_path):
    stream = tracer("binder").thread(WORKER)
    send(stream, 0, APP, 1, SERVER).at(2).row("binder_receive", 201, 1)
    send(stream, 3, SERVER, 2, APP, code=2).at(4).row("binder_receive", 100, 2)
    send(stream, 5, APP, 3, SERVER, code=3).at(6).row("binder_receive", 201, 3)
    reply(reply(reply(stream, 7, SERVER, 4, APP), 9, APP, 5, SERVER), 19, SERVER, 6, APP)
    send(stream, 30, WORKER, 7, SERVER, flags=0x81, code=4)
    stream.at(31).row("binder_failure", 101, pb.BINDER_FAILURE_DEAD).at(33).row("binder_receive", 201, 7)
    send(stream, 40, WORKER, 8, SERVER, flags=1, code=5, size=None).row("binder_failure", 101)
    send(stream, 50, WORKER, 9, SERVER, code=6).at(56).row("binder_failure", 101, pb.BINDER_FAILURE_FROZEN)
    path = write_recording(tmp_path / "a", send(stream, 60, WORKER, 10, SERVER, code=7).at(70))

    binder = report(path)["binder"]
    assert [binder[key] for key in ("completed", "oneway", "failed", "unfinished", "nested")] == [2, 1, 3, 1,
                                                                                                  1]
    assert (binder["total_ns"], binder["max_ns"]) == (23 * MS, 20 * MS)
    outcomes = [(call["code"], call["outcome"], call["failure"], call["wall_ns"] / MS)
                for call in binder["calls"]]
    assert outcomes == [(1, "completed", None, 20), (7, "unfinished", None, 10), (6, "failed", "frozen", 6),
                        (3, "completed", None, 3), (4, "oneway", None, 0), (None, "failed", "dead", 0),
                        (5, "failed", "failed", 0)]
    assert binder["calls"][4] == {**binder["calls"][4], "flag_names": ["one_way", "0x80"], "queue_ns": 3 * MS}
    assert [(row["server"], row["code"]) for row in binder["main_thread"]["methods"]] == [
        ("system_server", 1), ("system_server", 3)]
    assert [row["code"] for row in binder["served"]["methods"]] == [2]
    assert [call["code"] for call in report(path, "-p", "200")["binder"]["calls"]] == [2]


def test_filters_work_without_samples(tmp_path):
    stream = sliced(sliced(tracer("markers").thread(WORKER), 0, 10, "early"), 20, 30, "late", WORKER)
    path = write_recording(tmp_path / "a", sliced(stream, 0, 5, "not a target's", SERVER))

    def names(*flags):
        return {row["name"] for row in report(path, *flags)["markers"]["slices"]}

    assert names() == names("-p", "100") == {"early", "late"}
    assert names("--thread", "worker") == names("-t", "101") == names("--from", "15ms") == {"late"}
    assert names("--to", "15ms") == {"early"}
    assert refusal("report", path, "-p", "7") == ("not_found", f"{path} has no events in process 7")
    assert refusal("report", path, "--from", "1s")[1].endswith("it lasts 30.0 ms")
    assert "no samples under a function" in refusal("report", path, "--function", "f")[1]
    assert "takes stacks, " in refusal("report", path, "--section", "binders", status=2)[1]


def test_targets_pass_to_children_and_not_to_whoever_gets_the_same_id(tmp_path):
    child, stranger = Thread("child", 300, 300), Thread("stranger", 400, 300)
    stream = tracer("markers scheduler").thread(APP, pb.TARGET_SCOPE_PROCESS).thread(WORKER,
                                                                                     pb.TARGET_SCOPE_NONE)
    stream.at(1).thread(child, pb.TARGET_SCOPE_NONE, START_NS + MS, creator=101).row("switch", 0, 300)
    stream.at(2).row("slice_begin", 300, 300, "left open").at(5).row("switch", 300, 0, DEAD)
    stream.at(6).thread(stranger, pb.TARGET_SCOPE_NONE, START_NS + 6 * MS, creator=201).row("switch", 0, 300)
    path = write_recording(tmp_path / "a", stream.at(20).row("slice_end", 300))
    found = report(path)
    assert [(row["thread"], row["cpu_ns"]) for row in found["scheduler"]["threads"]] == [("child", 4 * MS)]
    assert found["markers"]["unfinished"] == 1
    assert [row["cpu_ns"] for row in report(path, "-p", "400")["scheduler"]["threads"]] == [14 * MS]


def polled_cluster():
    stream = Stream(4, (), "cpufreq").row("cpu", 0, 0, 0, 300, 2000).row("cpu", 0, 1, 0, 300, 2000)
    return stream.row("frequency", 0, 0, 1000, 1).row("frequency_limits", 0, 1, 300, 2000, 1)


def test_the_tracepoint_wins_over_polling_and_segments_restate_nothing(tmp_path):
    polled = polled_cluster().at(30).row("frequency", 0, 0, 2000, 1).row("temperature", 0, 41000, "cpu")
    first = polled.flush()
    polled.new_segment()
    polled.at(61).row("frequency", 0, 0, 2000, 1).at(70).row("temperature", 0, 45500, "cpu").at(100)
    traced = tracer("cpufreq scheduler").at(20).row("frequency", 0, 0, 2000).at(60).row("frequency", 0, 0,
                                                                                        500)
    traced.at(50).row("switch", 0, 100, cpu=1).at(80).row("switch", 100, 0, SLEEPING, cpu=1)
    cpufreq = report(write_recording(tmp_path / "a", first, traced, polled))["cpufreq"]

    for cpu in cpufreq["cpus"]:
        assert {row["khz"]: row["ns"] / MS for row in cpu["time_in_state"]} == {500: 40, 1000: 20, 2000: 40}
        assert (cpu["average_khz"], cpu["polled"], cpu["upper_limit"][0]["khz"]) == (1200, False, 2000)
    assert [cpu["cpu"] for cpu in cpufreq["cpus"]] == [0, 1]
    target = cpufreq["target"]
    assert (target["from"], target["average_khz"], target["running_ns"]) == ("states", 1000, 30 * MS)
    assert [cpu["cpu"] for cpu in target["cpus"]] == [1]
    assert cpufreq["temperatures"] == [{"zone": "cpu", "first": 41000, "last": 45500, "min": 41000,
                                        "max": 45500}]


def test_without_states_samples_tell_where_threads_ran(tmp_path):
    polled = polled_cluster().at(10).row("frequency", 0, 0, 2000, 1).at(40)
    cpufreq = report(write_recording(tmp_path / "a", Stream().add("main", 40), polled))["cpufreq"]
    assert (cpufreq["target"]["from"], cpufreq["target"]["average_khz"]) == ("samples", 1750)
    assert cpufreq["cpus"][0]["polled"]


def test_resources_are_what_changed_in_the_range(tmp_path):
    stream = tracer("resources")
    for ms, resident, faults, priority in (0, 5 << 20, 1000, 120), (10, 9 << 20, 1300, 110), (20, 7 << 20,
                                                                                              1350, 110):
        stream.at(ms).row("resource", 100, pb.RESOURCE_RESIDENT_BYTES, resident)
        stream.row("resource", 100, pb.RESOURCE_MINOR_FAULTS, faults).row("resource", 100,
                                                                          pb.RESOURCE_PRIORITY, priority)
    path = write_recording(tmp_path / "a", stream)
    resources = report(path)["resources"]
    process, = resources["processes"]
    assert (process["minor_faults"], process["resident_bytes"]["max"]) == (350, 9 << 20)
    assert process["readings"]["minor_faults"][1] == [START_NS + 10 * MS, 1300]
    assert resources["threads"][0]["priority"] == {"first": 120, "last": 110, "min": 110, "max": 120}
    assert report(path, "--from", "15ms")["resources"]["processes"][0]["minor_faults"] == 50
    assert "at most 9.00 MiB resident; 350 page faults" in perfctl("report", path).stdout


def test_what_has_died_has_no_resources_in_a_later_range(tmp_path):
    stream = tracer("resources scheduler").thread(WORKER)
    stream.row("resource", 100, pb.RESOURCE_RESIDENT_BYTES, 5 << 20)
    for thread in APP, WORKER:
        stream.row("resource", thread.tid, pb.RESOURCE_PRIORITY, 120)
    stream.at(10).row("switch", 100, 101, DEAD).at(20).row("switch", 101, 0, DEAD).at(30)
    path = write_recording(tmp_path / "a", stream)
    for start, pids, tids in ("5ms", [100], [100, 101]), ("15ms", [100], [101]), ("25ms", [], []):
        resources = report(path, "--from", start)["resources"]
        assert [process["pid"] for process in resources["processes"]] == pids
        assert [thread["tid"] for thread in resources["threads"]] == tids


@pytest.mark.parametrize("sources, end", [("resources scheduler", ("switch", 300, 0, DEAD)),
                                          ("resources", ("ended", 300, 1))], ids=["switches", "polling"])
def test_a_new_process_does_not_get_the_resources_of_its_pids_last_owner(tmp_path, sources, end):
    stream = tracer(sources)
    for ms, name, size in (0, "large", 900), (1000, "small", 1):
        stream.at(ms).thread(Thread(name, 300, 300, name), pb.TARGET_SCOPE_PROCESS, ms and START_NS + ms * MS)
        stream.row("resource", 300, pb.RESOURCE_RESIDENT_BYTES, size << 20).at(ms + 10).row(*end)
    path = write_recording(tmp_path / "a", stream.at(2000))
    for flags, expected in (((), [("large", 900), ("small", 1)]), (("--from", "500ms"), [("small", 1)]),
                            (("--from", "500ms", "--to", "900ms"), [])):
        assert [(process["process"], process["resident_bytes"]["max"] >> 20)
                for process in report(path, *flags)["resources"]["processes"]] == expected


def test_a_process_that_returns_to_an_earlier_name_has_that_name(tmp_path):
    stream = Stream(sources="stacks resources")
    for name in "python3", "launcher", "python3":
        thread = Thread(name, 100, 100, name)
        stream.thread(thread).add("main", thread=thread)
    stream.row("resource", 100, pb.RESOURCE_RESIDENT_BYTES, 1 << 20)
    [process] = report(write_recording(tmp_path / "a", stream))["resources"]["processes"]
    assert process["process"] == "python3"


def test_stacks_by_cpu_blocked_and_wall_time(tmp_path):
    schedule = Frame("schedule", "[kernel]", kind=pb.LIBRARY_KIND_KERNEL)
    preempted = Frame("[preempted]", "[preempted]", kind=pb.LIBRARY_KIND_LABEL)
    stacks = Stream(1, (CPU_CLOCK, OFF_CPU)).at(10).add("main work", 10)
    stacks.at(20).add(["main", "read", schedule], weight=35 * MS, event=1)
    stacks.at(70).add(["main", "work", schedule, preempted], weight=15 * MS, event=1)
    path = write_recording(tmp_path / "a", stacks, scheduled_turn())

    def self_ms(view):
        rows = report(path, "--time", view)["stacks"]["functions"]
        return {row["name"]: row["self_weight"] / MS for row in rows if row["self"]}

    assert self_ms("cpu") == {"work": 10}
    assert self_ms("blocked") == {"read": 35}
    assert self_ms("wall") == {"read": 35, "[preempted]": 15, "work": 10}
    found = report(path)
    assert counts(found["stacks"]["functions"])["work"] == (10, 10)
    offcpu = found["offcpu"]
    assert (offcpu["blocked_ns"], offcpu["preempted_ns"]) == (35 * MS, 15 * MS)
    assert [(row["frames"], row["preempted"]) for row in offcpu["waits"]] == [(["main", "read"], False),
                                                                              (["main", "work"], True)]
    assert [(row["waker"]["process"], row["blocked_ns"])
            for row in offcpu["wakers"]] == [("system_server", 30 * MS)]
    assert "read < main" in perfctl("report", path).stdout
    part = report(path, "--from", "30ms", "--to", "75ms")["offcpu"]
    assert (part["blocked_ns"], part["preempted_ns"]) == (25 * MS, 5 * MS)
    on_cpu = write_recording(tmp_path / "b", Stream().add("main"))
    assert "record the source offcpu" in refusal("report", on_cpu, "--time", "wall")[1]


def long_wait(tmp_path):
    stacks = Stream(1, (CPU_CLOCK, OFF_CPU)).add("main work", 100)
    return write_recording(tmp_path / "a", stacks.add("main read", weight=900 * MS, event=1).at(1000))


def test_folded_time_makes_waits_as_wide_as_they_are_long(tmp_path):
    path = long_wait(tmp_path)

    def lines(*flags):
        return perfctl("export", path, "--format", "folded-time", *flags).stdout

    assert lines("--time", "wall") == "app;main;read 900000\napp;main;work 100000\n"
    assert lines("--time", "blocked") == lines("-e", "off-cpu") == "app;main;read 900000\n"
    for flags in ["--time", "wall"], ["--time", "blocked"], ["-e", "off-cpu"]:
        assert perfctl("export", path, *flags).stdout == lines(*flags)
    for flags in [], ["--time", "cpu"]:
        assert perfctl("export", path, *flags).stdout == "app;main;work 100\n"
    counted = perfctl("export", path, "--format", "folded", "--time", "wall")
    assert counted.stdout == "app;main;read 1\napp;main;work 100\n" and "folded-time" in counted.stderr
    cycles = Stream(events=[{"name": "cpu-cycles", "unit": "cycles"}]).add("main work", 3)
    path = write_recording(tmp_path / "b", cycles)
    assert "does not count time" in refusal("export", path, "--format", "folded-time")[1]


def test_a_long_wait_adds_no_sampling_error_to_wall_time(tmp_path):
    found = report(long_wait(tmp_path), "--time", "wall")
    assert found["stacks"]["sampling_error"] == pytest.approx(0.098 / 10, rel=0.01)
    assert "may be off" not in str(found["quality"]["notes"])


def three_segments():
    """A call is sent in the first and answered in the third. Each has a whole call of another thread."""
    stream, chunks = tracer("binder"), []
    send(stream, 0, APP, 1, SERVER).at(1).row("binder_receive", 201, 1)
    other = SERVER._replace(tid=202)
    for segment in range(3):
        send(stream.thread(WORKER), 100 * segment + 10, WORKER, 10 + segment, other)
        reply(stream.row("binder_receive", 202, 10 + segment), 100 * segment + 20, other, 20 + segment,
              WORKER)
        if segment == 2:
            reply(stream, 250, SERVER, 2, APP)
        chunks.append(stream.at(100 * segment + 100).flush())
        stream.new_segment()
    return chunks


def set_first(column, value):
    return lambda trace: getattr(trace, column).__setitem__(0, value)


@pytest.mark.parametrize("damage, cause", [
    (lambda trace: trace.tid.pop(), "unequal length"),
    (lambda trace: trace.values.pop(), "miscount"),
    (set_first("shape", 2**32 - 1), "miscount"),
    (set_first("texts", 99), "text that does not exist"),
    (set_first("time_delta", -2**62), "negative or too large"),
    (set_first("cpu", 5000), "CPU past"),
    (set_first("text_table", b"x" * 9000), "8,192 bytes"),
    ("flipped", "good checksum"),
    ("missing", "segment is missing"),
])
def test_a_damaged_chunk_becomes_a_gap(tmp_path, damage, cause):
    first, second, third = three_segments()
    assert report(write_recording(tmp_path / "a", first, second, third))["binder"]["completed"] == 4
    if callable(damage):
        damage(second.payload.trace)
    middle = {"flipped": second.encode()[:-1] + b"?", "missing": b""}.get(damage, second)
    found = report(write_chunks(tmp_path / "a", [opening(), first, middle, third, closing()]))
    assert (found["binder"]["completed"], found["binder"]["unfinished"]) == (2, 1)
    assert found["quality"]["gaps"] == [
        {"source": "binder", "cause": "damage", "count": 1, "events": 0, "total_ns": 100 * MS}]
    assert cause in found["quality"]["problems"][0]


@pytest.mark.parametrize("seed", range(8))
def test_any_events_in_any_order_give_a_report_and_exports(tmp_path, seed):
    chance = random.Random(seed)
    stream = Stream(1, (CPU_CLOCK, OFF_CPU), "looper cpufreq")
    for _ in range(4000):
        stream.at(chance.randrange(1000))
        kind = chance.choice([0, *range(2, 31)] * 20 + [pb.TRACE_KIND_GAP])
        values = [chance.choice([-2**63, -1, 2**32, 2**63 - 1] if chance.random() < 0.03 else range(5))
                  for _ in range(chance.randrange(8))]
        texts = chance.choices(["", "a", "AIDL::", "HIDL::a::server", b"\xff\x1b[2J"], k=chance.randrange(4))
        stream.row(kind, chance.randrange(5), *values, *texts, cpu=chance.choice([None, 0, 1]))
        if chance.random() < 0.05:
            stream.add("main f", thread=Thread("t", chance.randrange(3), chance.randrange(6)),
                       event=chance.randrange(2))
    path = write_recording(tmp_path / "a", stream)
    for row in report(path)["looper"]["messages"]:
        assert row["wall_ns"] == row["cpu_ns"] + row["runnable_ns"] + row["blocked_ns"] + row["unknown_ns"]
    assert "\x1b" not in perfctl("report", path, "--limit", "0").stdout
    for name in "perfetto", "art-trace", "cpufreq", "csv":
        perfctl("export", path, "--format", name, "-o", tmp_path / "out")


def test_a_wait_that_lasts_until_the_next_sample_ends_where_the_scheduler_ran_its_thread(tmp_path):
    thread = Thread("app", 100, 100)
    waits = Stream(1, (OFF_CPU,), "offcpu").at(20).add("main read", thread=thread, weight=45_000_000)
    trace = Stream(2, (), "scheduler").thread(thread).at(1).row("switch", 0, 100)
    trace.at(20).row("switch", 100, 0, SLEEPING).at(55).row("switch", 0, 100)
    trace.at(90).row("switch", 100, 0, SLEEPING)
    path = write_recording(tmp_path / "late.perfd", waits.at(90), trace)
    assert report(path, "-e", "off-cpu")["stacks"]["weight"] == 35_000_000


def crash_copy(ms):
    """What a ring stores of the scheduler's events for so long."""
    return tracer("scheduler").gap(ms, "scheduler", cause=pb.GAP_CAUSE_IN_MEMORY)


def test_such_a_wait_and_its_poll_also_end_there_after_a_rings_crash(tmp_path):
    waits = Stream(1, (OFF_CPU,), "offcpu looper").at(20).row("poll_enter", 100, 1)
    waits.add("main poll", weight=45 * MS).at(65).row("poll_exit", 100, 1).at(80).row("poll_enter", 100, 1)
    trace = crash_copy(90).at(1).row("switch_in", 100).at(20).row("switch_out", 100, SLEEPING)
    trace.at(55).row("switch_in", 100).at(80).row("switch_out", 100, SLEEPING)
    found = report(write_recording(tmp_path / "a", waits.at(90), trace.at(90)), "-e", "off-cpu")
    assert found["stacks"]["weight"] == 35 * MS
    assert [message["wall_ns"] for message in found["looper"]["messages"]] == [25 * MS]


@pytest.mark.parametrize("ends_whole", [False, True])
def test_a_ring_that_crashed_still_says_what_ended_a_wait_and_what_it_was_for(tmp_path, ends_whole):
    waits = turn(Stream(1, (OFF_CPU,), "offcpu looper"), 10, 80).at(20).add("main read", weight=35 * MS)
    waits.at(1).row("switch_in", 100).at(20).row("switch_out", 100, pb.THREAD_STATE_UNINTERRUPTIBLE)
    waits.at(55).row("switch_in", 100).at(80).row("switch_out", 100, SLEEPING)
    trace = crash_copy(90).at(50).row("wake", SERVER.tid, 100).row("blocked_reason", SERVER.tid, 100, 1, "f")
    if ends_whole:
        trace.at(95).row("switch", 0, SERVER.tid)
    path = write_recording(tmp_path / "a", waits.at(100), trace.at(100))
    assert [row["blocked_ns"] for row in report(path)["offcpu"]["wakers"]] == [30 * MS]
    assert "disk" in perfctl("explain", path, "--json").stdout
