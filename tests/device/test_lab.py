"""Schedules and the collector on a device that is killed, rebooted, wiped and has its clock set."""
from support.adb_host import wait_until
from support.adb_perfctl import PUSHED, Perfctl, only_device_code, read_until
from support.lab import read_index

pytestmark = only_device_code


def test_a_schedule_runs_its_count_through_a_kill_a_clock_set_back_and_a_reboot(stock_device):
    device, perfctl = stock_device, Perfctl(stock_device.host, stock_device.serial)

    def runs(name):
        return perfctl.json("list", "--label", f"schedule={name}")

    def await_another_recording():
        known = len(runs("often"))
        wait_until(lambda: any(run["state"] == "done" for run in runs("often")[known:]), "a recording")

    perfctl("install")
    perfctl("schedule", "add", "--name", "start", "--on-app-start", "--app", "com.example", "--sources",
            "resources", "--duration", 0.2, "--count", 1)
    device.start_app("com.example")
    [run] = wait_until(lambda: runs("start"), "the app's start to be noticed")
    assert (run["app_version"], run["device"]["model"]) == ("1", "Virtual Device")
    assert run["device"]["build_fingerprint"].startswith("perfd/virtual/")
    assert [row["id"] for row in perfctl.json("list", "--app", "com.example")] == [run["id"]]

    perfctl("schedule", "add", "--name", "often", "--every", 2, "-a", "--sources", "cpufreq", "--duration",
            0.1)
    perfctl("schedule", "add", "--name", "six", "--every", 3, "--count", 6, "-a", "--sources", "cpufreq",
            "--duration", 0.1)
    device.kill(perfctl.json("status")["pid"])
    perfctl("install")
    device.root_shell("/system/xbin/busybox date -s @$(($(date +%s) - 86400))")
    await_another_recording()
    device.cut_power()
    device.power_on()
    perfctl("install")
    await_another_recording()

    # The reboot put the clock right, so that a day's runs seem to have been missed.
    assert [run["labels"]["run"] for run in runs("six")] == ["1", "2", "3", "4", "5", "6"]
    often = perfctl.json("list", "--label", "schedule=often", "--limit", 0)
    numbers = [int(run["labels"]["run"]) for run in often]
    assert numbers == sorted(set(numbers)) and len(numbers) < 200
    assert len({run["device"]["boot_id"] for run in often if run["state"] == "done"}) == 2
    assert any("at the times of runs" in run["message"] for run in often)


def test_the_collector_brings_perfd_back_after_a_kill_and_after_a_wipe(stock_device):
    device, perfctl = stock_device, Perfctl(stock_device.host, stock_device.serial)
    perfctl("install")
    perfctl("quota", "--max-count", 9)
    perfctl("schedule", "add", "--name", "daily", "--every", "1d", "-a", "--sources", "cpufreq", "--duration",
            0.1)
    collector = perfctl.spawn("collect", "lab", "--follow", "--interval", 0.5)
    read_until(collector.stdout, " done, ")
    device.kill(*device.pids("perfd"))
    read_until(collector.stderr, "perfd is running again")

    device.unplug()
    device.kill(*device.pids("perfd"))
    device.root_shell(f"rm -r {PUSHED}")
    device.plug()
    read_until(collector.stderr, "has been installed again")
    read_until(collector.stdout, " done, ")
    assert perfctl.json("quota")["max_count"] == 9
    assert [row["state"] for row in read_index(device.host.home / "lab").values()] == ["done", "done"]
