"""The package and the tarball, each used on a machine that has no checkout."""
import gzip
import json
import re
import subprocess
import sys

import pytest

from support.adb_host import wait_until
from support.adb_perfctl import read_until
from support.daemon import AS_NOBODY
from support.dist import make_dist, only_release_builds
from support.machine import Machine
from support.paths import PERFD, ROOT
from support.perfctl import perfctl
from support.stand_in_phone import StandInPhone

pytestmark = only_release_builds

BUSY = "sh -c 'i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done'"


@pytest.fixture
def machine():
    with Machine() as fresh:
        assert fresh.run("test", "-e", ROOT / "Makefile", check=False).returncode == 1
        yield fresh


def check_records_here_and_on_a_device(machine, command):
    assert machine.shell(f"{command} --version") == perfctl("--version").stdout.strip()
    machine.shell(f"{command} record -F 4000 -- {BUSY}")
    assert json.loads(machine.shell(f"{command} report --json"))["stacks"]["samples"] > 0
    with StandInPhone(machine) as phone:
        machine.adb("connect", phone.serial)
        machine.adb("wait-for-device")
        assert json.loads(machine.shell(f"{command} install --json"))["action"] == "installed"
        session = json.loads(machine.shell(
            f"{command} record --json -s {phone.serial} --process bash --duration 0.1"))
        assert session["state"] == "done" and session["device"]["android"]


def test_the_package_works_starts_nothing_unasked_and_leaves_nothing(machine, package):
    machine.boot()
    machine.run("dpkg", "--install", machine.put("/tmp/perfd.deb", package.read_bytes()))
    units = ("perfd.service", "perfd.socket")
    assert machine.systemctl("is-active", *units).split() == ["inactive"] * 2
    assert machine.systemctl("is-enabled", *units).split() == ["disabled"] * 2
    assert machine.shell("cd /usr/lib/perfd; ls */*").split() == [
        f"{arch}/{name}" for arch in ("arm", "arm64", "x86_64") for name in ("perfctl", "perfd")]
    check_records_here_and_on_a_device(machine, "perfctl")

    machine.run("systemctl", "enable", "--now", "perfd.socket")
    session = json.loads(machine.shell(f"perfctl record --json -F 4000 -- {BUSY}"))
    assert session["samples"] > 0

    before = json.loads(machine.shell("perfctl status --json"))["pid"]
    machine.run("dpkg", "--install", "/tmp/perfd.deb")
    after = json.loads(machine.shell("perfctl status --json"))
    assert after["pid"] != before and after["sessions"] == 1

    machine.run("systemctl", "stop", "perfd.socket")
    squatter = machine.spawn(*AS_NOBODY, "perfd", "--state-dir", "/tmp/theirs", cwd="/")
    read_until(squatter.stderr, "is serving @perfd,")
    machine.run("systemctl", "start", "perfd.service")
    wait_until(lambda: '"uid": 0' in machine.run("perfctl", "status", "--json", check=False).stdout, "root's")

    machine.run("dpkg", "--purge", "perfd")
    assert machine.shell("ls /var/lib/perfd/recordings") == f"{session['id']}.perfd"
    assert "active" not in machine.systemctl("is-active", *units).split()
    assert machine.shell("find /etc/systemd /usr/bin /usr/lib /usr/share -maxdepth 3 -name 'perfd*'") == ""


def test_the_tarball_works_wherever_it_is_unpacked(machine, tmp_path):
    make_dist("dist-tarball", tmp_path)
    [tarball] = tmp_path.iterdir()
    machine.put("/opt/a b/perfd.tgz", tarball.read_bytes())
    machine.shell("cd '/opt/a b'; tar -xf perfd.tgz")
    top = f"'/opt/a b/{tarball.name.removesuffix('.tar.gz')}'"
    check_records_here_and_on_a_device(machine, f"{top}/bin/perfctl")
    assert machine.shell(f"{top}/bin/perfd --version") == subprocess.getoutput(f"{PERFD} --version")
    assert machine.shell(f"ls {top}/share/doc/perfd").split() == [
        "CHANGELOG.md", "LICENSE", "NOTICES", "README.md", "docs"]


def test_the_notices_name_the_exact_sources_and_hold_their_terms(package, tmp_path):
    subprocess.run(["dpkg-deb", "--extract", package, tmp_path], check=True)
    notices = gzip.decompress((tmp_path / "usr/share/doc/perfd/NOTICES.gz").read_bytes()).decode()
    field = subprocess.check_output(["dpkg-deb", "--field", package, "Built-Using"], text=True)
    built_using = re.findall(r"(\S+) \(= (\S+)\)", field)
    assert {name for name, _ in built_using} >= {
        "glibc", "elfutils", "libiberty", "libtraceevent", "sqlite3", "libevent", "libcap2", "libzstd",
        "zlib", "xz-utils", "bzip2", "jansson", "protobuf-c", "gcc-12"}
    for name, version in built_using:
        assert f"\n{name} {version}\n" in notices
    for library in ("libc6-dev", "libdw-dev", "libtraceevent-dev", "libjansson-dev"):
        assert (ROOT / f"build/sysroots/arm/usr/share/doc/{library}/copyright").read_text() in notices
    assert "Version 2.1, February 1999" in notices and "host/perfctl" in notices


def test_a_library_of_unknown_terms_stops_the_build(tmp_path):
    (tmp_path / "perfd.map").write_text("Members\n\n/usr/lib/libnew.a(one.o)\n")
    done = subprocess.run([sys.executable, ROOT / "packaging/notices.py", f"arm={tmp_path}"],
                          capture_output=True, text=True)
    assert done.returncode == 1 and "arm/perfd links libnew.a" in done.stderr
