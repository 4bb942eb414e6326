import fcntl
import functools
import itertools
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.paths import PERFCTL, PERFD, WORKLOADS
from support.traced import UNPACKED, Traced
from support.tracing import BPF_PRINTK, TraceBuffer


@pytest.fixture
def folder():
    """Short enough for a socket's path, and open to other users."""
    with tempfile.TemporaryDirectory(prefix="perfd-test-") as name:
        Path(name).chmod(0o777)
        yield Path(name)


@pytest.fixture
def public_programs(folder):
    """perfd and perfctl, where a user who cannot enter the checkout can run them."""
    return [Path(shutil.copy(program, folder)) for program in (PERFD, PERFCTL)]


@pytest.fixture
def daemon(folder):
    with Daemon(folder) as running:
        yield running


@pytest.fixture
def no_daemon(folder):
    """perfctl where nothing listens on the default socket, with temporary files in `folder`."""
    return ["unshare", "-n", "env", "-u", "PERFD_SOCKET", f"TMPDIR={folder}", PERFCTL, "--local"]


@pytest.fixture(scope="session")
def build():
    """build("split.c", "-static") compiles a workload once, and returns its path."""
    numbers = itertools.count()
    with tempfile.TemporaryDirectory(prefix="perfd-workloads-") as root:
        Path(root).chmod(0o755)

        @functools.cache
        def compile_once(source, *flags):
            program = Path(root, str(next(numbers)), Path(source).stem)
            program.parent.mkdir()
            subprocess.run(["g++" if source.endswith(".cpp") else "gcc", "-O2", "-fomit-frame-pointer",
                            "-pthread", *flags, WORKLOADS / source, "-o", program], check=True)
            return program

        yield compile_once


@pytest.fixture
def spawn():
    """Starts a program that is killed at the end of the test. With `ready`, waits for its first line."""
    processes = []

    def start(*command, ready=False, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1, **options}
        processes.append(subprocess.Popen([str(word) for word in command], **options))
        if ready:
            assert processes[-1].stdout.readline() == "ready\n"
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def busy(spawn, build):
    """The pid of a program that computes until the test ends."""
    return spawn(build("split.c"), 600).pid


@pytest.fixture
def idle(spawn):
    """The pid of a program that sleeps until the test ends."""
    return spawn("sleep", 600).pid


@pytest.fixture
def with_tracefs():
    """A command that runs perfd in a mount namespace of its own, where tracefs is mounted."""
    return ["unshare", "-m", "sh", "-c",
            'mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing; exec "$0" "$@"',
            PERFD]


@pytest.fixture
def top_level_only(with_tracefs):
    """As `with_tracefs`, where no instance can be made."""
    hide = 'mount -t tmpfs -o ro none /sys/kernel/tracing/instances; exec "$0" "$@"'
    return [*with_tracefs[:-1], "sh", "-c", hide, PERFD]


@pytest.fixture(params=["with_tracefs", "top_level_only"])
def either_way(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def trace_buffer(spawn, with_tracefs):
    """The top-level trace buffer, which is one for the whole machine. Every test that writes or records
    markers takes its turn here, since they all go through it."""
    holder = spawn(*with_tracefs[:-1], "sh", "-c", "echo ready; exec sleep 3600", ready=True)
    buffer = TraceBuffer(Path(f"/proc/{holder.pid}/root/sys/kernel/tracing"))
    # A file of tracefs, so that runs which share no other file system take turns too.
    with open(buffer.folder / "README") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        before = {name: buffer.read(name) for name in ("trace_clock", "tracing_on")}
        if (events := buffer.events()) - {BPF_PRINTK}:
            pytest.skip("another tracer is using this machine's trace buffer")
        buffer.write("tracing_on", 1)
        yield buffer
        buffer.set_events(events)
        for name, value in before.items():
            if buffer.read(name) != value:
                buffer.write(name, value)


@pytest.fixture
def perfetto(folder, spawn, with_tracefs, trace_buffer):
    """Perfetto's own service and its reader of ftrace, on private sockets."""
    if not UNPACKED.exists():
        pytest.skip("Debian unstable's perfetto could not be fetched")
    before = {name: trace_buffer.read(name) for name in ("buffer_size_kb", "buffer_percent")}
    with Traced(folder, spawn, with_tracefs[:-1]) as running:
        yield running
    for name, value in before.items():
        trace_buffer.write(name, value)
