"""Real programs that run wide, so that most of their stacks are new. Each runs until it is killed."""
from pathlib import Path

from support.paths import ROOT, WORKLOADS

Command = list[str | Path]

# Minutes of work for the compiler.
TYPES = 4000
PYTHON: Command = ["/usr/bin/python3", WORKLOADS / "library_work.py"]
# TypeScript's compiler, checking its own declarations.
CHECK_TYPES = """
const ts = require('/usr/share/nodejs/typescript');
for (;;) ts.getPreEmitDiagnostics(ts.createProgram(['/usr/share/nodejs/typescript/lib/typescript.d.ts'], {}));
"""


def write_templates(path: Path, types: int = TYPES) -> Path:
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
        }}""" for n in range(types)))
    return path


def wide_programs(folder: Path) -> dict[str, Command]:
    return {
        "clang": ["/usr/bin/clang++", "-fintegrated-cc1", "-O2", "-S", "-o", "/dev/null",
                  write_templates(folder / "large.cpp")],
        "Python": PYTHON,
        "node": ["node", "--perf-basic-prof", "--no-logfile-per-isolate", f"--logfile={folder}/v8.log", "-e",
                 CHECK_TYPES],
        "Java": [ROOT / "build" / "art" / "java", WORKLOADS / "java" / "Wide.java"],
    }
