"""Debug files from a real debuginfod, on the loopback of a network namespace of its own."""
import http.client
import json
import re
import shutil
import subprocess
from contextlib import closing

import pytest

from support.adb_host import AdbHost, wait_until
from support.daemon import Daemon
from support.paths import PERFCTL
from support.perfctl import counts

ADDRESS = "127.0.0.1:8002"


class Server:
    def __init__(self, host, program):
        self.host = host
        host.spawn("debuginfod", "-F", "-d", ":memory:", "-c", 1, program.parent,
                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(lambda: self.serves(build_id(program)), "debuginfod's scan")

    def serves(self, wanted):
        with self.host.network(), closing(http.client.HTTPConnection(ADDRESS)) as connection:
            try:
                connection.request("GET", f"/buildid/{wanted}/debuginfo")
                return connection.getresponse().status == 200
            except OSError:
                return False

    def perfctl(self, *arguments, urls=f"http://{ADDRESS}"):
        variables = {"no_proxy": "*"} | ({"DEBUGINFOD_URLS": urls} if urls else {})
        return json.loads(self.host.run(PERFCTL, *arguments, "--json", env=variables).stdout)

    def asked(self):
        """The build ids that the client has looked for: it keeps a folder for each, found or not."""
        return {path.name for path in self.host.home.glob(".cache/debuginfod_client/*") if path.is_dir()}


def build_id(path):
    return re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", path], text=True))[1]


@pytest.fixture(scope="module")
def whole(build):
    return build("inlined.c", "-g")


@pytest.fixture
def server(whole, folder):
    with AdbHost(folder) as host:
        yield Server(host, whole)


def record(whole, folder, strip):
    subprocess.run(["objcopy", strip, whole, folder / "game"], check=True)
    with Daemon(folder) as daemon:
        return daemon.record("-e", "cpu-clock", "--", folder / "game").path


def test_a_server_names_a_stripped_program_only_if_it_is_asked_for(server, whole, build, folder):
    recording = record(whole, folder, "--strip-all")
    plain = server.perfctl("report", recording, urls=None)
    assert "outer" not in counts(plain["stacks"]["functions"])
    assert "debuginfod" not in str(plain["quality"]["notes"])
    assert not server.asked()

    found = server.perfctl("report", recording)
    assert {"outer", "inlined_leaf"} <= set(counts(found["stacks"]["functions"]))
    [cached] = folder.glob(f".cache/debuginfod_client/{build_id(whole)}/debuginfo")
    assert f"game is named from {cached}, which has its build id" in found["quality"]["notes"]

    shutil.copy(build("split.c", "-g"), cached)
    found = server.perfctl("report", recording)
    assert found["stacks"] == plain["stacks"] and "debuginfod gave nothing" in str(found["quality"]["notes"])


def test_a_program_with_names_is_asked_for_only_for_its_lines(server, whole, folder):
    recording = record(whole, folder, "--strip-debug")
    assert "inlined_leaf" not in counts(server.perfctl("report", recording)["stacks"]["functions"])
    assert build_id(whole) not in server.asked()
    assert "inlined.c" in str(server.perfctl("annotate", recording, "outer"))
    assert build_id(whole) in server.asked()


def test_annotate_says_why_a_server_gave_no_lines(server, whole, folder):
    variables = {"no_proxy": "*", "DEBUGINFOD_URLS": "http://127.0.0.1:8003"}
    recording = record(whole, folder, "--strip-debug")
    done = server.host.run(PERFCTL, "annotate", recording, "outer", env=variables, check=False)
    assert "debuginfod gave nothing" in done.stderr
