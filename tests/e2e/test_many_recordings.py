"""report and diff on many recordings, chosen by what they say of themselves."""
import json

import pytest

from support.perfctl import counts, perfctl, refusal, report
from support.protos import recording_pb2
from support.recordings import CPU_CLOCK, Frame, Stream, Thread, closing, opening, write_chunks

DAY = 86400
FIRST_NIGHT = 1_700_000_000


def write(path, stream, night=0, **labels):
    started = (FIRST_NIGHT + night * DAY) * 10**9
    return write_chunks(path, [opening(id=path.stem, started_unix_ns=started, labels=labels), stream.flush(),
                               closing(reason="target_exited")])


@pytest.fixture
def nights(tmp_path):
    """`parse` takes 100 ms, again, and then 150. Another suite runs beside it."""
    for night, parse in enumerate((100, 100, 150)):
        for run in range(4):
            stream = Stream().add("main parse", parse + run % 2).add("main paint", 200)
            write(tmp_path / f"{night}-{run}.perfd", stream, night, suite="feed", build=str(night))
        write(tmp_path / f"{night}-other.perfd", Stream().add("main other", 900), night, suite="feeder")
    return tmp_path


def at(night):
    return f"@{FIRST_NIGHT + night * DAY}"


def test_the_sum_is_that_of_one_recording_of_all_the_samples(tmp_path):
    def first(stream):
        return stream.add("main a leaf", 30).add("main b", 5, end=recording_pb2.STACK_END_TOO_DEEP)

    def second(stream):
        return stream.add("main b leaf", 400, weight=7).add("main a a", 9).lose(
            recording_pb2.LOSS_CAUSE_RING_FULL, 3)

    parts = write(tmp_path / "1.perfd", first(Stream())), write(tmp_path / "2.perfd", second(Stream()))
    whole = write(tmp_path / "whole.perfd", second(first(Stream())))
    for flags in ([], ["--children", "--callers", "leaf", "--callees", "a"], ["--function", "a"]):
        added, expected = report(*parts, *flags)["stacks"], report(whole, *flags)["stacks"]
        assert added.pop("sampling_error") == pytest.approx(expected.pop("sampling_error"))
        # Each recording weighs its own lost samples.
        assert added.pop("undecided_weight") == pytest.approx(expected.pop("undecided_weight"), rel=0.1)
        expected["threads"][0] |= {"pid": None, "tid": None}
        assert added == expected
    [problem] = report(*parts)["quality"]["problems"]
    assert problem.startswith(f"{parts[0]}: 5 stacks")


def test_an_apps_library_and_threads_are_the_same_on_every_device(tmp_path):
    for number in (1, 2):
        frame = Frame("draw", f"/data/app/~~{number}/com.example/lib/libui.so")
        write(tmp_path / f"{number}.perfd", Stream().add([frame], 10, Thread(pid=number, tid=number)))
    stacks = report(tmp_path)["stacks"]
    assert counts(stacks["functions"]) == {"draw": (20, 20)} and len(stacks["threads"]) == 1


def test_labels_and_times_choose_the_recordings(nights):
    chosen = report(nights, "--label", "suite=feed", "--since", at(1), "--until", at(2))
    assert [each["session"]["id"] for each in chosen["recordings"]] == ["1-0", "1-1", "1-2", "1-3"]
    assert counts(chosen["stacks"]["functions"])["parse"] == (402, 402)
    text = perfctl("report", nights, "--function", "parse", "--by", "thread").stdout
    assert text.startswith("12 recordings\n") and "(2 more;" in text and "1,406 samples" in text
    assert "3 recordings had nothing of what was asked for" in text
    code, message = refusal("report", nights, "--label", "suite=fee")
    assert (code, message) == ("not_found", "no recording was chosen, with suite=fee")


def test_one_folder_holds_both_sides_of_a_gate(nights):
    gate = ["diff", nights, "--label", "suite=feed", "--fail-above", "5%"]
    perfctl(*gate, "--split", at(1), "--until", at(2))
    for sides in (["--since", at(1), "--split", at(2)], ["--before-label=build=0", "--after-label=build=2"]):
        result = json.loads(perfctl(*gate, *sides, "--json", status=4).stdout)
        assert len(result["before"]) == len(result["after"]) == 4
        assert result["functions"][0]["name"] == "parse"
    assert "no recording was chosen for after" in refusal(*gate, "--split", at(3))[1]
    assert "both sides" in refusal(*gate, "--after-label", "build=2", status=2)[1]
    assert "later than --since" in refusal(*gate, "--since", at(2), "--split", at(1), status=2)[1]


def test_what_cannot_be_added_is_never_passed_over_in_silence(nights):
    (nights / "broken.perfd").write_bytes(b"\x89PERFD\r\n")
    quality = report(nights)["quality"]
    assert not quality["trusted"] and "broken.perfd" in quality["problems"][0]
    assert "no labels to choose it by" in refusal("report", nights, "--label", "a=b")[1]
    write(nights / "cycles.perfd", Stream(events=[CPU_CLOCK | {"name": "cpu-cycles"}]).add("main"))
    assert "cannot be added" in refusal("report", nights)[1]
    assert "named twice" in refusal("report", nights, nights / "0-0.perfd", status=2)[1]
