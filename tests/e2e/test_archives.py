"""Recordings as people send them: compressed, in archives and folders, damaged, or not recordings at all."""
import bz2
import gzip
import json
import lzma
import random
import subprocess
import tarfile
import zipfile

import pytest
import zstandard

from support import perf_data as pd
from support.archives import Pipe, tarred, zipped
from support.caps import capped_json
from support.large_inputs import as_perf_data, as_recording
from support.paths import PERFCTL, ROOT
from support.perfctl import perfctl, refusal, report
from support.recordings import Stream, Thread
from support.traces import HEADER, line, marker

MIB = 1 << 20
UNREAD_RECORD = 60
FLUTTER = ROOT.parent / "shared/data/ftrace/phone_flutter.html.zip"
README = b"A slow start, with lines such as\n" + line(1, Thread(), marker("I|100|x")).encode()
NOISE = random.Random(1).randbytes(3000)
PACKET = b"\n\x07\x40\x90\x01\x50\x01\x68\x01"  # of a Perfetto trace


def ticks(count=20):
    return (HEADER + "".join(line(us, Thread(), marker(f"I|100|tick {us}")) for us in range(count))).encode()


def recording(samples=7):
    return as_recording([Stream().add("main work", samples).flush()])


def in_halves(compress):
    return lambda data: compress(data[:100]) + compress(data[100:])


