"""The limits that take much time or memory to pass. docs/limits.md has them all."""
import json
import lzma
import random
import shlex
import struct
from pathlib import Path

import pytest

from e2e.test_native_names import library, run_from  # noqa: F401
from e2e.test_stacks import jit  # noqa: F401
from support import perf_data as pd
from support.android_files import strip_to_mini_debug_info
from support.caps import capped, capped_json
from support.daemon import Daemon
from support.large_inputs import PAGE, as_perf_data
from support.machine import Machine
from support.paths import PERFCTL, PERFD
from support.protos import recording_pb2
from support.recordings import FILE_HEADER, Chunk, Stream, opening

MIB = 1 << 20


def needs_gigabytes(count):
    [available] = (line.split()[1] for line in Path("/proc/meminfo").open() if "MemAvailable" in line)
    return pytest.mark.skipif(int(available) < count << 20, reason=f"it needs {count} GiB of free memory")


@pytest.fixture
def daemon(folder):
    """Its recorders have the same caps."""
    with Daemon(folder, command=[*capped(600, 30), PERFD]) as running:
        yield running


def test_a_watcher_that_falls_too_far_behind_is_told_so(daemon, idle):
    watcher, client = daemon.connect(), daemon.connect()
    watcher.call(watch={})
    # The first few fill its socket.
    for number in range(1040):
        labels = {str(n): "x" * 4000 for n in range(15 if number < 10 else 0)}
        session = client.call(start={"pids": [idle], "sources": ["resources"], "labels": labels}).session
        assert client.call(stop={"id": session.id}).session.reason == "stopped"
    while (reply := watcher.receive()).more:
        pass
    assert reply.error.code == "limit" and "1024 sessions behind" in reply.error.message
    assert watcher.call(status={}).status.sessions == 1040


@pytest.mark.parametrize("rest", [f"%1${257 * MIB}s\n",
                                  "".join(f"{number << 26:x} {1 << 26:x} f\n" for number in range(4000))],
                         ids=["bytes", "addresses"])
def test_a_perf_map_that_is_too_large_gives_no_names_and_is_named(daemon, jit, rest):  # noqa: F811
    shell, session = jit(daemon, "%1$s compiled\n" + rest, "early")
    shell.stdin.write("\n")
    recording = daemon.finish(session)
    assert recording.session["state"] == "done" and "compiled" not in recording.selves()
    assert f"/tmp/perf-{shell.pid}.map is too large" in str(recording.report()["quality"])


def test_mini_debug_info_past_the_limit_for_any_size_costs_only_its_names(folder, library,  # noqa: F811
                                                                          run_from):  # noqa: F811
    # The noise keeps it within the limit for its size.
    padding = random.Random(1).randbytes(2 * MIB) + bytes(255 * MIB)
    path = strip_to_mini_debug_info(library("lost"), folder / "large.so",
                                    lambda mini: lzma.compress(mini + padding, preset=0))
    recording = run_from([(path, path, 0), (library("kept"), library("kept"), 0)], 1)
    assert "kept" in recording.selves() and "lost" not in recording.selves()
    assert "its .gnu_debugdata unpacks to more than is allowed" in str(recording.report()["quality"])


def test_samples_past_the_room_for_an_app_without_a_name_are_counted_as_lost(build):
    with Machine() as phone:
        phone.put("/system/bin/getprop", "#!/bin/sh\ncase $1 in ro.debuggable) echo 1;; esac\n", 0o755)
        phone.put("/data/system/packages.list", "com.example 10123 1 /data/data/com.example default none\n")
        for program in PERFD, PERFCTL, build("late_name.c"):
            phone.put(f"/usr/local/bin/{program.name}", program.read_bytes(), 0o755)
        found = json.loads(phone.shell(f"""
            cd /tmp; mkfifo go; export PERFD_SOCKET=/tmp/socket
            {shlex.join(capped(600, 30))} perfd --socket socket --state-dir state >log 2>&1 &
            bash -c 'exec -a zygote64 late_name room-for-a-name' <>go & zygote=$!
            until perfctl status && grep -q ^zygote64 /proc/$zygote/cmdline; do sleep 0.05; done >/dev/null
            id=$(perfctl start --app com.example --sources stacks -e cpu-clock -F 1000)
            echo >go; wait $zygote
            perfctl stop $id >/dev/null; perfctl report --json $id"""))
    # Each sample holds 48 KB of stack, so about 500 fit.
    assert 1200 < found["quality"]["losses"]["queue_full"] < 1700
    assert found["stacks"]["samples"] + found["stacks"]["lost"] == pytest.approx(2500, rel=0.1)


def write_repeated(path, payload, count):
    """Each chunk has enough noise, in a field that no release knows, to be within the limit for its size."""
    plain = payload.SerializeToString()
    noise = recording_pb2.Trace(text_table=[random.Random(1).randbytes(len(plain) // 90)])
    plain += b"\xfa\x7f" + noise.SerializeToString()[1:]
    path.write_bytes(FILE_HEADER + opening().encode() + b"".join(
        Chunk(None, 1, segment).encode(plain) for segment in range(count)))
    return path


def with_wakes(count):
    payload = Stream(sources="scheduler").flush().payload
    for column in "time_delta", "cpu", "tid", "shape":
        getattr(payload.trace, column).extend([0] * count)
    payload.trace.kind.extend([recording_pb2.TRACE_KIND_WAKE] * count)
    return payload


def test_one_trace_event_too_many_is_refused(tmp_path):
    path = write_repeated(tmp_path / "input", with_wakes(1 << 20), 257)
    error = capped_json("report", path, seconds=20)["error"]
    assert error["code"] == "limit" and "268,435,456 trace events" in error["message"]


@needs_gigabytes(4)
def test_mappings_past_the_limit_are_counted_as_lost(tmp_path):
    path, count = tmp_path / "input", 2**24 + 1000
    model = pd.record(pd.MMAP, pd.mapping(1, 0, PAGE, b"/absent"))
    with path.open("wb") as file:
        file.write(as_perf_data([]))
        file.writelines(model[:16] + struct.pack("<Q", page * PAGE) + model[24:] for page in range(count))
        file.write(pd.plain_sample(1, PAGE) + pd.plain_sample(1, (count - 1) * PAGE))
    found = capped_json("report", path, megabytes=3000, seconds=60)
    path.unlink()
    assert found["quality"]["losses"]["task_records"] == 1000
    assert {row["library"] for row in found["stacks"]["libraries"]} == {"/absent", "[unknown]"}
