"""Programs with many small faults, none of which makes a message slow. They need a quiet machine."""
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.paths import BUILD, PERFCTL
from support.perfctl import perfctl
from support.schedules import explain, faults

NAMED = {"disk": "save_preferences", "sleep": "poll_sensor", "lock": "read_cache", "compute": "sort_all_rows",
         "threads": "a new thread for each task", "future": "await_thumbnail", "service": "ask_service",
         "spawn": "run_getprop", "garbage": "garbage collection", "recompose": "recomposition"}


@pytest.fixture
def record(folder, build, with_tracefs):
    def run(kind):
        path = folder / "small.perfd"
        with tempfile.TemporaryDirectory(dir=BUILD) as on_disk:
            subprocess.run([*with_tracefs[:-1], PERFCTL, "--local", "record", "--sources", "all", "-o", path,
                            "--",
                            build("small_faults.c", "-D_GNU_SOURCE"), kind, Path(on_disk, "file")],
                           capture_output=True, check=True, timeout=120)
        print(perfctl("explain", path, "--limit", "2").stdout)
        return path
    return run


@pytest.mark.parametrize("kind", NAMED)
def test_each_is_named_in_the_first_two_findings(record, kind):
    assert any(NAMED[kind] in finding["text"] and finding["advice"]
               for finding in faults(explain(record(kind)))[:2])


def test_a_clean_program_is_called_fine(record):
    path = record("clean")
    assert "\nNothing is slow.\n" in perfctl("explain", path).stdout
    assert [(finding["kind"], finding["function"], finding["count"])
            for finding in explain(path)["findings"]][0] == (
        "time", "draw_frame", pytest.approx(120, abs=10))
