"""What test_real_art.py cannot show with ART 10: the zygote's code, reused dex memory, and damage."""
import platform
import re
from collections import Counter
from pathlib import Path
import shutil
import zipfile

import pytest

from support.dex import last_instructions, marker, write_dex
from support.recordings import read_chunks

ANDROID = "/usr/lib/x86_64-linux-gnu/android"
# Debian's libart.so leaves it to the program to bring these.
ART_NEEDS = ("backtrace.so.0", "base.so.0", "log.so.0", "ziparchive.so.0", "nativeloader.so.0",
             "sigchain.so.0", "lz4.so.1", "z.so.1", "atomic.so.1")
CLOCK = ("-e", "cpu-clock", "-F", 2000)
VDEX_HEADER = b"vdex019\0".ljust(40, b"\0")

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the stand-in JIT writes x86-64 code")


@pytest.fixture
def app(build):
    return build("art_app.c", "-D_GNU_SOURCE", f"-L{ANDROID}", f"-Wl,-rpath,{ANDROID}",
                 "-Wl,--no-as-needed", "-llzma", *(f"-l:lib{name}" for name in ART_NEEDS))


@pytest.fixture
def vdex(folder):
    """A file with a dex file inside, as the workload's arguments, and where dexdump says its methods are."""
    dex = write_dex(folder / "classes.dex", {"app.Feed": ["bind", "create", "work2"], "app.Main$1": ["run"]})
    path = folder / "base.vdex"
    path.write_bytes(VDEX_HEADER + dex.read_bytes())
    return (path, len(VDEX_HEADER)), last_instructions(dex)


def callers_of_work(recording):
    """Samples in each work_N, by the Java-like frames above it and by whether the stack is whole."""
    found = Counter()
    for stack in recording.stacks():
        frames = stack["frames"]
        work = next((frame for frame in frames if frame.startswith("work_")), None)
        if work:
            methods = tuple(frame for frame in frames if frame.startswith(("app.", "android.")))
            found[work, methods, frames[0] == "_start"] += stack["samples"]
    return found


def test_the_zygotes_code_and_a_vdex_file_are_named_in_whole_stacks(daemon, app, vdex):
    file, places = vdex
    found = callers_of_work(daemon.record(*CLOCK, "--", app, "steady", *file, places["app.Main$1.run"]))
    expected = [("work_0", ("android.os.Zygote.early0",), True),
                ("work_1", ("app.Main$1.run", "app.Packed.outer1", "app.Packed.inner1"), True)]
    assert all(found[key] >= 0.35 * sum(found.values()) for key in expected), found
    assert sum(found[key] for key in expected) >= 0.95 * sum(found.values()), found


def test_a_dex_file_that_is_closed_never_lends_its_names_to_what_follows(daemon, app, folder):
    arguments = []
    for number in range(2):
        dex = write_dex(folder / f"{number}.dex", {"app.Plugin": [f"run{number}"]})
        arguments += [dex, *last_instructions(dex).values()]
    found = callers_of_work(daemon.record(*CLOCK, "--", app, "reload", *arguments))
    named = {key: count for key, count in found.items() if key[1]}
    assert set(named) == {(f"work_{n}", (f"app.Plugin.run{n}",), True) for n in range(2)}
    # Over four fifths of the time is in files that last long enough to be named.
    assert sum(named.values()) >= 0.6 * sum(found.values()), found


@pytest.mark.parametrize("damage, named, said", [
    ("garbage", {"app.Whole.method1", "app.Feed.work2"}, "has an entry that is malformed"),
    ("loop", {"app.Feed.work2"}, "is malformed"),
])
def test_a_damaged_list_costs_only_its_own_names(daemon, app, vdex, damage, named, said):
    file, places = vdex
    recording = daemon.record(*CLOCK, "--", app, damage, *file, places["app.Feed.work2"])
    assert {name for _, methods, _ in callers_of_work(recording) for name in methods} == named
    assert re.search(rf"__jit_debug_descriptor of process \d+ {said}", str(recording.report()))


