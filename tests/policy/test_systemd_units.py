"""The systemd units, as `make install` leaves them."""
import subprocess

from support.paths import BUILD, ROOT


def install(*variables):
    subprocess.run(["make", "-s", "--old-file=all", "install", f"BUILD={BUILD}", *variables], cwd=ROOT,
                   check=True)


def verify(units):
    """Its complaints. A misspelt setting is only a warning, so the exit status is not enough."""
    done = subprocess.run(["systemd-analyze", "verify", units / "perfd.service", units / "perfd.socket"],
                          text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.returncode, [line for line in done.stdout.splitlines() if "perfd" in line]


def test_systemd_accepts_the_units_and_finds_the_daemon(tmp_path):
    install(f"PREFIX={tmp_path}")
    units = tmp_path / "lib" / "systemd" / "system"
    assert verify(units) == (0, [])

    (tmp_path / "bin" / "perfd").unlink()
    status, complaints = verify(units)
    assert status != 0 and f"{tmp_path}/bin/perfd" in complaints[0]


def test_a_staged_install_names_the_final_path(tmp_path):
    install(f"DESTDIR={tmp_path}", "PREFIX=/usr")
    assert "\nExecStart=/usr/bin/perfd " in (tmp_path / "usr/lib/systemd/system/perfd.service").read_text()


def test_the_service_leaves_tracefs_writable():
    settings = (ROOT / "init" / "perfd.service").read_text().splitlines()
    hiding = ("ProtectKernelTunables=", "ReadOnlyPaths=", "InaccessiblePaths=", "PrivateUsers=",
              "PrivatePIDs=", "User=")
    assert [line for line in settings if line.startswith(hiding)] == []
