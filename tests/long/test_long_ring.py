"""A ring that wraps a thousand times, while its process dies and returns and each death is saved."""
import os
import shutil
import time

from support.daemon import Daemon, wait_for
from support.rings import footprint, ring_files

LIVES = 200


def test_a_ring_stays_flat_through_hundreds_of_restarts_and_saves(folder, with_tracefs, build, spawn):
    program = shutil.copy(build("stalls.c"), folder / f"phoenix{os.getpid()}")
    with Daemon(folder, command=with_tracefs) as daemon:
        daemon.run("quota", "--max-count", 10)
        ring = daemon.begin("--process", program.name, "--ring", "100ms", "--sources", "default,resources",
                            "--trigger-on", "death", "--trigger-on", "looper:1h", "--trigger-gap", "1ms")
        footprints = []
        for _ in range(LIVES):
            with spawn(program, ready=True) as process:
                time.sleep(0.5)
                footprints.append(footprint(daemon))
                process.kill()
        early, late = min(footprints[LIVES // 2:][:20]), min(footprints[-20:])
        assert late[0] < early[0] + 1024 and late[1] <= early[1] + 40
        wait_for(lambda: len(ring_files(daemon, ring)) <= 30, "only a few segments to be kept")
        shown = daemon.json("show", ring)
        assert shown["state"] == "running" and LIVES // 2 < shown["saves"] <= LIVES
        assert len(list((daemon.state_dir / "recordings").glob("*.perfd"))) <= 10
        print(f"KiB and descriptors: {early} half way, {late} at the end; {shown['saves']} saves")
