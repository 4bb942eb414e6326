"""An app's heap, through the real traced and a stand-in for heapprofd, on a host that passes for a phone."""
import contextlib
import time
from pathlib import Path

import pytest

from support.daemon import Daemon, wait_for
from support.heapprofd import JAVA, Heapprofd

APP, UID, SAMPLE = "com.example", 10123, 16384
# The host's folders, beside the /system and /data of a user build.
ON_PHONE = """
    mount -t tmpfs none /mnt
    for top in /*; do
        if [ -d $top ] && [ $top != /mnt ]; then mkdir /mnt$top; mount --rbind $top /mnt$top; fi
    done
    cp -R "$0"/* /mnt
    exec chroot /mnt "$@"
"""
TOOLS = {"getprop": 'case $1 in ro.debuggable) echo 0;; *.sdk) cat "$PHONE/api";; esac',
         "run-as": "echo not debuggable; exit 1",
         "simpleperf_app_runner": f"[ $1 = {APP} ] && echo profileable || echo non_profileable",
         "cmd": f"""case $2 in
             list) echo package:{APP} versionCode:1 uid:{UID}
                   echo package:com.closed versionCode:1 uid:10124;;
             get-current-user) echo 0;;
             query-activities) echo {APP}/.Main;;
             start) touch "$PHONE/launched"; echo Status: ok;;
         esac"""}


@pytest.fixture
def phone(folder, perfetto, public_programs, request):
    """perfd runs as shell, unless a uid is given. The app is profileable."""
    uid = getattr(request, "param", 2000)
    tools = folder / "root/system/bin"
    tools.mkdir(parents=True)
    for name, script in TOOLS.items():
        (tools / name).write_text(f"#!/bin/sh\nPHONE={folder}\n{script}\n")
        (tools / name).chmod(0o755)
    (folder / "api").write_text("34")
    packages = folder / "root/data/system/packages.list"
    packages.parent.mkdir(parents=True, mode=0o700)
    packages.write_text(f"{APP} {UID} 0 /data/user/0/{APP} default none 1 1\n")
    (folder / "CONSUMER").chmod(0o666)
    with Daemon(folder, command=[*perfetto.environment, "unshare", "-m", "sh", "-ec", ON_PHONE,
                                 folder / "root",
                                 "setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups",
                                 public_programs[0]]) as daemon:
        yield daemon


@pytest.fixture
def heapprofd(perfetto):
    with contextlib.closing(Heapprofd(perfetto)) as producer:
        yield producer


@pytest.fixture
def start_app(spawn):
    def start(name=APP, uid=UID):
        app = spawn("setpriv", f"--reuid={uid}", "bash", "-pc", f"exec -a {name} tail")
        wait_for(lambda: Path(f"/proc/{app.pid}/cmdline").read_text() == name + "\0", "the app's name")
        return app
    return start


def samples_by_function(recording, event):
    return {stack["frames"][-1]: stack["weight"] / SAMPLE for stack in recording.stacks("-e", event)}


def stopped(phone, session):
    phone.run("stop", session)
    return phone.pull(session)


def problems_of(recording):
    return " ".join(recording.report()["quality"]["problems"])


def test_dumps_add_up_though_stacks_are_forgotten_and_the_last_comes_at_the_stop(phone, heapprofd, start_app):
    pid = start_app().pid
    session = phone.begin("--app", APP, "--sources", "heap,java-heap,resources")
    heapprofd.allocate(pid, "leak", 100)
    heapprofd.allocate(pid, "churn", 300, freed=300)
    heapprofd.allocate(pid, "Main.onDraw", 50, heap=JAVA)
    rows = heapprofd.session_of(pid).heaps[pid, "libc.malloc"]
    wait_for(lambda: "churn" not in rows, "heapprofd to forget the stack")
    heapprofd.allocate(pid, "churn", 400, freed=400)
    heapprofd.allocate(pid, "leak", 60, freed=10)
    recording = stopped(phone, session)
    assert samples_by_function(recording, "allocated") == {"leak": 160, "churn": 700, "Main.onDraw": 50}
    assert samples_by_function(recording, "retained") == {"leak": 150}
    assert (recording.report()["stacks"]["samples"], problems_of(recording)) == (910, "")
    assert "14.2 MiB allocated" in phone.run("report", recording.path).stdout


def test_a_launch_is_followed_through_restarts_and_other_processes(phone, heapprofd, start_app, folder):
    session = phone.begin("--app", APP, "--launch", "--sources", "heap")
    wait_for((folder / "launched").exists, "the launch")
    first = start_app()
    heapprofd.allocate(first.pid, "load", 100)
    heapprofd.disconnect(first.pid)
    first.kill()
    second, remote, of_other_user = start_app(), start_app(APP + ":remote"), start_app(uid=1_000_000 + UID)
    wait_for(lambda: heapprofd.session_of(remote.pid), "a session for the new name")
    heapprofd.allocate(second.pid, "load", 200)
    heapprofd.allocate(remote.pid, "serve", 400)
    heapprofd.allocate(of_other_user.pid, "work", 800)
    recording = stopped(phone, session)
    assert samples_by_function(recording, "allocated") == {"load": 300, "serve": 400}
    assert recording.report("-p", second.pid)["stacks"]["samples"] == 200
    assert problems_of(recording) == ""


