"""One command on many devices."""
import json
import signal
import subprocess

import pytest

from support.adb_host import wait_until
from support.adb_perfctl import Perfctl, read_until
from support.lab import Lab
from support.paths import PERFCTL, ROOT

# perfctl is in another pid namespace than the daemons, so it names the target.
SPEC = ["--process", "perfd", "--sources", "resources"]


@pytest.fixture
def phones(adb_host):
    with Lab(adb_host, 3) as phones:
        yield phones


@pytest.fixture
def perfctl(adb_host):
    return Perfctl(adb_host)


def codes(entries):
    return {entry["serial"]: entry.get("error", {}).get("code") for entry in entries}


def test_each_device_has_its_own_result(phones, perfctl, stand_in):
    entries = perfctl.json("--all-devices", "status")
    assert [(entry["serial"], entry["result"]["pid"]) for entry in entries] == [
        (phone.serial, phone.daemon.pid) for phone in phones]
    first, second, third = (phone.serial for phone in phones)
    for changed in (True, False):
        entries = perfctl.json("-s", third, "-s", first, "-s", third, "quota", "--max-count", 5)
        assert [(entry["serial"], entry["result"]["changed"]) for entry in entries] == [
            (first, changed), (third, changed)]
    assert f"{second}: count: 0, of no limit\n" in perfctl("--all-devices", "quota").stdout
    unread = perfctl.spawn("--all-devices", "quota")
    unread.stdout.close()
    assert (unread.stderr.read(), unread.wait()) == ("", 0)

    locked, bare = stand_in(authorized=False), stand_in()
    done = perfctl("--all-devices", "-s", "gone\033[2J", "list", "--json", status=1)
    assert codes(json.loads(done.stdout)) == dict.fromkeys([first, second, third]) | dict.fromkeys(
        [locked.serial, bare.serial, "gone\033[2J"], "unreachable")
    assert f"perfctl: {locked.serial}: device {locked.serial} is unauthorized" in done.stderr
    assert "\033" not in done.stderr + done.stdout


def test_a_frozen_device_holds_up_no_other(phones, perfctl):
    with phones[0].frozen():
        asking = perfctl.spawn("--all-devices", "status", "--device-timeout", 0)
        answered = {read_until(asking.stdout, "clients:").partition(": ")[0] for _ in phones[1:]}
        assert answered == {phone.serial for phone in phones[1:]} and asking.poll() is None
        late, _ = perfctl.json("-s", phones[0].serial, "-s", "gone", "status", "--device-timeout", 0.3,
                               status=1)
        assert late["error"]["code"] == "unreachable" and "no result within 300" in late["error"]["message"]
        rows = {row["serial"]: row for row in perfctl.json("devices", "--device-timeout", 0.3)}
        assert len(rows) == 3 and rows[phones[0].serial]["perfd"]["error"]["code"] == "unreachable"
    assert read_until(asking.stdout, "clients:").startswith(phones[0].serial) and asking.wait() == 0


def test_a_session_is_found_on_the_device_that_has_it(phones, perfctl, adb_host):
    session = phones[1].record()
    [entry] = perfctl.json("--all-devices", "pull", session)
    assert entry["serial"] == phones[1].serial
    assert (adb_host.home / f"{session}.perfd").read_bytes() == phones[1].recording(session).read_bytes()
    assert perfctl("--all-devices", "rm", session).stdout == f"{phones[1].serial}: done\n"
    assert list(codes(perfctl.json("--all-devices", "show", session, status=1)).values()) == ["not_found"] * 3


def test_ctrl_c_saves_a_recording_from_each_and_watch_follows_all(phones, perfctl, adb_host):
    watching = perfctl.spawn("--all-devices", "watch", "--json")
    recording = perfctl.spawn("--all-devices", "record", *SPEC, "-o", "runs", "--json")
    running = {}
    while len(running) < 3:
        entry = json.loads(watching.stdout.readline())
        running[entry["serial"]] = entry["result"]["id"]
    recording.send_signal(signal.SIGINT)
    entries = json.loads(recording.communicate()[0])
    assert recording.returncode == 0
    for phone, entry in zip(phones, entries, strict=True):
        assert entry["result"]["file"] == f"runs/{phone.serial.replace('.', '%2E').replace(':', '%3A')}.perfd"
        saved = adb_host.home / entry["result"]["file"]
        assert saved.read_bytes() == phone.recording(running[phone.serial]).read_bytes()

    watching.kill()
    wait_until(lambda: all(phone.ask(status={}).status.clients == 1 for phone in phones), "no watch")


