"""What an expert would say of an app: which one, its small costs, and one finding for each cause."""
import json
import re

import pytest

from support.paths import ROOT
from support.perfctl import perfctl, refusal, report
from support.recordings import MS, Frame, Thread
from support.schedules import (DEAD, RUNNABLE, SLEEPING, UNINTERRUPTIBLE, Schedule, chain, explain, faults,
                               libc)
from support.traces import line, marker, switch, write_trace

DATA = ROOT.parent / "shared/data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason=f"{DATA} is absent")
MONITOR = "monitor contention with owner {} at void a.Cache.{}()(Cache.java:1) waiters=0 blocking from x"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x.perfd"


def app(sources="stacks offcpu looper binder cpufreq markers scheduler"):
    schedule = Schedule(sources)
    return schedule, schedule.thread("feed", 100, process="com.example.feed")


def texts(result):
    return [finding["text"] for finding in faults(result)]


# ---- The right app

def system_trace(path, *slices):
    """Each slice is its thread's name, its pid, its name, its start and its length in ms."""
    rows = [(start + end * length, name, pid, "E" if end else f"B|{pid}|{text}")
            for name, pid, text, start, length in slices for end in (0, 1)]
    return write_trace(path, [line(1000 * ms, Thread(name, pid, pid), marker(text))
                              for ms, name, pid, text in sorted(rows)])


STATUS_BAR = [("ndroid.systemui", 50, "Choreographer#doFrame", 100 * n, 40) for n in range(20)]
SECTIONS = [("com.example.one", 100, f"save#{n}", 100 * n, 2) for n in range(10)]


def test_the_app_whose_sections_were_traced_is_chosen_over_the_status_bar(tmp_path):
    path = system_trace(tmp_path / "t.txt", *STATUS_BAR, *SECTIONS)
    result = explain(path)
    assert result["app"] == {"pid": 100, "process": "com.example.one", "reason": "sections"}
    assert result["headlines"][0].startswith("About com.example.one (100), since")
    assert "20 of 20 frames" in result["headlines"][1] and faults(result) == []
    assert result["findings"][0]["text"].startswith("main thread in 'save#N', 2.00 ms each time")
    for flags in (["--app", "com.android.systemui"], ["--process", "com.android.systemui"], ["-p", "50"]):
        chosen = explain(path, *flags)
        assert (chosen["app"], chosen["findings"][0]["count"]) == (None, 20)


def test_a_launch_counts_for_more_than_sections(tmp_path):
    path = system_trace(tmp_path / "t.txt", *SECTIONS, ("com.example.two", 200, "activityStart", 5, 30))
    assert explain(path)["app"] == {"pid": 200, "process": "com.example.two", "reason": "launched"}


def test_every_analysis_takes_an_app_with_its_other_processes(path):
    schedule = Schedule("stacks")
    for pid, name in enumerate(("org.a", "org.a:sync", "org.ab"), 100):
        schedule.sample(schedule.thread(name, pid), 0, pid - 99, "main")
    schedule.write(path)
    assert report(path, "--app", "org.a")["stacks"]["samples"] == 3
    assert report(path, "--process", "org.a", "--process", "org.ab")["stacks"]["samples"] == 4
    assert perfctl("export", path, "--process", "org.a:sync").stdout == "org.a:sync;main 2\n"
    assert "has no samples in the app 'org.b'" in refusal("report", path, "--app", "org.b")[1]


@pytest.mark.parametrize("server_runs", [False, True])
def test_a_long_poll_is_no_finding_unless_the_server_is_at_work(path, server_runs):
    schedule, _ = app()
    poller, server = schedule.thread("sensors", 100, 101), schedule.thread("hal", 500, target=False)
    for start in range(10, 1000, 100):
        schedule.run(poller, start - 1, start)
        schedule.call(poller, server, start, start + 98)
        schedule.run(server, start, start + (98 if server_runs else 0.1), cpu=1)
    result = explain(schedule.write(path))
    assert len(faults(result)) == server_runs
    assert any("only waited for something to do" in note for note in result["notes"]) != server_runs
    assert result["headlines"][0].endswith("(longest 98.0 ms)" if server_runs else "(and 10 idle)")


# ---- Many small costs

