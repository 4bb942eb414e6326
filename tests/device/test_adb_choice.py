"""Which machine perfctl takes, and what it says when it can take none. The devices are stand-ins."""
import socket
import struct

import pytest

from support.adb_perfctl import Perfctl, RelayedDaemon, start_daemon
from support.protos import perfd_pb2

SERVER_PORT = 5037


def listens(host, port):
    with host.network(), socket.socket() as sock:
        return sock.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def phone(adb_host, stand_in):
    return stand_in(services=RelayedDaemon(adb_host, "phone").services)


def machine_of(perfctl, *flags, **options):
    return perfctl.json(*flags, "status", **options)["state_dir"].rpartition("/")[2]


def test_merely_looking_starts_no_server(adb_host):
    perfctl = Perfctl(adb_host)
    assert "no device is attached" in perfctl("status", status=3).stderr
    assert "private one" in perfctl("record", "-p", 1, "--duration", "0.1").stderr
    assert not listens(adb_host, SERVER_PORT)
    assert perfctl.json("devices") == []
    assert listens(adb_host, SERVER_PORT)


@pytest.mark.parametrize("command", ["install", "uninstall", "forward"])
def test_no_device(adb_host, command):
    error = Perfctl(adb_host).json(command, status=3)["error"]
    assert error["code"] == "unreachable" and "plug one in" in error["message"]


def test_an_unknown_serial_and_a_missing_adb(adb_host):
    perfctl = Perfctl(adb_host, "R58M$(x)")
    done = adb_host.run("env", "PATH=/nonexistent", *perfctl.command, "status", check=False)
    assert done.returncode == 3 and "install adb" in done.stderr
    assert "R58M$(x) is not attached; 'perfctl devices'" in perfctl("status", status=3).stderr


@pytest.mark.parametrize("variable, below", [("ANDROID_HOME", ""), ("ANDROID_SDK_ROOT", ""),
                                             ("HOME", "Android/Sdk")])
def test_adb_is_found_in_the_sdk(adb_host, variable, below):
    place = adb_host.home / "my tools"
    command = ("env", "PATH=/nonexistent", f"{variable}={place}", *Perfctl(adb_host, "one").command, "status")
    assert f"not on the PATH or in an SDK at {place / below}" in adb_host.run(*command, check=False).stderr
    tools = place / below / "platform-tools"
    tools.mkdir(parents=True)
    (tools / "adb").symlink_to("/usr/bin/adb")
    assert "started the adb server" in adb_host.run(*command, check=False).stderr


def test_two_devices_need_a_name(adb_host, phone, stand_in):
    tablet, perfctl = stand_in(services=RelayedDaemon(adb_host, "tablet").services), Perfctl(adb_host)
    for command in ("status", "install"):
        said = perfctl(command, status=2).stderr
        assert "-s" in said and phone.serial in said and tablet.serial in said
    named = {"ANDROID_SERIAL": tablet.serial}
    assert machine_of(perfctl, env=named) == "tablet"
    assert tablet.serial in perfctl("list", env=named).stderr
    assert machine_of(perfctl, "--serial", phone.serial, env=named) == "phone"
    assert machine_of(perfctl, env=named | {"PERFD_SOCKET": "@phone"}) == "phone"
    assert "no perfd answers" in perfctl("--local", "status", env=named, status=3).stderr
    assert "only one of" in perfctl("--local", "-s", phone.serial, "status", status=2).stderr


def test_an_unauthorized_device(adb_host, stand_in):
    locked = stand_in(authorized=False)
    for perfctl in (Perfctl(adb_host), Perfctl(adb_host, locked.serial)):
        assert "is unauthorized; unlock it, and accept" in perfctl("status", status=3).stderr
    assert perfctl.json("devices") == [
        {"serial": locked.serial, "state": "unauthorized", "model": None, "abi": None, "perfd": None}]


def test_a_device_without_a_daemon(adb_host, stand_in):
    serial = stand_in().serial
    for command in ("status", "forward"):
        assert f"'perfctl -s {serial} install'" in Perfctl(adb_host)(command, status=3).stderr


@pytest.mark.parametrize("service, advice",
                         [("localabstract:perfd", "install"), ("localreserved:perfd", "shell")])
def test_a_daemon_of_another_protocol_version(adb_host, stand_in, service, advice):
    def welcome(_, sock):
        sock.recv(100)
        reply = perfd_pb2.Reply(id=1, hello={"protocol_version": 99}).SerializeToString()
        sock.sendall(struct.pack(">I", len(reply)) + reply)

    perfctl = Perfctl(adb_host, (device := stand_in(services={service: welcome})).serial)
    error = perfctl.json("record", "-a", status=1)["error"]
    assert error["code"] == "version_mismatch" and f"-s {device.serial} {advice}" in error["message"]
    assert "protocol version 99" in perfctl("devices").stdout


def test_a_target_that_could_be_on_either_machine_is_refused(adb_host, phone):
    perfctl = Perfctl(adb_host)
    for command in (["record", "-p", 1], ["record", "-a", "--", "true"], ["start", "--process", "cat"],
                    ["start", "-t", 1], ["profile", "start", "cat", "cat.perfd"]):
        said = perfctl(*command, status=2).stderr
        assert f"-s {phone.serial}" in said and "--local" in said
    assert "this machine" in perfctl("record", "--", "true").stderr
    assert "this machine" in perfctl("record", "--local", "-p", 1, "--duration", "0.1").stderr
    assert phone.opened == []


def test_without_a_target_this_machine_comes_before_the_only_device(adb_host, phone):
    perfctl = Perfctl(adb_host)
    assert machine_of(perfctl) == "phone"
    assert f"using the only device, {phone.serial}" in perfctl("list").stderr
    start_daemon(adb_host, "perfd")
    assert machine_of(perfctl) == "perfd"
    assert "using this machine's" in perfctl("list").stderr


def test_a_session_of_a_device_is_reported_by_its_id(adb_host, phone):
    perfctl, busy = Perfctl(adb_host), adb_host.spawn("sh", "-c", "echo $$; while :; do :; done")
    pid = int(busy.stdout.readline())
    session = perfctl.json("record", "-s", phone.serial, "--process", "sh", "--duration", "0.5")
    report = perfctl.json("report", session["id"], "-p", pid, "-s", phone.serial)
    assert report["stacks"]["samples"] == session["samples"] > 0
    assert "not attached" in perfctl("report", session["id"], "-s", "gone", status=3).stderr


@pytest.mark.parametrize("variables", [
    {"ADB_SERVER_SOCKET": "tcp:6000"},
    {"ADB_SERVER_SOCKET": "tcp:localhost:6000", "ANDROID_ADB_SERVER_PORT": "6001"},
    {"ANDROID_ADB_SERVER_PORT": "6000"},
    {"ADB_SERVER_SOCKET": "localfilesystem:adb.sock"}])
def test_the_server_can_be_named(adb_host, stand_in, variables):
    adb_host.environment.update(variables)
    serial = stand_in().serial
    assert [device["serial"] for device in Perfctl(adb_host).json("devices")] == [serial]
    assert not listens(adb_host, SERVER_PORT)


def test_a_server_address_that_cannot_be_read(adb_host):
    for address in ("5037", "tcp:", "tcp:localhost:adb"):
        said = Perfctl(adb_host)("devices", env={"ADB_SERVER_SOCKET": address}, status=2).stderr
        assert "ADB_SERVER_SOCKET" in said
