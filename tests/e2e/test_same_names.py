"""Functions that have one name: which are told apart, and which stay one."""
import json
import subprocess

import pytest

from support import linux_perf
from support.daemon import Daemon
from support.paths import WORKLOADS
from support.perfctl import counts, perfctl, report

STEP = '#include "shared.h"\n{kind} void step({parameter}) {{ SPIN({steps}) }} {end}\n' \
       "void {caller}(void) {{ step({argument}); common(); KEEP_FRAME(); }}\n"
MAIN = '#include "work.h"\nvoid first(void), second(void);\n' \
       "int main(void) { SPIN(PADDING) FOR_CPU_SECONDS(0.25) { first(); second(); } }\n"
SHARED = '#include "work.h"\nstatic FUNCTION void common(void) { SPIN(100000) }\n'


def compile_program(folder, *flags, files=("a.c", "b.c"), kinds=("static FUNCTION",) * 2, parameter="void",
                    argument=""):
    """`step` takes three times as long in the first file as in the second."""
    main = folder / f"main.{files[0].split('.')[-1]}"
    for name, kind, caller, steps in zip(files, kinds, ("first", "second"), (300_000, 100_000)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(STEP.format(kind=kind, parameter=parameter, steps=steps, caller=caller,
                                               argument=argument, end="}" * kind.count("{")))
    main.write_text(MAIN)
    (folder / "shared.h").write_text(SHARED)
    subprocess.run(["gcc", "-O2", "-g", "-DPADDING=0", "-w", f"-I{WORKLOADS}", "-I.", *flags, main, *files,
                    "-o", "app"], cwd=folder, check=True)
    return folder / "app"


def rows_named(word, functions):
    return [row for row in functions if word in row["name"] and row["library"].endswith(("/app", "/bare"))]


def steps_of(found):
    """The names, which must have the larger share first."""
    first, second = rows_named("step", found["stacks"]["functions"])
    assert first["self"] / (first["self"] + second["self"]) == pytest.approx(0.75, abs=0.15)
    return first["name"], second["name"]


def record(daemon, program):
    return daemon.record("-F", 3001, "--", program).path


@pytest.mark.parametrize("flags, options, names", [
    (["-fuse-ld=lld"], {}, ("step [a.c]", "step [b.c]")),
    ([], {"files": ("x/a.c", "y/a.c")}, ("step [a.c#1]", "step [a.c#2]")),
    ([], {"kinds": ("FUNCTION", "static FUNCTION")}, ("step", "step [b.c]")),
    ([], {"kinds": ("static __attribute__((noinline))",) * 2, "parameter": "int unused", "argument": "1"},
     ("step [a.c]", "step [b.c]")),
    ([], {"files": ("a.cpp", "b.cpp"), "kinds": ("static FUNCTION", "FUNCTION")},
     ("step() [a.cpp]", "step()")),
    ([], {"files": ("a.cpp", "b.cpp"), "kinds": ("namespace { FUNCTION",) * 2},
     ("(anonymous namespace)::step() [a.cpp]", "(anonymous namespace)::step() [b.cpp]")),
], ids=["static", "one file name", "beside a global", "only clones", "C++", "anonymous namespace"])
def test_functions_of_two_files_are_two_rows(daemon, folder, flags, options, names):
    assert steps_of(report(record(daemon, compile_program(folder, *flags, **options)))) == names


def test_functions_that_lto_renamed_are_two_rows(daemon, folder):
    found = report(record(daemon, compile_program(folder, "-flto")))
    assert set(steps_of(found)) == {"step [#1]", "step [#2]"}


def test_functions_that_were_only_inlined_are_two_rows_and_a_headers_is_one(daemon, folder):
    program = compile_program(folder, kinds=("static inline",) * 2)
    found = report(record(daemon, program), "--symbols", program)
    assert steps_of(found) == ("step [a.c]", "step [b.c]")
    assert list(counts(rows_named("common", found["stacks"]["functions"]))) == ["common"]


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """The program, and recordings of two builds whose addresses differ."""
    folder = tmp_path_factory.mktemp("app")
    with Daemon(folder) as daemon:
        paths = [record(daemon, compile_program(folder, *flags)).rename(folder / f"{len(flags)}.perfd")
                 for flags in (["-no-pie", "-DPADDING=9"], [])]
    return folder / "app", *paths


def test_every_command_tells_them_apart_and_a_bare_name_selects_both(builds):
    _, _, path = builds
    functions = counts(report(path)["stacks"]["functions"])
    a, b = functions["step [a.c]"][1], functions["step [b.c]"][1]
    assert report(path, "--function", "step")["stacks"]["samples"] == a + b
    assert report(path, "--function", "step [b.c]")["stacks"]["samples"] == b
    callers = report(path, "--callers", "step [b.c]")["stacks"]["callers"]
    assert list(counts(callers["functions"])) == ["second"]
    assert ";main;first;step [a.c] " in perfctl("export", path).stdout
    lines = json.loads(perfctl("annotate", path, "step", "--json").stdout)["lines"]
    assert {(line["function"], line["file"][-3:]) for line in lines} == {("step [a.c]", "a.c"),
                                                                         ("step [b.c]", "b.c")}


def test_they_are_matched_between_builds(builds):
    _, before, after = builds
    assert steps_of(report(before, after)) == ("step [a.c]", "step [b.c]")
    rows = json.loads(perfctl("diff", before, after, "--json").stdout)["functions"]
    assert {row["name"] for row in rows_named("step", rows) if row["before"] and row["after"]} == {
        "step [a.c]", "step [b.c]"}


def test_the_host_tells_them_apart_as_the_device_does(daemon, folder, builds):
    program = builds[0]
    subprocess.run(["strip", program, "-o", folder / "bare"], check=True)
    assert steps_of(report(record(daemon, folder / "bare"), "--symbols", program)) == steps_of(
        report(linux_perf.record(folder / "perf.data", "-e cpu-clock:u", program))) == (
        "step [a.c]", "step [b.c]")
