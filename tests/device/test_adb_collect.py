"""perfctl collect: every session exactly once, whatever happens to cables and to the collector."""
import itertools
import json
import os
import random
import re
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from support.adb_host import wait_until
from support.adb_perfctl import Perfctl, read_until
from support.daemon import NOBODY, UNDER_SUDO
from support.lab import Lab, read_index
from support.paths import PERFCTL
from support.protos import perfd_pb2

FOLLOW = ["collect", "lab", "--follow", "--interval", 0.5, "--json"]
# LeakSanitizer cannot work under strace.
STRACE = ["strace", "-f", "-qq", "-o", "calls", "-E", "ASAN_OPTIONS=detect_leaks=0"]


@pytest.fixture
def phone(adb_host):
    with Lab(adb_host, 1) as phones:
        yield phones[0]


@pytest.fixture
def perfctl(adb_host):
    return Perfctl(adb_host)


@pytest.fixture
def lab(adb_host):
    return adb_host.home / "lab"


def relay(phone, change_request=lambda request: None, change_reply=lambda reply: None):
    """Puts the two functions between perfctl and the daemon. A true result cuts the connection."""
    def serve(_, client):
        daemon = phone.daemon.connect(greet=False)
        with closing(daemon), client.makefile("rb") as requests:
            while prefix := requests.read(4):
                request = perfd_pb2.Request.FromString(requests.read(int.from_bytes(prefix, "big")))
                if change_request(request):
                    return
                daemon.socket.sendall(framed(request))
                for reply in iter(daemon.receive, None):
                    cuts = change_reply(reply)
                    client.sendall(framed(reply))
                    if cuts:
                        return
                    if not reply.more:
                        break

    phone.services["localabstract:perfd"] = serve


def framed(message):
    return message.ByteSize().to_bytes(4, "big") + message.SerializeToString()


@pytest.mark.parametrize("given_mode, modes", [(None, {0o700, 0o600}), (0o755, {0o700, 0o600}),
                                               (0o2750, {0o2750, 0o640})])
def test_a_collection_is_the_users_alone_unless_it_is_for_a_group(phone, perfctl, lab, given_mode, modes):
    phone.record()
    if given_mode:
        lab.mkdir()
        lab.chmod(given_mode)
    perfctl("collect", "lab", env=UNDER_SUDO, umask=0o022)
    made = [path.stat() for path in [*lab.rglob("*"), *([] if given_mode else [lab])]]
    assert len(made) >= 6 and {status.st_mode & 0o7777 for status in made} == modes
    assert {status.st_uid for status in made} == {NOBODY}


def test_fifty_devices_with_loose_cables_and_a_collector_that_is_killed(adb_host, perfctl, lab):
    chance = random.Random(8)
    with Lab(adb_host, 50) as phones:
        owners = {phone.record(): phone for phone in phones}
        log = adb_host.home / "announced"

        def follow():
            with log.open("a") as out:
                return perfctl.spawn(*FOLLOW, stdout=out, stderr=subprocess.DEVNULL)

        def await_collection(some):
            def is_collected(phone):
                if left := phone.uncollected():
                    phone.plug()  # in case the adb server has crashed
                return not left
            for phone in some:
                wait_until(lambda: is_collected(phone), f"the sessions of {phone.serial}")

        for _ in range(4):
            collector = follow()
            replugged = chance.sample(phones, 8)
            for phone in replugged:
                phone.unplug()
            owners |= {phone.record(): phone for phone in chance.choices(phones, k=6) + replugged}
            for phone in replugged:
                phone.plug()
            loose = chance.sample(phones, 4)
            for phone in loose:
                phone.unplug()
            await_collection([chance.choice([phone for phone in replugged if phone not in loose])])
            collector.kill()
            collector.wait()
            for phone in loose:
                phone.plug()

        owners[last := phones[0].record()] = phones[0]
        collector = follow()
        await_collection(phones)
        collector.terminate()
        assert collector.wait() == 0

        rows = read_index(lab)
        assert {id: row["serial"] for id, row in rows.items()} == {id: p.serial for id, p in owners.items()}
        assert sorted(os.listdir(lab / "recordings")) == sorted(f"{id}.perfd" for id in owners)
        assert not os.listdir(lab / "partial")
        for id, phone in owners.items():
            assert (lab / rows[id]["file"]).read_bytes() == phone.recording(id).read_bytes()
        # A kill can come between storing a session and saying so.
        entries = [json.loads(line) for line in log.read_text().splitlines()]
        ids = [entry["result"]["id"] for entry in entries if "result" in entry]
        assert len(ids) == len(set(ids)) and last in ids


