"""`explain` on made-up schedules, whose right answers are exact."""
import os
import random
import subprocess

import pytest

from support.paths import PERFCTL
from support.perfctl import perfctl, refusal, report
from support.protos import recording_pb2 as pb
from support.recordings import MS, Frame
from support.schedules import (DEAD, RUNNABLE, SLEEPING, UNINTERRUPTIBLE, Schedule, chain, every_part,
                               explain, faults, kernel, libc)

LOOP = ["main", Frame("android::Looper::pollOnce(int)", "/system/lib64/libutils.so")]
DRAWING = ("Choreographer#doFrame", "DrawFrame")
MONITOR = ("monitor contention with owner {} at void com.example.Store.save(int)(Store.java:12) waiters=0 "
           "blocking from void com.example.Store.load()(Store.java:30)")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x.perfd"


def app(sources=None):
    schedule = Schedule(sources) if sources else Schedule()
    return schedule, schedule.thread("app", 100)


def waiting_message(schedule, main, start, end, stack="", waker=None, then=SLEEPING):
    """A message that runs for 1 ms, waits from `start` to `end`, and runs for 1 ms more."""
    schedule.run(main, start - 1, start, then=then)
    schedule.wait(main, start, end, stack and [*LOOP, *stack], waker, cpu=1 if waker else 0)
    schedule.run(main, end, end + 1)
    schedule.turn(main, start - 1, end + 1)


def computing_message(schedule, main, start, end, *stack):
    schedule.run(main, start, end, stack=[*LOOP, *stack])
    schedule.turn(main, start, end)


def texts(result):
    return [finding["text"] for finding in result["findings"]]


def test_repeats_are_grouped_and_the_largest_cause_comes_first(path):
    schedule, main = app()
    waiting_message(schedule, main, 11, 111, ["nap", libc("usleep"), libc("nanosleep"), kernel("schedule")])
    for start in (200, 300, 400):
        computing_message(schedule, main, start, start + 50, "parse", libc("memcpy"))
    computing_message(schedule, main, 500, 510, "quick")
    result = explain(schedule.write(path))

    assert result["headlines"] == ["4 of 5 messages over 16.7 ms (longest 102 ms)"]
    assert [(f["cause"], f["function"], f["count"], f["ns"]) for f in result["findings"]] == [
        ("running", "parse", 3, 150 * MS), ("sleep", "nap", 1, 100 * MS)]
    assert texts(result) == ["main thread running in parse on cpu0", "main thread sleeping in nap (usleep)"]
    assert [span["slow"] for span in result["spans"]] == [True] * 4 + [False]
    assert result["notes"] == []
    assert explain(path, "--messages")["headlines"][1].endswith("1 of the longest that is not slow.")
    assert "\n1. 3 messages, 150 ms: main thread running in parse" in perfctl("explain", path).stdout


def test_quick_messages_and_an_idle_looper_are_no_fault(path):
    schedule, main = app()
    for start in range(10, 10_000, 500):
        computing_message(schedule, main, start, start + 5, "quick")
    assert faults(explain(schedule.write(path))) == []
    assert perfctl("explain", path).stdout.splitlines()[:5] == [
        "0 of 20 messages over 16.7 ms (longest 5.00 ms)", "Nothing is slow.", "", "Where the time went:",
        "1. 20 times, 100 ms: main thread in quick, 5.00 ms each time: running"]
    assert explain(path, "--messages")["findings"][0]["count"] == 10
    assert "\nNone is slow. " in perfctl("explain", path, "--messages").stdout
    assert explain(path, "--slow", "4ms")["findings"][0]["count"] == 20


