"""The questions whose answers are frozen for each release. docs/installing.md has the promise."""
import json
import re
import shlex
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path
from typing import Any, Iterator

from support.adb_host import AdbHost
from support.adb_perfctl import Perfctl
from support.daemon import Daemon
from support.paths import PERFD, ROOT, WORKLOADS
from support.perfctl import perfctl
from support.stand_in_phone import StandInPhone

RELEASED = ROOT / "tests/release/released"
# Their keys are data.
_MAPS = ("labels", "missing_sources")


def flags_in(usage: str) -> list[str]:
    """Each spelling, with "=" after one that takes a value."""
    rows = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)( \S)?", usage, re.M)
    return sorted(name + "=" * bool(value) for *names, value in rows for name in names if name)


def flags_by_command() -> dict[str, list[str]]:
    listing = perfctl("--help").stdout.partition("Commands:")[2].partition("Options:")[0]
    commands = re.findall(r"^  (\S+)", listing, re.M)
    flags = {command: flags_in(perfctl(command, "--help").stdout) for command in commands}
    return {"perfd": flags_in(subprocess.check_output([PERFD, "--help"], text=True)), **flags}


def fields(document: Any, path: str = "") -> Iterator[str]:
    """Such as ".stacks.functions[].self number". An empty array and a null are "unknown"."""
    if isinstance(document, dict) and not path.endswith(_MAPS):
        for name, value in document.items():
            yield from fields(value, f"{path}.{name}")
    elif isinstance(document, list) and document:
        for value in document:
            yield from fields(value, f"{path}[]")
    else:
        kinds = {bool: "boolean", int: "number", float: "number", str: "string", dict: "map"}
        yield f"{path} {kinds.get(type(document), 'unknown')}"


def unpack_state(archive: Path, folder: Path) -> Path:
    with tarfile.open(archive) as packed:
        packed.extractall(folder / "state")
    return folder / "state"


def ask(daemon: Daemon, question: str) -> Any:
    """The first document that perfctl prints, also if it fails."""
    done = subprocess.run(daemon.arguments("--json", *shlex.split(question)), capture_output=True,
                          encoding="utf-8", cwd=daemon.folder, timeout=120)
    assert done.stdout, done.stderr
    return json.JSONDecoder().raw_decode(done.stdout)[0]


def ask_live_daemon(daemon: Daemon, pid: int) -> dict[str, Any]:
    """Runs each command that needs no stored recording. `pid` is busy."""
    subprocess.run(["gcc", "-O2", "-g", "-pthread", WORKLOADS / "split.c", "-o", daemon.folder / "split"],
                   check=True)
    session = daemon.begin("-p", pid)
    questions = [
        "mark here", "show ID", "list", "stop ID", "wait ID", "watch ID", "pin ID", "unpin ID", "pull ID",
        "pull ID --binaries binaries", "rm ID", "show nothing", "profile start PID am.perfd",
        "profile stop PID", "start -p PID", "stop --all", "record -- ./split 0.3", "annotate main --source .",
        "record --repeat 2 -o runs -- true", "visualize -o page.html", "export --format pprof -o out",
        "stat -- true", "stat --per-thread -- ./split 0.05", "stat -I 50 -- ./split 0.1",
        "top -n 1 -p PID", "events", "status", "doctor", "quota --max-count 100",
        "schedule add --name later --at 5h -p PID", "schedule list", "schedule rm later", "manual report",
        "completion bash"]
    answers = {question: ask(daemon, question.replace("PID", str(pid)).replace("ID", session))
               for question in questions}
    ring = daemon.begin("-p", pid, "--ring", 1, "--sources", "stacks", "--trigger-on", "death")
    return answers | {question: ask(daemon, question.replace("RING", ring))
                      for question in ("trigger RING", "show RING", "stop RING")}


def ask_about_devices(folder: Path) -> dict[str, Any]:
    with AdbHost(folder) as host, StandInPhone(host) as phone:
        host.adb("connect", phone.serial)
        host.adb("wait-for-device")
        return {question: Perfctl(host).json(*question.split()) for question in (
            "install", "devices", "forward", "--all-devices status", "collect lab", "uninstall")}


def ask_about_collected(lab: Path) -> dict[str, Any]:
    """What a host tool sees of a collector's folder."""
    verified = json.loads(perfctl("collect", lab, "--verify", "--json").stdout)
    with closing(sqlite3.connect(lab / "index.db")) as index:
        index.row_factory = sqlite3.Row
        sessions = {row["id"]: {**row, "session": json.loads(row["session"])}
                    for row in index.execute("SELECT * FROM sessions")}
        labels = [list(row) for row in index.execute("SELECT id, key, value FROM labels ORDER BY 1, 2")]
    return {"verified": verified, "sessions": sessions, "labels": labels}
