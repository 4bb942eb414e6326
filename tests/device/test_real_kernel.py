"""What needs arm64, or a machine of the test's own: a PMU, its sysctls, and CPUs that go offline."""
import pytest

from support.adb_host import wait_until
from support.adb_perfctl import Perfctl, only_device_code
from support.paths import WORKLOADS
from support.rights import ALL_TRIED, WITH_FILTER
from support.tracing import read_rows

pytestmark = only_device_code


@pytest.fixture
def perfctl(device):
    return Perfctl(device.host, device.serial)


def whole_share(perfctl, *frames):
    """Of the samples in the last of `frames`, those whose stack is whole and has them all."""
    stacks = perfctl.json("export", "--format", "folded", "--function", frames[-1])["stacks"]
    good = [
        stack for stack in stacks
        if stack["frames"][0] != "[truncated]" and set(frames) <= set(stack["frames"])
    ]
    return sum(stack["samples"] for stack in good) / sum(stack["samples"] for stack in stacks)


def test_stacks_pass_through_signal_frames_the_vdso_and_the_kernel(device, perfctl):
    scenes = device.push(device.compile(WORKLOADS / "scenes.c", "-pthread"))
    script = f"{scenes} signals; for i in 1 2 3; do {scenes} vdso; done; {scenes} syscalls 300000"
    perfctl("record", "-e", "cpu-cycles,cpu-clock", "-F", 500, "--", "sh", "-c", script)
    assert whole_share(perfctl, "main", "in_handler") >= 0.95
    assert whole_share(perfctl, "main", "interrupted_loop") >= 0.95
    assert whole_share(perfctl, "main", "call_kernel", "syscall") >= 0.95
    # Every system call passes through el0_svc; the call's own few instructions may get no sample.
    calls = perfctl.json("export", "--format", "folded", "--function", "call_kernel")["stacks"]
    assert any({"main", "syscall", "el0_svc"} <= set(stack["frames"]) for stack in calls)

    report = perfctl.json("report", "--thread", "scenes")
    assert [event["event"] for event in report["events"] if event["samples"]] == ["cpu-cycles", "cpu-clock"]
    [in_vdso] = [row["self"] for row in report["stacks"]["libraries"] if row["library"] == "[vdso]"]
    [under_caller] = [
        row["self"] for row in perfctl.json("report", "--function", "read_clock")["stacks"]["libraries"]
        if row["library"] == "[vdso]"
    ]
    assert under_caller >= 0.9 * in_vdso > 10


def test_32_bit_code_is_unwound_where_it_has_debug_frames(device, perfctl):
    split = device.push(device.compile(WORKLOADS / "split.c", arch="arm"))
    perfctl("record", "-F", 500, "--", split, 1)
    callers = perfctl.json("report", "--callers", "sixty")["stacks"]["callers"]
    assert [row["name"] for row in callers["functions"]] == ["one_round"]


def test_a_cpu_that_goes_offline_and_returns_is_sampled_again(device, perfctl):
    split = device.push(device.compile(WORKLOADS / "split.c"))
    online = "/sys/devices/system/cpu/cpu3/online"
    perfctl("install")
    device.shell(f"echo 0 >{online}")
    try:
        session = perfctl.start("-a", "-F", 100)
        device.shell(f"echo 1 >{online}; echo 0 >{online}")
    finally:
        device.shell(f"echo 1 >{online}")
    device.start(f"taskset 8 {split} 600")
    wait_until(lambda: "sixty" in perfctl.host.run(*perfctl.command, "report", session, check=False).stdout,
               "samples")
    assert perfctl.json("report", session)["quality"]["losses"]["cpu_online"] >= 1


def test_a_process_its_waits_and_the_systems_counts_outlast_a_cpu_going_offline(device, perfctl):
    split = device.push(device.compile(WORKLOADS / "split.c"))
    perfctl("install")
    # CPU 2 is offline at the start, and CPU 3 goes offline later.
    script = (f"cd /sys/devices/system/cpu; echo 0 >cpu3/online; echo 1 >cpu2/online; echo 1 >cpu3/online; "
              f"sleep 1; taskset 4 {split} 0.3 & taskset 8 {split} 0.3; wait")
    try:
        device.shell("echo 0 >/sys/devices/system/cpu/cpu2/online")
        counted = perfctl.json("stat", "-a", "--per-core", "-e", "cs", "--", "sh", "-c", script)
        device.shell("echo 0 >/sys/devices/system/cpu/cpu2/online")
        perfctl("record", "--sources", "stacks,offcpu", "-F", 200, "-o", "out", "--", "sh", "-c", script)
    finally:
        device.shell("cd /sys/devices/system/cpu; echo 1 >cpu2/online; echo 1 >cpu3/online")
    assert {row["cpu"] for row in counted["counts"] if 0 < row["count"] < 10**9} == {0, 1, 2, 3}
    assert {note.split()[1] for note in counted["notes"] if "came online" in note} == {"2", "3"}
    assert len(perfctl.json("report", "out", "--function", "sixty")["stacks"]["threads"]) == 2
    assert {row.cpu for row in read_rows(device.host.home / "out", "switch")} == {0, 1, 2, 3}


def test_root_keeps_what_debians_strictest_setting_needs(device, perfctl):
    split = device.push(device.compile(WORKLOADS / "split.c"))
    device.shell("echo 3 >/proc/sys/kernel/perf_event_paranoid")
    assert "sixty" in perfctl("record", "-F", 200, "--", split, 0.5).stderr


@pytest.mark.parametrize("arch", ["arm64", "arm"])
def test_the_filter_on_system_calls_holds_on_arm(device, arch):
    program = device.push(device.compile(WORKLOADS / "try_rights.c", "-pthread", *WITH_FILTER, arch=arch))
    device.shell("mkdir /data/local/tmp/tried; touch /data/local/tmp/tried/file")
    for rights, expected in ((0, {"read"}), ("unfiltered", ALL_TRIED)):
        assert set(device.shell(f"{program} /data/local/tmp/tried {rights} 2>&1").split()[1:]) == expected
