"""Release builds on a stock phone, which only its own simpleperf may sample."""
import bisect
import re
import zipfile

from support.adb_host import wait_until
from support.adb_perfctl import only_device_code
from support.dex import marker, write_dex
from support.perfctl import report
from support.profileable_app import (APP, RATE, await_slices, installed, leftovers, post, pulled,
                                     running_samples, start_with_looper, waits_in)
from support.recordings import read_chunks
from support.tracing import read_gaps, read_rows

pytestmark = only_device_code

SIMPLEPERF = "/system/bin/simpleperf"
FAULT = "/data/local/tmp/simpleperf-fault"
ALIAS = "/data/local/tmp/simpleperf-alias"


def test_simpleperfs_stacks_fall_inside_the_markers_around_the_same_work(stock_device):
    device, perfctl = stock_device, installed(stock_device)
    session = perfctl.start("--app", APP, *RATE)
    assert perfctl.json("show", session)["state"] == "waiting"
    app = device.start_app(APP)
    wait_until(lambda: perfctl.json("show", session)["state"] == "running", "the app to be found")
    await_slices(perfctl, session, 200)
    ended = perfctl.json("stop", session)
    assert ended["state"] == "done" and {"stacks", "offcpu", "markers"} <= set(ended["sources"])
    assert leftovers(device) == []

    path = pulled(perfctl, session)
    edges = sorted((row.tid, row.time_ns, row.kind) for row in read_rows(path, "slice_begin", "slice_end"))
    inside = {"app_heavy_work": [], "app_light_work": []}
    for tid, time, name in running_samples(path):
        after = bisect.bisect(edges, (tid, time))
        if name in inside and 0 < after < len(edges) and edges[after - 1][0] == edges[after][0]:
            inside[name].append(edges[after - 1][2] == "slice_begin")
    assert len(inside["app_heavy_work"]) >= 10
    assert all(inside["app_heavy_work"]) and not any(inside["app_light_work"])

    waits = perfctl.json("report", path, "-e", "off-cpu")
    assert {thread["pid"] for thread in waits["stacks"]["threads"]} == {app}
    notes = " ".join(waits["quality"]["notes"])
    assert re.search(rf"up to \d+ ms at the start of process {app} have no stacks", notes)
    assert "the phone's simpleperf" in notes and "the app is debuggable" not in notes


def test_the_map_id_of_simpleperfs_code_is_read_from_the_installed_apk(stock_device, tmp_path):
    device, perfctl = stock_device, installed(stock_device)
    with zipfile.ZipFile(tmp_path / "base.apk", "w", zipfile.ZIP_DEFLATED) as apk:
        apk.write(write_dex(tmp_path / "classes.dex", {"a": ["a"]}, [marker("5b46fdc")]), "classes.dex")
    installed_apk, compiled = f"/data/app/{APP}-1/base.apk", f"/data/app/{APP}-1/oat/arm64/base.odex"
    device.root_shell(f"cat {device.push(tmp_path / 'base.apk')} >{installed_apk}")
    device.shell(f"echo {compiled} >{ALIAS}; chmod 644 {ALIAS}")
    device.start_app(APP)
    session = perfctl.start("--app", APP, *RATE)
    await_slices(perfctl, session, 50)
    assert perfctl.json("stop", session)["state"] == "done"
    assert {(library.path, library.r8_map_id) for chunk in read_chunks(pulled(perfctl, session))
            for library in chunk.payload.libraries if library.r8_map_id} == {(compiled, "5b46fdc")}


def test_a_simpleperf_that_fails_leaves_the_other_sources_whole(stock_device):
    device, perfctl = stock_device, installed(stock_device)
    device.start_app(APP)

    def problems():
        session = perfctl.start("--app", APP, *RATE)
        await_slices(perfctl, session, 2)
        assert perfctl.json("stop", session)["state"] == "done" and leftovers(device) == []
        return " ".join(perfctl.json("report", session)["quality"]["problems"])

    device.shell(f"echo end >{FAULT}; chmod 644 {FAULT}")
    assert "stacks are missing: simpleperf exited with status 1: told to fail at the end" in problems()
    device.shell(f"echo start >{FAULT}")
    error = perfctl.json("start", "--app", APP, "--sources", "stacks,markers", status=1)["error"]
    assert "told to fail at the start" in error["message"]

    # /system is read-only, so what cannot be executed is mounted over it.
    device.root_shell(f"mount --bind {FAULT} {SIMPLEPERF}")
    try:
        session = perfctl.json("start", "--app", APP)
    finally:
        device.root_shell(f"umount {SIMPLEPERF}")
    assert "markers" in session["sources"] and "stacks" not in session["sources"]
    assert f"this device has no {SIMPLEPERF}" in " ".join(session["notes"])
    await_slices(perfctl, session["id"], 2)


