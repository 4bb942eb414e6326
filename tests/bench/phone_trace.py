"""A made-up Perfetto trace of a phone on which an app scrolls, of any size.

It has the usual events of a scroll on eight CPUs. Writing each one in Python would take minutes, so a few
blocks of 16 frames are written once and then repeated. A block's number is the last three bytes of every
varint that holds a time or an id, so replacing those bytes moves the block.
"""
import itertools
import random
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from support.perfetto import (BOOTTIME, MONOTONIC, clock_snapshot, ftrace, ftrace_event, marker, packed,
                              packet, varint)

CPUS = 8
FRAME_NS = 1 << 24
FRAMES_IN_BLOCK = 16
FRAMES_IN_BUNDLE = 4
DIFFERENT_BLOCKS = 6
TIME_BITS, ID_BITS = 28, 14
FIRST_BLOCK = 1 << 14
# Odd, while times are even, so that no difference of two times is taken for it.
TEMPLATE_BLOCK = 57_111
RUNNING, SLEEPING, UNINTERRUPTIBLE = 0, 1, 2
LEFT_IDLE = 0xffffffff
ON_TIME, LATE = 1, 2
NO_JANK, APP_MISSED = 1, 64


class Thread(NamedTuple):
    pid: int
    tid: int
    name: str


PROCESSES = {600: "/system/bin/surfaceflinger", 1500: "system_server", 9000: "com.example.scrolling",
             **{2000 + 100 * number: f"com.android.service{number}" for number in range(40)}}
IDLE = Thread(0, 0, "swapper")
MAIN, RENDERER = Thread(9000, 9000, "ample.scrolling"), Thread(9000, 9020, "RenderThread")
SERVERS = [Thread(pid, pid + 1 + number, f"binder:{pid}_{number}")
           for pid in (600, 1500) for number in range(4)]
WORKERS = [Thread(pid, pid + number, f"worker-{number}") for pid in PROCESSES for number in range(10, 18)]
SLICES = [f"{owner}{number}::{verb}" for owner in ("Layer", "RecyclerView", "HwcDisplay", "InputChannel")
          for verb in ("prepare", "onMeasure", "flush commands", "dequeueBuffer", "commit")
          for number in range(150)]


class Cpu:
    """What one CPU does, in the order of time."""

    def __init__(self, number: int, chance: random.Random, counts: Counter[str]) -> None:
        self.number, self.chance, self.counts = number, chance, counts
        self.now, self.thread = 0, IDLE
        self.events: list[dict] = []
        self.switches: list[tuple[int, int, Thread]] = []
        self.wakes: list[tuple[int, Thread]] = []

    def spend(self, microseconds: float) -> None:
        self.now += 2 * int(self.chance.uniform(250, 750) * microseconds)

    def add(self, number: int, fields: dict) -> None:
        self.spend(1)
        self.events.append(ftrace_event(self.now, self.thread.tid, number, fields))

    def mark(self, phase: str, text: str = "") -> None:
        self.spend(2)
        self.counts["slices"] += phase == "B"
        self.events.append(marker(self.now, self.thread.tid, f"{phase}|{self.thread.pid}|{text}".rstrip("|")))

    def switch(self, following: Thread, state: int) -> None:
        self.spend(8)
        self.counts["switches"] += 1
        self.switches.append((self.now, state, following))
        self.thread = following

    def run(self, thread: Thread) -> None:
        was_idle = self.thread == IDLE
        if was_idle:
            self.add(13, {1: LEFT_IDLE, 2: self.number})
        self.spend(2)
        self.wakes.append((self.now, thread))
        self.switch(thread, RUNNING if was_idle else SLEEPING)

    def rest(self) -> None:
        self.switch(IDLE, UNINTERRUPTIBLE if self.chance.random() < 0.03 else SLEEPING)
        self.add(13, {1: self.chance.randrange(2), 2: self.number})

    def work(self, slices: int, microseconds: float) -> None:
        while slices:
            inner = self.chance.randrange(min(slices, 5))
            self.mark("B", SLICES[int(len(SLICES) * self.chance.random() ** 4)])
            self.spend(microseconds)
            self.work(inner, microseconds)
            self.mark("E")
            slices -= inner + 1

    def transact(self, to: Thread, is_reply: bool) -> None:
        self.counts["transactions"] += 1
        number = TEMPLATE_BLOCK << ID_BITS | self.counts["transactions"]
        self.add(50, {1: number, 2: 77, 3: to.pid, 4: to.tid * is_reply, 5: int(is_reply),
                      6: self.chance.randint(1, 9), 7: 0x10})
        self.add(323, {1: self.chance.randrange(400), 2: number, 3: 0})
        self.run(to)
        self.add(51, {1: number})

    def call(self) -> None:
        caller = self.thread
        self.counts["calls"] += 1
        self.transact(SERVERS[self.number], is_reply=False)
        self.work(2, 30)
        self.transact(caller, is_reply=True)

    def take_bundle(self) -> bytes:
        names: dict[str, int] = {}

        def times(rows: list) -> bytes:
            pairs = itertools.pairwise([0, *(row[0] for row in rows)])
            return packed(after - before for before, after in pairs)

        def name_places(rows: list) -> bytes:
            return packed(names.setdefault(row[-1].name, len(names)) for row in rows)

        switches, wakes = self.switches, self.wakes
        compact = {1: times(switches), 2: packed(row[1] for row in switches),
                   3: packed(row[2].tid for row in switches), 4: packed([120] * len(switches)),
                   6: name_places(switches), 7: times(wakes), 8: packed(row[1].tid for row in wakes),
                   9: packed([self.number] * len(wakes)), 10: packed([120] * len(wakes)),
                   11: name_places(wakes), 5: list(names)}
        events, self.events, self.switches, self.wakes = self.events, [], [], []
        return ftrace(self.number, events, {4: compact})


