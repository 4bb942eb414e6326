"""The heap source on real programs."""
import gzip
import json
import os
import signal
import subprocess
from collections import Counter

import pytest

from support.daemon import status_field, wait_for
from support.paths import PERFCTL
from support.perfctl import perfctl, report
from support.recordings import read_chunks

MB = 1_000_000
SQL = """CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60000)
         SELECT i, hex(zeroblob(i % 300)) AS text FROM n;
         SELECT count(DISTINCT text), max(length(text)) FROM t;"""
PYTHON = """import json, zlib
print(sum(len(zlib.compress(json.dumps([n] * 9000).encode())) for n in range(300)))"""


def record(daemon, *command):
    """Its path, and what the command printed. A busy machine needs a larger buffer."""
    path = daemon.folder / "heap.perfd"
    done = daemon.run("record", "--sources", "heap", "--buffer-size", "32M", "-o", path, "--", *command)
    return path, done.stdout.partition("Wrote ")[0]


def by_function(path, field):
    sums = Counter()
    for row in report(path)["heap"]["stacks"]:
        sums[row["function"]] += row[field]
    return sums


def test_churn_a_cache_and_a_leak_have_their_true_bytes_and_only_the_leak_is_called_one(daemon, build):
    path, printed = record(daemon, build("allocations.c"), 3)
    result = report(path)
    rows = {row["function"]: row for row in result["heap"]["stacks"]}
    for name, *true in map(str.split, printed.splitlines()):
        for kind, size in zip(("allocated", "retained"), map(int, true)):
            five_deviations = 2.5 * rows[name][f"{kind}_margin"]
            assert rows[name][f"{kind}_bytes"] == pytest.approx(size, abs=five_deviations)
            assert rows[name][f"{kind}_margin"] <= size / 2
    assert [rows[name]["trend"] for name in ("leak", "cache", "churn")] == ["growing", "level", "freed"]
    assert rows["leak"]["allocated_count"] == pytest.approx(rows["leak"]["allocated_bytes"] / 6000, rel=0.01)
    assert result["quality"]["trusted"] and "1 stack kept growing" in perfctl("report", path).stdout
    # The recording may go on for some steps after the heap has gone with its process.
    assert [size for _, size in result["heap"]["over_time"] if size][-1] == result["heap"]["retained_bytes"]

    retained = rows["leak"]["retained_bytes"]
    folded = perfctl("export", path, "--format", "folded", "-e", "retained", "-o", "-").stdout
    assert f";leak {retained}\n" in folded
    perfctl("export", path, "--format", "perfetto", "-o", exported := daemon.folder / "heap.pftrace")
    assert report(exported, "-e", "retained")["stacks"] == report(path, "-e", "retained")["stacks"]
    perfctl("export", path, "--format", "pprof", "-e", "retained", "-o", exported := daemon.folder / "pprof")
    assert all(word in gzip.decompress(exported.read_bytes()) for word in (b"retained", b"bytes", b"leak"))
    assert json.loads(perfctl("query", path, "--json", """SELECT sum(weight) AS sum, (SELECT function FROM
        heap_stacks WHERE trend = 'growing') AS grows FROM samples WHERE event = 'retained'
        AND function = 'leak'""").stdout) == [{"sum": retained, "grows": "leak"}]


def test_every_way_to_allocate_is_followed_across_threads_fork_and_exec(daemon, build):
    path, _ = record(daemon, build("heap_family.cpp"))
    kept = {name: size for name, size in by_function(path, "retained_bytes").items() if size > MB}
    assert kept == dict.fromkeys("""by_malloc by_calloc by_realloc by_reallocarray by_aligned_alloc by_new
        by_memalign by_aligned_new main in_thread in_fork after_exec""".split(), 8 * MB)
    allocated = by_function(path, "allocated_bytes")
    assert [allocated[name] for name in ("by_realloc", "deleted", "freed_elsewhere", "before_exec")] == [
        12 * MB, 8 * MB, 8 * MB, 8 * MB]
    assert report(path)["quality"]["trusted"]


@pytest.mark.parametrize("flag, cause", [("-static", "it is static"),
                                         ("-DOWN_MALLOC", "allocator of its own")])
def test_a_program_that_cannot_be_watched_is_not_trusted(daemon, build, flag, cause):
    path, _ = record(daemon, build("heap_family.cpp", flag))
    (problem,) = report(path)["quality"]["problems"]
    assert "allocations of heap_family are missing" in problem and cause in problem


def test_the_children_of_one_parent_are_sampled_independently(daemon, build):
    path, _ = record(daemon, build("forked_allocations.c"), 600)
    assert by_function(path, "retained_bytes")["main"] == pytest.approx(600 * 4000, rel=0.4)


