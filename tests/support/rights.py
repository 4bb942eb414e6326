"""What this machine lets an ordinary user do."""
from pathlib import Path

import pytest

# Such a user may then sample their own programs, and not the kernel.
only_at_paranoia_2 = pytest.mark.skipif(Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n",
                                        reason="kernel.perf_event_paranoid is not 2")
