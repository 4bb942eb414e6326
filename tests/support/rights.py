"""What this machine lets an ordinary user do, and what a process may do."""
import subprocess
from pathlib import Path

import pytest

from support.daemon import status_field
from support.paths import ROOT

# Such a user may then sample their own programs, and not the kernel.
only_at_paranoia_2 = pytest.mark.skipif(Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n",
                                        reason="kernel.perf_event_paranoid is not 2")

# What tests/workloads/try_rights.c tries, and the flags that link it with the product's filter.
ALL_TRIED = set("read write truncate create chmod mkdir rename unlink exec fork socket signal set_owner "
                "ioctl thread_events cpu_events read_memory write_memory load_bpf".split())
TRY_RIGHTS_FLAGS = ("-D_GNU_SOURCE", f"-I{ROOT}")
WITH_FILTER = (*TRY_RIGHTS_FLAGS, *(str(ROOT / source) for source in (
    "daemon/platform/syscall_filter.c", "common/base/error.c", "common/base/memory.c", "common/base/text.c")))


def capabilities(pid: int, kind: str) -> set[str]:
    """The names of those that any of its threads has."""
    mask = 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        mask |= int(status_field(int(task.name), kind), 16)
    names = subprocess.check_output(["capsh", f"--decode={mask:x}"], text=True).strip().partition("=")[2]
    # Debian's strictest setting accepts nothing less for perf events.
    strictest = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
    return {name.removeprefix("cap_") for name in names.split(",") if name} - (
        {"sys_admin"} if strictest and "cap_perfmon" in names else set())
