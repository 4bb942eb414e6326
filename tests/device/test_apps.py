"""Recording by package on the virtual device: as root, as shell, and as init's service."""
import re
import subprocess

import pytest

from support.adb_host import wait_until
from support.adb_perfctl import PUSHED, Perfctl, only_device_code
from support.paths import ROOT
from support.recordings import read_chunks
from support.virtual_device import DEVICE_BUILD

pytestmark = only_device_code

APP = "com.example"
APP_UID = 10100
RATE = ("-F", "200")
STACKS = ("--sources", "stacks")


def installed(device):
    perfctl = Perfctl(device.host, device.serial)
    perfctl("install")
    return perfctl


def start_service(device, rc_file):
    """perfd with the capabilities that an init script gives it. There is no SELinux here."""
    header = subprocess.check_output(["cpp", "-dM", "-include", "linux/capability.h", "/dev/null"], text=True)
    names = re.search(r"^ +capabilities (.*)", (ROOT / "init" / rc_file).read_text(), re.M)[1].split()
    numbers = ",".join(re.search(rf"#define CAP_{name} (\d+)", header)[1] for name in names)
    starter = device.push(device.compile(ROOT / "tests/device/programs/as_service.c"))
    perfd = device.push(DEVICE_BUILD / "arm64" / "perfd", "/data/local/tmp/service")
    device.root_shell(f"mkdir -p /data/misc/perfd && cp {perfd} /data/misc/perfd/perfd && "
                      f"(setsid {starter} {numbers} /data/misc/perfd/perfd --socket /dev/socket/perfd "
                      "--state-dir /data/misc/perfd </dev/null >/dev/null 2>&1 &)")
    wait_until(lambda: any("is serving" in entry.message for entry in device.logcat()), "the service")
    return Perfctl(device.host, device.serial)


def sampled_pids(perfctl, session):
    done = perfctl.host.run(*perfctl.command, "report", "--json", session, check=False)
    return set(map(int, re.findall(r'"pid": (\d+)', done.stdout)))


def await_samples_of(perfctl, session, *pids):
    wait_until(lambda: set(pids) <= sampled_pids(perfctl, session), f"samples of {pids}")


def totals(report):
    return {row["name"]: row["total"] for row in report["stacks"]["functions"]}


def await_heavy_work(perfctl, session):
    wait_until(lambda: totals(perfctl.json("report", session)).get("app_heavy_work"), "the app's work")


def recorder_status(device, field):
    [status] = device.root_shell("grep -l '^Name:.perfd-recorder' /proc/[0-9]*/status; true").split()
    return re.search(rf"^{field}:\t(\w+)", device.read(status).decode(), re.M)[1]


def refusal(perfctl, *arguments):
    error = perfctl.json("start", *STACKS, *arguments, status=1)["error"]
    return error["code"], error["message"]


def follow_through_a_restart(device, perfctl):
    """Returns the session, and the pids of the app, its :remote process and the app again."""
    device.start_app("com.examples")
    session = perfctl.start("--app", APP, *STACKS, *RATE)
    assert perfctl.json("show", session)["state"] == "waiting"
    device.start_app("com.example.other")
    device.start_app(APP, user=10)
    first, remote = device.start_app(APP), device.start_app(APP, "remote")
    await_samples_of(perfctl, session, first, remote)
    assert perfctl.json("show", session)["state"] == "running"
    device.kill(first)
    second = device.start_app(APP)
    await_samples_of(perfctl, session, second)
    return session, {first, remote, second}


def test_as_root_one_session_holds_each_process_of_the_app_from_its_fork_and_no_other(device):
    perfctl = installed(device)
    session, pids = follow_through_a_restart(device, perfctl)
    device.start_app("com.examples", "isolated")
    pids.add(device.start_app(APP, "isolated"))
    await_samples_of(perfctl, session, *pids)
    assert not any("missed" in note for note in perfctl.json("stop", session)["notes"])

    assert sampled_pids(perfctl, session) == pids
    early = perfctl.json("report", session, "--function", "app_before_rename")["stacks"]
    assert {thread["pid"] for thread in early["threads"]} == pids
    assert early["truncated"] <= early["samples"] / 10
    perfctl("pull", session, "-o", "app.perfd")
    names = {thread.process_name for chunk in read_chunks(device.host.home / "app.perfd")
             for thread in chunk.payload.threads}
    assert not names & {"com.examples", "m.example.other", "amples:isolated"}


