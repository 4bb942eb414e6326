"""The socket, as other programs use it and misuse it."""
import contextlib
import os
import random
import re
import resource
import socket
import struct
import subprocess
import sys

import pytest

from support.daemon import AS_NOBODY, NOBODY, Connection, Daemon, status_field, wait_for
from support.paths import PERFD, ROOT, SANITIZED
from support.protos import perfd_pb2
from support.recordings import read_chunks


def test_the_protocol_pages_example_starts_stops_and_pulls_a_session(daemon, folder, busy):
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "protocol.md").read_text(), re.S)
    (folder / "client.py").write_text(example)
    subprocess.run(["protoc", f"-I{ROOT}/proto", f"--python_out={folder}", "perfd.proto"], check=True)
    subprocess.run([sys.executable, "client.py", daemon.socket,
                    str(busy), "out.perfd"], cwd=folder, check=True)
    report = daemon.json("report", "out.perfd")
    assert report["stacks"]["functions"][0]["name"] == "sixty" and report["session"]["reason"] == "stopped"


def test_pipelined_requests_are_all_answered_and_a_wait_holds_up_none(daemon, idle):
    client = daemon.connect()
    session = {"id": client.call(start={"pids": [idle]}).session.id}
    waiting = client.send(wait=session)
    quick = [client.last_id + 1 + i for i in range(500)]
    client.socket.sendall(b"".join(client.frame(show=session) for _ in quick))
    assert [client.receive().id for _ in quick] == quick
    stopping = client.send(stop=session)
    assert {client.receive().id, client.receive().id} == {waiting, stopping}


def test_a_request_may_arrive_a_byte_at_a_time(daemon):
    client = daemon.connect()
    for byte in client.frame(status={}):
        client.socket.sendall(bytes([byte]))
    assert client.receive().status.pid == daemon.pid


@pytest.fixture
def large_session(daemon):
    """An ended session whose recording, of random labels, takes two pieces to send."""
    labels = {f"k{i}": random.Random(i).randbytes(2000).hex() for i in range(15)}
    client = daemon.connect()
    session = client.call(
        start={
            "system_wide": True,
            "labels": labels,
            "events": ["cpu-clock"],
            "frequency": 4000,
            "call_graph": "CALL_GRAPH_FP"
        }).session
    spinner = subprocess.Popen(["sh", "-c", "while :; do /bin/true; done"])
    wait_for(lambda: client.call(show={"id": session.id}).session.bytes > 70_000, "a large recording")
    spinner.kill()
    spinner.wait()
    return client.call(stop={"id": session.id}).session


def test_a_download_resumes_at_any_offset(daemon, large_session):
    whole = daemon.pull(large_session.id).path
    assert read_chunks(whole)[-1].payload.HasField("closing")
    client = daemon.connect()
    for offset in (0, 1, 65000, large_session.bytes):
        replies = [client.call(pull={"id": large_session.id, "offset": offset})]
        while replies[-1].more:
            replies.append(client.receive())
        assert b"".join(reply.data.bytes for reply in replies) == whole.read_bytes()[offset:]
    assert client.call(pull={
        "id": large_session.id,
        "offset": large_session.bytes + 1
    }).error.code == "invalid"


def test_a_long_list_comes_in_pages(daemon, idle):
    client = daemon.connect()
    labels = {f"k{i}": "x" * 4000 for i in range(5)}
    started = [client.call(start={"pids": [idle], "labels": labels}).session.id for _ in range(5)]
    assert client.call(list={}).more
    assert [session["id"] for session in daemon.json("list")] == started


@pytest.mark.parametrize("sent, code", [
    (b"GET / HTTP/1.1\r\n\r\n", "limit"),
    (struct.pack(">I", 65537), "limit"),
    (struct.pack(">I", 4) + b"\xff\xff\xff\xff", "bad_message"),
    (struct.pack(">I", 0), "bad_message"),
    (struct.pack(">I", 4) + perfd_pb2.Request(hello={"protocol_version": 2}).SerializeToString(),
     "version_mismatch"),
], ids=["http", "too large", "garbage", "no hello", "another version"])
def test_a_connection_that_makes_no_sense_is_told_so_and_closed(daemon, sent, code):
    client = daemon.connect(greet=False)
    client.socket.sendall(sent)
    assert client.receive().error.code == code and client.receive() is None


@pytest.mark.parametrize("request_, code", [
    ({}, "unsupported"),
    ({"start": {}}, "invalid"),
    ({"start": {"pids": [1], "system_wide": True}}, "invalid"),
    ({"start": {"pids": [2**32 - 1]}}, "not_found"),
    ({"start": {"pids": range(1, 2000)}}, "limit"),
    ({"start": {"pids": [1], "duration_ns": 2**64 - 1}}, "limit"),
    ({"start": {"pids": [1], "call_graph": 7}}, "unsupported"),
    ({"start": {"pids": [1], "labels": {"": "x"}}}, "invalid"),
    ({"start": {"pids": [1]}, "key": "k" * 257}, "limit"),
    ({"start": perfd_pb2.Spec.FromString(b"\x08\x01\xf8\x3e\x01")}, "unsupported"),
    ({"pull": {"id": "../catalog.db"}}, "not_found"),
    ({"remove": {"id": "../lock"}}, "not_found"),
])
def test_a_bad_request_gets_an_error_and_the_connection_goes_on(daemon, request_, code):
    client = daemon.connect()
    reply = client.call(**request_)
    assert (reply.id, reply.error.code) == (client.last_id, code)
    assert client.call(status={}).status.sessions == 0


