"""Freezes the build in PERFD_BUILD as a release. docs/contributing.md says when, and how to run it."""
import io
import json
import re
import shlex
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

from support import released
from support.adb_host import AdbHost, wait_until
from support.adb_perfctl import PUSHED, Perfctl
from support.binder_scene import BinderScene
from support.daemon import Daemon
from support.paths import PERFD, ROOT, WORKLOADS
from support.perfctl import perfctl
from support.planted import compile_looper
from support.virtual_device import VirtualDevice

Ask = Callable[[str], Any]
SAMPLES = Path("/opt")
KEYED = "start --request-key first --process idler --sources resources --label 'note=café ✓' --label run=1"
# Preloaded, so that no name of the machine that freezes a release is kept.
UNAME = r"""
#include <sys/utsname.h>
int uname(struct utsname *names)
{
    *names = (struct utsname){"Linux", "sample", "6.1.0", "#1", "x86_64"};
    return 0;
}
"""


def fill_catalogue(ask: Ask) -> None:
    """Sessions in each state, and all else that a catalogue holds. A process named idler must exist."""
    quiet = "--process idler --sources resources"
    evicted, removed, pinned = (ask(f"start {quiet} {flags}")["id"]
                                for flags in ("", "--request-key gone", "--label keep=yes"))
    ask("stop --all")
    ask(f"rm {removed}")
    ask(f"pin {pinned}")
    ask("quota --max-count 1")
    wait_until(lambda: ask(f"show {evicted}")["evicted"], "the eviction")
    ask("quota --max-count 500 --max-size 2G --max-age 36500d --min-free 1M")
    ask(f"stop {ask(KEYED)['id']}")
    # Its second run overlaps its first, and so fails.
    ask(f"schedule add --name twice --every 1 --count 2 {quiet} --duration 2.5")
    wait_until(lambda: len(ask("list --label schedule=twice --state done,failed")) == 2, "both runs")
    ask("schedule add --name nightly --at '2037-01-31 02:00Z' --every 1d --jitter 10m "
        "-a -F 250 --duration 30")
    ask("schedule add --name starts --on-app-start --process absent --count 3 --label suite=startup")


def leave_running(ask: Ask) -> None:
    """A session, and a ring that has wrapped and has been saved."""
    ring = ask("start --process idler --sources stacks,offcpu,resources --ring 1.5 --trigger-on marker:never")
    time.sleep(4)
    ask(f"trigger {ring['id']}")
    session = ask("start --process idler --sources stacks,resources")
    wait_until(lambda: ask(f"show {session['id']}")["bytes"] > session["bytes"] + 100, "a chunk")
    time.sleep(2)


def record_on_linux(folder: Path) -> None:
    looper = compile_looper(SAMPLES)
    subprocess.run(["cp", "/bin/sleep", SAMPLES / "idler"], check=True)
    subprocess.run(["gcc", "-shared", "-xc", "-", "-o", folder / "uname.so"], input=UNAME.encode(),
                   check=True)
    (folder / "boot_id").write_text("00000000-0000-4000-8000-000000000001\n")
    subprocess.run(["mount", "--bind", folder / "boot_id", "/proc/sys/kernel/random/boot_id"], check=True)
    with subprocess.Popen([SAMPLES / "idler", "600"]) as idler:
        daemon = Daemon(folder, command=["env", f"LD_PRELOAD={folder}/uname.so", PERFD])

        def ask(question: str) -> Any:
            return daemon.json(*shlex.split(question))

        fill_catalogue(ask)
        ask(f"record --label kind=looper -F 250 --segment 1 --sources stacks,offcpu,looper,resources "
            f"-- {looper} compute:200x2 sleep:600 lock:100")
        ask(f"record --label kind=events -e page-faults,cpu-clock --call-graph fp -- {looper} compute:20")
        daemon.connect().call(collected={"id": ask("list --label kind=events")[0]["id"]})
        counted = daemon.connect().call(start={"pids": [idler.pid], "counting": {"per_thread": True}}).session
        ask("mark counted")
        ask(f"stop {counted.id}")
        leave_running(ask)
        daemon.kill()
        idler.kill()
    subprocess.run(["umount", "/proc/sys/kernel/random/boot_id"], check=True)


def record_on_android(folder: Path) -> None:
    with AdbHost(folder) as host:
        device = VirtualDevice(host)

        def ask(question: str) -> Any:
            return Perfctl(host, device.serial).json(*shlex.split(question))

        ask("install")
        idler = device.push(device.compile(WORKLOADS / "deadlock.c"), "/data/local/tmp/idler")
        device.start(f"sh -c 'sleep 600 | {idler}'")
        wait_until(lambda: device.pids("idler"), "the idler")
        fill_catalogue(ask)
        ask(f"collect {folder}/lab")
        scene = BinderScene(device, "oneway:2", "call:3:100", "chain:1:300", "kill", "dead:1")
        session = ask(f"start --label kind=binder -p {scene.client},{scene.front},{scene.back} --sources all "
                      "-e cpu-clock -F 100")["id"]
        scene.run()
        device.root_shell("cd /sys/devices/system/cpu/cpufreq; echo 1500000 >policy2/scaling_max_freq")
        ask("mark called")
        ask(f"stop {session}")
        ask("record --label kind=launch --app com.example --launch --stop-app "
            "-e cpu-clock -F 100 --duration 4")
        assert ask("start --app com.example --sources stacks")["state"] == "waiting"
        leave_running(ask)
        device.kill(ask("status")["pid"])
        packed = device.adb("exec-out", f"tar -c -C {PUSHED}/root-state .", text=False).stdout
    tarfile.open(fileobj=io.BytesIO(packed)).extractall(folder / "state")


