"""What the daemon and its recorders keep of root's rights, and what `doctor` says without them."""
import re
from pathlib import Path

import pytest

from support.daemon import AS_NOBODY, NOBODY, Daemon, status_field
from support.paths import PERFD, ROOT
from support.rights import capabilities, only_at_paranoia_2

RECORDERS = {"perfmon", "ipc_lock", "sys_nice", "sys_ptrace", "dac_read_search", "checkpoint_restore",
             "syslog", "bpf"}


def test_the_daemon_and_a_recorder_keep_only_what_they_use(daemon, idle):
    daemon.begin("-p", idle)
    [recorder] = daemon.recorders()
    assert capabilities(daemon.pid, "CapEff") == {"perfmon", "dac_read_search"}
    for pid, kind in ((daemon.pid, "CapPrm"), (daemon.pid, "CapBnd"), (recorder, "CapPrm")):
        assert "sys_ptrace" in capabilities(pid, kind) <= RECORDERS
    assert status_field(recorder, "NoNewPrivs") == "1"


def test_the_systemd_service_is_given_those_and_no_more():
    granted = re.findall(r"^CapabilityBoundingSet=(.*)", (ROOT / "init" / "perfd.service").read_text(), re.M)
    assert set(" ".join(granted).lower().split()) == {f"cap_{name}" for name in RECORDERS | {"sys_admin"}}


def test_root_can_take_over_another_users_state(folder, public_programs, busy):
    with Daemon(folder, command=[*AS_NOBODY, public_programs[0]]) as daemon:
        assert daemon.state_dir.stat().st_uid == NOBODY
    with Daemon(folder) as daemon:
        daemon.run("rm", daemon.record("-p", busy, "--duration", 0.1).session["id"])


def checks_of(daemon, status=0):
    checks = {check["name"]: check for check in daemon.json("doctor", status=status)["checks"]}
    assert daemon.json("list") == []
    return checks


def test_doctor_finds_that_root_can_record_everything_that_the_machine_has(folder, with_tracefs,
                                                                           trace_buffer):
    has = {"binder": (trace_buffer.folder / "events/binder").exists(),
           "cpufreq": Path("/sys/devices/system/cpu/cpufreq/policy0").exists(),
           "frames": Path("/run/perfetto/traced-consumer.sock").exists(), "java-heap": False}
    with Daemon(folder, command=with_tracefs) as daemon:
        abilities, checks = daemon.json("status")["abilities"], checks_of(daemon)
        assert set(abilities["missing_sources"]) == {name for name in has if not has[name]}
        has["hardware events"] = abilities["hardware_events"]
        assert {name
                for name in checks if not checks[name]["works"]} == {name
                                                                     for name in has if not has[name]}
        assert {*abilities["sources"], "scheduler"} <= set(checks) and len(abilities["sources"]) == 10
        assert "stacks of perfd itself were whole" in daemon.run("doctor").stdout


def test_doctor_names_the_command_that_mounts_tracefs(folder):
    hidden = "mount -t tmpfs none /sys/kernel/tracing; mount -t tmpfs none /sys/kernel/debug; exec $0 $@"
    with Daemon(folder, command=["unshare", "-m", "sh", "-c", hidden, PERFD]) as daemon:
        checks = checks_of(daemon)
        assert "markers: tracepoints need tracefs" in daemon.run("status").stdout
        session = daemon.record("-p", daemon.pid, "--sources", "all", "--duration", 0.1).session
    left_out = {entry["source"]: entry for entry in session["left_out"]}
    assert not set(left_out) & set(session["sources"])
    for entry in map(left_out.get, ("binder", "markers", "scheduler")):
        assert (entry["code"], entry["remedy"]) == ("unsupported", "mount_tracefs")
        assert entry["note"] in session["notes"] and entry["note"].endswith(entry["message"])
    for name in ("tracepoints", "binder", "markers", "scheduler"):
        assert "mount -t tracefs" in checks[name]["fix"]
    assert checks["looper"]["works"]


def test_doctor_tells_an_ordinary_user_how_to_get_the_rest(folder, public_programs):
    paranoia = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    if paranoia < 2:
        pytest.skip("at this perf_event_paranoid an ordinary user is refused too little")
    with Daemon(folder, command=[*AS_NOBODY, public_programs[0]]) as daemon:
        checks = checks_of(daemon, status=0 if paranoia == 2 else 1)
    for name in ("whole system", "kernel frames" if paranoia == 2 else "stacks"):
        assert not checks[name]["works"] and checks[name]["fix"].startswith("sudo perfd")


@only_at_paranoia_2
def test_root_without_its_capabilities_is_not_told_to_be_root(folder):
    with Daemon(folder, command=["setpriv", "--bounding-set=-all", "--inh-caps=-all", PERFD]) as daemon:
        code, message = daemon.refusal("start", "-a")
    assert code == "permission_denied" and "what confines it" in message and "as root" not in message
