"""The Ansible module that brings each of a host's devices to the declared quota and schedules."""
import hashlib
import json
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ansible.module_utils.basic import AnsibleModule

# On the role's own schedules: a digest of their flags. perfd cannot compare flags such as `--at 10m`, which
# name another time on each run.
LABEL = "declared"
LIMITS = ("max_size", "max_count", "max_age", "min_free")


class Unreachable(Exception):
    """A lab always has a device that is unplugged or stuck, and it must not stop the others."""


class Refused(Exception):
    pass


def run(timeout: int, *command: str) -> subprocess.CompletedProcess:
    try:
        return subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace",
                              stdin=subprocess.DEVNULL, timeout=timeout)
    except subprocess.TimeoutExpired:
        raise Unreachable(f"'{shlex.join(command)}' took over {timeout} s") from None


def perfctl(timeout: int, *arguments: str) -> Any:
    done = run(timeout, "perfctl", "--json", *arguments)
    if done.returncode == 0:
        return json.loads(done.stdout)
    raise (Unreachable if done.returncode == 3 else Refused)(done.stderr.strip().rpartition("\n")[2])


def digest(flags: list[str]) -> str:
    return hashlib.sha256(shlex.join(flags).encode()).hexdigest()[:12]


class Device:
    def __init__(self, serial: str, settings: dict[str, Any]) -> None:
        self.serial, self.settings = serial, settings
        self.changes: list[str] = []
        self.problem: Exception | None = None

    def perfctl(self, *arguments: str) -> Any:
        return perfctl(self.settings["timeout"], "-s", self.serial, *arguments)

    def install(self) -> None:
        # A device that refuses root still serves as shell.
        for verb in ("root", "wait-for-device") if self.settings["adb_root"] else ():
            run(self.settings["timeout"], "adb", "-s", self.serial, verb)
        action = self.perfctl("install")["action"]
        if action not in ("unchanged", "left_alone"):
            self.changes.append(f"{action} perfd")

    def set_quota(self) -> None:
        flags = (f"--{limit.replace('_', '-')}={self.settings['quota'][limit]}" for limit in LIMITS)
        if self.perfctl("quota", *flags)["changed"]:
            self.changes.append("set the quota")

    def set_schedules(self) -> None:
        declared = self.settings["schedules"]
        present = {row["name"]: row["spec"]["labels"].get(LABEL) for row in self.perfctl("schedule", "list")}
        for name, flags in declared.items():
            if present.get(name) != digest(flags):
                self.perfctl("schedule", "add", "--replace", f"--name={name}",
                             f"--label={LABEL}={digest(flags)}", *flags)
                self.changes.append(f"set the schedule {name}")
        for name in present:
            if present[name] and name not in declared:
                self.perfctl("schedule", "rm", "--", name)
                self.changes.append(f"removed the schedule {name}")

    def set_up(self) -> None:
        try:
            self.install()
            self.set_quota()
            self.set_schedules()
        except (Unreachable, Refused) as problem:
            self.problem = problem


def split_flags(name: str, flags: Any) -> list[str]:
    try:
        if isinstance(flags, str):
            return shlex.split(flags)
    except ValueError as problem:
        raise Refused(f"the flags of the schedule {name} cannot be read: {problem}") from None
    raise Refused(f"the schedule {name} must be one string of 'perfctl schedule add' flags")


def set_up_all(settings: dict[str, Any]) -> list[Device]:
    settings["schedules"] = {name: split_flags(name, flags) for name, flags in settings["schedules"].items()}
    with ThreadPoolExecutor(32) as pool:
        # One that does not connect is reported below, like any other.
        for _ in pool.map(lambda address: subprocess.run(["timeout", "10", "adb", "connect", address],
                                                         capture_output=True), settings["network_devices"]):
            pass
        attached = {row["serial"] for row in perfctl(settings["timeout"], "devices")}
        devices = [Device(serial, settings) for serial in sorted(attached | set(settings["network_devices"]))]
        list(pool.map(Device.set_up, devices))
    return devices


def main() -> None:
    module = AnsibleModule({
        "network_devices": {"type": "list", "elements": "str", "default": []},
        "adb_root": {"type": "bool", "default": False},
        "quota": {"type": "dict", "apply_defaults": True,
                  "options": {limit: {"type": "raw", "default": 0} for limit in LIMITS}},
        "schedules": {"type": "dict", "default": {}},
        "timeout": {"type": "int", "default": 300},
    })
    try:
        devices = set_up_all(dict(module.params))
    except (Unreachable, Refused) as problem:
        module.fail_json(msg=str(problem))

    result = {"changed": any(device.changes for device in devices),
              "devices": {device.serial: device.changes for device in devices}}
    refusals = []
    for device in devices:
        if isinstance(device.problem, Unreachable):
            module.warn(f"{device.serial} was left out: {device.problem}")
        elif device.problem:
            refusals.append(f"{device.serial}: {device.problem}")
    if refusals:
        module.fail_json(msg="\n".join(refusals), **result)
    module.exit_json(**result)


if __name__ == "__main__":
    main()