def test_as_shell_a_debuggable_app_is_followed_under_run_as(stock_device):
    device, perfctl = stock_device, installed(stock_device)
    session, pids = follow_through_a_restart(device, perfctl)
    assert (recorder_status(device, "Uid"), int(recorder_status(device, "CapPrm"), 16)) == (str(APP_UID), 0)
    assert recorder_status(device, "Seccomp_filters") == "2"
    assert "perfd" not in device.root_shell(f"ls /data/user/0/{APP}")
    isolated = device.start_app(APP, "isolated")
    wait_until(lambda: any(f"process {isolated} of {APP} is isolated" in note
                           for note in perfctl.json("show", session)["notes"]), "a note")

    notes = " ".join(perfctl.json("stop", session)["notes"])
    assert set(map(int, re.findall(r"up to \d+ ms at the start of process (\d+) were missed", notes))) == pids
    assert sampled_pids(perfctl, session) == pids
    assert "the app is debuggable" in perfctl("report", session).stdout
    found = totals(perfctl.json("report", session))
    assert found["app_loop"] >= found["app_heavy_work"] > found["app_light_work"] > 0


@pytest.mark.parametrize("mode", ["root", "stock"])
def test_one_command_cold_starts_an_app_and_records_it(device, mode):
    device.set_mode(mode)
    warm = device.start_app(APP)
    result = Perfctl(device.host).json("record", "--app", APP, "--launch", "--stop-app", "--duration", 3,
                                       *RATE)
    report = Perfctl(device.host).json("report")
    assert result["reason"] == "duration" and totals(report)["app_heavy_work"] > 0
    assert warm not in {thread["pid"] for thread in report["stacks"]["threads"]}
    assert mode != "root" or totals(report)["app_before_rename"] > 0
    assert device.pids(APP) == []


def test_names_reach_androids_tools_as_single_arguments_or_not_at_all(device):
    perfctl = installed(device)
    session = perfctl.start("--app", APP, "--activity", "Outer$InnerActivity", "--user", 10, *RATE)
    await_samples_of(perfctl, session, wait_until(lambda: device.pids(APP, 10), "the launch")[0])
    launch = ["activity", "start", "-W", "--user", "10", "-n", f"{APP}/.Outer$InnerActivity"]
    assert launch in device.cmd_calls()

    calls = device.cmd_calls()
    for name in ("a b", "a'b", 'a"b', "$(touch /data/local/tmp/ran)", "-S", "com.examples/.MainActivity"):
        for flags in (["--app", name, "--launch"], ["--app", APP, "--activity", name]):
            code, message = refusal(perfctl, *flags)
            assert code == "invalid" and name in message
    assert device.cmd_calls() == calls and "ran" not in device.shell("ls /data/local/tmp").split()


def test_a_launch_that_cannot_work_says_why(device):
    perfctl = installed(device)
    assert refusal(perfctl, "--app", "com.example.nolauncher", "--launch") == (
        "not_found", "com.example.nolauncher has no launcher activity; name one with --activity")
    assert refusal(perfctl, "--app", APP, "--user",
                   11) == ("not_found", f"{APP} is not installed for user 11")
    ended = perfctl.json("wait", perfctl.start("--app", APP, "--activity", ".Absent"), status=1)
    assert ended["state"] == "failed" and f"{APP}.Absent}} does not exist" in ended["message"]


def test_of_several_launcher_activities_the_apps_own_is_taken_or_all_are_named(device):
    perfctl = installed(device)
    leaks = "leakcanary.internal.activity.LeakLauncherActivity"
    device.shell(f"printf '%s\\n' {leaks} org.tools.MainActivity .SecondActivity >/data/local/tmp/launchers")
    session = perfctl.json("start", "--app", APP, "--launch", "--sources", "markers")
    assert f"{APP}/.SecondActivity was taken" in " ".join(session["notes"])
    wait_until(lambda: device.pids(APP), "the launch")
    assert [call[-1] for call in device.cmd_calls() if call[1] == "start"] == [f"{APP}/.SecondActivity"]

    device.shell("echo .ThirdActivity >>/data/local/tmp/launchers")
    code, message = refusal(perfctl, "--app", APP, "--launch")
    assert code == "not_found" and message.endswith(".SecondActivity, .ThirdActivity")