def test_each_device_gets_the_command_line_as_it_was_typed(phones, perfctl, adb_host):
    odd = "-s a=b,'c' --json"
    for _ in range(2):
        entries = perfctl.json("--all-devices", "record", *SPEC, "--duration", 0.1, "--label", f"odd={odd}")
        assert [entry["result"]["labels"] for entry in entries] == [{"odd": odd}] * 3
    assert all((adb_host.home / f"{entry['result']['file']}.old").exists() for entry in entries)
    for entry in perfctl.json("--all-devices", "show", "--", "--help", status=1):
        assert "--help" in entry["error"]["message"]


def test_a_watch_ends_when_its_reader_has_gone(phones, perfctl):
    watching = perfctl.spawn("--all-devices", "watch")
    read_until(watching.stdout, phones[0].serial)
    watching.stdout.close()
    phones[0].record()
    assert watching.wait() == 0


def test_what_cannot_be_done_on_many_is_refused_once(perfctl, stand_in):
    assert perfctl.json("--all-devices", "status", status=3)["error"]["code"] == "unreachable"
    stand_in(), stand_in()
    for words, cause in {
            "top -a": "does not run on many", "report x": "does not run on many",
            "pull x -o -": "standard output", "--local status": "--local", "status --socket x": "--socket",
            "list --state odd": "--state takes", "list --device-timeout soon": "--device-timeout",
            "record -a -o /dev/null": "names a folder"}.items():
        done = perfctl("--all-devices", *words.split(), status=2)
        assert cause in done.stderr and done.stderr.count("\n") == 1 and not done.stdout


def read_metrics(text):
    done = subprocess.run([ROOT / "build/promtool/usr/bin/promtool", "check", "metrics"], input=text,
                          capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return {name: int(value) for name, _, value in
            (line.rpartition(" ") for line in text.splitlines() if line[0] != "#")}


def test_metrics_have_a_zero_for_each_dead_device(phones, perfctl, adb_host):
    alive, killed, unplugged = phones
    perfctl("collect", "lab")
    size = alive.recording(alive.record()).stat().st_size
    killed.daemon.kill()
    unplugged.unplug()
    perfctl("--all-devices", "-s", 'a"b\\\n', "status", "--prometheus", "--collected", "lab", "-o", "prom")
    metrics = read_metrics((adb_host.home / "prom").read_text())

    def of(name, phone):
        return metrics.get(f'perfd_{name}{{serial="{phone.serial}"}}')

    assert [of("up", phone) for phone in phones] == [1, 0, 0]
    assert metrics[r'perfd_up{serial="a\"b\\\\x0a"}'] == 0 and metrics["perfd_adb_up"] == 1
    assert [of(name, alive) for name in ("sessions", "sessions_uncollected", "samples_lost", "stored_bytes")
            ] == [1, 1, 0, size]
    assert metrics[r'perfd_collected_timestamp_seconds{serial="a\"b\\\\x0a"}'] == 0
    assert of("free_bytes", killed) is None and of("collected_timestamp_seconds", unplugged) > 1e9

    own = read_metrics(alive.daemon.run("status", "--prometheus").stdout)
    assert own[f'perfd_sessions{{serial="{alive.daemon.socket}"}}'] == 1 and "perfd_adb_up" not in own
    no_adb = adb_host.run("env", "ADB_SERVER_SOCKET=localfilesystem:nothing", "PATH=/nowhere", PERFCTL,
                          "-s", "one", "status", "--prometheus")
    assert read_metrics(no_adb.stdout) == {"perfd_adb_up": 0, 'perfd_up{serial="one"}': 0}
