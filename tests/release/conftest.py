import pytest

from e2e.conftest import build, busy, daemon, folder, spawn  # noqa: F401
from support.dist import make_dist


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    make_dist("dist-package", dist)
    [path] = dist.iterdir()
    return path
