"""Which event a command takes by default, and one event on the PMUs of several kinds of core."""
import json
import struct

import pytest

from support import perf_data
from support.perfctl import perfctl, report
from support.recordings import CPU_CLOCK, Stream, write_recording

EVENT_NAMES = 12
FIELDS = 0x147  # address, thread, time, id and period
BY_FREQUENCY = 1 << 10


def write_stream(path, samples):
    """`samples` has a count for each event's name. All are of cycles, but a dummy."""
    records, names = [perf_data.STREAM_HEADER], struct.pack("<QII", EVENT_NAMES, len(samples), 64)
    for number, name in enumerate(samples, 1):
        kind, config = (1, 9) if name.startswith("dummy") else (0, number << 32)
        attributes = struct.pack("<IIQQQQQ16x", kind, 64, config, 1000, FIELDS, 0, BY_FREQUENCY)
        records.append(perf_data.record(perf_data.ATTRIBUTES, attributes + struct.pack("<Q", number)))
        names += attributes + struct.pack("<II64sQ", 1, 64, name.encode(), number)
    records.append(perf_data.record(perf_data.FEATURE, names))
    for number, count in enumerate(samples.values(), 1):
        bodies = (struct.pack("<QIIQQQ", 64, 1, 1, ms * 10**6, number, 500) for ms in range(1, count + 1))
        records += [perf_data.record(perf_data.SAMPLE, body) for body in bodies]
    path.write_bytes(b"".join(records))
    return path


def taken_by_each_command(path):
    exported = json.loads(perfctl("export", path, "--json").stdout)
    compared = json.loads(perfctl("diff", path, path, "--json").stdout)
    stacks = report(path)["stacks"]
    assert exported["event"] == compared["event"] == stacks["event"]
    assert (exported["samples"], compared["total"]["before"]) == (stacks["samples"], stacks["weight"])
    return stacks["event"], stacks["samples"]


@pytest.mark.parametrize("samples, expected", [
    ({"cpu_atom/cycles/": 0, "cpu_core/cycles/": 70, "dummy:HG": 0}, ("cycles", 70)),
    ({"cpu_atom/cycles/P": 30, "cpu_core/cycles/P": 70}, ("cycles:P", 100)),
    ({"cpu_atom/cycles:Pu/": 30, "cpu_core/cycles:Pu/": 70}, ("cycles:Pu", 100)),
    ({"armv8_cortex_a55/cycles/": 5, "armv8_cortex_a78/cycles/": 6, "armv8_cortex_x1/cycles/": 7},
     ("cycles", 18)),
    ({"cpu_atom/event=0x3c/": 30, "cpu_core/event=0x3c/": 70}, ("cpu_atom/event=0x3c/", 30)),
    ({"cpu/cycles/u": 30, "cpu/cycles/k": 70}, ("cpu/cycles/u", 30)),
    ({"dummy:u": 0, "cycles:k": 0, "cycles:u": 70}, ("cycles:u", 70)),
])
def test_every_command_takes_the_samples_of_all_kinds_of_core(tmp_path, samples, expected):
    assert taken_by_each_command(write_stream(tmp_path / "perf.data", samples)) == expected


def test_one_kind_of_core_can_be_chosen(tmp_path):
    path = write_stream(tmp_path / "perf.data", {"cpu_atom/cycles/": 30, "cpu_core/cycles/": 70})
    assert "-e cpu_core/cycles/" in str(report(path)["quality"]["notes"])
    assert report(path, "-e", "cpu_core/cycles/")["stacks"]["samples"] == 70


def test_an_event_without_samples_is_passed_over_in_perfds_own_recordings(tmp_path):
    stream = Stream(events=[{**CPU_CLOCK, "name": "task-clock"}, {**CPU_CLOCK, "position": 1}])
    path = write_recording(tmp_path / "a.perfd", stream.add("main", 40, event=1))
    assert taken_by_each_command(path) == ("cpu-clock", 40)
    assert report(path, "--time", "cpu")["stacks"]["samples"] == 40
    assert report(path, "-e", "task-clock")["stacks"]["samples"] == 0
