"""Reading perf.data: simpleperf's from phones, Linux perf's made here, and damaged ones."""
import json
import os
import random
import shutil
import struct
import subprocess
from collections import Counter

import pytest
import zstandard

from support import linux_perf
from support.paths import PERFCTL, ROOT
from support.perfctl import counts, perfctl, refusal, report
from support.recordings import Frame, Stream, Thread, write_recording

PHONES = ROOT.parent / "shared" / "data" / "simpleperf"
from_phones = pytest.mark.skipif(not PHONES.is_dir(), reason="the recordings from phones are not here")

DWARF = "-e cpu-clock -F 2000 --call-graph dwarf"
HEADER = struct.Struct("<8s8Q32s")
DATA_OFFSET, DATA_SIZE = 5, 6
MMAP, LOST, SAMPLE, LOST_SAMPLES, ATTRIBUTES, COMPRESSED = 1, 2, 9, 13, 64, 81
USER = 2


@from_phones
@pytest.mark.parametrize("name, events, function, self_samples", [
    ("display_bitmaps", {"cpu-clock": 525}, "art::mirror::Class::FindClassMethod(", 12),
    ("with_jit_symbol", {"cpu-cycles": 151}, "com.android.simpleperf.debuggable.MainActivity$1.run", 128),
    ("with_symbols", {"cpu-cycles": 935}, "main", 572),
    ("with_two_event_types", {"cpu-cycles": 8, "cpu-clock": 2}, None, 0),
    ("with_tracepoint_event", {"sched:sched_switch": 31, "cpu-cycles": 14}, None, 0),
    ("with_callchain_record", {"cpu-cycles": 21}, "soinfo::gnu_lookup(", 4),
    ("with_meta_info", {"cpu-cycles": 1}, None, 0),
])
def test_recordings_from_phones_give_simpleperfs_counts(name, events, function, self_samples):
    found = report(PHONES / f"perf_{name}.data", "--show-art-frames")
    assert {event["event"]: event["samples"] for event in found["events"]} == events
    if function:
        rows = found["stacks"]["functions"]
        assert max(row["self"] for row in rows if row["name"].startswith(function)) == self_samples


@from_phones
def test_time_on_and_off_the_cpu_adds_up_to_simpleperfs():
    path = PHONES / "perf_with_trace_offcpu_v2.data"
    running, waiting = report(path), report(path, "-e", "off-cpu")
    assert running["stacks"]["samples"] + waiting["stacks"]["samples"] == 298
    assert running["stacks"]["weight"] + waiting["stacks"]["weight"] == 404_075_821
    assert {row["name"] for row in waiting["stacks"]["functions"][:2]} == {"syscall", "__epoll_pwait"}
    assert any("the app is debuggable" in note for note in running["quality"]["notes"])
    assert running["looper"]["count"] > 0


@from_phones
def test_folded_stacks_are_simpleperfs():
    def plain(frame):
        """simpleperf marks generated code, and gives all code without a name the same one."""
        return "unknown" if "+0x" in frame or frame == "[unknown]" else frame.removesuffix("_[j]")

    def stacks(text):
        return {tuple(map(plain, line.rpartition(" ")[0].split(";"))) for line in text.splitlines()}

    ours = perfctl("export", PHONES / "perf_with_jit_symbol.data").stdout
    # Its script leaves out each sample's innermost frame.
    theirs = (PHONES / "perf_with_jit_symbol.foldedstack").read_text()
    assert {stack[:-1] for stack in stacks(ours)} == stacks(theirs)


@from_phones
def test_a_mapping_file_gives_back_a_methods_name():
    path = PHONES / "perf_need_proguard_mapping.data"
    assert "a.h.a.c.startActivityForResult" in counts(report(path)["stacks"]["functions"])
    names = counts(report(path, "--proguard", PHONES / "proguard_mapping.txt")["stacks"]["functions"])
    assert "androidx.fragment.app.FragmentActivity.startActivityForResult" in names


