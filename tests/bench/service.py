"""A perfd that runs as a service, and what it and its helpers take meanwhile."""
import contextlib
import subprocess
from pathlib import Path
from typing import Callable, Iterator

from bench import tools
from support.paths import PERFCTL, PERFD


@contextlib.contextmanager
def serving(folder: Path) -> Iterator[tuple[int, Callable[..., str]]]:
    """Gives its pid, and a perfctl for it."""
    def perfctl(*words: object) -> str:
        return subprocess.run([PERFCTL, "--socket", folder / "socket", *map(str, words)], capture_output=True,
                              text=True, check=True).stdout.strip()

    serve = [*tools.WITH_TRACEFS, PERFD, "--socket", folder / "socket", "--state-dir", folder / "state"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            next(line for line in daemon.stderr if "is serving" in line)
            yield daemon.pid, perfctl
        finally:
            daemon.terminate()
            daemon.communicate()


def cpu_seconds_of(pid: int) -> float:
    """Of the living threads of a process and its descendants."""
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    return (sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9 +
            sum(cpu_seconds_of(int(child)) for task in tasks
                for child in (task / "children").read_text().split()))