def test_a_kill_before_any_write_loses_and_repeats_nothing(phone, adb_host, perfctl, lab):
    perfctl("collect", "lab")
    sessions, kills = [], 0
    for call in ("write", "fsync", "rename", "fdatasync", "pwrite64"):
        for count in itertools.count(1, 5 if call == "pwrite64" else 1):
            sessions.append(phone.record())
            inject = f"inject=/^{call}(at2?)?$:signal=KILL:when={count}"
            status = adb_host.run(*STRACE, "-e", inject, PERFCTL, "collect", "lab", check=False).returncode
            is_stored = sessions[-1] in read_index(lab)
            assert is_stored or phone.uncollected()
            assert perfctl.json("collect", "lab")[0]["result"]["sessions"] == (not is_stored)
            if status == 0:
                break
            kills += 1
    assert kills > 12 and not phone.uncollected() and not os.listdir(lab / "partial")
    assert {id: (lab / row["file"]).read_bytes() for id, row in read_index(lab).items()} == {
        id: phone.recording(id).read_bytes() for id in sessions}


def test_the_device_is_told_only_when_all_is_on_disk(phone, adb_host):
    session = phone.record()
    adb_host.run(*STRACE, "-y", "-s", 64, "-e", "trace=/sync|rename|^write$", PERFCTL, "collect", "lab")
    steps = [rf"sync\(.*/partial/{session}.part>", rf"rename.*\.part\", .*/recordings/{session}.perfd",
             r"sync\(.*/recordings>", r"sync\(.*/index.db-wal>", rf"write\(\d+<(socket|TCP).*{session}"]
    assert re.search("[^\0]*?".join(steps), (adb_host.home / "calls").read_text())


def test_a_download_that_could_not_be_synced_is_not_trusted_later(phone, adb_host, perfctl, lab):
    perfctl("collect", "lab")
    session = phone.record()
    done = adb_host.run(*STRACE, "-P", lab / "partial" / f"{session}.part", "-e", "inject=fsync:error=ENOSPC",
                        PERFCTL, "collect", "lab", "--json", check=False)
    assert json.loads(done.stdout)[0]["error"]["code"] == "disk_full"
    assert not os.listdir(lab / "partial") and not read_index(lab) and phone.uncollected() == 1


def test_a_download_resumes_and_what_the_cable_spoilt_is_fetched_again(phone, perfctl, lab):
    session, offsets = phone.record(), []
    whole = phone.recording(session).read_bytes()

    def note_pull(request):
        if request.HasField("pull"):
            offsets.append(request.pull.offset)

    def cut_short(reply):
        if reply.HasField("data") and len(offsets) == 1:
            reply.data.bytes, reply.more = reply.data.bytes[:99] + bytes([whole[99] ^ 1]), True
            return True

    relay(phone, note_pull, cut_short)
    assert perfctl.json("collect", "lab", status=1)[0]["error"]["code"] == "unreachable"
    assert not read_index(lab) and phone.uncollected() == 1
    perfctl("collect", "lab")
    assert offsets == [0, 100, 0] and not read_index(lab)[session]["damaged"]
    stored = lab / "recordings" / f"{session}.perfd"
    assert stored.read_bytes() == whole

    assert perfctl.json("collect", "lab", "--verify") == {"checked": 1, "faults": []}
    stored.write_bytes(whole[::-1])
    assert perfctl.json("collect", "lab", "--verify", status=1)["faults"][0]["id"] == session
    stored.unlink()
    assert perfctl.json("collect", "lab")[0]["result"]["sessions"] == 0
    assert perfctl.json("collect", "lab", "--again")[0]["result"]["bytes"] == len(whole)
    assert stored.read_bytes() == whole


def test_sessions_without_a_good_recording_are_listed_and_hold_up_no_other(phone, perfctl, lab):
    evicted, damaged, deleted, good = (phone.record(night="1") for _ in range(4))
    phone.ask(set_quota={"max_count": 3})
    wait_until(lambda: not phone.recording(evicted).exists(), "the eviction")
    phone.ask(set_quota={})
    spec = {"process": "no such process", "sources": ["resources"]}
    phone.ask(add_schedule={"schedule": {"name": "late", "every_ns": 10**14, "spec": spec}})
    wait_until(lambda: phone.uncollected() == 5, "the run that cannot start")
    content = phone.recording(damaged).read_bytes()
    phone.recording(damaged).write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    phone.recording(deleted).unlink()

    done = perfctl("collect", "lab", status=1)
    assert f"rm {deleted}' gives it up" in done.stderr and f"{damaged} is damaged" in done.stderr
    rows = read_index(lab)
    assert (rows[evicted]["file"], rows[evicted]["evicted"]) == (None, "count")
    assert (rows[damaged]["damaged"], rows[good]["damaged"]) == (1, 0)
    [missed] = (rows[id] for id in rows.keys() - {evicted, damaged, good})
    assert (missed["state"], missed["reason"], missed["file"]) == ("failed", "not_found", None)
    assert json.loads(missed["session"])["labels"] == {"schedule": "late", "run": "1"}
    assert phone.uncollected() == 1

    chosen = perfctl.json("report", "lab", "lab", "--label", "night=1", "--since", "1h", "-s", phone.serial)
    assert [each["session"]["id"] for each in chosen["recordings"]] == [damaged, good]
    assert "1 session in lab is left out (evicted)" in chosen["quality"]["notes"]
    assert "is named twice" in perfctl("report", "lab", "lab/recordings", status=2).stderr
    for flags in ("--until 1h", "-s other", "--label night=2", "--app other", "--model other"):
        assert "no recording was chosen" in perfctl("report", "lab", *flags.split(), status=1).stderr
    assert "(failed: not_found)" in perfctl("report", "lab", "--label", "run=1", status=1).stderr


