"""Manual pages as groff sets them, and completion in real shells, as `make install` leaves them."""
import os
import pty
import re
import select
import shlex
import subprocess

import pytest

from support.paths import BUILD, PERFD, ROOT
from support.perfctl import perfctl, refusal


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    subprocess.run(["make", "-s", "-C", ROOT, "-o", "all", "install-manual", f"BUILD={BUILD}",
                    f"DESTDIR={stage}"], check=True,
                   env={name: os.environ[name] for name in os.environ if "MAKE" not in name})
    return stage / "usr/local/share"


@pytest.fixture(scope="module")
def flags():
    """Each command's flags, by its help."""
    listing = perfctl("--help").stdout.partition("Commands:")[2].partition("Options:")[0]
    return {command: re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", perfctl(command, "--help").stdout, re.M)
            for command in re.findall(r"^  (\S+)", listing, re.M)}


def typeset(page):
    done = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbu", "-rLL=200n", page],
                          capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout


def test_every_command_has_a_page_with_its_flags_and_its_example(share, flags):
    overview = typeset(share / "man/man1/perfctl.1")
    assert len(flags) > 20 and len(os.listdir(share / "man/man1")) == len(flags) + 1
    for command, names in flags.items():
        page = typeset(share / f"man/man1/perfctl-{command}.1")
        assert f"perfctl-{command}(1)" in overview
        assert "--json" in names and set(names) <= set(page.split())
        assert perfctl(command, "--help").stdout.splitlines()[-1].strip() in page


def test_the_daemons_page_has_its_flags_and_its_version(share):
    page = typeset(share / "man/man8/perfd.8")
    usage, version = (subprocess.check_output([PERFD, flag], text=True) for flag in ("--help", "--version"))
    assert set(re.findall(r"--[\w-]+", usage)) <= set(re.findall(r"--[\w-]+", page))
    assert version.strip() in page


def test_unknown_names_are_refused():
    assert "unknown command" in refusal("manual", "nothing", status=2)[1]
    assert "bash, zsh and powershell" in refusal("completion", "fish", status=2)[1]


def test_bash_offers_every_flag(share, flags):
    script = share / "bash-completion/completions/perfctl"
    subprocess.run(["shellcheck", script], check=True)
    lines = subprocess.check_output(
        ["bash", "-uc", 'source "$0"; for name; do COMP_WORDS=(perfctl "$name" --) COMP_CWORD=2; '
         '_perfctl perfctl -- "$name"; echo "${COMPREPLY[*]}"; done', script, *flags], text=True).splitlines()
    assert [sorted(line.split()) for line in lines] == [sorted(names) for names in flags.values()]


# What is typed before Tab, and what the line then is.
COMPLETIONS = {
    "visu": "visualize",
    "-s record visu": "-s record visualize",
    "--json diff --fail": "--json diff --fail-above",
    "report my": "report 'my run.perfd'",
    "report --symbols sy": "report --symbols symbols",
    "export --format fol": "export --format folded",
    "export --format=fol": "export --format=folded",
    "record --call-graph dw": "record --call-graph dwarf",
    "record --sources stacks,loo": "record --sources stacks,looper",
    "record -F 99 -- sha256s": "record -F 99 -- sha256sum",
    "completion z": "completion zsh",
}


@pytest.mark.parametrize("shell, setup", [
    ("bash --norc", "source {share}/bash-completion/completions/perfctl"),
    ("zsh -f", "fpath=({share}/zsh/site-functions $fpath); autoload compinit; compinit -u -D"),
], ids=["bash", "zsh"])
def test_tab_completes_in_a_terminal(share, tmp_path, spawn, shell, setup):
    (tmp_path / "my run.perfd").touch()
    (tmp_path / "system.perfd").touch()
    (tmp_path / "symbols").mkdir()
    terminal, theirs = pty.openpty()
    spawn("setsid", "--ctty", *shell.split(), stdin=theirs, stdout=theirs, stderr=theirs, cwd=tmp_path,
          env={"PATH": "/usr/bin:/bin", "TERM": "dumb", "PS1": "ready> "})
    os.close(theirs)

    def enter(keys):
        """What the shell says until its next prompt."""
        os.write(terminal, keys.encode())
        said = ""
        while "ready> " not in said.rpartition("<end>")[2] or (keys and "<end>" not in said):
            assert select.select([terminal], [], [], 60)[0], said
            said += os.read(terminal, 4096).decode()
        return said

    enter("")
    enter(setup.format(share=share) + "; perfctl() { printf '<%s>' \"$@\" end; }; perfctl\n")
    for typed, completed in COMPLETIONS.items():
        words = re.findall(r"<([^<>]*?)/?>", enter(f"perfctl {typed}\t\n"))
        assert [word.rstrip("=") for word in words] == [*shlex.split(completed), "end"]
    os.close(terminal)
