"""What takes lintian, a whole build, or many runs of Ansible."""
import json
import subprocess

from release.conftest import package  # noqa: F401
from release.test_ansible import LATER, ONCE, lab  # noqa: F401
from support.adb_host import wait_until
from support.machine import Machine
from support.paths import ROOT

CLONE = """
    git init -q --bare -b main /srv/perfd.git
    git -C /srv/perfd.git fetch -q /tmp/bundle HEAD:main
    git clone -q file:///srv/perfd.git
"""


def test_lintian_has_no_complaint(package):  # noqa: F811
    done = subprocess.run(["lintian", "--fail-on=error,warning", package], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_clone_installs_programs_that_work_without_it(tmp_path):
    subprocess.run(["git", "bundle", "create", "-q", tmp_path / "bundle", "HEAD"], cwd=ROOT, check=True)
    with Machine() as machine:
        machine.put("/tmp/bundle", (tmp_path / "bundle").read_bytes())
        machine.shell(CLONE)
        # A build outlasts the time that `run` allows.
        assert machine.spawn("make", "-s", "-C", "perfd", "install", stdout=None, stderr=None).wait() == 0
        machine.shell("rm -r perfd /srv/perfd.git; perfctl record -- sh -c 'seq 3000000 | sort -n | tail -1'")
        assert machine.shell("command -v perfctl") == "/usr/local/bin/perfctl"
        assert json.loads(machine.shell("perfctl report --json"))["stacks"]["samples"] > 10


def test_the_role_follows_changes_mistakes_and_lost_devices(lab):  # noqa: F811
    first, second = lab.hosts
    lab.play("--check", perfd_quota={"max_count": 500}, perfd_schedules={"once": ONCE, "later": LATER})
    assert first.machine.shell("command -v perfctl || true") == ""
    lab.controller.adb("keygen", "adbkey")
    lab.play(perfd_adb_key=str(lab.controller.home / "adbkey"))
    first.perfctl("schedule", "add", "--name", "mine", "--at", "5h", "-a")
    assert lab.play("--check")[1] == [0, 0]

    second.phone.flash()
    listing = f"perfctl -s {second.phone.serial} schedule list || true"
    wait_until(lambda: "later" in second.machine.shell(listing), "the collector to put the schedules back")
    wait_until(lambda: second.perfctl("quota")["max_count"] == 500, "the collector to put the quota back")

    assert lab.play(perfd_quota={}, perfd_schedules={"later": LATER + " -F 99"})[1] == [1, 1]
    assert set(first.schedules()) == {"later", "mine"}
    assert first.schedules()["later"]["spec"]["frequency"] == 99
    assert first.perfctl("quota")["max_count"] == 0

    first.machine.systemctl("stop", "perfd-collect.service")
    output, _ = lab.play(status=2, perfd_schedules={"later": "--evry 1d"})
    assert "--evry" in output and "later" in first.schedules()
    assert first.machine.systemctl("is-active", "perfd-collect.service") == "active"

    def adb_server():
        return first.machine.systemctl("show", "-P", "MainPID", "perfd-adb.service")

    first.machine.run("kill", "-KILL", crashed := adb_server())
    wait_until(lambda: adb_server() not in ("0", crashed), "systemd, not the collector, to start adb again")

    second.phone.close()
    output, changed = lab.play(perfd_schedules={})
    assert f"{second.phone.serial} was left out" in output and sorted(changed) == [0, 1]
