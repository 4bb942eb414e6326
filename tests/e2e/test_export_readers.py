"""The perf and pprof exports, as Linux perf and Google's pprof read them."""
import json
import os
import re
import subprocess

import pytest

from support import linux_perf
from support.paths import PERFCTL, ROOT
from support.perfctl import counts, perfctl, refusal, report
from support.protos import recording_pb2 as pb
from support.recordings import Frame, Stream, Thread, closing, opening, write_chunks, write_recording

KERNEL = {"library": "[kernel]", "kind": pb.LIBRARY_KIND_KERNEL}
JIT = {"library": "/tmp/perf-100.map", "kind": pb.LIBRARY_KIND_JIT}


def exported(recording, name, *flags):
    output = recording.with_suffix(f".{name}")
    perfctl("export", recording, "--format", name, "-o", output, *flags)
    return output


def pprof(path, *flags):
    [program] = (ROOT / "build" / "pprof").glob("usr/lib/go-*/pkg/tool/*/pprof")
    return subprocess.run([program, *flags, path], capture_output=True, text=True, check=True).stdout


def pprof_counts(path, *flags):
    text = pprof(path, "-top", "-nodefraction=0", "-sample_index=samples", *flags)
    return {name: (int(own), int(total))
            for own, total, name in re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.*)$", text, re.M)}


# lld's code is not at its address in the file, and a program that is not PIE is far from it.
@pytest.mark.parametrize("flags", [("-fuse-ld=lld",), ("-no-pie",)])
def test_linux_perf_and_pprof_agree_with_the_report(tmp_path, build, flags):
    recording = tmp_path / "a.perfd"
    subprocess.run([PERFCTL, "--local", "record", "-e", "cpu-clock", "-F", "2000", "-o", recording, "--",
                    build("split.c", *flags), "0.2"], check=True, capture_output=True)
    stacks = report(recording)["stacks"]
    ours = counts(stacks["functions"])

    theirs = linux_perf.self_samples(exported(recording, "perf"))
    assert sum(theirs.values()) == stacks["samples"] > 50
    assert list(theirs.items())[:2] == [(name, ours[name][0]) for name in ("sixty", "thirty")]

    theirs = pprof_counts(exported(recording, "pprof"))
    assert sum(own for own, _ in theirs.values()) == stacks["samples"]
    assert next(iter(theirs)) == "sixty" and all(theirs[name] == ours[name] for name in ("sixty", "main"))


@pytest.fixture
def mixed(tmp_path):
    """Every kind of code, functions that share an address, a renamed thread, a cut stack and a loss."""
    stream = Stream().add(["main", "read", Frame("vfs_read", address=0xffffffc000100000, **KERNEL)], 7)
    stream.add(["main", Frame("old", address=0x7f00000000, **JIT)], 5, Thread("worker", 100, 101), weight=3)
    stream.add(["main", Frame("new", address=0x7f00000000, **JIT)], 4, Thread("renamed", 100, 101))
    stream.add([Frame("_Z4drawi", "/lib/x.so")], 3, Thread("child", 200, 200, "child"),
               end=pb.STACK_END_NO_RULE)
    stream.add([Frame("", "[unknown]", kind=pb.LIBRARY_KIND_UNMAPPED)], 1).lose(pb.LOSS_CAUSE_RING_FULL, 9)
    return write_recording(tmp_path / "a.perfd", stream)


def test_the_perf_export_holds_its_own_names_and_reads_back_the_same(mixed):
    path = exported(mixed, "perf")
    before, after = report(mixed)["stacks"], report(path)["stacks"]
    for key in ("event", "frequency", "samples", "weight", "lost", "functions", "threads"):
        assert after[key] == before[key], key
    assert linux_perf.self_samples(path, "comm") == {"app": 8, "worker": 5, "renamed": 4, "child": 3}
    assert subprocess.check_output([PERFCTL, "export", mixed, "--format", "perf"]) == path.read_bytes()


def test_the_pprof_export_has_weights_threads_cut_stacks_and_losses(mixed):
    path = exported(mixed, "pprof")
    assert pprof_counts(path) == {**counts(report(mixed)["stacks"]["functions"]), "[truncated]": (0, 3)}
    assert pprof_counts(path, "-tagfocus=thread=renamed") == {"new": (4, 4), "main": (0, 4)}
    text = pprof(path, "-top", "-unit=ns")
    assert "Type: cpu-clock" in text and "15000015ns total" in text and "Lost samples: 9" in text


@pytest.mark.parametrize("spec, target", [({"app": "com.example"}, "app com.example"),
                                          ({"command": "app --fast"}, None)], ids=["app", "command"])
def test_the_perf_export_names_a_package_only_for_an_app(tmp_path, spec, target):
    recording = write_chunks(tmp_path / "a", [opening(spec=spec), Stream().add("main").flush(), closing()])
    assert report(exported(recording, "perf"))["session"]["target"] == target


def test_a_recording_without_samples_exports_as_files_that_still_open(tmp_path):
    empty = write_recording(tmp_path / "a.perfd", Stream())
    assert report(exported(empty, "perf"))["stacks"]["samples"] == 0
    assert pprof_counts(exported(empty, "pprof")) == {}


@pytest.mark.parametrize("name", ["perf", "pprof"])
def test_json_describes_a_binary_export_and_cannot_hold_it(mixed, name):
    assert refusal("export", mixed, "--format", name, status=2)[0] == "usage"
    done = perfctl("export", mixed, "--format", name, "-o", mixed.with_suffix(".out"), "--json")
    assert json.loads(done.stdout)["samples"] == 20


@pytest.mark.parametrize("name", ["perf", "pprof", "perfetto", "art-trace"])
def test_a_binary_export_is_not_written_to_a_terminal(mixed, name):
    screen, terminal = os.openpty()
    with open(screen, "rb"), open(terminal, "wb"):
        done = subprocess.run([PERFCTL, "export", mixed, "--format", name], stdout=terminal,
                              stderr=subprocess.PIPE, text=True, timeout=60)
    assert done.returncode == 2 and "with -o" in done.stderr
