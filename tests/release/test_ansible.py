"""ansible-playbook sets up two hosts over ssh. Each runs systemd, sshd and adb's server, and has a device."""
import json
import re
import subprocess
from contextlib import ExitStack
from typing import NamedTuple

import pytest

from support.adb_host import AdbHost, wait_until
from support.dist import only_release_builds
from support.machine import Machine
from support.paths import ROOT
from support.stand_in_phone import StandInPhone

pytestmark = only_release_builds

# To the network namespace on standard input.
CABLE = """
    ip link add "$0" type veth peer eth0 netns /proc/self/fd/0
    ip address add "$1/30" dev "$0"
    ip link set "$0" up
"""
SSHD = """
    mkdir /run/sshd
    id sshd || useradd --system sshd
    usermod --password '*' root
    ssh-keygen -q -t ed25519 -N '' -f host_key
    echo 'Subsystem sftp internal-sftp' >sshd_config
    LD_LIBRARY_PATH=/opt/sshd /opt/sshd/sshd -f /root/sshd_config -h /root/host_key
"""
UNPACKED = ROOT / "build/sshd"
COLLECTED = "/var/lib/perfd-lab/collected/recordings"
METRICS = "/var/lib/prometheus/node-exporter/perfd.prom"
ONCE = "--every 1h --count 1 --process bash --duration 0.1"
# Its time is another on each run.
LATER = "--at 5h --every 7d -a --duration 5 --label 'suite=start up'"


class Host(NamedTuple):
    name: str
    machine: Machine
    phone: StandInPhone

    def perfctl(self, *arguments):
        return json.loads(self.machine.run("perfctl", "--json", "-s", self.phone.serial, *arguments).stdout)

    def schedules(self):
        return {schedule["name"]: schedule for schedule in self.perfctl("schedule", "list")}


class Lab:
    def __init__(self, stack, folder, package):
        self.controller = stack.enter_context(AdbHost(folder))
        self.controller.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key")
        self.variables = {"perfd_package": str(package), "perfd_metrics_interval": "5s",
                          "ansible_user": "root", "ansible_python_interpreter": "/usr/bin/python3",
                          "ansible_ssh_private_key_file": str(folder / "key"), "ansible_pipelining": True,
                          "ansible_ssh_common_args": f"-F none -o UserKnownHostsFile={folder}/known_hosts"}
        self.hosts = [self._add_host(stack, number) for number in (1, 2)]

    def _add_host(self, stack, number):
        machine, home = stack.enter_context(Machine()), self.controller.home
        address = f"192.0.2.{4 * number + 2}"
        with open(f"/proc/{machine.pid}/ns/net") as network:
            self.controller.run("sh", "-ec", CABLE, f"to{number}", f"192.0.2.{4 * number + 1}", stdin=network)
        machine.boot()
        for path in (UNPACKED / "usr/sbin/sshd", *UNPACKED.rglob("libwrap.so.0")):
            machine.put(f"/opt/sshd/{path.name}", path.read_bytes(), 0o755)
        machine.shell(f"ip address add {address}/30 dev eth0; ip link set eth0 up; {SSHD}")
        machine.put("/root/.ssh/authorized_keys", (home / "key.pub").read_text())
        with (home / "known_hosts").open("a") as known:
            print(address, machine.shell("cat host_key.pub"), file=known)
        return Host(address, machine, stack.enter_context(StandInPhone(machine)))

    def play(self, *flags, status=0, **variables):
        """Returns the output, and how many tasks changed each host. Variables stay set for later runs."""
        self.variables |= variables
        hosts = {host.name: {"perfd_network_devices": [host.phone.serial]} for host in self.hosts}
        (self.controller.home / "lab.json").write_text(
            json.dumps({"perfd_hosts": {"hosts": hosts, "vars": self.variables}}))
        playbook = self.controller.spawn(
            "ansible-playbook", "-i", "lab.json", *flags, ROOT / "ansible/lab.yml", stderr=subprocess.STDOUT,
            env={"LC_ALL": "C.UTF-8", "ANSIBLE_HOME": str(self.controller.home),
                 "ANSIBLE_SSH_CONTROL_PATH_DIR": str(self.controller.home)})
        output = playbook.communicate(timeout=900)[0]
        assert playbook.returncode == status, output
        return output, [int(count) for count in re.findall(r" changed=(\d+)", output)]


@pytest.fixture
def lab(tmp_path, package):
    with ExitStack() as stack:
        yield Lab(stack, tmp_path, package)


def test_two_hosts_are_set_up_and_a_second_run_changes_nothing(lab):
    _, changed = lab.play(perfd_quota={"max_size": "2G", "max_count": 500}, perfd_adb_root=True,
                          perfd_schedules={"once": ONCE, "later": LATER})
    assert len(changed) == 2 and all(changed)
    output, changed = lab.play()
    assert changed == [0, 0] and "WARNING" not in output, output

    for host in lab.hosts:
        units = ("perfd-adb.service", "perfd-collect.service", "perfd-metrics.timer")
        assert host.machine.systemctl("is-enabled", *units).split() == ["enabled"] * 3
        assert host.machine.shell("ps -o user= -C adb,perfctl | sort -u") == "perfd"
        assert host.perfctl("quota") == {"max_bytes": 2 << 30, "max_count": 500, "max_age_ns": 0,
                                         "min_free_bytes": 0, "changed": False}
        assert host.schedules()["later"]["spec"]["labels"]["suite"] == "start up"
        [run] = host.perfctl("list", "--label", "schedule=once")
        wait_until(lambda: run["id"] in host.machine.shell(f"ls {COLLECTED} || true"), "the collector")
        host.machine.run("runuser", "-u", "nobody", "-g", "perfd", "--", "perfctl", "report", "--label",
                         "schedule=once", COLLECTED.removesuffix("/recordings"), cwd="/")

        def read_metrics():
            text = host.machine.run("runuser", "-u", "nobody", "cat", METRICS, check=False).stdout
            return re.search(rf'^perfd_up{{serial="{host.phone.serial}".*}} 1$', text, re.M) and text

        metrics = wait_until(read_metrics, "metrics that show the device")
        subprocess.run([ROOT / "build/promtool/usr/bin/promtool", "check", "metrics"], input=metrics,
                       text=True, check=True)
