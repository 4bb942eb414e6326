"""`perfctl report` on a phone's ftrace text, beside `gzip -1` of the same file."""
import argparse
import gzip
import statistics
import subprocess
import tempfile
from pathlib import Path

from support.paths import BUILD, PERFCTL, ROOT

TRACE = ROOT.parent / "shared" / "data" / "ftrace" / "phone_scroll.txt.gz"
MAX_MB = 40


def measure(command: list[str | Path], folder: str) -> tuple[float, float]:
    """CPU seconds and peak megabytes."""
    usage = Path(folder) / "usage"
    subprocess.run([BUILD / "bench" / "measure", usage, *command], stdout=subprocess.DEVNULL, check=True)
    seconds, kibibytes = map(float, usage.read_text().split())
    return seconds, kibibytes * 1024 / 1e6


def run(options: argparse.Namespace) -> None:
    if not TRACE.exists():
        print(f"skipped: {TRACE} is absent")
        return
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder) / "trace.txt"
        plain.write_bytes(gzip.decompress(TRACE.read_bytes()))
        commands: dict[str, list[str | Path]] = {
            "gzip -1": ["gzip", "-1", "-c", plain],
            "report": [PERFCTL, "report", plain],
            "report --json": [PERFCTL, "report", "--json", plain],
            "report, gzipped": [PERFCTL, "report", TRACE],
        }
        rounds = [{name: measure(command, folder) for name, command in commands.items()}
                  for _ in range(max(options.runs, 5))]
        print(f"{plain.stat().st_size / 1e6:.0f} MB of text. Targets for report: under 1.00 of gzip's time, "
              f"and under {MAX_MB} MB")
    seconds = {name: statistics.median(figures[name][0] for figures in rounds) for name in commands}
    for name in commands:
        megabytes = max(figures[name][1] for figures in rounds)
        print(f"{name:<16} {seconds[name]:5.2f} s  {seconds[name] / seconds['gzip -1']:5.2f} of gzip  "
              f"{megabytes:5.1f} MB")
