"""R8's map ids in a recording decide which mapping is used, of a Gradle project's or of those given."""
import json

import pytest

from support.perfctl import perfctl, report
from support.protos import recording_pb2
from support.recordings import Frame, Stream, Thread, write_recording

OURS, THEIRS = "5b46fdc", "17647d6"
OTHER_APP = Thread("other", 200, 200, "other")


def mapping(path, map_id, name, map_hash=None, newline="\n"):
    """Has the classes a and b, as NAME and NAMEHelper."""
    map_hash = map_hash or map_id.ljust(64, "e")
    head = f"# pg_map_id: {map_id}\n# pg_map_hash: SHA-256 {map_hash}\n" if map_id else ""
    path.parent.mkdir(parents=True, exist_ok=True)
    text = (f"# compiler: R8\n# min_api: 24\n{head}"
            f"{name} -> a:\n    void bind() -> a\n{name}Helper -> b:\n    void help() -> a\n")
    path.write_bytes(text.replace("\n", newline).encode("utf-8" if newline == "\n" else "utf-8-sig"))
    return path


def compiled(name, map_id=OURS, app="ours"):
    return Frame(name, f"/data/app/{app}/oat/arm64/base.odex", map_id=map_id)


def jit(name):
    return Frame(name, "[JIT cache]", kind=recording_pb2.LIBRARY_KIND_ART_JIT)


def recording(path, map_id=OURS):
    return write_recording(path, Stream().add([compiled("a.a", map_id), jit("b.a")]))


def shown(path, *flags):
    stacks = json.loads(perfctl("export", path, "--json", *flags).stdout)["stacks"]
    return sorted(" ".join(stack["frames"]) for stack in stacks)


def notes(path, *flags):
    return " ".join(report(path, *flags)["quality"]["notes"])


@pytest.fixture
def built(folder, monkeypatch):
    """Enters a project, and gives the place of a variant's mapping."""
    (folder / "app").mkdir()
    (folder / "settings.gradle").touch()
    monkeypatch.chdir(folder / "app")
    return lambda variant: folder / f"app/build/outputs/mapping/{variant}/mapping.txt"


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["plain", "windows"])
def test_the_mapping_with_the_recorded_id_is_used_and_no_other(folder, built, newline):
    others = [mapping(built("beta"), THEIRS, "Beta"), mapping(built("old"), "", "Old"),
              mapping(built("longer"), OURS + "0", "Longer")]
    ours = mapping(built("release"), OURS, "Feed", newline=newline)
    path = recording(folder / "app.perfd")
    assert shown(path) == ["Feed.bind FeedHelper.help"]
    assert f"restored from {ours}" in perfctl("export", path).stderr
    said = notes(path)
    assert f"restored from {ours}" in said and not any(str(other) in said for other in others)

    ours.unlink()
    assert shown(path) == ["a.a b.a"]
    assert f"has the map id {OURS}, and none" in notes(path) and str(others[0]) in notes(path)


def test_without_a_recorded_id_a_mapping_is_only_pointed_out(folder, built):
    release = mapping(built("release"), OURS, "Feed")
    path = recording(folder / "app.perfd", map_id="")
    assert shown(path) == ["a.a b.a"]
    assert str(release) in notes(path) and "--proguard" in notes(path)
    assert shown(path, "--proguard", release) == ["Feed.bind FeedHelper.help"]
    assert str(release) not in notes(path, "--proguard", release)
    assert str(release) in notes(write_recording(path, Stream().add([jit("a.h.c.onStart")])))
    assert str(release) not in notes(write_recording(path, Stream().add([jit("android.util.Log.d")])))


def test_an_id_that_the_build_chose_proves_nothing(folder, built):
    release = mapping(built("release"), "release", "Feed", map_hash="e" * 64)
    path = recording(folder / "app.perfd", "release")
    assert shown(path) == ["a.a b.a"] and "the build chose that id" in notes(path)
    assert shown(path, "--proguard", release) == ["Feed.bind FeedHelper.help"]


def test_a_damaged_mapping_with_the_id_gives_way_to_a_whole_one(folder, built):
    cut = mapping(built("beta"), OURS, "Feed")
    cut.write_text(cut.read_text()[:-9])
    path = recording(folder / "app.perfd")
    assert shown(path) == ["a.a b.a"] and f"{cut} is not an R8" in notes(path)
    mapping(built("release"), OURS, "Feed")
    assert shown(path) == ["Feed.bind FeedHelper.help"]


