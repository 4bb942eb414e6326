"""`perfctl export --format folded`."""
import json
import os
import subprocess

import pytest

from support.paths import PERFCTL
from support.perfctl import perfctl, refusal
from support.protos import recording_pb2 as pb
from support.recordings import CPU_CLOCK, Frame, Stream, Thread, opening, write_chunks, write_recording

FOLDED = "app;main 1\napp;main;draw(int) 2\napp;main;parse 70\napp;[truncated];parse 3\nworker;run 24\n"


@pytest.fixture
def recording(tmp_path):
    """Four kinds of sample share the line for parse: they differ in address, library or thread id."""
    stream = Stream().add("run", 24, Thread("worker", 100, 102)).add("parse", 3, end=pb.STACK_END_NO_RULE)
    stream.add("main parse", 10, weight=7).add(["main", Frame("parse", offset=4)], 20)
    stream.add(["main", Frame("parse", "/lib/x.so")], 30).add("main parse.cold", 10, Thread("app", 100, 101))
    return write_recording(tmp_path / "a.perfd", stream.add("main _Z4drawi", 2).add("main"))


@pytest.mark.parametrize("flags", [["--format", "folded"], ["--format", "folded", "-o", "-"], []])
def test_lines_are_merged_sorted_and_count_samples(recording, flags):
    done = perfctl("export", recording, *flags)
    assert (done.stdout, done.stderr) == (FOLDED, "")


def test_filters_apply(recording):
    assert perfctl("export", recording, "--function", "main", "-t", "101").stdout == "app;main;parse 10\n"


def test_names_cannot_break_a_line(tmp_path):
    stream = Stream().add(["a;b", "c\nd 9\x1b"], thread=Thread("t;\r")).add(["a:b"], thread=Thread(""))
    stream.add(["a;b"], thread=Thread(""))
    assert perfctl("export", write_recording(tmp_path / "a.perfd", stream)).stdout == (
        "[unnamed];a:b 2\nt:\\x0d;a:b;c\\x0ad 9\\x1b 1\n")


def test_a_file_gets_the_lines_and_json_the_result(recording, tmp_path):
    out = tmp_path / "out.txt"
    result = json.loads(perfctl("export", recording, "-o", out, "--json").stdout)
    assert out.read_text() == FOLDED
    assert result.pop("quality")["trusted"]
    assert result == {"format": "folded", "event": "cpu-clock", "samples": 100, "lost": 0, "truncated": 3,
                      "output": str(out)}


def test_json_on_standard_output_holds_the_stacks(recording):
    stacks = json.loads(perfctl("export", recording, "--json").stdout)["stacks"]
    lines = [f"{';'.join([row['thread'], *row['frames']])} {row['samples']}" for row in stacks]
    assert lines == FOLDED.splitlines()


def test_one_event_is_exported_and_the_others_are_named(tmp_path):
    stream = Stream(events=[CPU_CLOCK, {**CPU_CLOCK, "name": "faults", "position": 1}])
    path = write_recording(tmp_path / "a.perfd", stream.add("spin", 2).add("touch", 3, event=1))
    first, chosen = perfctl("export", path), perfctl("export", path, "-e", "faults")
    assert first.stdout == "app;spin 2\n" and "faults" in first.stderr
    assert (chosen.stdout, chosen.stderr) == ("app;touch 3\n", "")


def test_a_cut_recording_exports_what_it_has_and_says_so(tmp_path):
    stream = Stream()
    chunks = [opening(), stream.add("main", 5).flush(), stream.add("main", 7).flush().encode()[:-1]]
    path = write_chunks(tmp_path / "a.perfd", chunks)
    done = perfctl("export", path)
    assert done.stdout == "app;main 5\n"
    assert done.stderr.startswith(f"perfctl: {path} is cut short") and done.stderr.count("\n") == 1


def test_a_failure_leaves_the_old_output_and_the_recording(recording, tmp_path):
    out, before = tmp_path / "out.txt", recording.read_bytes()
    out.write_text("old")
    assert refusal("export", recording, "-o", out, "-p", "7")[0] == "not_found"
    assert "takes folded" in refusal("export", recording, "-o", out, "--format", "svg", status=2)[1]
    assert "the recording itself" in refusal("export", recording, "-o", recording, status=2)[1]
    assert (out.read_text(), recording.read_bytes()) == ("old", before)


def test_a_full_disk_is_an_error(recording):
    assert refusal("export", recording, "-o", "/dev/full")[0] == "disk_full"


def test_a_reader_that_leaves_early_is_no_error(tmp_path):
    path = write_recording(tmp_path / "a.perfd", Stream().add(["f" * 100] * 1000))
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([PERFCTL, "export", path], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
