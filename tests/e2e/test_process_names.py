"""Processes have their whole names, and a name that is inferred is marked."""
import pytest

from support.perfctl import report
from support.recordings import Thread
from support.traces import HEADER, IDLE, line, marker, switch

UI = Thread("ample.gallery.x", 100, 100)
SERVER = Thread("Binder:200_3", 200, 200)
WORKER = Thread("worker", 200, 201)

DUMPS = {
    "atrace": """PROCESS DUMP
USER           PID  PPID     VSZ    RSS WCHAN  PC S NAME                        COMM
root             2     0       0      0 kthreadd 0 S [kthreadd]                 2
u0_a33         100    50 1469312 177632 SyS_epoll_wait 0 S org.sample.gallery.x app_process32
system         200    50 4869400 150132 0 0 R system_server        app_process64
USER           PID   TID CMD
system         200   201 worker
""",
    "before Android 8": """USER     PID   PPID  VSIZE  RSS     WCHAN    PC        NAME
u0_a33    100   50    146931 17763 ffffffff 00000000 S org.sample.gallery.x
system    200   50    486940 15013 ffffffff 00000000 S system_server
system    201   200   486940 15013 ffffffff 00000000 S worker
""",
    "toybox": """USER  PID  PPID VSZ RSS WCHAN ADDR S NAME\r
u0_a33 100 50 1469312 177632 do_epoll_wait 0 S org.sample.gallery.x\r
system 200 50 4869400 150132 do_epoll_wait 0 S system_server\r
USER PID TID PPID VSZ RSS WCHAN ADDR S CMD\r
system 200 201 50 4869400 150132 futex_wait 0 S worker\r
""",
}


def reported(tmp_path, threads, before="", after="", tgid=True, slices=()):
    lines = []
    for turn, thread in enumerate(threads):
        lines += [line(turn * 100, IDLE, switch(IDLE, "R", thread), 0, tgid),
                  line(turn * 100 + 50, thread, switch(thread, "S", IDLE), 0, tgid)]
    lines += [line(9000, threads[0], marker(f"C|{threads[0].pid}|{name}|1"), 0, tgid) for name in slices]
    path = tmp_path / "trace.txt"
    path.write_text(before + HEADER + "".join(text.rstrip("\n") + "\n" for text in lines) + after)
    found = report(path, "--section", "scheduler")
    return {row["tid"]: row["process"] for row in found["scheduler"]["threads"]}, found


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize("form", DUMPS)
def test_a_process_dump_names_processes_and_finds_their_threads(tmp_path, form, place):
    names, found = reported(tmp_path, [UI, SERVER, WORKER], tgid=False, **{place: DUMPS[form]})
    assert names == {100: "org.sample.gallery.x", 200: "system_server", 201: "system_server"}
    assert "inferred_name_pids" not in found


def test_without_a_dump_names_are_inferred_and_marked(tmp_path):
    threads = [UI, SERVER, Thread("ActivityManager", 200, 202), Thread("InputReader", 200, 203),
               Thread("d.systemui:edge", 300, 300), Thread("Binder:400_1", 400, 400),
               Thread("AlarmManager", 400, 401)]
    names, found = reported(tmp_path, threads, slices=["BufferTX - org.sample.gallery.x/org.sample.Main#0"])
    assert [names[pid] for pid in (100, 200, 300, 400)] == [
        "org.sample.gallery.x", "system_server", "com.android.systemui:edge", "Binder:400_1"]
    assert found["inferred_name_pids"] == [100, 200, 300]
    assert any("inferred" in note and "system_server (200)" in note for note in found["quality"]["notes"])


def test_a_cut_name_that_two_packages_end_in_stays_cut(tmp_path):
    names, found = reported(tmp_path, [UI], slices=["org.sample.gallery.x", "com.example.gallery.x"])
    assert names == {100: UI.name}
    assert "inferred_name_pids" not in found


@pytest.mark.parametrize("kernels_name", ["mple.whole.name", "Binder:12_3"])
def test_a_live_recording_has_the_name_of_a_process_that_renamed_its_main_thread(daemon, kernels_name):
    script = f"printf {kernels_name} > /proc/$$/comm; while :; do :; done"
    recording = daemon.record("-e", "cpu-clock", "--duration", 0.5, "--", "bash", "-c",
                              f"exec -a org.example.whole.name bash -c '{script}'")
    rows = recording.report("--thread", kernels_name)["stacks"]["threads"]
    assert [row["process"] for row in rows] == ["org.example.whole.name"]