def _vsync_id(block: int, frame: int) -> int:
    return block << ID_BITS | frame


def _draw(cpu: Cpu, frame: int) -> bytes:
    """One frame of the app, and its packets of the frame timeline."""
    start_ns, vsync, late = cpu.now, _vsync_id(TEMPLATE_BLOCK, frame), cpu.chance.random() < 0.05
    cpu.counts["frames"] += 1
    for thread, name in ((MAIN, "Choreographer#doFrame"), (RENDERER, "DrawFrames")):
        cpu.run(thread)
        cpu.mark("B", f"{name} {vsync}")
        cpu.work(20, 250 if late else 90)
        cpu.call()
        cpu.mark("E")
    cpu.rest()
    display = {2: vsync + FRAMES_IN_BLOCK, 3: 600}
    surface = {2: vsync, 3: display[2], 4: MAIN.pid, 5: "TX - com.example.scrolling/.MainActivity#0"}
    verdict = {6: LATE if late else ON_TIME, 7: int(not late), 9: APP_MISSED if late else NO_JANK,
               10: 1, 11: 1}
    due_ns = start_ns + FRAME_NS // 2
    spans = {1: (display, due_ns, due_ns + FRAME_NS // 4),
             2: ({**display, 4: ON_TIME, 5: 1, 7: NO_JANK, 8: 1}, due_ns, due_ns + FRAME_NS // 4),
             3: (surface, start_ns, due_ns), 4: ({**surface, **verdict}, start_ns, cpu.now)}
    packets = b""
    for kind, (fields, from_ns, to_ns) in spans.items():
        cookie = {1: vsync + kind * FRAMES_IN_BLOCK}
        packets += packet({76: {kind: {**cookie, **fields}}}, time=from_ns, sequence=3)
        packets += packet({76: {5: cookie}}, time=to_ns, sequence=3)
    return packets


def _do_background_work(cpu: Cpu, workers: list[Thread], until_ns: int) -> None:
    chance = cpu.chance
    while cpu.now < until_ns:
        cpu.run(chance.choice(workers))
        cpu.spend(60)
        cpu.work(chance.choice((0, 0, 0, 1, 3)), 25)
        if chance.random() < 0.1:
            cpu.call()
        if chance.random() < 0.1:
            cpu.mark("C", f"BufferTX - {cpu.thread.pid}|{chance.randrange(3)}")
        if chance.random() < 0.05:
            cpu.add(11, {1: 300_000 * chance.randint(1, 8), 2: cpu.number})
        cpu.rest()
        cpu.spend(900)


def _make_block(chance: random.Random) -> tuple[bytes, Counter[str]]:
    counts: Counter[str] = Counter()
    cpus = [Cpu(number, chance, counts) for number in range(CPUS)]
    bundles, timeline = [b""] * CPUS, b""
    for frame in range(FRAMES_IN_BLOCK):
        start_ns = (TEMPLATE_BLOCK << TIME_BITS) + frame * FRAME_NS
        workers, drawing = chance.sample(WORKERS, len(WORKERS)), chance.choice(cpus[4:])
        for cpu in cpus:
            cpu.now = start_ns
            if cpu is drawing:
                timeline += _draw(cpu, frame)
            _do_background_work(cpu, workers[cpu.number::CPUS], start_ns + FRAME_NS - 1_000_000)
            if (frame + 1) % FRAMES_IN_BUNDLE == 0:
                bundles[cpu.number] += cpu.take_bundle()
    return b"".join(bundles) + timeline, counts


def write(path: Path, size: int) -> Counter[str]:
    """Returns how many slices, switches, calls and frames the trace has."""
    chance = random.Random(1)
    blocks = itertools.cycle([_make_block(chance) for _ in range(DIFFERENT_BLOCKS)])
    start_ns = FIRST_BLOCK << TIME_BITS
    tree = {1: [{1: pid, 2: 1, 3: name, 5: 10_000 + pid if "." in name else 1000}
                for pid, name in PROCESSES.items()],
            2: [{1: thread.tid, 2: thread.name, 3: thread.pid} for thread in (RENDERER, *SERVERS, *WORKERS)]}
    total: Counter[str] = Counter()
    with path.open("wb") as file:
        file.write(clock_snapshot({BOOTTIME: start_ns, MONOTONIC: start_ns}))
        file.write(packet({2: tree}, time=start_ns))
        for number, (block, counts) in enumerate(blocks, FIRST_BLOCK):
            if file.tell() >= size:
                break
            for frame in range(FRAMES_IN_BLOCK):
                old, new = (b" %d\n" % _vsync_id(each, frame) for each in (TEMPLATE_BLOCK, number))
                block = block.replace(old, new)
            file.write(block.replace(varint(TEMPLATE_BLOCK), varint(number)))
            total += counts
    return total
