"""Code from unusual places: addresses that a perf map gives out again, forks, and files without a name."""
from collections import Counter
from pathlib import Path

import pytest

from support import linux_perf
from support.android_files import LIBRARY_FLAGS
from support.daemon import Daemon
from support.paths import PERFD
from support.perfctl import report


@pytest.fixture
def program(build):
    return build("generated.c", "-D_GNU_SOURCE", "-fno-omit-frame-pointer")


@pytest.fixture
def shares():
    """Of the samples in generated code, by name, with "" for none. The maps are deleted afterwards."""
    pids = set()

    def of(found):
        pids.update(thread["pid"] for thread in found["stacks"]["threads"])
        samples = Counter()
        for row in found["stacks"]["functions"]:
            if row["library"].startswith("/tmp/perf-") and row["library"].endswith(".map"):
                Path(row["library"]).unlink(missing_ok=True)
                samples["" if "+0x" in row["name"] else row["name"]] += row["self"]
        assert samples.total() > 0.7 * found["stacks"]["samples"]
        return Counter({name: count / samples.total() for name, count in samples.items()})

    yield of
    for pid in pids:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def assert_near(found, expected):
    """Only the samples of the moment at which a line was written may be in doubt."""
    assert {name for name in found if " or " not in name} <= set(expected)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.12)


@pytest.mark.parametrize("steps, expected", [
    ("add=a run=0.3 add=b run=0.1", {"a": 0.75, "b": 0.25}),
    ("add=a run=0.2 add=b run=0.1 add=a run=0.1", {"a": 0.75, "b": 0.25}),
    ("memory=memfd add=a run=0.1", {"a": 1}),
    ("run=0.1 run=0.2 add=a", {"a": 1}),
    ("add=a run=0.1 write=a run=0.1", {"a": 1}),
    # Each of these writes what is there by then, so nothing tells when `a` went.
    ("write=a run=0.3 write=b run=0.1", {"a or b": 0.75, "b": 0.25}),
    ("write=a run=0.3 swap=b run=0.1", {"a or b": 0.75, "b": 0.25}),
    ("run=0.2 add=a run=0.2 add=b", {"a": 0.5, "a or b": 0.5}),
    ("add=a fork run=0.1", {"a": 1}),
    ("add=a fork fork run=0.1", {"a": 1}),
    ("add=a fork run=0.3 add=b run=0.1", {"a": 0.75, "b": 0.25}),
    ("add=a fork add=b run=0.1 exit run=0.3", {"a": 0.75, "b": 0.25}),
    ("add=a fork run=0.3 exit add=b run=0.1", {"a": 0.75, "b": 0.25}),
    ("fork run=0.1 exit add=a", {"a": 1}),
])
def test_a_sample_gets_the_name_of_its_own_time_or_all_that_it_may_have(daemon, program, shares, steps,
                                                                        expected):
    assert_near(shares(daemon.record("--", program, *steps.split()).report()), expected)


def test_code_in_shared_memory_is_generated_code(daemon, program, shares, folder):
    memory = Path("/dev/shm", folder.name)
    recording = daemon.record("--", program, f"memory={memory}", "add=a", "run=0.1")
    memory.unlink()
    assert_near(shares(recording.report()), {"a": 1})


def test_a_child_from_before_the_recording_has_its_parents_names(daemon, program, shares, spawn):
    parent = spawn(program, "add=a", "fork", "pause", "run=0.2", ready=True)
    session = daemon.begin("-p", Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().strip())
    parent.stdin.write("\n")
    assert_near(shares(daemon.finish(session).report()), {"a": 1})


@pytest.mark.parametrize("steps, name", [("add=a run=0.05 add=b run=0.05", "a or b"),
                                         ("add=a fork fork run=0.1", "a"),
                                         ("add=a fork add=b run=0.1", "a or b")])
def test_a_perf_data_has_no_times_for_its_map_so_all_names_are_given(tmp_path, program, shares, steps, name):
    path = linux_perf.record(tmp_path / "perf.data", "-e cpu-clock:u", program, *steps.split())
    assert shares(report(path)) == {name: 1}


@pytest.mark.parametrize("place", ["memfd", "/tmp", "/dev/shm"])
def test_a_program_or_a_library_without_a_name_is_no_generated_code(daemon, build, place):
    nameless = build("nameless.c", "-D_GNU_SOURCE")
    recording = daemon.record("--", nameless, "run", place, build("split.c"), 0.2)
    assert recording.share("_start", "main", "one_round", "sixty", within="sixty") == 1
    library = build("packed_library.c", *LIBRARY_FLAGS, "-DWORK=work")
    recording = daemon.record("--", nameless, "load", place, library, "library_main")
    assert recording.share("_start", "main", "library_main", "work", within="work") == 1


def test_a_library_in_a_memfd_is_read_without_the_right_to_open_mappings(folder, build):
    library = build("packed_library.c", *LIBRARY_FLAGS, "-DWORK=work")
    without_it = ["setpriv", "--bounding-set=-checkpoint_restore,-sys_admin", PERFD]
    with Daemon(folder, command=without_it) as daemon:
        recording = daemon.record("--", build("nameless.c", "-D_GNU_SOURCE"), "load", "memfd", library,
                                  "library_main")
        assert next(iter(recording.selves())) == "work"


def test_samples_in_doubt_count_against_a_filter_that_may_want_them(daemon, program, shares):
    recording = daemon.record("--", program, "write=a", "run=0.1", "write=b", "run=0.1")
    shares(recording.report())
    assert not recording.report("--function", "b")["quality"]["trusted"]
