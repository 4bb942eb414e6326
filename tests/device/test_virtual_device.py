"""The virtual device has what the other tests rely on."""
import collections
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from support.adb_host import wait_until
from support.paths import SANITIZED
from support.virtual_device import DEVICE_BUILD, LogEntry

pytestmark = pytest.mark.skipif(SANITIZED, reason="no sanitized program runs in these tests")

PROGRAMS = Path(__file__).parent / "programs"
ZYGOTE = DEVICE_BUILD / "virtual-device" / "stand-ins" / "app_process64"


def status_of(text):
    return {key: value.split() for key, _, value in (line.partition(":") for line in text.splitlines())}


def failure_of(device, script):
    done = device.run(script)
    return done.returncode, (done.stdout + done.stderr).strip()


@pytest.mark.parametrize("fixture, page_kb", [("device", 4), ("device_16k", 16)])
def test_has_its_page_size_binder_and_two_clusters(request, fixture, page_kb):
    device = request.getfixturevalue(fixture)
    assert device.shell("grep -m1 KernelPageSize /proc/self/smaps").split()[1] == str(page_kb)

    policies = device.shell("cd /sys/devices/system/cpu/cpufreq; "
                            "cat policy0/related_cpus policy0/cpuinfo_max_freq policy2/related_cpus "
                            "policy2/cpuinfo_max_freq")
    assert policies.splitlines() == ["0 1", "1800000", "2 3", "2800000"]

    device.set_mode("stock")
    program = device.push(device.compile(PROGRAMS / "binder_call.c"))
    trace = device.shell(f"""
        set -e
        cd /sys/kernel/tracing
        echo 1 >events/binder/binder_transaction/enable
        echo 1 >tracing_on
        {program}
        run-as com.example sh -c 'echo from the app >/sys/kernel/tracing/trace_marker'
        cat trace""")
    assert re.search(r"binder_transaction: .* flags=0x1 code=0x7", trace)
    assert "tracing_mark_write: from the app" in trace


def test_the_pmu_samples_an_app_with_its_known_split(stock_device):
    pid = stock_device.start_app("com.example")
    sampler = stock_device.push(stock_device.compile(PROGRAMS / "sample_cycles.c"))
    counts = collections.Counter()

    # The emulator's cycles are the host's time, so on a busy host the split takes more samples to show.
    def sample_more():
        addresses = stock_device.shell(f"run-as com.example {sampler} {pid} 250")
        names = subprocess.check_output(["aarch64-linux-gnu-addr2line", "-afip", "-e", ZYGOTE],
                                        input=addresses, text=True)
        counts.update(re.findall(r"app_\w+_work", names))
        return counts.total() > 400 and abs(counts["app_heavy_work"] / counts.total() - 0.75) < 0.1

    assert wait_until(sample_more, "three quarters of the samples in the heavy work")


def test_is_laid_out_like_android(device):
    assert device.shell("echo /* /bin/*") == "/bin /data /dev /init /lib /proc /sys /system /usr /bin/sh"
    assert "Read-only file system" in device.run("mkdir /tmp").stderr
    assert device.shell("stat -c '%a %u %g' /data/local/tmp") == "771 2000 2000"
    assert "gid=3009,hidepid=invisible" in device.shell("grep '^proc ' /proc/mounts")
    assert device.shell("cd /proc/sys/kernel; cat perf_event_paranoid perf_cpu_time_max_percent") == "-1\n0"
    assert device.shell("echo $KSH_VERSION").startswith("@(#)MIRBSD KSH")
    linked = device.shell("find /system/bin -lname toybox -printf '%f '").split()
    assert linked and set(linked) <= set(device.shell("toybox").split())


def test_modes_switch_without_ending_detached_processes(device):
    assert device.shell("id -u; getprop ro.debuggable") == "0\n1"
    pid = device.start("sleep 1000")

    device.set_mode("stock")
    status = status_of(device.shell("cat /proc/self/status"))
    assert status["Uid"] == status["Gid"] == ["2000"] * 4
    assert {"1007", "3009", "3012"} <= set(status["Groups"])
    assert int(status["CapPrm"][0], 16) == int(status["CapEff"][0], 16) == 0
    assert device.shell("getprop ro.debuggable") == "0"
    assert "Permission denied" in device.run("cat /data/system/packages.list").stderr
    assert device.run("su 0 true").returncode == 1

    device.set_mode("unrooted")
    assert device.shell("id -u; getprop ro.debuggable") == "2000\n1"
    assert device.pids("sleep") == [pid]


def test_run_as_becomes_a_debuggable_app_and_refuses_the_rest(stock_device):
    status = status_of(stock_device.shell("run-as com.example --user 10 cat /proc/self/status"))
    assert status["Uid"] == ["1010100"] * 4
    assert int(status["CapPrm"][0], 16) == 0
    assert stock_device.shell("run-as com.example pwd") == "/data/user/0/com.example"
    for arguments, message in [
        ("com.absent true", "unknown package: com.absent"),
        ("com.example.profileable true", "package not debuggable: com.example.profileable"),
        ("com.android.settings true", "package not an application: com.android.settings"),
        ("com.example --user 3 true", "couldn't stat /data/user/3: No such file or directory"),
        ("com.example run-as com.examples true", "only 'shell' or 'root' users can run this program"),
        ("com.example absent", "exec failed for absent: No such file or directory"),
    ]:
        assert failure_of(stock_device, f"run-as {arguments}") == (1, f"run-as: {message}")