def test_simpleperf_and_its_file_do_not_outlive_perfd(stock_device):
    device = stock_device
    # One that waits for the app heeds no request to stop. A recorder that is killed can make none.
    for app_runs, victim in [(False, "perfd"), (True, "perfd-recorder")]:
        perfctl = installed(device)
        if app_runs:
            device.start_app(APP)
        perfctl.start("--app", APP, "--sources", "stacks", *RATE)
        assert len(leftovers(device)) == 3
        statuses = device.root_shell(f"grep -l '^Name:.{victim}$' /proc/[0-9]*/status; true").split()
        device.root_shell(f"kill -9 {' '.join(status.split('/')[2] for status in statuses)}")
        wait_until(lambda: leftovers(device) == [], "simpleperf and its file to go")


def test_a_process_is_recorded_until_it_exits_and_another_users_app_is_refused(stock_device):
    device, perfctl = stock_device, installed(stock_device)
    app = device.start_app(APP)
    session = perfctl.start("-p", app, "--sources", "stacks,markers", *RATE)
    await_slices(perfctl, session, 60)
    device.kill(app)
    assert perfctl.json("wait", session)["reason"] == "target_exited"
    assert "app_heavy_work" in {row["name"] for row in perfctl.json("report", session)["stacks"]["functions"]}

    error = perfctl.json("start", "--app", APP, "--user", 10, "--sources", "stacks", status=1)["error"]
    assert "only the apps of the current user" in error["message"]


def test_a_crash_keeps_the_runs_before_it_and_the_gaps_between_them_are_counted(stock_device):
    device, perfctl = stock_device, installed(stock_device)
    device.start_app(APP)
    session = perfctl.start("--app", APP, "--sources", "stacks", *RATE)
    error = perfctl.json("start", "--app", APP, "--sources", "stacks", status=1)["error"]
    assert error["code"] == "busy" and "another session" in error["message"]

    def second_run():
        path = pulled(perfctl, session)
        gaps = read_gaps(path)
        return gaps and any(time > gaps[0].last_ns for _, time, _ in running_samples(path))

    wait_until(second_run, "two runs")
    device.root_shell(f"kill -9 {' '.join(map(str, device.pids('perfd')))}")
    wait_until(lambda: leftovers(device) == [], "simpleperf and its file to go")
    assert perfctl.json("show", session)["state"] == "interrupted"
    path = pulled(perfctl, session)
    gaps, times = read_gaps(path), [time for _, time, _ in running_samples(path)]
    assert min(times) < gaps[0].first_ns < gaps[0].last_ns < max(times)
    assert not any(gap.first_ns < time < gap.last_ns for gap in gaps for time in times)
    report = perfctl.json("report", path)
    [counted] = report["quality"]["gaps"]
    assert (counted["source"], counted["cause"], counted["count"]) == ("stacks", "between_runs", len(gaps))


