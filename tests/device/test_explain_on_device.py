"""Causes that only a device has: the real binder driver, a frequency limit and an app's start."""
from support.adb_host import wait_until
from support.adb_perfctl import Perfctl, only_device_code
from support.binder_scene import BinderScene
from support.paths import WORKLOADS
from support.schedules import chain, explain

pytestmark = only_device_code


def first_of_cause(result, cause):
    """The emulator is slow and shares its host, so a thread may truly have waited longer for a CPU."""
    findings = [finding for finding in result["findings"] if finding["cause"] != "runnable"]
    assert findings[0]["cause"] == cause, [finding["text"] for finding in result["findings"]]
    return findings


def check_a_slow_server_and_one_that_waits_for_another(device, perfctl):
    path = device.host.home / "binder.perfd"
    scene = BinderScene(device, "call:1:700", "chain:2:1000")
    session = perfctl.start("-p", f"{scene.client},{scene.front},{scene.back}",
                            "--sources", "offcpu,binder,markers")
    scene.run()
    perfctl("stop", session)
    perfctl("pull", session, "-o", path)
    findings = first_of_cause(explain(path), "binder")
    # A client waits for its reply in either of two functions, and each function makes a finding.
    chained, (direct,) = ([f for f in findings if f["parts"][0].get("method") == f"IFront::{method}"]
                          for method in ("chain", "call"))

    assert findings[0] is chained[0] and sum(finding["count"] for finding in chained) == 2
    for finding in chained:
        assert [(part["kind"], part["tid"], part.get("method")) for part in chain(finding)] == [
            ("binder", scene.client, "IFront::chain"), ("binder", scene.front, "IBack::call"),
            ("sleep", scene.back, None)]
    assert [(part["kind"], part["tid"]) for part in chain(direct)] == [
        ("binder", scene.client), ("sleep", scene.front)]
    assert direct["function"] in ("next_word", "transact")
    assert "the server was sleeping in serve (usleep)" in direct["text"]


def check_a_lowered_frequency_limit(device, perfctl):
    path = device.host.home / "limit.perfd"
    program = device.push(device.compile(WORKLOADS / "epoll_loop.c"))
    device.root_shell("cd /sys/devices/system/cpu/cpufreq; echo 300000 >policy0/scaling_max_freq; "
                      "echo 500000 >policy2/scaling_max_freq")
    perfctl("record", "--sources", "stacks,looper,cpufreq", "-e", "cpu-clock", "-F", "250",
            "-o", path, "--", program, "compute:1000")
    first = first_of_cause(explain(path), "running")[0]
    part = first["parts"][0]
    assert first["function"] == "on_compute" and "held down by a limit of" in first["text"]
    assert (part["limit_khz"], part["highest_khz"]) in ((300_000, 1_800_000), (500_000, 2_800_000))
    assert part["limited_ns"] > 0.9 * part["ns"]


def check_a_launch_up_to_its_first_frame(device, perfctl):
    path = device.host.home / "launch.perfd"
    session = perfctl.start("--app", "com.example", "--launch", "-e", "cpu-clock", "-F", "250")

    def explained():
        perfctl("pull", session, "-o", path)
        return explain(path)

    def has_started():
        startup = explained().get("startup", {})
        return startup.get("ends_at") == "first_frame" and startup["am_total_ns"]

    wait_until(has_started, "the first frame")
    # Until then, one stream may be a chunk behind another.
    perfctl("stop", session)
    result = explained()
    startup = result["startup"]
    assert startup["from_birth"] and startup["am_total_ns"]
    assert [phase["name"] for phase in startup["phases"]] == ["process start", "first frame"]
    [span] = [span for span in result["spans"] if span["kind"] == "startup"]
    assert span["wall_ns"] == startup["wall_ns"]
    assert any(part["kind"] == "running" and "function" in part and "inferred" not in part
               for part in span["parts"])


def test_binder_servers_a_frequency_limit_and_a_launch_are_explained(device):
    perfctl = Perfctl(device.host, device.serial)
    perfctl("install")
    check_a_slow_server_and_one_that_waits_for_another(device, perfctl)
    check_a_lowered_frequency_limit(device, perfctl)
    check_a_launch_up_to_its_first_frame(device, perfctl)