def test_cmd_answers_about_packages(stock_device):
    shell = stock_device.shell
    assert shell("cmd package list packages -U --user 10 examples") == "package:com.examples uid:1010102"
    assert shell("cmd package path com.example") == "package:/data/app/com.example-1/base.apk"
    assert failure_of(stock_device, "cmd package path com.absent") == (1, "")
    query = "cmd package query-activities --brief -c android.intent.category.LAUNCHER"
    assert shell(f"{query} com.example").split()[-1] == "com.example/.MainActivity"
    assert shell(f"{query} com.example.nolauncher") == "No activities found"
    assert stock_device.run("run-as com.example cmd package list packages").returncode == 2


def test_cmd_starts_and_stops_activities_and_logs_its_arguments(stock_device):
    start = "cmd activity start -W -n com.example/.MainActivity"
    assert "LaunchState: COLD" in stock_device.shell(start)
    first, = stock_device.pids("com.example")
    assert "Warning: Activity not started" in stock_device.shell(start)
    assert stock_device.shell(f"{start} -S").startswith("Stopping: com.example\nStarting: Intent")
    second, = stock_device.pids("com.example")
    assert second != first
    stock_device.shell("cmd activity force-stop com.example")
    assert stock_device.pids("com.example") == []

    odd = ["activity", "start", "-n", "com.example/.It's $(odd), \"no\"?"]
    status, output = failure_of(stock_device, shlex.join(["cmd", *odd]))
    assert status == 1 and "does not exist." in output
    assert stock_device.cmd_calls()[-1] == odd


def test_the_zygote_forks_apps_that_take_their_uid_and_name(device):
    zygote, = device.pids("zygote64")
    device.shell("cd /sys/kernel/tracing; echo 1 >events/task/task_rename/enable; echo 1 >tracing_on")
    for package, process, user, uids, comm, dumpable in [
        ("com.example", "remote", 0, [10100], ".example:remote", True),
        ("com.example", "isolated", 0, range(99000, 100000), "xample:isolated", True),
        ("com.example.profileable", "", 10, [1010103], "ple.profileable", True),
        ("com.example.release", "", 0, [10104], "example.release", False),
    ]:
        pid = device.start_app(package, process, user)
        status = status_of(device.root_shell(f"cat /proc/{pid}/status; stat -c owner:%u /proc/{pid}/maps"))
        assert (status["Name"], status["PPid"]) == ([comm], [str(zygote)])
        assert int(status["Uid"][0]) in uids
        assert status["owner"] == [status["Uid"][0] if dumpable else "0"]
        device.kill(pid)
    assert device.start_app("com.example.release") != pid
    trace = device.shell("cat /sys/kernel/tracing/trace")
    renames = re.findall(rf"pid={pid} oldcomm=(\S+) newcomm=(\S+)", trace)
    assert renames == [("zygote64", "re-initialized>"), ("re-initialized>", "example.release")]


def test_properties_can_be_read_and_changed(device):
    assert device.shell("getprop ro.product.cpu.abi; getprop absent; getprop absent x") == "arm64-v8a\n\nx"
    assert device.run("setprop ro.product.cpu.abi x86").returncode == 1
    device.set_property("ro.product.cpu.abi", "armeabi-v7a")
    listed = device.shell("setprop debug.mine 'a b' && getprop").splitlines()
    assert {"[ro.product.cpu.abi]: [armeabi-v7a]", "[debug.mine]: [a b]"} <= set(listed)


def test_logd_keeps_what_a_32_bit_program_sends(device):
    device.shell("su 10100 " + device.push(device.compile(PROGRAMS / "log_hello.c", arch="arm")))
    assert wait_until(device.logcat, "the message") == [LogEntry(3, 12345, 4, "tag", "hello")]


def test_the_cable_comes_out_and_goes_back_in(device):
    assert device.host.devices() == {device.serial: "device"}
    pid = device.start("sleep 1000")
    attached = device.host.spawn("adb", "shell", "echo started; exec tail -f /dev/null")
    assert attached.stdout.readline() == "started\n"
    device.unplug()
    attached.wait()
    assert "no devices" in device.host.adb("shell", "true", check=False).stderr
    device.plug()
    assert device.pids("sleep") == [pid]


def test_a_power_cut_keeps_only_what_was_synced(stock_device):
    stock_device.shell("cd /data/local/tmp; echo kept | dd of=synced conv=fsync; echo lost >unsynced")
    stock_device.cut_power()
    stock_device.power_on()
    assert stock_device.run("id -u; cd /data/local/tmp; cat synced unsynced").stdout == "2000\nkept\n"


def test_a_reset_undoes_what_a_test_did(device):
    look = ("id -u; getprop; echo /data/local/tmp/* /data/misc/* /sys/kernel/tracing/instances/*; "
            "cat /proc/sys/kernel/perf_event_paranoid /sys/devices/system/cpu/online")
    before = device.shell(look)
    device.shell("mkdir /data/local/tmp/a /data/misc/b /sys/kernel/tracing/instances/c; "
                 "echo 2 >/proc/sys/kernel/perf_event_paranoid; echo 0 >/sys/devices/system/cpu/cpu3/online")
    device.start("sleep 1000")
    device.start_app("com.example")
    device.set_property("ro.debuggable", "0")
    device.unplug()
    on_the_host = device.host.spawn("sleep", "1000")

    device.reset()
    assert device.shell(look) == before
    assert device.pids("sleep") == device.pids("com.example") == device.cmd_calls() == []
    assert on_the_host.poll() is not None