def test_ids_and_labels_are_never_paths_or_sql(phone, perfctl, lab, adb_host):
    label, odd = "'); DROP TABLE sessions; --/..", "../../\033[2J'x"
    session = phone.record(**{label: label})

    def restore_id(request):
        for body in (request.pull, request.collected):
            if body.id:
                body.id = session

    def change_id(reply):
        for listed in reply.sessions.sessions:
            listed.id = odd

    relay(phone, restore_id, change_id)
    collector = perfctl.spawn("collect", "lab", "--follow")
    assert r"../../\x1b[2J'x done" in collector.stdout.readline()
    assert read_index(lab)[odd]["file"] == "recordings/%2E%2E%2F%2E%2E%2F%1B%5B2J%27x.perfd"
    with closing(sqlite3.connect(lab / "index.db")) as index:
        assert index.execute("SELECT * FROM labels").fetchall() == [(odd, label, label)]
    assert len(perfctl.json("report", "lab", "--label", f"{label}={label}")["recordings"]) == 1

    wait_until(lambda: not phone.uncollected(), "the device to be told")
    collector.terminate()
    assert collector.wait() == 0
    session = phone.record()
    assert perfctl.json("collect", "lab", status=1)[0]["error"]["code"] == "key_conflict"
    assert phone.uncollected() == 1


def test_a_frozen_device_and_a_second_collector(adb_host, perfctl, lab):
    with Lab(adb_host, 2) as (slow, quick):
        late, early = slow.record(), quick.record()
        with slow.frozen():
            [entry] = perfctl.json("-s", slow.serial, "collect", "lab", "--device-timeout", 0.3, status=1)
            assert entry["error"]["code"] == "unreachable"
            collector = perfctl.spawn(*FOLLOW)
            assert early in collector.stdout.readline()
            assert perfctl.json("collect", "lab", status=1)["error"]["code"] == "busy"
        read_until(collector.stdout, late)
        collector.send_signal(signal.SIGINT)
        assert collector.wait() == 0


def test_an_index_of_a_later_version_is_refused_untouched(perfctl, lab):
    lab.mkdir()
    with closing(sqlite3.connect(lab / "index.db")) as index:
        index.executescript("CREATE TABLE sessions (other); PRAGMA user_version = 2")
    before = (lab / "index.db").read_bytes()
    for command in ("collect lab", "collect lab --verify", "report lab"):
        error = perfctl.json(*command.split(), status=1)["error"]
        assert error["code"] == "version_mismatch" and "use a newer perfctl" in error["message"]
    assert os.listdir(lab) == ["index.db"] and (lab / "index.db").read_bytes() == before


def test_schedules_and_quota_come_back_after_a_wipe_but_not_after_their_removal(phone, perfctl):
    def setup():
        return ({each.name: each.count for each in phone.ask(list_schedules={}).schedules.schedules},
                phone.ask(status={}).status.quota.max_count)

    def restart(wipes):
        phone.daemon.close()
        if wipes:
            shutil.rmtree(phone.daemon.state_dir)
        phone.daemon.start()

    spec = {"process": "no such process", "sources": ["resources"]}
    phone.ask(set_quota={"max_count": 7})
    for name, count in (("once", 1), ("thrice", 3)):
        phone.ask(add_schedule={"schedule": {"name": name, "every_ns": 10**14, "count": count, "spec": spec}})
    wait_until(lambda: phone.uncollected() == 2, "the first runs")
    perfctl("collect", "lab")
    restart(wipes=True)
    perfctl("collect", "lab")
    assert setup() == ({}, 0)

    phone.record()
    collector = perfctl.spawn(*FOLLOW)
    read_until(collector.stdout, "thrice")
    assert setup() == ({"thrice": 2}, 7)
    # Until that visit has ended, the collector has not stored that it put them back.
    for _ in range(2):
        read_until(collector.stdout, phone.record())
    collector.kill()
    collector.wait()
    phone.ask(remove_schedule={"name": "thrice"})
    phone.ask(set_quota={})
    session = phone.record()
    restart(wipes=False)
    read_until(perfctl.spawn(*FOLLOW).stdout, session)
    assert setup() == ({}, 0)


def test_root_is_asked_for_before_the_daemon_is_started_again(phone, perfctl):
    perfctl("collect", "lab")
    phone.daemon.kill()
    answers = iter([b"restarting adbd as root\n"])
    phone.services["root:"] = lambda _, client: client.sendall(
        next(answers, b"adbd is already running as root\n"))
    phone.opened.clear()
    perfctl.spawn(*FOLLOW)
    wait_until(lambda: any("'start'" in name for name in phone.opened), "the daemon to be started")
    asked = [name for name in phone.opened if not name.startswith("local") and "check-socket" not in name]
    assert asked[:2] == ["root:", "root:"] and "'start'" in asked[2]
