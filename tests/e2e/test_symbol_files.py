"""--symbols, annotate and pull --binaries: what the host's files add to a recording of a stripped program."""
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.caps import capped
from support.daemon import Daemon
from support.paths import PERFCTL, PERFD, WORKLOADS
from support.perfctl import counts, perfctl, refusal, report
from support.recordings import Frame, Stream, write_recording

SOURCE = WORKLOADS / "inlined.c"
# As the NDK's: no .debug_aranges, and sources that were somewhere else.
FLAGS = ("-g", f"-fdebug-prefix-map={WORKLOADS}=/builder/jni")


def line_of(remark):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if remark in line)


def objcopy(source, destination, *flags):
    destination.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["objcopy", *flags, source, destination], check=True)
    return destination


@pytest.fixture(scope="module")
def whole(build):
    return build("inlined.c", *FLAGS)


@pytest.fixture(scope="module")
def recording(whole, tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    with Daemon(folder) as daemon:
        return daemon.record("-e", "cpu-clock", "-F", 2000, "--", objcopy(whole, folder / "game", "-S")).path


@pytest.fixture
def tree(whole, build, folder):
    """Like Gradle's: the stripped file, the whole one, and that of another build."""
    objcopy(whole, folder / "build/stripped/game", "-S")
    objcopy(whole, folder / "build/merged/arm64-v8a/game", "-R", ".debug_aranges")
    objcopy(build("split.c", "-g"), folder / "build/debug/game")
    (folder / "build/loop").symlink_to(folder)
    return folder / "build"


def test_the_file_with_the_build_id_gives_names_and_inlined_functions(recording, tree):
    assert "outer" not in counts(report(recording)["stacks"]["functions"])
    found = report(recording, "--symbols", tree)
    functions = counts(found["stacks"]["functions"])
    assert functions["outer"][1] == pytest.approx(found["stacks"]["samples"], rel=0.1)
    assert functions["inlined_leaf"][0] / functions["outer"][1] == pytest.approx(0.75, abs=0.15)
    assert "was not used" not in str(found["quality"]) and "stripped too" not in str(found["quality"])
    assert "stripped too" in str(report(recording, "--symbols", tree / "stripped")["quality"]["notes"])

    folded = perfctl("export", recording, "--symfs", tree, "--function", "inlined_leaf").stdout.splitlines()
    assert folded and all(";main;outer;inlined_leaf" in line for line in folded)
    assert " outer\n" in perfctl("report", recording, "--symbols", tree, "--callers", "inlined_leaf").stdout


@pytest.fixture(scope="module")
def library_recording(whole, tmp_path_factory):
    """The program has a library's name, since Gradle builds nothing else."""
    folder = tmp_path_factory.mktemp("library")
    with Daemon(folder) as daemon:
        return daemon.record("-e", "cpu-clock", "--", objcopy(whole, folder / "libgame.so", "-S")).path


def test_a_gradle_project_gives_the_recorded_build_and_no_other(library_recording, whole, build, folder,
                                                                monkeypatch):
    recording, built = library_recording, folder / "games/chess/build/intermediates"
    plain = report(recording)
    other = objcopy(build("split.c", "-g"), built / "merged_native_libs/debug/out/lib/x86_64/libgame.so")
    (folder / "games/loop").symlink_to(folder)
    (folder / "settings.gradle.kts").touch()
    monkeypatch.chdir(folder / "games")
    found = report(recording)
    assert found["stacks"] == plain["stacks"] and f"{other} was not used" in str(found["quality"]["notes"])
    assert f"{other} was not used" in perfctl("export", recording).stderr

    objcopy(whole, built / "merged_native_libs/release/out/lib/x86_64/libgame.so", "-S")
    right = objcopy(whole, built / "cxx/RelWithDebInfo/3f2a/obj/x86_64/libgame.so")
    found = report(recording)
    assert found["stacks"] == report(recording, "--symbols", right)["stacks"] != plain["stacks"]
    assert f"libgame.so is named from {right}, which has its build id" in found["quality"]["notes"]
    assert "was not used" not in str(found["quality"])
    again = shutil.copy(recording, folder / "again.perfd")
    one, both = (counts(each["stacks"]["functions"]) for each in (found, report(recording, again)))
    assert both["inlined_leaf"][0] == 2 * one["inlined_leaf"][0]

    (folder / "settings.gradle.kts").unlink()
    assert report(recording) == plain


def test_a_debug_file_is_found_under_any_name(recording, whole, folder):
    objcopy(whole, folder / "symbols/4f21.debug", "--only-keep-debug", "--compress-debug-sections")
    flags = ("--symbols", WORKLOADS, "--symbols", folder / "symbols")
    assert "inlined_leaf" in counts(report(recording, *flags)["stacks"]["functions"])


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_dwarf_gives_what_plain_dwarf_gives(recording, whole, folder, method):
    objcopy(whole, folder / "packed/game", f"--compress-debug-sections={method}")
    for command in ["export", recording], ["annotate", recording, "outer"]:
        packed, plain = (perfctl(*command, "--symbols", path) for path in (folder / "packed", whole))
        assert (packed.stdout, packed.stderr) == (plain.stdout, plain.stderr)


def test_dwarf_that_cannot_be_read_is_said_to_be_so(recording, whole, folder):
    path = objcopy(whole, folder / "packed/game", "--compress-debug-sections=zstd")
    path.write_bytes(path.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"junk"))
    said = f"the DWARF of {path} cannot be read: a section is not valid zstd data"
    assert said in report(recording, "--symbols", path)["quality"]["notes"]
    done = perfctl("annotate", recording, "outer", "--symbols", path, status=1)
    assert said in done.stderr and " -g" not in done.stderr


