"""Another user holds @perfd, in a network namespace of the test's own."""
import socket

import pytest

from support.adb_host import AdbHost
from support.adb_perfctl import Perfctl, read_until
from support.daemon import AS_NOBODY, NOBODY
from support.paths import PERFD


@pytest.fixture
def host(folder):
    with AdbHost(folder) as host:
        yield host


@pytest.fixture
def squatter(host, public_programs):
    process = host.spawn(*AS_NOBODY, public_programs[0], "--state-dir", "theirs")
    read_until(process.stderr, "is serving @perfd,")
    return process


def test_another_users_daemon_is_used_only_when_it_is_named(host, squatter):
    perfctl = Perfctl(host)
    for command in ["status"], ["--local", "list"], ["start", "--", "true"]:
        assert f"uid {NOBODY} listens at @perfd" in perfctl(*command, status=3).stderr
    for command in "record", "stat":
        assert "a private one" in perfctl(command, "--", "true").stderr
    assert 'perfd_up{serial="@perfd"} 0' in perfctl("status", "--prometheus").stdout
    assert perfctl.json("--socket", "@perfd", "list") == []
    assert perfctl.json("status", env={"PERFD_SOCKET": "@perfd"})["uid"] == NOBODY


def test_roots_daemon_starts_beside_it_and_is_found(host, squatter, public_programs):
    def uid_seen_by(*user):
        return host.run(*user, public_programs[1], "status", "--json").stdout.partition('"uid": ')[2][:5]

    alternative = "@perfd-" + "0" * 16
    decoy = host.spawn(*AS_NOBODY, public_programs[0], "--state-dir", "decoy", "--socket", alternative)
    read_until(decoy.stderr, "is serving")
    read_until(host.spawn(PERFD, "--state-dir", "roots", "--allow-uid", 4321).stderr, "is serving @perfd-")
    assert uid_seen_by().startswith("0") and uid_seen_by(*AS_NOBODY) == str(NOBODY)
    assert uid_seen_by("setpriv", "--reuid=4321").startswith("0")
    assert "already in use" in host.run(PERFD, "--state-dir", "second", check=False).stderr

    squatter.terminate()
    squatter.wait()
    assert uid_seen_by().startswith("0")


@pytest.mark.parametrize("listens", [False, True], ids=["bound only", "queue full"])
def test_a_name_that_is_held_and_never_answers_holds_up_nothing(host, listens):
    with host.network(), socket.socket(socket.AF_UNIX) as holder, socket.socket(socket.AF_UNIX) as queued:
        holder.bind("\0perfd")
        if listens:
            holder.listen(0)
            queued.connect("\0perfd")
        read_until(host.spawn(PERFD, "--state-dir", "roots").stderr, "is serving @perfd-")
        assert Perfctl(host).json("status")["uid"] == 0