@pytest.mark.parametrize("stack, own", [
    (["mine", "void std::sort<int*>(int*, int*)", "__memmove_avx", kernel("page_fault")], "mine"),
    ([Frame("com.example.Feed.bind", "/data/app/x/base.apk"),
      Frame("androidx.core.View.post", "/data/app/x/base.apk"),
      Frame("android.view.View.measure", "/system/framework/arm64/boot.oat")], "com.example.Feed.bind"),
    ([Frame("onDraw", "/data/app/x/base.apk!/lib/arm64-v8a/libgame.so"),
      Frame("SkDraw", "/system/lib64/libhwui.so")], "onDraw"),
    ([Frame("main", "/system/bin/app_process64"), Frame("SkDraw", "/system/lib64/libhwui.so"), libc("free")],
     "SkDraw"),
    ([Frame("serve", "/system/bin/netd"), Frame("inflate", "/system/lib64/libz.so")], "serve"),
])
def test_the_function_is_the_programs_own(path, stack, own):
    schedule, main = app()
    schedule.run(main, 10, 60, stack=stack)
    schedule.turn(main, 10, 60)
    assert explain(schedule.write(path))["findings"][0]["function"] == own


def test_work_spread_over_many_functions_is_named_for_their_caller(path):
    schedule, main = app()
    schedule.run(main, 10, 110)
    schedule.turn(main, 10, 110)
    for helper in range(25):
        start = 10 + 4 * helper
        schedule.sample(main, start, start + 4, [*LOOP, "dispatch", "inflate", f"helper{helper}"])
    [finding] = explain(schedule.write(path))["findings"]
    assert (finding["ns"], finding["under"]) == (100 * MS, "inflate")
    assert finding["text"].startswith("main thread running under inflate (100% of the samples) on cpu0: 4% ")
    assert finding["text"].endswith("the rest in 22 other places")


def test_time_without_samples_has_a_function_only_between_two_that_agree(path):
    schedule, main = app()
    schedule.run(main, 10, 310)
    schedule.turn(main, 10, 310)
    for ms, function in ((10, "parse"), (209, "parse"), (309, "draw")):
        schedule.sample(main, ms, ms + 1, function)
    assert texts(explain(schedule.write(path))) == [
        "main thread running in parse on cpu0", "main thread running on cpu0 [no sample says where]"]


@pytest.mark.parametrize("limit, words", [
    (576_000, "at 576 MHz, held down by a limit of 576 of 1,804 MHz"), (1_200_000, "at 576 MHz"),
    (1_804_000, "at 576 MHz")])
def test_a_limit_is_blamed_only_if_the_cpu_sat_at_it(path, limit, words):
    schedule, main = app()
    schedule.row("cpufreq", 0, "cpu", 0, 0, 0, 300_000, 1_804_000)
    schedule.row("cpufreq", 0, "frequency_limits", 0, 0, 300_000, limit)
    schedule.row("cpufreq", 0, "frequency", 0, 0, 576_000)
    computing_message(schedule, main, 10, 60, "upload")
    assert texts(explain(schedule.write(path))) == [f"main thread running in upload on cpu0 {words}"]


def test_the_limit_that_is_named_is_the_one_that_held_it_longest(path):
    schedule, main = app()
    for cpu, khz, start, end in ((0, 300_000, 10, 12), (1, 500_000, 12, 110)):
        schedule.row("cpufreq", 0, "cpu", 0, cpu, cpu, khz, 4 * khz)
        schedule.row("cpufreq", 0, "frequency_limits", 0, cpu, khz, khz)
        schedule.row("cpufreq", 0, "frequency", 0, cpu, khz)
        schedule.run(main, start, end, cpu, stack="upload")
    schedule.turn(main, 10, 110)
    assert texts(explain(schedule.write(path)))[0].endswith(
        "on a big core at 500 MHz, held down by a limit of 500 of 2,000 MHz")


def test_a_preempted_thread_is_behind_whoever_had_the_cpu_that_it_lost(path):
    schedule, main = app()
    schedule.run(main, 10, 20, then=RUNNABLE, stack=[*LOOP, "layout"])
    for pid, name, start, end in ((200, "dex2oat", 20, 50), (201, "dex2oat", 50, 80), (202, "logd", 80, 120)):
        schedule.run(schedule.thread(name, pid, target=False), start, end)
    schedule.run(schedule.thread("bystander", 300, target=False), 0, 120, cpu=1)
    schedule.run(main, 120, 125, cpu=1)
    schedule.turn(main, 10, 125)
    assert texts(explain(schedule.write(path))) == [
        "main thread waiting for a CPU in layout, behind 2 processes named dex2oat (60% of it) and others"]


