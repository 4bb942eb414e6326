"""Runs the fuzzers. As a program it is `make fuzz`: docs/contributing.md."""
import argparse
import hashlib
import importlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from support.daemon import has_exited
from support.paths import BUILD, ROOT

FOLDER = ROOT / "tests" / "fuzz"
FUZZERS = sorted(path.stem.removeprefix("fuzz_") for path in FOLDER.glob("fuzz_*.c"))


@dataclass
class Outcome:
    clean: bool
    log: str
    cpu_seconds: float

    def last(self, pattern: str) -> int:
        return int([0, *re.findall(pattern, self.log)][-1])

    @property
    def runs(self) -> int:
        return self.last(r"number_of_executed_units: (\d+)")

    @property
    def edges(self) -> int:
        return self.last(r" cov: (\d+)")


def write_seeds(name: str, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for seed in importlib.import_module(f"fuzz.seeds.{name}").seeds(Path(scratch)):
            (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    return folder


def findings(name: str) -> list[Path]:
    return sorted(FOLDER.glob(f"findings/{name}/*"))


def end_after(pid: int, cpu_seconds: int) -> None:
    """libFuzzer's own limit is of wall time, in which a busy machine may hardly fuzz at all."""
    while not has_exited(pid):
        user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        if int(user) + int(system) >= cpu_seconds * os.sysconf("SC_CLK_TCK"):
            return os.kill(pid, signal.SIGUSR1)
        time.sleep(1)


def run(name: str, folder: Path, *arguments: str | Path, cpu_seconds: int = 0, **variables: str) -> Outcome:
    """Leaves the log, and any input that fails, in `folder`."""
    command = [BUILD / "fuzz" / name, f"-artifact_prefix={folder}/", "-print_final_stats=1", "-print_funcs=0",
               "-max_len=16384", "-timeout=60", "-reload=0", "-entropic=0", *arguments]
    environment = {**os.environ, "HOME": str(folder), "TZ": "UTC", "UBSAN_OPTIONS": "print_stacktrace=1",
                   **variables}
    with (folder / "log").open("w") as log:
        with subprocess.Popen(command, stdout=log, stderr=log, env=environment) as process:
            if cpu_seconds:
                end_after(process.pid, cpu_seconds)
            _, status, usage = os.wait4(process.pid, 0)
    return Outcome(status == 0, (folder / "log").read_text(errors="replace"), usage.ru_utime + usage.ru_stime)


def run_for(name: str, seconds: int) -> bool:
    folder = BUILD / "fuzzing" / name
    corpus = write_seeds(name, folder / "corpus")
    for finding in findings(name):
        shutil.copy(finding, corpus)
    outcome = run(name, folder, corpus, cpu_seconds=seconds)
    verdict = "clean" if outcome.clean else f"see {folder}/log"
    print(f"{name:<11} {outcome.cpu_seconds:4.0f} s of CPU, {outcome.runs:>10,} runs, "
          f"{outcome.edges:>6,} edges: {verdict}")
    return outcome.clean


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, required=True)
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("names", nargs="+", choices=FUZZERS)
    options = parser.parse_args()
    with ThreadPoolExecutor(options.jobs) as pool:
        return not all(list(pool.map(lambda name: run_for(name, options.seconds), options.names)))


if __name__ == "__main__":
    sys.exit(main())
