"""Java in the recorder, on Debian's build of ART: are methods named, and never wrongly?"""
import platform
import re
from collections import Counter

import pytest

from support.daemon import Daemon
from support.dex import last_instructions, write_dex
from support.paths import PERFD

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


def test_interpreted_and_compiled_methods_are_named_in_whole_stacks(daemon, app, vdex):
    file, places = vdex
    recording = daemon.record(*CLOCK, "--", app, "steady", *file, places["app.Main$1.run"],
                              places["app.Feed.work2"])
    found = callers_of_work(recording)
    expected = {("work_0", ("android.os.Zygote.early0",), True): 0.25,
                ("work_1", ("app.Main$1.run", "app.Packed.outer1", "app.Packed.inner1"), True): 0.25,
                ("work_2", ("app.Feed.work2",), True): 0.5}
    total = sum(found.values())
    assert sum(found[key] for key in expected) >= 0.95 * total, found
    assert all(abs(found[key] / total - share) < 0.15 for key, share in expected.items()), found

    def libraries(name, *flags):
        rows = recording.report("--function", "work_2", *flags)["stacks"]["functions"]
        return sorted(row["library"].rsplit("/")[-1] for row in rows if re.match(name, row["name"]))

    # One row, in the library of its most sampled form. Its two forms take equal time.
    assert libraries("app.Feed.work2") in (["base.vdex"], ["[JIT cache]"])
    assert libraries("app.Feed.work2", "--show-art-frames") == ["[JIT cache]", "base.vdex"]
    assert libraries("libart") == [] and libraries("libart", "--show-art-frames") == ["libart.so.0"]


def test_a_thread_that_waits_in_java_has_its_methods(daemon, spawn, app, vdex):
    file, places = vdex
    pid = spawn(app, "sleep", *file, places["app.Main$1.run"], ready=True).pid
    recording = daemon.record("-p", pid, "--sources", "offcpu", "--duration", "0.5")
    for method in ("app.Sleeper.forGood0", "app.Sleeper.byTurns1"):
        assert recording.share("app.Main$1.run", method, within=method) >= 0.9


def test_memory_that_may_not_be_read_costs_only_the_names_of_methods(folder, app, vdex):
    file, places = vdex
    # The program has more capabilities than the recorder, which then needs CAP_SYS_PTRACE to look into it.
    with Daemon(folder, command=["setpriv", "--bounding-set=-sys_ptrace", PERFD]) as daemon:
        recording = daemon.record(*CLOCK, "--", app, "steady", *file, *[places["app.Main$1.run"]] * 2)
        found, report = callers_of_work(recording), recording.report()
    assert {work for work, _, _ in found} == {"work_0", "work_1", "work_2"}
    assert not any(methods for _, methods, _ in found)
    problems = " ".join(report["quality"]["problems"])
    assert "cannot read the memory of process" in problems and "-funwind-tables" not in problems


def assert_never_stale(found):
    """Over four fifths of the time is in code that lasts long enough to be named."""
    named = {key: count for key, count in found.items() if key[1]}
    assert [key for key in named if key[1][-1][-1] != key[0][-1] or len(key[1]) > 1 or not key[2]] == []
    assert len(named) >= 2 and sum(named.values()) >= 0.6 * sum(found.values()), found


def test_code_that_is_freed_never_lends_its_name_to_what_follows(daemon, app):
    assert_never_stale(callers_of_work(daemon.record(*CLOCK, "--", app, "churn")))


def test_a_dex_file_that_is_closed_never_lends_its_names_to_what_follows(daemon, app, folder):
    arguments = []
    for number in range(2):
        dex = write_dex(folder / f"{number}.dex", {"app.Plugin": [f"run{number}"]})
        arguments += [dex, *last_instructions(dex).values()]
    assert_never_stale(callers_of_work(daemon.record(*CLOCK, "--", app, "reload", *arguments)))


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
    recording = daemon.record(*CLOCK, "--", app, "steady", *file, *[places["app.Main$1.run"]] * 2)
    found = callers_of_work(recording)
    compiled = sum(count for (work, _, _), count in found.items() if work == "work_1")
    assert found["work_1", ("app.Packed.outer1", "app.Packed.inner1"), True] >= 0.9 * compiled > 0
    assert not any("app.Main$1.run" in methods for _, methods, _ in found)
    assert "base.vdex is a malformed dex file" in str(recording.report())
