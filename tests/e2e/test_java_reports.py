"""Java in reports, whatever recorded it: ART's frames, one function for a method, and R8's names."""
import json
import re
import shutil
import subprocess

import pytest

from support.paths import PERFCTL, ROOT
from support.perfctl import counts, perfctl, refusal, report
from support.protos import recording_pb2
from support.recordings import Frame, Stream, Thread, write_recording

SIMPLEPERF = ROOT.parent / "shared" / "data" / "simpleperf"
from_phones = pytest.mark.skipif(not SIMPLEPERF.is_dir(), reason="needs the recordings in ../shared/data")

MAPPING = """\
# compiler: R8
com.example.Feed -> a.b:
# {"id":"sourceFile","fileName":"Feed.kt"}
    int count -> a
    1:4:void com.example.Cache.get(int):30:33 -> a
    1:4:void refresh():12 -> a
    5:6:void refresh():13:14 -> a
    1:2:void bind(int):20:21 -> b
    3:4:void clear():40:41 -> b
    void com.example.Moved.part() -> c
com.example.Other -> a.c:
    void unrelated() -> a
"""


def dex(name):
    return Frame(name, "/data/app/base.vdex", kind=recording_pb2.LIBRARY_KIND_DEX)


def jit(name):
    return Frame(name, "[JIT cache]", kind=recording_pb2.LIBRARY_KIND_ART_JIT)


def oat(name):
    return Frame(name, "/data/app/oat/arm64/base.odex")


def art(name):
    return Frame(name, "/apex/com.android.art/lib64/libart.so")


def save(folder, stream):
    return write_recording(folder / "app.perfd", stream)


def recording_of(folder, *stacks):
    stream = Stream()
    for stack in stacks:
        stream.add(stack)
    return save(folder, stream)


def shown(path, *flags):
    stacks = json.loads(perfctl("export", path, "--json", *flags).stdout)["stacks"]
    return sorted(" ".join(stack["frames"]) for stack in stacks)


def test_frames_of_art_are_hidden_only_next_to_java(folder):
    invoke, step = art("art::ArtMethod::Invoke"), art("nterp_op_add")
    path = recording_of(
        folder,
        ["main", invoke, dex("A.a"), step, invoke, jit("A.b"), invoke, "memcpy"],
        ["main", dex("A.c"), step],
        ["main", dex("A.d"), step, art("art::Link"), art("art::FindClass")],
        ["main", dex("A.e"), step, oat("art_jni_trampoline"), art("art::Object_wait"), art("art::Lock")],
        ["main", dex("A.loop"), step, jit("A.loop"), jit("A.loop")],
        ["main", art("art::Gc"), art("art::Mark")])
    assert shown(path) == ["main A.a A.b memcpy", "main A.c", "main A.d art::FindClass",
                           "main A.e art::Object_wait", "main A.loop A.loop", "main art::Gc art::Mark"]
    assert "main A.loop nterp_op_add A.loop A.loop" in shown(path, "--show-art-frames")
    assert list(counts(report(path, "--callers", "A.b")["stacks"]["callers"]["functions"])) == ["A.a"]


def test_a_method_is_one_function_however_it_ran(folder):
    path = recording_of(folder, [jit("a.B.part")], [oat("void a.B.part(int)")], [dex("a.B.part")],
                        [jit("a.B.hot")], [oat("a.B.hot")])
    rows = report(path)["stacks"]["functions"]
    assert [(row["name"], row["library"].split(".")[-1], row["self"]) for row in rows] == [
        ("a.B.part", "vdex", 3), ("a.B.hot", "odex", 2)]
    assert len(report(path, "--show-art-frames")["stacks"]["functions"]) == 5


