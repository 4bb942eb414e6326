"""Where the project and its build are."""
import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PERFD_BUILD", ROOT / "build"))
PERFD = BUILD / "perfd"
PERFCTL = BUILD / "perfctl"
WORKLOADS = ROOT / "tests" / "workloads"
SANITIZED = BUILD.name == "sanitize"
