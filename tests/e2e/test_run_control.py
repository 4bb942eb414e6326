"""What perfctl and perfd accept as a controlled run, and which such runs the gate compares."""
import json

import pytest

from support.perfctl import perfctl, refusal
from support.recordings import Stream, closing, opening, write_recording

LAUNCH = ("--app", "com.example", "--launch")


@pytest.mark.parametrize("flags, words", [
    (["--start", "tepid"], "cold, warm or hot"), (["--compile", "speed"], "none, profile or full"),
    (["--warm-up", "21"], "from 0 to 20"), (["--start", "hot", "--ring", "5"], "not for a ring"),
    (["--drive", ""], "is empty"), (["--drive", " ; "], "no step"),
    (["--drive", "wait 1; text hello"], "'text hello': the steps are"),
    (["--drive", "wait 2", "--duration", "2"], "longer than the duration"),
    (["--drive", "wait 400; wait 400"], "10 minutes"),
    *((["--drive", step], f"'{step}': write") for step in [
        "tap 5", "tap 1 2 3", "tap -1 2", "tap 101% 2", "tap 1.5 2", "tap 1e2 2", "tap 5px 2", "key power",
        "key back home", "swipe 1 2 3 4 300", "wait", "wait 0", "wait 1h", "mark", "mark drive ended"])])
def test_a_wrong_control_is_a_usage_error(flags, words):
    assert words in refusal("record", *LAUNCH, *flags, status=2)[1]


def test_a_control_needs_a_launch():
    assert "need --launch" in refusal("start", "--app", "com.example", "--start", "warm", status=2)[1]


def test_the_daemon_checks_the_steps_itself(daemon):
    spec = {"app": "com.example", "launch": True, "drive": "tap $(id) 2"}
    for request in {"start": spec}, {"add_schedule": {"schedule": {"spec": spec, "every_ns": 10**12}}}:
        error = daemon.connect().call(**request).error
        assert error.code == "invalid" and "cannot drive" in error.message


def group(folder, compilation, **spec):
    folder.mkdir()
    for number in range(3):
        stream = Stream()
        stream.add("main", 1000 + number)
        write_recording(folder / f"{number}.perfd", opening(spec=spec, compilation=compilation), stream,
                        closing())
    return folder


@pytest.mark.parametrize("before, after, problem", [
    ({}, {}, None), ({"compilation": ""}, {}, None), ({}, {"compilation": "speed-profile"}, "compilation"),
    ({}, {"compile": "none"}, "compilation"), ({"warm_up": 1}, {"warm_up": 2}, "compilation"),
    ({"start": "warm"}, {"start": "hot"}, "start_type"),
    ({"drive": "wait 1"}, {"drive": "wait 2"}, "start_type")])
def test_unlike_runs_are_not_judged_unless_that_is_allowed(tmp_path, before, after, problem):
    groups = [group(tmp_path / name, **{"compilation": "verify", **fields})
              for name, fields in (("before", before), ("after", after))]
    gate = ["diff", *groups, "--fail-above", "5%", "--json"]
    problems = json.loads(perfctl(*gate, status=5 if problem else 0).stdout)["problems"]
    assert [found["code"] for found in problems] == ([problem] if problem else [])
    if problem:
        perfctl(*gate, "--allow", problem)
