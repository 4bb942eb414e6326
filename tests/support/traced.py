"""Perfetto's real service, and a stand-in for SurfaceFlinger that gives it a frame timeline."""
import contextlib
import mmap
import os
import socket
import struct
import subprocess
import sysconfig
import threading
import time

from support.paths import ROOT
from support.perfetto import BOOTTIME, message, varint

UNPACKED = ROOT / "build" / "traced" / "host" / "usr"


class Traced:
    """`command` gives its programs a tracefs. `environment` leads other programs to the service."""

    def __init__(self, folder, spawn, command):
        self.folder, self.spawn = folder, spawn
        self.environment = ["env", *(f"PERFETTO_{side}_SOCK_NAME={folder / side}"
                                     for side in ("PRODUCER", "CONSUMER"))]
        libraries = UNPACKED / "lib" / sysconfig.get_config_var("MULTIARCH")
        self.command = [*command, *self.environment, "TRACED_NOTIFY_FD=1", "TRACED_PROBES_NOTIFY_FD=1",
                        next(libraries.glob("ld-linux*")), "--library-path",
                        f"{libraries}:{UNPACKED}/lib/perfetto"]

    def start(self, program, *arguments):
        """Waits for the byte by which it says that it is ready."""
        process = self.spawn(*self.command, UNPACKED / program, *arguments)
        assert process.stdout.read(1) in ("1", "\0")
        return process

    def __enter__(self):
        self.service, self.probes = self.start("sbin/traced"), self.start("sbin/traced_probes")
        return self

    def __exit__(self, *_):
        for process in (self.probes, self.service):
            process.terminate()
            process.wait(timeout=60)

    @contextlib.contextmanager
    def recording(self, config, trace):
        (self.folder / "config").write_text(config)
        client = self.start("bin/perfetto", "--txt", "-c", self.folder / "config", "-o", trace, "--notify-fd",
                            1)
        try:
            yield
        finally:
            client.terminate()
            client.wait(timeout=60)

    def has_perfds_sessions(self):
        listed = subprocess.check_output([*self.command, UNPACKED / "bin/perfetto", "--query"], text=True)
        return "perfd " in listed.partition("TRACING SESSIONS")[2]


def read_fields(data):
    """Each field's values, for messages of varints and bytes."""
    def number():
        value = shift = 0
        for byte in rest:
            value, shift = value | (byte & 0x7f) << shift, shift + 7
            if byte < 0x80:
                return value

    rest, fields = iter(data), {}
    while (tag := number()) is not None:
        value = bytes(next(rest) for _ in range(number())) if tag & 7 == 2 else number()
        fields.setdefault(tag >> 3, []).append(value)
    return fields


class Producer:
    """It offers the service one source, and takes a page of shared memory for each commit."""
    SETUP_TRACING, START, STOP, FLUSH = 3, 1, 2, 5
    ONE_COMPLETE_CHUNK = 1 << 28 | 3

    def __init__(self, traced, name, descriptor):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(traced.folder / "PRODUCER"))
        self.lock, self.requests, self.pages = threading.RLock(), 0, 0
        self.descriptors, self.buffers, self.chunks = [], {}, {}
        self.send({3: {1: "ProducerPort"}})
        binding = read_fields(self.receive()[4][0])
        self.service = binding[2][0]
        self.methods = {each[2][0].decode(): each[1][0] for each in map(read_fields, binding[3])}
        self.call("InitializeConnection", {3: name})
        self.commands = self.call("GetAsyncCommand", {})
        registration = self.call("RegisterDataSource", {1: descriptor})
        while self.receive()[2] != [registration]:
            pass
        threading.Thread(target=self.obey, daemon=True).start()

    def send(self, fields):
        with self.lock:
            self.requests += 1
            frame = message({2: self.requests, **fields})
            self.socket.sendall(struct.pack("<I", len(frame)) + frame)
            return self.requests

    def call(self, method, request):
        return self.send({5: {1: self.service, 2: self.methods[method], 3: request}})

    def receive(self):
        prefix, descriptors, _, _ = socket.recv_fds(self.socket, 4, 1)
        self.descriptors += descriptors
        return prefix and read_fields(self.socket.recv(*struct.unpack("<I", prefix), socket.MSG_WAITALL))

    def obey(self):
        with contextlib.suppress(ConnectionError):
            while frame := self.receive():
                if frame[2] == [self.commands]:
                    for kind, [body] in read_fields(read_fields(frame[6][0]).get(3, [b""])[0]).items():
                        with self.lock:
                            self.take_command(kind, read_fields(body))

    def take_command(self, kind, fields):
        if kind == self.SETUP_TRACING:
            self.page_size = fields[1][0] << 10
            self.memory = mmap.mmap(self.descriptors[0], os.fstat(self.descriptors[0]).st_size)
        elif kind == self.START:
            self.buffers[fields[1][0]] = read_fields(fields[2][0])[2][0]
        elif kind == self.STOP:
            del self.buffers[fields[1][0]]
        elif kind == self.FLUSH:
            self.call("CommitData", {3: fields[2][0]})

    def commit(self, writer, buffer, packets):
        page, self.pages = self.pages % (len(self.memory) // self.page_size), self.pages + 1
        self.chunks[writer] = self.chunks.get(writer, -1) + 1
        data = struct.pack("<IIIHH", self.ONE_COMPLETE_CHUNK, 0, self.chunks[writer], writer, len(packets))
        data += b"".join(varint(len(packet)) + packet for packet in packets)
        self.memory[page * self.page_size:page * self.page_size + len(data)] = data
        self.call("CommitData", {1: {1: page, 2: 0, 3: buffer}})


class SurfaceFlinger(Producer):
    def __init__(self, traced):
        self.vsync = 0
        super().__init__(traced, "surfaceflinger", {1: "android.surfaceflinger.frametimeline"})

    def show(self, pid, start_ns, end_ns, layers=1, expired=False):
        """A frame that was due to take 16 ms. Its times are on the monotonic clock."""
        ahead_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME) - time.monotonic_ns()
        due_ns, packets = start_ns + 16_000_000, []
        self.vsync += 1
        late = end_ns > due_ns
        judgement = {6: 2 if late else 1, 7: not late, 9: 64 if late else 1, 10: 2 if expired
                     else 1, 11: True}
        for layer in range(layers):
            names = {2: self.vsync, 3: self.vsync + 5000, 4: pid, 5: f"TX - com.example/.Main#{layer}"}
            for kind, until_ns, fields in ((3, due_ns, names), (4, end_ns, {**names, **judgement})):
                cookie = self.vsync * 100 + len(packets)
                packets += [message({8: start_ns + ahead_ns, 58: BOOTTIME,
                                     76: {kind: {1: cookie, **fields}}}),
                            message({8: until_ns + ahead_ns, 58: BOOTTIME, 76: {5: {1: cookie}}})]
        with self.lock:
            for instance, buffer in self.buffers.items():
                self.commit(instance, buffer, packets)