@pytest.mark.parametrize("flags, build_flags", [
    (DWARF, ()),
    (f"{DWARF} -z --buildid-mmap", ("-fuse-ld=lld",)),
    ("-e cpu-clock,task-clock:u -F 2000 -g", ("-O0", "-fno-omit-frame-pointer", "-no-pie")),
])
def test_linux_perfs_samples_get_its_names_and_their_callers(tmp_path, build, flags, build_flags):
    path = linux_perf.record(tmp_path / "perf.data", flags, build("split.c", *build_flags), "0.2")
    events = [report(path, "-e", event["event"])["stacks"] for event in report(path)["events"]]
    theirs = linux_perf.self_samples(path)
    assert sum(event["samples"] for event in events) == sum(theirs.values()) > 50
    for name in ("sixty", "thirty"):
        assert sum(counts(event["functions"])[name][0] for event in events) == theirs[name]
    own = report(path, "--function", "sixty")["stacks"]
    assert counts(own["functions"])["main"][1] >= 0.9 * own["samples"]
    assert [thread["name"] for thread in own["threads"]] == ["split"]


def test_a_pipes_stream_is_read_with_its_forks_and_the_kernels_names(tmp_path, build):
    script = f"({build('split.c')} 0.1; true); dd if=/dev/zero of=/dev/null bs=1M count=3000"
    stream = linux_perf.run(tmp_path, "record", "--no-bpf-event", *DWARF.split(), "-o", "-",
                            "sh", "-c", script)
    done = subprocess.run([PERFCTL, "report", "--json", "-"], input=stream, capture_output=True, check=True)
    stacks = json.loads(done.stdout)["stacks"]
    assert stacks["event"] == "cpu-clock" and {"split", "dd"} <= {row["name"] for row in stacks["threads"]}
    assert {"sixty", "vfs_read"} <= counts(stacks["functions"]).keys()


def test_stacks_pass_through_the_vdso_though_perf_kept_no_copy(tmp_path):
    (tmp_path / "clock.c").write_text('''#include <time.h>
        int main(void) { struct timespec t; for (int i = 0; i < 2000000; i++) clock_gettime(1, &t); }''')
    subprocess.run(["cc", "-O1", "-o", tmp_path / "clock", tmp_path / "clock.c"], check=True)
    found = report(linux_perf.record(tmp_path / "perf.data", f"{DWARF} --no-buildid", tmp_path / "clock"))
    stacks = found["stacks"]
    assert counts(stacks["libraries"], "library")["[vdso]"][1] > 0.2 * stacks["samples"]
    assert stacks["stack_ends"]["whole"] > 0.7 * stacks["samples"]
    assert "[vdso] is not" not in str(found["quality"])


def test_a_file_with_another_build_id_is_never_used_and_symbols_finds_the_right_one(tmp_path, build):
    program = shutil.copy(build("split.c"), tmp_path)
    path = linux_perf.record(tmp_path / "perf.data", DWARF, program, "0.1")
    shutil.copy(build("split.c", "-fuse-ld=lld"), program)
    found = report(path)
    assert not {"sixty", "thirty", "main"} & counts(found["stacks"]["functions"]).keys()
    assert f"{program} on this machine has another build id" in " ".join(found["quality"]["problems"])

    own = report(path, "--symfs", build("split.c").parent, "--function", "sixty")["stacks"]
    assert counts(own["functions"])["main"][1] >= 0.9 * own["samples"] > 0


def test_a_compressed_file_takes_no_names_from_a_program_that_is_newer(tmp_path, build):
    program = shutil.copy(build("split.c"), tmp_path)
    path = linux_perf.record(tmp_path / "perf.data", f"{DWARF} --no-buildid", program, "0.1")
    subprocess.run(["gzip", "-1", path], check=True)
    assert "sixty" in counts(report(f"{path}.gz")["stacks"]["functions"])
    os.utime(f"{path}.gz", (1, 1))
    assert "may be another build" in str(report(f"{path}.gz")["quality"]["problems"])


