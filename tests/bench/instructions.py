"""arm64 instructions, counted exactly on the virtual device: perfd beside simpleperf."""
import argparse
import json
import shlex
import tempfile
from pathlib import Path

from bench import stacks, tools
from support.adb_host import AdbHost
from support.paths import WORKLOADS
from support.virtual_device import DEVICE_BUILD, SCRATCH, VirtualDevice

# Two lengths tell the cost of starting and ending from that of recording. A second is 10^9 instructions.
SHORT, LONG = 0.5, 2.0
APP = "com.example"


def count(device: VirtualDevice, command: str) -> int:
    """The instructions of a command and its descendants, in the kernel too."""
    done = device.run(f"cd {SCRATCH} && rm -f recording && ./perfctl --local stat --json -e instructions -- "
                      f"sh -c {shlex.quote(f'exec {command} >log 2>&1')}; cat log >&2; test -s recording")
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout)["counts"][0]["count"]


def compare(device: VirtualDevice, own_flags: str, peer: str | None) -> None:
    commands = {"perfd": f"./perfctl --local record {own_flags}"} | ({"simpleperf": peer} if peer else {})
    print(f"{'':12}{'a second':>14}{'start and end':>15}")
    each = {}
    for name, command in commands.items():
        short, long = (count(device, f"{command} -e cpu-clock --duration {seconds} -o recording")
                       for seconds in (SHORT, LONG))
        each[name] = (long - short) / (LONG - SHORT)
        print(f"{name:12}{each[name]:14,.0f}{long - LONG * each[name]:15,.0f}")
    if peer:
        print(f"perfd takes 1/{each['simpleperf'] / each['perfd']:.1f} of simpleperf's instructions a second")


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as home, AdbHost(Path(home)) as host:
        device = VirtualDevice(host, qemu_flags=["-icount", "shift=0"])
        # QEMU has one count for all its CPUs.
        device.shell("for cpu in 1 2 3; do echo 0 >/sys/devices/system/cpu/cpu$cpu/online; done")
        for program in ("perfd", "perfctl"):
            device.push(DEVICE_BUILD / "arm64" / program)
        peer = options.simpleperf_arm64 and device.push(options.simpleperf_arm64.resolve())
        if not peer:
            print("simpleperf is left out; add it with: make bench SIMPLEPERF_ARM64=path/to/simpleperf")

        print(f"a deep stack at {tools.HZ} Hz, for {SHORT:g} s and {LONG:g} s")
        pid = device.start(f"{device.push(device.compile(WORKLOADS / 'deep.c'))} {stacks.LIFETIME} 31 64")
        compare(device, f"--sources stacks -F {tools.HZ} -p {pid}",
                peer and f"{peer} record -g -f {tools.HZ} -p {pid}")
        device.kill(pid)

        print("\n--app with all its sources, at the default rate, beside simpleperf's stacks and waits")
        pid = device.start_app(APP)
        compare(device, f"--app {APP}",
                peer and f"{peer} record -g -f {tools.DEFAULT_HZ} --trace-offcpu -p {pid}")