def test_what_the_library_itself_allocates_is_not_counted(daemon, build):
    path, _ = record(daemon, "sh", "-c", f"for i in $(seq 300); do {build('forked_allocations.c')}; done")
    assert ";dlsym" not in perfctl("export", path, "--format", "folded", "-o", "-").stdout


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_program_with_a_sanitizer_runs_to_its_end(daemon, build, sanitizer):
    program = build("forked_allocations.c", f"-fsanitize={sanitizer}")
    if subprocess.run([program]).returncode:
        pytest.skip("the sanitizer does not work on this kernel")
    assert record(daemon, "sh", "-c", f"{program} 1; echo $?")[1] == "0\n"


@pytest.mark.parametrize("script, is_trusted", [
    ("for i in $(seq 100); do sleep 5 & /bin/true; kill $!; sleep 5 & kill $!; done; wait", True),
    ("LD_TRACE_LOADED_OBJECTS=1 /bin/true", True), ("env -i /bin/true", False)],
    ids=["killed", "only loaded", "not preloaded"])
def test_a_program_that_ends_while_it_is_loaded_has_missed_nothing(daemon, script, is_trusted):
    path, _ = record(daemon, "bash", "-c", script)
    assert ("did not load" not in " ".join(report(path)["quality"]["problems"])) == is_trusted


def test_a_program_that_is_already_running_is_refused(daemon, idle):
    code, message = daemon.refusal("start", "--sources", "heap", "-p", idle)
    assert code == "unsupported" and "already running" in message


def heaptrack_by_function(folder, command):
    """The bytes that each function asked for, from heaptrack's own file."""
    subprocess.run(["heaptrack", "-o", folder / "theirs", *command], capture_output=True, check=True)
    (path,) = folder.glob("theirs.*")
    texts, addresses, traces, kinds, sums = [""], [""], [""], [], Counter()
    lines = subprocess.check_output(["zstdcat" if path.suffix == ".zst" else "zcat", path], text=True)
    for letter, *fields in filter(None, map(str.split, lines.splitlines())):
        if letter == "s":
            texts.append(" ".join(fields[1:]))
        elif letter == "i":
            addresses.append((os.path.basename(texts[int(fields[1], 16)]),
                              texts[int(fields[2], 16)] if len(fields) > 2 else ""))
        elif letter == "t":
            traces.append(addresses[int(fields[0], 16)])
        elif letter == "a":
            kinds.append((int(fields[0], 16), traces[int(fields[1], 16)]))
        elif letter == "+":
            size, place = kinds[int(fields[0], 16)]
            sums[place] += size
    return sums


@pytest.mark.parametrize("command", [["sqlite3", ":memory:", SQL], ["/usr/bin/python3", "-c", PYTHON]],
                         ids=["sqlite3", "python"])
def test_real_programs_print_the_same_and_their_libraries_allocate_what_heaptrack_says(daemon, command):
    path, printed = record(daemon, *command)
    assert printed == subprocess.check_output(command, text=True)
    theirs = Counter()
    for (library, _), size in heaptrack_by_function(daemon.folder, command).items():
        theirs[library.partition(".")[0]] += size
    ours = Counter()
    for row in report(path, "-e", "allocated")["stacks"]["functions"]:
        ours[os.path.basename(row["library"]).partition(".")[0]] += row["self_weight"]
    for library, size in theirs.most_common(2):
        assert ours[library] == pytest.approx(size, abs=theirs.total() / 4)
    assert ours.most_common(1)[0][0] == theirs.most_common(1)[0][0]


def test_a_gate_on_retained_catches_a_new_leak_and_passes_a_program_against_itself(daemon, build):
    for name, leak in (("old", 0), ("same", 0), ("new", 20000)):
        daemon.run("record", "--repeat", 6, "--sources", "heap", "--buffer-size", "32M", "-o", name, "--",
                   build("allocations.c"), 0.3, leak)

    def gate(after):
        return json.loads(subprocess.run([PERFCTL, "diff", "old", after, "-e", "retained", "--fail-above",
                                          "50%",
                                          "--json"], cwd=daemon.folder, capture_output=True).stdout)
    assert gate("same")["outcome"] == "passed"
    assert gate("new")["summary"].startswith("REGRESSION: leak went from 0 B")


@pytest.mark.parametrize("killed", ["program", "perfd"])
def test_a_kill_keeps_what_was_recorded_and_the_program_outlives_perfd(daemon, build, killed):
    session = daemon.begin("--sources", "heap", "--buffer-size", "32M", "--", build("allocations.c"), 600,
                           60000)
    pid = daemon.json("show", session)["spec"]["pids"][0]
    try:
        stored = daemon.await_samples(session)["samples"]
        if killed == "perfd":
            daemon.kill()
            daemon.start()
            size = status_field(pid, "RssAnon")
            wait_for(lambda: status_field(pid, "RssAnon") != size, "the program to leak on")
    finally:
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: daemon.json("show", session)["state"] in ("done", "interrupted"), "the session to end")
    path = daemon.pull(session).path
    assert sum(chunk.samples for chunk in read_chunks(path)) >= stored
    assert by_function(path, "retained_bytes")["leak"] > 0
