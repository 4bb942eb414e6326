"""The verdict that ends a report: what is a problem, what is only a note, and the remedy that each names."""
import pytest

from support.perfctl import perfctl, report
from support.protos import perfd_pb2, recording_pb2 as pb
from support.recordings import CPU_CLOCK, Frame, Stream, closing, opening, write_chunks, write_recording


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.perfd"


def assert_says(path, words, problem, *flags):
    """One sentence has all the words, no other is a problem, and the text says the same."""
    quality = report(path, *flags)["quality"]
    sentences = [sentence for sentence in quality["problems" if problem else "notes"]
                 if all(word in sentence for word in words)]
    assert len(sentences) == 1, quality
    assert quality["problems"] == (sentences if problem else [])
    assert quality["trusted"] is not problem
    verdict = perfctl("report", path, *flags).stdout.split("\nVerdict: ")[1]
    assert verdict.startswith("NOT TRUSTED\n" if problem else "trusted\n")
    assert f"  {'problem' if problem else 'note'}: {sentences[0]}\n" in verdict


@pytest.mark.parametrize("lost", [10, 11])
@pytest.mark.parametrize("cause, remedy", [(pb.LOSS_CAUSE_RING_FULL, "--buffer-size"),
                                           (pb.LOSS_CAUSE_QUEUE_FULL, "--call-graph fp"),
                                           (pb.LOSS_CAUSE_SLOW_WRITER, "faster disk")])
def test_over_one_percent_lost_is_a_problem(path, cause, remedy, lost):
    write_recording(path, Stream().add("main", 1000 - lost).lose(cause, lost))
    assert_says(path, [f"{lost} samples ({lost / 10}%) were lost", remedy], lost > 10)
    assert report(path)["stacks"]["lost"] == lost


def test_small_losses_add_up_to_a_problem(path):
    stream = Stream().add("main", 985).lose(pb.LOSS_CAUSE_RING_FULL, 8).lose(pb.LOSS_CAUSE_QUEUE_FULL, 7)
    assert_says(write_recording(path, stream), ["8 samples (0.8%, of 1.5% in all)"], True)
    losses = report(path)["quality"]["losses"]
    assert {cause: count for cause, count in losses.items() if count} == {"ring_full": 8, "queue_full": 7}


@pytest.mark.parametrize("cause, words, problem", [
    (pb.LOSS_CAUSE_TASK_RECORDS, "2 records of mappings", True), (pb.LOSS_CAUSE_THROTTLED, "lower -F", True),
    (pb.LOSS_CAUSE_CPU_ONLINE, "come online", False), (99, "does not know", True)])
def test_losses_that_are_not_samples(path, cause, words, problem):
    assert_says(write_recording(path, Stream().add("main", 1000).lose(cause, 2)), [words], problem)
    assert report(path)["stacks"]["lost"] == 0


def test_a_loss_counts_only_in_its_own_time(path):
    write_recording(path, Stream().add("main", 100).lose(pb.LOSS_CAUSE_RING_FULL, 50).add("main", 100))
    assert report(path, "--to", "90ms")["stacks"]["lost"] == 0
    assert report(path, "--from", "110ms")["stacks"]["lost"] == 0
    assert_says(path, ["50 samples (50.0%)"], True, "--from", "75ms", "--to", "125ms")


def test_a_narrow_filter_does_not_inflate_the_share_lost(path):
    write_recording(path, Stream().add("rare", 5).add("main", 990).lose(pb.LOSS_CAUSE_RING_FULL, 5))
    assert_says(path, ["5 samples (0.5%)"], False, "--function", "rare")


@pytest.mark.parametrize("cut", [5, 6])
@pytest.mark.parametrize("end, remedy", [
    (pb.STACK_END_COPY_TOO_SMALL, "--stack-size"), (pb.STACK_END_NO_RULE, "-funwind-tables"),
    (pb.STACK_END_TOO_DEEP, "limit on frames"), (pb.STACK_END_UNREADABLE, "could not copy"),
    (pb.STACK_END_BAD_FRAME, "--call-graph"), (77, "newer perfctl")])
def test_over_five_percent_cut_is_a_problem(path, end, remedy, cut):
    write_recording(path, Stream().add("main f", 100 - cut).add("f", cut, end=end))
    assert_says(path, [f"{cut} stacks ({cut}.0%) were cut", remedy], cut > 5)
    assert report(path)["stacks"]["truncated"] == cut