PACKINGS = {
    "gzip members, padded": lambda data: in_halves(gzip.compress)(data) + bytes(100),
    "zstd frames": in_halves(zstandard.compress),
    "xz streams": in_halves(lzma.compress),
    "zip with a README": lambda data: zipped({"README": README, "empty": b"", "a/run": data, "b.png": NOISE}),
    "stored zip64": lambda data: zipped({"run": data}, zipfile.ZIP_STORED, zip64=True),
    "macOS zip": lambda data: zipped({"a/": b"", "a/run": data, "__MACOSX/a/._run": data}, sink=Pipe),
    "gzip in a zip in a zip": lambda data: zipped({"a.zip": zipped({"run.gz": gzip.compress(data)})}),
    "tar.gz": lambda data: gzip.compress(tarred({"./README": README, "./._run": data, "./run": data})),
    "bug report": lambda data: zipped({"main_entry.txt": b"x", "proto/a.proto": PACKET, "FS/data/run": data}),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="input"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
        return tmp_path / name
    return save


def figures(path):
    return {**report(path), "recording": None}


def samples(path):
    return report(path)["stacks"]["samples"]


@pytest.mark.parametrize("kind", ["text", "perfd", "perf.data"])
def test_packing_changes_no_figure_in_a_file_or_a_pipe(saved, tmp_path, kind):
    plain = saved(ticks() if kind == "text" else recording(), "plain")
    if kind == "perf.data":
        perfctl("export", plain, "--format", "perf", "-o", plain := tmp_path / "perf.data")
    expected = figures(plain)
    for name, pack in PACKINGS.items():
        packed = pack(plain.read_bytes())
        piped = subprocess.run([PERFCTL, "report", "-", "--json"], input=packed, capture_output=True)
        assert figures(saved(packed)) == {**json.loads(piped.stdout), "recording": None} == expected, name


@pytest.mark.skipif(not FLUTTER.exists(), reason=f"{FLUTTER} is absent")
def test_a_phones_zipped_page_is_read():
    assert report(FLUTTER, "-p", "1259")["frames"]["count"] == 247


@pytest.mark.parametrize("pack", [zipped, tarred, lambda members: tarred(members, tarfile.GNU_FORMAT)])
def test_an_archive_with_several_says_which_and_each_can_be_named(saved, pack):
    long = "folder" * 30 + "/b.perfd"
    path = saved(pack({"a.perfd": recording(3), long: recording(5), "notes.txt": README}))
    message = refusal("report", path)[1]
    assert f"2 recordings: a.perfd and {long}" in message and f"'{path}/a.perfd'" in message
    assert (samples(path / "a.perfd"), samples(path / long), samples(f"{path}/")) == (3, 5, 8)
    assert "has no member c; it holds a.perfd" in refusal("report", path / "c")[1]
    assert "has no member c" in refusal("report", path / "a.perfd", path / "c")[1]
    assert "the recording itself" in refusal("export", path / "a.perfd", "-o", path, status=2)[1]


def test_a_comma_in_a_members_name_does_not_make_a_list(saved):
    name = "startup[mode=COLD,compilation=None].perfd"
    path = saved(zipped({name: recording(), "a.perfd": recording(), "b.perfd": recording()}))
    found = json.loads(perfctl("diff", path / name, f"{path}/a.perfd,{path}/b.perfd", "--json").stdout)
    assert [run["recording"] for run in found["before"]] == [f"{path}/{name}"]
    assert len(found["after"]) == 2


def test_diff_takes_the_folders_of_an_archive(saved):
    path = saved(zipped({f"{side}/{run}.perfd": recording() for side in "ab" for run in range(3)}))
    found = json.loads(perfctl("diff", path / "a", path / "b", "--json").stdout)
    assert [run["recording"] for run in found["after"]] == [f"{path}/b/{run}.perfd" for run in range(3)]


@pytest.mark.parametrize("pack", [
    gzip.compress, zstandard.compress, lzma.compress, lambda data: zipped({"README": README, "run": data}),
    lambda data: zipped({"README": README, "run": data}, sink=Pipe),
    lambda data: zipped({"README": README, "run": data}, zip64=True),
    lambda data: gzip.compress(tarred({"run": data}))])
def test_a_cut_archive_gives_what_it_has_and_is_not_trusted(saved, pack):
    packed = pack(ticks(6000))
    found = report(saved(packed[:len(packed) * 2 // 3]))
    names = [instant["name"] for instant in found["markers"]["instants"]]
    assert len(names) > 1000 and names == [f"tick {us}" for us in range(len(names))]
    assert "cut short or damaged" in found["quality"]["problems"][0]


def test_a_wrong_checksum_reaches_the_verdict(saved):
    changed = zipped({"run": ticks()}, zipfile.ZIP_STORED).replace(b"tick 7", b"tock 7")
    for content in changed, gzip.compress(recording())[:-8] + bytes(8):
        assert "damaged" in report(saved(content))["quality"]["problems"][0]


def encrypted():
    content = bytearray(zipped({"run": ticks()}))
    content[6] = content[content.rindex(b"PK\1\2") + 8] = 1
    return content


UNREAD = [
    (b"", "is empty"),
    (gzip.compress(b""), "is empty"),
    (zipped({}), "is an empty zip"),
    (zipped({"a.txt": b"a", "b.txt": b"b"}), "holds no recording, only a.txt and b.txt"),
    (encrypted(), "run is encrypted"),
    (zipped({"run": ticks()}, zipfile.ZIP_BZIP2), "compressed with bzip2"),
    (zipped({"AndroidManifest.xml": NOISE, "a.pb": PACKET}), "an Android app"),
    (zipped({"main_entry.txt": b"x", "proto/a.proto": PACKET}), "bug report without a trace"),
    (zipped({"Launch.trace/form.template": NOISE}), "Instruments"),
    (zipped({"README": README, "a.hprof": b"JAVA PROFILE 1.0.3\0"}), "a.hprof is a Java heap dump"),
    (json.dumps({"traceEvents": [], "systemTraceEvents": ticks().decode()}).encode(), "Chrome's format"),
    (b'\xef\xbb\xbf[\r\n {"name": "a", "ph": "X"}', "Chrome's format"),
    (gzip.compress(b'{"meta": {"interval": 1}, "threads": []}'), "Firefox"),
    (b'{"$schema": "https://www.speedscope.app/file-format-schema.json"}', "speedscope profile"),
    (b'{"context": {}, "benchmarks": []}', ".perfetto-trace files beside it"),
    (b'{"message": "Not Found"}', "is JSON"),
    (b"app;main;parse 70\napp;main 2\n", "folded stacks"),
    (b"buffers {\n  size_kb: 1024\n}\n", "Perfetto configuration"),
    (b"\n\x03\x08\x80\x08", "Perfetto configuration"),
    (b"packet {\n  timestamp: 1\n}\n", "Perfetto trace printed as text"),
    (b"\x17\x08Dtracing6\0", "trace-cmd report"),
    (bytes.fromhex("1000044678541600"), "Fuchsia"),
    (b"\0\0\1\0" + bytes(68) + b"\2\0\2\xc0", "ETL"),
    (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    (bz2.compress(ticks()), "bunzip2"),
    (b"7z\xbc\xaf\x27\x1c\0\4", "7z x"),
    (b"Rar!\x1a\7\1\0", "unrar"),
    (b"\4\x22\x4d\x18\x64", "lz4 -d"),
    (b"\x7fELF\2\1\1\0", "ELF"),
    (b"<!DOCTYPE html><title>Sign in</title>", "web page"),
    ((PACKET * 50).replace(b"\n", b"\r\n"), "adb pull"),
    (recording().replace(b"\n", b"\r\n"), "adb pull"),
    ((PACKET * 50).decode("cp437").encode("utf-16"), "PowerShell"),
    (zipped({"README": README, "a.txt": (PACKET * 50).decode("cp437").encode("utf-16")}),
     "a.txt is a binary file"),
    (NOISE, "is not a perfd recording"),
]


@pytest.mark.parametrize("content, words", UNREAD, ids=[words for _, words in UNREAD])
def test_what_is_not_read_is_named(saved, content, words):
    code, message = refusal("report", saved(content))
    assert code == "bad_recording" and words in message


def test_our_own_pprof_export_is_named(saved, tmp_path):
    perfctl("export", saved(recording()), "--format", "pprof", "-o", tmp_path / "a.pb.gz")
    assert "a pprof profile" in refusal("report", tmp_path / "a.pb.gz")[1]


def nested(content, depth):
    return nested(zipped({"a.zip": content}), depth - 1) if depth else content


def overlapping():
    content = zipped({"run": NOISE})
    start, end = content.index(b"PK\1\2"), content.index(b"PK\5\6")
    size = ((end - start) * 9).to_bytes(4, "little")
    ending = content[end:end + 8] + b"\x09\0" * 2 + size + content[-6:]
    return content[:start] + content[start:end] * 9 + ending


BOMBS = {
    "zstd": (lambda: zstandard.compress(recording()) + zstandard.compress(bytes(16 * MIB)) * 9999,
             "its size"),
    "xz": (lambda: lzma.compress(b"a" * 4 * MIB, preset=0) * 9999, "its size"),
    "twice": (lambda: gzip.compress(gzip.compress(b"a" * 4 * MIB) * 999), "its size"),
    "after noise": (lambda: zstandard.compress(random.Random(2).randbytes(8 * MIB)) +
                    zstandard.compress(bytes(MIB)) * 999, "its size"),
    "deep": (lambda: nested(ticks(), 7), "more than 6 archives"),
    "overlapping": (overlapping, "members overlap"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused(saved, name):
    content, words = BOMBS[name]
    assert words in capped_json("report", saved(content()))["error"]["message"]


def test_raw_stacks_may_shrink_more_than_anything_else(saved):
    stack = random.Random(3).randbytes(60000)
    samples = b"".join(zstandard.compress(pd.record(UNREAD_RECORD, stack) * 1000) for _ in range(3))
    packed = zstandard.compress(as_perf_data([])) + samples
    assert "error" not in capped_json("report", saved(packed), megabytes=1000)


def test_a_folder_stands_for_one_kind_by_content_and_names_the_rest(saved, tmp_path):
    runs = {"1.perfd": recording(1), "2.PERFD.GZ": gzip.compress(recording(2)), "3.pb": recording(4),
            "4.zip": zipped({"run": recording(8)})}
    others = {"1.perfd.xz": lzma.compress(runs["1.perfd"]), "3.pb.old": runs["3.pb"], "data.json": b"{}",
              "download.zip": zipped({"1.perfd": runs["1.perfd"]}), "all.zip": zipped(runs),
              "trace.txt": ticks()}
    for name, content in {**runs, **others}.items():
        saved(content, name)
    found = report(tmp_path)
    assert found["stacks"]["samples"] == 15 and found["quality"]["trusted"]
    assert all(name in found["quality"]["notes"][0] for name in others)
    assert "holds 4 recordings" in refusal("export", tmp_path)[1]
    saved(b"", "5.pb")
    assert "5.pb is empty" in report(tmp_path)["quality"]["problems"][0]


def test_a_folder_with_one_recording_stands_for_it(saved, tmp_path):
    saved(README, "README.txt")
    saved(recording(), "run")
    assert perfctl("export", tmp_path).stdout.endswith("main;work 7\n")


def test_compressed_recordings_are_chosen_by_what_they_say(saved, tmp_path):
    saved(gzip.compress(recording()), "run.perfd.gz")
    assert "no recording was chosen" in refusal("report", tmp_path, "--label", "a=b")[1]
