"""Linux perf, as a maker and a reader of perf.data, with a home of its own for its cache of files."""
import os
import re
import subprocess
from pathlib import Path


def run(folder: Path, *arguments: str | Path) -> bytes:
    done = subprocess.run(["perf", *arguments], capture_output=True, timeout=120,
                          env={**os.environ, "HOME": str(folder), "DEBUGINFOD_URLS": ""})
    assert done.returncode == 0, done.stderr
    return done.stdout


def record(output: Path, flags: str, *command: str | Path) -> Path:
    run(output.parent, "record", "--no-buildid-cache", "--no-bpf-event", *flags.split(), "-o", output, "--",
        *command)
    return output


def self_samples(path: Path, key: str = "symbol") -> dict[str, int]:
    """By name, of all events together, with the largest first."""
    text = run(path.parent, "report", "-i", path, "--stdio", "--no-children", "--no-inline", "-g", "none",
               "-F", f"sample,{key}", "--sort", key).decode()
    samples: dict[str, int] = {}
    for count, name in re.findall(r"^ +(\d+) +(?:\[.\] )?(.*?)(?: +- +-)? *$", text, re.M):
        samples[name] = samples.get(name, 0) + int(count)
    return dict(sorted(samples.items(), key=lambda item: -item[1]))