def test_a_busy_event_does_not_hide_the_cut_stacks_of_another(path):
    stream = Stream(events=[CPU_CLOCK, {**CPU_CLOCK, "name": "faults", "position": 1}])
    write_recording(path, stream.add("f", 2, end=pb.STACK_END_NO_RULE).add("main", 1000, event=1))
    assert_says(path, ["cpu-clock: 2 stacks (100.0%)"], True)


@pytest.mark.parametrize("end, words", [(pb.STACK_END_INFERRED, "inferred from frame pointers"),
                                        (pb.STACK_END_NOT_RECORDED, "without callers")])
def test_stacks_that_are_neither_whole_nor_cut_are_noted(path, end, words):
    write_recording(path, Stream().add("main", 3).add("main", 1, end=end))
    assert_says(path, ["25.0% of the stacks", words], False)
    assert report(path)["stacks"]["truncated"] == 0


def test_unnamed_code_is_noted_with_its_files(path):
    stream = Stream().add("main", 90)
    for number in range(1, 5):
        stream.add(["main", Frame("", f"/lib/lib{number}.so")], number)
    words = "10.0% of the samples are in code without a name: lib4.so (4.0%), lib3.so (3.0%), lib2.so (2.0%)"
    assert_says(write_recording(path, stream), [words + " and 1 more"], False)


@pytest.mark.parametrize("samples", [1, 2])
def test_an_unreadable_library_with_over_one_percent_is_a_problem(path, samples):
    frame = Frame("", "/lib/x.so", problem="/lib/x.so is not an ELF file")
    write_recording(path, Stream().add("main", 100 - samples).add([frame], samples))
    assert_says(path, [frame.problem, f"{samples}.0%"], samples > 1)


def test_an_unreadable_file_does_not_taint_another_with_its_path(path):
    unread = Frame("", "/lib/x.so", problem="/lib/x.so could not be read")
    stream = Stream().add([Frame("f", "/lib/x.so")], 99)
    first = stream.flush()
    stream.new_segment()
    write_recording(path, first, stream.add([unread]).flush())
    assert_says(path, [f"{unread.problem} (on the stack in 1.0% of"], False)
    libraries = report(path)["stacks"]["libraries"]
    assert {row["library"]: row["self"] for row in libraries} == {"/lib/x.so": 99, "/lib/x.so (unread)": 1}


@pytest.mark.parametrize("problem", [False, True])
def test_a_note_that_each_segment_repeats_is_shown_once(path, problem):
    stream, chunks = Stream(), []
    for _ in range(3):
        stream.payload.notes.add(text="the moon is full", problem=problem)
        chunks.append(stream.add("main").flush())
        stream.new_segment()
    assert_says(write_recording(path, *chunks), ["the moon is full"], problem)


@pytest.mark.parametrize("state, reason, words, problem", [
    (perfd_pb2.STATE_FAILED, "disk_full", ["session failed", "the cause"], True),
    (perfd_pb2.STATE_INTERRUPTED, "daemon_died", ["was interrupted", "the cause"], True),
    (perfd_pb2.STATE_DONE, "size_limit", ["--max-size"], False)])
def test_how_the_session_ended(path, state, reason, words, problem):
    write_chunks(path, [opening(), Stream().add("main").flush(), closing(state, reason, "the cause")])
    assert_says(path, words, problem)


@pytest.mark.parametrize("streams", [0, 1])
def test_no_samples_is_explained(path, streams):
    assert_says(write_recording(path, *[Stream()] * streams), ["no samples", "idle or blocked"], True)
    assert report(path)["stacks"]["functions"] == []


def test_an_unsampled_kernel_is_noted(path):
    write_recording(path, Stream(events=[{**CPU_CLOCK, "kernel": False}]).add("main"))
    assert_says(path, ["kernel was not sampled"], False)


@pytest.mark.parametrize("samples, words", [(100, "only 100 samples, a percentage may be off by 10 points"),
                                            (2401, "at most 2.0 points")])
def test_sampling_error_is_stated(path, samples, words):
    assert_says(write_recording(path, Stream().add("main", samples)), [words], False)


def test_unequal_weights_widen_the_sampling_error(path):
    write_recording(path, Stream().add("light", 1000, weight=1).add("heavy", 4, weight=10**9))
    assert report(path)["stacks"]["sampling_error"] == pytest.approx(0.98 / 4 ** 0.5, rel=1e-4)


def test_a_kernel_that_hides_its_names_is_a_note(path):
    hidden = Frame("", "[kernel]", kind=pb.LIBRARY_KIND_KERNEL, problem="kallsyms hides the addresses")
    write_recording(path, Stream().add(["main", hidden], 500))
    assert_says(path, ["kallsyms hides"], False)
