"""A thousand kills, and as many failures of each kind."""
from pathlib import Path

import pytest

from support.faults import EACH_KIND, survive_faults
from support.storm import survive_kills

# The kernel lowers perf_event_max_sample_rate by itself.
SYSCTLS = ("perf_event_paranoid", "perf_event_mlock_kb", "perf_event_max_stack", "kptr_restrict")


@pytest.fixture
def target(spawn, build):
    return spawn(build("churn.c"), 1, ready=True).pid


def read_sysctls():
    return [Path("/proc/sys/kernel", name).read_text() for name in SYSCTLS]


@pytest.mark.parametrize("seed", range(10))
def test_random_kills_lose_nothing_and_leave_nothing(folder, either_way, trace_buffer, target, seed):
    before = read_sysctls()
    print(dict(survive_kills(folder, either_way, trace_buffer, target, seed, kills=50)))
    assert read_sysctls() == before


@pytest.mark.parametrize("kind", EACH_KIND)
def test_failing_calls_lose_nothing_that_was_acknowledged(folder, with_tracefs, build, target, kind):
    print(dict(survive_faults(folder, with_tracefs, build, target, kind, faults=1000)))
