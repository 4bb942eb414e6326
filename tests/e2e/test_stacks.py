"""Real programs with known answers: are the stacks whole, and the shares and the names right?"""
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from support.daemon import AS_NOBODY, Daemon
from support.paths import PERFD, WORKLOADS
from support.recordings import read_chunks

CLOCK = ("-e", "cpu-clock", "-F", 4000)


def assert_split(recording):
    # The kernel is left out: its interrupts do other programs' work too, however much there is of it.
    functions = recording.report()["stacks"]["functions"]
    selves = {row["name"]: row["self"] for row in functions if row["library"] != "[kernel]"}
    shares = {"sixty": 60, "thirty": 30, "ten": 10}
    total = sum(selves[name] for name in shares)
    assert total >= 0.98 * sum(selves.values()), selves
    for name, share in shares.items():
        assert abs(100 * selves[name] / total - share) <= 3, selves


@pytest.mark.parametrize("linker", ["bfd", "lld"])
@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-static"])
def test_a_known_split_is_found_with_whole_stacks(daemon, build, kind, optimisation, linker):
    program = build("split.c", kind, optimisation, f"-fuse-ld={linker}")
    recording = daemon.record(*CLOCK, "--", program, 1)
    assert_split(recording)
    assert recording.share("_start", "main") >= 0.99


@pytest.mark.parametrize("flags, has, lacks", [
    (("-static", "-Wl,--no-eh-frame-hdr"), ".eh_frame", ".eh_frame_hdr"),
    (("-g", "-fno-asynchronous-unwind-tables", "-gz"), ".debug_frame", ".no_such_section"),
])
def test_tables_without_an_index_are_used(daemon, build, flags, has, lacks):
    program = build("split.c", *flags)
    sections = subprocess.check_output(["readelf", "-SW", program], text=True).split()
    assert has in sections and lacks not in sections
    recording = daemon.record(*CLOCK, "--", program, 0.3)
    assert recording.share("main", "one_round", "sixty", within="sixty") == 1
    assert recording.report("--function", "sixty")["stacks"]["stack_ends"]["inferred"] == 0


def test_an_index_that_follows_its_table_is_used(daemon, build):
    program = build("split.c", "-fuse-ld=gold")
    sections = subprocess.check_output(["readelf", "-SW", program], text=True).split()
    assert sections.index(".eh_frame") < sections.index(".eh_frame_hdr")
    recording = daemon.record(*CLOCK, "--", program, 0.3)
    assert recording.share("_start", "main", "one_round", "sixty", within="sixty") == 1
    assert recording.report("--function", "sixty")["stacks"]["stack_ends"]["inferred"] == 0


