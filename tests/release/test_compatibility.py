"""What each release wrote and answered, against this build. Mend the build; never change released/."""
import json
import re
import sqlite3
import subprocess
from contextlib import closing

import pytest
from google.protobuf import descriptor_pb2

from release import protocol_1
from support import released
from support.adb_host import AdbHost
from support.adb_perfctl import Perfctl
from support.daemon import Daemon
from support.lab import Lab
from support.paths import PERFD
from support.perfctl import perfctl, refusal, report
from support.protos import perfd_pb2, recording_pb2

RELEASES = sorted(released.RELEASED.iterdir())
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
every_state = pytest.mark.parametrize("archive", sorted(released.RELEASED.glob("*/*.tar.xz")),
                                      ids=lambda path: f"{path.parent.name}-{path.name.partition('.')[0]}")
# Answers that differ on purpose, as patterns of their paths. CHANGELOG.md tells users of each.
CORRECTED = {
    r".*\.spec\.fit_stack_copy": "the copy of the stack is no longer fitted",
}
# An app's process now has its final name from its start.
FINAL_NAME = ("re-initialized>", "com.example")


def is_corrected(path):
    return any(re.fullmatch(pattern, path) for pattern in CORRECTED)


def without_cuts(sentences):
    """The causes of cut stacks are now told apart more finely. `trusted` and `stack_ends` must stay."""
    return [sentence for sentence in sentences if not re.search(r"stacks? \(.*\) (was|were) cut ", sentence)]


def differences(old, new, path=""):
    """A new answer may have more fields, and may word a sentence otherwise."""
    if is_corrected(path) or (path.endswith(".process") and (old, new) == FINAL_NAME):
        return
    if path.endswith((".quality.problems", ".quality.notes")) and isinstance(new, list):
        old, new = without_cuts(old), without_cuts(new)
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old:
            yield from differences(old[name], new.get(name, KeyError), f"{path}.{name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new)):
            yield from differences(*pair, f"{path}[{index}]")
    elif isinstance(old, str) and isinstance(new, str) and old.count(" ") > 3:
        return
    elif new != (pytest.approx(old) if isinstance(old, float) else old):
        yield f"{path}: was {old!r:.200}, is {new!r:.200}"


def missing_fields(frozen, answers):
    """Nothing can be said of what lies below a null or an empty array."""
    for question, old in frozen.items():
        new = {tuple(field.split()) for field in released.fields(answers[question])}
        unknown = [path for path, kind in new if kind == "unknown"]
        for path, kind in map(str.split, old):
            if kind == "unknown":
                found = any(is_within(other, path) for other, _ in new)
            else:
                found = (path, kind) in new
            if not (found or is_corrected(path) or any(is_within(path, other) for other in unknown)):
                yield f"{question}: {path} {kind}"


def is_within(path, parent):
    return path == parent or path.startswith((f"{parent}.", f"{parent}["))


def test_the_comparisons_notice_a_loss():
    old = {"id": "a", "rows": [{"self": 1}], "notes": []}
    frozen = {"q": list(released.fields(old))}
    grown = {**old, "rows": [{"self": 1, "more": 2}], "more": 3}
    assert [*differences(old, grown), *missing_fields(frozen, {"q": grown})] == []
    for new in ({**old, "rows": [{"own": 1}]}, {**old, "id": 1}, {"id": "a", "rows": old["rows"]}):
        assert list(differences(old, new)) and list(missing_fields(frozen, {"q": new}))


@every_state
def test_a_released_catalogue_and_its_recordings_give_the_same_answers(archive, folder):
    frozen = json.loads(archive.with_suffix("").with_suffix(".json").read_text())
    with Daemon(folder, state_dir=released.unpack_state(archive, folder)) as daemon:
        answers = {question: released.ask(daemon, question) for part in frozen.values() for question in part}
    assert list(differences(frozen["answers"], answers)) == []
    assert list(missing_fields(frozen["fields"], answers)) == []


@pytest.mark.parametrize("archive", sorted(released.RELEASED.glob("*/collected.tar.gz")),
                         ids=lambda path: path.parent.name)
def test_a_released_collectors_folder_is_whole_and_takes_more(archive, tmp_path):
    frozen = json.loads((archive.parent / "collected.json").read_text())
    lab = released.unpack_state(archive, tmp_path)
    assert frozen["verified"]["checked"] > 0
    assert list(differences(frozen, released.ask_about_collected(lab))) == []
    with AdbHost(tmp_path) as host, Lab(host, 1) as [phone]:
        added = phone.record()
        Perfctl(host).json("collect", lab)
    now = released.ask_about_collected(lab)
    assert now["sessions"].keys() == {*frozen["sessions"], added} and now["verified"]["faults"] == []
    assert list(differences(frozen["sessions"], now["sessions"])) == []


def test_a_client_of_protocol_1_is_served(daemon, busy, folder):
    (folder / "pulled.perfd").write_bytes(protocol_1.use_every_request(daemon.socket, busy))
    assert report(folder / "pulled.perfd")["stacks"]["samples"] > 0


def declarations(scope, parent=""):
    """Of a file or a message: all that the wire, or code generated from it, depends on."""
    for message in getattr(scope, "message_type", None) or getattr(scope, "nested_type", ()):
        name = f"{parent}.{message.name}"
        yield from ((name, field.name, field.number, field.label, field.type, field.type_name,
                     field.HasField("oneof_index")) for field in message.field)
        yield from declarations(message, name)
    for enum in scope.enum_type:
        yield from ((f"{parent}.{enum.name}", value.name, value.number) for value in enum.value)


@every_release
def test_every_released_message_keeps_its_fields(release):
    old = descriptor_pb2.FileDescriptorSet.FromString((release / "protos.desc").read_bytes()).file
    new = [descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
           for module in (perfd_pb2, recording_pb2)]
    before, now = ({row for file in files for row in declarations(file)} for files in (old, new))
    reserved = {(f".{message.name}", number) for file in new for message in file.message_type
                for numbers in message.reserved_range for number in range(numbers.start, numbers.end)}
    assert len(before) > 200 and {(row[0], row[2]) for row in before - now} <= reserved


@every_release
def test_every_released_command_flag_format_and_json_field_remains(release, daemon, busy, tmp_path):
    frozen, flags = json.loads((release / "interface.json").read_text()), released.flags_by_command()
    assert [(command, flag) for command, old in frozen["flags"].items() for flag in old
            if flag not in flags.get(command, ())] == []
    assert list(missing_fields(frozen["fields"], released.ask_live_daemon(daemon, busy))) == []
    assert list(missing_fields(frozen["device_fields"], released.ask_about_devices(tmp_path))) == []

    state = released.unpack_state(release / "android.tar.xz", tmp_path)
    [launch] = [row["id"] for row in json.loads((release / "android.json").read_text())["answers"]["list"]
                if row["labels"].get("kind") == "launch"]
    for name in frozen["formats"]:
        perfctl("export", state / f"recordings/{launch}.perfd", "--format", name, "-o", tmp_path / name)
        assert (tmp_path / name).stat().st_size > 0


def make_newer(recording):
    """Its chunks would be damage to this version."""
    old = recording.read_bytes()
    recording.write_bytes(old[:8] + (99).to_bytes(4, "little") + old[12:][::-1])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.stat().st_size}


