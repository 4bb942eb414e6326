"""How long `start` and `stop` take, and what the daemon costs while idle."""
import argparse
import re
import statistics
import tempfile
import time
from pathlib import Path

from bench import programs, stacks, tools
from support.daemon import Daemon

ROUNDS = 10
# After a second without perf events the kernel unhooks them from its scheduler, and the next must wait for it
# to hook them up again. That is the usual case, and the slower.
PAUSE = 1.2


def wake_ups(pid: int) -> int:
    return sum(int(count) for status in Path(f"/proc/{pid}/task").glob("*/status")
               for count in re.findall(r"ctxt_switches:\s+(\d+)", status.read_text()))


def megabytes(pid: int, field: str) -> float:
    [kib] = re.findall(rf"^{field}:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)
    return int(kib) * 1024 / stacks.MB


def run(options: argparse.Namespace) -> None:
    times: dict[str, list[float]] = {"start": [], "stop": []}
    with (tempfile.TemporaryDirectory() as name, Daemon(Path(name)) as daemon,
          stacks.running(programs.PYTHON) as target):
        def timed(command: str, *arguments: object) -> str:
            before = time.perf_counter()
            output = daemon.run(command, *arguments).stdout
            times[command].append((time.perf_counter() - before) * 1e3)
            return output.strip()

        for _ in range(ROUNDS):
            time.sleep(PAUSE)
            session = timed("start", "--sources", "stacks", "-F", tools.HZ, "-p", target.pid)
            time.sleep(0.5)
            timed("stop", session)
        print(f"all of perfctl, {ROUNDS} times (target: within 50 ms)")
        for command, each in times.items():
            print(f"{command:6}{statistics.median(each):6.1f} ms, and at most {max(each):.1f}")

        time.sleep(PAUSE)
        before = wake_ups(daemon.pid)
        time.sleep(options.seconds)
        woken = wake_ups(daemon.pid) - before
        print(f"idle afterwards, the daemon woke {woken} times in {options.seconds:g} s (target: 0), "
              f"and has {megabytes(daemon.pid, 'Anonymous'):.2f} MB of private memory "
              f"(target: under 2), {megabytes(daemon.pid, 'Rss'):.2f} MB with its program and libraries")
