"""What a ring writes to the disk while its target sleeps and the machine goes on switching."""
import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from bench import service, stacks
from support.paths import BUILD

RINGS = {"a default ring": ([], 530), "a ring of stacks alone": (["--sources", "stacks"], 51)}


def bytes_written(pid: int) -> int:
    """Each page that it has made dirty, also one that was deleted before it reached the disk."""
    fields = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    return int(fields["write_bytes"])


def run(options: argparse.Namespace) -> None:
    seconds = options.seconds * 12
    with (stacks.running([BUILD / "bench" / "ticks"]), subprocess.Popen(["sleep", stacks.LIFETIME]) as target,
          tempfile.TemporaryDirectory(dir=BUILD) as first, tempfile.TemporaryDirectory(dir=BUILD) as second,
          service.serving(Path(first)) as one, service.serving(Path(second)) as other):
        try:
            rings = [perfctl("start", "-p", target.pid, "--ring", "30s", *flags)
                     for (_, perfctl), (flags, _) in zip((one, other), RINGS.values())]
            time.sleep(5)
            before = [bytes_written(pid) for pid, _ in (one, other)]
            time.sleep(seconds)
            for (pid, perfctl), ring, earlier, (name, (_, aim)) in zip((one, other), rings, before,
                                                                       RINGS.items()):
                megabytes = (bytes_written(pid) - earlier) / seconds * 86400 / stacks.MB
                print(f"{name}, over {seconds:g} s: {megabytes:,.0f} MB a day (target: at most {aim})")
                perfctl("stop", ring)
        finally:
            target.kill()
