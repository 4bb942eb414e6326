"""Writes the notices for the libraries that are linked statically, from link maps and Debian's own files.

usage: notices.py [--sources] NAME=FOLDER...

Each FOLDER has perfd.map and perfctl.map. With --sources it prints only SOURCE=VERSION for each library.
"""
import functools
import gzip
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

COMMON_LICENSES = Path("/usr/share/common-licenses")

# For each archive: its Debian package, and the terms under which perfd takes the parts that it links.
# An archive that is not here stops the build, so that no library is shipped before its terms are read.
LIBRARIES = {
    r"c|c_nonshared|m|m-[\d.]+|mvec": ("libc6-dev", "LGPL-2.1-or-later, with parts under permissive terms"),
    r"gcc|gcc_eh": ("libgcc-dev", "GPL-3.0-or-later with the GCC Runtime Library Exception"),
    r"dw": ("libdw-dev", "LGPL-3.0-or-later"),
    r"elf": ("libelf-dev", "LGPL-3.0-or-later"),
    r"iberty": ("libiberty-dev", "LGPL-2.1-or-later"),
    r"traceevent": ("libtraceevent-dev", "LGPL-2.1"),
    r"bz2": ("libbz2-dev", "bzip2-1.0.6"),
    r"cap": ("libcap-dev", "BSD-3-Clause"),
    r"event_core": ("libevent-dev", "BSD-3-Clause, with parts under other permissive terms"),
    r"jansson": ("libjansson-dev", "MIT"),
    r"lzma": ("liblzma-dev", "public domain"),
    r"minizip": ("libminizip-dev", "Zlib"),
    r"protobuf-c": ("libprotobuf-c-dev", "BSD-2-Clause"),
    r"sqlite3": ("libsqlite3-dev", "public domain"),
    r"z": ("zlib1g-dev", "Zlib"),
    r"zstd": ("libzstd-dev", "BSD-3-Clause"),
}


class Source(NamedTuple):
    name: str
    version: str


class Use(NamedTuple):
    program: str
    archive: str
    terms: str
    copyright: str


def archives_in(link_map: Path) -> set[Path]:
    """The libraries from which the linker took a member."""
    return set(map(Path, set(re.findall(r"\n(/.*/lib[^/\n]+\.a)\(", link_map.read_text()))))


@functools.cache
def dpkg_query(*arguments: str) -> str:
    return subprocess.check_output(["dpkg-query", *arguments], text=True)


def installed_origin(archive: Path) -> tuple[Source, Path]:
    package = dpkg_query("--search", str(archive.resolve())).partition(": ")[0]
    # A cross compiler's library is built from the source of another package.
    fields = dpkg_query("-W", "-f", "${Built-Using} ${source:Package} (= ${source:Version})", package)
    source = Source(*re.findall(r"(\S+) \(= (\S+)\)", fields)[0])
    return source, Path("/usr/share/doc", package.partition(":")[0])


def unpacked_origin(sysroot: str, package: str) -> tuple[Source, Path]:
    documents = Path(sysroot, "usr/share/doc", package)
    with gzip.open(documents / "changelog.Debian.gz", "rt", encoding="utf-8") as changelog:
        name, version = changelog.readline().split()[:2]
    return Source(name, version.strip("()")), documents


def describe(archive: Path, program: str) -> tuple[Source, Use]:
    rows = [row for pattern, row in LIBRARIES.items() if re.fullmatch(rf"lib({pattern})\.a", archive.name)]
    if not rows:
        sys.exit(f"{program} links {archive.name}, whose terms are not known; add it to {sys.argv[0]}")
    package, terms = rows[0]
    sysroot = re.match(r".*/sysroots/[^/]+", str(archive))
    source, documents = unpacked_origin(sysroot[0], package) if sysroot else installed_origin(archive)
    return source, Use(program, archive.name, terms, (documents / "copyright").read_text(encoding="utf-8"))


def find_uses(builds: list[str]) -> dict[Source, list[Use]]:
    uses = defaultdict(list)
    for build, _, folder in (argument.partition("=") for argument in builds):
        for program in ("perfd", "perfctl"):
            for archive in archives_in(Path(folder, f"{program}.map")):
                source, use = describe(archive, f"{build}/{program}")
                uses[source].append(use)
    return dict(sorted(uses.items()))


def heading(title: str) -> str:
    return f"\n{'=' * 79}\n{title}\n{'=' * 79}\n"


def print_notices(uses: dict[Source, list[Use]]) -> None:
    print(Path(__file__).with_name("notices-preface.txt").read_text(), end="")
    print(heading("The libraries"))
    for source, its in uses.items():
        print(source.name, source.version)
        for label, field in (("libraries", "archive"), ("terms", "terms"), ("in", "program")):
            print(f"    {label}:", ", ".join(sorted({getattr(use, field) for use in its})))

    texts = {use.copyright: source.name for source, its in uses.items() for use in sorted(its)}
    for text, name in texts.items():
        print(heading(f"Debian's copyright file for {name}"), text, sep="\n")
    # The LGPL 3 is a set of additions to the GPL 3.
    cited = {"GPL-3", "LGPL-2.1", "LGPL-3", *re.findall(r"common-licenses/([\w.-]*\w)", "".join(texts))}
    for licence in sorted({(COMMON_LICENSES / name).resolve() for name in cited}):
        print(heading(str(licence)), licence.read_text(encoding="utf-8"), sep="\n")


def main(arguments: list[str]) -> None:
    sys.stdout.reconfigure(encoding="utf-8")
    if arguments[0] == "--sources":
        print(*(f"{source.name}={source.version}" for source in find_uses(arguments[1:])), sep="\n")
    else:
        print_notices(find_uses(arguments))


if __name__ == "__main__":
    main(sys.argv[1:])
