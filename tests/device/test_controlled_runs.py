"""Types of start, compilation and driven steps on the virtual device, and the lab guide as it is written."""
import re
import shutil

import pytest

from support.adb_perfctl import Perfctl, only_device_code
from support.paths import BUILD, ROOT
from support.protos import recording_pb2
from support.recordings import read_chunks

pytestmark = only_device_code

APP = "com.example.profileable"
LAUNCH = ("--app", APP, "--launch", "--sources", "markers")
CHANGES = {"compile", "clear-app-profiles", "broadcast", "force-stop", "start", "keyevent", "swipe", "tap"}


def install_build(device, package=APP, frame_ms=5, has=()):
    device.root_shell(f"cd /data/app/{package}-1 && echo {frame_ms} >frame_ms && chmod 644 frame_ms && "
                      f"for name in {' '.join(has)}; do echo yes >$name; done")


def installed(device):
    perfctl = Perfctl(device.host, device.serial)
    perfctl("install")
    return perfctl


def changes(device):
    """The calls that change something, in short."""
    noise = {"package", "activity", "art", "input", "--user", "0", "-W", "-n", "-a", "-f", "-m", "-e"}
    return [" ".join(word.rpartition(".")[2] for word in call
                     if word not in noise and not word.startswith((APP, "EXTRA_")))
            for call in device.cmd_calls() if CHANGES & set(call)]


def marks(path):
    """The daemon writes each event as a chunk of its own."""
    return [chunk.payload.trace.text_table[0].decode() for chunk in read_chunks(path)
            if list(chunk.payload.trace.kind) == [recording_pb2.TRACE_KIND_MARK]]


def refusal(perfctl, *arguments):
    return perfctl.json("start", *arguments, status=1)["error"]["message"]


def test_repeated_cold_runs_are_compiled_once_and_driven_by_the_screen_as_it_is_turned(stock_device):
    device, perfctl = stock_device, installed(stock_device)
    install_build(device, has=["installer", "baseline"])
    device.shell("touch /data/local/tmp/turned")
    runs = perfctl.json("record", *LAUNCH, "--repeat", 2, "--start", "cold", "--compile", "profile",
                        "--drive",
                        " Tap 100%  7;mark Feed; swipe 50% 80% 50% 20% 20ms;key BACK;")["runs"]
    run = ["broadcast BENCHMARK_OPERATION DROP_SHADER_CACHE", "force-stop", "start --activity-clear-task",
           "tap 2399 7", "swipe 1200 864 1200 216 20", "keyevent KEYCODE_BACK"]
    wake = ["keyevent KEYCODE_WAKEUP", "force-stop"]
    assert changes(device) == [
        *wake, "compile verify", "clear-app-profiles", "broadcast SKIP_FILE WRITE_SKIP_FILE", "force-stop",
        "broadcast INSTALL_PROFILE", "force-stop", "compile speed-profile", *run, *wake, *run]
    assert device.read("/dev/stand-ins/setprop.log").count(b"perf.drop_caches=3") == 2
    assert [(run["reason"], run["compilation"]) for run in runs] == [("drive_ended", "speed-profile")] * 2
    assert not any("cache" in note for note in runs[0]["notes"])
    assert marks(device.host.home / "runs/run-002.perfd") == [
        "tap 100% 7", "Feed", "swipe 50% 80% 50% 20% 20ms", "key back", "drive ended"]
    for text in perfctl("show", runs[1]["id"]).stdout, perfctl("report", "runs/run-002.perfd").stdout:
        assert "cold start, --compile profile, compiled as speed-profile" in text
        assert "tap 100% 7; mark Feed; swipe" in text


def test_a_warm_up_feeds_the_profile_and_is_no_part_of_the_recording(stock_device):
    device, perfctl = stock_device, installed(stock_device)
    install_build(device, has=["installer"])
    assert "has no baseline profile" in refusal(perfctl, *LAUNCH, "--compile", "profile")
    run = perfctl.json("record", *LAUNCH, "--start", "hot", "--compile", "profile", "--warm-up", 1, "--drive",
                       "tap 1 2")
    assert changes(device)[-10:] == [
        "start", "tap 1 2", "broadcast SAVE_PROFILE", "force-stop", "compile speed-profile",
        "start", "tap 1 2", "keyevent KEYCODE_HOME", "start", "tap 1 2"]
    assert marks(device.host.home / run["file"]) == ["tap 1 2", "drive ended"]
    startup = perfctl.json("report", run["file"])["startup"]
    assert (startup["type"], startup["count"]) == ("hot", 1)