def test_a_recorder_that_fails_under_run_as_leaves_its_reason(stock_device):
    perfctl = installed(stock_device)
    stock_device.root_shell(f"chmod 500 /data/user/0/{APP}")
    assert "Permission denied" in refusal(perfctl, "--app", APP, *STACKS)[1]


def test_as_shell_what_cannot_be_recorded_gets_a_sentence(stock_device):
    device, perfctl = stock_device, installed(stock_device)
    assert refusal(perfctl, "--app", "com.absent") == ("not_found", "com.absent is not installed")
    release = device.start_app("com.example.release")
    for target in (["--app", "com.example.release"], ["-p", release]):
        code, message = refusal(perfctl, *target)
        assert code == "permission_denied" and re.match(r"com.example.\w+ is not debuggable", message)
    for target in (["-a"], ["-p", 1]):
        assert "only debuggable and profileable apps" in refusal(perfctl, *target)[1]

    app = device.start_app(APP)
    await_samples_of(perfctl, perfctl.start("--process", APP, *RATE), app)
    peer = device.root_shell(
        f"su {APP_UID} /system/bin/sh -c '/proc/self/fd/3 list' 3<{PUSHED}/perfctl 2>&1; true")
    assert f"refused to uid {APP_UID}" in peer

    checks = {check["name"]: check for check in perfctl.json("doctor", "--app", APP)["checks"]}
    # The stand-in app rests for most of the time, and may do so for the whole trial.
    assert checks["stacks"]["works"] is not False and "stacks of com.example" in checks["stacks"]["detail"]
    assert checks["whole system"]["works"] is False and "adb root" not in str(checks)
    assert "is not debuggable" in perfctl("doctor", "--app", "com.example.release", status=1).stdout


def test_in_its_own_domain_a_recorder_takes_the_apps_uid(stock_device):
    device, perfctl = stock_device, start_service(stock_device, "perfd-domain.rc")
    app = device.start_app("com.example.profileable")
    session = perfctl.start("--app", "com.example.profileable", *STACKS, *RATE)
    await_samples_of(perfctl, session, app)
    assert recorder_status(device, "Uid") == recorder_status(device, "Gid") == "10103"
    assert int(recorder_status(device, "CapPrm"), 16) == 0
    await_heavy_work(perfctl, session)
    assert "is not debuggable or profileable" in refusal(perfctl, "--app", "com.example.release")[1]
    assert perfctl.json("doctor")["checks"][0]["fix"] == "perfctl doctor --app PACKAGE"


def test_the_default_service_samples_any_process_of_a_debug_build_and_not_of_a_user_build(device):
    device.set_mode("unrooted")
    perfctl = start_service(device, "perfd.rc")
    system = device.start_app("com.android.settings")
    session = perfctl.start("-p", system, *RATE)
    await_samples_of(perfctl, session, system)
    await_heavy_work(perfctl, session)

    device.set_property("ro.debuggable", "0")
    for target in (["-p", system], ["--app", "com.android.settings"], ["-a"]):
        assert "only debuggable and profileable apps" in refusal(perfctl, *target)[1]


def test_a_zygote_that_cannot_be_attached_whole_fails_the_session(device):
    perfd = device.push(DEVICE_BUILD / "arm64" / "perfd", "/data/local/tmp/limited")
    device.start(f"sh -c 'ulimit -n 40; exec {perfd} --state-dir /data/local/tmp/state'")
    wait_until(lambda: any("is serving" in entry.message for entry in device.logcat()), "the daemon")
    events = "cpu-clock,task-clock,faults,minor-faults,major-faults,cs,migrations,alignment-faults"
    code, message = refusal(Perfctl(device.host, device.serial), "--app", APP, "-e", events)
    assert code == "limit" and "descriptor" in message


def test_a_phone_with_perf_events_switched_off_names_the_switch_and_stops_no_app(stock_device):
    running = stock_device.start_app(APP)
    stock_device.root_shell("echo 3 >/proc/sys/kernel/perf_event_paranoid")
    [stacks, *_] = Perfctl(stock_device.host).json("doctor", "--app", APP, status=1)["checks"]
    assert stacks["fix"] == "adb shell setprop security.perf_harden 0"
    assert "perf_harden" in refusal(Perfctl(stock_device.host), "--app", APP, "--launch")[1]
    assert stock_device.pids(APP) == [running]