def test_each_form_of_a_method_has_its_share_also_where_a_loop_went_over_to_compiled_code(folder):
    stream = Stream().add([dex("A.loop"), art("nterp_op_add")], 10)
    stream.add([dex("A.loop"), art("nterp_op_goto"), jit("A.loop")], 60)
    path = save(folder, stream.add([jit("A.loop")._replace(address=0x2000)], 30))
    for copies, paths in enumerate([[path], [path, shutil.copy(path, folder / "again.perfd")]], 1):
        stacks = report(*paths)["stacks"]
        [row] = stacks["functions"]
        assert (row["library"], row["self"]) == ("[JIT cache]", 100 * copies)
        assert counts(row["forms"], "form") == {"jit": (90 * copies,) * 2, "interpreted": (10 * copies,) * 2}
        assert counts(stacks["libraries"], "library") == counts(row["forms"], "library")
        assert "90.0% jit, 10.0% interpreted  A.loop" in perfctl("report", *paths).stdout


@pytest.fixture
def renamed(folder):
    return recording_of(folder, [dex("a.b.a"), jit("a.b.b")], ["a.b.a"],
                        [oat("a.b.c"), dex("a.b.onStart"), dex("x.Y.a")])


@pytest.mark.parametrize("saved", [
    MAPPING.encode(), MAPPING.replace("\n", "\r\n").encode("utf-8-sig"), MAPPING.replace("\n", "\r").encode(),
    MAPPING.replace("    ", "\t").rstrip().encode()], ids=["plain", "windows", "old-mac", "edited"])
def test_a_mapping_restores_names_and_shows_what_is_ambiguous(folder, renamed, saved):
    (folder / "mapping.txt").write_bytes(saved)
    flags = ("--proguard", folder / "mapping.txt")
    assert shown(renamed, *flags) == [
        "a.b.a", "com.example.Feed.refresh com.example.Feed.bind or com.example.Feed.clear",
        "com.example.Moved.part com.example.Feed.onStart x.Y.a"]
    assert len(shown(renamed, *flags, "--function", "com.example.Feed.refresh")) == 1


@pytest.mark.parametrize("saved, said", [
    (MAPPING[:MAPPING.index("clear") + 3].encode(), "line 9 is not a class or a member"),
    (MAPPING.encode("utf-16"), "UTF-16"), (b"", "it has no class")], ids=["cut", "utf-16", "empty"])
def test_a_damaged_mapping_costs_only_its_names(folder, renamed, saved, said):
    (folder / "mapping.txt").write_bytes(saved)
    done = perfctl("export", renamed, "--proguard", folder / "mapping.txt")
    assert said in done.stderr and "it was not used" in done.stderr
    assert done.stdout == perfctl("export", renamed).stdout
    found = json.loads(perfctl("report", renamed, "--proguard", folder / "mapping.txt", "--json").stdout)
    assert said in str(found["quality"]["notes"])
    assert refusal("report", renamed, "--proguard", folder / "absent.txt")[0] == "not_found"


def test_a_mapping_from_a_pipe_serves_every_recording(folder, renamed):
    other = shutil.copy(renamed, folder / "other.perfd")
    for command, field in ("report", lambda found: found["stacks"]), ("diff", lambda found: found):
        done = subprocess.run([PERFCTL, command, renamed, other, "--proguard", "/dev/stdin", "--json"],
                              input=MAPPING, capture_output=True, text=True, check=True)
        names = {row["name"] for row in field(json.loads(done.stdout))["functions"]}
        assert "com.example.Feed.bind or com.example.Feed.clear" in names and "a.b.b" not in names