def split_off_debug_file(whole, program, debug):
    objcopy(whole, debug, "--only-keep-debug", "--compress-debug-sections=zstd")
    return objcopy(whole, program, "-S", f"--add-gnu-debuglink={debug}")


@pytest.mark.parametrize("place, build_id", [("bin/game.symbols", "sha1"), ("bin/.debug/game", "none"),
                                             ("debug{folder}/bin/game", "none")])
def test_a_linked_debug_file_gives_names_and_unwind_tables(folder, build, place, build_id):
    whole = build("inlined.c", "-g", "-fno-asynchronous-unwind-tables", f"-Wl,--build-id={build_id}")
    program = split_off_debug_file(whole, folder / "bin/game", folder / place.format(folder=folder))
    (folder / "debug").mkdir(exist_ok=True)
    mount = (f"mount -t overlay none -o lowerdir={folder}/layer:/usr/lib /usr/lib && "
             f'mount --bind {folder}/debug /usr/lib/debug && exec "$0" "$@"')
    (folder / "layer/debug").mkdir(parents=True)
    with Daemon(folder, command=["unshare", "-m", "sh", "-c", mount, PERFD]) as daemon:
        assert daemon.record("--", program).share("_start", "main", "outer") > 0.9


def test_a_link_is_followed_under_symbols_and_a_file_of_another_build_is_named(daemon, folder, whole, build):
    debug = folder / "out/game.symbols"
    copy = split_off_debug_file(whole, folder / "out/game", debug)
    objcopy(build("split.c", "-g"), folder / debug.name, "--only-keep-debug")
    recording = daemon.record("--", shutil.copy(copy, folder))
    assert "outer" not in recording.selves() and "sixty" not in recording.selves()
    assert f"{folder}/game.symbols was not used: it is of another build" in str(recording.report()["quality"])
    assert "inlined_leaf" in recording.selves("--symbols", folder / "out")


def test_one_search_of_a_tree_serves_several_recordings(recording, whole, folder):
    objcopy(whole, folder / "symbols/4f21.debug", "--only-keep-debug")
    one, both = (counts(report(*paths, "--symbols", folder / "symbols")["stacks"]["functions"])
                 for paths in ([recording], [recording, shutil.copy(recording, folder / "again.perfd")]))
    assert both["inlined_leaf"][0] == 2 * one["inlined_leaf"][0]


def test_a_file_of_another_build_or_a_damaged_one_is_not_used_and_is_named(recording, tree, whole):
    plain = report(recording)["stacks"]["functions"]
    found = report(recording, "--symbols", tree / "debug")
    assert found["stacks"]["functions"] == plain
    assert f"{tree}/debug/game was not used: its build id is " in str(found["quality"]["notes"])
    assert "was not used" in perfctl("export", recording, "--symbols", tree / "debug").stderr
    twin = tree / "twin.perfd"
    twin.write_bytes(recording.read_bytes())
    together = perfctl("report", recording, twin, "--symbols", tree / "debug").stdout
    assert " ".join(together.split()).count("was not used") == 1

    (tree / "debug/game").write_bytes(whole.read_bytes()[:40])
    found = report(recording, "--symbols", tree / "debug")
    assert found["stacks"]["functions"] == plain
    assert "game is a malformed ELF file" in str(found["quality"]["notes"])
    archive = shutil.make_archive(tree / "native-debug-symbols", "zip", tree / "merged")
    assert "unpack it" in str(report(recording, "--symbols", archive)["quality"]["notes"])
    assert refusal("report", recording, "--symbols", tree / "absent")[0] == "not_found"


