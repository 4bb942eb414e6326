"""Files with very many of one thing, in the order that is hardest to read. Each function takes the count."""
import random
import struct
from collections.abc import Callable, Iterable, Iterator

from support import perf_data as pd
from support.protos import recording_pb2 as pb
from support.recordings import CPU_CLOCK, FILE_HEADER, Chunk, Frame, Stream, Thread, closing, opening
from support.traces import HEADER, IDLE, line, marker, received, switch, transaction

APP, SERVER = Thread(), Thread("binder", 200, 201)
OFF_CPU = {"name": "off-cpu", "unit": "ns", "off_cpu": True, "position": 1}
PAGE = 4096

SHAPES: dict[str, Callable[[int], bytes]] = {}


def shape(pack: Callable[[Iterable], bytes]) -> Callable:
    def register(parts: Callable[[int], Iterable]) -> None:
        SHAPES[parts.__name__] = lambda count: pack(parts(count))
    return register


def shuffled(count: int) -> list[int]:
    return random.Random(count).sample(range(1, count + 1), count)


def task(number: int, pid: int = 0) -> Thread:
    return Thread(f"t{number}", pid or 1000 + number, 1000 + number, f"p{pid or number}")


def as_perf_data(records: Iterable[bytes]) -> bytes:
    return pd.STREAM_HEADER + pd.plain_event() + b"".join(records)


def as_text(events: Iterable[tuple[Thread, str] | str]) -> bytes:
    """An event each 10 ms."""
    return (HEADER + "".join(event if isinstance(event, str) else line(10000 * number, *event)
                             for number, event in enumerate(events))).encode()


def as_recording(chunks: Iterable[Chunk]) -> bytes:
    return FILE_HEADER + b"".join(chunk.encode() for chunk in [opening(), *chunks, closing()])


@shape(as_perf_data)
def mappings_in_random_order(count: int) -> Iterator[bytes]:
    for page in shuffled(count):
        yield pd.record(pd.MMAP, pd.mapping(1, page * PAGE, PAGE, b"/absent/%d" % (page % 2)))
    yield from (pd.plain_sample(1, page * PAGE) for page in range(1, count + 1))


@shape(as_perf_data)
def forks_that_each_map(count: int) -> Iterator[bytes]:
    yield from (pd.record(pd.MMAP,
                          pd.mapping(1, page * PAGE, PAGE, b"/absent/0")) for page in shuffled(count))
    yield pd.plain_sample(1, PAGE)
    for child in range(2, count + 1):
        yield pd.record(pd.FORK, struct.pack("<4IQ", child, 1, child, 1, 1))
        yield pd.record(pd.MMAP, pd.mapping(child, PAGE, PAGE, b"/absent/1")) + pd.plain_sample(child,
                                                                                                2 * PAGE)


@shape(as_perf_data)
def missing_files(count: int) -> Iterator[bytes]:
    for page in shuffled(count):
        yield pd.record(pd.MMAP, pd.mapping(1, page * PAGE, PAGE, b"/absent/%d/a.so" % page))
        yield pd.plain_sample(1, page * PAGE)


@shape(as_text)
def processes_that_draw(count: int) -> Iterator[tuple[Thread, str]]:
    for number in shuffled(count):
        for name in "bindApplication", "activityStart", "Choreographer#doFrame":
            yield task(number), marker(f"B|{1000 + number}|{name}")
            yield IDLE, "other: event"
            yield task(number), marker("E")


@shape(as_text)
def threads_that_swap_buffers(count: int) -> Iterator[tuple[Thread, str]]:
    for number in shuffled(count):
        yield from ((task(number, 100), marker(text)) for text in ("B|100|eglSwapBuffers", "E") * 2)


@shape(as_text)
def slow_frames_of_distinct_slices(count: int) -> Iterator[tuple[Thread, str]]:
    for number in shuffled(count):
        name = str(number).translate(str.maketrans("0123456789", "abcdefghij"))
        yield from ((APP, marker(text)) for text in ("B|100|Choreographer#doFrame", f"B|100|{name}", "E",
                                                     "E"))
        yield from ((task(1, 100)._replace(name="RenderThread"), marker(text)) for text in ("B|100|DrawFrame",
                                                                                            "E"))


