"""Runs the benchmarks. See docs/benchmarks.md."""
import argparse
import importlib
import os
import subprocess
from pathlib import Path

from bench import tools

# Modules of this folder, each with a `run(options)`.
SUITES = [
    "stacks",
    "fast",
    "minute",
    "app",
    "trace_events",
    "rings",
    "distortion",
    "hour",
    "heap",
    "interruption",
    "scale",
    "instructions",
    "answers",
    "reading",
    "large_library",
    "looper",
    "catalogue",
    "gate",
    "page",
    "explain",
    "query",
    "traces",
    "perfetto",
    "fleet",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SUITES, action="append", help="may be repeated")
    parser.add_argument("--simpleperf", type=Path, help="its static build for this machine")
    parser.add_argument("--simpleperf-arm64", type=Path, help="its static build for the virtual device")
    parser.add_argument("--trace-processor", type=Path, help="Perfetto's trace_processor_shell")
    parser.add_argument("--program", choices=["clang", "python", "node", "java"], action="append")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=5)
    options = parser.parse_args()
    for peer in (options.simpleperf, options.simpleperf_arm64, options.trace_processor):
        if peer and not os.access(peer, os.X_OK):
            parser.error(f"{peer} is not an executable file")
    # A daemon that is already running would do perfd's work outside the processes that are measured.
    if subprocess.run([tools.PERFCTL, "--local", "status"], capture_output=True).returncode != 3:
        parser.error("a perfd is running on this machine; stop it first")

    for suite in options.only or SUITES:
        print(f"\n== {suite}")
        importlib.import_module(f"bench.{suite}").run(options)


if __name__ == "__main__":
    main()
