"""Java on the real ART that `make art` builds: are its methods named, in whole stacks, and never wrongly?"""
import hashlib
import json
import platform
import re
import shutil
import subprocess
from collections import Counter

import pytest

from support.art import JAVA, PROGRAMS, java, write_churn
from support.daemon import Daemon
from support.dex import marker
from support.paths import PERFD
from support.perfctl import perfctl

CLOCK = ("-e", "cpu-clock", "-F", 2000)
PARTS = ("app.Split.large", "app.Split.medium", "app.Split.small")
SMALL_CACHE = ("-Xjitinitialsize:32K", "-Xjitmaxsize:64K", "-Xjitthreshold:1000")

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="ART's JIT is built only for x86-64")


def record_with_output(daemon, folder, command):
    """The shell becomes the program, whose output and log go to a file."""
    output = folder / "output"
    recording = daemon.record(*CLOCK, "--", "sh", "-c", 'exec "$@" >"$0" 2>&1', output, *command)
    return recording, output.read_text()


def record_running(daemon, process, samples):
    session = daemon.begin(*CLOCK, "-p", process.pid)
    daemon.await_samples(session, more_than=samples)
    daemon.run("stop", session)
    return daemon.finish(session)


def whole_share(report):
    stacks = report["stacks"]
    return (stacks["stack_ends"]["whole"] + stacks["stack_ends"]["joined"]) / stacks["samples"]


def row_of(report, name):
    return next(row for row in report["stacks"]["functions"] if row["name"] == name)


def main_form(report, name):
    row = row_of(report, name)
    if "forms" in row:
        return max(row["forms"], key=lambda form: form["self"])["form"]
    return "jit" if row["library"] == "[JIT cache]" else "interpreted"


def inlining_notes(report):
    return [note for note in report["quality"]["notes"] if "inlined" in note]


