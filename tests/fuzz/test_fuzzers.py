"""Each fuzzer replays its seeds and its findings, and makes a short run that is always the same."""
import pytest

from fuzz.runner import FUZZERS, findings, run, write_seeds
from support.paths import SANITIZED

pytestmark = pytest.mark.skipif(not SANITIZED, reason="the fuzzers are built only with SANITIZE=1")

# The runs to make, and about two thirds of the edges that the seeds reach. Seeds that no longer fit their
# format or their harness reach far fewer.
PLANS = {"art_trace": (500, 2000), "simpleperf_proto": (400, 2000),
         "archive": (2000, 400),
         "client": (5000, 500), "elf": (1000, 600), "java": (3000, 500), "kernel": (3000, 500),
         "perf_data": (800, 3000), "perfetto": (600, 3000), "protocol": (500, 600), "recording": (800, 4000),
         "state": (600, 1400), "trace_text": (600, 3000)}


@pytest.mark.parametrize("name", FUZZERS)
def test_findings_and_a_short_run_are_clean(name, tmp_path):
    runs, edges = PLANS[name]
    seeds = sorted(write_seeds(name, tmp_path / "seeds").iterdir())
    replay = run(name, tmp_path, "-runs=0", "-seed_inputs=" + ",".join(map(str, seeds + findings(name))))
    assert replay.clean, replay.log
    assert replay.edges > edges and replay.runs > len(seeds + findings(name))

    # The values that the code compares, which libFuzzer would try, include addresses.
    short = run(name, tmp_path, "-seed=1", f"-runs={runs}", "-use_cmp=0", "-detect_leaks=0",
                "-seed_inputs=" + ",".join(map(str, seeds)), FUZZ_UNGUIDED_SEEDS=str(len(seeds)))
    assert short.clean, short.log
    assert short.runs == runs
