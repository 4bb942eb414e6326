"""`perfctl report` on Perfetto traces of 20 MB and 200 MB, beside Perfetto's trace processor."""
import argparse
import json
import statistics
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from bench import phone_trace
from bench.traces import measure
from support.paths import PERFCTL

SMALL_MB, LARGE_MB = 20, 200
# Loading is nearly all that this costs, so the peer is asked for less than a report.
QUERY = "select count(*) from sched;"


def check_that_all_is_read(trace: Path, written: Counter[str]) -> None:
    report = json.loads(subprocess.check_output([PERFCTL, "report", "--json", trace]))
    read = {"slices": report["markers"]["count"], "calls": report["binder"]["completed"],
            "frames": report["frames"]["count"]}
    assert read == {name: written[name] for name in read}, (read, written)


def measure_size(megabytes: int, folder: str, options: argparse.Namespace) -> dict[str, tuple[float, float]]:
    """Each tool's median CPU seconds, and its largest peak in megabytes."""
    trace, query = Path(folder, "trace.pftrace"), Path(folder, "query.sql")
    written = phone_trace.write(trace, megabytes * 1_000_000)
    print(f"{megabytes} MB: " + ", ".join(f"{written[name]:,} {name}"
                                          for name in ("switches", "slices", "calls", "frames")))
    check_that_all_is_read(trace, written)
    commands: dict[str, list[str | Path]] = {"report": [PERFCTL, "report", trace]}
    if options.trace_processor:
        query.write_text(QUERY)
        commands["trace processor"] = [options.trace_processor.resolve(), "-q", query, trace]
    rounds = [{name: measure(command, folder) for name, command in commands.items()}
              for _ in range(options.runs)]
    costs = {name: (statistics.median(each[name][0] for each in rounds),
                    max(each[name][1] for each in rounds)) for name in commands}
    for name, (seconds, peak) in costs.items():
        print(f"  {name:<16} {seconds:6.2f} s  {peak:6.0f} MB")
    return costs


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(prefix="perfd-bench-") as folder:
        small, large = (measure_size(megabytes, folder, options) for megabytes in (SMALL_MB, LARGE_MB))
    seconds, peak = large["report"]
    print(f"ten times the trace: {seconds / small['report'][0]:.1f} times the CPU time, and "
          f"{peak / small['report'][1]:.1f} times the memory (target: at most 12)")
    if not options.trace_processor:
        print("the trace processor is left out; add it with TRACE_PROCESSOR=path/to/trace_processor_shell")
        return
    their_seconds, their_peak = large["trace processor"]
    print(f"to the trace processor, at {LARGE_MB} MB: 1/{their_seconds / seconds:.1f} of the CPU time, and "
          f"1/{their_peak / peak:.1f} of the memory (target: at most 1/3)")
