"""A cable that is lost at a chosen moment. The device is a stand-in, with a real daemon behind it."""
import signal

import pytest

from support.adb_host import wait_until
from support.adb_perfctl import Perfctl, RelayedDaemon, read_until

# A segment every 100 ms restates all names, so the recording soon has several pieces.
BULKY = ("-a", "-F", "4000", "--segment", "100ms")
# The first process of the host. A pid would be refused, since the relay is in another pid namespace.
IDLE = ("--process", "cat")


@pytest.fixture
def daemon(adb_host):
    return RelayedDaemon(adb_host, "phone")


@pytest.fixture
def phone(stand_in, daemon):
    return stand_in(services=daemon.services)


@pytest.fixture
def perfctl(adb_host, phone):
    return Perfctl(adb_host, phone.serial)


def lose_cable(phone, daemon, running):
    wait_until(lambda: daemon.has_withheld.is_set() or running.poll() is not None, "the reply to be lost")
    assert running.returncode is None, running.stderr.read()
    phone.unplug()
    read_until(running.stderr, "waiting up to")


def finish(running, status=0):
    output, notes = running.communicate()
    assert running.returncode == status, notes
    return output, notes


def test_a_pull_goes_on_from_its_offset(adb_host, daemon, phone, perfctl):
    busy = adb_host.spawn("sh", "-c", "while :; do ls -lR /usr/include; done >/dev/null")
    session = perfctl.start(*BULKY)
    wait_until(lambda: perfctl.json("show", session)["bytes"] > 140_000, "a recording of three pieces")
    perfctl("stop", session)
    busy.kill()

    daemon.withhold = lambda reply: reply.data.offset > 0
    pull = perfctl.spawn("pull", session, "-o", "whole.perfd")
    lose_cable(phone, daemon, pull)
    assert not (adb_host.home / "whole.perfd").exists()
    phone.plug()
    finish(pull)
    stored = adb_host.home / "phone" / "recordings" / f"{session}.perfd"
    assert (adb_host.home / "whole.perfd").read_bytes() == stored.read_bytes()
    first, second = (request.pull.offset for request in daemon.requests if request.HasField("pull"))
    assert first == 0 < second


def test_a_lost_reply_starts_no_second_session(daemon, phone, perfctl):
    daemon.withhold = lambda reply: reply.HasField("session")
    start = perfctl.spawn("start", *IDLE)
    lose_cable(phone, daemon, start)
    phone.plug()
    output, _ = finish(start)
    assert sum(request.HasField("start") for request in daemon.requests) == 2
    assert [session["id"] for session in perfctl.json("list")] == [output.strip()]


@pytest.mark.parametrize("verb", ["wait", "stop", "rm"])
def test_a_request_about_a_session_is_repeated(daemon, phone, perfctl, verb):
    session = perfctl.start(*IDLE)
    perfctl("stop", session)
    daemon.withhold = lambda reply: reply.HasField("session")
    running = perfctl.spawn(verb, session, "--json")
    lose_cable(phone, daemon, running)
    phone.plug()
    assert session in finish(running)[0]


@pytest.mark.parametrize("patience", ["0.2", "1h"])
def test_giving_up_says_how_to_fetch_the_session(adb_host, daemon, phone, perfctl, patience):
    daemon.withhold = lambda reply: reply.HasField("sessions")
    record = perfctl.spawn("record", *IDLE, "--cable-wait", patience)
    lose_cable(phone, daemon, record)
    if patience == "1h":
        record.send_signal(signal.SIGINT)
    _, notes = finish(record, status=3)
    assert list(adb_host.home.glob("profile.perfd*")) == []
    phone.plug()
    session, = perfctl.json("list")
    assert session["state"] == "running"
    assert notes.count(f"'perfctl -s {phone.serial} pull {session['id']}'") == 1


def test_stat_top_events_and_visualize_reach_the_device(perfctl, daemon):
    counted = perfctl.json("stat", "-a", "-e", "cpu-clock", "--duration", "0.1")
    assert counted["counts"][0]["count"] > 0
    assert "stacks" in perfctl.json("top", *IDLE, "-n", 1)
    assert "cpu-clock" in [event["name"] for event in perfctl.json("events")]
    asked = [request.WhichOneof("body") for request in daemon.requests]
    assert (asked.count("start"), asked.count("remove"), asked.count("events")) == (2, 2, 1)
    session = perfctl.start(*IDLE)
    perfctl("stop", session)
    assert perfctl.json("visualize", session, "--no-browser")["output"] == f"{session}.html"
