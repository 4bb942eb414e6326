"""Files with very many of one thing, in the order that is hardest to read. Each function takes the count."""
import random
import struct
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from support import perf_data as pd
from support.protos import recording_pb2 as pb
from support.recordings import (CPU_CLOCK, FILE_HEADER, Chunk, Frame, Stream, Thread, closing, opening,
                                write_recording)
from support.traces import HEADER, IDLE, line, marker, received, switch, transaction

APP, SERVER = Thread(), Thread("binder", 200, 201)
OFF_CPU = {"name": "off-cpu", "unit": "ns", "off_cpu": True, "position": 1}
PAGE = 4096

SHAPES: dict[str, Callable[[int], bytes]] = {}
# Inputs of several files. Each fills a folder, and gives a recording or a folder of them, then flags.
SETS: dict[str, Callable[[Path, int], list[Path | str]]] = {}


def shape(pack: Callable[[Iterable], bytes]) -> Callable:
    def register(parts: Callable[[int], Iterable]) -> None:
        SHAPES[parts.__name__] = lambda count: pack(parts(count))
    return register


def file_set(write: Callable[[Path, int], list[Path | str]]) -> None:
    SETS[write.__name__] = write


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


@shape(as_recording)
def callers_of_one_function(count: int) -> Iterator[Chunk]:
    stream = Stream()
    for number in shuffled(count):
        stream.add(["main", f"_Z4workILi{number}EEvv", "malloc"])
    yield stream.flush()


@shape(as_recording)
def names_of_one_thread(count: int) -> Iterator[Chunk]:
    stream = Stream(1, sources="stacks looper")
    for number in shuffled(count):
        thread = APP._replace(name=f"job {number}")
        stream.thread(thread).row("poll_exit", 100).add("main work", 1, thread).row("poll_enter", 100)
    yield stream.flush()


@shape(as_recording)
def one_long_turn_of_many_calls(count: int) -> Iterator[Chunk]:
    stream = Stream(1, (CPU_CLOCK, OFF_CPU), "stacks offcpu looper binder").thread(APP).thread(SERVER)
    stream.row("poll_exit", 100)
    for number in shuffled(count):
        stream.add(["main", f"call{number}"]).row("binder_send", 100, 2 * number, 200, 0, 0, 0, number)
        stream.row("switch_out", 100, 1).row("binder_receive", 201, 2 * number)
        stream.add(["main", f"call{number}", "ioctl"], event=1)
        stream.row("binder_send", 201, 2 * number + 1, 100, 100, 1).row("switch_in", 100)
        stream.row("binder_receive", 100, 2 * number + 1)
    yield stream.row("poll_enter", 100).flush()


@shape(as_text)
def slices_that_never_end(count: int) -> Iterator[tuple[Thread, str]]:
    for number in shuffled(count):
        yield from ((APP, marker(text)) for text in (f"B|100|leak {number}", "S|100|load|1",
                                                     "B|100|Choreographer#doFrame", "E"))


@shape(as_text)
def async_slices_that_overlap(count: int) -> Iterator[tuple[Thread, str]]:
    yield from ((APP, marker(f"S|100|load|{number}")) for number in range(1, count + 1))
    yield from ((APP, marker(f"F|100|load|{number}")) for number in shuffled(count))


@shape(as_text)
def one_way_calls_in_a_queue(count: int) -> Iterator[tuple[Thread, str]]:
    yield from ((APP, transaction(number, SERVER, flags=1)) for number in range(1, count + 1))
    yield from ((SERVER, received(number)) for number in range(1, count + 1))


@shape(as_text)
def frames_behind_one_busy_thread(count: int) -> Iterator[tuple[Thread, str]]:
    for _ in range(count):
        yield from ((APP, marker("B|100|Choreographer#doFrame")), (APP, switch(APP, "S", SERVER)),
                    (SERVER, marker("B|200|work")), (SERVER, marker("E")),
                    (SERVER, "sched_waking: comm=app pid=100 prio=120"), (SERVER, switch(SERVER, "R", APP)),
                    (APP, marker("E")))


def renamed_class(folder: Path, methods: int) -> Path:
    lines = (f"    1:2:void method{number}():3:4 -> m{number}\n" for number in shuffled(methods))
    path = folder / "mapping.txt"
    path.write_text("com.example.Generated -> a.b:\n" + "".join(lines))
    return path


def renamed_methods(count: int) -> Stream:
    stream = Stream()
    for number in shuffled(count):
        stream.add(["main", Frame(f"a.b.m{number}", "/base.vdex", kind=pb.LIBRARY_KIND_DEX)])
    return stream


@file_set
def methods_of_one_renamed_class(folder: Path, count: int) -> list[Path | str]:
    return [write_recording(folder / "app.perfd", renamed_methods(count)), "--proguard",
            renamed_class(folder, count)]


@file_set
def runs_that_share_a_mapping(folder: Path, count: int) -> list[Path | str]:
    for number in range(count // 40):
        write_recording(folder / f"{number}.perfd", renamed_methods(3))
    return [folder, "--proguard", renamed_class(folder, count)]


@file_set
def libraries_and_a_tree_of_others(folder: Path, count: int) -> list[Path | str]:
    stream, tree = Stream(), folder / "out"
    tree.mkdir()
    for number in shuffled(count):
        (tree / f"libother{number}.so").touch()
    for number in shuffled(count // 10):
        stream.add(["main", Frame("", f"/system/lib{number}.so")])
        stream.payload.libraries[-1].build_id = random.Random(number).randbytes(20)
    return [write_recording(folder / "app.perfd", stream), "--symbols", tree]
