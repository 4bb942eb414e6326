"""perfctl on files, with no daemon."""
import json
import subprocess
from pathlib import Path
from typing import Any, Iterable

from support.paths import PERFCTL


def perfctl(*arguments: str | Path, status: int = 0) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([PERFCTL, *arguments], capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == status, done.stderr
    return done


def report(path: Path, *flags: str) -> dict[str, Any]:
    done = perfctl("report", path, "--json", *flags)
    assert done.stderr == ""
    return json.loads(done.stdout)


def refusal(*arguments: str | Path, status: int = 1) -> tuple[str, str]:
    """The code and the message of a command that must fail with one sentence."""
    done = perfctl(*arguments, "--json", status=status)
    error = json.loads(done.stdout)["error"]
    assert done.stderr == f"perfctl: {error['message']}\n"
    return error["code"], error["message"]


def counts(rows: Iterable[dict[str, Any]], key: str = "name") -> dict[str, tuple[int, int]]:
    """Self and total samples of a report's rows, in their order."""
    return {row[key]: (row["self"], row["total"]) for row in rows}


def gate(*arguments: str | Path) -> tuple[str, ...]:
    """The outcome of a gate at 5%, and then its problems' codes."""
    done = subprocess.run([PERFCTL, "diff", *arguments, "--fail-above", "5%", "--json"], capture_output=True)
    found = json.loads(done.stdout)
    assert done.returncode == {"passed": 0, "regressed": 4, "not_judged": 5}[found["outcome"]]
    return found["outcome"], *(problem["code"] for problem in found["problems"])
