"""An app's slow message, in every form and with each clock."""
from collections.abc import Iterator
from pathlib import Path

from fuzz.seeds import for_each_analysis
from support.art_traces import APP, FORMS, art_trace


def seeds(scratch: Path) -> Iterator[bytes]:
    yield from for_each_analysis(art_trace(APP))
    yield from for_each_analysis(art_trace(APP[:5], "time_first", "wall", elapsed_us=300_000))
    yield from (b"\2" + art_trace(APP, form, clock) for form in FORMS
                for clock in ("dual", "wall", "thread-cpu"))
