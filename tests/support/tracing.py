"""The trace rows of a recording, and the machine's top-level trace buffer."""
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from support.protos import recording_pb2
from support.recordings import read_chunks

# What perfd may change there.
SETTINGS = ["tracing_on", "trace_clock", "options/overwrite", "events/sched/sched_switch/enable",
            "events/sched/sched_waking/enable", "events/task/task_newtask/enable"]
# The kernel switches it on for any BPF program that prints, so it is no sign of a tracer.
BPF_PRINTK = "bpf_trace:bpf_trace_printk"


class Row(NamedTuple):
    kind: str
    time_ns: int
    cpu: int
    tid: int
    values: tuple[int, ...]
    texts: tuple[str, ...]
    stream: int
    segment: int


class Gap(NamedTuple):
    sources: set[str]
    cause: str
    events: int
    first_ns: int
    last_ns: int


def read_rows(path: Path, *kinds: str) -> list[Row]:
    """In the order of the file, with all six values and both texts. `kinds` are such as "slice_begin"."""
    names = {
        number: name.removeprefix("TRACE_KIND_").lower()
        for name, number in recording_pb2.TraceKind.items()
    }
    rows = []
    for chunk in read_chunks(path):
        trace, now = chunk.payload.trace, chunk.first_ns
        table = [text.decode(errors="replace") for text in trace.text_table]
        values, texts = iter(trace.values), iter(trace.texts)
        columns = zip(trace.time_delta, trace.kind, trace.cpu, trace.tid, trace.shape)
        for delta, kind, cpu, tid, shape in columns:
            now += delta
            own_values = list(islice(values, shape // 4))
            own_texts = [table[place] for place in islice(texts, shape % 4)]
            if not kinds or names[kind] in kinds:
                rows.append(Row(names[kind], now, cpu - 1, tid, (*own_values, *[0] * 6)[:6],
                                (*own_texts, "", "")[:2], chunk.stream, chunk.segment))
    return rows


def read_gaps(path: Path) -> list[Gap]:
    return [Gap({name.removeprefix("SOURCE_").lower() for name, bit in recording_pb2.Source.items()
                 if row.values[0] >> bit & 1},
                recording_pb2.GapCause.Name(row.values[3]).removeprefix("GAP_CAUSE_").lower(), row.values[2],
                row.time_ns, row.time_ns + row.values[1]) for row in read_rows(path, "gap")]


class TraceBuffer:
    """`folder` is where this process can reach tracefs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read(self, name: str) -> str:
        text = (self.folder / name).read_text().strip()
        return text.partition("[")[2].partition("]")[0] or text.rstrip(")").split()[-1]

    def write(self, name: str, value: str | int) -> None:
        (self.folder / name).write_text(str(value))

    def mark(self, text: str) -> None:
        with open(self.folder / "trace_marker", "wb", buffering=0) as marker:
            marker.write(text.encode())

    def events(self) -> set[str]:
        """Those that are switched on."""
        return set((self.folder / "set_event").read_text().split())

    def set_events(self, events: set[str]) -> None:
        for event in events ^ self.events():
            self.write(f"events/{event.replace(':', '/')}/enable", int(event in events))

    def settings(self) -> dict[str, str | int | set[str]]:
        # The kernel rounds a size up to whole pages the first time that it is written.
        return {
            "megabytes": int(self.read("buffer_size_kb")) >> 10,
            "events": self.events(),
            **{name: self.read(name)
               for name in SETTINGS}
        }

    def instances_of(self, tracer: int) -> list[str]:
        return sorted(path.name.split("-")[2] for path in self.folder.glob(f"instances/perfd-{tracer}-*"))

    def orphaned_instances(self) -> set[str]:
        """Those of perfd's whose tracer has gone."""
        return {path.name for path in self.folder.glob("instances/perfd-*-*")
                if not Path("/proc", path.name.split("-")[1]).exists()}
