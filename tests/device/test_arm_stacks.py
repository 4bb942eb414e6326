"""What only ARM processors have: .ARM.exidx, Thumb and signed return addresses. Also the kernel's modules."""
import subprocess

from support.adb_perfctl import Perfctl, only_device_code
from support.paths import WORKLOADS
from support.virtual_device import DEVICE_BUILD, SCRATCH

pytestmark = only_device_code

CHAIN = ["chain", "has_a_large_frame", "grows_its_frame", "takes_any", "keeps_doubles",
         "keeps_registers", "leaf"]
USER_CLOCK = ("-e", "cpu-clock:u", "-F", 1000)
ROUNDS = 400_000
ONLY_EXIDX = ("-Wl,--strip-debug",)
SIGNING = ("-mbranch-protection=pac-ret+leaf",)


def assert_chains_are_whole(perfctl, *flags):
    """In the main thread, the other thread and the signal handler, with no caller skipped or made up."""
    stacks = perfctl.json("export", "--format", "folded", *flags)["stacks"]
    in_chain = [stack for stack in stacks if stack["frames"][-1] in CHAIN]
    right = {"main": 0, "in_thread": 0, "handler": 0}
    for stack in in_chain:
        frames = stack["frames"]
        depth = CHAIN.index(frames[-1]) + 1
        is_whole = frames[0] != "[truncated]" and ("__libc_start_main" in frames or "in_thread" in frames)
        if is_whole and frames[-depth:] == CHAIN[:depth]:
            right[frames[-depth - 1]] += stack["samples"]
    assert sum(right.values()) >= 0.95 * sum(stack["samples"] for stack in in_chain), in_chain
    assert min(right.values()) >= 5
    ends = perfctl.json("report", "--function", "chain", *flags)["stacks"]["stack_ends"]
    assert ends["whole"] >= 0.95 * sum(ends.values())


def test_arm_and_thumb_code_is_unwound_by_exidx_alone(device):
    program = device.compile(WORKLOADS / "frames.c", *ONLY_EXIDX, arch="arm")
    assert ".debug_frame" not in subprocess.check_output(["readelf", "-SW", program], text=True)
    symbols = map(str.split, subprocess.check_output(["readelf", "-sW", program], text=True).splitlines())
    assert {int(fields[1], 16) % 2 for fields in symbols if fields and fields[-1] in CHAIN} == {0, 1}

    perfctl = Perfctl(device.host, device.serial)
    perfctl("record", *USER_CLOCK, "--", device.push(program), ROUNDS)
    assert_chains_are_whole(perfctl)


def test_the_arm_build_unwinds_programs_of_both_word_sizes(device):
    for name in ("perfd", "perfctl"):
        device.push(DEVICE_BUILD / "arm" / name)
    narrow = device.push(device.compile(WORKLOADS / "frames.c", *ONLY_EXIDX, arch="arm"), SCRATCH / "narrow")
    wide = device.push(device.compile(WORKLOADS / "frames.c", *SIGNING), SCRATCH / "wide")
    script = (f"cd {SCRATCH}; TMPDIR={SCRATCH} ./perfctl --local record {' '.join(map(str, USER_CLOCK))} "
              f"-o both.perfd -- sh -c '{narrow} {ROUNDS // 2}; {wide} {ROUNDS // 2}'")
    # QEMU 7.2 restarts an LDRD whose second word faults with its base register already overwritten. About one
    # recorder in fifty dies of that, where a 32-bit program's sample lies across a new page of the buffer.
    done = device.run(script, check=False)
    if "killed by signal 11" in done.stderr:
        done = device.run(script, check=False)
    assert done.returncode == 0, done.stderr
    device.adb("pull", SCRATCH / "both.perfd", "both.perfd")
    for thread in ("narrow", "wide"):
        assert_chains_are_whole(Perfctl(device.host), "both.perfd", "--thread", thread)


def test_signed_return_addresses_are_unwound(device_16k):
    kinds = {"eh_frame": (), "debug_frame": ("-fno-unwind-tables", "-fno-asynchronous-unwind-tables")}
    programs = [device_16k.push(device_16k.compile(WORKLOADS / "frames.c", *SIGNING, *flags), SCRATCH / name)
                for name, flags in kinds.items()]
    perfctl = Perfctl(device_16k.host, device_16k.serial)
    script = "; ".join(f"{program} {ROUNDS // 2}" for program in programs)
    assert perfctl("record", *USER_CLOCK, "--", "sh", "-c", script).stdout.splitlines().count("signed") == 2
    for name in kinds:
        assert_chains_are_whole(perfctl, "--thread", name)


def test_kernel_modules_and_the_32_bit_vdso_are_libraries_with_names(device):
    scenes = device.push(device.compile(WORKLOADS / "scenes.c", *ONLY_EXIDX, arch="arm"))
    perfctl = Perfctl(device.host, device.serial)
    perfctl("record", "-e", "cpu-clock", "-F", 500, "--", "sh", "-c",
            f"dd if=/dev/zero of={SCRATCH}/filler bs=1024 count=3000; {scenes} vdso; {scenes} vdso")
    report = perfctl.json("report")
    libraries = {row["name"]: row["library"] for row in report["stacks"]["functions"]}
    assert (libraries["ext4_file_write_iter"], libraries["vfs_write"]) == ("[ext4]", "[kernel]")

    stacks = perfctl.json("report", "--thread", "scenes")["stacks"]
    [vdso] = [row for row in stacks["libraries"] if row["library"] == "[vdso]"]
    assert vdso["problem"] is None and vdso["self"] > 0
    callers = perfctl.json("report", "--callers", "__vdso_clock_gettime64")["stacks"]["callers"]
    assert callers["functions"][0]["name"] == "__clock_gettime64"
