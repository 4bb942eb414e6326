"""A ring's triggers that only a device has: the real binder driver, and an app's death."""
from support.adb_host import wait_until
from support.adb_perfctl import Perfctl, only_device_code
from support.binder_scene import BinderScene
from support.schedules import explain
from support.tracing import read_rows

pytestmark = only_device_code


def await_save(perfctl, ring, number):
    def ended():
        return [save for save in perfctl.json("list", "--label", f"ring={ring}") if save["reason"]][number:]
    return wait_until(ended, "a save")[0]


def pull(perfctl, session):
    path = perfctl.host.home / f"{session}.perfd"
    perfctl("pull", session, "-o", path)
    return path


def check_a_binder_call_that_never_returns(device, perfctl):
    scene = BinderScene(device, "chain:1:600000")
    ring = perfctl.start("-p", scene.client, "--ring", "400ms", "--sources", "markers",
                         "--trigger-on", "binder:200ms")
    device.root_shell(f"kill -USR1 {scene.client}")
    trigger = await_save(perfctl, ring, 0)["trigger"]
    assert (trigger["kind"], trigger["tid"]) == ("binder", scene.client)
    assert "had not ended" in trigger["text"]

    def once_it_is_older_than_the_ring():
        path = pull(perfctl, ring)
        return not read_rows(path, "binder_send")

    wait_until(once_it_is_older_than_the_ring, "the call to leave the ring")
    # The front server is stuck in a call too, but is no target.
    assert perfctl.json("stop", ring)["suppressed_triggers"] == 0
    [span] = explain(pull(perfctl, ring), "--binder")["spans"]
    assert (span["name"], span["tid"], span["unfinished"]) == ("IFront::chain", scene.client, True)


def check_an_apps_deaths(device, perfctl):
    ring = perfctl.start("--app", "com.example", "--ring", "1m", "--sources", "stacks,resources", "-e",
                         "cpu-clock", "-F", "100", "--trigger-on", "death", "--trigger-gap", "1ms")

    def start_app(*name):
        pid = device.start_app("com.example", *name)
        wait_until(lambda: any(row.tid == pid and row.texts[1].startswith("com.example")
                               for row in read_rows(pull(perfctl, ring), "thread")), "the app to be found")
        return pid

    remote, first = start_app("remote"), start_app()
    device.kill(remote)
    device.kill(first)
    assert await_save(perfctl, ring, 0)["trigger"]["text"] == f"com.example (pid {first}) ended"
    second = start_app()
    device.kill(second)
    save = await_save(perfctl, ring, 1)
    assert (save["trigger"]["tid"], save["app_version"]) == (second, "1")
    assert second in {thread["pid"] for thread in perfctl.json("report", save["id"])["stacks"]["threads"]}
    assert perfctl.json("stop", ring)["suppressed_triggers"] == 0


def test_a_stuck_binder_call_and_each_death_of_an_app_are_saved(device):
    perfctl = Perfctl(device.host, device.serial)
    perfctl("install")
    check_a_binder_call_that_never_returns(device, perfctl)
    check_an_apps_deaths(device, perfctl)