def frames_with(schedule, main, work, count=120):
    """`work` gets each frame's number and start, and returns how long it took."""
    for number in range(count):
        start = 10 + 17 * number
        end = start + work(number, start)
        schedule.run(main, end, end + 1, stack="main draw")
        schedule.slice(main, f"Choreographer#doFrame {number}", start - 0.1, end + 1)
        schedule.turn(main, start - 0.2, end + 1.1)


def test_a_call_in_every_frame_is_one_finding_with_the_frame_that_it_made_slow(path):
    schedule, main = app()
    server = schedule.thread("binder:500_1", 500, 501, "system_server", target=False)

    def work(number, start):
        ms = 15.9 if number == 7 else 2
        schedule.run(main, start - 0.1, start)
        schedule.call(main, server, start, start + ms)
        schedule.wait(main, start, start + ms, ["main", "is_online", libc("ioctl")], server, cpu=1)
        return ms - 0.2 * (number == 7)
    frames_with(schedule, main, work)
    [finding] = explain(schedule.write(path))["findings"]
    assert (finding["kind"], finding["cause"], finding["count"]) == ("repeated", "binder", 120)
    assert re.fullmatch(r"main thread in is_online, 2\.\d+ ms each time, in every frame: "
                        r"(9\d% )?in a binder call to system_server, code 7.*", finding["text"])
    assert finding["advice"].startswith("ask once")
    assert f"All {finding['heading'].split(', ')[1]} of it:" in perfctl("explain", path, "--finding",
                                                                        "1").stdout


@pytest.mark.parametrize("count, ms, is_fault", [(120, 1, True), (120, 0.1, False), (9, 10, False)])
def test_writes_on_the_main_thread_matter_by_their_sum(path, count, ms, is_fault):
    schedule, main = app("markers scheduler")
    for number in range(count):
        start = 10 + 17 * number
        schedule.run(main, start, start + 0.1, then=UNINTERRUPTIBLE)
        schedule.wait(main, start + 0.1, start + 0.1 + ms)
        schedule.row("scheduler", start + 0.1 + ms, "blocked_reason", 0, 100, 1, "f2fs_sync_file")
        schedule.run(main, start + 0.1 + ms, start + 0.2 + ms)
        schedule.slice(main, f"save row a{number}", start, start + 0.2 + ms)
    first = explain(schedule.write(path))["findings"][0]
    assert (first["kind"], first["count"]) == ("repeated" if is_fault else "time", count)
    assert "in 'save row aN'" in first["text"] and "waiting for the disk" in first["text"]


def test_a_call_is_counted_though_its_server_took_the_cpu_and_it_never_slept(path):
    schedule, main = app("binder scheduler")
    server = schedule.thread("binder:500_1", 500, 501, "system_server", target=False)
    for number in range(100):
        start = 10 + 10 * number
        schedule.run(main, start - 1, start + 0.25, then=RUNNABLE if number % 2 else SLEEPING)
        schedule.call(main, server, start, start + 2)
        if number % 2 == 0:
            schedule.wait(main, start + 0.25, start + 1.75, waker=server)
        schedule.run(main, start + 1.75, start + 3)
    [finding] = faults(explain(schedule.write(path)))
    assert (finding["count"], finding["ns"]) == (100, 200 * MS)


@pytest.mark.parametrize("reason, thread, process", [
    ("iowait=1 caller=io_schedule+0x4/0x8", "3d0f00", "1200011"),
    ("io_wait=1 caller=7", "4001536", "18874368")])
def test_perfettos_text_says_the_same_as_the_kernels(tmp_path, reason, thread, process):
    main, idle = Thread("com.example.one", 100, 100), Thread("<idle>", 0, 0)
    path = write_trace(tmp_path / "t.txt", [line(*row) for row in [
        (0, idle, switch(idle, "R", main)),
        (10, main, f"task_newtask: pid=101 comm=saver clone_flags={thread} oom_score_adj=0"),
        (20, main, f"task_newtask: pid=102 comm=child clone_flags={process} oom_score_adj=0"),
        (30, main, marker("B|100|save")), (1000, main, switch(main, "D", idle)),
        (50000, idle, "sched_waking: comm=com.example.one pid=100 prio=120 target_cpu=0"),
        (50001, idle, f"sched_blocked_reason: pid=100 {reason}"), (50002, idle, switch(idle, "R", main)),
        (51000, main, marker("E|100"))]])
    result = explain(path)
    assert [finding["cause"] for finding in faults(result)] == ["disk"]
    assert "(7)" not in texts(result)[0] and not any("lost" in note for note in result["notes"])
    pids = {span["tid"]: span["pid"] for span in explain(path, "--span")["spans"]}
    assert (pids[101], pids[102]) == (100, 102)