def test_a_debug_file_names_nothing_until_the_file_itself_places_the_offsets(tmp_path, build):
    # Each offset of the code is an address in the function before it.
    (tmp_path / "padded.c").write_text('''
        __attribute__((noinline)) void unused(void) { __asm__(".fill 65536, 1, 0"); }
        int main(void) { for (volatile int i = 0; i < 30000000; i++) {} }''')
    program, symbols = tmp_path / "padded", tmp_path / "symbols"
    subprocess.run(["cc", "-g", "-fuse-ld=lld", "-o", program, tmp_path / "padded.c"], check=True)
    path = linux_perf.record(tmp_path / "perf.data", "-e cpu-clock:u", program)
    symbols.mkdir()
    subprocess.run(["objcopy", "--only-keep-debug", program, symbols / "padded.debug"], check=True)
    subprocess.run(["strip", program.rename(tmp_path / "stripped")], check=True)

    found = report(path, "--symbols", symbols)
    assert found["stacks"]["functions"][0]["name"].startswith("padded+0x")
    assert "padded.debug has no code" in " ".join(found["quality"]["problems"])
    found = report(path, "--symbols", symbols, "--symbols", tmp_path / "stripped")
    assert found["stacks"]["functions"][0]["name"] == "main"


def test_a_chain_that_reaches_the_kernels_limit_counts_as_cut(tmp_path, build):
    program = build("split.c", "-O0", "-fno-omit-frame-pointer", "-no-pie")
    path = linux_perf.record(tmp_path / "perf.data", "-e cpu-clock/max-stack=2/u -g", program, "0.05")
    stacks = report(path, "--function", "sixty")["stacks"]
    assert stacks["stack_ends"]["too_deep"] == stacks["samples"] > 0


def test_a_chain_without_the_kernels_part_keeps_the_function_that_entered_it(tmp_path):
    path = linux_perf.record(tmp_path / "perf.data", "-e cpu-clock -g --user-callchains",
                             "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000")
    stacks = report(path)["stacks"]
    assert counts(stacks["functions"])["read"][1] > 0.5 * stacks["samples"]


def test_switches_without_cpus_give_states_that_end_with_their_thread(tmp_path, build):
    script = f"{build('split.c')} 0.05; sleep 1; {build('split.c')} 0.01"
    path = linux_perf.record(tmp_path / "perf.data", "-e cpu-clock --switch-events", "sh", "-c", script)
    found = report(path)
    threads = found["scheduler"]["threads"]
    assert max(row["blocked_ns"] for row in threads) > sum(row["cpu_ns"] for row in threads)
    assert "seems to run on cpu0" in str(found["quality"]["notes"])


def test_what_a_file_leaves_out_is_derived_or_said(tmp_path, build):
    def recorded(flags):
        return report(linux_perf.record(tmp_path / "perf.data", flags, build("split.c"), "0.05"))

    found = recorded("-e cpu-clock -F 1000 --no-period --per-thread")
    assert found["stacks"]["weight"] == found["stacks"]["samples"] * 1_000_000 > 0
    assert "the samples have no times" in str(found["quality"]["notes"])
    assert "page-faults was only counted" in str(recorded("-e {cpu-clock,page-faults}:S")["quality"]["notes"])


@pytest.fixture
def exported(tmp_path):
    """The bytes of a perf.data with 100 samples."""
    stream = Stream().add("main parse", 60)
    stream.add(["run", Frame("draw", "/lib/x.so")], 40, Thread("worker", 100, 101))
    recording = write_recording(tmp_path / "a.perfd", stream)
    return subprocess.check_output([PERFCTL, "export", "--format", "perf", recording])


def split(data):
    """The header's fields, the offset of each record, and the records."""
    header = list(HEADER.unpack_from(data))
    offsets = [header[DATA_OFFSET]]
    while offsets[-1] < header[DATA_OFFSET] + header[DATA_SIZE]:
        offsets.append(offsets[-1] + struct.unpack_from("<H", data, offsets[-1] + 6)[0])
    return header, offsets, [data[start:end] for start, end in zip(offsets, offsets[1:])]


def with_records(data, records):
    """Without the features, which would have to move."""
    header = split(data)[0]
    header[DATA_SIZE], header[-1] = sum(map(len, records)), b""
    return HEADER.pack(*header) + data[HEADER.size:header[DATA_OFFSET]] + b"".join(records)


def record(kind, *words):
    return struct.pack(f"<IHH{len(words) + 4}Q", kind, 0, 8 * (len(words) + 5), *words, 0, 0, 0, 0)


def written(tmp_path, data):
    (tmp_path / "perf.data").write_bytes(data)
    return tmp_path / "perf.data"


