"""Traces with every kind of packet that is read: whole, compressed, and with losses."""
from collections.abc import Iterator
from pathlib import Path

import zstandard

from fuzz.seeds import for_each_analysis
from support import perfetto as pf

MS = 10**6
NAMES = {100: "app", 200: "server"}
EVENTS = [
    (235, {1: 100, 2: "zygote", 3: 0x11}), (236, {1: 100, 3: "app"}), (114, {1: "app", 2: 100}),
    (11, {1: 300000, 2: 0}), (12, {1: 300000, 2: 900000, 3: 0}), (13, {1: 1, 2: 1}),
    (341, {2: 45000, 4: "cpu"}),
    *((3, {2: text}) for text in ["B|100|bindApplication", "E", "C|100|VSYNC-app|1", "S|100|launching: app|0",
                                  "B|100|Choreographer#doFrame 7", "I|100|tap"]),
    (53, {}), (54, {}), (50, {1: 1, 3: 200, 6: 3}), (323, {1: 64, 2: 1}), (51, {1: 1}),
    (50, {1: 2, 4: 100, 5: 1}),
    (4, {1: "app", 2: 100, 4: 2, 5: "server", 6: 200}), (20, {1: "app", 2: 100}),
    (17, {1: "app", 2: 100, 4: 1}),
    (18, {1: 100, 2: 1, 3: 1}), (4, {2: 200, 4: 1, 6: 100}), (51, {1: 2}), (486, {1: 0x7205}),
    (3, {2: "E"}), (3, {2: "F|100|launching: app|0"}),
    (80, {2: "a", 3: 1}), (331, {1: 4, 2: "a", 4: 1}), (333, {3: ord("E")}), (348, {4: "a", 5: ord("I")}),
    (313, {1: 1, 2: 4096, 3: 1, 4: 7}), (359, {1: 1, 2: 0, 3: 7, 4: 4096}), (238, {2: 200}), (240, {2: 200}),
]


def session() -> bytes:
    return b"".join([
        pf.clock_snapshot({pf.BOOTTIME: MS, pf.MONOTONIC: 5, pf.MONOTONIC_RAW: 9}), pf.sync_marker(),
        pf.config({1: "sched/*", 2: "freq", 3: "app"}, {2: "binder_driver"}),
        pf.service({45: {1: {1: "Linux", 3: "5.10.1", 4: "aarch64"}, 2: "google/phone", 5: 33}}),
        pf.service({69: {2: 1}}, time=MS), pf.service({34: {1: 1, 2: {3: 1}}}),
        pf.service({35: {1: {3: 0}}})])


def kernel() -> bytes:
    events = [pf.ftrace_event((2 + 2 * place) * MS, 100, *event) for place, event in enumerate(EVENTS)]
    compact = pf.compact_sched([(3 * MS, 0, 200), (9 * MS, 1, 0)], [(5 * MS, 100, 8)], NAMES)
    return (pf.ftrace(0, events, flags=pf.STATE_CLEARED, interned={26: {1: 1, 2: "io_schedule"}}) +
            pf.ftrace(1, [], {**compact, 10: 0}))


def programs() -> bytes:
    symbols = {5: {1: 1, 2: "main"}, 17: {1: 1, 2: "libapp.so"}, 16: {1: 1, 2: b"id"},
               19: {1: 1, 2: 1, 4: 4096, 7: 1},
               6: {1: 1, 2: 1, 3: 1, 4: 16}, 7: {1: 1, 2: [1, 1]}}
    return b"".join([
        pf.packet({2: {1: {1: 100, 2: 1, 3: "app", 5: 10001}, 2: {1: 101, 2: "worker", 3: 100}}},
                  time=2 * MS),
        pf.packet({47: {1: {1: "com.app", 2: 10001, 3: 1}}}),
        pf.packet({9: {1: {1: 100, 3: 4, 4: 2}}}, time=3 * MS),
        pf.packet({7: {1: {1: 1, 2: 5}, 11: [300000]}}, time=3 * MS),
        pf.clock_snapshot({pf.BOOTTIME: MS, 64: {2: 1000, 3: 1, 4: 1000}}, sequence=3, flags=pf.STATE_CLEARED,
                          defaults={58: 64, 11: {11: 1}}, interned={2: {1: 1, 2: "work"}}),
        pf.packet({60: {1: 1, 4: {1: 100, 2: 101, 5: "worker"}}}, sequence=3),
        pf.packet({60: {1: 2, 3: {1: 100, 6: "app"}}}, sequence=3),
        pf.packet({60: {1: 3, 2: "queue", 5: 2, 8: {}}}, sequence=3),
        *(pf.packet({11: event}, time=900, sequence=3, flags=pf.NEEDS_STATE) for event in [
            {9: 1, 10: 1}, {9: 3, 23: "tap"}, {9: 2}, {9: 1, 11: 2, 23: "load"}, {9: 2, 11: 2},
            {9: 4, 11: 3, 30: 5}]),
        pf.packet({}, sequence=4, flags=pf.STATE_CLEARED, interned=symbols,
                  defaults={12: {1: {2: 100, 4: 1}}}),
        *(pf.packet({66: {1: 0, 2: 100, 3: 100, 5: 2, 6: ms * MS, **sample}}, time=ms * MS, sequence=4)
          for ms, sample in [(4, {4: 1}), (5, {4: 1, 16: 2}), (6, {17: 3}), (7, {18: 1})]),
        *(pf.packet({37: {5: {1: 100, 9: 9, 11: "libc.malloc", 2: {1: 1, 2: size, 3: 8, 5: 2, 6: 1}}, 6: more,
                          7: index,
                          1: {1: 2, 2: "old"}}}, time=8 * MS, sequence=4)
          for index, (size, more) in enumerate([(64, 1), (64, 0), (96, 0)])),
        *(pf.packet({76: event}, time=ms * MS, sequence=5) for ms, event in [
            (20, {3: {1: 1, 2: 7, 3: 8, 4: 100, 5: "layer"}}), (21, {1: {1: 2, 2: 8, 3: 300}}),
            (22, {4: {1: 3, 2: 7, 3: 8, 4: 100, 5: "layer", 6: 2, 9: 64}}),
            (23, {2: {1: 4, 2: 8, 3: 300, 4: 1}}),
            *((40 + cookie, {5: {1: cookie}}) for cookie in range(1, 5))])])


def losses() -> bytes:
    end = [pf.marker(90 * MS, 100, "E")]
    return b"".join([pf.ftrace(0, end, {3: 1, 5: 2, 6: 1, 7: 9, 8: {2: 4}}), b"\0\1",
                     pf.ftrace(1, end, {10: 80 * MS}),
                     pf.ftrace(0, end, {5: 4}, sequence=6), pf.ftrace(0, end, dropped=1), pf.packet({56: {}}),
                     pf.service({35: {1: {3: 1, 18: 1}, 14: 2, 15: 2}})])


def seeds(scratch: Path) -> Iterator[bytes]:
    yield from for_each_analysis(b"\6" + session() + kernel() + programs())
    for trace in (session() + kernel() + losses(), kernel(), programs(), pf.compressed(kernel()),
                  pf.packet({133: zstandard.compress(programs())}),
                  (session() + pf.compressed(kernel()))[:-40]):
        yield b"\1\0" + trace
