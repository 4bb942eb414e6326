"""`perfctl query`, and the worked questions of its manual."""
import json
import re
from pathlib import Path
from typing import Any

from support.paths import ROOT
from support.perfctl import perfctl

QUESTIONS = dict(re.findall(r"^### (.*?)\n.*?```sql\n(.*?)```", (ROOT / "docs/query.md").read_text(),
                            re.M | re.S))
IN_SLOW_FRAMES = "What does the main thread do in slow frames?"


def objects(*arguments: str | Path) -> list[dict[str, Any]]:
    return json.loads(perfctl("query", "--json", *arguments).stdout)


def rows(*arguments: str | Path) -> list[tuple[Any, ...]]:
    return [tuple(row.values()) for row in objects(*arguments)]
