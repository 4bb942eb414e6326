"""Perfetto's real service on the virtual device, at Android's sockets."""
from support.adb_host import wait_until
from support.paths import ROOT
from support.virtual_device import SCRATCH

UNPACKED = ROOT / "build" / "traced" / "arm64" / "usr"
LIBRARIES = ("ld-linux-aarch64.so.1", "libc.so.6", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6",
             "libz.so.1")
PRODUCERS = "/dev/socket/traced_producer"
RUN = (f"PERFETTO_CONSUMER_SOCK_NAME=/dev/socket/traced_consumer PERFETTO_PRODUCER_SOCK_NAME={PRODUCERS} "
       f"setsid {SCRATCH / LIBRARIES[0]} --library-path {SCRATCH} {SCRATCH}")
DETACHED = "</dev/null >/dev/null 2>&1 &"


class DevicePerfetto:
    """It runs until the device is reset."""

    def __init__(self, device):
        self.device = device
        for file in (*(f"lib/aarch64-linux-gnu/{name}" for name in LIBRARIES), "lib/perfetto/libperfetto.so",
                     "sbin/traced", "sbin/traced_probes", "bin/perfetto"):
            device.push((UNPACKED / file).resolve(), SCRATCH / file.rpartition("/")[2])
        device.root_shell(f"umask 0; {RUN}/traced {DETACHED} {RUN}/traced_probes {DETACHED}")
        self._await_source("linux.ftrace")

    def _await_source(self, name):
        wait_until(lambda: name in self.sessions(), name)

    def hold_trace_buffer(self, *events):
        self.client = self.device.root_shell(
            f"{RUN}/perfetto -t 1h -o {SCRATCH}/theirs {' '.join(events)} {DETACHED} echo $!")
        wait_until(lambda: self.device.root_shell("cat /sys/kernel/tracing/tracing_on") == "1", "its session")

    def stop_session(self):
        """Returns its trace."""
        pid = self.client
        self.device.root_shell(f"kill {pid}; while [ -e /proc/{pid}/exe ]; do sleep 0.1; done")
        path = self.device.host.home / "theirs.pftrace"
        path.write_bytes(self.device.read(SCRATCH / "theirs"))
        return path

    def start_sampler(self):
        """Returns the pid of the stand-in for traced_perf."""
        pid = self.device.root_shell(f"setsid traced_perf {PRODUCERS} {DETACHED} echo $!")
        self._await_source("linux.perf")
        return int(pid)

    def sessions(self):
        return self.device.run(f"{RUN}/perfetto --query").stdout

    def start_frame_timeline(self, pid, ms):
        """Returns a function that shows a late frame of the process."""
        program = self.device.push(self.device.compile(ROOT / "tests/device/programs/frame_timeline.c"))
        producer = self.device.start(f"{program} {PRODUCERS} {pid} {ms}")
        self._await_source("frametimeline")
        return lambda: self.device.shell(f"kill -USR1 {producer}")
