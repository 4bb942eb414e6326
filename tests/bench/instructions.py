"""arm64 instructions a sample, counted exactly on the virtual device: perfd beside simpleperf."""
import argparse
import json
import re
import shlex
import tempfile
from pathlib import Path

from bench import stacks, tools
from support.adb_host import AdbHost
from support.paths import WORKLOADS
from support.virtual_device import DEVICE_BUILD, SCRATCH, VirtualDevice

# Two lengths tell the cost of starting and ending from that of a sample. A second is 10^9 instructions.
SHORT, LONG = 0.5, 2.0


def count(device: VirtualDevice, command: str) -> tuple[int, int]:
    """The instructions of a command and its descendants, in the kernel too, and its samples."""
    done = device.run(f"cd {SCRATCH} && ./perfctl --local stat --json -e instructions -- sh -c "
                      + shlex.quote(f"exec {command} >log 2>&1") + " && cat log >&2", check=True)
    samples = re.search(r"([\d,]+) samples at|Samples recorded: ([\d,]+)", done.stderr)
    if not samples:
        raise SystemExit(f"{command} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout)["counts"][0]["count"], int((samples[1] or samples[2]).replace(",", ""))


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as home, AdbHost(Path(home)) as host:
        device = VirtualDevice(host, qemu_flags=["-icount", "shift=0"])
        # QEMU has one count for all its CPUs.
        device.shell("for cpu in 1 2 3; do echo 0 >/sys/devices/system/cpu/cpu$cpu/online; done")
        for program in ("perfd", "perfctl"):
            device.push(DEVICE_BUILD / "arm64" / program)
        pid = device.start(f"{device.push(device.compile(WORKLOADS / 'deep.c'))} {stacks.LIFETIME} 31 64")
        commands = {"perfd": f"./perfctl --local record --sources stacks -F {tools.HZ}"}
        if options.simpleperf_arm64:
            simpleperf = device.push(options.simpleperf_arm64.resolve())
            commands["simpleperf"] = f"{simpleperf} record -g -f {tools.HZ}"
        else:
            print("simpleperf is left out; add it with: make bench SIMPLEPERF_ARM64=path/to/simpleperf")

        print(f"a deep stack at {tools.HZ} Hz, for {SHORT:g} s and {LONG:g} s")
        print(f"{'':12}{'samples':>8}{'a sample':>10}{'start and end':>15}")
        each = {}
        for name, command in commands.items():
            (few_cost, few), (cost, samples) = (
                count(device, f"{command} -e cpu-clock -p {pid} --duration {seconds} -o recording")
                for seconds in (SHORT, LONG))
            each[name] = (cost - few_cost) / (samples - few)
            print(f"{name:12}{samples:8,}{each[name]:10,.0f}{cost - samples * each[name]:15,.0f}")
        if "simpleperf" in each:
            ratio = each["simpleperf"] / each["perfd"]
            print(f"perfd takes 1/{ratio:.1f} of simpleperf's instructions a sample")