@pytest.mark.parametrize("owner", ["Saver (101)", "Saver (7)"], ids=["by tid", "by ART's own number"])
def test_a_call_is_followed_through_the_servers_monitor_to_the_disk(path, owner):
    schedule, main = app()
    server = schedule.thread("binder:500_1", 500, 501, "system_server", target=False)
    saver = schedule.thread("Saver", 500, 101, "system_server", target=False)
    waiting_message(schedule, main, 10, 110, ["bind", libc("ioctl")], server)
    schedule.call(main, server, 10, 110)
    schedule.run(server, 10, 12, cpu=1)
    schedule.slice(server, "AIDL::java::IStore::load::server", 10.5, 109.5)
    schedule.slice(server, MONITOR.format(owner), 12, 108)
    schedule.wait(server, 12, 108)
    schedule.run(server, 108, 110, cpu=1)
    schedule.run(saver, 1, 5, cpu=2, then=UNINTERRUPTIBLE)
    schedule.wait(saver, 5, 107, cpu=2)
    schedule.row("scheduler", 107, "blocked_reason", 0, saver.tid, 1, "f2fs_sync_file", cpu=2)
    schedule.run(saver, 107, 109, cpu=2)
    [finding] = explain(schedule.write(path))["findings"]

    assert [(part["kind"], part["tid"], part["ns"]) for part in chain(finding)] == [
        ("binder", 100, 100 * MS), ("lock", 501, 96 * MS), ("disk", 101, 95 * MS)]
    assert finding["text"] == (
        "main thread in a binder call to system_server, IStore::load, from bind; the server was waiting for "
        "a lock (the monitor taken in com.example.Store.save) in 'AIDL::java::IStore::load::server', held by "
        "Saver; Saver was waiting for the disk (f2fs_sync_file)")


def test_a_call_that_no_thread_takes_is_queued(path):
    schedule, main = app()
    server = schedule.thread("busy", 500, target=False)
    waiting_message(schedule, main, 10, 110, waker=server)
    schedule.run(server, 0, 111, cpu=1)
    schedule.call(main, server, 10, 110, taken=105)
    assert texts(explain(schedule.write(path))) == [
        "main thread in a binder call to busy, code 7; no thread of the server had taken the call"]


def test_a_server_that_is_a_target_too_is_not_blamed_twice(path):
    schedule, main = app()
    server = schedule.thread("server", 500)
    schedule.run(main, 9, 10)
    schedule.call(main, server, 10, 110)
    schedule.run(server, 10, 110, cpu=1, stack="main serve")
    schedule.slice(server, "AIDL::cpp::IStore::load::cppServer", 11, 109)
    schedule.run(main, 110, 111)
    assert texts(explain(schedule.write(path))) == [
        "main thread of app in a binder call to server, IStore::load; "
        "the server was running in serve on cpu1"]
    assert ", tid 500 of server, until " in perfctl("explain", path, "--span").stdout


def test_a_filter_keeps_the_stacks_of_the_thread_that_was_waited_for(path):
    schedule, main = app()
    worker = schedule.thread("worker", 100, 101, "app")
    waiting_message(schedule, main, 10, 110, ["load", libc("pthread_mutex_lock")], worker)
    computing_message(schedule, main, 300, 500, "later")
    schedule.run(worker, 5, 111, cpu=1, stack="work decode")
    assert texts(explain(schedule.write(path), "-t", "100", "--to", "20ms")) == [
        "main thread waiting for a lock in load (pthread_mutex_lock), last held by worker; "
        "worker was running in decode on cpu1"]


@pytest.mark.parametrize("name, activity, words", [
    ("Alloc concurrent copying GC", "garbage_collection", "garbage collection"),
    ("Lcom/example/Feed;", "class_loading", "class loading"),
    ("JIT compiling void com.example.Feed.bind()", "jit", "JIT compilation")])
def test_the_runtimes_work_is_named(path, name, activity, words):
    schedule, main = app()
    computing_message(schedule, main, 10, 100, "bind")
    schedule.slice(main, name, 20, 100)
    schedule.slice(main, "inner", 21, 99)
    finding = explain(schedule.write(path))["findings"][0]
    assert (finding["parts"][0]["activity"], finding["ns"]) == (activity, 80 * MS)
    assert f"in bind for {words}" in finding["text"]