def test_annotate_gives_each_line_its_time_and_its_text(recording, tree):
    flags = ("--symbols", tree, "--source", WORKLOADS.parent, "--source", WORKLOADS)
    found = json.loads(perfctl("annotate", recording, "outer", *flags, "--json").stdout)
    lines = {row["line"]: row for row in found["lines"]}
    call, own = lines[line_of("the call")], lines[line_of("its own")]
    assert call["total"] / found["samples"] == pytest.approx(0.75, abs=0.15)
    assert own["self"] / found["samples"] == pytest.approx(0.25, abs=0.15) and call["self"] < own["self"] / 4
    assert (call["file"], call["text"]) == ("/builder/jni/inlined.c", "    inlined_leaf(); // the call")
    functions = counts(report(recording, "--symbols", tree)["stacks"]["functions"])
    assert tuple(sum(row[key] for row in lines.values()) for key in ("self", "total")) == functions["outer"]

    text = perfctl("annotate", "-i", recording, "inlined_leaf", *flags).stdout
    [row] = [line for line in text.splitlines() if "in the leaf" in line]
    assert row.split()[0].endswith("%") and row.split()[3] == str(line_of("in the leaf"))
    assert "void inlined_leaf(void)" in text


def test_sources_of_a_program_that_was_built_on_windows_are_found(build, daemon, folder):
    whole = build("inlined.c", "-g", f"-fdebug-prefix-map={WORKLOADS}=C:\\Users\\me\\jni")
    recorded = daemon.record("-e", "cpu-clock", "-F", 2000, "--", whole).path
    found = json.loads(perfctl("annotate", recorded, "outer", "--source", WORKLOADS, "--json").stdout)
    [call] = (row for row in found["lines"] if row["line"] == line_of("the call"))
    assert (call["file"], call["text"]) == ("C:/Users/me/jni/inlined.c", "    inlined_leaf(); // the call")


def test_annotate_says_what_it_lacks(recording, tree, whole, folder):
    done = perfctl("annotate", recording, "outer", "--symbols", tree)
    assert "/builder/jni/inlined.c was not found" in done.stderr and "%" in done.stdout
    assert "no samples under a function named 'outer'" in refusal("annotate", recording, "outer")[1]
    assert "name a function after" in refusal("annotate", recording, status=2)[1]
    objcopy(whole, folder / "named/game", "--strip-debug")
    assert "build it with -g" in refusal("annotate", recording, "outer", "--symbols", folder / "named")[1]


def test_annotate_does_not_read_a_source_file_past_the_limit(recording, tree, folder):
    large = Path(shutil.copy(SOURCE, folder))
    os.truncate(large, (64 << 20) + 1)
    done = subprocess.run([*capped(64, 5), PERFCTL, "annotate", recording, "outer", "--symbols", tree,
                           "--source", folder], capture_output=True, text=True, check=True)
    assert f"{large} is over the limit of 64 MiB" in done.stderr
    assert "%" in done.stdout and "the call" not in done.stdout


def test_pull_copies_each_sampled_file_once(daemon, whole, folder):
    program = Path(shutil.copy(whole, folder))
    session = daemon.record("-e", "cpu-clock", "--", program).session["id"]

    def pull(name):
        results = daemon.json("pull", session, "--binaries", folder / name)["binaries"]
        return {row["path"]: row for row in results}

    copy = Path(f"{folder}/cache{program}")
    assert {row["state"] for row in pull("cache").values()} == {"copied"}
    assert copy.read_bytes() == whole.read_bytes()
    objcopy(whole, program, "-R", ".note.gnu.build-id")
    assert {row["state"] for row in pull("cache").values()} == {"present"}
    assert "another build id" in pull("second")[str(program)]["message"]
    assert list(Path(f"{folder}/second{folder}").iterdir()) == []
    assert "inlined_leaf" in daemon.run("report", session, "--symfs", folder / "cache").stdout
    assert "needs a folder" in daemon.run("pull", session, "--binaries", program, status=1).stderr


def test_a_path_from_a_device_never_leads_outside_the_folder(daemon, busy, whole, folder):
    for name in ("up", "linked"):
        shutil.copy(whole, folder / name)
    (folder / "secret").write_text("not a program")
    (folder / "outside").mkdir()
    (folder / "a/cache").mkdir(parents=True)
    (folder / "a/cache/proc").symlink_to(folder / "outside")
    paths = {f"/../..{folder}/up": "leads outside", f"/proc/self/root{folder}/linked": "is a link",
             f"{folder}/secret": "not an ELF", "/dev/zero": "not a regular file"}
    session = daemon.record("-p", busy, "--duration", "0.1").session["id"]
    stream = Stream().add([Frame("f", path) for path in paths])
    stored = next(daemon.folder.rglob(f"recordings/{session}.perfd"))
    size = stored.stat().st_size
    written = write_recording(stored, stream).read_bytes()
    stored.write_bytes(written.ljust(size, b"\0"))

    results = daemon.json("pull", session, "--binaries", folder / "a/cache")["binaries"]
    assert [(row["state"], paths[row["path"]] in row["message"]) for row in results] == [("failed", True)] * 4
    assert [path for name in ("a", "outside") for path in (folder / name).rglob("*") if path.is_file()] == []
