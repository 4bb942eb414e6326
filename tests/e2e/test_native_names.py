"""Native code as Android ships it: inside APKs, stripped to MiniDebugInfo, and damaged."""
import lzma
import random
import re
import shutil
import subprocess

import pytest

from support.android_files import LIBRARY_FLAGS, strip_to_mini_debug_info, write_apk
from support.perfctl import perfctl, report
from support.recordings import Frame, Stream, write_recording

CLOCK = ("-e", "cpu-clock:u", "-F", 4000)
ONLY_DEBUG_FRAME = ("-g", "-fno-asynchronous-unwind-tables")


@pytest.fixture
def library(build):
    return lambda work, *flags: build("packed_library.c", *LIBRARY_FLAGS, f"-DWORK={work}", *flags)


@pytest.fixture
def run_from(daemon, build):
    """Records libraries, each given as the library, the file that holds its copy, and the offset there."""
    def record(places, seconds=0.15):
        words = [word for place in places for word in place]
        recording = daemon.record(*CLOCK, "--", build("loader.c"), 0.02, seconds, *words)
        assert recording.session["state"] == "done"
        return recording
    return record


def assert_whole_and_named(recording, work, library):
    stacks = recording.report("--function", work)["stacks"]
    selves = {row["library"]: row["self"] for row in recording.report()["stacks"]["libraries"]}
    assert (stacks["functions"][0]["name"], stacks["functions"][0]["library"]) == (work, str(library))
    assert stacks["stack_ends"]["whole"] >= 0.95 * selves[str(library)] > 20
    assert recording.share("_start", "main", "library_main", "library_middle", work, within=work) >= 0.95


def sections_of(path):
    return subprocess.check_output(["readelf", "-SW", path], text=True).split()


@pytest.mark.parametrize("alignment, linker", [(4096, "bfd"), (16384, "lld")])
def test_libraries_are_unwound_and_named_inside_their_apks(folder, library, run_from, alignment, linker):
    flags = (f"-fuse-ld={linker}", f"-Wl,-z,max-page-size={alignment}")
    apks = {"base.apk": {"lib/x86_64/libfirst.so": "first", "lib/x86_64/libsecond.so": "second"},
            "split_config.x86_64.apk": {"lib/x86_64/libfirst.so": "split", "assets/plugin.bin": "asset"}}
    places = []
    for apk, works in apks.items():
        entries = {name: library(work, *flags) for name, work in works.items()}
        offsets = write_apk(folder / apk, entries, alignment)
        assert [offset % alignment for offset in offsets] == [0, 0]
        places += [(path, folder / apk, offset) for path, offset in zip(entries.values(), offsets)]

    recording = run_from(places)
    for apk, works in apks.items():
        for name, work in works.items():
            assert_whole_and_named(recording, work, f"{folder}/{apk}!/{name}")
    assert "base.apk!/lib/x86_64/libsecond.so" in perfctl("report", recording.path, "--by", "library").stdout


def test_a_library_in_another_kind_of_file_is_named_after_its_offset(folder, library, run_from):
    first, second = library("first"), library("second")
    content = bytes(0x3000) + first.read_bytes().ljust(0x10000, b"\0") + second.read_bytes()
    (folder / "bundle").write_bytes(content)
    recording = run_from([(first, folder / "bundle", 0x3000), (second, folder / "bundle", 0x13000)])
    assert_whole_and_named(recording, "first", f"{folder}/bundle!/0x3000")
    assert_whole_and_named(recording, "second", f"{folder}/bundle!/0x13000")


def test_mini_debug_info_alone_gives_names_and_unwind_tables(folder, library, run_from):
    compiled = strip_to_mini_debug_info(library("method", *ONLY_DEBUG_FRAME), folder / "base.odex")
    assert not {".symtab", ".debug_frame", ".eh_frame_hdr"} & set(sections_of(compiled))
    packed = strip_to_mini_debug_info(library("packed", *ONLY_DEBUG_FRAME), folder / "libpacked.so")
    [offset] = write_apk(folder / "base.apk", {"lib/libpacked.so": packed})

    recording = run_from([(compiled, compiled, 0), (packed, folder / "base.apk", offset)])
    assert_whole_and_named(recording, "method", compiled)
    assert_whole_and_named(recording, "packed", f"{folder}/base.apk!/lib/libpacked.so")


def flip_middle(data):
    middle = len(data) // 2
    return data[:middle] + bytes([data[middle] ^ 0x55]) + data[middle + 1:]