@pytest.mark.parametrize("frames", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_stacks_that_differ_only_further_out_are_told_apart(daemon, build, frames):
    recording = daemon.record(*CLOCK, "--", build("scenes.c", frames), "two-callers")
    assert abs(recording.share("main", "left_caller", "shared_middle", within="shared_leaf") - 0.75) <= 0.04
    assert abs(recording.share("main", "right_caller", "shared_middle", within="shared_leaf") - 0.25) <= 0.04


def test_stacks_pass_through_signal_frames(daemon, build):
    recording = daemon.record(*CLOCK, "--", build("scenes.c"), "signals")
    assert recording.share("main", "interrupted_loop", "in_handler", within="in_handler") >= 0.9
    assert recording.share("main", "in_handler", within="in_handler") >= 0.99


def test_a_copy_that_ends_inside_a_signal_frame_is_too_small(daemon, build):
    recording = daemon.record(*CLOCK, "--stack-size", 768, "--", build("scenes.c"), "signals")
    stack_ends = recording.report("--function", "in_handler")["stacks"]["stack_ends"]
    assert stack_ends["copy_too_small"] + stack_ends["joined"] > 0 == stack_ends["other_stack"]


def test_a_handler_on_its_own_stack_is_cut_for_that_reason(daemon, build):
    recording = daemon.record("--", build("scenes.c"), "signals", "on their own stack")
    stacks = recording.report("--function", "in_handler")["stacks"]
    assert stacks["stack_ends"]["other_stack"] >= 0.9 * stacks["samples"]
    assert "main" not in [row["name"] for row in stacks["functions"]]


def test_forks_and_execs_are_not_taken_for_missing_tables(daemon):
    recording = daemon.record("-e", "cpu-clock", "-F", 10000, "--", "sh", "-c",
                              "for i in $(seq 300); do /bin/true; done")
    stacks = recording.report()["stacks"]
    assert stacks["stack_ends"]["no_rule"] <= 0.03 * stacks["samples"]


def test_stacks_pass_through_the_vdso(daemon, build):
    recording = daemon.record(*CLOCK, "--", build("scenes.c"), "vdso")
    libraries = {row["library"]: row["self"] for row in recording.report()["stacks"]["libraries"]}
    assert libraries["[vdso]"] > 100
    assert recording.share("main", "read_clock") >= 0.97


def test_stacks_pass_through_call_stubs(daemon, build):
    recording = daemon.record("-e", "page-faults", "-c", 1, "--buffer-size", "32M", "--",
                              build("stub_faults.c", "-fuse-ld=lld"))
    stacks = recording.stacks("--function", "[plt]")
    whole = [s["samples"] for s in stacks if s["frames"][-3:] == ["main", "call_through_stub", "[plt]"]]
    assert sum(whole) >= 190


@pytest.mark.parametrize("command", [[PERFD], ["setpriv", "--bounding-set=-bpf,-sys_admin", PERFD]],
                         ids=["asking the kernel", "from kallsyms"])
def test_kernel_frames_are_named_and_sit_on_the_user_stack(folder, build, command):
    if len(command) > 1 and int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("at this perf_event_paranoid, sampling needs the CAP_SYS_ADMIN that this test takes away")
    with Daemon(folder, command=command) as daemon:
        recording = daemon.record(*CLOCK, "--", build("scenes.c"), "syscalls", 2_000_000)
        kernel = [row for row in recording.report()["stacks"]["functions"] if row["library"] == "[kernel]"]
        name = next(row["name"] for row in kernel if row["name"].endswith("sys_getppid"))
        assert recording.share("main", "call_kernel", "syscall", name, within=name) == 1
        user_only = daemon.record("-e", "cpu-clock:u", "--", build("scenes.c"), "syscalls", 500_000)
        assert "[kernel]" not in [row["library"] for row in user_only.report()["stacks"]["libraries"]]


def test_frame_pointer_stacks_are_right_and_marked_as_inferred(daemon, build):
    program = build("split.c", "-O0", "-fno-omit-frame-pointer")
    recording = daemon.record(*CLOCK, "--call-graph", "fp", "--", program, 1)
    assert_split(recording)
    assert recording.share("main", "one_round", "sixty", within="sixty") >= 0.99
    stacks = recording.report()["stacks"]
    assert stacks["stack_ends"]["inferred"] >= 0.95 * stacks["samples"]


def test_no_call_graph_gives_the_function_alone(daemon, build):
    recording = daemon.record(*CLOCK, "--call-graph", "none", "--", build("split.c"), 1)
    assert_split(recording)
    assert {len(stack["frames"]) for stack in recording.stacks()} == {1}


def test_every_level_of_a_recursion_is_kept(daemon, build):
    recording = daemon.record(*CLOCK, "--", build("deep.c"), 0.3, 200, 64)
    assert {stack["frames"].count("descend") for stack in recording.stacks("--function", "bottom")} == {200}


@pytest.mark.parametrize("depth, frame_bytes, ending", [(1100, 200, "copy_too_small"), (1100, 0, "too_deep")])
def test_a_cut_stack_is_marked_and_not_trusted(daemon, build, depth, frame_bytes, ending):
    recording = daemon.record("--", build("deep.c"), 0.3, depth, frame_bytes)
    report = recording.report("--function", "bottom")
    stacks = report["stacks"]
    assert stacks["truncated"] == stacks["stack_ends"][ending] == stacks["samples"]
    assert not report["quality"]["trusted"]
    assert {stack["frames"][0] for stack in recording.stacks("--function", "bottom")} == {"[truncated]"}


def test_code_with_no_table_and_no_frame_pointer_is_never_called_whole(daemon, build):
    recording = daemon.record("--", build("split.c", "-fno-asynchronous-unwind-tables"), 0.3)
    assert recording.report("--function", "sixty")["stacks"]["stack_ends"]["whole"] == 0


def perf_shares(folder, command):
    """Linux perf's share of each function, in percent."""
    data = folder / "perf.data"
    subprocess.run(
        ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", "4000", "-o", data, "--", *command],
        check=True)
    text = subprocess.check_output(["perf", "report", "-i", data, "--stdio", "--sort", "sym"], text=True)
    return {name: float(share) for share, name in re.findall(r"^ +([\d.]+)% +\[.\] (\S+)", text, re.M)
            if not name.startswith("0x")}


@pytest.mark.parametrize("workload", ["python", "threads"])
def test_top_functions_agree_with_linux_perf(daemon, folder, build, workload):
    command = {"python": ["/usr/bin/python3", WORKLOADS / "interpreter.py", "2"],
               "threads": [build("scenes.c"), "threads"]}[workload]
    theirs = perf_shares(folder, command)
    recording = daemon.record(*CLOCK, "--", *command)
    selves = recording.selves()
    ours = {name: 100 * count / sum(selves.values()) for name, count in selves.items() if "+0x" not in name}
    assert next(iter(ours)) == next(iter(theirs))
    for name in [*list(ours)[:3], *list(theirs)[:3]]:
        assert abs(ours[name] - theirs[name]) <= 3 + theirs[name] / 10, (name, ours[name], theirs[name])
    stacks = recording.report()["stacks"]
    assert stacks["truncated"] <= 0.01 * stacks["samples"]


def test_cpp_and_rust_names_are_demangled(daemon, build):
    assert set(list(daemon.record("--", build("names.cpp")).selves())[:3]) == {
        "shapes::Grid<double>::fill(std::vector<double, std::allocator<double> > const&, int) const",
        "parser::lexer::next_token", "mycrate::foo::bar"}


def test_a_stripped_program_has_a_row_for_each_function_at_its_true_address(daemon, folder, build):
    program = build("split.c", "-fuse-ld=lld")
    subprocess.run(["strip", program, "-o", folder / "bare"], check=True)
    symbols = {
        words[2]: int(words[0], 16)
        for words in map(str.split,
                         subprocess.check_output(["nm", program], text=True).splitlines()) if len(words) == 3
    }
    recording = daemon.record("--", folder / "bare", 0.5)
    assert list(recording.selves())[:3] == [f"bare+{symbols[name]:#x}" for name in ("sixty", "thirty", "ten")]

    build_id = re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", program],
                                                                     text=True))[1]
    libraries = {library.path: library.build_id.hex()
                 for chunk in read_chunks(recording.path) for library in chunk.payload.libraries}
    assert libraries[str(folder / "bare")] == build_id


