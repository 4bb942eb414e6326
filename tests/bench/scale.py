"""Larger targets: the whole system, 500 threads, and a large C++ program. One run of each tool."""
import argparse
import contextlib
import tempfile
from pathlib import Path

from bench import stacks, tools
from support.paths import BUILD

THREADS = 500
# Minutes of work for the compiler.
TYPES = 4000


def write_source(path: Path) -> None:
    includes = "".join(f"#include <{header}>\n" for header in ("algorithm", "map", "string", "vector"))
    path.write_text(includes + "".join(f"""
        struct Key{n} {{
            int value;
            bool operator<(const Key{n} &other) const {{ return value < other.value; }}
        }};
        size_t count{n}(std::vector<Key{n}> keys) {{
            std::stable_sort(keys.begin(), keys.end());
            std::map<Key{n}, std::string> names;
            for (auto key : keys) names[key] += 'x';
            return names.size();
        }}""" for n in range(TYPES)))


def run_once(tool: tools.Tool, commands: list[list[str | Path]], seconds: float,
             folder: Path) -> stacks.Result:
    """Each tool gets new targets, since a compiler's work changes as it goes."""
    with contextlib.ExitStack() as started:
        targets = [started.enter_context(stacks.running(command)) for command in commands]
        pid = str(targets[0].pid) if len(targets) == 1 else tools.WHOLE_SYSTEM
        return stacks.run_once(tool, pid, seconds, folder)


def run(options: argparse.Namespace) -> None:
    compared = [tools.PERFD, *tools.simpleperf_if_given(options), tools.FLOOR]
    with tempfile.TemporaryDirectory(dir=BUILD) as name:
        folder = Path(name)
        write_source(folder / "large.cpp")
        scenes: dict[str, list[list[str | Path]]] = {
            "the whole system, with a deep stack and Python at work": list(stacks.TARGETS.values()),
            f"{THREADS} threads": [[BUILD / "bench" / "crowd", str(THREADS)]],
            "clang, compiling templates": [["/usr/bin/clang++", "-fintegrated-cc1", "-O2", "-S", "-o", "-",
                                            folder / "large.cpp"]],
        }
        for title, commands in scenes.items():
            print(f"\n{title}, for {options.seconds:g} s")
            stacks.print_table({tool.name: run_once(tool, commands, options.seconds, folder)
                                for tool in compared})
