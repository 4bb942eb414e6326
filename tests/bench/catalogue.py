"""How long `list` and `status` take with 100,000 sessions in the catalogue."""
import argparse
import sqlite3
import statistics
import tempfile
import time
from pathlib import Path

from support.daemon import Daemon

SESSIONS = 100_000
RUNS = 9


def multiply_sessions(catalogue: Path) -> None:
    """Copies the one real session, under other ids, apps, times and labels."""
    with sqlite3.connect(catalogue) as database:
        database.executescript(f"""
            WITH RECURSIVE copies(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < {SESSIONS})
            INSERT INTO sessions (number, id, app, started_unix_ns, state, ended_unix_ns, bytes, session)
            SELECT n, 'copy' || n, 'com.example.app' || (n % 50),
                   started_unix_ns - ({SESSIONS} - n) * 60000000000, state, ended_unix_ns, bytes, session
            FROM copies, sessions WHERE number = 1;
            UPDATE sessions SET started_unix_ns = started_unix_ns - {SESSIONS} * 60000000000 WHERE number = 1;
            INSERT INTO labels SELECT number, 'build', number / 100 FROM sessions;
            INSERT INTO labels SELECT number, 'lab', 'one' FROM sessions;""")
    database.close()


def milliseconds(daemon: Daemon, arguments: list[str]) -> float:
    def once() -> float:
        start = time.perf_counter()
        daemon.run(*arguments)
        return (time.perf_counter() - start) * 1e3
    return statistics.median(once() for _ in range(RUNS))


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as name:
        with Daemon(Path(name)) as daemon:
            daemon.record("--", "true")
        multiply_sessions(daemon.state_dir / "catalog.db")
        with Daemon(Path(name)) as daemon:
            count = daemon.json("status")["sessions"]
            print(f"{count:,} sessions; all of perfctl, median of {RUNS} (target: under 50 ms)")
            for line in [
                    "list", "list --json", "list --label build=3", "list --label lab=one",
                    "list --app com.example.app7", "list --state failed", "list --since 1h",
                    "list --until 60d", "list --before copy500", "status"
            ]:
                print(f"{milliseconds(daemon, line.split()):7.1f} ms  {line}")
