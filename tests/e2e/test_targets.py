"""What gets recorded: commands, pids, threads, names and the system, through forks, execs and new threads."""
import os
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.daemon import AS_NOBODY, NOBODY, Daemon, has_exited, status_field, wait_for
from support.paths import PERFCTL, PERFD
from support.recordings import read_chunks


def threads_of(recording, *flags):
    return recording.report(*flags)["stacks"]["threads"]


def test_new_threads_are_followed_under_their_names(daemon, build):
    recording = daemon.record("-e", "cpu-clock", "--", build("scenes.c"), "threads")
    for name in ("heavy", "medium", "light"):
        assert next(iter(recording.selves("--thread", name))) == f"{name}_work"
        assert recording.share("named_worker", f"{name}_work", within=f"{name}_work") == 1
    assert recording.session["reason"] == "target_exited"


def test_a_child_is_followed_through_fork_and_exec(daemon, build):
    # Both programs are at the same address, so stale mappings would give plausible wrong names.
    recording = daemon.record("--", build("scenes.c", "-no-pie"), "fork", build("split.c", "-no-pie"), 0.2)
    [parent], [forked], [execed] = (threads_of(recording, "--function", name)
                                    for name in ("parent_work", "child_work", "sixty"))
    assert parent["pid"] != forked["pid"] == execed["pid"]
    assert (parent["name"], forked["name"], execed["name"]) == ("scenes", "scenes", "split")
    assert recording.share("main", "fork_and_exec", "child_work", within="child_work") == 1
    assert list(recording.selves("--thread", "split"))[:3] == ["sixty", "thirty", "ten"]


def test_libraries_loaded_in_turn_at_one_address_keep_their_own_names(daemon, build):
    plugins = [build("plugin.c", "-shared", "-fPIC", f"-DPLUGIN_WORK={name}") for name in ("first", "other")]
    recording = daemon.record("-e", "cpu-clock", "--", build("scenes.c"), "dlopen", *plugins)
    selves = recording.selves()
    assert 0.7 < selves["first"] / selves["other"] < 1.4
    assert recording.share("main", "load_libraries", "plugin_main", "other", within="other") == 1


@pytest.mark.parametrize("attempt", range(5))
def test_attaching_while_threads_are_created_misses_none_and_counts_none_twice(daemon, build, spawn, attempt):
    faults = 7
    target = spawn(build("churn.c"), faults, ready=True)
    session = daemon.begin("-p", target.pid, "-e", "page-faults", "-c", 1, "--call-graph", "none",
                           "--buffer-size", "8M")
    target.stdin.write("\n")
    survivors = [int(line) for line in target.stdout]
    recording = daemon.finish(session)
    assert len(survivors) >= 4 and recording.session["lost"] == 0
    counted = {row["tid"]: row["samples"] for row in threads_of(recording, "--function", "touch_pages")}
    assert counted == dict.fromkeys(survivors, faults)


def test_descriptors_of_threads_that_have_gone_are_closed(daemon, build, spawn):
    target = spawn(build("churn.c"), 1, ready=True)
    daemon.begin("-p", target.pid, "-e", "cpu-clock")
    [recorder] = daemon.recorders()

    def events():
        # ls passes over a descriptor that is closed while it looks.
        listing = subprocess.run(["ls", "-l", f"/proc/{recorder}/fd"], capture_output=True, text=True)
        return listing.stdout.count("perf_event")

    # Two rings, and two events for the main thread and for a few ancestors of each chain, on each CPU.
    wait_for(lambda: 0 < events() <= os.cpu_count() * (2 + 2 * (1 + 4 * 14)), "descriptors to be closed")


def test_a_process_whose_main_thread_has_exited_is_recorded(daemon, build, spawn):
    target = spawn(build("scenes.c"), "main-exits", ready=True)
    wait_for(lambda: has_exited(target.pid), "the main thread to exit")
    session = daemon.begin("-p", target.pid)
    target.stdin.write("\n")
    assert daemon.finish(session).share("outlive_main", "child_work") >= 0.95


def test_a_thread_is_recorded_without_its_siblings(daemon, build, spawn):
    target = spawn(build("scenes.c"), "busy", "sibling")
    tasks = Path(f"/proc/{target.pid}/task")
    [tid] = wait_for(lambda: [int(t.name) for t in tasks.iterdir() if int(t.name) != target.pid], "a thread")
    recording = daemon.record("-t", tid, "--duration", 0.3)
    assert {row["tid"] for row in threads_of(recording)} == {tid}
    assert recording.share("child_work") >= 0.95
    code, message = daemon.refusal("start", "-p", tid)
    assert code == "invalid" and f"{tid} is a thread of process {target.pid}" in message


