"""Seeded random requests to a daemon while harm is done to it, and a check of all that it acknowledged."""
import collections
import contextlib
import operator
import os
import random
import signal
import subprocess
import time
from pathlib import Path
from typing import Any, Callable, Iterable, Sequence

from support.daemon import Connection, Daemon, wait_for
from support.perfctl import report
from support.protos import perfd_pb2
from support.recordings import MS, read_chunks

MAX_RUNNING = 5
final_facts = operator.attrgetter("id", "state", "reason", "samples", "lost", "bytes")


def is_final(session: Any) -> bool:
    return session.state >= perfd_pb2.STATE_DONE


def replies_to(client: Connection, **request: Any) -> list[Any]:
    replies = [client.call(**request)]
    while replies[-1].more:
        replies.append(client.receive())
    assert not replies[-1].HasField("error"), (request, replies[-1].error)
    return replies


def list_sessions(client: Connection, **choice: Any) -> dict[str, Any]:
    return {s.id: s for reply in replies_to(client, list=choice) for s in reply.sessions.sessions}


def pull_whole(client: Connection, session: Any, path: Path) -> Path:
    """Downloads an ended session, whose recording must be whole and agree with it."""
    path.write_bytes(b"".join(reply.data.bytes for reply in replies_to(client, pull={"id": session.id})))
    chunks = read_chunks(path)
    assert (path.stat().st_size, sum(chunk.samples for chunk in chunks)) == (session.bytes, session.samples)
    assert chunks[0].payload.opening.session.id == session.id
    assert chunks[-1].payload.HasField("closing") or session.state == perfd_pb2.STATE_FAILED, session
    return path