def test_what_android_cannot_compile_without_a_reinstall_or_at_all_is_refused(stock_device):
    device, perfctl = stock_device, installed(stock_device)
    assert "never compiles a debuggable app" in refusal(perfctl, "--app", "com.example", "--launch",
                                                        "--compile", "full")
    device.set_property("ro.build.version.sdk", "33")
    before = len(changes(device))
    assert "would delete its data" in refusal(perfctl, *LAUNCH, "--compile", "none")
    assert changes(device)[before:] == ["keyevent KEYCODE_WAKEUP", "force-stop"]
    assert perfctl.json("record", *LAUNCH, "--compile", "full", "--drive", "mark a")["compilation"] == "speed"
    device.set_property("ro.build.version.sdk", "35")
    assert perfctl.json("start", *LAUNCH)["compilation"] == "speed"
    assert perfctl.json("start", *LAUNCH, "--compile", "none")["compilation"] == "verify"


def test_a_run_that_does_not_go_as_asked_fails(stock_device):
    device, perfctl = stock_device, installed(stock_device)
    install_build(device)

    def failure(*flags):
        run = perfctl.json("record", *LAUNCH, *flags, status=1)
        assert run["state"] == "failed" and not run["quality"]["trusted"]
        return run["message"]

    assert "off the screen, which is 1080 by 2400" in failure("--drive", "tap 1080 5")
    assert "duration ended before" in failure("--drive", "key tab;" * 400, "--duration", "200ms")

    session = perfctl.start(*LAUNCH, "--drive", "wait 600")
    assert "has the screen" in refusal(perfctl, *LAUNCH)
    perfctl("stop", session)

    device.shell("touch /data/local/tmp/low_memory")
    assert "died while it was being driven" in failure("--drive", "key home; wait 500ms")
    assert "Android says that it was COLD" in failure("--start", "warm", "--drive", "mark a")
    # Without pidof no pid is known, as when the app has died before the first step.
    device.root_shell("mkdir /dev/tools /dev/links && mount -o bind /system/bin /dev/tools && "
                      "ln -s /dev/tools/* /dev/links && rm /dev/links/pidof && "
                      "mount -o bind /dev/links /system/bin")
    try:
        assert perfctl.json("record", *LAUNCH, "--drive", "mark a")["state"] == "done"
        assert "died while it was being driven" in failure("--drive", "key home; wait 500ms")
    finally:
        device.root_shell("umount -l /system/bin && umount -l /dev/tools && rm -r /dev/links")


@pytest.fixture
def lab_device(device):
    """On a charger, and at a fixed frequency."""
    device.root_shell("mount -t tmpfs none /sys/class/power_supply && cd /sys/class/power_supply && "
                      "mkdir usb && echo USB >usb/type && echo 1 >usb/online && "
                      "cd /sys/devices/system/cpu/cpufreq && "
                      "for policy in policy*; do echo performance >$policy/scaling_governor; done && "
                      "sed -i 's/^com.example 10100 1/com.example 10100 0/' /data/system/packages.list")
    yield device
    device.root_shell("umount /sys/class/power_supply")
    # Other tests share this host.
    shutil.rmtree(device.host.home / "lab")


def test_the_lab_guide_passes_a_faster_build_and_fails_a_slower_one(lab_device):
    device, perfctl = lab_device, Perfctl(lab_device.host, lab_device.serial)
    guide = (ROOT / "docs/lab.md").read_text().partition("\n## Schedules")[0]
    set_up, schedule, gate = re.findall(r"```sh\n(.*?)```", guide, re.S)

    def follow(script, **variables):
        variables["PATH"] = f"{BUILD}:{device.host.environment['PATH']}"
        return device.host.run("sh", "-ec", script, env=variables, check=False)

    def set_clock(seconds):
        device.root_shell(f"/system/xbin/busybox date -s @{seconds}")

    def night(build, frame_ms):
        """Four of its eight runs, with the clock put forward to each."""
        install_build(device, "com.example", frame_ms)
        done = follow(schedule, BUILD=build)
        assert done.returncode == 0, done.stderr
        for due in perfctl.json("schedule", "list")[:4]:
            set_clock(due["next_unix_ns"] // 10**9)
            end = next(row for row in watch.stdout if f"schedule={due['name']}" in row
                       and f"build={build}" in row
                       and row.split()[1] not in ("waiting", "running"))
            assert end.split()[1] == "done", end

    done = follow(set_up)
    assert done.returncode == 0, done.stdout + done.stderr
    watch = perfctl.spawn("watch")
    evening = device.root_shell("date +%s")
    for build, frame_ms in ("slow", 80), ("fast", 2):
        night(build, frame_ms)
        set_clock(evening)
    assert {(run["message"], run["spec"]["start"], run["compilation"])
            for build in ("slow", "fast") for run in perfctl.json("list", "--label", f"build={build}")
            } == {("it drove all its steps", "warm", "speed")}

    passed, failed = follow(gate, GOOD="slow", BUILD="fast"), follow(gate, GOOD="fast", BUILD="slow")
    print(passed.stdout, passed.stderr, failed.stdout, failed.stderr)
    assert passed.returncode == 0
    assert failed.returncode == 1 and re.search(r"REGRESSED +p50", failed.stdout)
    assert follow(gate, GOOD="fast", BUILD="never recorded").returncode == 1
