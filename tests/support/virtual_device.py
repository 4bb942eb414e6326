"""The virtual device: an arm64 QEMU guest that a real adb server reaches. See docs/contributing.md.

The guest runs a second adbd, always as root, for a second adb server. That one is the harness's own way in,
so it works in every mode and with the cable out, and programs under test see one device.
"""
import os
import shlex
import signal
import struct
import subprocess
import sys
import tempfile
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, Sequence

from support.adb_host import AdbHost, Argument, wait_until
from support.paths import BUILD, ROOT

DEVICE_BUILD = ROOT / "build"
SCRATCH = PurePosixPath("/data/local/tmp")

_IMAGE = DEVICE_BUILD / "virtual-device"
_QEMU = ["qemu-system-aarch64", "-accel", "tcg", "-machine", "virt", "-smp", "4", "-m", "1024",
         "-nodefaults", "-display", "none", "-no-reboot"]
# The second signs return addresses, with an algorithm that is quick to emulate.
_CPUS = {"4k": "cortex-a76", "16k": "max,pauth-impdef=on,sve=off,sme=off,lpa2=off"}
# What defends a real machine only slows an emulated one: code at a new address is translated again.
_FOR_SPEED = ("nokaslr norandmaps mitigations=off cryptomgr.notests init_on_alloc=0 hardened_usercopy=off "
              "randomize_kstack_offset=off audit=0 apparmor=0 nowatchdog")
_TRIPLETS = {"arm64": "aarch64-linux-gnu", "arm": "arm-linux-gnueabihf"}
_COMPILER_FLAGS = [f"-I{ROOT}", "-D_GNU_SOURCE", "-O2", "-g", "-fomit-frame-pointer", "-funwind-tables",
                   "-static", "-pthread", "-Wl,--eh-frame-hdr,-z,max-page-size=16384"]
_HARNESS_SERVER = ("-P", "5038")
_HARNESS_SERIAL = "127.0.0.1:6521"

# For each mode: who adbd is, ro.debuggable, ro.build.type, the API level and kernel.perf_event_paranoid.
_MODES = {"root": ("root", 1, "userdebug", 35, -1), "unrooted": ("shell", 1, "userdebug", 35, -1),
          "stock": ("shell", 0, "user", 35, -1), "stock16": ("shell", 0, "user", 36, 2)}


class LogEntry(NamedTuple):
    buffer: int
    tid: int
    priority: int
    tag: str
    message: str


