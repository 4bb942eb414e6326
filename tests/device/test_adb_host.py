"""adb's private host, and the stand-in device that needs no virtual machine."""
import os
import random
import select
import socket
import subprocess
import sys
import threading

from support.paths import ROOT


def connect_through_forward(device, service):
    port = int(device.host.adb("-s", device.serial, "forward", "tcp:0", service).stdout)
    with device.host.network():
        return socket.create_connection(("127.0.0.1", port))


def test_the_server_tells_authorized_from_unauthorized(adb_host, stand_in):
    ready, locked = stand_in(model="One"), stand_in(authorized=False)
    assert adb_host.devices() == {ready.serial: "device", locked.serial: "unauthorized"}
    assert "model:One" in adb_host.adb("devices", "-l").stdout
    ready.unplug()
    assert "unauthorized" in adb_host.adb("shell", "true", check=False).stderr


def test_a_forward_carries_data_both_ways(adb_host, stand_in):
    data = random.Random(1).randbytes(3 << 20)
    with adb_host.network():
        listener = socket.create_server("\0echo", family=socket.AF_UNIX)
    with listener, connect_through_forward(stand_in(), "localabstract:echo") as client:
        with listener.accept()[0] as server:
            for sender, receiver in ((client, server), (server, client)):
                threading.Thread(target=sender.sendall, args=[data]).start()
                assert receiver.recv(len(data), socket.MSG_WAITALL) == data
        assert client.recv(1) == b""


def test_services_are_answered_or_refused(stand_in):
    device = stand_in(services={"tcp:7": lambda name, sock: sock.sendall(name.encode())})
    for service, answer in [("tcp:7", b"tcp:7"), ("localabstract:absent", b"")]:
        with connect_through_forward(device, service) as client:
            assert client.recv(100, socket.MSG_WAITALL) == answer
    assert device.opened == ["tcp:7", "localabstract:absent"]


def test_nothing_outlives_a_killed_test_run(tmp_path):
    # The detached process holds the pipe's last writing end, so the end of the pipe is the end of it.
    reading, writing = os.pipe()
    script = f"""if True:
        import pathlib, sys
        from support.adb_host import AdbHost
        host = AdbHost(pathlib.Path(sys.argv[1]))
        host.run("setsid", "--fork", "sleep", "1000", stdout={writing}, stderr={writing})
        print(flush=True)
        sys.stdin.read()"""
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], cwd=ROOT / "tests", pass_fds=[writing],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        os.close(writing)
        assert run.stdout.readline() == b"\n"
        assert select.select([reading], [], [], 0)[0] == []
        run.kill()
        assert select.select([reading], [], [], 60)[0] == [reading]
    os.close(reading)