def test_a_wait_for_an_idle_core_is_not_blamed_on_other_threads(tmp_path):
    main, idle = Thread("com.example.one", 100, 100), Thread("<idle>", 0, 0)
    path = write_trace(tmp_path / "t.txt", [line(*row) for row in [
        (0, idle, switch(idle, "R", main)), (30, main, marker("B|100|save")),
        (100, main, switch(main, "S", idle)),
        (200, idle, "sched_waking: comm=com.example.one pid=100 prio=120 target_cpu=0"),
        (50000, idle, switch(idle, "R", main)), (51000, main, marker("E|100"))]])
    [finding] = faults(explain(path))
    assert finding["cause"] == "runnable" and "a core has to wake up" in str(finding)


@pytest.mark.parametrize("stacks, words", [
    (["parse read_keys", "parse read_values", "parse read_rows"], ["main thread under parse, 9.00 ms each"]),
    (["parse spin"] * 3, ["main thread in spin, called from parse, 9.00 ms each"]),
    (["animate", "measure", "scroll"], [])])
def test_work_is_named_by_the_function_that_asked_for_it(path, stacks, words):
    schedule, main = app()

    def work(number, start):
        for place, stack in enumerate(stacks):
            schedule.run(main, start + 3 * place, start + 3 * place + 3, then=RUNNABLE, stack=f"main {stack}")
        return 9
    frames_with(schedule, main, work)
    assert [text.split(" time")[0] for text in texts(explain(schedule.write(path)))] == words


def test_a_helper_that_made_a_frame_slow_is_given_with_its_caller(path):
    schedule, main = app()

    def work(number, start):
        schedule.run(main, start, start + 60, then=RUNNABLE, stack="main decode spin")
        return 60
    frames_with(schedule, main, work, count=1)
    assert faults(explain(schedule.write(path)))[0]["evidence"].endswith(", called from decode")


def test_names_that_differ_by_a_hash_code_or_a_uuid_are_one(path):
    schedule, main = app("markers")
    ids = ("bef31ce", "c2a9-40d1e2"), ("66c66c9", "9e0f-a7b2c4"), ("a1b2c3d", "1234-ffe0aa")
    for number, (code, uuid) in enumerate(ids):
        schedule.slice(main, f"Job{{{code}}} face-{uuid}", 100 * number, 100 * number + 50)
    [text] = texts(explain(schedule.write(path)))
    assert "in 'Job{N} face-N-N'" in text


def test_a_thread_that_spins_outside_any_section_is_where_the_time_went(path):
    schedule, main = app()
    frames_with(schedule, main, lambda number, start: 0)
    schedule.run(schedule.thread("poller", 100, 101, "com.example.feed"), 0, 2000, cpu=1, stack="run spin")
    assert explain(schedule.write(path))["findings"][0]["text"].startswith("poller in spin")


def test_a_function_is_not_counted_in_the_message_before_its_sample(path):
    schedule, main = app()
    for start in range(10, 2000, 20):
        schedule.run(main, start, start + 9)
        schedule.sample(main, start, start + 1, "main draw")
        schedule.sample(main, start + 1, start + 9, "main parse")
        schedule.slice(main, "draw", start + 0.1, start + 1.5)
        schedule.slice(main, "parse", start + 1.6, start + 8.9)
        schedule.turn(main, start, start + 9)
    assert [(f["function"], f["count"]) for f in faults(explain(schedule.write(path)))] == [("parse", 100)]


def test_a_number_that_never_changes_is_part_of_a_name(path):
    schedule, main = app("markers")
    schedule.slice(main, "sha256", 10, 100)
    assert "in 'sha256'" in texts(explain(schedule.write(path)))[0]


