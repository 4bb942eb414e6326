"""The parts of a process's memory, kills that free it, and rings that watch it."""
import os
import signal
import sys
from pathlib import Path

import pytest

from support.daemon import Daemon, wait_for
from support.perfctl import perfctl, report
from support.perfetto import ftrace, ftrace_event, marker, packet
from support.perfetto_packets import process, process_stats, process_tree
from support.protos import recording_pb2
from support.recordings import MS
from support.rings import saves_of
from support.schedules import explain
from support.tracing import read_rows

MIB = 1 << 20
# It holds as many MiB as each line says, or after a plus that many more.
HOLDER = """
import sys
print('ready')
for line in sys.stdin:
    if line[0] != '+':
        held = []
    held.append(b'x' * (int(line) << 20))
    print('ready')
"""


def hold(holder, mib):
    holder.stdin.write(f"{mib}\n")
    return holder.stdout.readline()


def last_resident_bytes(daemon, session):
    rows = read_rows(daemon.pull(session).path, "resource")
    return [row.values[1] for row in rows if row.values[0] == recording_pb2.RESOURCE_RESIDENT_BYTES][-1]


@pytest.fixture
def confine():
    """Moves a process to a memory cgroup of 100 MiB, below this test's own."""
    own = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    is_first_version = "memory" in own
    parent = f"/sys/fs/cgroup/memory{own['memory']}" if is_first_version else f"/sys/fs/cgroup{own['']}"
    group = Path(parent) / f"perfd-test-{os.getpid()}"
    limit = group / ("memory.limit_in_bytes" if is_first_version else "memory.max")
    if not os.access(parent, os.W_OK) or Path("/proc/swaps").read_text().count("\n") > 1:
        pytest.skip("this machine has swap, or no memory cgroup that a test may divide")
    group.mkdir()
    try:
        if not limit.exists():
            pytest.skip("this cgroup's children have no memory controller")
        limit.write_text(str(100 * MIB))
        yield lambda pid: (group / "cgroup.procs").write_text(str(pid))
    finally:
        wait_for(lambda: not (group / "cgroup.procs").read_text(), "the cgroup to be empty")
        group.rmdir()


def test_memory_is_split_by_what_backs_it(daemon, tmp_path):
    (tmp_path / "file").write_bytes(bytes(30 * MIB))
    recording = daemon.record("--sources", "resources", "--", sys.executable, "-c", f"""
import mmap, time
file = open('{tmp_path}/file', 'rb')
mapped, shared = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ), mmap.mmap(-1, 60 << 20)
sum(mapped[place] for place in range(0, len(mapped), 4096))
shared[::4096] = bytes(len(shared) // 4096)
held = b'x' * (90 << 20)
time.sleep(0.7)""")
    result = report(recording.path)
    [row] = result["resources"]["processes"]
    backed = (row["file_bytes"]["max"] + row["shared_bytes"]["max"]) // MIB
    assert 90 <= row["anonymous_bytes"]["max"] // MIB < 105 and 90 <= backed < 110
    # The file is shared memory too where it is on a tmpfs.
    assert row["shared_bytes"]["max"] // MIB in (59, 60, 89, 90)
    assert "gpu_bytes" not in row and "kills" not in result
    assert ("dma_buffer_bytes" in row) == os.path.exists("/proc/self/dmabuf_rss")


@pytest.mark.parametrize("sources, inferred", [("resources", True), ("resources,offcpu", False)])
def test_an_oom_kill_is_told_from_another_kill(folder, with_tracefs, confine, spawn, sources, inferred):
    victim, other = (spawn(sys.executable, "-uc", HOLDER, ready=True) for _ in range(2))
    try:
        confine(victim.pid)
        hold(victim, 50), hold(other, 30)
        with Daemon(folder, command=with_tracefs) as daemon:
            ring = daemon.begin("-p", f"{victim.pid},{other.pid}", "--ring", "1m", "--sources", sources,
                                "--trigger-on", "death", "--trigger-gap", "1ms")
            hold(victim, 300)
            assert victim.wait() == -signal.SIGKILL
            saves_of(daemon, ring, 1)
            other.kill()
            texts = {save["trigger"]["tid"]: save["trigger"]["text"] for save in saves_of(daemon, ring, 2)}
            daemon.run("wait", ring)
            path = daemon.pull(ring).path
    finally:
        victim.kill()
    words = "killed by the kernel's OOM killer" + " [inferred]" * inferred
    assert texts[victim.pid].endswith(f"ended, {words}") and texts[other.pid].endswith("ended")
    [kill] = report(path)["kills"]["processes"]
    assert (kill["pid"], kill["killer"], kill["inferred"]) == (victim.pid, "kernel", inferred)
    assert f"({victim.pid}) was {words} at " in " ".join(explain(path)["headlines"])
    perfctl("export", path, "--format", "perfetto", "-o", folder / "again.pftrace")
    assert report(folder / "again.pftrace")["kills"] == report(path)["kills"]


