"""perfctl.exe under wine reads what the Linux build reads, and keeps to Windows' habits."""
import gzip
import json
import os
import pty
import shutil
import subprocess
import tarfile
from contextlib import suppress

import pytest

from support.adb_host import AdbHost, wait_until
from support.adb_perfctl import Perfctl
from support.daemon import Daemon
from support.paths import ROOT, WORKLOADS
from support.recordings import Stream, write_recording
from support.wine import WindowsPerfctl, build_for_windows, windows_path, wine_on

FOLDER = "我的 录音"
EXPORTS = ["folded", "folded-time", "perf", "pprof", "perfetto", "art-trace", "cpufreq", "csv"]
ANALYSES = [["report"], ["report", "--json"], ["explain"], ["explain", "--json"], ["visualize", "-o", "-"],
            *(["export", "--format", name] for name in EXPORTS)]


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    with AdbHost(tmp_path_factory.mktemp("windows")) as host, wine_on(host):
        (host.home / FOLDER).mkdir()
        yield host


@pytest.fixture(scope="module")
def windows(host):
    return WindowsPerfctl(host)


@pytest.fixture(scope="module")
def symbols(host, build):
    whole = build("inlined.c", "-g", "-gz", "-fdebug-prefix-map=%s=D:\\jni" % WORKLOADS)
    (host.home / "符号").mkdir()
    return shutil.copy(whole, host.home / "符号/game")


@pytest.fixture(scope="module")
def recording(host, symbols, tmp_path_factory):
    """Of a stripped program that has gone."""
    folder = tmp_path_factory.mktemp("app")
    subprocess.run(["strip", symbols, "-o", folder / "game"], check=True)
    with Daemon(folder) as daemon:
        made = daemon.record("-e", "cpu-clock", "-F", 2000, "--", folder / "game").path
        (folder / "game").unlink()
        return shutil.copy(made, host.home / FOLDER / "游戏.perfd")


def outcome(perfctl, *arguments, **options):
    done = perfctl.host.run(*perfctl.command, *arguments, check=False, text=False, **options)
    return done.returncode, done.stdout, done.stderr


def same_on_both(host, *arguments, **options):
    """Windows gets its paths with backslashes."""
    theirs = outcome(WindowsPerfctl(host), *(word.replace("/", "\\") for word in arguments), **options)
    assert theirs == outcome(Perfctl(host), *arguments, **options), arguments
    return theirs


def test_every_analysis_of_a_releases_recordings_is_the_same(host):
    for name in ("android", "linux"):
        with tarfile.open(ROOT / f"tests/release/released/0.2.2/{name}.tar.xz") as archive:
            archive.extractall(host.home / FOLDER / name)
    paths = sorted((host.home / FOLDER).glob("*/**/*.perfd"))
    statuses = [same_on_both(host, *analysis, str(path.relative_to(host.home)))[0]
                for path in paths for analysis in ANALYSES]
    assert len(paths) >= 8 and statuses.count(0) > len(statuses) / 2


def test_other_formats_archives_and_standard_input_are_the_same(host, windows, recording):
    for name in ("perf", "perfetto"):
        windows("export", f"{FOLDER}\\游戏.perfd", "--format", name, "-o", f"{FOLDER}\\out.{name}")
        exported = (host.home / FOLDER / f"out.{name}").read_bytes()
        (host.home / f"{name}.gz").write_bytes(gzip.compress(exported))
        shutil.make_archive(host.home / name, "zip", host.home / FOLDER, f"out.{name}")
        for path in (f"{FOLDER}/out.{name}", f"{name}.gz", f"{name}.zip/out.{name}"):
            assert same_on_both(host, "report", "--json", path)[0] == 0
        assert same_on_both(host, "report", "--json", "-", input=exported)[0] == 0


def test_symbols_give_source_lines_also_to_diff_and_query(host, recording):
    path = f"{FOLDER}/游戏.perfd"
    shutil.copy(WORKLOADS / "inlined.c", host.home / "符号")
    lines = json.loads(same_on_both(host, "annotate", path, "outer", "--symbols", "符号/", "--source", "符号",
                                    "--json")[1])["lines"]
    assert {row["file"] for row in lines if "// the call" in row["text"]} == {"D:/jni/inlined.c"}
    assert b"inlined_leaf" in same_on_both(host, "query", path, "--symbols", "符号",
                                           "SELECT function, count(*) FROM samples GROUP BY 1")[1]
    assert same_on_both(host, "diff", path, path, "--json")[0] == 0


