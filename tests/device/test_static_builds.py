"""What `make device` builds needs nothing from the device but its kernel."""
import re
import subprocess

import pytest

from support.paths import BUILD, ROOT, SANITIZED
from support.virtual_device import DEVICE_BUILD

MACHINES = {"arm64": "AArch64", "arm": "ARM", "x86_64": "Advanced Micro Devices X86-64"}
UNUSABLE = ["__nss_lookup_function", "__nss_database_get", "getpwuid_r", "getpwnam_r", "getaddrinfo",
            "system", "popen", "wordexp", "tmpfile", "tmpfile64"]
NAMES = ("perfd", "perfctl")
every_program = pytest.mark.parametrize("arch, name", [(arch, name) for arch in MACHINES for name in NAMES])


def readelf(*arguments):
    return subprocess.check_output(["readelf", "--wide", *arguments], text=True)


@every_program
def test_is_static_stripped_and_aligned_for_16k_pages(arch, name):
    headers = readelf("--headers", DEVICE_BUILD / arch / name)
    assert re.search(r"Machine: +(.*)", headers)[1] == MACHINES[arch]
    assert not re.search(r"INTERP|\.symtab|\.debug_", headers)
    assert "NEEDED" not in readelf("--dynamic", DEVICE_BUILD / arch / name)
    segments = [line.split() for line in headers.splitlines() if line.startswith("  LOAD")]
    assert segments
    for _, offset, address, *_, alignment in segments:
        assert int(alignment, 16) >= 16384
        assert (int(address, 16) - int(offset, 16)) % 16384 == 0


@every_program
def test_links_nothing_that_needs_nss_a_shell_or_tmp(arch, name):
    symbols = {line.split()[-1] for line in readelf("--syms", DEVICE_BUILD / arch / "unstripped" / name)
               .splitlines() if " FUNC " in line}
    assert "main" in symbols
    assert [function for function in UNUSABLE if function in symbols] == []


@pytest.mark.skipif(SANITIZED, reason="a sanitized build is no release")
@pytest.mark.parametrize("arch", ["host", *MACHINES])
@pytest.mark.parametrize("name", NAMES)
def test_release_builds_are_hardened(arch, name):
    program = BUILD / name if arch == "host" else DEVICE_BUILD / arch / "unstripped" / name
    headers = readelf("--headers", "--dynamic", program)
    assert "GNU_RELRO" in headers and re.search(r"GNU_STACK .* RW ", headers)
    if arch != "arm":
        assert re.search(r"Type: +DYN", headers) and "BIND_NOW" in headers
    # A static program has these from its libraries too, so it is perfd's own objects that must call them.
    called = readelf("--syms", program.parent / "common.a")
    assert "__stack_chk_fail" in called and re.search(r"__\w+printf_chk", called)


def test_the_arm64_daemon_is_under_5_mb():
    assert (DEVICE_BUILD / "arm64" / "perfd").stat().st_size < 5_000_000


@pytest.mark.skipif(SANITIZED, reason="the static builds are never sanitized")
@pytest.mark.parametrize("fixture", ["device", "device_16k"])
def test_both_arm_builds_run(request, fixture):
    device = request.getfixturevalue(fixture)
    for arch in ("arm64", "arm"):
        for name in NAMES:
            assert device.shell(device.push(DEVICE_BUILD / arch / name) + " --version").startswith(name)


@pytest.mark.skipif(SANITIZED, reason="the static builds are never sanitized")
def test_perfctl_copies_a_pipe_into_tmpdir(device):
    perfctl = device.push(DEVICE_BUILD / "arm64" / "perfctl")
    assert "cannot create" in device.run(f"echo junk | TMPDIR=/tmp {perfctl} report -").stderr
    assert "standard input is not" in device.run(f"echo junk | {perfctl} report -").stderr
    assert device.shell("echo /data/local/tmp/*") == perfctl


def test_numeric_addresses_resolve_libc_substitutes(tmp_path):
    program = tmp_path / "resolve"
    sources = ["tests/device/programs/resolve.c", "mk/libc_substitutes.c", "common/base/memory.c",
               "common/base/text.c"]
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-I.", "-Wl,--wrap=getaddrinfo,--wrap=freeaddrinfo", *sources,
                    "-o", program], cwd=ROOT, check=True)
    for host, port, expected in [
        ("localhost", "5037", "127.0.0.1 5037\n"),
        ("127.0.0.9", "1", "127.0.0.9 1\n"),
        ("::1", "65535", "::1 65535\n"),
        ("::1", "65536", ""),
        ("name.invalid", "1", ""),
    ]:
        assert subprocess.run([program, host, port], capture_output=True, text=True).stdout == expected
