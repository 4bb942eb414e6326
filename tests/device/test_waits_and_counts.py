"""looper, offcpu, stat, top and events on the virtual device, whose time is not real."""
import json
import subprocess

from support.adb_perfctl import PUSHED, Perfctl, only_device_code
from support.paths import WORKLOADS
from support.planted import DEADLOCKED, longest_wait, turns_in_order
from support.recordings import MS
from support.virtual_device import SCRATCH

pytestmark = only_device_code

APP = "com.example"
KINDS = ["compute", "sleep", "preempted", "lock"]
MESSAGES = " ".join(f"{kind}:100" for kind in KINDS)
# The virtual processor's. Each can count cycles.
COUNTERS = 7


def start_until_ready(device, command, prefix=""):
    """Returns adb's process, whose input is the program's, and the program's pid."""
    script = f"{prefix} sh -c 'echo $$; exec {command}'"
    process = device.host.spawn("adb", "-s", device.serial, "shell", script, stdin=subprocess.PIPE)
    pid = int(process.stdout.readline())
    assert process.stdout.readline() == "ready\n"
    return process, pid


def play(device, programs, prefix=""):
    """Records the planted messages of each program, beside a deadlock, and checks both. Returns the turns."""
    perfctl = Perfctl(device.host, device.serial)
    perfctl("install")
    deadlock, deadlock_pid = start_until_ready(
        device, device.push(device.compile(WORKLOADS / "deadlock.c")), prefix)
    loops = [start_until_ready(device, f"{program} --wait {MESSAGES}", prefix) for program in programs]
    pids = ",".join(map(str, [deadlock_pid, *(pid for _, pid in loops)]))
    session = perfctl.start("-p", pids, "--sources", "stacks,offcpu,looper", "-e", "cpu-clock", "-F", "200")
    for loop, _ in loops:
        loop.communicate("\n")
    perfctl("stop", session)
    deadlock.communicate()
    report = perfctl.json("report", session)

    for thread, callers in DEADLOCKED.items():
        # The innermost function's own caller is only in a register that /proc does not show.
        assert callers[0] in longest_wait(report, thread)
    all_turns = []
    for _, pid in loops:
        turns = turns_in_order(report, pid)
        assert len(turns) == len(KINDS), turns
        assert [turn["blocked_ns"] > turn["cpu_ns"] for turn in turns] == [False, True, False, True]
        assert turns[2]["runnable_ns"] > 0 and all(turn["name"] and turn["inferred"] for turn in turns)
        all_turns += turns
        blocked_in = {frame for wait in report["offcpu"]["waits"] for frame in wait["frames"]
                      if wait["tid"] == pid and not wait["preempted"]}
        assert blocked_in >= {"on_sleep", "on_lock"}
    return all_turns


def test_as_root_the_turns_of_64_bit_and_32_bit_loops_are_exact(device):
    programs = [device.push(device.compile(WORKLOADS / "epoll_loop.c", arch=arch), f"/data/local/tmp/{arch}")
                for arch in ("arm64", "arm")]
    assert not any(turn["may_be_merged"] for turn in play(device, programs))


def test_a_wait_inside_a_message_is_told_from_a_modal_loop_in_both_word_sizes(device):
    perfctl = Perfctl(device.host, device.serial)
    perfctl("install")
    programs = [device.push(device.compile(WORKLOADS / "two_loops.c", arch=arch), f"/data/local/tmp/{arch}")
                for arch in ("arm64", "arm")]
    loops = [start_until_ready(device, f"{program} {scene}") for program in programs
             for scene in ("nested", "modal")]
    session = perfctl.start("-p", ",".join(str(pid) for _, pid in loops), "--sources", "looper")
    for loop, _ in loops:
        loop.communicate("\n")
    perfctl("stop", session)
    report = perfctl.json("report", session)
    assert [sum(turn["wall_ns"] >= 700 * MS for turn in turns_in_order(report, pid))
            for _, pid in loops] == [1, 0, 1, 0]


def test_under_run_as_there_are_turns_and_waits_have_their_stacks(stock_device):
    """With no SELinux here, the app is not denied syscall events, as it would be on a phone."""
    program = stock_device.push(stock_device.compile(WORKLOADS / "epoll_loop.c"))
    assert len(play(stock_device, [program], f"run-as {APP}")) == len(KINDS)


def test_groups_take_turns_on_the_counters_together(device):
    perfctl = Perfctl(device.host, device.serial)
    perfctl("install")
    program = device.push(device.compile(WORKLOADS / "epoll_loop.c"))

    def count(*flags, **options):
        return perfctl.json("stat", *flags, "--", program, "compute:600", **options)

    counts = count(*["--group", "cycles,cycles,cycles"] * 4, "-e", "task-clock")["counts"]
    *cycles, clock = counts
    assert not clock["estimated"] and all(row["estimated"] for row in cycles)
    for group in range(4):
        assert len({row["running_ns"] for row in cycles if row["group"] == group}) == 1
    # Two groups fit at a time. The virtual processor counts a cycle for each nanosecond.
    assert 1.5 < sum(row["running_ns"] / row["enabled_ns"] for row in cycles[::3]) < 2.1
    for row in cycles:
        assert row["raw_count"] < row["count"] and 0.5 < row["count"] / clock["count"] < 2
        assert row["rate"]["unit"] == "GHz"
    too_many = count("--group", ",".join(["cycles"] * (COUNTERS + 1)), status=1)
    assert "too few counters" in too_many["error"]["message"]


def test_in_the_shell_of_a_stock_phone_an_app_is_counted_and_watched(stock_device):
    device = stock_device
    Perfctl(device.host, device.serial)("install")
    pid = device.start_app(APP)

    def own_perfctl(arguments):
        return json.loads(device.shell(f"{PUSHED}/perfctl --json {arguments}"))

    counts = own_perfctl(f"stat --app {APP} --per-thread -e cycles --duration 1")["counts"]
    assert {(row["pid"], row["thread"]) for row in counts} == {(pid, APP), (pid, "worker")}
    functions = own_perfctl(f"top --app {APP} -n 1 -e cpu-clock")["stacks"]["functions"]
    assert "app_loop" in {row["name"] for row in functions}
    names = {event["name"] for event in own_perfctl("events")}
    assert {"cpu-cycles", "r11"} <= names and "cache-misses" not in names

    record = f"record --app {APP} --sources stacks -e cpu-clock --duration 1"
    device.shell(f"cd {SCRATCH}; {PUSHED}/perfctl {record}; "
                 f"{PUSHED}/perfctl visualize --no-browser -o page.html")
    assert b"app_loop" in device.read(SCRATCH / "page.html")