@pytest.mark.parametrize("is_pool", [False, True])
def test_a_thread_for_each_request_is_a_finding_and_a_pool_is_not(path, is_pool):
    schedule, _ = app()
    for number in range(40):
        worker = schedule.thread(f"Thread-{number}", 100, 200 + number, "com.example.feed",
                                 born=10 + 10 * number)
        start = 1000 + 3 * number if is_pool else 10 + 10 * number
        schedule.run(worker, start, start + 2, then=DEAD, stack="run fetch")
    assert [(f["cause"], f["count"], f["ns"], f["text"]) for f in faults(explain(schedule.write(path)))] == (
        [] if is_pool else [("threads", 40, 80 * MS, "com.example.feed starts a new thread for each task: 40 "
                             "threads named Thread-N lived for 2.00 ms each, and ran in fetch")])


def test_collections_add_up_on_whichever_thread(path):
    schedule, main = app()
    daemon = schedule.thread("HeapTaskDaemon", 100, 101, "com.example.feed")
    frames_with(schedule, main, lambda number, start: 0)
    for start in range(100, 2000, 100):
        schedule.run(daemon, start, start + 10, cpu=1)
        schedule.slice(daemon, "Background young concurrent copying GC", start, start + 10)
    [finding] = explain(schedule.write(path))["findings"]
    assert finding["heading"] == "19 times, 190 ms" and finding["text"].startswith("garbage collection, ")


# ---- Slow against good

@pytest.mark.parametrize("slow_cpu, slow_khz, words", [
    (0, 1_000_000, "ran on a little core for 100% of its time, and in the good ones for 0%"),
    (2, 700_000, "ran at 700 MHz, and in the good ones at 2,000 MHz on the same kind of core")])
def test_slow_frames_are_compared_with_good_ones(path, slow_cpu, slow_khz, words):
    schedule, main = app()
    for cpu, highest in enumerate((1_800_000, 2_400_000, 2_800_000)):
        schedule.row("cpufreq", 0, "cpu", 0, cpu, cpu, 300_000, highest)
    for number in range(20):
        start, is_slow = 10 + 50 * number, number % 5 == 0
        cpu, khz, ms = (slow_cpu, slow_khz, 24) if is_slow else (2, 2_000_000, 6)
        schedule.row("cpufreq", start - 1, "frequency", 0, cpu, khz)
        schedule.run(main, start, start + ms, cpu, stack="main bind")
        schedule.slice(main, "Choreographer#doFrame", start, start + ms)
    [finding] = explain(schedule.write(path))["findings"]
    assert finding["contrast"] == (
        f"A slow frame has 24.0 ms of this, and a good one 6.00 ms. In the slow ones main thread {words}")


def test_frequencies_are_never_averaged_across_kinds_of_core(path):
    schedule, main = app()
    for cpu, (highest, khz, start, end) in enumerate([(1_800_000, 600_000, 10, 40),
                                                      (2_800_000, 2_800_000, 40, 110)]):
        schedule.row("cpufreq", 0, "cpu", 0, cpu, cpu, 300_000, highest)
        schedule.row("cpufreq", 0, "frequency", 0, cpu, khz)
        schedule.run(main, start, end, cpu, stack="parse")
    schedule.turn(main, 10, 110)
    [finding] = explain(schedule.write(path))["findings"]
    assert finding["text"].endswith("on a big core at 2,800 MHz (70%) and a little core at 600 MHz (30%)")
    assert [(core["class"], core["average_khz"]) for core in finding["parts"][0]["cores"]] == [
        ("little", 600_000), ("big", 2_800_000)]


# ---- One cause, one finding

