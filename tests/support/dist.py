"""`make dist`, from the programs that are built already."""
import os
import subprocess
from pathlib import Path

import pytest

from support.paths import ROOT, SANITIZED

only_release_builds = pytest.mark.skipif(SANITIZED, reason="a package is never sanitized")


def make_dist(target: str, folder: Path) -> None:
    subprocess.run(["make", "-s", "-o", "all", "-o", "device", "-o", "hosts", target, f"DIST={folder}",
                    "COMPRESSION=1"], cwd=ROOT, check=True,
                   env={name: value for name, value in os.environ.items() if "MAKE" not in name})
