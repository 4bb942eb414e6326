"""Fibers, Go and 32-bit x86: whole stacks count as whole, and have no caller that is false."""
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.paths import WORKLOADS

BOOST = ("-Wl,--no-as-needed", "-l:libboost_context.so.1.74.0")


@pytest.mark.parametrize("flags, arguments", [((), ()), (("-static",), ()), (("-m32",), ()),
                                              (BOOST, ("boost",))])
def test_a_fibers_stack_is_whole(daemon, build, flags, arguments):
    recording = daemon.record("--", build("fibers.c", *flags), *arguments)
    stacks = recording.report("--function", "in_fiber")["stacks"]
    assert stacks["stack_ends"]["whole"] >= 0.98 * stacks["samples"] > 50
    assert "main" not in [row["name"] for row in stacks["functions"]]


@pytest.mark.parametrize("flags, ending", [
    (("-fno-omit-frame-pointer",), "whole"), ((), "whole"),
    (("-fno-omit-frame-pointer", "-fno-asynchronous-unwind-tables", "-O0"), "inferred")])
def test_32_bit_x86_is_unwound(daemon, build, flags, ending):
    recording = daemon.record("--", build("split.c", "-m32", *flags), 0.3)
    assert recording.share("_start", "main", "one_round", "sixty", within="sixty") == 1
    stacks = recording.report("--function", "sixty")["stacks"]
    assert stacks["stack_ends"][ending] == stacks["samples"]


@pytest.fixture(scope="module")
def go_program():
    with tempfile.TemporaryDirectory(prefix="perfd-go-") as root:
        subprocess.run(["go", "build", "-buildvcs=false", "-o", f"{root}/switches"], cwd=WORKLOADS / "go",
                       env={**os.environ, "GOCACHE": f"{root}/cache", "GOPATH": root}, check=True)
        yield Path(root, "switches")


@pytest.mark.parametrize("scene, leaf, least", [("readClock", "time.now", 0.95), ("callC", "plain_c", 0.95),
                                                ("callOtherC", "c_without_frame_pointer", 0.7)])
def test_go_code_on_the_systems_stack_has_its_goroutines_callers(daemon, go_program, scene, leaf, least):
    recording = daemon.record("--", go_program, scene)
    assert recording.share("runtime.main", "main.main", f"main.{scene}", leaf, within=leaf) >= least


def test_gos_collector_has_no_false_caller(daemon, go_program):
    # The collector gets little of the time, and a sample in a signal's handler is rightly cut.
    recording = daemon.record("-F", 4000, "--", go_program, "allocate")
    stacks = recording.stacks("--function", "runtime.scanobject")
    assert not any("runtime.newproc" in frame for stack in stacks for frame in stack["frames"])
    assert recording.share("runtime.goexit.abi0", "runtime.systemstack.abi0",
                           within="runtime.scanobject") >= 0.95


def test_stripped_go_is_unwound_by_its_own_table(daemon, folder, go_program):
    subprocess.run(["strip", go_program, "-o", folder / "bare"], check=True)
    stacks = daemon.record("--", folder / "bare", "allocate").report()["stacks"]
    assert stacks["truncated"] <= 0.03 * stacks["samples"]