def test_waits_for_one_lock_are_one_finding_and_those_for_another_are_not(path):
    schedule, main = app("markers scheduler")
    holder, other = (schedule.thread(name, 100, tid, "com.example.feed")
                     for name, tid in (("io", 101), ("db", 102)))
    schedule.run(holder, 1, 900, cpu=1)
    schedule.run(other, 1, 900, cpu=2)
    for number, (owner, method) in enumerate([("io (101)", "put")] * 3 + [("db (102)", "evict")]):
        waiter = schedule.thread(f"pool-{number}", 100, 110 + number, "com.example.feed")
        schedule.run(waiter, 1 + number, 2 + number)
        schedule.slice(waiter, MONITOR.format(owner, method), 10, 210)
    schedule.run(main, 7, 8)
    schedule.slice(main, MONITOR.format("io (101)", "put"), 300, 600)
    first, second = explain(schedule.write(path))["findings"]
    assert first["text"].startswith("main thread and 3 threads named pool-N waiting for a lock (the "
                                    "monitor taken in a.Cache.put), held by io; io was running")
    assert (first["ns"], len(first["waiters"]), [each["tid"] for each in first["holders"]]) == (900 * MS, 4,
                                                                                                [101])
    assert "a.Cache.evict" in second["text"]


def test_short_waits_for_one_lock_are_one_sum_from_whichever_place_and_thread(path):
    schedule, main = app()
    sync, saver, *pool = (schedule.thread(name, 100, tid, "com.example.feed")
                          for tid, name in enumerate(("sync", "saver", "pool-1", "pool-2"), 101))
    waits = ("get_a", sync, "rebuild"), ("get_b", sync, "rebuild"), ("log", saver, "flush")

    def contend(thread, start, place, holder, held_in, cpu=0):
        schedule.run(thread, start - 0.1, start, cpu=cpu)
        schedule.run(holder, start - 0.05, start + 3.5, cpu=cpu + 1, stack=f"run {held_in}")
        schedule.wait(thread, start, start + 3, ["main", place, libc("pthread_mutex_lock")], holder, cpu + 1)

    def work(number, start):
        contend(main, start, *waits[number % 3])
        contend(pool[number % 2], start + 8, "put", sync, "rebuild", cpu=2)
        schedule.run(pool[number % 2], start + 11, start + 11.1, cpu=2)
        return 3
    frames_with(schedule, main, work)
    cache, log = faults(explain(schedule.write(path)))
    assert (cache["count"], log["count"]) == (200, 40)
    assert re.match("main thread and 2 threads named pool-N in get_. and 2 other places, ", cache["text"])
    assert (len(cache["waiters"]), [holder["thread"] for holder in cache["holders"]]) == (3, ["sync"])


def test_waits_for_a_cpu_are_one_finding_wherever_they_began(path):
    schedule, main = app()
    for start, place in ((10, "parse"), (100, "bind"), (200, "sort")):
        schedule.run(main, start, start + 2, then=RUNNABLE, stack=f"main {place}")
        schedule.run(main, start + 42, start + 43)
        schedule.turn(main, start, start + 43)
    assert [(f["cause"], f["ns"]) for f in faults(explain(schedule.write(path)))] == [("runnable", 120 * MS)]


def test_a_sum_is_blamed_for_its_own_wait_though_the_cpus_were_busy(path):
    schedule, main = app()

    def work(number, start):
        schedule.run(main, start - 0.1, start)
        schedule.wait(main, start, start + 1, ["main", "save", libc("fsync")])
        schedule.wait(main, start + 1, start + 9, ["main", "save", libc("fsync")])
        return 9
    frames_with(schedule, main, work)
    [finding] = faults(explain(schedule.write(path)))
    assert "waiting for a CPU" in finding["text"]
    assert finding["cause"] == "disk" and finding["advice"].startswith("read and write")


def test_a_stall_of_the_main_thread_comes_before_longer_work_in_the_background(path):
    schedule, main = app()
    worker = schedule.thread("worker", 100, 101, "com.example.feed")
    for thread, cpu, ms, function in ((main, 0, 150, "parse"), (worker, 1, 300, "index")):
        schedule.run(thread, 10, 10 + ms, cpu, stack=function)
        schedule.turn(thread, 10, 10 + ms)
    assert [finding["function"] for finding in explain(schedule.write(path))["findings"]] == ["parse",
                                                                                              "index"]


# ---- Plain words

def test_a_namesake_is_told_by_its_id_and_a_timer_is_a_sleep(path):
    schedule, main = app("markers scheduler")
    first, second = (schedule.thread("RenderThread", 100, tid, "com.example.feed") for tid in (101, 102))
    schedule.run(second, 1, 2, cpu=1)
    schedule.wait(second, 2, 99, cpu=1)
    schedule.run(second, 99, 101, cpu=1)
    schedule.run(first, 9, 10)
    schedule.wait(first, 10, 100, waker=second, cpu=1)
    schedule.run(first, 100, 101)
    schedule.slice(first, "upload", 9, 101)
    assert texts(explain(schedule.write(path))) == [
        "RenderThread waiting for thread 102 in 'upload'; thread 102 was sleeping"]


