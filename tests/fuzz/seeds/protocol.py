"""Every request, after a greeting."""
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fuzz.seeds import pieces
from support.protos import perfd_pb2

STORED = {"id": "0" * 16}
SPEC = {"process": "absent", "sources": ["stacks", "looper"], "events": ["cpu-clock:u", "r11"],
        "frequency": 99,
        "duration_ns": 10**9, "stack_bytes": 4096, "labels": {"build": "7"}}
SPECS = [SPEC, {"pids": [5000000], "command": "a",
                "counting": {"groups": [{"events": ["L1-dcache-load-misses", "sched:sched_switch"]}]}},
         {"app": "a.b", "launch": True, "activity": "a.b/.Main", "atrace": ["gfx"]},
         {"system_wide": True, "sources": ["markers", "cpufreq"], "atrace": ["gfx"]},
         {"process": "absent", "ring_ns": 10**9, "trigger_gap_ns": 10**9, "trigger_on": [
             {"kind": perfd_pb2.TRIGGER_KIND_LOOPER, "threshold_ns": 10**8, "name": "main"}]}]
FILTER = {"labels": {"build": "7"}, "states": [perfd_pb2.STATE_FAILED], "app": "a.b", "since_unix_ns": 1,
          "until_unix_ns": 9, "limit": 2, "before": "1" * 16}
SCHEDULE = {"name": "nightly", "spec": SPEC, "every_ns": 10**12, "count": 3, "jitter_ns": 10**9}


def talk(*requests: dict[str, Any]) -> bytes:
    return pieces(*(b"r" + perfd_pb2.Request(id=number, **request).SerializeToString(deterministic=True)
                    for number, request in enumerate([{"hello": {"protocol_version": 1}}, *requests], 1)))


def seeds(scratch: Path) -> Iterator[bytes]:
    for verb in "stop", "wait", "show", "pull", "remove", "watch", "pin", "unpin", "collected", "trigger":
        yield talk({verb: STORED, "key": "k"})
    yield from (talk({"start": spec, "key": "key"}) for spec in SPECS)
    yield from (talk({"start": spec}) for spec in SPECS)
    yield talk({"list": {}}, {"list": FILTER}, {"status": {}}, {"mark": {"text": "here"}})
    yield talk({"set_quota": {"max_bytes": 10**7, "max_count": 2, "max_age_ns": 10**12}})
    yield talk({"add_schedule": {"schedule": SCHEDULE}}, {"list_schedules": {}},
               {"remove_schedule": {"name": "nightly"}})
    yield talk({"watch": {}},
               {"add_schedule": {"schedule": {"name": "now", "spec": SPEC, "every_ns": 10**12}}},
               {"add_schedule": {"schedule": {"name": "boot", "spec": SPEC, "on_boot": True}}})
    yield pieces(talk(), b"!\0\0\0\2\x08", b"!\x01\0\1\0\1")
