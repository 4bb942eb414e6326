"""What `simpleperf report-sample --protobuf` writes, from the numbers in cmd_report_sample.proto."""
import struct

MS = 1_000_000
NO_SYMBOL = 2**64 - 1
Field = int | bytes


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def message(**fields: Field | list[bytes]) -> bytes:
    """A protobuf message, from fields that are named for their numbers, such as f1."""
    def field(number: int, value: Field) -> bytes:
        if isinstance(value, int):
            return varint(number * 8) + varint(value)
        return varint(number * 8 + 2) + varint(len(value)) + value
    return b"".join(field(int(name[1:]), value) for name, values in fields.items()
                    for value in (values if isinstance(values, list) else [values]))


def frame(file: int, symbol: int, execution: int = 0) -> bytes:
    return message(f1=0x1000 + 0x40 * (symbol % 64), f2=file, f3=symbol, f4=execution)


FILES = [message(f3=message(f1=0, f2=b"/system/lib64/libc.so",
                            f3=[b"__libc_init", b"__epoll_pwait", b"sleep"])),
         message(f3=message(f1=1, f2=b"/data/app/x/libgame.so", f3=b"not used", f4=b"_Z6updatei")),
         message(f3=message(f1=2, f2=b"/data/app/x/base.vdex", f3=b"a.Feed.bind"))]
ROOT, EPOLL, SLEEP, UPDATE, UNNAMED = frame(0, 0), frame(0, 1), frame(0, 2), frame(1, 0), frame(1, NO_SYMBOL)
INTERPRETED, JIT = frame(2, 0, 1), frame(2, 0, 2)
THREADS = [message(f4=message(f1=700, f2=700, f3=b"com.game")),
           message(f4=message(f1=701, f2=700, f3=b"worker"))]


def sample(ms: int, *chain: bytes, event: int = 0, tid: int = 700, error: int = 0) -> bytes:
    failure = {"f6": message(f3=error)} if error else {}
    return message(f1=message(f1=ms * MS, f2=tid, f3=list(chain), f4=MS, f5=event, **failure))


def switch(ms: int, on: bool, tid: int = 700) -> bytes:
    return message(f6=message(f1=int(on), f2=ms * MS, f3=tid))


def wait(from_ms: int, to_ms: int, *chain: bytes) -> list[bytes]:
    return [sample(from_ms, *chain, event=1), switch(from_ms, False), switch(to_ms, True)]


def proto_file(records: list[bytes], off_cpu: bool = False, lost: int = 0,
               app_type: bytes = b"profileable") -> bytes:
    facts = message(f5=message(f1=[b"cpu-clock", *[b"sched:sched_switch"] * off_cpu], f2=b"com.game",
                               f3=app_type, f6=int(off_cpu)))
    everything = [facts, *records, message(f2=message(f2=lost)), *FILES, *THREADS, b""]
    return b"SIMPLEPERF\1\0" + b"".join(struct.pack("<I", len(record)) + record for record in everything)


# A poll, a message that computes for 30 ms and sleeps for 50, and a poll.
GAME = [*wait(1, 10, EPOLL, ROOT), *(sample(ms, UPDATE, ROOT) for ms in range(10, 40)),
        *wait(40, 90, SLEEP, INTERPRETED, ROOT), *wait(91, 100, EPOLL, ROOT), sample(100, JIT, ROOT)]
