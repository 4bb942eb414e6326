"""What a ring keeps on disk, and what its daemon takes meanwhile."""
import os
from pathlib import Path

from support.daemon import Daemon, status_field, wait_for
from support.recordings import read_chunks


def ring_folder(daemon: Daemon, ring: str) -> Path:
    return daemon.state_dir / "recordings" / f"{ring}.ring"


def ring_files(daemon: Daemon, ring: str) -> list[tuple[int, ...]]:
    """(stream, segment) of each."""
    folder = ring_folder(daemon, ring)
    return [tuple(map(int, path.name.split("-"))) for path in folder.glob("[0-9]*")]


def held_segments(daemon: Daemon, ring: str) -> list[int]:
    """Of the recorders. Those of idle times have no file."""
    path = daemon.state_dir.parent / f"held-{ring}.perfd"
    daemon.run("pull", ring, "-o", path)
    return [chunk.segment for chunk in read_chunks(path) if chunk.stream]


def saves_of(daemon: Daemon, ring: str, count: int) -> list[dict]:
    """Once there are at least that many, and all have ended."""
    def saves():
        found = daemon.json("list", "--label", f"ring={ring}")
        return len(found) >= count and all(save["reason"] for save in found) and found
    return wait_for(saves, f"{count} saves")


def await_segment(daemon: Daemon, ring: str, number: int) -> None:
    """Until the oldest segment of every recorder has at least this number. A ring is three segments long."""
    wait_for(lambda: min(held_segments(daemon, ring), default=-1) >= number, f"segment {number}", 180)


def await_turnover(daemon: Daemon, ring: str, more: int = 2) -> None:
    """Until the ring holds nothing of now. A segment shows only with its first chunk, hence `more`."""
    newest = max(held_segments(daemon, ring), default=0)
    await_segment(daemon, ring, newest + more)


def footprint(daemon: Daemon) -> tuple[int, int]:
    """Anonymous KiB and descriptors, of perfd and all its helpers."""
    pids = [daemon.pid, *daemon.recorders()]
    return (sum(int(status_field(pid, "RssAnon")) for pid in pids),
            sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids))