def test_a_memory_rule_saves_once_for_each_crossing(daemon, spawn):
    holder = spawn(sys.executable, "-uc", HOLDER, ready=True)
    ring = daemon.begin("-p", holder.pid, "--ring", "1m", "--sources", "stacks", "--trigger-on", "memory:60M",
                        "--trigger-gap", "1ms")
    assert "on memory:60M," in daemon.run("show", ring).stdout
    for crossing in (1, 2):
        hold(holder, 80)
        saves_of(daemon, ring, crossing)
        hold(holder, "+50")
        wait_for(lambda: last_resident_bytes(daemon, ring) > 120 * MIB, "more growth to be seen")
        hold(holder, 1)
        wait_for(lambda: last_resident_bytes(daemon, ring) < 40 * MIB, "the fall to be seen")
    ended = daemon.json("stop", ring)
    assert (ended["saves"], ended["suppressed_triggers"]) == (2, 0)
    trigger = saves_of(daemon, ring, 2)[0]["trigger"]
    assert (trigger["kind"], trigger["tid"]) == ("memory", holder.pid)
    assert trigger["text"].endswith("more than 60.0 MiB")


def imported(tmp_path, *packets):
    path = tmp_path / "trace.pftrace"
    path.write_bytes(process_tree(0, [process(100, "org.example"), process(9, "lmkd")],
                                  [(101, "worker", 100)]) +
                     b"".join(packets))
    return path


@pytest.mark.parametrize("events, killer, score", [
    ([marker(2 * MS, 9, "N|9|lowmemorykiller|lmk,100,3,905,800,-1")], "lmkd", 905),
    ([marker(2 * MS, 9, "B|9|lmk,100,-1,0,0,-1"), marker(3 * MS, 9, "E|9")], "lmkd", 0),
    ([marker(2 * MS, 9, "C|9|kill_one_process|100"), marker(3 * MS, 9, "C|9|kill_one_process|0")], "lmkd",
     None),
    ([ftrace_event(2 * MS, 9, 35, {2: 100})], "lowmemorykiller", None),
    ([ftrace_event(2 * MS, 9, 334, {1: 101}), ftrace_event(3 * MS, 9, 334, {1: 100})], "kernel", None)])
def test_a_trace_tells_of_each_kind_of_kill(tmp_path, events, killer, score):
    path = imported(tmp_path, ftrace(0, [marker(MS, 9, "I|9|lmk,9"), *events,
                                         marker(9 * MS, 9, "I|9|lmk,9,x")]))
    [kill] = report(path)["kills"]["processes"]
    assert (kill["process"], kill["killer"], kill["oom_score_adj"]) == ("org.example", killer, score)
    assert any(line.startswith("org.example (100) was killed by the") for line in explain(path)["headlines"])
    assert "kills" not in report(path, "-p", "9")


def test_a_trace_has_every_part_of_memory(tmp_path):
    def gpu(gpu_id, pid, size):
        return ftrace_event(2 * MS, 9, 340, {1: gpu_id, 2: pid, 3: size})
    path = imported(tmp_path, process_stats(MS, 100, 10, 20, 2, 32, 5),
                    packet({9: {1: {1: 100, 24: 7}}}, MS, 3),
                    ftrace(0, [gpu(0, 100, 9 << 10), gpu(0, 0, MIB), gpu(1, 100, MIB)]))
    perfctl("export", path, "--format", "perfetto", "-o", tmp_path / "again.pftrace")
    for each in (path, tmp_path / "again.pftrace"):
        [row] = report(each)["resources"]["processes"]
        assert [row[f"{part}_bytes"]["max"] >> 10
                for part in "anonymous file shared swap dma_buffer gpu".split()
                ] == [10, 20, 2, 5, 7, 9]


def test_ftrace_text_has_kills_and_gpu_memory(tmp_path):
    path = tmp_path / "trace.txt"
    path.write_text("""# tracer: nop
 app-100 (  100) [000] .... 5.000000: gpu_mem_total: gpu_id=0 pid=100 size=8192
 app-100 (  100) [000] .... 5.100000: mark_victim: pid=100 comm=app total-vm=9kB uid=0 oom_score_adj=-3
""")
    result = report(path)
    assert result["resources"]["processes"][0]["gpu_bytes"]["max"] == 8192
    assert [(kill["pid"], kill["oom_score_adj"]) for kill in result["kills"]["processes"]] == [(100, -3)]
    assert ["-3", "kernel"] in (line.split()[-4:-2] for line in perfctl("report", path).stdout.splitlines())
