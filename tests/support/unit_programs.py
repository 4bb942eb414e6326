"""A pytest plug-in that runs each cmocka test of tests/unit/test_*.c as a test of its own."""
import re
import subprocess

import pytest

from support.paths import BUILD


def pytest_collect_file(parent, file_path):
    if file_path.parent.name == "unit" and file_path.match("test_*.c"):
        return UnitProgram.from_parent(parent, path=file_path)
    return None


class UnitProgram(pytest.File):
    def collect(self):
        for name in re.findall(r"cmocka_unit_test\w*\(\s*(\w+)", self.path.read_text()):
            yield UnitTest.from_parent(self, name=name)


class UnitTest(pytest.Item):
    def runtest(self):
        done = subprocess.run([BUILD / "unit" / self.path.stem, self.name], timeout=120, text=True,
                              errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if done.returncode != 0 or f"OK ] {self.name}\n" not in done.stdout:
            pytest.fail(done.stdout, pytrace=False)

    def reportinfo(self):
        return self.path, 0, self.name
