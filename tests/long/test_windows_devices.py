"""perfctl.exe under wine, through the real adb server."""
import json
import os
import pty
import select
import signal

import pytest

from device.conftest import adb_host, booted_4k, device, stock_device  # noqa: F401
from support.adb_host import wait_until
from support.adb_perfctl import PUSHED, Cable, Perfctl, read_until
from support.lab import Lab, read_index
from support.paths import WORKLOADS
from support.wine import WindowsPerfctl, wine_on


@pytest.fixture
def windows(device):  # noqa: F811
    with wine_on(device.host):
        yield WindowsPerfctl(device.host, device.serial)


@pytest.fixture
def phones(adb_host):  # noqa: F811
    with Lab(adb_host, 3) as lab, wine_on(adb_host):
        yield lab


def record_split(device, perfctl):  # noqa: F811
    """A session of some size, and its bytes on the device."""
    program = device.push(device.compile(WORKLOADS / "split.c"))
    perfctl("install")
    session = perfctl.start("-F", 2000, "--max-size", "16K", "--", program, 1000)
    perfctl("wait", session)
    return session, device.read(f"{PUSHED}/root-state/recordings/{session}.perfd")


def test_a_stock_phone_goes_from_nothing_to_an_explained_launch(stock_device):  # noqa: F811
    host = stock_device.host
    assert stock_device.shell(f"ls -d {PUSHED} 2>/dev/null || true") == ""
    with wine_on(host):
        windows = WindowsPerfctl(host)
        record = windows.spawn("record", "--app", "com.example", "--launch", "-e", "cpu-clock", "-F", 250)
        assert "pushing perfd" in read_until(record.stderr, "pushing")
        session = read_until(record.stderr, "is recording").split()[2]

        def has_drawn():
            return windows.json("explain", session).get("startup", {}).get("ends_at") == "first_frame"

        wait_until(has_drawn, "the first frame")
        record.send_signal(signal.SIGINT)
        assert record.wait() == 0, record.stderr.read()
        assert windows.json("explain")["startup"]["ends_at"] == "first_frame"
        assert windows("explain").stdout == Perfctl(host)("explain").stdout
        windows("uninstall")
    assert stock_device.shell(f"ls -d {PUSHED} 2>/dev/null || true") == ""


def test_a_command_runs_on_the_device_and_its_files_are_fetched(device, windows):  # noqa: F811
    program = device.push(device.compile(WORKLOADS / "split.c"))
    done = windows("record", "--repeat", 2, "-o", "运行\\", "--", "sh", "-c",
                   'printf "%s\\n" "$0"; kill -BUS $$', 'a\\ "b"*', status=1)
    assert done.stdout == 'a\\ "b"*\n' and "signal 7 (Bus error)" in done.stderr
    windows("record", "--repeat", 2, "-o", "运行\\", "--", "true")
    assert {path.stem for path in (device.host.home / "运行").glob("*.perfd")} == {"run-001", "run-002"}
    session, _ = record_split(device, windows)
    windows("pull", session, "--binaries", "cache")
    assert (device.host.home / f"cache{program}").read_bytes() == device.read(program)


def test_a_pull_resumes(device, windows):  # noqa: F811
    session, stored = record_split(device, windows)
    with Cable(device, carries=len(stored) // 2) as cable:
        pull = WindowsPerfctl(device.host, cable.serial).spawn("pull", session, "-o", "pulled.perfd")
        wait_until(cable.has_stalled.is_set, "half of the recording")
        device.host.adb("disconnect", cable.serial)
        read_until(pull.stderr, "waiting up to")
        assert not (device.host.home / "pulled.perfd").exists()
        device.host.adb("connect", cable.serial)
        assert pull.wait() == 0
    assert (device.host.home / "pulled.perfd").read_bytes() == stored


def test_a_collect_that_is_killed_is_finished_by_the_next(device, windows):  # noqa: F811
    stored = dict(record_split(device, windows) for _ in range(3))
    folder = "实验 室\\" + "\\".join(["x" * 60] * 4)
    lab = device.host.home / folder.replace("\\", "/")
    with Cable(device, carries=sum(map(len, stored.values())) // 2) as cable:
        collect = WindowsPerfctl(device.host, cable.serial).spawn("collect", folder)
        wait_until(cable.has_stalled.is_set, "half of the recordings")
        wait_until(lambda: any((lab / "partial").iterdir()), "a download")
        assert "another 'perfctl collect' is at work" in windows("collect", folder, status=1).stderr
        collect.kill()
        collect.wait()
    assert len(list((lab / "recordings").iterdir())) < len(stored)
    windows("collect", folder)
    assert set(read_index(lab)) == set(stored)
    assert {path.stem: path.read_bytes() for path in (lab / "recordings").iterdir()} == stored
    assert windows.json("status")["uncollected_sessions"] == 0
    assert len(windows.json("query", folder, "SELECT DISTINCT recording FROM samples")) == len(stored)


def test_many_devices_record_at_once_until_ctrl_c(adb_host, phones):  # noqa: F811
    windows = WindowsPerfctl(adb_host)
    record = windows.spawn("record", "--all-devices", "--json", "-p", os.getpid(), "--sources", "resources",
                           "--label", 'note=a "b" \\', "-o", "多 台")
    for _ in phones:
        read_until(record.stderr, "is recording")
    record.send_signal(signal.SIGINT)
    output, notes = record.communicate()
    assert record.returncode == 0, notes
    assert [entry["result"]["labels"]["note"] for entry in json.loads(output)] == ['a "b" \\'] * 3
    assert len(list((adb_host.home / "多 台").glob("*.perfd"))) == 3
    failed = windows.json("-s", phones[0].serial, "-s", "absent", "status", status=1)
    assert [entry.get("error", {}).get("code") for entry in failed] == [None, "unreachable"]


def test_top_fills_the_console_and_ends_at_a_key(device, windows):  # noqa: F811
    windows("install")
    terminal, theirs = pty.openpty()
    top = windows.spawn("top", "-a", "-e", "cpu-clock", "-F", 99, stdin=theirs, stdout=theirs, stderr=theirs)
    shown = bytearray()

    def shows(text):
        while select.select([terminal], [], [], 0)[0]:
            shown.extend(os.read(terminal, 1 << 16))
        return text in shown

    wait_until(lambda: shows(b"Self"), "the table")
    os.write(terminal, b"q")
    wait_until(lambda: shows(b"") and top.poll() is not None, "top to end")
    assert top.returncode == 0
    os.close(terminal)
    os.close(theirs)
