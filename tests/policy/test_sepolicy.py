"""sepolicy/, compiled with checkpolicy against the stand-in platform policy in platform/."""
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.paths import ROOT

DOMAIN = ROOT / "sepolicy" / "domain"
EXEMPTIONS = ROOT / "sepolicy" / "exemptions"
ATTRIBUTE = "attribute perfd_privileged_domain;"
both_variants = pytest.mark.parametrize("variant", ["user", "userdebug"])

LIFTED_BY_THE_EDIT = [
    "self:capability sys_ptrace",
    "self:capability dac_read_search",
    "self:capability2 perfmon",
    "proc_kallsyms:file open",
    "vendor_file:file open",
    "vendor_hal_file:file read",
    "vendor_app_file:dir search",
    "vendor_app_file:file open",
    "vendor_overlay_file:dir search",
    "vendor_overlay_file:file open",
    "debugfs_tracing:file open",
    "lower_kptr_restrict_prop:property_service set",
]
NEVER_LIFTED = [
    "self:capability dac_override",
    "app_data_file:file open",
    "shell_data_file:file open",
    "untrusted_app:process ptrace",
    "shell:process transition",
    "sysfs:file open",
]


class Platform:
    """A copy of the stand-in that a test may edit."""

    def __init__(self, folder):
        self.folder = shutil.copytree(Path(__file__).parent / "platform", folder / "platform")
        self.private = self.folder / "private"

    def edit(self):
        return subprocess.run([ROOT / "sepolicy" / "exempt_platform.py", self.folder], text=True,
                              capture_output=True)

    def files(self):
        return {path.name: path.read_text() for path in self.private.iterdir()}

    def compile(self, variant, *folders, extra=""):
        rules = [path for folder in (self.private, *folders) for path in sorted(folder.glob("*.te"))]
        sources = ["head.conf", "private/attributes", *rules, "-", "tail.conf",
                   *(path for folder in folders for path in folder.glob("genfs_contexts"))]
        expanded = subprocess.check_output(["m4", "--fatal-warnings", "-s", f"-DVARIANT={variant}", *sources],
                                           cwd=self.folder, input=f"{extra}\n", text=True)
        (self.folder / "policy.conf").write_text(expanded)
        return subprocess.run(["checkpolicy", "-M", "-c", "30", "-o", "policy.bin", "policy.conf"],
                              cwd=self.folder, text=True, capture_output=True)

    def accepts(self, variant, *folders, extra=""):
        """False only for a broken neverallow rule: any other error fails the test."""
        done = self.compile(variant, *folders, extra=extra)
        assert done.returncode == 0 or "violated by allow" in done.stderr, done.stderr
        return done.returncode == 0

    def grants(self, variant, *folders, access):
        """Whether forbidding the access breaks a policy that compiled before."""
        assert self.accepts(variant, *folders)
        return not self.accepts(variant, *folders, extra=f"neverallow {access};")


@pytest.fixture
def stock(tmp_path):
    return Platform(tmp_path / "stock")


@pytest.fixture
def edited(tmp_path):
    platform = Platform(tmp_path / "edited")
    done = platform.edit()
    assert done.returncode == 0, done.stderr
    return platform


@both_variants
def test_the_domain_needs_no_platform_edit(stock, variant):
    assert stock.accepts(variant, DOMAIN)


@both_variants
def test_the_exemptions_compile_after_the_edit(edited, variant):
    assert edited.accepts(variant, DOMAIN, EXEMPTIONS)


def test_the_exemptions_need_the_edit(stock):
    assert "perfd_privileged_domain" in stock.compile("userdebug", DOMAIN, EXEMPTIONS).stderr
    with open(stock.private / "attributes", "a") as attributes:
        print(ATTRIBUTE, file=attributes)
    assert not stock.accepts("userdebug", DOMAIN, EXEMPTIONS)


@both_variants
@pytest.mark.parametrize("access", LIFTED_BY_THE_EDIT + NEVER_LIFTED)
def test_a_bad_rule_is_refused_unless_lifted_for_debug_builds(stock, edited, variant, access):
    rule = f"allow perfd_profiler {access};"
    assert not stock.accepts(variant, DOMAIN, extra=rule)
    member = "typeattribute perfd_profiler perfd_privileged_domain;"
    lifted = variant == "userdebug" and access in LIFTED_BY_THE_EDIT
    assert edited.accepts(variant, DOMAIN, EXEMPTIONS, extra=member + rule) == lifted


