"""How well turns agree with a real Looper's own clock, and what recording them costs."""
import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from bench.tools import WITH_TRACEFS
from support.paths import PERFCTL, PERFD
from support.planted import compile_looper, own_times, turns_in_order

MS = 1_000_000
PLANTED = [f"{kind}:{ms}" for ms in (5, 20, 100) for kind in ("compute", "sleep", "preempted")]

Times = list[dict[str, Any]]


def cpu_seconds_of(daemon: int) -> float:
    """Its own and its recorders', once it has waited for all of them."""
    while Path(f"/proc/{daemon}/task/{daemon}/children").read_text():
        time.sleep(0.01)
    fields = Path(f"/proc/{daemon}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def record(program: Path, arguments: list[str]) -> tuple[Times, Times, float]:
    """Records all sources. Returns the program's own times, its turns, and the profiler's CPU seconds."""
    socket, recording = program.with_name("socket"), program.with_name("looper.perfd")

    def perfctl(*words: str | Path) -> str:
        return subprocess.run([PERFCTL, "--socket", socket, *words], capture_output=True, text=True,
                              check=True).stdout.strip()

    serve = [*WITH_TRACEFS, PERFD, "--socket", socket, "--state-dir", program.with_name("state")]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as daemon, subprocess.Popen(
            [program, "--wait", *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            text=True) as target:
        try:
            next(line for line in daemon.stderr if "is serving" in line)
            target.stdout.readline()
            session = perfctl("start", "--sources", "all", "-p", str(target.pid))
            output, _ = target.communicate("\n")
            perfctl("wait", session)
            cpu_seconds = cpu_seconds_of(daemon.pid)
            perfctl("pull", session, "-o", recording)
        finally:
            daemon.terminate()
            daemon.communicate()
    report = json.loads(subprocess.check_output([PERFCTL, "report", "--json", recording]))
    own, turns = own_times(output), turns_in_order(report, target.pid)
    if len(turns) != len(own):
        raise SystemExit(f"{len(own)} messages gave {len(turns)} turns: {report['quality']}")
    return own, turns, cpu_seconds


def measure_agreement(program: Path) -> None:
    own, turns, _ = record(program, PLANTED)
    print(f"{'message':14}" + "".join(f"{kind + ' ms: own, perfd':>26}"
                                      for kind in ("wall", "cpu", "runnable", "blocked")))
    worst = 0.0
    for planted, message, turn in zip(PLANTED, own, turns):
        message["blocked_ns"] = max(0, message["wall_ns"] - message["cpu_ns"] - message["runnable_ns"])
        keys = ("wall_ns", "cpu_ns", "runnable_ns", "blocked_ns")
        print(f"{planted:14}" + "".join(f"{message[key] / MS:17.2f}{turn[key] / MS:9.2f}" for key in keys))
        worst = max(worst, *(abs(turn[key] - message[key]) / max(0.05 * message[key], MS) for key in keys))
    print(f"the worst difference is {worst:.2f} of the allowance of 5% or 1 ms (target: at most 1)")


def cpu_us_per_message(own: Times) -> float:
    """From one message's start to the next's, so with the poll and the switches between them."""
    return (own[-1]["thread_cpu_ns"] - own[0]["thread_cpu_ns"]) / (len(own) - 1) / 1000


def measure_cost(program: Path, options: argparse.Namespace) -> None:
    ticks = ["--ticks", str(int(options.seconds * 2000))]
    shares, rates, added, inside = [], [], [], []
    for _ in range(options.runs):
        alone = own_times(subprocess.check_output([program, "--ticks", "2000"], text=True))
        own, _, cpu_seconds = record(program, ticks)
        seconds = (own[-1]["start_ns"] - own[0]["start_ns"]) / 1e9
        shares.append(cpu_seconds / seconds)
        rates.append(len(own) / seconds)
        added.append(cpu_us_per_message(own) - cpu_us_per_message(alone))
        inside.append(statistics.median(message["wall_ns"] for message in own) / 1000
                      - statistics.median(message["wall_ns"] for message in alone) / 1000)
    print(f"all sources, at {statistics.median(rates):,.0f} messages a second: "
          f"{statistics.median(shares):.2%} of one core (target: under 3% at 1,000)")
    print(f"time added to a message: {statistics.median(added):.1f} µs of its thread's CPU time, of which "
          f"{statistics.median(inside):.1f} µs inside the handler")


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        program = compile_looper(Path(folder))
        measure_agreement(program)
        measure_cost(program, options)
