"""Runs a storm in which writes, syncs or allocations fail, through tests/workloads/faults.c."""
import collections
import mmap
import signal
from pathlib import Path
from typing import Any, Callable, Sequence

import pytest

from support.paths import SANITIZED
from support.storm import Storm, rings_for, specs_for

KIND, ONE_IN, SEED, FAILURES = range(4)
# The number of each kind of call, and how rarely it may fail.
KINDS = {"writes": (1, [2, 8, 30]), "syncs": (2, [1, 3, 8]), "allocations": (3, [30, 300, 3000])}
EACH_KIND = ["writes", "syncs", pytest.param("allocations", marks=pytest.mark.skipif(
    SANITIZED, reason="the sanitizer has its own allocator"))]


def preloading(library: Path, **variables: Any) -> list[str]:
    return ["env", f"LD_PRELOAD={library}", "ASAN_OPTIONS=verify_asan_link_order=0",
            *(f"{name}={value}" for name, value in variables.items())]


def survive_faults(folder: Path, command: Sequence[Any], build: Callable[..., Path], target: int, kind: str,
                   faults: int) -> collections.Counter[str]:
    with open(folder / "faults", "w+b") as file:
        file.truncate(4 * 8)
        control = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")
    library = build("faults.c", "-shared", "-fPIC", *["-DKEEP_ALLOCATOR"] * SANITIZED)
    command = ["prlimit", "--core=0", *command[:-1], *preloading(library, FAULTS=file.name), command[-1]]
    number, rarities = KINDS[kind]

    with Storm(folder, command, [*specs_for(target), rings_for(target)[0]], seed=number) as storm:
        def fail_for_a_while() -> None:
            control[ONE_IN], control[KIND] = storm.random.choice(rarities), number
            storm.pause()

        while control[FAILURES] < faults or not storm.latest:
            storm.send_requests(fail_for_a_while)
            control[KIND] = 0
            if not storm.daemon_answers():
                # Running out of memory aborts, and nothing else may end the daemon.
                assert (kind, storm.daemon.process.wait()) == ("allocations", -signal.SIGABRT)
                storm.counts["aborts"] += 1
            elif storm.random.random() < 0.2:
                storm.daemon.kill()
            storm.restart_if_dead()
            storm.check_promises()
        storm.daemon.kill()
        storm.restart_if_dead()
        storm.calm_down()
    return storm.counts + collections.Counter(faults=control[FAILURES])
