"""What the verdict says of cut stacks: the true cause, and only a remedy that can help."""
import struct

import pytest

from support import linux_perf, perf_data
from support.perfctl import report
from support.protos import perfd_pb2, recording_pb2 as pb
from support.recordings import Frame, Stream, Thread, closing, opening, write_chunks

FLAGS = ("--stack-size", "--call-graph fp", "--call-graph dwarf", "-funwind-tables", "omit-frame-pointer",
         "perf_event_max_stack", "--symbols", "PreserveFramePointer")
COMMAND_LINE = 11
LARGEST, FP = {"stack_bytes": 65528}, {"call_graph": perfd_pb2.CALL_GRAPH_FP}


def advice(path, *flags):
    sentence, = [line for line in report(path, *flags)["quality"]["problems"] if " cut " in line]
    return sentence, [flag for flag in FLAGS if flag in sentence]


@pytest.mark.parametrize("spec, end, frames, words, flags", [
    ({"stack_bytes": 8192}, pb.STACK_END_COPY_TOO_SMALL, "f " * 9, "copy", ["--stack-size"]),
    (LARGEST, pb.STACK_END_COPY_TOO_SMALL, "f " * 9, "copy", ["--call-graph fp"]),
    (LARGEST, pb.STACK_END_COPY_TOO_SMALL, "f " * 300, "copy", []),
    (LARGEST, pb.STACK_END_TOO_DEEP, "f " * 1024, "recursion", []),
    (FP, pb.STACK_END_TOO_DEEP, "f " * 127, "kernel's limit", ["perf_event_max_stack"]),
    (FP, pb.STACK_END_NO_RULE, "f", "keeps no frame pointer", ["--call-graph dwarf"]),
    (LARGEST, pb.STACK_END_NO_RULE, [Frame("f", "/lib/bare.so")], "(in bare.so)", ["-funwind-tables"]),
    (LARGEST, pb.STACK_END_NO_RULE, "in_assembly", "has them for other code", []),
    (LARGEST, pb.STACK_END_NO_RULE, [Frame("runtime.f", "/bin/go")], "Go program", ["--call-graph fp"]),
    (LARGEST, pb.STACK_END_NO_RULE, [Frame("f", "[jit]", kind=pb.LIBRARY_KIND_JIT)], "generated code", []),
], ids=["a small copy", "the largest copy", "too deep for a chain", "perfd's limit", "the kernel's limit",
        "no frame pointer", "no tables", "some tables", "Go", "generated code"])
def test_only_a_remedy_that_can_help_is_given(tmp_path, spec, end, frames, words, flags):
    stream = Stream().add("_start start main work", 5).add(frames, 5, end=end)
    path = write_chunks(tmp_path / "cut.perfd", [opening(spec=spec), stream.flush(), closing()])
    sentence, given = advice(path)
    assert words in sentence and given == flags


@pytest.mark.parametrize("process, library, command, flags", [
    ("java", "/bin/app", "java App", ["PreserveFramePointer"]),
    ("launcher", "/lib/libjvm.so", "launcher", ["PreserveFramePointer"]),
    ("java", "/lib/libjvm.so", "java -XX:+PreserveFramePointer App", []),
    ("node", "/bin/app", "node app.js", []),
])
def test_a_jvm_is_told_to_keep_frame_pointers(tmp_path, process, library, command, flags):
    thread = Thread(process_name=process)
    stream = Stream().add([Frame("collect", library)], 5, thread=thread)
    stream.add([Frame("f", "[jit]", kind=pb.LIBRARY_KIND_JIT)], 5, thread=thread, end=pb.STACK_END_NO_RULE)
    chunks = [opening(spec={"command": command}), stream.flush(), closing()]
    assert advice(write_chunks(tmp_path / "cut.perfd", chunks))[1] == flags


@pytest.mark.parametrize("size, flags", [(8192, ["--call-graph dwarf"]), (65528, [])])
def test_another_tools_file_gets_that_tools_remedy(tmp_path, build, size, flags):
    path = linux_perf.record(tmp_path / "perf.data", f"-e cpu-clock:u -F 500 --call-graph dwarf,{size}",
                             build("deep.c"), "0.1", "500", "200")
    assert advice(path)[1] == flags


def simpleperf_file(path, chains):
    """Stacks that simpleperf unwound in files that are not here, without any names."""
    def chain_sample(time, chain):
        return perf_data.record(perf_data.SAMPLE, struct.pack(f"<QIIQQ{len(chain)}Q", chain[0], 1, 1, time,
                                                              len(chain), *chain))

    command = struct.pack("<QI", COMMAND_LINE, 2) + b"".join(struct.pack("<I16s", 16, word)
                                                             for word in (b"simpleperf", b"-g"))
    path.write_bytes(b"".join([
        perf_data.STREAM_HEADER, perf_data.record(perf_data.FEATURE, command + bytes(4)),
        perf_data.record(perf_data.ATTRIBUTES, struct.pack("<IIQQQ", 1, 64, 0, 1000, 39).ljust(64, b"\0")),
        perf_data.record(perf_data.MMAP, perf_data.mapping(1, 0x10000, 0x10000, b"/system/bin/linker64")),
        perf_data.record(perf_data.MMAP, perf_data.mapping(1, 0x50000, 0x10000, b"/system/bin/toybox")),
        *(chain_sample(time, chain) for time, chain in enumerate(chains, 1))]))
    return path


def test_stacks_from_the_start_of_bionics_linker_are_whole_and_later_ones_in_it_are_not(tmp_path):
    at_start, in_linker, in_program = [0x13000, 0x10004], [0x13000, 0x12000], [0x13000, 0x51000]
    path = simpleperf_file(tmp_path / "perf.data", [[0x10000], at_start, at_start, in_linker, in_program])
    ends = report(path)["stacks"]["stack_ends"]
    assert (ends["whole"], ends["simpleperf"]) == (3, 2)
    assert advice(path)[1] == ["--symbols"]