def test_an_ordinary_program_runs_from_anywhere(folder):
    source = shutil.copy(PROGRAMS / "Ordinary.java", folder / "with a space.java")
    result = subprocess.run([JAVA, source.name, "one two", "-x"], cwd=folder, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (3, "")
    assert result.stdout.splitlines() == ["one two|-x", "1,234,567 1.41 É", "a#b# 1,234.6", str(10**20 + 1),
                                          "[a, bb, ccc]", "194 1.5 true", "[]",
                                          f"{hashlib.md5().hexdigest()} 4"]


@pytest.mark.parametrize("option, form", [("-Xint", "interpreted"), ("-Xusejit:true", "jit"),
                                          ("--debuggable", "jit")])
def test_a_known_split_is_found_in_whole_stacks(daemon, folder, option, form):
    command = java(PROGRAMS / "Split.java", 3, options=[option])
    recording, output = record_with_output(daemon, folder, command)
    report = recording.report()
    real = [int(word) for word in output.split()]
    found = [row_of(report, part)["total"] for part in PARTS]
    assert [n / sum(found) for n in found] == pytest.approx([n / sum(real) for n in real], abs=0.03)
    assert whole_share(report) >= 0.99
    assert main_form(report, "app.Split.spin") == form
    # This ART's stack is executable, so a rare false caller on it, out of a stub, passes for the JIT's code.
    assert any(not note.startswith("<0.1%") for note in inlining_notes(report)) == (form == "jit")

    # The JIT inlines the three parts, and each is still between its caller and its callee.
    chains = Counter()
    for stack in recording.stacks("--function", "app.Split.spin"):
        chains[tuple(frame for frame in stack["frames"] if frame.startswith("app."))] += stack["samples"]
    right = sum(chains["app.Split.main", "app.Split.run", part, "app.Split.spin"] for part in PARTS)
    assert right >= 0.99 * sum(chains.values()), chains


def test_code_that_was_compiled_before_the_recording_is_named(daemon, spawn):
    recording = record_running(daemon, spawn(*java(PROGRAMS / "Split.java", 0), ready=True), samples=1000)
    assert recording.share("_start", "app.Split.main", "app.Split.run", "app.Split.spin") >= 0.9
    assert whole_share(recording.report()) >= 0.99

    def libraries(*flags):
        rows = recording.report("--function", "app.Split.spin", *flags)["stacks"]["functions"]
        return {row["library"].rsplit("/")[-1] for row in rows if "ArtMethod::Invoke" in row["name"]}

    assert libraries() == set() and libraries("--show-art-frames") == {"libart.so.0"}


def test_the_class_library_is_named_in_whole_stacks(daemon, spawn):
    report = record_running(daemon, spawn(*java(PROGRAMS / "Wide.java"), ready=True), samples=4000).report()
    assert whole_share(report) >= 0.99
    assert sum(row["name"].startswith("java.") for row in report["stacks"]["functions"]) > 300
    unnamed = [row["total"] for row in report["stacks"]["unnamed_code"] if ".so" not in row["library"]]
    assert sum(unnamed) <= 0.01 * report["stacks"]["samples"]


def test_a_callee_that_inlining_hides_is_named_in_the_verdict(daemon):
    report = daemon.record(*CLOCK, "--", *java(PROGRAMS / "Inlined.java")).report()
    hottest = report["stacks"]["functions"][0]["name"]
    assert hottest in ("Inlined.main", "Inlined.batch", "Inlined.caller")
    [note] = inlining_notes(report)
    assert re.search(rf"as {hottest} \(.*%\) includes .*Inlined.tiny", note)

    # The note's remedy works.
    report = daemon.record(*CLOCK, "--", *java(PROGRAMS / "Inlined.java", options=["--debuggable"])).report()
    assert report["stacks"]["functions"][0]["name"] == "Inlined.tiny"
    assert "includes Inlined" not in inlining_notes(report)[0]


def test_code_that_is_collected_never_lends_its_name_to_what_follows(daemon, folder):
    source = write_churn(folder / "Churn.java", pairs=200)
    command = java(source, 500, options=[*SMALL_CACHE, "-XX:DumpJITInfoOnShutdown"])
    recording, log = record_with_output(daemon, folder, ["env", "ANDROID_LOG_TAGS=*:i", *command])
    assert int(re.search(r"code cache collections: (\d+)", log)[1]) >= 3

    named, wrong, when_cut = 0, [], r"(call )?outer(\d+)( inner\2)?|inner\d+|call"
    for stack in recording.stacks():
        methods = " ".join(frame[len("Churn."):] for frame in stack["frames"] if frame.startswith("Churn."))
        # A stack is cut at code without a name, so it may lack its callers.
        if not methods or any(frame.startswith("[JIT cache]") for frame in stack["frames"]):
            continue
        if re.fullmatch(r"main( call( outer(\d+)( inner\3)?)?)?", methods):
            named += stack["samples"]
        elif stack["frames"][0] != "[truncated]" or not re.fullmatch(when_cut, methods):
            wrong.append(stack)
    assert wrong == []
    assert named >= 0.9 * recording.report("--thread", "main")["stacks"]["samples"]


def test_a_thread_that_waits_in_java_has_its_methods(daemon, spawn):
    pid = spawn(*java(PROGRAMS / "Sleeper.java"), ready=True).pid
    recording = daemon.record("-p", pid, "--sources", "offcpu", "--duration", "0.5")
    for caller, method in (("java.lang.Thread.run", "Sleeper.forGood"), ("Sleeper.main", "Sleeper.byTurns")):
        assert recording.share(caller, method, "java.lang.Thread.sleep", within=method) >= 0.9


def test_memory_that_may_not_be_read_costs_the_names_of_methods(folder):
    # The program has more capabilities than the recorder, which then needs CAP_SYS_PTRACE to look into it.
    with Daemon(folder, command=["setpriv", "--bounding-set=-sys_ptrace", PERFD]) as daemon:
        report = daemon.record(*CLOCK, "--", *java(PROGRAMS / "Split.java", 0.5)).report()
    names = [row["name"] for row in report["stacks"]["functions"]]
    assert "JNI_CreateJavaVM" in names and not any(name.startswith("app.") for name in names)
    problems = " ".join(report["quality"]["problems"])
    assert "cannot read the memory of process" in problems and "-funwind-tables" not in problems


def test_a_project_restores_the_names_of_the_build_that_ran(daemon, folder, monkeypatch):
    """The compiler keeps a constant among the strings, where R8 puts its marker."""
    source = folder / "Split.java"
    constant = f"static String marker = {json.dumps(marker('5b46fdc'))};"
    source.write_text((PROGRAMS / source.name).read_text().replace("spin(", "a(")
                      .replace("static int state", constant + " static int state"))
    recording, _ = record_with_output(daemon, folder, java(source, 0.5))
    for variant, map_id in ("beta", "17647d6"), ("release", "5b46fdc"):
        mapping = folder / f"app/build/outputs/mapping/{variant}/mapping.txt"
        mapping.parent.mkdir(parents=True)
        mapping.write_text(f"# pg_map_id: {map_id}\n{variant}.Feed -> app.Split:\n    void spin(int) -> a\n")
    (folder / "settings.gradle").touch()
    monkeypatch.chdir(folder)
    report = json.loads(perfctl("report", recording.path, "--json").stdout)
    assert main_form(report, "release.Feed.spin") == "jit"
    assert not [row for row in report["stacks"]["functions"] if row["name"].startswith(("app.", "beta."))]
