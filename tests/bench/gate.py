"""How often `diff --fail-above 5%` is wrong, on real runs. See docs/benchmarks.md."""
import argparse
import json
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from bench import tools
from support.paths import BUILD, PERFCTL

COMPARISONS = 20
RUNS = 8
SLOWED = "parse"


def record(folder: Path, percent_slower: int) -> None:
    subprocess.run([*tools.WITH_TRACEFS, PERFCTL, "--local", "record", "--repeat", "1", "--append",
                    "-e", "cpu-clock", "-F", "4000", "--sources", "stacks,markers,resources", "-o", folder,
                    "--", BUILD / "bench" / "gate", str(percent_slower)], check=True, capture_output=True)


def judge(before: Path, after: Path) -> dict[str, Any]:
    done = subprocess.run([PERFCTL, "diff", before, after, "--fail-above", "5%", "--json"],
                          capture_output=True)
    if done.returncode not in (0, 4, 5):
        raise RuntimeError(done.stderr.decode())
    return json.loads(done.stdout)


def run(_: argparse.Namespace) -> None:
    same: Counter[str] = Counter()
    slower: Counter[str] = Counter()
    named_first = 0
    for _ in range(COMPARISONS):
        with tempfile.TemporaryDirectory(prefix="perfd-bench-") as name:
            again, base, slowed = (Path(name, group) for group in ("again", "base", "slowed"))
            for folder, percent in [(again, 0), (base, 0), (slowed, 10)] * RUNS:
                record(folder, percent)
            same[judge(base, again)["outcome"]] += 1
            result = judge(base, slowed)
            slower[result["outcome"]] += 1
            named_first += bool(re.match(f"REGRESSION: (section )?{SLOWED} ", result["summary"]))

    print(f"{COMPARISONS} comparisons of {RUNS} runs with {RUNS}, at --fail-above 5%")
    print(f"the same program:     {COMPARISONS - same['passed']} did not pass, {same['not_judged']} of them "
          "unjudged (target: at most 1)")
    print(f"a function 10% slower: {slower['regressed']} failed, {named_first} with it named first, and "
          f"{slower['not_judged']} were unjudged (target: at least 18)")
