"""The command `visualize`: its file, its browser and its refusals."""
import json
import os
import subprocess

from support.paths import PERFCTL
from support.perfctl import refusal
from support.recordings import Stream, write_recording


def test_the_page_is_named_for_the_recording_and_opened_unless_told_otherwise(scene, tmp_path):
    os.mkfifo(tmp_path / "opened")
    opener = tmp_path / "xdg-open"
    opener.write_text(f'#!/bin/sh\necho "$@" >{tmp_path}/opened\n')
    opener.chmod(0o755)

    def run(*flags, **environment):
        done = subprocess.run([PERFCTL, "visualize", scene, "--json", *flags], cwd=tmp_path, check=True,
                              text=True, capture_output=True, env={"PATH": str(tmp_path), **environment})
        return json.loads(done.stdout)["opened"], done.stderr
    assert run() == (True, "")
    assert (tmp_path / "opened").read_text() == f"{tmp_path}/app.html\n"
    assert run("--no-browser") == (False, "")
    opened, note = run(BROWSER="no-such-browser")
    assert not opened and "no-such-browser" in note


def test_a_kind_of_time_that_was_not_recorded_is_refused_as_report_does(tmp_path):
    recording = write_recording(tmp_path / "cpu.perfd", Stream().add("main", 10))
    for time in ("blocked", "wall"):
        assert (refusal("visualize", recording, "--time", time, "-o", tmp_path / "cpu.html")
                == refusal("report", recording, "--time", time))


def test_it_never_overwrites_a_recording(scene):
    assert "the recording itself" in refusal("visualize", scene, "-o", scene, status=2)[1]
    assert "the recording itself" in refusal("diff", scene, scene, "-o", scene, status=2)[1]
    assert "standard output" in refusal("visualize", scene, "-o", "-", status=2)[1]
