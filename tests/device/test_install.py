"""install, uninstall and devices, on the virtual device."""
import shutil
import subprocess

from support.adb_host import wait_until
from support.adb_perfctl import PUSHED, Perfctl, only_device_code, read_until
from support.paths import PERFCTL, ROOT
from support.virtual_device import DEVICE_BUILD, SCRATCH


def start_session(device, perfctl):
    return perfctl.start("-s", device.serial, "-p", device.start("sleep 1000"))


def states(perfctl):
    return {session["id"]: session["state"] for session in perfctl.json("list")}


def another_build(device, folder):
    """A perfctl as `make install` lays it out, with a perfd for the device that differs from the usual."""
    programs = folder / "lib/perfd/arm64"
    shutil.copytree(DEVICE_BUILD / "arm64", programs, ignore=shutil.ignore_patterns("unstripped"))
    with (programs / "perfd").open("ab") as perfd:
        perfd.write(b"another build")
    (folder / "bin").mkdir()
    perfctl = Perfctl(device.host, device.serial)
    perfctl.command[0] = shutil.copy(PERFCTL, folder / "bin")
    return perfctl, programs


def test_install_upgrade_and_uninstall(stock_device, tmp_path):
    device, perfctl = stock_device, Perfctl(stock_device.host)
    assert perfctl.json("devices") == [{"serial": device.serial, "state": "device", "model": "Virtual Device",
                                        "abi": "arm64-v8a", "perfd": None}]
    first = perfctl.json("install")
    assert (first["action"], first["changed"], first["uid"]) == ("installed", True, 2000)
    assert f"{first['version']}, uid 2000" in perfctl("devices").stdout
    again = perfctl("install")
    assert "unchanged" in again.stdout and "pushing" not in again.stderr
    assert device.pids("perfd") == [first["pid"]]
    assert perfctl.json("--all-devices", "install")[0]["result"]["changed"] is False

    session = start_session(device, perfctl)
    newer, programs = another_build(device, tmp_path)
    abandoned = newer.spawn("install")
    read_until(abandoned.stderr, "waiting for 1 running session")
    abandoned.kill()
    wait_until(lambda: "incoming" not in device.shell(f"ls {PUSHED}"), "the abandoned upgrade to tidy up")
    upgrade = newer.spawn("install")
    read_until(upgrade.stderr, "waiting for 1 running session")
    assert perfctl.json("status")["pid"] == first["pid"]
    perfctl("stop", session)
    assert "upgraded" in upgrade.communicate()[0]
    assert device.read(f"/proc/{perfctl.json('status')['pid']}/exe") == (programs / "perfd").read_bytes()

    forced = start_session(device, perfctl)
    assert perfctl.json("install", "--force")["action"] == "upgraded"
    assert states(perfctl) == {session: "done", forced: "interrupted"}
    assert "is serving" in device.shell(f"cat {PUSHED}/perfd.log")

    (programs / "perfd").write_bytes(b"\x7fELF, cut short")
    assert "nothing was changed" in newer("install", status=1).stderr
    assert "incoming" not in device.shell(f"ls {PUSHED}")
    shutil.rmtree(programs)
    assert "'make device'" in newer("install", status=1).stderr

    start_session(device, perfctl)
    perfctl("forward")
    assert "add --force" in perfctl("uninstall", status=1).stderr
    assert perfctl.json("uninstall", "--force")["action"] == "removed"
    assert device.shell(f"ls -A {SCRATCH}") == device.adb("forward", "--list").stdout.strip() == ""
    assert device.pids("perfd") == []
    assert perfctl.json("uninstall")["action"] == "absent"


@only_device_code
def test_to_root_and_back(stock_device):
    device, perfctl = stock_device, Perfctl(stock_device.host, stock_device.serial)
    perfctl("install")
    as_shell = start_session(device, perfctl)
    record = ("record", "--process", "sleep", "--duration", "0.1")
    device.set_mode("root")
    assert "stays shell" in perfctl(*record).stderr
    perfctl("stop", as_shell)
    assert "as root" in perfctl(*record).stderr
    assert perfctl.json("status")["uid"] == 0
    sessions = states(perfctl)
    assert len(sessions) == 3 and sessions[as_shell] == "done"

    device.set_mode("unrooted")
    assert states(perfctl) == sessions
    assert "run 'adb root' first" in perfctl("uninstall", status=1).stderr
    device.kill(perfctl.json("status")["pid"])
    assert "out of reach until 'adb root'" in perfctl(*record).stderr

    device.set_mode("root")
    result = perfctl.json("install")
    assert (result["action"], result["uid"]) == ("restarted", 0)
    assert states(perfctl) == sessions
    perfctl("uninstall")
    assert device.shell(f"ls -A {SCRATCH}") == ""