def test_two_builds_that_were_renamed_differently_are_compared_by_method(folder):
    for side, bind, clear, clears in ("before", "a", "b", 100), ("after", "b", "a", 900):
        mapping = f"Feed -> a:\n  void bind() -> {bind}\n  void clear() -> {clear}\n"
        (folder / f"{side}.txt").write_text(mapping)
        write_recording(folder / f"{side}.perfd",
                        Stream().add([dex(f"a.{bind}")], 500).add([dex(f"a.{clear}")], clears))
    diff = ("diff", folder / "before.perfd", folder / "after.perfd", "--r8-before", folder / "before.txt")
    found = json.loads(perfctl(*diff, "--r8-after", folder / "after.txt", "--json").stdout)
    assert {row["name"]: row["after"] / row["before"] for row in found["functions"]} == {
        "Feed.bind": 1, "Feed.clear": 9}

    assert refusal(*diff, "--proguard", folder / "after.txt", status=2)[0] == "usage"
    (folder / "after.txt").write_text("Feed -> a:\n  void bi")
    code, message = refusal(*diff, "--r8-after", folder / "after.txt")
    assert code == "invalid" and "after.txt" in message and "line 2" in message


def test_a_stack_cut_where_tables_were_out_of_reach_is_not_blamed_on_the_compiler(folder):
    stream = Stream()
    unread = Frame("", "/lib/x.so", problem="/lib/x.so is empty")
    for count, root in [(50, jit("")), (30, unread), (20, "bare")]:
        stream.add([root, "work"], count, end=recording_pb2.STACK_END_NO_RULE)
    found = report(save(folder, stream))
    cuts = {line.split()[0]: line for line in found["quality"]["problems"] if " cut " in line}
    assert [count for count in cuts if "-funwind-tables" in cuts[count]] == ["20"]
    assert "JIT code" in cuts["50"] and "could not be read" in cuts["30"]
    assert found["stacks"]["stack_ends"]["no_rule"] == 100


def test_a_message_is_named_for_the_method_that_its_handler_called(folder):
    step = art("ExecuteNterpImpl")
    stream = Stream(sources="stacks looper").thread(Thread())
    stream.row("poll_enter", 100).at(1).row("poll_exit", 100).at(2)
    stream.add([oat("android.os.Looper.loop"), step, dex("android.os.Handler.dispatchMessage"), step,
                jit("android.os.Handler.handleCallback"), step, dex("a.b.a"), step, jit("a.c.a")], count=20)
    stream.row("poll_enter", 100)
    (folder / "mapping.txt").write_text(MAPPING)
    [message] = report(save(folder, stream), "--proguard", folder / "mapping.txt")["looper"]["messages"]
    assert (message["name"], message["inferred"]) == ("com.example.Feed.refresh", True)


@from_phones
def test_a_phone_s_stacks_are_those_that_simpleperf_folds():
    """Its script leaves out the innermost frame, marks JIT frames, and has "unknown" for no name."""
    lines = (SIMPLEPERF / "perf_with_jit_symbol.foldedstack").read_text().replace("_[j]", "").splitlines()
    expected = dict(line.rsplit(" ", 1) for line in lines)
    path = SIMPLEPERF / "perf_with_jit_symbol.data"
    found = {re.sub(r"\[kernel\]\+0x\w+", "unknown", line.rsplit(";", 1)[0])
             for line in perfctl("export", path).stdout.splitlines()}
    assert found == set(expected)
    heaviest = report(path)["stacks"]["functions"][0]
    assert heaviest["self_weight"] == max(map(int, expected.values()))


@from_phones
def test_a_phone_s_renamed_method_is_restored():
    [stack] = shown(SIMPLEPERF / "perf_need_proguard_mapping.data", "--proguard",
                    SIMPLEPERF / "proguard_mapping.txt")
    assert stack.endswith(" androidx.fragment.app.FragmentActivity.startActivityForResult")


@pytest.mark.parametrize("others, blamed", [([], "minidebuginfo"), (["a.B.run"], "freed")])
def test_nameless_jit_code_is_blamed_on_the_build_only_if_none_has_a_name(tmp_path, others, blamed):
    stream = Stream().add([jit("")._replace(address=0x7000)], 50)
    for name in others:
        stream.add([jit(name)], 50)
    [unnamed] = report(write_recording(tmp_path / "jit.perfd", stream))["stacks"]["unnamed_code"]
    assert blamed in unnamed["why"]
