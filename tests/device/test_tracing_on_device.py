"""Binder, cpufreq and atrace's properties: as root, and as shell with only the top-level buffer."""
from collections import Counter

import pytest

from support.adb_host import wait_until
from support.adb_perfctl import Perfctl, only_device_code
from support.binder_scene import BinderScene
from support.perfctl import report
from support.protos import recording_pb2
from support.tracing import read_gaps, read_rows

pytestmark = only_device_code

POLICY = "/sys/devices/system/cpu/cpufreq/policy2"
TAGS = "debug.atrace.tags.enableflags"
# am, wm, view, gfx, dalvik and aidl.
DEFAULT_TAGS = 1 << 6 | 1 << 5 | 1 << 3 | 1 << 1 | 1 << 14 | 1 << 24
TICK_NS = 10**7


def trace_settings(device):
    return device.root_shell("cd /sys/kernel/tracing; cat tracing_on trace_clock set_event; ls instances")


def finish(perfctl, session):
    assert perfctl.json("stop", session)["state"] == "done"
    return pull(perfctl, session)


def pull(perfctl, session):
    path = perfctl.host.home / f"{session}.perfd"
    perfctl("pull", session, "-o", path)
    return path


def change_frequencies(device):
    """Returns the kernel's count of the ticks at each frequency, from the first change to the last."""
    before, after = device.root_shell(f"""
        set -e; cd {POLICY}
        echo 1500000 >scaling_setspeed; sleep 0.3
        echo 2800000 >scaling_setspeed; sleep 0.6
        echo 1500000 >scaling_max_freq; sleep 0.2
        echo 500000 >scaling_setspeed
        cat /data/local/tmp/time_in_state; echo; cat stats/time_in_state""").split("\n\n")
    ticks = [dict(map(int, line.split()) for line in text.splitlines()) for text in (before, after)]
    return {khz: ticks[1][khz] - ticks[0][khz] for khz in (1500000, 2800000)}


def check_binder(path, scene):
    rows = read_rows(path, "binder_send", "binder_receive", "binder_size", "binder_failure", "slice_begin")
    sizes = {row.values[0]: row.values[1] for row in rows if row.kind == "binder_size"}
    takers = {row.values[0]: row.tid for row in rows if row.kind == "binder_receive"}
    calls = Counter(
        (row.tid, row.values[1], takers[row.values[0]], row.values[5], row.values[4], sizes[row.values[0]])
        for row in rows if row.kind == "binder_send" and not row.values[3])
    client, front, back = scene.client, scene.front, scene.back
    assert calls == {(client, front, front, 2, 0x01, 200): 13, (client, front, front, 1, 0x10, 100): 20,
                     (client, front, front, 3, 0x10, 100): 5, (front, back, back, 1, 0x10, 100): 5,
                     (client, front, front, 4, 0x10, 100): 3, (front, client, client, 1, 0x10, 100): 3,
                     (client, back, back, 5, 0x10, 100): 1}
    assert Counter((row.tid, row.values[0]) for row in rows if row.kind == "binder_failure") == {
        (client, recording_pb2.BINDER_FAILURE_DEAD): 1 + 4}
    # If it was gone before its first event was read, only a later event names it.
    assert {row.texts[0] for row in read_rows(path, "thread") if row.tid == back} - {""} == {"back"}


def check_frequencies(path):
    changes = [row for row in read_rows(path, "frequency") if row.values[0] == 3 and not row.values[2]]
    assert [row.values[1] for row in changes] == [1500000, 2800000, 1500000, 500000]
    assert [row.values[:3] for row in read_rows(path, "frequency_limits")
            if not row.values[3]][-1] == (2, 500000, 1500000)


@pytest.mark.parametrize("fixture, instances", [("device", 3), ("stock_device", 0)])
def test_two_sessions_count_binder_calls_and_frequency_changes_exactly(request, fixture, instances):
    device = request.getfixturevalue(fixture)
    perfctl, before = Perfctl(device.host, device.serial), trace_settings(device)
    perfctl("install")
    device.root_shell(f"cd {POLICY}; echo userspace >scaling_governor; echo 500000 >scaling_setspeed; "
                      "cat stats/time_in_state >/data/local/tmp/time_in_state")
    scene = BinderScene(device, "oneway:13", "call:20", "chain:5", "callback:3", "kill", "dead:4")
    of_client = perfctl.start("-p", scene.client, "--sources", "binder,cpufreq")
    of_system = perfctl.start("-a", "--sources", "binder,cpufreq,markers")
    assert len(device.root_shell("ls /sys/kernel/tracing/instances").split()) == instances
    scene.run()
    kernel_ticks = change_frequencies(device)

    paths = [finish(perfctl, session) for session in (of_client, of_system)]
    for path in paths:
        assert read_gaps(path) == []
        check_binder(path, scene)
        check_frequencies(path)
    wait_until(lambda: trace_settings(device) == before, "the settings to be put back")
    assert [len(read_rows(path, "slice_begin")) for path in paths] == [0, 50]

    narrow, wide = (report(path)["binder"] for path in paths)
    outcomes = ("completed", "oneway", "failed", "unfinished")
    assert [narrow[outcome] for outcome in outcomes] == [20 + 5 + 3, 13, 1 + 4, 0]
    assert [wide[outcome] for outcome in outcomes] == [20 + 2 * 5 + 2 * 3, 13, 1 + 4, 0]
    [cpu] = [cpu for cpu in report(paths[0])["cpufreq"]["cpus"] if cpu["cpu"] == 3]
    spent = {
        state["khz"]: state["ns"] / TICK_NS
        for state in cpu["time_in_state"] if state["khz"] in kernel_ticks
    }
    # The kernel counts in jiffies, which stand still while the emulator is kept waiting.
    assert spent == pytest.approx(kernel_ticks, rel=0.25, abs=10)


