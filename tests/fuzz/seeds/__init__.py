"""A module for each fuzzer, whose seeds(scratch) gives its first inputs."""
from collections.abc import Iterator

# The rows of the table in analyses.c.
ANALYSES = 20


def pieces(*parts: bytes | str) -> bytes:
    return b"\n%%\n".join(part.encode() if isinstance(part, str) else part for part in parts)


def for_each_analysis(content: bytes) -> Iterator[bytes]:
    return (bytes([choice]) + content for choice in range(ANALYSES))
