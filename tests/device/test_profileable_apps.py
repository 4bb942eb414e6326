"""Release builds on a stock phone, which only its own simpleperf may sample."""
import bisect
import itertools

from support.adb_host import wait_until
from support.adb_perfctl import Perfctl, only_device_code
from support.recordings import read_chunks
from support.tracing import read_rows

pytestmark = only_device_code

APP = "com.example.profileable"
RATE = ("-F", "200")
SIMPLEPERF = "/system/bin/simpleperf"
FAULT = "/data/local/tmp/simpleperf-fault"


def installed(device):
    perfctl = Perfctl(device.host, device.serial)
    perfctl("install")
    return perfctl


def pulled(perfctl, session):
    perfctl("pull", session, "-o", "app.perfd")
    return perfctl.host.home / "app.perfd"


def await_slices(perfctl, session, count):
    wait_until(lambda: len(read_rows(pulled(perfctl, session), "slice_begin")) >= count, "slices")


def leftovers(device):
    return device.root_shell("pidof simpleperf; ls /data/local/tmp | grep perfd-simpleperf; true").split()


def running_samples(path):
    """The tid, the time and the innermost function of each sample of the first event."""
    names, functions, frames, tids = [], [], [], []
    for chunk in read_chunks(path):
        payload, samples = chunk.payload, chunk.payload.samples
        if not chunk.samples:
            continue
        names += payload.functions.name
        functions += payload.frames.function
        frames += payload.stacks.frame
        tids += [thread.tid for thread in payload.threads]
        for time, thread, stack, event in zip(itertools.accumulate(samples.time_delta), samples.thread,
                                              samples.stack, samples.event):
            if event == 0:
                yield tids[thread - 1], chunk.first_ns + time, names[functions[frames[stack - 1] - 1] - 1]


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
    assert "the phone's simpleperf" in notes and "the app is debuggable" not in notes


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