def test_each_of_many_recordings_gets_its_own_mapping(folder, built):
    mapping(built("release"), OURS, "Feed")
    mapping(built("beta"), THEIRS, "Beta")
    paths = [recording(folder / f"{n}.perfd", map_id) for n, map_id in enumerate([OURS, THEIRS, "", OURS])]
    assert notes(*paths).count("restored from") == 2
    rows = report(*paths)["stacks"]["functions"]
    assert {row["name"]: row["self"] for row in rows if row["self"]} == {
        "FeedHelper.help": 2, "BetaHelper.help": 1, "b.a": 1}


@pytest.mark.parametrize("their_id", [THEIRS, ""])
def test_another_apps_names_are_left_alone(folder, built, their_id):
    mapping(built("release"), OURS, "Feed")
    stream = Stream().add([compiled("a.a")]).add([jit("a.a")])
    stream.add([compiled("a.a", their_id, "theirs"), jit("b.a")], thread=OTHER_APP)
    path = write_recording(folder / "system.perfd", stream)
    assert shown(path) == ["Feed.bind", "a.a b.a"] and "keep R8's names" not in notes(path)

    write_recording(path, Stream().add([compiled("a.a"), jit("b.a")]).add([jit("b.a")], thread=OTHER_APP))
    assert shown(path) == ["Feed.bind b.a", "b.a"] and "keep R8's names" in notes(path)


@pytest.mark.parametrize("their_id", [THEIRS, ""])
def test_beside_a_renamed_module_only_classes_seen_in_the_app_are_restored(folder, built, their_id):
    mapping(built("release"), OURS, "Feed")
    stream = Stream().add([compiled("a.a"), compiled("c.a", their_id, "webview"), jit("b.a"), jit("a.b")])
    path = write_recording(folder / "app.perfd", stream)
    assert shown(path) == ["Feed.bind c.a b.a Feed.b"] and "keep R8's names" in notes(path)


def test_a_file_that_was_recorded_with_two_ids_gets_neither_mapping(folder, built):
    release = mapping(built("release"), OURS, "Feed")
    path = write_recording(folder / "app.perfd", Stream(1).add([compiled("a.a")]),
                           Stream(2).add([compiled("a.a", THEIRS)]))
    assert shown(path) == shown(path, "--proguard", release) == ["a.a"]


def test_a_given_mapping_of_another_build_is_not_used(folder):
    path = recording(folder / "app.perfd")
    ours, theirs = mapping(folder / "ours.txt", OURS, "Feed"), mapping(folder / "theirs.txt", THEIRS, "Beta")
    done = perfctl("export", path, "--proguard", theirs)
    assert done.stdout == perfctl("export", path).stdout
    assert f"{theirs} was not used" in done.stderr and OURS in done.stderr and THEIRS in done.stderr
    assert f"{theirs} was not used" in notes(path, "--proguard", theirs)
    assert shown(path, "--proguard", theirs, "--proguard", ours) == ["Feed.bind FeedHelper.help"]
    assert shown(path, "--proguard", mapping(folder / "old.txt", "", "Old")) == ["Old.bind OldHelper.help"]

    rows = report(path, recording(folder / "beta.perfd", THEIRS), "--proguard", theirs)["stacks"]["functions"]
    assert {row["name"] for row in rows if row["self"]} == {"b.a", "BetaHelper.help"}


def test_diff_needs_each_builds_own_mapping(folder):
    sides = recording(folder / "before.perfd"), recording(folder / "after.perfd", THEIRS)
    ours, theirs = mapping(folder / "ours.txt", OURS, "Feed"), mapping(folder / "theirs.txt", THEIRS, "Feed")
    assert "R8 renamed the two sides differently" in perfctl("diff", *sides).stdout
    assert "R8" not in perfctl("diff", sides[0], recording(folder / "again.perfd")).stdout
    for flags in ("--proguard", ours), ("--r8-before", theirs, "--r8-after", ours):
        assert "no mapping that was given is of the build" in perfctl("diff", *sides, *flags, status=1).stderr
    found = json.loads(perfctl("diff", *sides, "--r8-before", ours, "--r8-after", theirs, "--json").stdout)
    assert [row["name"] for row in found["functions"]] == ["FeedHelper.help"] and "R8" not in str(found)