def test_misbehaving_clients_leave_others_served_and_the_daemon_small(daemon, large_session, busy):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    running = daemon.begin("-p", busy)
    generator = random.Random(1)
    hello = daemon.connect().frame(hello={"protocol_version": 1})

    def framed(**request):
        body = perfd_pb2.Request(id=1, **request).SerializeToString()
        return struct.pack(">I", len(body)) + body

    # Small on the wire, and large once parsed.
    bloated = perfd_pb2.SessionRef.FromString(b"\x10\x00" * 30000)
    bloated.id = running
    behaviours = [
        b"", generator.randbytes(5000), b"\xff\xff\xff\xff" + bytes(100000),
        struct.pack(">I", 65536) + bytes(65000),
        hello + framed(pull={"id": large_session.id}) * 2000,
        hello + framed(list={}) * 5000,
        hello + framed(watch={}) * 5000,
        hello + framed(wait=bloated) * 3,
    ]
    with contextlib.ExitStack() as clients:
        for number in range(800):
            client = clients.enter_context(socket.socket(socket.AF_UNIX))
            client.connect(str(daemon.socket))
            with contextlib.suppress(OSError):
                client.send(behaviours[number % len(behaviours)], socket.MSG_DONTWAIT)
            if number % 100 == 99:
                assert daemon.json("show", running)["state"] == "running"
        assert daemon.record("-p", busy, "--duration", 0.2).session["samples"] > 0
    # The sanitizer keeps freed memory, so the figure means nothing under it.
    assert SANITIZED or int(status_field(daemon.pid, "VmHWM")) * 1024 < 32_000_000
    wait_for(lambda: daemon.json("status")["clients"] == 1, "the clients to be forgotten")


def test_a_watcher_that_falls_behind_still_learns_how_each_session_ended(daemon, idle):
    watcher, client = daemon.connect(), daemon.connect()
    watcher.call(watch={})
    labels = {f"k{i}": "x" * 4000 for i in range(14)}
    sessions = [client.call(start={"pids": [idle], "labels": labels}).session.id for _ in range(8)]
    for session in sessions:
        client.call(stop={"id": session})
    client.call(remove={"id": sessions[-1]})
    last = {}
    while last != {**dict.fromkeys(sessions, "stopped"), sessions[-1]: "removed"}:
        change = watcher.receive().session
        last[change.id] = "removed" if change.removed else change.reason


@pytest.mark.parametrize("flags, status", [([], 1), (["--allow-uid", str(NOBODY)], 0)])
def test_peers_are_admitted_by_their_uid(folder, public_programs, flags, status):
    with Daemon(folder, *flags) as daemon:
        done = subprocess.run([*AS_NOBODY, public_programs[1], "--socket", daemon.socket, "list"],
                              capture_output=True, text=True)
    assert done.returncode == status
    assert (f"refused to uid {NOBODY}" in done.stderr) == (status == 1)


@pytest.mark.parametrize("command", [["start"], ["schedule", "add", "--every", "1d"]])
def test_a_peer_that_is_only_allowed_in_may_not_drive_an_app(folder, public_programs, command):
    with Daemon(folder, "--allow-uid", str(NOBODY)) as daemon:
        done = subprocess.run([*AS_NOBODY, public_programs[1], "--socket", daemon.socket, *command, "--app",
                               "com.example", "--launch", "--drive", "tap 1 2"], capture_output=True,
                              text=True)
    assert done.returncode == 1 and "only for root, shell" in done.stderr


@pytest.mark.parametrize("starter", ["init", "systemd"])
def test_the_socket_can_come_from_the_service_manager(folder, spawn, starter):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "socket"))
        fd = listener.fileno()
        # Android's init leaves listening to the service.
        script = {"init": f'ANDROID_SOCKET_perfd={fd} exec "$0" --socket /dev/socket/perfd "$@"',
                  "systemd": f'exec 3<&{fd}; LISTEN_FDS=1 LISTEN_PID=$$ exec "$0" "$@"'}[starter]
        service = spawn("bash", "-c", script, PERFD, "--state-dir", folder / "state", pass_fds=[fd])

    def status():
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(folder / "socket")) == 0

    wait_for(status, "perfd to listen")
    assert Connection(folder / "socket").call(status={}).status.pid == service.pid
    service.terminate()
    assert service.wait() == 0 and os.path.exists(folder / "socket")
