"""The archives for Windows and macOS. Nothing here runs a Mac's program, so they are read instead."""
import hashlib
import json
import re
import struct
import subprocess
import sys

import pytest

from support.dist import make_dist, only_release_builds
from support.machine import Machine
from support.paths import ROOT
from support.stand_in_phone import StandInPhone

pytestmark = only_release_builds

VERSION = re.search(r'PERFD_VERSION "(.*)"', (ROOT / "common/base/version.h").read_text())[1]
ENDINGS = {"windows": "windows-x86_64.zip", "macos-arm64": "macos-arm64.tar.gz",
           "macos-x86_64": "macos-x86_64.tar.gz"}
DEVICE_PROGRAMS = [f"{arch}/{name}" for arch in ("arm", "arm64", "x86_64") for name in ("perfctl", "perfd")]
ZIG_LIBC = ROOT / "build/zig/lib/zig/libc"
# Besides the C runtime, which every Windows has had since 10.
WINDOWS_LIBRARIES = {"advapi32", "bcrypt", "kernel32", "ntdll", "ole32", "shell32", "user32", "ws2_32"}

each_host = pytest.mark.parametrize("host", ENDINGS)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """Each host's folder, with the modes that its archive has."""
    dist = tmp_path_factory.mktemp("dist")
    make_dist("dist-hosts", dist)
    archives = {host: dist / f"perfd-{VERSION}-{ending}" for host, ending in ENDINGS.items()}
    assert set(dist.iterdir()) == set(archives.values())
    folders = {}
    for host, archive in archives.items():
        place = tmp_path_factory.mktemp(host)
        unpack = ["unzip", "-q"] if host == "windows" else ["tar", "-xpf"]
        subprocess.run([*unpack, archive], cwd=place, check=True)
        [folders[host]] = place.iterdir()
        assert archive.name in (f"{folders[host].name}.zip", f"{folders[host].name}.tar.gz")
    return folders


def output(*command):
    return subprocess.check_output(command, text=True)


@each_host
def test_an_archive_has_the_programs_and_the_manual(unpacked, host):
    top = unpacked[host]
    client = "perfctl.exe" if host == "windows" else "perfctl"
    manual = [str(path.relative_to(ROOT)) for path in (ROOT / "docs").rglob("*") if path.is_file()]
    modes = {str(path.relative_to(top)): path.lstat().st_mode for path in top.rglob("*")}
    assert modes == {
        **dict.fromkeys(["arm", "arm64", "x86_64", "docs"], 0o40755),
        **dict.fromkeys([client, *DEVICE_PROGRAMS], 0o100755),
        **dict.fromkeys(["CHANGELOG.md", "LICENSE", "NOTICES", "README.md", *manual], 0o100644)}
    assert (top / client).read_bytes() == (ROOT / "build" / host / client).read_bytes()
    for program in DEVICE_PROGRAMS:
        assert (top / program).read_bytes() == (ROOT / "build" / program).read_bytes()


def test_a_perfctl_at_the_top_finds_the_programs_for_a_device(unpacked):
    """Linux's takes the place of the Mac's, whose search is the same."""
    with Machine() as machine:
        for name in ("perfctl", "perfd"):
            machine.put(f"/opt/top/x86_64/{name}", (unpacked["macos-arm64"] / "x86_64" / name).read_bytes())
        machine.shell("cd /opt/top; cp x86_64/perfctl .; chmod +x perfctl")
        with StandInPhone(machine) as phone:
            machine.adb("connect", phone.serial)
            machine.adb("wait-for-device")
            assert json.loads(machine.shell("/opt/top/perfctl install --json"))["action"] == "installed"