@only_device_code
def test_install_replaces_a_daemon_of_another_protocol_version(device):
    perfctl = Perfctl(device.host, device.serial)
    device.push(device.compile(ROOT / "tests/device/programs/other_release.c"), f"{PUSHED}/perfd")
    device.push(DEVICE_BUILD / "arm64/perfctl", f"{PUSHED}/perfctl")
    device.shell(f"touch {SCRATCH}/busy")
    assert f"'perfctl -s {device.serial} install'" in perfctl("status", status=1).stderr
    install = perfctl.spawn("install")
    read_until(install.stderr, "waiting for 1 running session")
    device.shell(f"rm {SCRATCH}/busy")
    assert "upgraded" in install.communicate()[0]
    assert perfctl.json("status")["protocol_version"] == 1


@only_device_code
def test_install_picks_the_abi(device):
    perfctl = Perfctl(device.host, device.serial)
    device.set_property("ro.product.cpu.abi", "riscv64")
    assert "has the ABI 'riscv64'" in perfctl("install", status=1).stderr
    device.set_property("ro.product.cpu.abi", "armeabi-v7a")
    pid = perfctl.json("install")["pid"]
    assert device.read(f"/proc/{pid}/exe") == (DEVICE_BUILD / "arm/perfd").read_bytes()


@only_device_code
def test_a_daemon_that_was_not_pushed_is_left_alone(device):
    # It is pushed to where Android Studio keeps a perfd of its own.
    perfctl, perfd = Perfctl(device.host, device.serial), device.push(DEVICE_BUILD / "arm64/perfd")

    def start_by_hand(address):
        pid = device.start(f"{perfd} --socket {address} --state-dir /data/misc/perfd")
        wait_until(lambda: perfctl.json("devices")[0]["perfd"], "the daemon")
        return pid

    stranger = start_by_hand("@perfd")
    assert "did not start" in perfctl("install", status=1).stderr
    perfctl("uninstall")
    assert device.pids("perfd") == [stranger]
    device.kill(stranger)

    service = start_by_hand("/dev/socket/perfd")
    assert "init service, and was left alone" in perfctl("install").stdout
    assert device.shell(f"ls {SCRATCH}") == "perfd"
    assert perfctl.json("forward")["remote"] == "localreserved:perfd"
    assert perfctl("record", "--", "echo", "ran").stdout == "ran\n"
    assert "/dev/socket/perfd" in device.run(f"{PUSHED}/perfctl list", check=True).stderr
    assert "left alone" in perfctl("uninstall").stderr
    assert device.shell(f"ls {SCRATCH}") == "perfd"
    assert device.pids("perfd") == [service]


@only_device_code
def test_an_app_that_holds_the_sockets_name_is_passed_over(stock_device):
    device, perfctl = stock_device, Perfctl(stock_device.host, stock_device.serial)
    perfd = device.push(DEVICE_BUILD / "arm64/perfd")
    device.set_mode("root")
    device.shell("mkdir -m 777 /data/app-state")
    device.start(f"su 10100 {perfd} --state-dir /data/app-state/own")
    device.set_mode("stock")
    wait_until(lambda: "@perfd" in device.shell("cat /proc/net/unix"), "the app to listen")
    assert "no perfd runs" in perfctl("status", status=3).stderr
    assert perfctl.json("install")["uid"] == 2000
    assert perfctl("record", "--", "echo", "ran").stdout == "ran\n"
    assert "this machine's perfd at @perfd-" in device.run(f"{PUSHED}/perfctl list", check=True).stderr


@only_device_code
def test_make_install_brings_the_programs_for_devices(tmp_path):
    subprocess.run(["make", "-s", "-o", "all", "install", f"DESTDIR={tmp_path}", "PREFIX=/usr"], cwd=ROOT,
                   check=True)
    for program in ("arm64/perfd", "arm/perfctl", "x86_64/perfd"):
        assert (tmp_path / "usr/lib/perfd" / program).read_bytes() == (DEVICE_BUILD / program).read_bytes()