def test_a_newer_recording_is_refused_untouched(folder):
    state = released.unpack_state(RELEASES[-1] / "linux.tar.xz", folder)
    path = max(state.glob("recordings/*.perfd"), key=lambda path: path.stat().st_size)
    make_newer(path)
    before = contents(folder)
    for command in (["report"], ["explain"], ["export"], ["diff", path], ["visualize", "-o", folder / "x"]):
        code, message = refusal(*command, path)
        assert code == "version_mismatch" and str(path) in message and "version 99" in message
    assert contents(folder) == before


def test_recovery_leaves_a_newer_recording_as_it_is(folder):
    """A newer perfd was killed while it recorded, and the catalogue's version had not changed."""
    state = released.unpack_state(RELEASES[-1] / "linux.tar.xz", folder)
    for path in state.glob("recordings/*.perfd"):
        make_newer(path)
    before = contents(state / "recordings")
    with Daemon(folder, state_dir=state) as daemon:
        interrupted = daemon.json("list", "--state", "interrupted")
        assert sorted(bool(session["spec"]["ring_ns"]) for session in interrupted) == [False, True]
        assert "version 99" in daemon.log.read_text()
        [session] = daemon.json("list", "--label", "kind=looper")
        assert "version 99" in daemon.refusal("report", session["id"])[1]
    assert contents(state / "recordings") == before


def test_a_newer_catalogue_is_refused_untouched_with_its_recordings(folder):
    state = released.unpack_state(RELEASES[-1] / "linux.tar.xz", folder)
    with closing(sqlite3.connect(state / "catalog.db")) as catalogue:
        catalogue.execute("PRAGMA user_version = 99")
    (state / "recordings/unknown.kind").write_text("a newer perfd's")
    before = contents(state)
    done = subprocess.run([PERFD, "--socket", folder / "socket", "--state-dir", state], capture_output=True,
                          text=True, timeout=60)
    [sentence] = done.stderr.splitlines()
    assert done.returncode == 1 and "has version 99" in sentence and "run a newer perfd" in sentence
    assert contents(state) == before