def test_threads_that_wake_each_other_are_not_followed_for_ever(path):
    schedule, main = app()
    other = schedule.thread("other", 100, 101, "app")
    schedule.run(other, 1, 2, cpu=1)
    schedule.slice(other, MONITOR.format("main (100)"), 2, 200)
    schedule.run(other, 200, 201, cpu=1)
    waiting_message(schedule, main, 10, 110)
    schedule.slice(main, MONITOR.format("other (101)"), 10, 110)
    finding = explain(schedule.write(path), "-t", "100")["findings"][0]
    assert [(part["kind"], part["tid"]) for part in chain(finding)] == [
        ("lock", 100), ("lock", 101), ("not_followed", 100)]


def test_a_message_that_never_ends_is_a_finding(path):
    schedule, main = app()
    computing_message(schedule, main, 1, 2, "quick")
    schedule.run(main, 10, 11)
    schedule.turn(main, 10, None)
    result = explain(schedule.write(path, end=5000))
    assert result["spans"][0]["unfinished"] and result["findings"][0]["ns"] > 4900 * MS
    assert "in the unfinished message" in result["findings"][0]["evidence"]


def test_time_whose_events_were_lost_is_unknown(path):
    schedule, main = app()
    schedule.run(main, 10, 20)
    schedule.gap(15, 90, "scheduler offcpu")
    schedule.run(main, 100, 110)
    schedule.turn(main, 10, 110)
    result = explain(schedule.write(path))
    assert texts(result)[0] == "main thread in an unknown state [events were lost]"
    assert result["notes"] == ["Events were lost 1 time, so slow spans may be missing."]


def compute_and_sleep(sources):
    schedule, main = app(sources)
    schedule.wait(main, 0, 10, [*LOOP, libc("epoll_pwait")])
    schedule.run(main, 10, 110, stack=[*LOOP, "parse"])
    schedule.wait(main, 110, 170, [*LOOP, "nap", libc("nanosleep")])
    schedule.wait(main, 170, 900, [*LOOP, libc("epoll_pwait")])
    schedule.slice(main, "onClick", 10, 170)
    return schedule


def test_with_only_stacks_it_infers_busy_spells_and_says_what_to_record(path):
    result = explain(compute_and_sleep("stacks").write(path))
    assert texts(result) == ["main thread running in parse on cpu0 [inferred from samples]"]
    assert result["headlines"][0].startswith("No frames, looper messages")
    [note] = result["notes"]
    assert all(words in note for words in ("offcpu (", "looper (", "markers (", "--sources all"))
    assert "stacks" not in note


def test_samples_of_waits_part_the_work_at_each_poll(path):
    result = explain(compute_and_sleep("stacks offcpu").write(path))
    assert [(f["cause"], f["function"], f["ns"]) for f in result["findings"]] == [
        ("running", "parse", 100 * MS), ("sleep", "nap", 60 * MS)]


def test_with_only_stacks_no_finding_is_not_taken_for_health(path):
    schedule, main = app("stacks")
    schedule.run(main, 10, 15, stack="main nap")
    schedule.run(main, 900, 905, stack="main nap")
    text = perfctl("explain", schedule.write(path)).stdout
    assert "cannot tell whether anything was slow" in text and "Nothing is slow" not in text


@pytest.mark.parametrize("call, count", [("pthread_mutex_lock", 1), ("pthread_join", 0)])
def test_a_main_thread_that_was_stuck_before_the_recording_is_a_finding(path, call, count):
    schedule, main = app("stacks offcpu looper")
    schedule.wait(main, 1, 2000, [*LOOP, "click", libc(call)])
    findings = explain(schedule.write(path))["findings"]
    assert [(f["cause"], f["function"], f["ns"]) for f in findings] == [("lock", "click", 1999 * MS)] * count


