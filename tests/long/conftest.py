"""The long runs have the fixtures of the short ones."""
from e2e.conftest import (build, busy, daemon, either_way, folder, idle, spawn, top_level_only,  # noqa: F401
                          trace_buffer, with_tracefs)