def test_a_ring_saves_the_slow_message_of_a_thread_that_slept_through_a_gap(stock_device):
    device, perfctl = stock_device, installed(stock_device)
    looper = start_with_looper(device, APP)
    ring = perfctl.start("--app", APP, "--sources", "stacks,offcpu,looper", *RATE, "--ring", "1m",
                         "--trigger-on", "looper:50ms")
    # The thread is not seen before this message ends.
    post(device, looper)
    perfctl("trigger", ring)

    def saves():
        return [save for save in perfctl.json("list", "--label", f"ring={ring}") if save["reason"]]

    [asked] = wait_until(saves, "the first save")
    assert asked["state"] == "done"
    assert "app_message" in {name for _, _, name in running_samples(pulled(perfctl, asked["id"]))}
    wait_until(lambda: read_gaps(pulled(perfctl, ring)), "the next run")
    post(device, looper)
    [save] = wait_until(lambda: [save for save in saves() if save["id"] != asked["id"]], "the second save")
    assert (save["state"], save["trigger"]["kind"], save["trigger"]["tid"]) == ("done", "looper", looper)
    path = pulled(perfctl, save["id"])
    gap = read_gaps(path)[0]
    after_gap = {name for tid, time, name in running_samples(path) if tid == looper and time > gap.last_ns}
    assert "app_message" in after_gap
    woken_ns = min(row.time_ns for row in read_rows(path, "poll_exit") if row.time_ns > gap.last_ns)
    assert (gap.last_ns, woken_ns) in [wait[1:] for wait in waits_in(path) if wait[0] == looper]
    assert (looper, woken_ns) in {(row.tid, row.time_ns) for row in read_rows(path, "switch_in")}
    assert perfctl.json("stop", ring)["state"] == "done" and leftovers(device) == []


def test_a_default_ring_saves_a_slow_frame_with_its_judgement_and_stacks(stock_device, device_perfetto):
    device, perfctl = stock_device, installed(stock_device)
    app = device.start_app(APP)
    show_frame = device_perfetto.start_frame_timeline(app, 500)
    ring = perfctl.start("--app", APP, *RATE, "--ring", "1m", "--trigger-on", "frame:100ms")
    await_slices(perfctl, ring, 20)
    show_frame()
    [save] = wait_until(lambda: [save for save in perfctl.json("list", "--label", f"ring={ring}")
                                 if save["reason"]], "the save")
    assert (save["state"], save["trigger"]["text"]) == ("done", f"a frame of process {app} took 500 ms")
    path = pulled(perfctl, save["id"])
    [group] = (group for group in report(path)["frames"]["groups"] if group["kind"] == "timeline")
    assert (group["pid"], group["count"], group["app_missed"]) == (app, 1, 1)
    assert "app_heavy_work" in {name for _, _, name in running_samples(path)}


def test_the_kernel_is_sampled_where_simpleperf_may_and_doctor_says_the_same(stock_device):
    device, perfctl = stock_device, installed(stock_device)
    device.start_app(APP)
    # simpleperf itself lowers the first of these.
    for paranoia, event, sources in [(3, "cpu-clock", {"stacks", "offcpu"}), (2, "cpu-clock:u", {"stacks"})]:
        device.root_shell(f"echo {paranoia} >/proc/sys/kernel/perf_event_paranoid")
        session = perfctl.start("--app", APP, *RATE)
        await_slices(perfctl, session, 60)
        assert {"stacks", "offcpu"} & set(perfctl.json("stop", session)["sources"]) == sources
        stacks = perfctl.json("report", session)["stacks"]
        assert (stacks["event"], stacks["kernel"]) == (event, paranoia == 3) and stacks["samples"] > 0

        checks = {check["name"]: check for check in perfctl.json("doctor", "--app", APP)["checks"]}
        assert checks["kernel frames"]["works"] == checks["offcpu"]["works"] == stacks["kernel"]
        assert not checks.get("kernel names", {}).get("works") and "adb root" not in str(checks)


def test_on_android_16_a_debuggable_app_still_has_messages_and_waits(android_16):
    device, perfctl = android_16, installed(android_16)
    looper = start_with_looper(device, "com.example")
    session = perfctl.start("--app", "com.example", *RATE, "-e", "cpu-clock")

    def has_message():
        post(device, looper)
        return perfctl.json("report", session).get("looper", {}).get("count")

    wait_until(has_message, "a message")
    ended = perfctl.json("stop", session)
    assert {"stacks", "offcpu", "looper"} <= set(ended["sources"]) and "adb root" not in str(ended)
    report = perfctl.json("report", session)
    assert "app_message" in {row["name"] for row in report["stacks"]["functions"]}
    messages = report["looper"]["messages"]
    assert {message["tid"] for message in messages} == {looper}
    wakes = {row.time_ns for row in read_rows(pulled(perfctl, session), "switch_in") if row.tid == looper}
    assert {message["start_ns"] for message in messages} <= wakes
    waits = perfctl.json("report", session, "-e", "off-cpu")["stacks"]
    assert any("epoll_pwait" in row["name"] for row in waits["functions"])