def test_losses_are_counted_once_though_linux_perf_repeats_them(tmp_path, exported):
    records = [*split(exported)[2], record(LOST, 1, 30), record(LOST, 1, 12), record(LOST_SAMPLES, 50)]
    found = report(written(tmp_path, with_records(exported, records)))
    assert (found["stacks"]["samples"], found["stacks"]["lost"]) == (100, 50)
    assert not found["quality"]["trusted"]


def test_each_sample_is_in_the_latest_mapping_of_its_address(tmp_path):
    def packed(kind, body):
        return struct.pack("<IHH", kind, USER, 8 + len(body)) + body

    only_ip_and_tid = struct.pack("<IIQQQ", 1, 64, 0, 1000, 3).ljust(64, b"\0")
    records, owners, expected = [packed(ATTRIBUTES, only_ip_and_tid)], {}, Counter()
    chance = random.Random(7)
    for number in range(2000):
        start, size = chance.randrange(1, 300), chance.choice([1, 2, 5, 40])
        records.append(packed(MMAP, struct.pack("<IIQQQ16s", 1, 1, start, size, 0, b"/absent/%d" % number)))
        owners.update({start + offset: f"{number}+{offset:#x}" for offset in range(size)})
        address = chance.randrange(340)
        records.append(packed(SAMPLE, struct.pack("<QII", address, 1, 1)))
        expected[owners.get(address, "[unknown]")] += 1
    found = report(written(tmp_path, b"PERFILE2" + struct.pack("<Q", 16) + b"".join(records)))
    assert {row["name"]: row["self"] for row in found["stacks"]["functions"]} == expected
    notes = found["quality"]["notes"]
    assert len(notes) < 20 and "more files could not be read" in str(notes)


def test_a_damaged_file_gives_what_is_whole_and_says_what_is_not(tmp_path, exported):
    header, offsets, records = split(exported)
    header[DATA_SIZE] = 0
    unfinished = HEADER.pack(*header) + exported[HEADER.size:offsets[-1]]
    zeroed = exported[:offsets[-11]] + bytes(8) + exported[offsets[-11] + 8:]
    short_sample = with_records(exported, [*records, struct.pack("<IHHQ", SAMPLE, 0, 16, 0)])
    for data, samples, lost, words in [(exported[:offsets[-11] + 20], 90, 0, "is cut short"),
                                       (exported[:-10], 100, 0, "names may be missing"),
                                       (unfinished, 100, 0, "was never finished"),
                                       (zeroed, 90, 0, f"at byte {offsets[-11]}"),
                                       (short_sample, 100, 1, "1 of its samples cannot be read")]:
        found = report(written(tmp_path, data))
        assert (found["stacks"]["samples"], found["stacks"]["lost"]) == (samples, lost)
        assert any(words in problem for problem in found["quality"]["problems"]), words


def test_a_file_with_nothing_to_give_is_one_error(tmp_path, exported):
    packed = zstandard.compress(bytes(200 << 20))
    bomb = with_records(exported, [struct.pack("<IHH", COMPRESSED, 0, 8 + len(packed)) + packed])
    for data, code, words in [(exported[:50], "bad_recording", "ends inside its header"),
                              (exported[:150], "bad_recording", "does not lead to a list of events"),
                              (exported[:split(exported)[1][1]], "bad_recording", "is cut short"),
                              (b"2ELIFREP" + exported[8:], "unsupported", "big-endian"),
                              (bomb, "limit", "expands to more than")]:
        found_code, message = refusal("report", written(tmp_path, data))
        assert found_code == code and words in message


def test_no_change_to_a_files_bytes_crashes_the_reader(tmp_path, exported, build):
    raw = linux_perf.record(tmp_path / "raw.data", "-e cpu-clock:u --call-graph dwarf,512",
                            build("split.c"), "0.01")
    chance = random.Random(5)
    for original in [exported, raw.read_bytes()] * 30:
        data = bytearray(original)
        for _ in range(chance.choice([1, 8, 60])):
            place = chance.randrange(chance.choice([400, len(data)]))
            data[place] = chance.choice([0, 1, 255, chance.randrange(256)])
        done = subprocess.run([PERFCTL, "report", written(tmp_path, data)], capture_output=True, timeout=60)
        assert (done.returncode, done.stderr.count(b"\n")) in [(0, 0), (1, 1)], done.stderr