@pytest.mark.parametrize("access", ["perfd_profiler_socket:sock_file write",
                                    "perfd_profiler_data_file:file open"])
def test_no_other_policy_may_let_an_app_in(stock, access):
    assert not stock.accepts("userdebug", DOMAIN, extra=f"allow untrusted_app {access};")


@pytest.mark.parametrize("client", ["shell", "adbd"])
def test_clients_reach_the_socket(stock, client):
    assert stock.grants("user", DOMAIN, access=f"{client} perfd_profiler_socket:sock_file write")
    assert stock.grants("user", DOMAIN, access=f"{client} perfd_profiler:unix_stream_socket connectto")


@pytest.mark.parametrize("rc, variant, folders", [("perfd-domain.rc", "user", [DOMAIN]),
                                                  ("perfd-domain.rc", "user", [DOMAIN, EXEMPTIONS]),
                                                  ("perfd-domain.rc", "userdebug", [DOMAIN]),
                                                  ("perfd-exempt.rc", "userdebug", [DOMAIN, EXEMPTIONS])])
def test_init_gives_exactly_the_capabilities_that_the_policy_allows(edited, rc, variant, folders):
    given = re.search(r"^\s+capabilities (.*)", (ROOT / "init" / rc).read_text(), re.M)[1].lower().split()
    classes = {"capability": [name for name in given if name not in ("perfmon", "syslog")],
               "capability2": [name for name in given if name in ("perfmon", "syslog")]}
    for kind, names in classes.items():
        for name in names:
            assert edited.grants(variant, *folders, access=f"perfd_profiler self:{kind} {name}"), name
        others = f"~{{ {' '.join(names)} }}" if names else "*"
        assert not edited.grants(variant, *folders, access=f"perfd_profiler self:{kind} {others}")


@both_variants
def test_the_domain_traces_in_its_own_buffer_and_only_the_exemptions_reach_markers(edited, variant):
    for access in ("perfd_profiler perfd_profiler_tracefs:file write",
                   "init perfd_profiler_tracefs:file write",
                   "perfd_profiler debugfs_tracing_instances:dir search"):
        assert edited.grants(variant, DOMAIN, access=access)
    for access in ("perfd_profiler debugfs_tracing:file write",
                   "perfd_profiler debug_prop:property_service set"):
        assert not edited.grants(variant, DOMAIN, access=access)
        assert edited.grants(variant, DOMAIN, EXEMPTIONS, access=access) == (variant == "userdebug")


def test_every_label_is_a_declared_file_type(stock):
    labels = re.findall(r"u:object_r:(\w+):s0$", (DOMAIN / "file_contexts").read_text(), re.M)
    assert len(labels) == 3
    # Only a member of file_type makes this pair clash.
    for label in labels:
        rules = f"allow su {label}:file lock; neverallow su file_type:file lock;"
        assert not stock.accepts("user", DOMAIN, extra=rules), label


def test_editing_twice_changes_nothing(edited):
    before = edited.files()
    done = edited.edit()
    assert (done.returncode, done.stdout) == (0, "")
    assert edited.files() == before


def test_a_release_without_the_perfmon_rule_is_edited(stock):
    rules = stock.private / "domain.te"
    text, removed = re.subn(r"neverallow \{\n.*? perfmon;", "", rules.read_text(), flags=re.S)
    assert removed == 1
    rules.write_text(text)
    assert stock.edit().returncode == 0
    assert stock.accepts("userdebug", DOMAIN, EXEMPTIONS)


def test_an_unknown_release_is_left_untouched(stock):
    (stock.private / "property.te").write_text("")
    before = stock.files()
    done = stock.edit()
    assert done.returncode == 1
    assert "property.te has 0 neverallow rules for lower_kptr_restrict_prop" in done.stderr
    assert stock.files() == before


def test_a_folder_that_is_no_policy_is_named(stock):
    shutil.rmtree(stock.private)
    done = stock.edit()
    assert done.returncode == 1
    assert str(stock.private) in done.stderr and "Traceback" not in done.stderr
