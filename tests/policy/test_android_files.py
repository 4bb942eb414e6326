"""The init scripts and build files for AOSP, checked against each other and the policy's contexts."""
import re
import subprocess
from pathlib import Path

import pytest

from support.paths import ROOT

INIT = ROOT / "init"
each_script = pytest.mark.parametrize("script", ["perfd.rc", "perfd-domain.rc", "perfd-exempt.rc"])

# What AOSP's build does with the two fragments, as far as they can tell.
PRODUCT = """
PRODUCT_COPY_FILES :=
LOCAL_PATH := vendor/perfd
TARGET_COPY_OUT_SYSTEM_EXT := system_ext
include $(LOCAL_PATH)/perfd.mk
LOCAL_PATH :=
include vendor/perfd/BoardConfigPerfd.mk
$(info $(PRODUCT_PACKAGES))
$(info $(PRODUCT_COPY_FILES))
$(info $(SYSTEM_EXT_PRIVATE_SEPOLICY_DIRS))
all: ;
"""


def read_script(name):
    """Each keyword of an init script, with its arguments."""
    lines = [line.split() for line in (INIT / name).read_text().splitlines()]
    return {words[0]: words[1:] for words in lines if words and not words[0].startswith("#")}


def label_of(path):
    contexts = (ROOT / "sepolicy" / "domain" / "file_contexts").read_text().splitlines()
    return [context.split(":")[2] for pattern, context in map(str.split, contexts)
            if re.fullmatch(pattern, path)]


@each_script
def test_every_path_of_the_service_has_its_label(script):
    rc = read_script(script)
    _, program, *arguments = rc["service"]
    options = dict(zip(arguments[::2], arguments[1::2]))
    assert options == {"--socket": f"/dev/socket/{rc['socket'][0]}", "--state-dir": rc["mkdir"][0]}
    assert label_of(program) == label_of(f"/system{program}") == ["perfd_profiler_exec"]
    assert label_of(options["--socket"]) == ["perfd_profiler_socket"]
    state = options["--state-dir"]
    assert label_of(state) == label_of(f"{state}/any/file") == ["perfd_profiler_data_file"]


@each_script
def test_the_scripts_differ_only_in_their_rights(script):
    rc, default = read_script(script), read_script("perfd.rc")
    assert rc.get("seclabel") == (["u:r:su:s0"] if script == "perfd.rc" else None)
    assert "PERFMON" not in rc["capabilities"][:-1], "a kernel before 5.8 loses the names after it"
    rights = dict.fromkeys(["seclabel", "capabilities", "restorecon_recursive", "write"])
    assert rc | rights == default | rights


@pytest.mark.parametrize("script", ["perfd-domain.rc", "perfd-exempt.rc"])
def test_a_confined_service_gets_a_labelled_trace_buffer_that_is_switched_off(script):
    _, _, place, _ = (ROOT / "sepolicy" / "domain" / "genfs_contexts").read_text().split()
    assert f'"{place[1:]}"' in (ROOT / "daemon" / "platform/ftrace/ftrace.h").read_text()
    folder = f"/sys/kernel/tracing{place}"
    assert re.search(rf"mkdir {folder} .*\n +restorecon_recursive {folder}\n +write {folder}/tracing_on 0\n",
                     (INIT / script).read_text())


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    """An AOSP tree with the output of `make aosp`, made from stand-ins for the device binaries."""
    project, top = tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("aosp")
    for name in ("init", "sepolicy"):
        (project / name).symlink_to(ROOT / name)
    for abi in ("arm64", "arm", "x86_64"):
        (project / "build" / abi).mkdir(parents=True)
        for program in ("perfd", "perfctl"):
            (project / "build" / abi / program).write_text(f"{abi}/{program}")
    subprocess.run(["make", "-s", "-f", ROOT / "mk" / "policy.mk", "--old-file=device", "aosp"], cwd=project,
                   check=True)
    (top / "vendor").mkdir()
    (project / "build" / "aosp").rename(top / "vendor" / "perfd")
    return top


def configure(tree, variant, setup):
    choice = f"PERFD_SETUP := {setup} # in device.mk\n" if setup else ""
    return subprocess.run(["make", "-s", "-f", "-", f"TARGET_BUILD_VARIANT={variant}"], cwd=tree,
                          input=choice + PRODUCT, text=True, capture_output=True)


def test_the_folder_holds_every_prebuilt(tree):
    folder = tree / "vendor" / "perfd"
    prebuilts = re.findall(r'(\w+): \{\s+srcs: \["(.*)"\]', (folder / "Android.bp").read_text())
    assert len(set(prebuilts)) == 6
    for abi, source in prebuilts:
        assert (folder / source).read_text() == f"{abi}/{Path(source).name}"


@pytest.mark.parametrize("setup, variant, script, policies", [
    (None, "userdebug", "perfd.rc", ["domain"]),
    (None, "eng", "perfd.rc", ["domain"]),
    ("domain", "user", "perfd-domain.rc", ["domain"]),
    ("domain", "userdebug", "perfd-domain.rc", ["domain"]),
    ("exempt", "user", "perfd-domain.rc", ["domain"]),
    ("exempt", "userdebug", "perfd-exempt.rc", ["domain", "exemptions"]),
])
def test_the_switch_picks_script_and_policy(tree, setup, variant, script, policies):
    packages, copies, folders = map(str.split, configure(tree, variant, setup).stdout.splitlines())
    blueprint = (INIT / "Android.bp").read_text()
    assert packages == re.findall(r'cc_prebuilt_binary \{\s+name: "(\w+)"', blueprint)
    assert copies == [f"vendor/perfd/{script}:system_ext/etc/init/perfd.rc"]
    assert (tree / "vendor" / "perfd" / script).is_file()
    assert folders == [f"vendor/perfd/sepolicy/{policy}" for policy in policies]
    assert all(list((tree / folder).glob("*.te")) for folder in folders)


def test_a_user_build_gets_nothing_by_default(tree):
    done = configure(tree, "user", None)
    assert (done.returncode, done.stdout.split()) == (0, [])


def test_an_unknown_setup_stops_the_build(tree):
    done = configure(tree, "userdebug", "root")
    assert done.returncode != 0
    assert "must be su, domain or exempt" in done.stderr