def test_pids_and_process_names_choose_exactly_their_processes(daemon, folder, build, spawn):
    name = f"a-name-longer-than-fifteen-{os.getpid()}"
    wanted = {spawn(shutil.copy(build("split.c"), folder / name), 600).pid, spawn(folder / name, 600).pid}
    spawn(shutil.copy(build("split.c"), folder / f"{name}-too"), 600)
    for target in (["--process", name], ["-p", ",".join(map(str, wanted))]):
        assert {row["pid"] for row in threads_of(daemon.record(*target, "--duration", 0.4))} == wanted


def test_the_whole_system_includes_old_and_new_processes(daemon, build, busy):
    recording = daemon.record("-a", "--", build("scenes.c"), "threads")
    assert next(iter(recording.selves("-p", busy))) == "sixty"
    assert recording.share("named_worker", "heavy_work", within="heavy_work") == 1
    assert recording.session["spec"]["system_wide"]


def test_a_process_in_another_mount_namespace_is_named(daemon, folder, build, spawn):
    inside = folder / "inside"
    inside.mkdir()
    script = f"mount -t tmpfs none {inside}; cp {build('scenes.c')} {inside}; exec {inside}/scenes wait 0.2"
    target = spawn("unshare", "-m", "sh", "-c", script, ready=True)
    session = daemon.begin("-p", target.pid)
    daemon_side = list(inside.iterdir())
    target.stdin.write("\n")
    assert daemon_side == [] and next(iter(daemon.finish(session).selves())) == "parent_work"


def test_a_file_that_an_exited_process_cannot_lead_to_is_found_through_another(daemon, folder, build, spawn):
    inside = folder / "inside"
    inside.mkdir()
    script = f"""mount -t tmpfs none {inside}; cd {inside}; cp {build("split.c")} known; cp known alone
        cp {build("scenes.c")} shared; echo ready; read go; ./known 600 >/dev/null & echo $!; read go; kill $!
        ./known 0.1 & echo $!; wait; ./alone 0.1; exec ./shared detach 0.2"""
    target = spawn("unshare", "-m", "sh", "-c", script, ready=True)
    session = daemon.begin("-p", target.pid, "-e", "cpu-clock", "--call-graph", "none", "--buffer-size", "1M")
    [recorder] = daemon.recorders()
    target.stdin.write("\n")
    target.stdout.readline()
    wait_for(lambda: "sixty" in daemon.pull(session).selves(), "the first process's file to be read")

    # With the recorder held, three processes exit before it hears of their files. The last leaves a child.
    os.kill(recorder, signal.SIGSTOP)
    wait_for(lambda: status_field(recorder, "State") == "T", "the recorder to stop")
    target.stdin.write("\n")
    second = int(target.stdout.readline())
    target.wait()
    os.kill(recorder, signal.SIGCONT)
    target.stdin.write("\n")
    recording = daemon.finish(session)
    assert "sixty" in recording.selves("-p", second) and "parent_work" in recording.selves()
    problems = {Path(library.path).name: library.problem for chunk in read_chunks(recording.path)
                for library in chunk.payload.libraries if library.problem}
    assert "known" not in problems and "before its process exited" in problems["alone"]


def test_the_default_event_is_cycles_or_says_that_it_is_not(daemon, busy):
    recording = daemon.record("-p", busy, "--duration", 0.2)
    has_pmu = daemon.json("status")["abilities"]["hardware_events"]
    assert recording.report()["stacks"]["event"] == ("cpu-cycles" if has_pmu else "cpu-clock")
    assert any("no PMU" in note for note in recording.report()["quality"]["notes"]) != has_pmu
    if not has_pmu:
        code, message = daemon.refusal("start", "-p", busy, "-e", "cycles")
        assert code == "unsupported" and "cpu-cycles" in message


def test_clock_weights_add_up_to_cpu_time(daemon, build):
    for rate in (["-F", 2000], ["-c", 500_000]):
        stacks = daemon.record("-e", "cpu-clock", *rate, "--", build("split.c"), 0.1).report()["stacks"]
        assert stacks["unit"] == "ns"
        assert stacks["weight"] - stacks["unsampled_weight"] == stacks["samples"] * 500_000 > 0