def test_drive_letters_and_paths_of_over_260_characters_work(host, windows, recording):
    deep = host.home.joinpath(*["a long folder's name " + "x" * 40] * 6)
    deep.mkdir(parents=True)
    shutil.copy(recording, deep / "a.perfd")
    windows("export", windows_path(deep / "a.perfd"), "-o", windows_path(deep / "结果.txt"))
    assert (deep / "结果.txt").read_text() == Perfctl(host)("export", recording).stdout
    assert sorted(path.name for path in deep.iterdir()) == ["a.perfd", "结果.txt"]


def test_wildcards_are_expanded_in_paths_and_nowhere_else(host, windows, recording):
    for name in ("run [1]/a.perfd", "run [1]/B.PERFD", "run 2/a.perfd", "run 2/.a.perfd", "run 2/a.perfdx"):
        (host.home / "runs" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(recording, host.home / "runs" / name)
    rows = windows.json("query", "runs\\RUN*\\*.perf?",
                        "SELECT DISTINCT recording, '\\*' AS text FROM samples")
    assert rows == [{"recording": f"runs/{name}", "text": "\\*"}
                    for name in ("run 2/a.perfd", "run [1]/B.PERFD", "run [1]/a.perfd")]
    assert "runs/*.none: No such file" in windows("report", "runs\\*.none", status=1).stderr


def test_an_output_replaces_a_file_but_no_recording_or_program(host, windows, recording):
    path = f"{FOLDER}\\游戏.perfd"
    (host.home / "old.txt").write_text("old")
    windows("export", path, "-o", "old.txt")
    assert (host.home / "old.txt").read_text().startswith("game;")
    # Wine shows a file's access list as its mode.
    assert (host.home / "old.txt").stat().st_mode & 0o007 == 0
    windows("export", path, "-o", "NUL")
    assert "cannot write run-12:30.txt" in windows("export", path, "-o", "run-12:30.txt", status=1).stderr
    assert "is the recording itself" in windows("export", path, "-o", path.upper(), status=2).stderr
    shutil.copy(windows.command[1], host.home / "tool.exe")
    assert "is a program" in windows("export", path, "-o", "tool.exe", status=2).stderr


def test_a_reader_that_has_seen_enough_is_no_failure(windows, recording):
    running = windows.spawn("query", windows_path(recording), "SELECT * FROM samples a, samples LIMIT 9999")
    running.stdout.read(1)
    running.stdout.close()
    assert running.wait() == 0, running.stderr.read()


def test_a_symbol_that_stalls_the_demangler_stays_mangled(host):
    stalls = "_RNvMINvC1a1bFGzzzzzzzzz_EuEu1f"
    write_recording(host.home / "stall.perfd", Stream().add(stalls).add("_Z1fv"))
    text = same_on_both(host, "export", "stall.perfd")[1].decode()
    assert stalls in text and "f()" in text


def test_the_console_shows_unicode(host, windows):
    terminal, theirs = pty.openpty()
    running = windows.spawn("report", "没有.perfd", stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(terminal, "rb", buffering=0) as screen:
        while b"perfd" not in shown.partition("没".encode())[2]:
            shown += screen.read(4096)
        running.wait()
    assert "没" in shown.decode() and "有" in shown.decode()


def test_tools_are_found_in_the_sdk_and_get_their_arguments_whole(host, windows, recording):
    sdk = host.home / "安卓 sdk"
    tool = build_for_windows(WORKLOADS / "windows_tool.c", sdk / "build-tools/35.0.0/aapt.exe", "-municode")
    for place in ("build-tools/9.0.0/aapt.exe", "platform-tools/adb.exe"):
        (sdk / place).parent.mkdir()
        shutil.copy(tool, sdk / place)
    # Whoever downloads a folder may get one with it.
    shutil.copy(tool, host.home / "adb.exe")
    log = host.home / "calls.txt"
    variables = {"ANDROID_HOME": windows_path(sdk), "CALLS": windows_path(log), "BROWSER": windows_path(tool),
                 "WINEPATH": ";."}

    (host.home / "my 应用.apk").touch()
    windows("record", "--apk", "my 应用.apk", env=variables, status=3)
    windows("visualize", windows_path(recording), "-o", "页 面.html", env=variables)
    wait_until(lambda: "html" in log.read_text(), "the browser")
    assert sorted(log.read_text().splitlines()) == sorted([
        f"{windows_path(tool)}|dump|badging|my 应用.apk",
        f"{windows_path(sdk / 'platform-tools/adb.exe')}|start-server",
        f"{windows_path(tool)}|{windows_path(host.home / '页 面.html')}"])


@pytest.mark.parametrize("arguments", [["--local", "record", "-a"], ["record", "--", "notepad"],
                                       ["--local", "status"]])
def test_recording_this_machine_is_refused_in_a_sentence(windows, arguments):
    done = windows(*arguments, status=1)
    assert done.stderr.count("\n") == 1 and "not Windows itself; choose a device with -s" in done.stderr
