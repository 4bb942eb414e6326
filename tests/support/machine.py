"""A throwaway Debian machine: this one's files under an overlay in memory, without the checkout.

It has an AdbHost's namespaces, and can boot systemd. It cannot change the kernel's settings.
"""
import os
import subprocess
import uuid
from pathlib import Path

from support.adb_host import AdbHost, wait_until
from support.paths import ROOT

_FIRST_PROCESS = """
    set -e
    mount -t tmpfs none /mnt
    mkdir /mnt/upper /mnt/work /mnt/root
    mount -t overlay -o lowerdir=/,upperdir=/mnt/upper,workdir=/mnt/work none /mnt/root
    cd /mnt/root
    for folder in ".$1" dev home root run var/lib/apt/lists var/log; do
        [ ! -d "$folder" ] || mount -t tmpfs -o mode=755 none "$folder"
    done
    mount -t tmpfs none tmp
    mount -t sysfs -o ro none sys
    mount -t proc none proc
    mount --bind -o ro proc/sys proc/sys
    for node in null zero full random urandom tty; do
        touch dev/$node
        mount --bind /dev/$node dev/$node
    done
    mkdir dev/pts dev/shm
    mount -t devpts -o newinstance,ptmxmode=666 none dev/pts
    ln -s pts/ptmx dev/ptmx
    ln -s /proc/self/fd dev/fd
    pivot_root . mnt
    umount --lazy /mnt
    # With this file, each package that is installed has all manual pages indexed.
    rm -f /var/lib/man-db/auto-update
    hostname lab-host
    ip link set lo up
    echo ready
    read -r boot
    eval "$boot"
"""
# Nothing starts but the journal. A container's image may forbid packages to start their services.
_STRIP_BOOT = """
    rm -rf /etc/systemd/system/* /lib/systemd/system/*.wants /lib/systemd/system-generators
    rm -f /usr/sbin/policy-rc.d /etc/machine-id
    systemd-id128 new >/etc/machine-id
    systemctl add-wants multi-user.target systemd-journald.service
"""
# In a new cgroup namespace, the mount shows this process's own cgroup and nothing above it.
_IN_OWN_CGROUP = ["unshare", "--cgroup", "--mount",
                  "sh", "-ec", 'mount -t cgroup2 none /mnt; cd /mnt; "$@"', "-"]
_SYSTEMD = ("exec unshare --cgroup sh -c 'mount -t cgroup2 none /sys/fs/cgroup && exec setpriv "
            "--bounding-set=-sys_boot,-sys_module,-sys_time,-sys_rawio,-mknod,-audit_control "
            "env -i container=test /lib/systemd/systemd --unit=multi-user.target' </dev/null &>/dev/null\n")


class Machine(AdbHost):
    def __init__(self) -> None:
        self.home = Path("/root")
        self.environment = {"HOME": "/root", "ADB_MDNS": "0", "LANG": "C.UTF-8",
                            "PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
        self._children = []
        self._cgroup = ""
        # systemd reads no pipe, so the end of this process must kill it.
        self._keeper = subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", "unshare", "--net", "--pid", "--mount", "--uts", "--ipc",
             "--kill-child", "bash", "-c", _FIRST_PROCESS, "-", ROOT], env=self.environment,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        if self._keeper.stdout.readline() != b"ready\n":
            raise RuntimeError("cannot make a machine: the tests must run as root, with overlayfs")
        self.pid = self._keeper.pid

    def __exit__(self, *_: object) -> None:
        self._keeper.kill()
        super().__exit__()
        if self._cgroup:
            removal = [*_IN_OWN_CGROUP, "find", self._cgroup, "-depth", "-type", "d", "-delete"]
            wait_until(lambda: subprocess.run(removal, capture_output=True).returncode == 0, "systemd to end")

    def shell(self, script: str) -> str:
        """The output of a script that must succeed, without the space around it."""
        return self.run("sh", "-ec", script).stdout.strip()

    def put(self, path: str, content: bytes | str, mode: int = 0o644) -> str:
        """Writes a file, and returns its path."""
        self.run("sh", "-ec", f'mkdir -p "$(dirname "$0")"; cat >"$0"; chmod {mode:o} "$0"', path, text=False,
                 input=content.encode() if isinstance(content, str) else content)
        return path

    def boot(self) -> None:
        """Makes systemd the first process, in a cgroup of its own."""
        self.shell(_STRIP_BOOT)
        self._cgroup = f"perfd-test-{uuid.uuid4().hex}"
        first = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().strip()
        subprocess.run([*_IN_OWN_CGROUP, "sh", "-ec", 'mkdir "$0"; echo "$1" >"$0/cgroup.procs"',
                        self._cgroup, first], check=True)
        os.write(self._keeper.stdin.fileno(), _SYSTEMD.encode())
        wait_until(lambda: self.systemctl("is-active", "multi-user.target") == "active", "systemd to boot")

    def systemctl(self, *arguments: str) -> str:
        """Its answer, whatever its exit status."""
        return self.run("systemctl", *arguments, check=False).stdout.strip()