@pytest.mark.parametrize("phone", [0], indirect=True)
def test_root_records_a_heap_beside_its_own_stacks_and_in_a_ring(phone, heapprofd, start_app):
    pid = start_app().pid
    ring = phone.begin("--app", APP, "--sources", "stacks,heap", "--ring", "30s")
    heapprofd.allocate(pid, "leak", 100, freed=30)
    phone.await_samples(ring)
    saved = phone.finish(phone.json("trigger", ring)["id"])
    assert {"stacks", "heap"} <= set(saved.session["sources"])
    assert samples_by_function(saved, "retained") == {"leak": 70}


def test_a_kill_of_perfd_keeps_all_but_the_last_two_seconds(phone, heapprofd, start_app):
    pid = start_app().pid
    session = phone.begin("--app", APP, "--sources", "heap")
    heapprofd.allocate(pid, "leak", 100)
    time.sleep(2)
    phone.kill()
    wait_for(lambda: not heapprofd.sessions, "heapprofd to leave the app")
    phone.start()
    assert samples_by_function(phone.pull(session), "retained") == {"leak": 100}


@pytest.mark.parametrize("mishap, words", [
    (lambda producer, pid: producer.disconnect(pid, {7: True, 14: 1}), "buffer was full"),
    (lambda producer, pid: producer.disconnect(pid, {10: True}), "its limit"),
    (lambda producer, pid: producer.disconnect(pid), "stopped telling"),
    (lambda producer, pid: setattr(producer, "dumps_at_stop", False), "stopped telling"),
    (lambda producer, pid: producer.dump(producer.session_of(pid), pid, {12: 4 * SAMPLE}), "fell behind"),
    (lambda producer, pid: producer.close(), "stopped telling")],
    ids=["overrun", "guardrail", "disconnected", "no last dump", "fewer samples", "crash"])
def test_a_profile_that_breaks_off_is_not_trusted(phone, heapprofd, start_app, mishap, words):
    pid = start_app().pid
    session = phone.begin("--app", APP, "--sources", "heap")
    heapprofd.allocate(pid, "leak", 100)
    phone.await_samples(session)
    with heapprofd.lock:
        mishap(heapprofd, pid)
    assert words in problems_of(stopped(phone, session))


def test_a_process_that_heapprofd_will_not_take_is_a_problem(phone, heapprofd, start_app):
    pid, remote = start_app().pid, start_app(APP + ":remote").pid
    session = phone.begin("--app", APP, "--sources", "heap")
    heapprofd.session_of(remote).rejected.add(remote)
    problems = problems_of(stopped(phone, session))
    assert f"nothing of the native heap of process {pid}" in problems and "was doing so" in problems


def test_a_busy_process_without_dumps_is_a_problem_before_the_end(phone, heapprofd, start_app):
    app, idle = start_app(), start_app(APP + ":idle")
    session = phone.begin("--app", APP, "--sources", "heap")
    app.stdin.write("one line, which tail must keep " * 200_000)
    wait_for(lambda: f"{app.pid} while it was busy" in problems_of(phone.pull(session)) or time.sleep(0.5),
             "the problem")
    assert f"process {idle.pid} " not in problems_of(phone.pull(session))


def test_what_cannot_be_recorded_gets_a_sentence(phone, perfetto, folder):
    def refusal(*target, source="heap"):
        return phone.refusal("start", *target, "--sources", source)[1]

    assert "has no heapprofd" in refusal("--app", APP)
    assert "not debuggable or profileable" in refusal("--app", "com.closed")
    assert "name one with --app" in refusal("-p", phone.pid)
    with contextlib.closing(Heapprofd(perfetto, refuses=True)):
        assert "heapprofd does not answer" in refusal("--app", APP)
    (folder / "api").write_text("30")
    assert "needs Android 12" in refusal("--app", APP, source="java-heap")


def test_doctor_and_status_find_both_heaps(phone, heapprofd):
    checks = {check["name"]: check["works"] for check in phone.json("doctor", "--app", APP,
                                                                    status=1)["checks"]}
    assert checks["heap"] and checks["java-heap"]
    assert not {"heap", "java-heap"} & set(phone.json("status")["abilities"]["missing_sources"])


def test_linux_has_neither_a_java_heap_nor_that_of_a_running_process(daemon):
    assert "already running" in daemon.refusal("start", "-p", daemon.pid, "--sources", "heap")[1]
    assert "Android's apps" in daemon.refusal("start", "-p", daemon.pid, "--sources", "java-heap")[1]