def test_shell_counts_exactly_through_a_perfetto_session_that_loses_nothing(stock_device, device_perfetto):
    device_perfetto.hold_trace_buffer("sched/sched_switch", "binder/binder_transaction",
                                      "binder/binder_transaction_received")
    device, perfctl = stock_device, Perfctl(stock_device.host, stock_device.serial)
    perfctl("install")
    device.root_shell(f"cd {POLICY}; echo userspace >scaling_governor; echo 500000 >scaling_setspeed; "
                      "cat stats/time_in_state >/data/local/tmp/time_in_state")
    scene = BinderScene(device, "oneway:13", "call:20", "chain:5", "callback:3", "kill", "dead:4")
    session = perfctl.start("-a", "--sources", "binder,cpufreq,markers")
    scene.run()
    change_frequencies(device)
    path = finish(perfctl, session)
    assert read_gaps(path) == [] and len(read_rows(path, "slice_begin")) == 50
    assert "through Perfetto" in str(report(path)["quality"]["notes"])
    check_binder(path, scene)
    check_frequencies(path)
    theirs = report(device_perfetto.stop_session())
    # It also has the two calls that set the scene up.
    assert theirs["quality"]["problems"] == [] and theirs["binder"]["completed"] == 2 + 20 + 2 * 5 + 2 * 3


def test_an_apps_later_processes_have_their_sections_where_names_are_patterns_and_where_not(stock_device):
    device, perfctl = stock_device, Perfctl(stock_device.host, stock_device.serial)
    perfctl("install")
    for api_level, pattern in [("30", "*"), ("31", "com.example:*")]:
        device.set_property("ro.build.version.sdk", api_level)
        session = perfctl.start("--app", "com.example", "--sources", "markers")
        assert device.shell("getprop debug.atrace.app_1") == pattern
        remote = device.start_app("com.example", "remote")
        wait_until(lambda: any((row.tid, row.texts[0]) == (remote, "app_frame")
                               for row in read_rows(pull(perfctl, session), "slice_begin")), "its sections")
        finish(perfctl, session)
        device.kill(remote)


def test_an_apps_markers_are_switched_on_in_order_and_put_back_after_a_crash(stock_device):
    device, perfctl = stock_device, Perfctl(stock_device.host, stock_device.serial)
    app, other = device.start_app("com.example.release"), device.start_app("com.example.other")
    device.shell(f"setprop {TAGS} 0x4; setprop debug.atrace.app_number 1; setprop debug.atrace.app_0 theirs")
    device.set_property("ro.build.version.sdk", "29")
    before = trace_settings(device)

    def properties_set():
        return device.root_shell("cd /dev/stand-ins; cat setprop.log; : >setprop.log").splitlines()

    def slices(path):
        return {(row.tid, row.texts[0]) for row in read_rows(path, "slice_begin")}

    perfctl("install")
    properties_set()
    of_app = perfctl.start("--app", "com.example.release")
    assert properties_set() == [
        "debug.atrace.app_1=com.example.release", "debug.atrace.app_2=*",
        "debug.atrace.app_number=3", f"{TAGS}={DEFAULT_TAGS | 4:#x}"
    ]
    assert device.read("/dev/stand-ins/service.log") == b"call activity 1599295570\n"
    perfctl.start("-a", "--sources", "markers", "--atrace", "res,Database")
    assert properties_set()[-1] == f"{TAGS}={DEFAULT_TAGS | 4 | 1 << 13 | 1 << 20:#x}"

    expected = {(pid, name) for pid in (app, other) for name in ("Choreographer#doFrame", "app_frame")}
    wait_until(lambda: slices(pull(perfctl, of_app)) >= expected, "the apps' slices")
    path = finish(perfctl, of_app)
    assert slices(path) == expected
    assert {row.texts[1] for row in read_rows(path, "thread") if row.tid == other} == {"com.example.other"}
    assert properties_set() == ["debug.atrace.app_number=1", f"{TAGS}={4 | 1 << 13 | 1 << 20:#x}"]

    everyone = " ".join(map(str, device.pids("perfd")))
    device.root_shell(f"kill -STOP {everyone}; kill -KILL {everyone}")
    assert trace_settings(device) != before
    wait_until(lambda: not device.pids("perfd"), "perfd to die")
    perfctl("install")
    wait_until(lambda: device.pids("perfd")[1:] == [] and trace_settings(device) == before,
               "the journal to be undone")
    assert sorted((undone := properties_set())[:-1]) == ["debug.atrace.app_1=", "debug.atrace.app_2="]
    assert undone[-1] == f"{TAGS}=0x4"

    device.shell("echo 1 >/sys/kernel/tracing/tracing_on")
    assert "atrace with --async_stop" in perfctl("start", "-a", "--sources", "binder", status=1).stderr
    # As Perfetto leaves a buffer that it took from another tracer.
    device.shell("echo 4 >/sys/kernel/tracing/buffer_size_kb")
    try:
        perfctl("stop", perfctl.start("-a", "--sources", "binder"))
    finally:
        device.shell("echo 1408 >/sys/kernel/tracing/buffer_size_kb")