def test_time_in_threads_too_brief_to_be_sampled_is_reported(daemon, build):
    recording = daemon.record("-e", "cpu-clock", "-F", 500, "--", build("scenes.c"), "brief-threads")
    problems = recording.report()["quality"]["problems"]
    assert any("of what the kernel counted is in no sample" in problem for problem in problems)


def test_a_setuid_program_is_still_recorded(daemon, folder, build):
    program = shutil.copy(build("split.c"), folder / "privileged")
    os.chown(program, NOBODY, NOBODY)
    os.chmod(program, 0o4755)
    if os.statvfs(folder).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    recording = daemon.record("--", program, 0.5)
    assert recording.session["command_status"] == 0 and recording.selves()["sixty"] > 100
    assert any("setuid" in note for note in recording.session["notes"])


def test_a_pid_from_another_pid_namespace_is_refused(daemon):
    done = subprocess.run(["unshare", "-pf", "--mount-proc", *daemon.arguments("start", "-p", 1)],
                          capture_output=True, text=True)
    assert done.returncode == 1 and "another pid namespace" in done.stderr


def test_a_daemon_in_a_pid_namespace_refuses_trace_events(tmp_path):
    script = ("mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing; "
              '"$0" record --sources markers -- true')
    done = subprocess.run(["unshare", "-pf", "--net", "--mount-proc", "sh", "-c", script, PERFCTL],
                          cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "perfd is in a pid namespace" in done.stderr


def test_a_frequency_over_the_kernels_limit_is_lowered_and_noted(daemon, idle):
    recording = daemon.record("-e", "cpu-clock", "-F", 10_000_000, "-p", idle, "--duration", 0.1)
    actual = recording.report()["stacks"]["frequency"]
    assert actual <= 100_000
    assert any(f"{actual} Hz, not 10000000" in note for note in recording.session["notes"])


def test_the_kernels_limit_is_read_again_for_each_session(folder, idle):
    limit = folder / "limit"
    limit.write_text("100000\n")
    bind = f'mount --bind {limit} /proc/sys/kernel/perf_event_max_sample_rate; exec "$0" "$@"'
    with Daemon(folder, command=["unshare", "-m", "sh", "-ec", bind, PERFD]) as daemon:
        for most in (700, 300):
            limit.write_text(f"{most}\n")
            recording = daemon.record("-e", "cpu-clock", "-F", 900, "-p", idle, "--duration", 0.01)
            assert any(f"{most} Hz, not 900" in note for note in recording.session["notes"])


def test_two_recorders_write_several_kinds_of_event_into_one_session(folder, build, with_tracefs):
    events = "syscalls:sys_enter_getppid,cpu-clock,page-faults"
    with Daemon(folder, command=with_tracefs) as daemon:
        recording = daemon.record("-e", events, "--stack-size", "2K", "--", build("scenes.c"), "syscalls",
                                  300)
        assert [event["event"] for event in recording.report()["events"]] == events.split(",")
        assert recording.report()["stacks"]["samples"] == 300
        assert recording.share("main", "call_kernel", "syscall") == 1
        assert next(iter(recording.selves("-e", "cpu-clock"))) == "parent_work"
        assert recording.report("-e", "page-faults")["stacks"]["samples"] > 0
        assert {chunk.stream for chunk in read_chunks(recording.path)} == {0, 1, 2}

        every_tenth = daemon.record("-e", "syscalls:sys_enter_getppid", "-c", 10, "--call-graph", "none",
                                    "--", "taskset", "-c", min(os.sched_getaffinity(0)),
                                    build("scenes.c"), "syscalls", 300).report()["stacks"]
        assert (every_tenth["samples"], every_tenth["weight"]) == (30, 300)
        code, message = daemon.refusal("start", "-a", "-e", "cpu-clock,sched:no_such_event")
        assert code == "unsupported" and "sched:no_such_event" in message
        wait_for(lambda: not daemon.recorders(), "both recorders to go")


def test_every_sample_of_a_flood_is_recorded_or_counted_as_lost(folder, build, spawn, with_tracefs):
    calls = 20_000
    with Daemon(folder, command=with_tracefs) as daemon:
        target = spawn("sh", "-c", f"read go; exec {build('scenes.c')} syscalls {calls}")
        session = daemon.begin("-p", target.pid, "-e", "syscalls:sys_enter_getppid,cpu-clock")
        # With its reader held, the ring overflows, and no later sample makes the kernel own up.
        flooded = max(daemon.recorders())
        os.kill(flooded, signal.SIGSTOP)
        target.stdin.write("\n")
        target.wait()
        os.kill(flooded, signal.SIGCONT)
        recording = daemon.finish(session)
        report = recording.report()
        by_event = {event["event"]: event for event in report["events"]}
        flood = by_event["syscalls:sys_enter_getppid"]
        assert flood["lost"] > 0 and flood["samples"] + flood["lost"] == calls
        assert by_event["cpu-clock"]["lost"] == 0 and recording.session["lost"] == flood["lost"]
        assert not report["quality"]["trusted"]


def test_lost_mapping_records_are_reported_and_the_maps_read_again(daemon, build, spawn):
    script = f"read go; for i in $(seq 400); do /bin/true; done; exec {build('scenes.c')} wait 0.3"
    target = spawn("taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c", script)
    session = daemon.begin("-p", target.pid, "--call-graph", "none", "--buffer-size", "128K")
    [recorder] = daemon.recorders()
    os.kill(recorder, signal.SIGSTOP)
    target.stdin.write("\n")
    assert target.stdout.readline() == "ready\n"
    os.kill(recorder, signal.SIGCONT)
    daemon.await_samples(session)
    target.stdin.write("\n")
    recording = daemon.finish(session)
    assert recording.selves()["parent_work"] > 100
    assert not recording.report()["quality"]["trusted"]
    assert Counter(loss.cause for chunk in read_chunks(recording.path)
                   for loss in chunk.payload.losses)[3] > 0


@pytest.mark.parametrize("target, code, words", [
    (["-p", 4194303], "not_found", "process 4194303 does not exist"),
    (["-p", 0], "not_found", "process 0 does not exist"),
    (["-t", 4194303], "not_found", "thread 4194303 does not exist"),
    (["--process", "no-such-program"], "not_found", "no running process is called no-such-program"),
    (["-a", "-e", "cpu-clok"], "invalid", "'cpu-clok' is not an event"),
    (["-a", "-e", "../../x:y"], "invalid", "'../../x:y' is not an event"),
    (["-a", "-e", "cs,context-switches"], "invalid", "named twice"),
    (["-a", "--sources", "nonsense"], "unsupported", "no source called 'nonsense'"),
    (["--app", "com.example"], "unsupported", "does not run Android"),
    (["--", "/no/such/program"], "not_found", "cannot run /no/such/program"),
])
def test_a_session_that_cannot_start_gives_one_sentence_and_leaves_nothing(daemon, target, code, words):
    refusal = daemon.refusal("record", *target)
    assert refusal[0] == code and words in refusal[1]
    assert daemon.json("list") == [] and list((daemon.state_dir / "recordings").iterdir()) == []


def test_a_zombie_is_refused(daemon, spawn):
    pid = spawn("true").pid
    wait_for(lambda: has_exited(pid), "the exit")
    assert daemon.refusal("start", "-p", pid) == ("not_found", f"process {pid} has exited")


def test_a_refused_permission_names_the_pid_and_the_cause(folder, public_programs, idle):
    with Daemon(folder, command=[*AS_NOBODY, public_programs[0]]) as daemon:
        code, message = daemon.refusal("start", "-p", idle)
    assert code == "permission_denied" and f"process {idle}" in message and "perf_event_paranoid" in message


def test_an_ordinary_user_records_their_own_program_within_their_limits(folder, public_programs, build,
                                                                        spawn):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("needs kernel.perf_event_paranoid = 2, which lets users sample user code only")
    target = spawn(*AS_NOBODY, build("scenes.c"), "wait", 0.3, ready=True)
    with Daemon(folder, command=["prlimit", "--memlock=0", *AS_NOBODY, public_programs[0]]) as daemon:
        session = daemon.begin("-p", target.pid, "--stack-size", "4K", "--buffer-size", "8M")
        target.stdin.write("\n")
        recording = daemon.finish(session)
        assert recording.share("main", "parent_work") >= 0.95
    notes = " ".join(recording.session["notes"])
    assert "permission to sample the kernel was refused" in notes and "KiB, not 8192" in notes


def test_running_out_of_descriptors_is_named_as_such(folder, build, spawn):
    target = spawn(build("churn.c"), 1, ready=True)
    with Daemon(folder, command=["prlimit", f"--nofile={24 + 2 * os.cpu_count()}", PERFD]) as daemon:
        code, message = daemon.refusal("start", "-p", target.pid, "-e", "cpu-clock,task-clock,faults,cs")
    assert code == "limit" and "descriptor" in message and str(target.pid) in message
