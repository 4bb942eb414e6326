"""Caps on a program's memory and CPU time, which a busy machine does not tighten as it would a deadline."""
import json
import subprocess
from pathlib import Path
from typing import Any

from support.paths import PERFCTL, SANITIZED


def capped(megabytes: int, seconds: int) -> list[str]:
    """What to put before a command. The sanitizers need terabytes of addresses, and ten times the time."""
    if SANITIZED:
        return ["prlimit", f"--cpu={10 * seconds}"]
    return ["prlimit", f"--cpu={seconds}", f"--data={megabytes << 20}"]


def capped_json(*arguments: str | Path, megabytes: int = 64, seconds: int = 5) -> dict[str, Any]:
    """perfctl's result, or its error, which must be one sentence."""
    done = subprocess.run([*capped(megabytes, seconds), PERFCTL, *arguments, "--json"], capture_output=True,
                          text=True, timeout=600)
    assert done.returncode in (0, 1), (done.returncode, done.stderr)
    document = json.loads(done.stdout)
    assert done.returncode == 0 or done.stderr == f"perfctl: {document['error']['message']}\n"
    return document
