"""An app holds @perfd on a device. It is a real perfd, so it answers everything as the device's own would."""
import json
import subprocess

import pytest

from support.adb_host import wait_until
from support.adb_perfctl import PUSHED, Perfctl, only_device_code, read_until
from support.lab import read_index
from support.paths import PERFD
from support.stand_in_phone import StandInPhone

pytestmark = only_device_code

APP = 10100
AS_APP = ["setpriv", f"--reuid={APP}", f"--regid={APP}", "--clear-groups"]
SPEC = ["--process", "bash", "--sources", "resources"]
# What the perfctl of a release without the check answers.
OLD_PERFCTL = """#!/bin/sh\necho '{"error": {"code": "version_mismatch", "message": "another release"}}'\n"""


@pytest.fixture
def phone(adb_host):
    with StandInPhone(adb_host) as phone:
        adb_host.adb("connect", phone.serial)
        wait_until(lambda: adb_host.devices().get(phone.serial) == "device", "the phone")
        phone.machine.put("/tmp/perfd", PERFD.read_bytes(), 0o755)
        yield phone


@pytest.fixture
def perfctl(adb_host, phone):
    return Perfctl(adb_host, phone.serial)


def listen(phone, *user):
    process = phone.machine.spawn(*user, "/tmp/perfd", "--state-dir", f"/tmp/state{len(user)}", cwd="/")
    read_until(process.stderr, "is serving @perfd,")
    return process


def sessions_of_the_app(phone):
    return json.loads(phone.machine.shell(f"{PUSHED}/perfctl --socket @perfd list --json"))


def test_no_command_takes_the_app_for_the_daemon(adb_host, phone, perfctl):
    listen(phone, *AS_APP)
    assert perfctl.json("devices")[0]["perfd"] is None
    for command in "status", "forward":
        assert "no perfd runs" in perfctl(command, status=3).stderr
    assert "error" in perfctl.json("--all-devices", "list", status=1)[0]
    assert "error" in perfctl.json("collect", "lab", status=1)[0]
    assert f'perfd_up{{serial="{phone.serial}"}} 0' in perfctl("status", "--prometheus").stdout

    session = perfctl.json("record", *SPEC, "--duration", 0.1)["id"]
    assert perfctl.json("--all-devices", "status")[0]["result"]["uid"] == 0
    assert perfctl.json("install")["action"] == "unchanged"
    perfctl("collect", "lab")
    assert list(read_index(adb_host.home / "lab")) == [session]
    assert Perfctl(adb_host).json("--socket", f"tcp:{perfctl.json('forward')['port']}", "status")["uid"] == 0
    assert sessions_of_the_app(phone) == []
    perfctl("uninstall")
    assert adb_host.adb("forward", "--list").stdout.strip() == ""


def test_an_app_that_takes_the_name_while_the_cable_is_out(adb_host, phone, perfctl):
    daemon = perfctl.json("install")["pid"]
    record = perfctl.spawn("record", "--json", *SPEC)
    read_until(record.stderr, "is recording")
    phone.unplug()
    read_until(record.stderr, "waiting up to")
    phone.machine.shell(f"kill {daemon}; while grep -q @perfd /proc/net/unix; do sleep 0.02; done")
    listen(phone, *AS_APP)
    adb_host.adb("connect", phone.serial)
    assert json.loads(record.communicate()[0])["reason"] == "daemon_stopped"
    assert sessions_of_the_app(phone) == []


def test_an_app_that_takes_the_name_of_a_commands_supervisor_hears_nothing(adb_host, phone, perfctl):
    record = perfctl.spawn("record", *SPEC, "--", "sleep", 600)
    read_until(record.stderr, "is recording")
    phone.unplug()
    read_until(record.stderr, "waiting up to")
    name = phone.machine.shell("grep -om1 '@perfctl-.*' /proc/net/unix")
    supervisor = phone.machine.shell("ps -o ppid= -C sleep")
    phone.machine.shell(f"kill -KILL {supervisor}; while grep -q {name} /proc/net/unix; do sleep 0.02; done")
    app = phone.machine.spawn(*AS_APP, "/tmp/perfd", "--state-dir", "/tmp/app", "--socket", name, cwd="/")
    read_until(app.stderr, "is serving")
    phone.opened.clear()
    adb_host.adb("connect", phone.serial)
    assert "is gone from the device" in record.communicate()[1]
    assert f"localabstract:{name[1:]}" not in phone.opened


def test_a_daemon_beside_an_older_perfctl_is_checked_and_stays(phone, perfctl):
    phone.machine.put(f"{PUSHED}/perfctl", OLD_PERFCTL, 0o755)
    daemon = listen(phone)
    assert perfctl.json("status")["state_dir"] == "/tmp/state0" and daemon.poll() is None


@pytest.mark.parametrize("successor", [AS_APP, []], ids=["app", "root"])
def test_a_name_that_changes_hands_while_the_host_connects_is_not_trusted(phone, perfctl, successor):
    daemon = listen(phone)
    perfctl("status")
    check = phone.machine.spawn(f"{PUSHED}/perfctl", "on-device", "check-socket", stdin=subprocess.PIPE)
    assert json.loads(check.stdout.readline()) == {"connect": "@perfd"}
    daemon.terminate()
    daemon.wait()
    listen(phone, *successor)
    assert not json.loads(check.communicate("\n")[0]).get("trusted")
