"""What perfd does not try where a stock phone's policy would refuse it.

The virtual device has no policy and allows all of it, so whatever perfd gets here, it has tried. Only the
files that tell perfd its domain are stand-ins.
"""
import json
import shlex

import pytest

from support.adb_host import wait_until
from support.adb_perfctl import only_device_code
from support.virtual_device import DEVICE_BUILD, SCRATCH

pytestmark = only_device_code

SHELL = "u:r:shell:s0"
PARANOIA = "/proc/sys/kernel/perf_event_paranoid"


def start_daemon(device, domain=SHELL, enforcing=1):
    """Returns a function that runs the device's perfctl, and gives its JSON."""
    perfd, perfctl = (device.push(DEVICE_BUILD / "arm64" / name) for name in ("perfd", "perfctl"))
    script = f"""
        mount -t tmpfs selinux /sys/fs && cd /sys/fs && mkdir -m 755 selinux &&
        printf {enforcing} >selinux/enforce && printf '{domain}\\0' >domain &&
        chmod 644 domain selinux/enforce &&
        /system/xbin/busybox mount --bind domain /proc/$$/attr/current &&
        exec su 2000,2000,3009,3012 {perfd} --state-dir {SCRATCH}/state"""
    device.root_shell(f"(setsid /system/xbin/busybox unshare -m /system/bin/sh -c {shlex.quote(script)} "
                      "</dev/null >/dev/null 2>&1 &)")
    wait_until(lambda: device.run(f"{perfctl} status").returncode == 0, "the daemon")
    return lambda words: json.loads(device.shell(f"cd {SCRATCH} && {perfctl} --json {words}"))


@pytest.mark.parametrize("domain, enforcing, debuggable, tries", [
    (SHELL, 1, 0, False), (SHELL, 0, 0, True), (SHELL, 1, 1, True), ("u:r:su:s0", 1, 0, True)],
    ids=["stock", "permissive", "userdebug", "other_domain"])
def test_only_a_stock_shell_does_not_try_events_on_cpus(stock_device, domain, enforcing, debuggable, tries):
    stock_device.set_property("ro.debuggable", str(debuggable))
    abilities = start_daemon(stock_device, domain, enforcing)("status")["abilities"]
    assert (abilities["kernel_frames"], abilities["system_wide"]) == (True, tries)


def test_a_recorder_under_run_as_knows_what_not_to_try_and_records_the_rest(stock_device):
    stock_device.start_app("com.example")
    perfctl = start_daemon(stock_device)
    perfctl("record --app com.example --duration 2 -o app.perfd")
    report = perfctl("report app.perfd")
    said = " ".join(report["quality"]["notes"] + report["quality"]["problems"])
    assert "a user build does not let shell use the tracepoint raw_syscalls:sys_enter" in said
    assert "a user build hides them from shell" in said
    assert {"stacks", "offcpu", "looper", "scheduler", "markers"} <= set(report["sources"])
    assert "app_heavy_work" in {row["name"] for row in report["stacks"]["functions"]}


def test_a_refusal_by_the_kernels_setting_is_not_taken_for_the_policys(stock_device):
    stock_device.root_shell(f"echo 2 >{PARANOIA}")
    perfctl = start_daemon(stock_device)
    assert not perfctl("status")["abilities"]["kernel_frames"]
    stock_device.root_shell(f"echo 1 >{PARANOIA}")
    assert perfctl("status")["abilities"]["kernel_frames"]