@pytest.fixture
def jit(spawn, build):
    """Runs the scene with generated code under a session. Its map file is deleted afterwards."""
    pids = []

    def begin(daemon, text, when):
        shell = spawn("sh", "-c", 'read go; exec "$0" jit "$1" "$2"',
                      build("scenes.c", "-fno-omit-frame-pointer"), text, when)
        pids.append(shell.pid)
        session = daemon.begin("-p", shell.pid)
        return shell, session

    yield begin
    for pid in pids:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


@pytest.mark.parametrize("text", [
    "%s JS:~run app.js:1\n",
    "\ufeff%s JS:~run app.js:1\r\n",
    "# made by a runtime\n\n0x%s\tJS:~run app.js:1",
    "%1$s replaced\n%1$s JS:~run app.js:1\n",
], ids=["clean", "BOM and CRLF", "banner, 0x and no last newline", "address used again"])
def test_generated_code_is_named_from_its_map(daemon, jit, text):
    shell, session = jit(daemon, text, "early")
    shell.stdin.write("\n")
    recording = daemon.finish(session)
    assert next(iter(recording.selves())) == "JS:~run app.js:1"
    assert recording.share("main", "generated_code", "JS:~run app.js:1", within="JS:~run app.js:1") >= 0.99


def test_a_name_past_the_limit_is_cut_and_the_rest_of_its_line_is_no_line(daemon, jit):
    shell, session = jit(daemon, "%1$s " + "x" * 4000 + "y" + " " * 9000 + "%1$s other\n", "early")
    shell.stdin.write("\n")
    assert next(iter(daemon.finish(session).selves())) == "x" * 4000


