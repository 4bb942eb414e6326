"""The kernel's sample rings, which are in no process's RSS."""
from pathlib import Path


def ring_bytes(pid: int | str) -> int:
    """Of a process and its descendants. One that has just exited has none."""
    try:
        maps = Path(f"/proc/{pid}/maps").read_text()
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    except (FileNotFoundError, ProcessLookupError):
        return 0
    ranges = [line.split()[0].split("-") for line in maps.splitlines() if line.endswith("[perf_event]")]
    own = sum(int(end, 16) - int(start, 16) for start, end in ranges)
    return own + sum(map(ring_bytes, children.split()))
