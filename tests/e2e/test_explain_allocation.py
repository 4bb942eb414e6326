"""`explain` ties garbage collection and page faults to who allocated, on schedules with exact answers."""
import pytest

from support.protos import recording_pb2 as pb
from support.recordings import Frame, Stream
from support.schedules import Schedule, explain, kernel

MIB = 1 << 20
LOOP = ["main", Frame("android::Looper::pollOnce(int)", "/system/lib64/libutils.so")]
FAULT = [kernel("asm_exc_page_fault"), kernel("handle_mm_fault")]


class App(Schedule):
    """Its one slow message is from 3,000 to 3,100 ms."""

    def __init__(self, heap, *stack):
        super().__init__()
        events = [*self.stream.events, {"name": "allocated", "unit": "bytes", "period": 4096, "heap": heap}]
        self.heap_event = len(events) - 1
        if heap:
            self.stream = Stream(events=events, sources=" ".join(self.sources))
        self.main = self.thread("app", 100)
        self.run(self.main, 3000, 3100, stack=[*LOOP, *stack])
        self.turn(self.main, 3000, 3100)

    def allocate(self, ms, function, size, thread=None):
        self.steps.append((ms, lambda: self.stream.add([*LOOP, function], thread=thread
                                                       or self.main, weight=size,
                                                       event=self.heap_event)))

    def finding(self, tmp_path):
        [finding] = explain(self.write(tmp_path / "x.perfd"))["findings"]
        return finding


def collecting(heap):
    app = App(heap, "bind")
    app.slice(app.main, "Alloc concurrent copying GC", 3000, 3100)
    return app


def test_a_collection_names_who_allocated_in_the_dumps_that_cover_its_lead(tmp_path):
    app = collecting(pb.HEAP_EVENT_ALLOCATED_IN_JAVA)
    app.allocate(1500, "early", 900 * MIB)
    for ms in (2500, 3500):
        app.allocate(ms, "parse", 30 * MIB)
        app.allocate(ms, "format", 10 * MIB)
    app.allocate(2500, "elsewhere", 900 * MIB, app.thread("other", 200))
    app.allocate(4500, "late", 900 * MIB)
    finding = app.finding(tmp_path)
    assert (finding["allocator"], finding["allocator_bytes_per_second"]) == ("parse", 30 * MIB)
    assert finding["allocation"].endswith("75% of all [inferred]")


@pytest.mark.parametrize("heap", [pb.HEAP_EVENT_NONE, pb.HEAP_EVENT_ALLOCATED])
def test_a_collection_without_the_java_heap_says_what_would_tell(tmp_path, heap):
    app = collecting(heap)
    if heap:
        app.allocate(3050, "native", 90 * MIB)
    finding = app.finding(tmp_path)
    assert finding["allocator"] is None and "java-heap" in finding["allocation"]


@pytest.mark.parametrize("stack, allocator", [(FAULT, "reserve"), ([*FAULT, kernel("filemap_fault")], None),
                                              ([kernel("vfs_read")], None)])
def test_only_faults_on_new_memory_name_who_allocated(tmp_path, stack, allocator):
    app = App(pb.HEAP_EVENT_ALLOCATED, "fill", *stack)
    app.allocate(2500, "early", 900 * MIB)
    app.allocate(3500, "reserve", 80 * MIB)
    finding = app.finding(tmp_path)
    assert finding["allocator"] == allocator and bool(finding["allocation"]) == bool(allocator)


def test_heap_samples_do_not_name_a_message(tmp_path):
    app = App(pb.HEAP_EVENT_ALLOCATED, "compute")
    for step in range(300):
        app.allocate(3001 + step / 4, "churn", MIB)
    result = explain(app.write(tmp_path / "x.perfd"))
    assert result["spans"][0]["name"] == "compute" and result["findings"][0]["function"] == "compute"