def members_of(leaders: Iterable[int]) -> dict[int, str]:
    """The living processes in these leaders' sessions, with their names. An orphan stays in its session."""
    members = {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getsid(int(path.name)) in leaders:
                name, _, rest = (path / "stat").read_text().partition("(")[2].rpartition(") ")
                if rest[0] not in "ZX":
                    members[int(path.name)] = name
    return members


class Storm:
    """`command` runs perfd, and `specs` are what to start."""

    def __init__(self, folder: Path, command: Sequence[Any], specs: Sequence[dict[str, Any]],
                 seed: int) -> None:
        self.daemon = Daemon(folder, command=["setsid", *command])
        self.specs, self.random = specs, random.Random(seed)
        self.leaders = {self.daemon.pid}
        self.counts: collections.Counter[str] = collections.Counter()
        # What perfd has acknowledged, and what it was asked to remove, whether or not it answered.
        self.latest: dict[str, Any] = {}
        self.keyed: dict[str, dict[str, Any]] = {}
        self.removed: set[str] = set()
        self.doomed: set[str] = set()
        self.read: set[str] = set()

    def __enter__(self) -> "Storm":
        return self

    def __exit__(self, *_: Any) -> None:
        self.daemon.close()
        wait_for(lambda: not members_of(self.leaders), "every process to go")

    def choose_request(self) -> dict[str, Any]:
        choose = self.random.choice
        kept = [session for session in self.latest.values() if session.id not in self.doomed]
        running = [session for session in kept if not is_final(session)]
        ended = [session for session in kept if session.id in self.read]
        rings = [session for session in running if session.spec.ring_ns and not session.HasField("trigger")]
        verb = choose(["start"] * 3 * (len(running) < MAX_RUNNING) + ["stop", "mark"] * bool(running) +
                      ["remove"] * bool(ended) + ["trigger"] * 4 * bool(rings))
        key = f"{self.random.getrandbits(64):x}"
        if verb == "start":
            return {"key": key, "start": {**choose(self.specs), "duration_ns": choose([0, 0, 30, 300]) * MS}}
        if verb == "trigger":
            return {"key": key, "trigger": {"id": choose(rings).id, "after_ns": choose([0, 100 * MS])}}
        if verb == "mark":
            return {"mark": {"text": "storm"}}
        chosen = choose(ended if verb == "remove" else running).id
        if verb == "remove":
            self.doomed.add(chosen)
        return {verb: {"id": chosen}}

    def note(self, request: dict[str, Any], reply: Any) -> None:
        session = reply.session
        if reply.HasField("error"):
            self.counts[f"refused: {reply.error.code}"] += 1
        elif "remove" in request:
            self.removed.add(session.id)
        elif session.id:
            self.latest[session.id] = session
            if "key" in request:
                self.keyed[session.id] = request
                self.counts["saves" if "trigger" in request else "sessions"] += 1

    def send_requests(self, harm: Callable[[], Any]) -> None:
        """Does the harm while some requests are under way. A reply that was sent before it still counts."""
        requests = {}
        with contextlib.suppress(ConnectionError), contextlib.closing(self.daemon.connect()) as client:
            for request in [self.choose_request() for _ in range(self.random.randint(1, 4))]:
                requests[client.send(**request)] = request
            harm()
            while requests and (reply := client.receive()):
                self.note(requests.pop(reply.id, {}), reply)

    def pause(self) -> None:
        """From 0.1 ms, which is inside the first request, to a second, by when a chunk has been written."""
        time.sleep(10**self.random.uniform(-4, 0))

    def kill_some(self) -> None:
        self.pause()
        members = members_of({self.daemon.pid})
        tracers = [pid for pid in members if members[pid] == "perfd-tracer"]
        recorders = [pid for pid in members if pid != self.daemon.pid and pid not in tracers]
        groups = {"the daemon": [self.daemon.pid], "the tracer": tracers, "everything": list(members),
                  "a recorder": self.random.sample(recorders, min(1, len(recorders)))}
        victims = self.random.choice([name for name in groups if groups[name]])
        for pid in groups[victims]:
            # The handle keeps the number from coming to mean another process.
            with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(pid)) as handle:
                if os.getsid(pid) == self.daemon.pid:
                    signal.pidfd_send_signal(handle.fileno(), signal.SIGKILL)
        if self.daemon.pid in groups[victims]:
            self.daemon.process.wait()
        self.counts["kills"] += 1
        self.counts[f"kills of {victims}"] += 1

    def await_release(self) -> None:
        """A child that has not reached its exec still holds the dead daemon's socket and lock."""
        wait_for(lambda: set(members_of(self.leaders).values()) <= {"perfd-recorder", "perfd-tracer"},
                 "the children's execs")

    def kill_during_repair(self) -> None:
        self.await_release()
        with self.daemon.log.open("a") as log:
            process = subprocess.Popen(self.daemon.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        time.sleep(self.random.uniform(0, 0.04))
        process.kill()
        assert process.wait() == -signal.SIGKILL, self.daemon.log.read_text()
        self.leaders.add(process.pid)
        self.counts["kills"] += 1
        self.counts["kills of a starting daemon"] += 1

    def daemon_answers(self) -> bool:
        with contextlib.suppress(ConnectionError), contextlib.closing(self.daemon.connect()) as client:
            return client.call(status={}) is not None
        return False

    def restart_if_dead(self) -> None:
        if self.daemon.process.poll() is None:
            return
        self.await_release()
        self.daemon.start()
        wait_for(lambda: not members_of(self.leaders), "the last daemon's processes to go")
        self.leaders = {self.daemon.pid}

    def check_promises(self) -> None:
        with contextlib.closing(self.daemon.connect()) as client:
            listed = list_sessions(client)
            assert self.latest.keys() - listed.keys() <= self.doomed and not self.removed & listed.keys()
            for session in listed.values():
                told = self.latest.get(session.id, session)
                # What could not be written is known only until perfd exits.
                if is_final(told) and told.state != perfd_pb2.STATE_FAILED:
                    assert final_facts(told) == final_facts(session)
                assert session.samples >= told.samples or session.spec.ring_ns, (told, session)
                if not session.bytes and is_final(session):
                    assert session.state == perfd_pb2.STATE_FAILED and session.id not in self.keyed, session
                elif is_final(session) and session.id not in self.read:
                    self.check_recording(client, session)
            self.latest = listed

    def check_recording(self, client: Connection, session: Any) -> None:
        path = pull_whole(client, session, self.daemon.folder / "pulled.perfd")
        assert report(path)["session"]["id"] == session.id
        if session.id in self.keyed and session.id not in self.doomed:
            assert client.call(**self.keyed[session.id]).session.id == session.id
        self.read.add(session.id)
        self.counts["recordings read"] += 1

    def calm_down(self) -> None:
        """Stops every session. The daemon must then be alone, with no file that its catalogue lacks."""
        with contextlib.closing(self.daemon.connect()) as client:
            while running := list_sessions(client, active=True):
                for session in running:
                    self.note({}, client.call(stop={"id": session}))
        self.check_promises()
        wait_for(lambda: list(members_of(self.leaders)) == [self.daemon.pid], "the daemon to be alone")
        files = self.daemon.state_dir.glob("*/*")
        assert {path.name.partition(".")[0] for path in files} == {
            session.id for session in self.latest.values() if session.bytes}


def specs_for(pid: int) -> list[dict[str, Any]]:
    """Sessions that between them have every kind of recorder that runs on Linux."""
    return [{"pids": [pid], **spec} for spec in (
        {"sources": ["stacks"]},
        {"sources": ["stacks", "resources"], "segment_ns": 100 * MS},
        {"sources": ["stacks", "offcpu"]},
        {"counting": {"interval_ns": 20 * MS}},
    )]


def rings_for(pid: int) -> list[dict[str, Any]]:
    ring = {"pids": [pid], "ring_ns": 100 * MS}
    on_mark = {"trigger_on": [{"kind": "TRIGGER_KIND_MARKER", "name": "storm"}], "trigger_gap_ns": 100 * MS}
    return [{**ring, "sources": ["stacks"]}, {**ring, "sources": ["stacks", "offcpu"], **on_mark}]


def survive_kills(folder: Path, command: Sequence[Any], trace_buffer: Any, target: int, seed: int,
                  kills: int) -> collections.Counter[str]:
    trace_buffer.write("tracing_on", 0)
    settings, orphans = trace_buffer.settings(), trace_buffer.orphaned_instances()
    specs = [*specs_for(target), *rings_for(target) * 2, *[{"pids": [target], "sources": ["markers"]}] * 2]
    with Storm(folder, command, specs, seed) as storm:
        while storm.counts["kills"] < kills:
            storm.send_requests(storm.kill_some)
            if storm.daemon.process.poll() is not None and storm.random.random() < 0.25:
                storm.kill_during_repair()
            storm.restart_if_dead()
            storm.check_promises()
            if storm.random.random() < 0.2:
                storm.calm_down()
                wait_for(lambda: trace_buffer.settings() == settings, "the trace settings to be put back")
        storm.calm_down()
    assert trace_buffer.settings() == settings
    wait_for(lambda: trace_buffer.orphaned_instances() <= orphans, "the trace instances to be removed")
    return storm.counts
