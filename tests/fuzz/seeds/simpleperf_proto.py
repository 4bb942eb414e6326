"""A game's slow message, with waits and without."""
from collections.abc import Iterator
from pathlib import Path

from fuzz.seeds import for_each_analysis
from support.simpleperf_proto import GAME, UNNAMED, UPDATE, proto_file, sample


def seeds(scratch: Path) -> Iterator[bytes]:
    yield from for_each_analysis(proto_file(GAME[:6] + GAME[-8:], off_cpu=True))
    yield b"\1" + proto_file([sample(1, UPDATE, UNNAMED, error=2), sample(2, UPDATE, tid=701)], lost=3)
