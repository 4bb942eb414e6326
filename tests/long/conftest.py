"""The long runs have the fixtures of the short ones."""
from e2e.conftest import (build, busy, daemon, either_way, folder, idle, perfetto, spawn,  # noqa: F401
                          top_level_only, trace_buffer, with_tracefs)