class VirtualDevice:
    serial = "127.0.0.1:6520"

    def __init__(self, host: AdbHost, pages: str = "4k", qemu_flags: Sequence[str] = ()):
        self.host = host
        self.pages = pages
        self._machine = [*_QEMU, "-cpu", _CPUS[pages], *qemu_flags]
        self.mode = "root"
        self.console = host.home / "console.log"
        self._qemu: subprocess.Popen | None = None
        self._compiled: dict[tuple, Path] = {}
        self._make_device_tree()
        host.run("mkfs.ext4", "-q", "-m", "0", "data.img", "512M")
        self.power_on()

    # Running things

    def adb(self, *arguments: Argument, **options: Any) -> subprocess.CompletedProcess:
        return self.host.adb("-s", self.serial, *arguments, **options)

    def run(self, script: str, **options: Any) -> subprocess.CompletedProcess:
        """`adb shell`, as the mode's user, whatever its exit status."""
        return self.adb("shell", script, **{"check": False, **options})

    def shell(self, script: str) -> str:
        """The output of an `adb shell` that must succeed, without the space around it."""
        return self.run(script, check=True).stdout.strip()

    def root_shell(self, script: str) -> str:
        """As `shell`, but as root in any mode, and with the cable in or out."""
        return self._harness_adb("shell", script).stdout.strip()

    def start(self, command: str) -> int:
        """Leaves a command running as the mode's user, in a session of its own. Returns its pid."""
        inner = shlex.quote(f"echo $$; exec {command} >/dev/null 2>&1")
        return int(self.shell(f"pid=$(setsid sh -c {inner} </dev/null 2>/dev/null &); echo $pid"))

    def push(self, file: Path, destination: PurePosixPath | str | None = None) -> str:
        """Returns the path on the device, by default in /data/local/tmp."""
        destination = str(destination or SCRATCH / file.name)
        # Debian's adbd has been seen to drop a long push on a busy host. No test is about this push.
        if self.adb("push", file, destination, check=False).returncode != 0:
            self.plug()
            self.adb("push", file, destination)
        return destination

    def read(self, path: PurePosixPath | str) -> bytes:
        """Any file, read as root."""
        return self._harness_adb("shell", f"cat {shlex.quote(str(path))}", text=False).stdout

    def compile(self, source: Path, *flags: str, arch: str = "arm64") -> Path:
        """A static program for the device, with symbols and without frame pointers. Returns its host path."""
        key = (source, flags, arch)
        if key not in self._compiled:
            program = Path(tempfile.mkdtemp(dir=self.host.home)) / source.stem
            triplet, sysroot = _TRIPLETS[arch], DEVICE_BUILD / "sysroots" / arch
            self.host.run(f"{triplet}-gcc", f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib/{triplet}",
                          *_COMPILER_FLAGS, source, *flags, "-o", program)
            self._compiled[key] = program
        return self._compiled[key]

    # Apps, and what the stand-ins saw

    def start_app(self, package: str, process: str = "", user: int = 0) -> int:
        """Starts the main process, or "remote" or "isolated". Returns its pid when it has its name."""
        if process:
            service = f"{process.title()}Service"
            self.root_shell(f"cmd activity start-service --user {user} -n {package}/.{service}")
        else:
            self.root_shell(f"cmd activity start -W --user {user} -n {package}/.MainActivity")
        name = f"{package}:{process}" if process else package
        return wait_until(lambda: self.pids(name, user), f"{name} to start")[0]

    def pids(self, name: str, user: int | None = None) -> list[int]:
        """The live processes whose argv[0] is `name`, or a path that ends in it."""
        # The shell's built-in commands are much quicker here than ps.
        rows = self.root_shell(f"""
            cd /proc
            for pid in [0-9]*; do
                [ -e $pid/exe ] && read -rd '' name <$pid/cmdline &&
                    [ "${{name##*/}}" = {shlex.quote(name)} ] &&
                    while read -r key uid _; do [ $key != Uid: ] || echo $pid $uid; done <$pid/status
            done
            true""")
        return [int(pid) for pid, uid in map(str.split, rows.splitlines())
                if user in (None, int(uid) // 100000)]

    def kill(self, pid: int) -> None:
        """SIGKILL. Returns when the process is gone."""
        self.root_shell(f"kill -KILL {pid} && while [ -e /proc/{pid}/exe ]; do sleep 0.02; done")

    def set_property(self, name: str, value: str) -> None:
        """Also one that is read-only on Android."""
        self.root_shell(f"print -r -- {shlex.quote(value)} >/dev/__properties__/{shlex.quote(name)}")

    def cmd_calls(self) -> list[list[str]]:
        """The arguments of each run of `cmd`."""
        return [[os.fsdecode(bytes.fromhex(argument)) for argument in line.split(",")]
                for line in self.read("/dev/stand-ins/cmd.log").decode().splitlines()]

    def logcat(self) -> list[LogEntry]:
        """What was sent to logd. A malformed datagram raises an error."""
        entries = []
        for line in self.read("/dev/stand-ins/logd.log").decode().split("\n")[:-1]:
            datagram = bytes.fromhex(line)
            buffer, tid, _, _, priority = struct.unpack_from("<BHIIB", datagram)
            tag, message, _ = datagram[12:].decode(errors="replace").split("\0")
            entries.append(LogEntry(buffer, tid, priority, tag, message))
        return entries

    # Modes, the cable and power

    def set_mode(self, mode: str) -> None:
        """Restarts adbd: "root" is after `adb root`, "unrooted" is before it, "stock" is a user build, and
        "stock16" is one that lets only simpleperf sample the kernel, as Android 16 does."""
        self.mode = mode
        self.unplug()
        self.root_shell(f"{self._mode_script()} && /system/xbin/start-adbd adbd 5555 {_MODES[mode][0]}")
        self.plug()

    def unplug(self) -> None:
        self.host.adb("disconnect", self.serial, check=False)
        wait_until(lambda: self.serial not in self.host.devices(), "the device to leave")

    def plug(self) -> None:
        self._connect(self.serial)

    def cut_power(self) -> None:
        """What the guest has not synced is lost."""
        self._qemu.kill()
        self._qemu.wait()
        self.unplug()
        self.host.adb(*_HARNESS_SERVER, "disconnect")

    def power_on(self) -> None:
        """Boots with the same /data, in the same mode."""
        kernel, = _IMAGE.glob(f"kernel-{self.pages}/boot/vmlinuz-*")
        with self.console.open("w") as console:
            self._qemu = self.host.spawn(
                *self._machine, "-kernel", kernel, "-initrd", _IMAGE / f"initrd-{self.pages}",
                "-dtb", "device.dtb",
                "-append", f"console=ttyAMA0 quiet panic=-1 maxcpus=1 {_FOR_SPEED}",
                "-serial", "stdio",
                # The host's page cache outlives QEMU, so it is as good as a disk.
                "-drive", "id=data,if=none,format=raw,cache=unsafe,file=data.img",
                "-device", "virtio-blk-device,drive=data",
                "-netdev", f"user,id=cable,restrict=on,ipv6=off,hostfwd=tcp:{self.serial}-:5555,"
                           f"hostfwd=tcp:{_HARNESS_SERIAL}-:5556",
                "-device", "virtio-net-device,netdev=cable", stdout=console, stderr=console)
        self.host.adb("start-server")
        self.host.adb(*_HARNESS_SERVER, "start-server")
        wait_until(self._has_booted, f"the guest to boot (see {self.console})")
        self._connect(_HARNESS_SERIAL, *_HARNESS_SERVER)
        if self.mode == "root":
            self.plug()
        else:
            self.set_mode(self.mode)

    def reset(self) -> None:
        """As after a first boot in the present mode, with nothing left running on the device or the host."""
        self.host.kill_spawned(spare=self._qemu)
        status = self._qemu.poll()
        if status is not None:
            last_words = self.console.read_text(errors="replace")
            self.cut_power()
            self.power_on()
            # adb exits with 0 when its device dies under it, so a test's own failure would not tell why.
            if status != -signal.SIGKILL:
                raise RuntimeError(f"the emulator ended by itself, with status {status}:\n{last_words}")
        self.root_shell(f"/system/xbin/reset-device || exit; {self._mode_script()}")
        self.plug()
        self.adb("forward", "--remove-all")

    def _mode_script(self) -> str:
        _, debuggable, build_type, api_level, paranoia = _MODES[self.mode]
        return (f"cd /dev/__properties__; echo {debuggable} >ro.debuggable; "
                f"echo {build_type} >ro.build.type; echo {api_level} >ro.build.version.sdk; "
                f"echo perfd/virtual/virtual:15/QEMU/1:{build_type}/test-keys >ro.build.fingerprint; "
                f"echo {paranoia} >/proc/sys/kernel/perf_event_paranoid")

    def _harness_adb(self, *arguments: Argument, **options: Any) -> subprocess.CompletedProcess:
        return self.host.adb(*_HARNESS_SERVER, "-s", _HARNESS_SERIAL, *arguments, **options)

    def _connect(self, serial: str, *server: str) -> None:
        def is_online() -> bool:
            self.host.adb(*server, "connect", serial, check=False)
            return self.host.adb(*server, "-s", serial, "get-state", check=False).stdout == "device\n"
        wait_until(is_online, f"adbd at {serial}")

    def _has_booted(self) -> bool:
        console = self.console.read_text(errors="replace")
        if self._qemu.poll() is not None:
            raise RuntimeError(f"the guest did not boot:\n{console}")
        return "The virtual device is ready." in console

    def _make_device_tree(self) -> None:
        self.host.run(*self._machine, "-machine", "dumpdtb=qemu.dtb")
        source = self.host.run("dtc", "-q", "-I", "dtb", "qemu.dtb").stdout
        source += (ROOT / "tests/device/image/clusters.dtsi").read_text()
        self.host.run("dtc", "-q", "-I", "dts", "-o", "device.dtb", input=source)


def main(pages: str = "4k") -> None:
    with tempfile.TemporaryDirectory() as home, AdbHost(Path(home)) as host:
        VirtualDevice(host, pages)
        print("The virtual device is up. In this shell, adb and perfctl see it; `exit` switches it off.")
        host.spawn("bash", "--norc", env={"PS1": "virtual-device$ ", "PATH": f"{BUILD}:{os.environ['PATH']}"},
                   cwd=ROOT, stdin=None, stdout=None, stderr=None).wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