def test_a_damaged_archive_or_a_bomb_costs_only_that_file_its_names(folder, library, run_from):
    bomb = lzma.compress(bytes(32 << 20), preset=0)
    packers = {"is cut short": lambda mini: lzma.compress(mini)[:-40],
               "is not valid xz data": lambda mini: flip_middle(lzma.compress(mini)),
               "holds no valid ELF file": lambda mini: lzma.compress(b"text" * 100),
               "unpacks to more than is allowed": lambda mini: bomb}
    lost, places, expected = library("lost"), [], []
    for number, (cause, pack) in enumerate(packers.items()):
        path = strip_to_mini_debug_info(lost, folder / f"lib{number}.so", pack)
        places.append((path, path, 0))
        expected.append(f"{path} is a malformed ELF file: its .gnu_debugdata {cause}")

    [offset] = write_apk(folder / "whole.apk", {"lib/liblost.so": lost})
    whole = (folder / "whole.apk").read_bytes()
    header = whole.rindex(b"PK\3\4")
    for name, content, cause in [("cut.apk", whole[:-60], "its directory cannot be read"),
                                 ("header.apk", whole[:header] + b"junk" + whole[header + 4:],
                                  "no stored entry holds offset")]:
        (folder / name).write_bytes(content)
        places.append((lost, folder / name, offset))
        expected.append(f"{folder / name} is a malformed zip file: {cause}")

    recording = run_from([*places, (library("kept"), library("kept"), 0)], 0.08)
    found = recording.report()
    assert [[sentence in problem for problem in found["quality"]["problems"]].count(True)
            for sentence in expected] == [1] * len(expected)
    assert "lost" not in recording.selves()
    assert_whole_and_named(recording, "kept", library("kept"))
    # Their own .eh_frame still unwinds the libraries.
    assert recording.share("main", "library_main") >= 0.5


def test_random_damage_to_libraries_and_apks_spares_the_session(folder, library, run_from):
    source = library("work", "-g", "-fuse-ld=lld")
    original = strip_to_mini_debug_info(source, folder / "libwork.so")
    [in_apk] = write_apk(folder / "base.apk", {"lib/libwork.so": original})
    segments = subprocess.check_output(["readelf", "-lW", original], text=True)
    text = re.search(r"LOAD +(\S+) \S+ \S+ (\S+) \S+ R E", segments)
    start, size = int(text[1], 16), int(text[2], 16)

    generator, places = random.Random(5), []
    for number in range(150):
        whole, offset = (original, 0) if number % 2 else (folder / "base.apk", in_apk)
        content, code = bytearray(whole.read_bytes()), range(offset + start, offset + start + size)
        for _ in range(generator.choice([1, 5, 40])):
            # Most of what is parsed is in the headers, at both ends.
            at = generator.choice([offset + generator.randrange(start), -1 - generator.randrange(1200)])
            content[at] = generator.choice([0, 0xff, generator.randrange(256)])
        if number % 5 == 0:
            del content[generator.randrange(code.stop, len(content)):]
        (folder / f"damaged{number}").write_bytes(content)
        places.append((original, folder / f"damaged{number}", offset))

    recording = run_from(places + [(library("kept"), library("kept"), 0)] * 40, 0.003)
    libraries = [row["library"] for row in recording.report()["stacks"]["libraries"]]
    assert len([name for name in libraries if "damaged" in name]) > 40
    assert_whole_and_named(recording, "kept", library("kept"))


def test_a_stripped_library_is_reported_with_its_share_and_a_remedy(folder, library, run_from):
    stripped = shutil.copy(library("work"), folder / "libstripped.so")
    subprocess.run(["strip", stripped], check=True)
    stacks = run_from([(stripped, stripped, 0)]).report()["stacks"]
    row = stacks["unnamed_code"][0]
    assert (row["library"], row["cause"]) == (str(stripped), "stripped")
    assert row["self"] >= 0.6 * stacks["samples"] and "--symbols" in row["remedy"]
    assert row["build_id"] in subprocess.check_output(["readelf", "-n", stripped], text=True).split()


def test_a_file_that_kept_some_symbols_is_not_said_to_have_lost_them_all(folder, library, run_from):
    subprocess.run(["strip", "-x", library("work"), "-o", folder / "libpart.so"], check=True)
    row = run_from([(folder / "libpart.so", folder / "libpart.so", 0)]).report()["stacks"]["unnamed_code"][0]
    assert "symbol table leaves this code out" in row["why"]


def test_each_file_with_unnamed_code_gets_its_own_cause(tmp_path):
    stream = Stream().add("main", 340)
    for samples, frame in [(250, Frame("", "/data/app/x/oat/arm64/base.odex")),
                           (200, Frame("", "/lib/x\x1b.so", problem="/lib/x\x1b.so is not an ELF file")),
                           (100, Frame("", "[vdso]")), (9, Frame("", "/lib/rare.so"))]:
        stream.add(["main", frame], samples)
    stream.add(["main", Frame("", "/lib/caller.so"), "memcpy"], 101)
    path = write_recording(tmp_path / "unnamed.perfd", stream)

    assert [(row["cause"], row["self"], row["total"]) for row in report(path)["stacks"]["unnamed_code"]] == [
        ("no_method_names", 250, 250), ("unreadable", 200, 200), ("kernel_provided", 100, 100),
        ("stripped", 9, 9), ("stripped", 0, 101)]
    section = perfctl("report", path).stdout.split("\nUnnamed code: ")[1].split("\n\n")[0]
    assert section.startswith("55.9% of the samples\n  base.odex: 25.0% self, 25.0% total\n")
    for words in ["dex2oat-minidebuginfo", "/lib/x\\x1b.so is not an ELF file",
                  "caller.so: 0.0% self, 10.1% total", "--build-id"]:
        assert words in section
    assert "rare.so" not in section
    assert "(3 more; --limit 0" in perfctl("report", path, "--limit", "1").stdout.split("Unnamed code: ")[1]
