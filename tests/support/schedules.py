"""Recordings of made-up schedules, told thread by thread. Times are in ms from the recording's start."""
import json
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

from support.perfctl import perfctl
from support.protos import recording_pb2
from support.recordings import CPU_CLOCK, MS, START_NS, Frame, Stream, Thread, write_recording

OFF_CPU = {"name": "off-cpu", "unit": "ns", "position": 1, "off_cpu": True}
RUNNABLE, SLEEPING, UNINTERRUPTIBLE = range(3)
DEAD = recording_pb2.THREAD_STATE_DEAD
ALL_SOURCES = "stacks offcpu looper binder cpufreq markers scheduler"
LIBC = "/apex/com.android.runtime/lib64/bionic/libc.so"

Stack = str | Sequence[Frame | str]


def libc(name: str) -> Frame:
    return Frame(name, LIBC)


def kernel(name: str) -> Frame:
    return Frame(name, "[kernel]", kind=recording_pb2.LIBRARY_KIND_KERNEL)


class Schedule:
    """What the sources that are not named would have recorded is left out."""

    def __init__(self, sources: str = ALL_SOURCES) -> None:
        self.sources = sources.split()
        events = [event for source, event in (("stacks", CPU_CLOCK), ("offcpu", OFF_CPU))
                  if source in sources]
        self.stream = Stream(events=events, sources=sources)
        self.steps: list[tuple[float, Callable[[], object]]] = []
        self.transactions = 0

    def row(self, source: str, ms: float, kind: str, tid: int, *fields: int | str | bytes,
            cpu: int | None = 0) -> None:
        if not source or source in self.sources:
            self.steps.append((ms, lambda: self.stream.row(kind, tid, *fields, cpu=cpu)))

    def thread(self, name: str, pid: int, tid: int = 0, process: str = "", target: bool = True,
               born: float | None = None) -> Thread:
        thread = Thread(name, pid, tid or pid, process or name)
        scope = recording_pb2.TARGET_SCOPE_THREAD if target else recording_pb2.TARGET_SCOPE_NONE
        born_ns = 0 if born is None else START_NS + round(born * MS)
        self.steps.append((born or 0, lambda: self.stream.thread(thread, scope, born_ns)))
        return thread

    def run(self, thread: Thread, start: float, end: float, cpu: int = 0, then: int = SLEEPING,
            stack: Stack = "") -> None:
        """A CPU is idle between runs. With a stack, there is a sample at the end of each whole ms."""
        self.row("scheduler", start, "switch", 0, thread.tid, RUNNABLE, 120, cpu=cpu)
        self.row("scheduler", end, "switch", thread.tid, 0, then, 120, cpu=cpu)
        self.sample(thread, start, end, stack)

    def sample(self, thread: Thread, start: float, end: float, stack: Stack) -> None:
        for ms in range(int(start) + 1, int(end) + 1) if stack and "stacks" in self.sources else ():
            self.steps.append((ms, lambda: self.stream.add(stack, thread=thread)))

    def wait(self, thread: Thread, start: float, end: float, stack: Stack = "", waker: Thread | None = None,
             cpu: int = 0) -> None:
        """The end of a sleep, which an interrupt brings unless a thread does; and the stack that slept."""
        self.row("scheduler", end, "wake", waker.tid if waker else 0, thread.tid, int(not waker), cpu=cpu)
        if stack and "offcpu" in self.sources:
            self.steps.append((start, lambda: self.stream.add(
                stack, thread=thread, weight=round((end - start) * MS), event=len(self.stream.events) - 1)))

    def turn(self, thread: Thread, start: float, end: float | None) -> None:
        self.row("looper", start, "poll_exit", thread.tid)
        if end is not None:
            self.row("looper", end, "poll_enter", thread.tid)

    def slice(self, thread: Thread, name: str | bytes, start: float, end: float) -> None:
        self.row("markers", start, "slice_begin", thread.tid, thread.pid, name)
        self.row("markers", end, "slice_end", thread.tid)

    def call(self, caller: Thread, server: Thread, start: float, end: float,
             taken: float | None = None) -> None:
        self.transactions += 2
        request, reply = self.transactions, self.transactions + 1
        self.row("binder", start, "binder_send", caller.tid, request, server.pid, 0, 0, 0, 7)
        self.row("binder", start if taken is None else taken, "binder_receive", server.tid, request)
        self.row("binder", end, "binder_send", server.tid, reply, caller.pid, caller.tid, 1, 0, 0)
        self.row("binder", end, "binder_receive", caller.tid, reply)

    def vsync(self, start: float, end: float, period: float) -> None:
        for tick in range(int((end - start) / period)):
            self.row("markers", start + tick * period, "counter", 9, 9, tick % 2, "VSYNC-app")

    def gap(self, start: float, end: float, sources: str) -> None:
        self.steps.append((start, lambda: self.stream.gap(end - start, sources)))

    def write(self, path: Path, end: float = 0) -> Path:
        for ms, step in sorted(self.steps, key=lambda step: step[0]):
            self.stream.at(ms)
            step()
            end = max(end, ms)
        return write_recording(path, self.stream.at(end + 1))


def explain(path: Path, *flags: str) -> dict[str, Any]:
    """`explain --json`, with every split checked to add up."""
    result = json.loads(perfctl("explain", path, "--json", *flags).stdout)
    for whole in (*result["spans"], *result["findings"]):
        assert sum(part["ns"] for part in whole["parts"]) == whole.get("wall_ns", whole.get("ns"))
        for part in every_part(whole):
            assert part["ns"] > 0
            assert "parts" not in part or sum(inner["ns"] for inner in part["parts"]) == part["ns"]
    return result


def faults(result: dict[str, Any]) -> list[dict[str, Any]]:
    """The findings, but for those that only say where the time went."""
    return [finding for finding in result["findings"] if finding["kind"] != "time"]


def every_part(whole: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for part in whole.get("parts", ()):
        yield part
        yield from every_part(part)


def chain(whole: dict[str, Any]) -> list[dict[str, Any]]:
    """The largest part, the largest under that, and so on."""
    return [whole["parts"][0], *chain(whole["parts"][0])] if whole.get("parts") else []