def test_a_map_that_is_written_at_exit_names_earlier_samples(daemon, jit):
    shell, session = jit(daemon, "%s compiled\n", "late")
    shell.stdin.write("\n")
    assert shell.stdout.readline() == "ready\n"
    daemon.await_samples(session)
    assert "compiled" not in daemon.pull(session).selves()
    shell.stdin.write("\n")
    assert next(iter(daemon.finish(session).selves())) == "compiled"


def test_another_users_map_is_not_believed(daemon, jit):
    shell, session = jit(daemon, "%s planted\n", "early")
    path = Path(f"/tmp/perf-{shell.pid}.map")
    subprocess.run([*AS_NOBODY, "sh", "-c", f"echo 1000 1000 planted > {path}"], check=True)
    shell.stdin.write("\n")
    recording = daemon.finish(session)
    assert "planted" not in recording.selves()
    assert any(str(path) in note and "another user" in note for note in recording.session["notes"])


def damage_section_table(image):
    struct.pack_into("<Q", image, 0x28, 1 << 40)


def damage_symbol_table(image):
    table, = struct.unpack_from("<Q", image, 0x28)
    for header in range(table, len(image), 64):
        if struct.unpack_from("<I", image, header + 4) == (2,):
            struct.pack_into("<I", image, header + 40, 9999)


@pytest.mark.parametrize("damage", [damage_section_table, damage_symbol_table])
def test_a_malformed_elf_file_costs_its_names_and_is_named(daemon, folder, build, damage):
    image = bytearray(build("split.c").read_bytes())
    damage(image)
    program = folder / "damaged"
    program.write_bytes(image)
    program.chmod(0o755)
    recording = daemon.record("--", program, 0.3)
    report = recording.report()
    assert recording.session["state"] == "done"
    assert [f"{program} is a malformed ELF file" in problem
            for problem in report["quality"]["problems"]] == [True]
    assert report["stacks"]["truncated"] <= 0.05 * report["stacks"]["samples"]


def test_a_deleted_program_keeps_its_names_whatever_took_its_place(daemon, folder, build, spawn):
    program = shutil.copy(build("scenes.c"), folder / "app")
    target = spawn(program, "wait", 0.2, ready=True)
    os.unlink(program)
    shutil.copy(build("split.c"), program)
    session = daemon.begin("-p", target.pid)
    target.stdin.write("\n")
    assert next(iter(daemon.finish(session).selves())) == "parent_work"


def test_a_program_overwritten_in_place_never_lends_its_names_to_the_other(daemon, folder, build):
    program, first, second = folder / "app", build("scenes.c"), build("split.c")
    script = (f"cat {first} > {program}; chmod +x {program}; {program} threads; "
              f"cat {second} > {program}; {program} 0.3")
    recording = daemon.record("--", "sh", "-c", script)
    assert not {"sixty", "thirty", "ten", "one_round"} & set(recording.selves("--thread", "heavy"))
    assert recording.share("main", "one_round", "sixty", within="sixty") == 1