def pack_state(state: Path, archive: Path) -> None:
    subprocess.run(["tar", "-cJf", archive, "--sort=name", "--numeric-owner", "--exclude=*-shm", "-C", state,
                    *(path.name for path in state.glob("catalog.db*")), "recordings"], check=True)


def freeze_collected(lab: Path, release: Path) -> None:
    subprocess.run(["tar", "-czf", release / "collected.tar.gz", "--sort=name", "--numeric-owner",
                    "--exclude=*-shm", "-C", lab, "."], check=True)
    write_json(release / "collected.json", released.ask_about_collected(lab))


def answer_about_state(archive: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        with Daemon(Path(name), state_dir=released.unpack_state(archive, Path(name))) as daemon:
            sessions = [row for row in daemon.json("list") if row["bytes"] and not row["evicted"]]
            whole = ["list", "quota", "schedule list", "status", KEYED]
            whole += [f"list {flags} --limit 1" for flags in (
                "--label keep=yes", "--state failed", "--evicted", "--uncollected", "--app com.example")]
            whole += [f"report {row['id']}" for row in sessions]
            rich = [row["id"] for row in sessions if "kind" in row["labels"]]
            whole += [f"export {session} --format folded" for session in rich]
            shapes = [question.format(session) for session in rich for question in (
                "explain {0}", "diff {0} {0}", "diff {0} {0} --fail-above 5",
                "report {0} --by function,thread,library", "report {0} --callers main")]
            shaped = {question: released.ask(daemon, question) for question in shapes}
            answers = {question: released.ask(daemon, question) for question in whole}
    counts = "sessions stored_bytes recordings failed_sessions interrupted_sessions uncollected_sessions " \
             "evicted_sessions samples lost_samples schedules quota"
    answers["status"] = {name: answers["status"][name] for name in counts.split()}
    for schedule in answers["schedule list"]:
        del schedule["next_unix_ns"]
    return {"answers": answers, "fields": fields_of({question: answer for question, answer in shaped.items()
                                                     if "error" not in answer})}


def fields_of(answers: dict[str, Any]) -> dict[str, list[str]]:
    return {question: sorted(set(released.fields(answer))) for question, answer in answers.items()}


def describe_interface(folder: Path) -> dict[str, Any]:
    with Daemon(folder) as daemon, subprocess.Popen(["sh", "-c", "while :; do :; done"]) as busy:
        try:
            live = released.ask_live_daemon(daemon, busy.pid)
        finally:
            busy.kill()
    formats = re.search(r"--format FORMAT +(.*)", perfctl("export", "--help").stdout)[1]
    return {"flags": released.flags_by_command(), "fields": fields_of(live),
            "device_fields": fields_of(released.ask_about_devices(folder)),
            "formats": re.split(", | or ", formats.replace(" (the default)", ""))}


def write_json(path: Path, document: dict[str, Any]) -> None:
    """A line for each question."""
    def compact(value: Any) -> str:
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False)

    parts = (f"{compact(name)}: " + (compact(part) if isinstance(part, list) else "{\n" + ",\n".join(
        f" {compact(key)}: {compact(value)}" for key, value in part.items()) + "\n}")
        for name, part in document.items())
    path.write_text("{" + ",\n".join(parts) + "}\n")


def main() -> None:
    release = released.RELEASED / perfctl("--version").stdout.split()[1]
    release.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "none", SAMPLES], check=True)
    subprocess.run(["mount", "-t", "tracefs", "none", "/sys/kernel/tracing"], check=True)
    for name, record in (("linux", record_on_linux), ("android", record_on_android)):
        with tempfile.TemporaryDirectory() as folder:
            record(Path(folder))
            pack_state(Path(folder, "state"), release / f"{name}.tar.xz")
            if name == "android":
                freeze_collected(Path(folder, "lab"), release)
        write_json(release / f"{name}.json", answer_about_state(release / f"{name}.tar.xz"))
    with tempfile.TemporaryDirectory() as folder:
        write_json(release / "interface.json", describe_interface(Path(folder)))
    subprocess.run(["protoc", "-I.", f"-o{release}/protos.desc", "proto/perfd.proto",
                    "proto/recording.proto"], cwd=ROOT, check=True)


if __name__ == "__main__":
    main()