@pytest.mark.parametrize("callers, place", [(["render"], "render"),
                                            ([libc("start_thread")], "unnamed code of libgame.so")])
def test_no_bare_address_stands_for_a_function(path, callers, place):
    schedule, main = app()
    schedule.run(main, 10, 60, stack=[*callers, Frame("", "/data/app/libgame.so", 0x1234)])
    schedule.turn(main, 10, 60)
    assert texts(explain(schedule.write(path))) == [f"main thread running in {place} on cpu0"]


# ---- Many recordings

def test_a_folder_is_grouped_by_cause_whatever_the_pids(tmp_path):
    for run, stalls in enumerate([{"parse": 50}, {"parse": 90, "decode": 30}, {"parse": 60}, {"parse": 5}]):
        schedule = Schedule()
        main = schedule.thread("feed", 100 + run, process="com.example.feed")
        for place, (function, ms) in enumerate(stalls.items()):
            schedule.run(main, 10 + 200 * place, 10 + 200 * place + ms, stack=f"main {function}")
            schedule.turn(main, 10 + 200 * place, 10 + 200 * place + ms)
        schedule.write(tmp_path / f"{run}.perfd")
    (tmp_path / "cut.perfd").write_bytes(b"")
    result = json.loads(perfctl("explain", tmp_path, "--json").stdout)
    assert [(cause["function"], cause["recordings"], cause["ns"], cause["worst"]["ns"])
            for cause in result["causes"]] == [
        ("parse", 3, 200 * MS, 90 * MS), ("decode", 1, 30 * MS, 30 * MS)]
    assert result["causes"][1]["worst"]["command"] == f"perfctl explain {tmp_path}/1.perfd --finding 2"
    assert "cut.perfd is empty" in result["notes"][0]
    assert perfctl("explain", tmp_path).stdout.startswith(
        "3 of 4 recordings had something slow, from 2 causes\n\n1. 3 messages in 3 recordings, 200 ms: ")
    assert "needs one recording" in refusal("explain", tmp_path, "--finding", "1", status=2)[1]


# ---- Other people's apps

def real(name):
    return explain(DATA / f"perfetto/{name}.pftrace")


@needs_data
def test_a_call_in_every_frame_is_first_and_goes_with_its_fix():
    first = real("binder_spam_before")["findings"][0]
    assert (first["count"], round(first["ns"] / MS, 1)) == (464, 1062.3)
    assert "in 'checkNetwork'" in first["text"] and "waiting for system_server" in first["text"]
    assert all(finding["kind"] != "repeated" for finding in real("binder_spam_after")["findings"])


@needs_data
def test_sleeps_in_a_start_up_are_first_and_go_with_their_fix():
    assert texts(real("app_startup_before"))[:3] == [
        f"main thread sleeping in '{name}.init'" for name in ("ImageLoader", "CrashReporter", "Analytics")]
    assert not any(".init" in text for text in texts(real("app_startup_after")))


@needs_data
def test_sixteen_threads_on_one_monitor_are_one_finding():
    [finding] = real("lock_contention_before")["findings"]
    assert (finding["cause"], len(finding["waiters"])) == ("lock",
                                                           16) and "'BadCache.compute'" in finding["text"]


@needs_data
def test_flutters_late_frames_lead_to_its_ui_thread():
    first = explain(DATA / "ftrace/phone_flutter.html.zip")["findings"][0]
    assert [(part["kind"], part["thread"]) for part in chain(first)] == [("blocked", "1.gpu"),
                                                                         ("running", "1.ui")]
    assert chain(first)[0]["inferred"] and "1.ui was running on a little core" in first["text"]


@needs_data
def test_a_second_run_is_not_advised_for_what_every_frame_has():
    findings = faults(explain(DATA / "perfetto/binder_spam_after.pftrace"))
    assert findings and not any("second run" in finding["advice"] for finding in findings)
