"""An app's start and a slow frame, with every event that is read."""
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from fuzz.seeds import for_each_analysis
from fuzz.seeds.recording import APP, RENDER, SERVER
from support.traces import IDLE, line, marker, received, switch, transaction

EVENTS = [
    (SERVER, "task_newtask: pid=100 comm=zygote clone_flags=11 oom_score_adj=0"),
    (APP, "task_rename: pid=100 oldcomm=zygote newcomm=app oom_score_adj=0"),
    (IDLE, "cpu_frequency: state=300000 cpu_id=0"),
    (IDLE, "cpu_frequency_limits: min=300000 max=900000 cpu_id=0"),
    (IDLE, "thermal_temperature: thermal_zone=cpu id=0 temp_prev=1 temp=45000"),
    (IDLE, switch(IDLE, "R", APP)),
    *((SERVER, marker(text)) for text in [
        "S|200|launchingActivity#1|0", "B|200|MetricsLogger:launchObserverNotifyIntentStarted", "E",
        "S|200|launching: a.b|0", "I|200|launchingActivity#2:completed-warm:a.c"]),
    *((APP, marker(text)) for text in ["B|100|bindApplication", "E", "B|100|activityStart", "E|100",
                                       "C|100|VSYNC-app|1", "B|100|Choreographer#doFrame 7", "S|100|load|5",
                                       "G|100|track|load|6", "I|100|tap", "N|100|track|tap"]),
    (APP, "binder_lock: tag=binder_ioctl"),
    (APP, "binder_locked: tag=binder_ioctl"),
    (APP, transaction(1, SERVER, code=3)),
    (APP, "binder_transaction_alloc_buf: transaction=1 data_size=64 offsets_size=0"),
    (APP, switch(APP, "D", SERVER)),
    (SERVER, received(1)),
    (SERVER, marker("B|200|monitor contention with owner main (100) at a.B.c() waiters=0")),
    (SERVER, marker("E")),
    (SERVER, transaction(2, APP, reply=True)),
    (SERVER, "sched_waking: comm=app pid=100 prio=120 target_cpu=000"),
    (SERVER, "sched_blocked_reason: pid=100 iowait=1 caller=io_schedule+0x4/0x8"),
    (SERVER, switch(SERVER, "S", APP)),
    (APP, received(2)),
    *((RENDER, marker(text)) for text in ["B|100|DrawFrames 7", "B|100|eglSwapBuffers", "E", "E"]),
    *((APP, marker(text)) for text in ["E", "F|100|load|5", "H|100|track|6", "C|100|VSYNC-app|0"]),
    (APP, "binder_return: cmd=0x7205 BR_DEAD_REPLY"),
]


def seeds(scratch: Path) -> Iterator[bytes]:
    lines = [line(2000 * number, thread, event, cpu=thread == RENDER).lstrip()
             for number, (thread, event) in enumerate(EVENTS)]
    yield from for_each_analysis(b"p" + "".join(lines).encode())
    short = "".join(["# tracer: nop\n", *lines[5:8], "CPU:0 [LOST 3 EVENTS]\n",
                     "##### CPU 1 buffer started ####\n",
                     line(90000, APP, marker("E"), tgid=False, flags="")]).encode()
    yield from (b"\1" + packing + short for packing in (b"p", b"g", b"z"))
    yield b"\1p" + gzip.compress(short, mtime=0) * 2
    yield b"\1p" + (b"TRACE:\n" + zlib.compress(short)).replace(b"\n", b"\r\n")
