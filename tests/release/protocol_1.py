"""A client of protocol 1, frozen: never change it to suit perfd. Its messages are those of release 0.1.0."""
import socket
import struct
from pathlib import Path
from typing import Any, Iterator

from google.protobuf import descriptor_pb2, message_factory

_FILES = descriptor_pb2.FileDescriptorSet.FromString(
    (Path(__file__).parent / "released/0.1.0/protos.desc").read_bytes())
_MESSAGES = message_factory.GetMessages(_FILES.file)
Request, Reply = _MESSAGES["perfd.Request"], _MESSAGES["perfd.Reply"]
RUNNING, DONE = 2, 3


class Client:
    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.socket.settimeout(60)
        self.incoming = self.socket.makefile("rb")
        self.sent: list[str] = []

    def replies(self, **fields: Any) -> Iterator[Any]:
        request = Request(id=len(self.sent) + 1, **fields)
        self.sent.append(request.WhichOneof("body"))
        self.socket.sendall(struct.pack(">I", request.ByteSize()) + request.SerializeToString())
        more = True
        while more:
            reply = Reply.FromString(self.incoming.read(*struct.unpack(">I", self.incoming.read(4))))
            assert reply.id == request.id
            more = reply.more
            yield reply

    def call(self, expected: str, **fields: Any) -> Any:
        [reply] = self.replies(**fields)
        assert reply.WhichOneof("body") == expected, reply
        return getattr(reply, expected)


def record(client: Client, pid: int) -> tuple[dict[str, str], bytes]:
    spec = {"pids": [pid], "events": ["cpu-clock"], "frequency": 500, "labels": {"by": "protocol 1"}}
    started = client.call("session", start=spec, key="once")
    session = {"id": started.id}
    assert started.state == RUNNING and started.spec.frequency == 500
    assert client.call("session", start=spec, key="once").id == started.id
    assert client.call("error", start={"system_wide": True}, key="once").code == "key_conflict"
    assert client.call("error", remove=session).code == "busy"
    assert [marked.id for marked in client.call("sessions", mark={"text": "here"}).sessions] == [started.id]

    changes = client.replies(watch=session)
    assert next(changes).sessions.sessions[0].id == started.id
    next(change for change in changes if change.session.samples)
    other = Client(Path(client.socket.getpeername()))
    other.call("hello", hello={"protocol_version": 1})
    assert other.call("session", stop=session).reason == "stopped"
    assert list(changes)[-1].session.state == DONE

    ended = client.call("session", wait=session)
    assert ended == client.call("session", stop=session) == client.call("session", show=session)
    assert ended.labels == spec["labels"] and ended.samples > 0
    recording = b"".join(reply.data.bytes for reply in client.replies(pull=session))
    assert len(recording) == ended.bytes
    resumed = client.replies(pull={**session, "offset": 9})
    assert b"".join(reply.data.bytes for reply in resumed) == recording[9:]
    return session, recording


def keep_and_remove(client: Client, session: dict[str, str]) -> None:
    def listed(**choice: Any) -> list[str]:
        return [row.id for reply in client.replies(list=choice) for row in reply.sessions.sessions]

    assert client.call("session", pin=session).pinned
    assert not client.call("session", unpin=session).pinned
    assert listed(labels={"by": "protocol 1"}, states=[DONE], uncollected=True) == [session["id"]]
    assert client.call("session", collected=session).collected
    assert listed(uncollected=True) == []
    assert client.call("status", set_quota={"max_count": 7}).quota.max_count == 7
    status = client.call("status", status={})
    assert (status.sessions, status.recordings, status.quota.max_count) == (1, 1, 7)
    assert client.call("session", remove=session, key="gone").id == session["id"]
    assert client.call("session", remove=session, key="gone").id == session["id"]
    assert client.call("error", show=session).code == "not_found"


def schedule(client: Client, pid: int) -> None:
    later = {"name": "later", "spec": {"pids": [pid]}, "at_unix_ns": 2_100_000_000 * 10**9}
    assert client.call("schedules", add_schedule={"schedule": later}).changed
    assert not client.call("schedules", add_schedule={"schedule": later}).changed
    assert [row.name for row in client.call("schedules", list_schedules={}).schedules] == ["later"]
    assert client.call("schedules", remove_schedule={"name": "later"}).changed


def use_every_request(path: Path, pid: int) -> bytes:
    """Returns a recording of `pid`, which must be busy."""
    client = Client(path)
    welcome = client.call("hello", hello={"protocol_version": 1})
    assert welcome.protocol_version == 1 and welcome.abilities.sampling and welcome.device.cpus > 0
    assert "cpu-clock" in [event.name for event in client.call("events", events={}).events if event.available]
    session, recording = record(client, pid)
    keep_and_remove(client, session)
    schedule(client, pid)
    assert set(client.sent) == {field.name for field in Request.DESCRIPTOR.oneofs_by_name["body"].fields}
    return recording