@shape(as_text)
def one_frame_with_many_wakers(count: int) -> Iterator[tuple[Thread, str]]:
    yield APP, marker("B|100|Choreographer#doFrame")
    for number in shuffled(count):
        yield APP, switch(APP, "S", task(number))
        yield task(number), "sched_waking: comm=app pid=100 prio=120"
        yield task(number), switch(task(number), "S", APP)
    yield APP, marker("E")


@shape(as_text)
def counters_and_open_async_slices(count: int) -> Iterator[tuple[Thread, str]]:
    for number in shuffled(count):
        yield from ((APP, marker(text)) for text in (f"C|100|c{number}|1", f"S|100|load|{number}",
                                                     f"G|100|t{number}|load|1", f"N|100|t{number}|tap"))


@shape(as_text)
def calls_of_distinct_methods(count: int) -> Iterator[tuple[Thread, str]]:
    for number in shuffled(count):
        yield task(number), transaction(2 * number, SERVER, code=number)
        yield SERVER, received(2 * number)
        yield SERVER, transaction(2 * number + 1, task(number), reply=True)
        yield task(number), received(2 * number + 1)


@shape(as_text)
def calls_inside_each_other(count: int) -> Iterator[tuple[Thread, str]]:
    pairs = [(APP, SERVER) if number % 2 else (SERVER, APP) for number in range(count)]
    for number, (caller, server) in enumerate(pairs, 1):
        yield from ((caller, transaction(number, server)), (server, received(number)))
    for number, (caller, server) in enumerate(reversed(pairs), count + 1):
        yield from ((server, transaction(number, caller, reply=True)), (caller, received(number)))


@shape(as_text)
def gaps_among_threads(count: int) -> Iterator[tuple[Thread, str] | str]:
    for number in shuffled(count):
        yield from ((IDLE, switch(IDLE, "R", task(number))),
                    (task(number), marker("B|100|Choreographer#doFrame")),
                    (task(number), marker("E")), (IDLE, "other: event"), "CPU:0 [LOST 1 EVENTS]\n")


@shape(as_text)
def frequencies_and_zones(count: int) -> Iterator[tuple[Thread, str]]:
    for number in shuffled(count):
        yield IDLE, f"cpu_frequency: state={number} cpu_id=0"
        yield IDLE, f"cpu_frequency_limits: min=1 max={number} cpu_id=0"
        yield IDLE, f"thermal_temperature: thermal_zone=z{number} id=0 temp=40000"
        yield from ((IDLE, switch(IDLE, "R", task(number))), (task(number), switch(task(number), "S", IDLE)))


@shape(as_text)
def one_id_used_again(count: int) -> Iterator[tuple[Thread, str]]:
    for number in range(count):
        yield SERVER, f"task_newtask: pid=100 comm=t{number} clone_flags=11"
        yield from ((APP, marker("B|100|Choreographer#doFrame")), (APP, marker("E")),
                    (APP, switch(APP, "X", IDLE)))


@shape(as_recording)
def threads_with_turns_and_waits(count: int) -> Iterator[Chunk]:
    stream = Stream(1, (CPU_CLOCK, OFF_CPU), "stacks offcpu looper resources")
    for number in shuffled(count):
        thread = task(number, number % 2 * 100)
        stream.thread(thread).row("poll_exit", thread.tid).row("resource", thread.tid, number % 10, 1)
        stream.add(["main", f"run{number}"], thread=thread).add(["main", f"wait{number}"], 1, thread, event=1)
        stream.now_ns += 20_000_000
        stream.row("poll_enter", thread.tid)
    yield stream.flush()


@shape(as_recording)
def turns_of_distinct_functions(count: int) -> Iterator[Chunk]:
    stream = Stream(1, sources="stacks looper").thread(APP)
    for number in shuffled(count):
        stream.row("poll_exit", 100).add(["main", Frame(f"a.B.f{number}", f"/{number}.oat")])
        stream.now_ns += 20_000_000
        stream.row("poll_enter", 100).row("mark", 0, f"m{number}").lose(pb.LOSS_CAUSE_RING_FULL, 1)
    yield stream.flush()


@shape(as_recording)
def segments_with_notes(count: int) -> Iterator[Chunk]:
    stream = Stream()
    for number in range(count):
        stream.payload.notes.add(text=f"note {number}", problem=number % 2)
        yield stream.add([Frame("", f"/{number}.so", problem=f"problem {number}")]).flush()
        stream.new_segment()
