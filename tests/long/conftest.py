"""The long runs have the fixtures of the short ones."""
from e2e.conftest import build, busy, daemon, folder, idle, spawn, trace_buffer, with_tracefs  # noqa: F401
