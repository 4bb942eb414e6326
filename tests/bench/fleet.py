"""`status` and `collect` on 50 real daemons behind the real adb server."""
import argparse
import os
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support.adb_host import AdbHost, Argument
from support.lab import Lab, Phone, read_index
from support.paths import PERFCTL
from support.protos import recording_pb2
from support.recordings import Chunk

DEVICES = 50
RUNS = 9
SESSIONS_EACH = 10
LARGE_RECORDINGS, LARGE_MEGABYTES = 8, 16


def measure(host: AdbHost, *arguments: Argument) -> tuple[float, float]:
    """The wall and CPU seconds of all of perfctl."""
    start = time.perf_counter()
    with (host.home / "output").open("w") as output:
        child = host.spawn(PERFCTL, *arguments, stdout=output, stderr=output)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError((host.home / "output").read_text())
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def print_median(host: AdbHost, line: str, target: str = "") -> None:
    wall, cpu = map(statistics.median, zip(*(measure(host, *line.split()) for _ in range(RUNS))))
    print(f"{wall * 1e3:7.0f} ms, {cpu * 1e3:4.0f} ms of CPU  {line}{target}")


def record_large(phone: Phone) -> None:
    """Lengthens a session that was cut off with chunks that do not compress, which perfd then recovers."""
    session = phone.ask(start={"pids": [os.getpid()], "sources": ["resources"]}).session.id
    phone.daemon.kill()
    noise = random.Random(1).randbytes(10**6)
    chunk = Chunk(recording_pb2.Chunk(libraries=[{"build_id": noise}]), stream=9).encode()
    with phone.recording(session).open("ab") as recording:
        recording.write(chunk * LARGE_MEGABYTES)
    phone.daemon.start()


def collect_small(host: AdbHost, phones: list[Phone]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda phone: phone.record(suite="startup", build="412"), phones * SESSIONS_EACH))
    wall, cpu = measure(host, "collect", "small")
    count = len(read_index(host.home / "small"))
    print(f"collect, {count} small sessions: {count / wall:,.0f} a second, {cpu / count * 1e3:.2f} ms of CPU "
          f"and {(host.home / 'small/index.db').stat().st_size / count:,.0f} bytes of index each")


def collect_large(host: AdbHost, phones: list[Phone]) -> None:
    for phone in phones[:LARGE_RECORDINGS]:
        record_large(phone)
    wall, cpu = measure(host, "collect", "large")
    megabytes = sum(row["bytes"] for row in read_index(host.home / "large").values()) / 1e6
    print(f"collect, {megabytes:.0f} MB from {LARGE_RECORDINGS} devices: {megabytes / wall:.0f} MB a second, "
          f"{cpu / megabytes * 1e3:.1f} ms of CPU a MB")


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as home, AdbHost(Path(home)) as host, Lab(host, DEVICES) as phones:
        print(f"{DEVICES} devices; all of perfctl, median of {RUNS}")
        print_median(host, "--all-devices status", "  (target: under 1,000 ms)")
        print_median(host, "--all-devices status --prometheus")
        print_median(host, "collect idle")
        collect_small(host, phones)
        collect_large(host, phones)
