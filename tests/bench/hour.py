"""Reading an hour of the whole system: a real minute of it, sixty times over."""
import argparse
import contextlib
import subprocess
import tempfile
import zlib
from pathlib import Path

from bench import programs, stacks, tools
from support.paths import BUILD, PERFCTL
from support.recordings import CHUNK_FIELDS, CHUNK_HEADER_SIZE, CHUNK_MAGIC, FILE_HEADER, Chunk, read_chunks

MINUTES = 60
SCENES: dict[str, tuple[list[str], list[programs.Command]]] = {
    "the scheduler and markers": (["--sources", "markers"], []),
    "the same, with stacks while Python works": (["--sources", "stacks,markers"], [programs.PYTHON]),
}


def moved(chunk: Chunk, segment: int, later_ns: int) -> bytes:
    """Its events' times count from its header's."""
    *fields, first_ns, last_ns = CHUNK_FIELDS.unpack_from(chunk.raw, 8)
    fields[3] = segment
    body = CHUNK_FIELDS.pack(*fields, first_ns + later_ns, last_ns + later_ns) + chunk.raw[CHUNK_HEADER_SIZE:]
    return CHUNK_MAGIC + zlib.crc32(body).to_bytes(4, "little") + body


def repeat_minute(minute: Path, hour: Path) -> None:
    """Each time as the next segment of each stream. The daemon's closing chunk would end it early."""
    chunks = read_chunks(minute)
    segment = [chunk for chunk in chunks if chunk.stream and not chunk.segment]
    length_ns = max(chunk.last_ns for chunk in segment) - min(chunk.first_ns for chunk in segment)
    with hour.open("wb") as file:
        file.write(FILE_HEADER + chunks[0].raw)
        for number in range(MINUTES):
            file.writelines(moved(chunk, number, number * length_ns) for chunk in segment)


def run(options: argparse.Namespace) -> None:
    for title, (flags, commands) in SCENES.items():
        with tempfile.TemporaryDirectory(dir=BUILD) as name, contextlib.ExitStack() as started:
            folder = Path(name)
            for command in [[BUILD / "bench" / "ticks"], *commands]:
                started.enter_context(stacks.running(command))
            subprocess.run([*tools.WITH_TRACEFS, PERFCTL, "--local", "record", "-a", *flags, "--duration",
                            str(options.seconds * 12 - 1), "-o", folder / "minute"], capture_output=True,
                           check=True)
            started.close()
            repeat_minute(folder / "minute", folder / "hour")
            megabytes, costs = (folder / "hour").stat().st_size / stacks.MB, []
            for command in (["report"], ["explain"], ["report", "--from", f"{options.seconds * 360}s", "--to",
                                                      f"{options.seconds * 372}s"]):
                subprocess.run(stacks.measured([PERFCTL, *command, folder / "hour"], folder),
                               capture_output=True, check=True)
                costs.append(stacks.usage_in(folder))
        (whole_seconds, report_mb), (_, explain_mb), (part_seconds, _) = costs
        print(f"{title}: {megabytes:.0f} MB, which report reads in {whole_seconds:.1f} s")
        print(f"  memory: report {report_mb / megabytes:.1f} times that, "
              f"and explain {explain_mb / megabytes:.1f} times (target: 6)")
        print(f"  a minute takes 1/{whole_seconds / part_seconds:.0f} of the time (target: 1/10)")
