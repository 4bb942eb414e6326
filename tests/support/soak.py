"""Many clients that run many sessions, beside one session that lasts throughout."""
import contextlib
import random
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

from support.daemon import Connection, Daemon, has_exited, status_field, wait_for
from support.protos import perfd_pb2
from support.recordings import MS
from support.storm import list_sessions, pull_whole, replies_to, specs_for

PHASES = 10
# The catalogue's cache and the allocator's pools fill in these.
WARMING_PHASES = 3


class Usage(NamedTuple):
    kilobytes: int
    descriptors: int


def usage_of(pid: int) -> Usage:
    return Usage(int(status_field(pid, "RssAnon")), len(list(Path(f"/proc/{pid}/fd").iterdir())))


def run_session(daemon: Daemon, client: Connection, chance: random.Random, target: int) -> None:
    spec = {**chance.choices(specs_for(target), weights=(16, 2, 1, 2))[0], "labels": {"by": "soak"},
            "duration_ns": chance.choice([5, 20, 100]) * MS}
    request = {"key": f"{chance.getrandbits(64):x}", "start": spec}
    if chance.random() < 0.1:
        # A client that leaves before its answer, and asks again.
        with contextlib.closing(daemon.connect()) as leaver:
            leaver.send(watch={})
            leaver.send(**request)
    while (reply := client.call(**request)).error.code == "limit":
        time.sleep(0.1)
    assert reply.session.id, reply.error
    named = {"id": reply.session.id}
    client.call(mark={**named, "text": "soaking"})
    replies_to(client, **chance.choice([{"status": {}}, {"list": {"limit": 20}}, {"watch": named}]))
    session = client.call(**{chance.choice(["stop", "wait"]): named}).session
    assert session.state == perfd_pb2.STATE_DONE, session
    pull_whole(client, session, daemon.folder / session.id).unlink()
    replies_to(client, **{chance.choice(["remove", "collected"]): named})


def run_client(daemon: Daemon, client: Connection, seed: str, target: int, sessions: int,
               seconds: float) -> None:
    chance, began = random.Random(seed), time.monotonic()
    for moment in sorted(chance.uniform(0, seconds) for _ in range(sessions)):
        time.sleep(max(0, began + moment - time.monotonic()))
        run_session(daemon, client, chance, target)


def soak(daemon: Daemon, targets: list[int], sessions: int, clients: int,
         seconds: float) -> dict[str, list[Usage]]:
    """For the daemon and each process of the lasting session, returns the least memory in each phase, and the
    descriptors after it. A recorder's memory rises through each segment, and with its queues."""
    connections = [daemon.connect() for _ in range(clients)]
    first: Any = connections[0]
    replies_to(first, set_quota={"max_count": 200})
    # On a fast machine, half an hour of the whole system's switches passes the default limit on size.
    lasting = first.call(start={"pids": targets, "sources": ["stacks", "offcpu", "resources"],
                                "duration_ns": 10**14, "max_bytes": 16 << 30}).session.id
    processes = {daemon.pid, *daemon.recorders()}
    usages: dict[str, list[Usage]] = {}
    with ThreadPoolExecutor(clients) as pool:
        for phase in range(PHASES):
            working = [pool.submit(run_client, daemon, client, f"{phase} {number}", targets[0],
                                   sessions // clients // PHASES, seconds / PHASES)
                       for number, client in enumerate(connections)]
            readings = []
            while wait(working, timeout=1).not_done:
                assert not any(map(has_exited, processes)), first.call(show={"id": lasting})
                readings.append({pid: usage_of(pid) for pid in processes})
            for work in working:
                work.result()
            wait_for(lambda: {daemon.pid, *daemon.recorders()} == processes and
                     first.call(status={}).status.clients == clients, "what the phase began to end")
            for pid in sorted(processes):
                at_rest = usage_of(pid)
                least = min([at_rest, *(reading[pid] for reading in readings)])
                usages.setdefault(f"{status_field(pid, 'Name')} {pid}", []).append(
                    Usage(least.kilobytes, at_rest.descriptors))
    assert list(list_sessions(first, active=True)) == [lasting]
    session = first.call(stop={"id": lasting}).session
    assert session.reason == "stopped"
    pull_whole(first, session, daemon.folder / lasting)
    return usages


def growth(usages: list[Usage]) -> Usage:
    """The least of the last three phases, less the most while it warmed: a leak raises even the lows."""
    early, late = zip(*usages[:WARMING_PHASES]), zip(*usages[-3:])
    return Usage(*(min(after) - max(before) for before, after in zip(early, late)))
