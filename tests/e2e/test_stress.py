"""Short runs of what `make long` does at length, and other hard use."""
import pytest

from support.daemon import Daemon
from support.faults import EACH_KIND, survive_faults
from support.paths import SANITIZED
from support.soak import growth, soak
from support.storm import survive_kills


def test_random_kills_lose_nothing_and_leave_nothing(folder, with_tracefs, trace_buffer, busy):
    assert survive_kills(folder, with_tracefs, trace_buffer, busy, seed=1, kills=10)["recordings read"] > 0


def test_many_clients_and_sessions_leave_the_daemon_as_it_was(folder, idle, with_tracefs):
    with Daemon(folder, command=with_tracefs) as daemon:
        grown = growth(soak(daemon, idle, sessions=100, clients=10, seconds=0)[f"perfd {daemon.pid}"])
    # The sanitizer holds on to what is freed, and finds leaks itself.
    assert grown.descriptors <= 0 and (SANITIZED or grown.kilobytes < 1024)


@pytest.mark.parametrize("kind", EACH_KIND)
def test_failing_calls_lose_nothing_that_was_acknowledged(folder, with_tracefs, build, busy, kind):
    assert survive_faults(folder, with_tracefs, build, busy, kind, faults=6)["recordings read"] > 0