def test_a_damaged_dex_file_costs_only_its_own_names(daemon, app, vdex):
    file, places = vdex
    contents = bytearray(file[0].read_bytes())
    class_count = len(VDEX_HEADER) + 0x60
    contents[class_count:class_count + 4] = b"\xff\xff\xff\x7f"
    file[0].write_bytes(contents)
    recording = daemon.record(*CLOCK, "--", app, "steady", *file, places["app.Main$1.run"])
    found = callers_of_work(recording)
    compiled = sum(count for (work, _, _), count in found.items() if work == "work_1")
    assert found["work_1", ("app.Packed.outer1", "app.Packed.inner1"), True] >= 0.9 * compiled > 0
    assert not any("app.Main$1.run" in methods for _, methods, _ in found)
    assert "base.vdex is a malformed dex file" in str(recording.report())


def map_ids(recording):
    return {library.path.rsplit("/", 1)[-1]: library.r8_map_id for chunk in read_chunks(recording.path)
            for library in chunk.payload.libraries if library.r8_map_id}


def install(folder, place="data/app/~~a==/com.apk.feed-b==", method=zipfile.ZIP_DEFLATED):
    """Returns the folder for the app's compiled code."""
    oat = folder / place / "oat/x86_64"
    oat.mkdir(parents=True)
    classes = {"a": [f"m{number}" for number in range(300)]}
    with zipfile.ZipFile(folder / place / "base.apk", "w", method) as apk:
        apk.write(write_dex(folder / "second.dex", classes, [marker("other")]), "classes2.dex")
        strings = [marker("ofapk"), "~~~", "é" * 3000]
        apk.write(write_dex(folder / "first.dex", classes, strings), "classes.dex")
    return oat


@pytest.mark.parametrize("markers, expected", [
    ([marker("own"), marker("library", backend="cf")], "own"),
    (['~~R8{"compilation-mode":"release","min-api":21,"pg-map-id":"own","version":"1.6.67"}'], "own"),
    ([], "ofapk"),
    ([marker("own"), marker("own", "L8")], "ofapk"),
    ([marker("", "D8"), marker("library", backend="cf")], None),
    ([marker("one"), marker("two")], None),
], ids=["marked", "early", "unmarked", "desugared-library", "debug", "merged"])
def test_bytecode_has_the_map_id_of_its_marker_or_else_of_its_apk(daemon, app, folder, markers, expected):
    dex = write_dex(install(folder) / "base.vdex", {"app.Feed": ["run1"]}, markers)
    place = last_instructions(shutil.copy(dex, folder / "copy.dex"))["app.Feed.run1"]
    recording = daemon.record(*CLOCK, "--", app, "steady", dex, 0, place)
    assert any("app.Feed.run1" in methods for _, methods, _ in callers_of_work(recording))
    assert map_ids(recording) == ({"base.vdex": expected} if expected else {})


def map_ids_of_code_at(daemon, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    loop = "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done"
    return map_ids(daemon.record(*CLOCK, "--", shutil.copy("/bin/sh", path), "-c", loop))


@pytest.mark.parametrize("apk, has_id", [("compressed", True), ("stored", True), ("cut", False),
                                         ("gone", False), ("not installed", False)])
def test_compiled_code_has_the_map_id_of_its_installed_apk(daemon, folder, apk, has_id):
    oat = (install(folder, "system/app/Feed") if apk == "not installed" else
           install(folder, method=zipfile.ZIP_STORED if apk == "stored" else zipfile.ZIP_DEFLATED))
    path = oat.parent.parent / "base.apk"
    if apk == "cut":
        path.write_bytes(path.read_bytes()[:-200])
    if apk == "gone":
        path.unlink()
    assert map_ids_of_code_at(daemon, oat / "base.odex") == ({"base.odex": "ofapk"} if has_id else {})


@pytest.mark.parametrize("place, has_id", [
    ("{app}/split_feature.apk", True), ("{app}/base.apk!/classes2.dex", True),
    ("{folder}/[anon:dalvik-classes.dex extracted in memory from {app}/base.apk]", True),
    ("{app}/base.apk!/lib/x86_64/libx.so", False), ("{app}/lib/x86_64/wrap", False)])
def test_the_apk_is_found_by_the_paths_that_other_profilers_give(daemon, folder, place, has_id):
    path = Path(place.format(app=install(folder).parent.parent, folder=folder))
    assert map_ids_of_code_at(daemon, path) == ({path.name: "ofapk"} if has_id else {})