def test_a_lock_that_is_never_let_go_has_an_unknown_holder(path):
    schedule, main = app("stacks offcpu looper scheduler")
    schedule.run(main, 1, 2)
    schedule.steps.append((2, lambda: schedule.stream.add(
        ["click", libc("pthread_mutex_lock")], thread=main, weight=998 * MS, event=1)))
    [finding] = explain(schedule.write(path, end=1000))["findings"]
    assert finding["text"].endswith("[holder unknown: no thread was seen to let it go]")
    assert "in the unfinished busy spell" in finding["evidence"]


@pytest.mark.parametrize("waker_pid, then, words", [
    (200, DEAD, "[holder unknown: no thread was seen to let it go]"),
    (200, SLEEPING, "last held by other"),
    (100, DEAD, "last held by other")], ids=["killed", "shared_lock", "own_lock"])
def test_whoever_kills_a_waiting_thread_is_not_taken_for_the_locks_holder(path, waker_pid, then, words):
    schedule, main = app()
    other = schedule.thread("other", waker_pid, 201, "app", target=False)
    schedule.run(other, 5, 111, cpu=1)
    schedule.run(main, 9, 10)
    schedule.wait(main, 10, 110, ["load", libc("pthread_mutex_lock")], other, cpu=1)
    schedule.run(main, 110, 112, then=then)
    assert words in perfctl("explain", schedule.write(path), "--span", "-t", "100").stdout


@pytest.mark.parametrize("ender, end, words", [
    ("other", 110.5, "[holder unknown: no thread was seen to let it go]"),
    ("main", 110.5, "last held by other"), ("other", 300, "last held by other")],
    ids=["killed_from_inside", "exits_with_the_lock", "holder_exits_later"])
def test_a_thread_that_kills_its_own_process_is_not_taken_for_the_locks_holder(path, ender, end, words):
    schedule, main = app()
    other, third = schedule.thread("other", 100, 101, "app"), schedule.thread("third", 100, 102, "app")
    schedule.run(third, 1, 2, cpu=2)
    schedule.run(other, 5, end + 1, cpu=1, then=DEAD)
    schedule.run(main, 9, 10)
    schedule.wait(main, 10, 110, ["load", libc("pthread_mutex_lock")], other, cpu=1)
    schedule.run(main, 110, 112, then=DEAD)
    schedule.wait(third, 2, end, waker={"other": other, "main": main}[ender], cpu=int(ender == "other"))
    schedule.run(third, end + 1, end + 3, cpu=2, then=DEAD)
    assert words in perfctl("explain", schedule.write(path), "--span", "-t", "100").stdout


def test_a_death_that_the_scheduler_missed_still_ends_a_threads_time(path):
    schedule, main = app()
    schedule.run(main, 0, 100)
    schedule.run(schedule.thread("worker", 100, 101, born=10), 10, 20, cpu=1)
    schedule.row("offcpu", 30, "switch_out", 101, DEAD, cpu=None)
    spans = explain(schedule.write(path), "--span", "-t", "101")["spans"]
    assert [span["wall_ns"] for span in spans] == [20 * MS]


