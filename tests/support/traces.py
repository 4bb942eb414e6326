"""Ftrace text as a phone prints it, for tests to build line by line."""
from pathlib import Path

from support.recordings import Thread

HEADER = "# tracer: nop\n#\n#           TASK-PID    TGID   CPU#  ||||    TIMESTAMP  FUNCTION\n"
IDLE = Thread("<idle>", 0, 0)


def line(us: int, thread: Thread, event: str, cpu: int = 0, tgid: bool = True, flags: str = "....") -> str:
    process = f"({thread.pid or '-----':>5}) " if tgid else ""
    seconds, rest = divmod(us, 10**6)
    task = f"{thread.name:>16}-{thread.tid:<5}"
    return f"{task} {process}[{cpu:03}] {flags} {100 + seconds}.{rest:06}: {event}\n"


def transaction(number: int, to: Thread, reply: bool = False, flags: int = 0, code: int = 0) -> str:
    return (f"binder_transaction: transaction={number} dest_node=0 dest_proc={to.pid} "
            f"dest_thread={to.tid if reply else 0} reply={int(reply)} flags={flags:#x} code={code:#x}")


def received(number: int) -> str:
    return f"binder_transaction_received: transaction={number}"


def switch(previous: Thread, state: str, following: Thread) -> str:
    return (f"sched_switch: prev_comm={previous.name} prev_pid={previous.tid} prev_prio=120 "
            f"prev_state={state} ==> next_comm={following.name} next_pid={following.tid} next_prio=120")


def marker(text: str) -> str:
    return f"tracing_mark_write: {text}"


def write_trace(path: Path, lines: list[str]) -> Path:
    path.write_text(HEADER + "".join(lines))
    return path