@each_host
def test_the_notices_cover_the_client_its_runtime_and_the_devices_programs(unpacked, host):
    notices = (unpacked[host] / "NOTICES").read_text()
    entries = re.findall(r"\n(\S+) (\S+)\n    libraries: .*\n    terms: .*\n    in: (.*)", notices)
    in_client = {name: version for name, version, programs in entries if f"{host}/perfctl" in programs}
    packages = re.search(r"HOST_SOURCE_PACKAGES := (.*)", (ROOT / "mk/libraries/packages.mk").read_text())
    assert set(in_client) == set(packages[1].split())
    for name, version in in_client.items():
        debian = ROOT / "build/hosts/sources" / name / "debian"
        assert (debian / "changelog").read_text().startswith(f"{name} ({version})")
        assert (debian / "copyright").read_text() in notices
    assert {"glibc", "libtraceevent"} < {name for name, _, programs in entries if "arm64/perfd" in programs}
    for text in ("GNU LESSER GENERAL PUBLIC LICENSE", "Copyright (c) Zig contributors", f"make host-{host}"):
        assert text in notices
    for text in ((ZIG_LIBC / "mingw/COPYING").read_text(), "Lucent Technologies", "Lockless Inc."):
        assert (text in notices) == (host == "windows")


def test_a_source_package_of_unknown_terms_stops_the_build(tmp_path):
    (tmp_path / "new/debian").mkdir(parents=True)
    (tmp_path / "new/debian/changelog").write_text("new (1.0-1) unstable; urgency=low\n")
    done = subprocess.run([sys.executable, ROOT / "packaging/notices.py", "--host", "windows", "--compiled",
                           tmp_path, f"arm={ROOT}/build/arm/unstripped"], capture_output=True, text=True)
    assert done.returncode == 1 and "windows/perfctl links new," in done.stderr


def test_the_windows_program_imports_only_what_windows_has(unpacked):
    headers = output("llvm-objdump", "--private-headers", unpacked["windows"] / "perfctl.exe")
    assert "file format coff-x86-64" in headers
    libraries = {name.lower().removesuffix(".dll") for name in re.findall(r"DLL Name: (\S+)", headers)}
    assert "kernel32" in libraries
    assert {name for name in libraries if not name.startswith("api-ms-win-")} <= WINDOWS_LIBRARIES


@pytest.mark.parametrize("arch", ["arm64", "x86_64"])
def test_a_macs_program_needs_only_libsystem(unpacked, arch):
    program = unpacked[f"macos-{arch}"] / "perfctl"
    headers = output("llvm-objdump", "--macho", "--private-headers", program)
    assert re.search(rf"MH_MAGIC_64 +{arch.upper()} .* EXECUTE", headers)
    assert re.search(r"minos 11\.0\n", headers)
    assert re.findall(r" name (\S+)", headers) == ["/usr/lib/dyld", "/usr/lib/libSystem.B.dylib"]
    undefined = set(output("llvm-nm", "--undefined-only", "--just-symbol-name", program).split())
    assert "_malloc" in undefined
    assert undefined <= set(re.findall(r"[\w$]+", (ZIG_LIBC / "darwin/libSystem.tbd").read_text()))


def test_the_signature_of_the_arm64_program_matches_its_bytes(unpacked):
    """macOS kills an arm64 program at the first page that does not."""
    program = unpacked["macos-arm64"] / "perfctl"
    headers = output("llvm-objdump", "--macho", "--private-headers", program)
    signature = int(re.search(r"LC_CODE_SIGNATURE\n.*\n +dataoff (\d+)", headers)[1])
    data = program.read_bytes()
    magic, first_slot, offset = struct.unpack_from(">I8xII", data, signature)
    assert (magic, first_slot) == (0xFADE0CC0, 0)
    directory = data[signature + offset:]
    magic, hashes, pages, signed_size, page_bits = struct.unpack_from(">I12xI8xII3xB", directory)
    assert (magic, signed_size) == (0xFADE0C02, signature)
    signed, page = data[:signed_size], 1 << page_bits
    assert directory[hashes:hashes + 32 * pages] == b"".join(
        hashlib.sha256(signed[start:start + page]).digest() for start in range(0, signed_size, page))