@pytest.mark.parametrize("sources", ["stacks offcpu", "stacks offcpu scheduler"])
def test_a_thread_that_execs_goes_on_as_the_main_thread(path, sources):
    schedule = Schedule(sources)
    schedule.thread("app", 100)
    schedule.thread("worker", 100, 101)
    for ms, cpu, tid, state in ((0, 0, 100, None), (5, 1, 101, None), (10, 0, 100, DEAD),
                                (20, 1, 100, SLEEPING), (90, 1, 100, None), (99, 1, 100, SLEEPING)):
        if state is None:
            schedule.row("scheduler", ms, "switch", 0, tid, RUNNABLE, 120, cpu=cpu)
            schedule.row("offcpu", ms, "switch_in", tid, cpu=cpu)
        else:
            schedule.row("offcpu", ms, "switch_out", tid, state, cpu=None if state == DEAD else cpu)
            schedule.row("scheduler", ms, "switch", tid, 0, state, 120, cpu=cpu)
    for ms, count in (1, 0), (8, 100), (50, 700):
        schedule.row("", ms, "resource", 100, pb.RESOURCE_MINOR_FAULTS, count, cpu=None)
    spans = explain(schedule.write(path), "--span")["spans"]
    assert sorted((span["tid"], span["wall_ns"] // MS) for span in spans) == [(100, 100), (101, 20)]
    assert [process["minor_faults"] for process in report(path)["resources"]["processes"]] == [700]


def test_a_threads_time_ends_with_its_death(path):
    schedule, main = app()
    schedule.run(main, 0, 100)
    schedule.run(schedule.thread("worker", 100, 101, born=10), 10, 30, cpu=1, then=DEAD)
    schedule.write(path)
    assert [span["wall_ns"] for span in explain(path, "--span", "-t", "101")["spans"]] == [20 * MS]
    assert [span["tid"] for span in explain(path, "--span", "--from", "50ms")["spans"]] == [100]


def test_a_worker_beside_an_event_loop_is_no_busy_spell(path):
    schedule = compute_and_sleep("stacks offcpu")
    schedule.run(schedule.thread("worker", 100, 101, "app"), 200, 800, cpu=1, stack="work decode")
    assert [finding["function"] for finding in explain(schedule.write(path))["findings"]] == ["parse", "nap"]


def test_each_headline_has_its_own_longest_and_the_outer_kind_comes_first(path):
    schedule, main = app("markers binder scheduler")
    server = schedule.thread("server", 500, target=False)
    for start in range(100, 1300, 100):
        schedule.slice(main, "load", start, start + 50)
    schedule.call(main, server, 110, 113)
    assert explain(schedule.write(path))["headlines"] == ["12 of 12 slices over 16.7 ms (longest 50.0 ms)"]
    assert "0 of 1 binder call over 16.7 ms (longest 3.00 ms)" in explain(
        path, "--slice", "load", "--binder")["headlines"]


def test_with_only_markers_it_names_the_slice_and_the_source_that_would_tell(path):
    result = explain(compute_and_sleep("markers").write(path))
    assert texts(result) == [
        "main thread running or waiting in 'onClick' [the offcpu source would tell]"]
    assert result["findings"][0]["parts"][0]["needs"] == "offcpu"
    assert "Not recorded: stacks (" in result["notes"][0]


def test_json_lists_every_slow_span_and_splits_them_all_on_request(path):
    schedule, main = app()
    for number in range(120):
        computing_message(schedule, main, 30 * number + 1, 30 * number + 21, "parse")
    assert explain(schedule.write(path))["spans"][119]["parts"] == [{"kind": "running", "ns": 20 * MS}]
    assert explain(path, "--limit", "0")["spans"][119]["parts"][0]["function"] == "parse"


def test_many_causes_fit_on_a_screen(path):
    schedule, main = app()
    for number in range(30):
        computing_message(schedule, main, 100 * number + 1, 100 * number + 90 - number, f"cause{number}")
    lines = perfctl("explain", schedule.write(path)).stdout.splitlines()
    assert len(lines) <= 35 and lines[-1].startswith("(25 more, ")
    assert all(f" in cause{number} " in "".join(lines) for number in range(5))
    assert "cause29" in perfctl("explain", path, "--limit", "0").stdout


@pytest.mark.parametrize("file", ["it's $(touch x) a.perfd", "-a\x1b[2J\n.perfd"])
def test_names_stay_text_and_the_suggested_command_works_when_pasted(tmp_path, file):
    name = "a'b\"; touch x \x1b[31m"
    schedule, main = app()
    computing_message(schedule, main, 10, 200, "other")
    computing_message(schedule, main, 300, 350, "evil\x1b]0;title\x07")
    schedule.slice(main, name, 300, 350)
    schedule.write(tmp_path / file)
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "check": True,
               "env": {**os.environ, "PATH": f"{PERFCTL.parent}:{os.environ['PATH']}"}}
    text = subprocess.run([PERFCTL, "explain", "--slice", name, "-i", file], **options).stdout
    [command] = [line[5:] for line in text.splitlines() if line.startswith("   $ ")]
    more = subprocess.run(["bash", "-c", command], **options).stdout
    assert "50.0 ms 100.0%  main thread running in evil\\x1b]0;title\\x07" in more
    assert "\x1b" not in text + more and not (tmp_path / "x").exists()


@pytest.mark.parametrize("flags, status, words", [
    (["--binder"], 1, "has no two-way binder calls; they need the binder source"),
    (["--slice", "absent"], 1, "has no slice with that name"),
    (["--frame-slice", "absent"], 1, "has no whole slice named 'absent'"),
    (["--finding", "2"], 1, "there is no finding 2"),
    (["-p", "7"], 1, "process 7"),
    (["--frame-budget", "16.7"], 2, "with its unit"),
])
def test_a_request_for_what_is_not_there_names_the_cause(path, flags, status, words):
    assert words in refusal("explain", compute_and_sleep("markers").write(path), *flags, status=status)[1]


def random_schedule(generator, damaged):
    """Returns it, and each thread's time on a CPU. Anyone wakes, calls and blames anyone, possible or not."""
    schedule = Schedule()
    threads = [schedule.thread(f"t{n}", 100 + n // 3 * 3, 100 + n) for n in range(6)]
    running = {}
    for cpu, thread in enumerate(threads):
        now, running[thread.tid] = 0, 0
        while now < 280:
            ran, waited = generator.randint(1, 9), generator.randint(1, 12)
            state = generator.choice((RUNNABLE, SLEEPING, SLEEPING, UNINTERRUPTIBLE))
            peer = generator.choice(threads)
            schedule.run(thread, now, now + ran, cpu, state, generator.choice(("", "a", "a b")))
            running[thread.tid] += ran * MS
            start, now = now + ran, now + ran + waited
            if state != RUNNABLE:
                stack = ["a", libc(generator.choice(("usleep", "pthread_mutex_lock", "fsync", "read")))]
                waker = generator.choice((None, peer))
                schedule.wait(thread, start, now - generator.choice((0, 0.5)), stack, waker, cpu=7)
            match generator.randrange(5):
                case 0: schedule.call(thread, peer, start - 0.25, now + 0.25, start + generator.random())
                case 1: schedule.slice(thread, MONITOR.format(f"x ({peer.tid})"), start - 0.5, now + 0.5)
                case 2: schedule.slice(thread, generator.choice(DRAWING), start, now)
                case 3: schedule.turn(thread, start - 0.75, now + 0.75)
    if damaged:
        first, last = generator.uniform(0, 40), generator.uniform(200, 300)
        schedule.steps = [step for step in schedule.steps
                          if not step[0] or (first < step[0] < last and generator.random() > 0.1)]
        for start in (generator.uniform(first, last) for _ in range(3)):
            sources = generator.choice(("scheduler", "binder markers"))
            schedule.gap(start, start + generator.uniform(0, 20), sources)
    return schedule, running


def test_parts_are_positive_and_add_up_on_random_schedules(path):
    kinds = set()
    for seed in range(24):
        schedule, running = random_schedule(random.Random(seed), damaged=seed % 4 > 0)
        whole = explain(schedule.write(path), "--span")
        assert explain(path, "--slow", "1ms", "--frame-budget", "1ms")["findings"]
        kinds |= {part["kind"] for span in whole["spans"] for part in every_part(span)}
        for span in whole["spans"] if seed % 4 == 0 else ():
            assert running[span["tid"]] == sum(
                part["ns"] for part in span["parts"] if part["kind"] == "running" and "inferred" not in part)
    assert kinds >= {"running", "runnable", "binder", "lock", "disk", "sleep", "blocked", "unknown",
                     "not_followed", "queued"}


def test_many_waiters_on_one_busy_thread_cost_no_more_than_the_recording(path):
    schedule, owner = app()
    for start in range(4000):
        schedule.run(owner, start, start + 0.5, cpu=1, then=RUNNABLE)
    for tid in range(101, 401):
        waiter = schedule.thread("waiter", 100, tid, "app")
        schedule.slice(waiter, MONITOR.format("main (100)"), tid / 1000, 4000)
        schedule.run(waiter, tid / 1000, (tid + 0.5) / 1000)
    result = explain(schedule.write(path))
    assert result["counts"]["slice"]["slow"] == 300 and 3 <= result["counts"]["slice"]["explained"] < 50
    assert "of the 300 slices" in result["notes"][0] and result["findings"][0]["count"] == 300
