"""The scheduler's events and markers: perfd beside Perfetto's traced and traced_probes, all as services."""
import argparse
import contextlib
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from bench import service, stacks, tools
from support.paths import BUILD
from support.traced import UNPACKED, Traced
from support.tracing import read_rows

# The events that perfd takes, in Perfetto's cheapest form, and written as they come.
CONFIG = """
buffers { size_kb: 32768 }
write_into_file: true
file_write_period_ms: 1000
flush_period_ms: 1000
data_sources { config { name: "linux.ftrace" ftrace_config {
    ftrace_events: "ftrace/print" ftrace_events: "sched/sched_switch" ftrace_events: "sched/sched_waking"
    ftrace_events: "sched/sched_wakeup_new" ftrace_events: "task/task_newtask"
    ftrace_events: "task/task_rename"
    compact_sched { enabled: true }
} } }
"""


def cpu_share(pids: list[int], seconds: float) -> float:
    time.sleep(1)
    before = sum(map(service.cpu_seconds_of, pids))
    time.sleep(seconds)
    return (sum(map(service.cpu_seconds_of, pids)) - before) / seconds


def run_perfd(folder: Path, seconds: float) -> tuple[float, float]:
    """Its share of a core, and its bytes a second."""
    with service.serving(folder) as (pid, perfctl):
        session = perfctl("start", "--sources", "markers", "-p", pid)
        share = cpu_share([pid], seconds)
        perfctl("stop", session)
        perfctl("pull", session, "-o", folder / "own.perfd")
    return share, (folder / "own.perfd").stat().st_size / (seconds + 1)


def run_perfetto(folder: Path, seconds: float) -> tuple[float, float]:
    with contextlib.ExitStack() as processes:
        def spawn(*command: object) -> subprocess.Popen[str]:
            return processes.enter_context(subprocess.Popen(
                list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True))

        with Traced(folder, spawn, tools.WITH_TRACEFS) as traced, traced.recording(CONFIG, folder / "trace"):
            share = cpu_share([traced.service.pid, traced.probes.pid], seconds)
    return share, (folder / "trace").stat().st_size / (seconds + 1)


@contextlib.contextmanager
def trace_buffer_restored():
    """Perfetto leaves it changed."""
    def shell(script: str) -> str:
        return subprocess.check_output([*tools.WITH_TRACEFS, "sh", "-c", f"cd /sys/kernel/tracing; {script}"],
                                       text=True)

    undo = shell(r"""echo "echo $(grep -o '[0-9]*)*$' buffer_size_kb | tr -d ')') >buffer_size_kb"
                     echo "echo $(grep -o '\[.*]' trace_clock | tr -d '[]') >trace_clock"
                     for name in tracing_on buffer_percent; do echo "echo $(cat $name) >$name"; done""")
    try:
        yield
    finally:
        shell(undo)


def run(options: argparse.Namespace) -> None:
    if not UNPACKED.exists():
        print("skipped: Debian unstable's perfetto could not be fetched")
        return
    seconds, rounds = options.seconds * 2, []
    with stacks.running([BUILD / "bench" / "ticks"]), tempfile.TemporaryDirectory() as name:
        for _ in range(options.runs):
            own = run_perfd(Path(name), seconds)
            with trace_buffer_restored():
                rounds.append((*own, *run_perfetto(Path(name), seconds)))
        switches = len(read_rows(Path(name) / "own.perfd", "switch")) / (seconds + 1)
    own_cpu, own_bytes, their_cpu, their_bytes = map(statistics.median, zip(*rounds))
    print(f"{switches:,.0f} switches a second")
    print(f"perfd     {own_cpu:6.2%} of a core, {own_bytes / switches:5.1f} bytes a switch")
    print(f"Perfetto  {their_cpu:6.2%} of a core, {their_bytes / switches:5.1f} bytes a switch")
    print(f"perfd takes {own_cpu / their_cpu:.2f} of its CPU time (target: 0.5), "
          f"and {own_bytes / their_bytes:.2f} of its bytes (target: 0.25)")
