"""Writes the notices for the libraries that are linked statically, from link maps and Debian's own files.

Each FOLDER has perfd.map and perfctl.map.
"""
import argparse
import functools
import gzip
import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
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
    r"iberty": ("libiberty-dev", "LGPL-2.1-or-later, with parts under the GPL with a linking exception"),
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

# The archives whose place each source package takes in perfctl for Windows and macOS.
COMPILED_SOURCES = {
    "elfutils": ("libdw.a", "libelf.a"),
    "jansson": ("libjansson.a",),
    "libiberty": ("libiberty.a",),
    "libzstd": ("libzstd.a",),
    "minizip": ("libminizip.a",),
    "protobuf-c": ("libprotobuf-c.a",),
    "sqlite3": ("libsqlite3.a",),
    "xz-utils": ("liblzma.a",),
    "zlib": ("libz.a",),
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


def newest_source(changelog: str) -> Source:
    name, version = changelog.split(maxsplit=2)[:2]
    return Source(name, version.strip("()"))


def unpacked_origin(sysroot: str, package: str) -> tuple[Source, Path]:
    documents = Path(sysroot, "usr/share/doc", package)
    with gzip.open(documents / "changelog.Debian.gz", "rt", encoding="utf-8") as changelog:
        return newest_source(changelog.readline()), documents


def package_and_terms(library: str, program: str) -> tuple[str, str]:
    for pattern, row in LIBRARIES.items():
        if re.fullmatch(rf"lib({pattern})\.a", library):
            return row
    sys.exit(f"{program} links {library}, whose terms are not known; add it to {sys.argv[0]}")


def describe(archive: Path, program: str) -> tuple[Source, Use]:
    package, terms = package_and_terms(archive.name, program)
    sysroot = re.match(r".*/sysroots/[^/]+", str(archive))
    source, documents = unpacked_origin(sysroot[0], package) if sysroot else installed_origin(archive)
    return source, Use(program, archive.name, terms, (documents / "copyright").read_text(encoding="utf-8"))


def linked_uses(builds: list[str]) -> Iterator[tuple[Source, Use]]:
    for build, _, folder in (argument.partition("=") for argument in builds):
        for program in ("perfd", "perfctl"):
            for archive in archives_in(Path(folder, f"{program}.map")):
                yield describe(archive, f"{build}/{program}")


def compiled_uses(sources: Path, program: str) -> Iterator[tuple[Source, Use]]:
    for debian in sources.glob("*/debian"):
        source = newest_source((debian / "changelog").read_text(encoding="utf-8"))
        for library in COMPILED_SOURCES.get(source.name, (source.name,)):
            _, terms = package_and_terms(library, program)
            yield source, Use(program, library, terms, (debian / "copyright").read_text(encoding="utf-8"))


def by_source(found: list[tuple[Source, Use]]) -> dict[Source, list[Use]]:
    uses = defaultdict(list)
    for source, use in found:
        uses[source].append(use)
    return dict(sorted(uses.items()))


def zig_licence(library: Path) -> str:
    """Zig's own download has it beside the library. conda installs none, and leaves it in its cache."""
    places = [library.parent / "LICENSE"]
    for record in library.parent.parent.glob("conda-meta/zig-[0-9]*.json"):
        places += Path(json.loads(record.read_text())["extracted_package_dir"]).glob("info/**/LICENSE")
    for place in filter(Path.exists, places):
        return place.read_text(encoding="utf-8")
    sys.exit(f"the licence of the zig in {library} is missing; install zig again")


def copyright_comments(files: list[Path]) -> str:
    """Each comment that claims a copyright, once."""
    comments = {}
    for file in files:
        for comment in re.findall(r"/\*.*?\*/", file.read_text(encoding="utf-8", errors="replace"), re.S):
            if re.search(r"(copyright|\(c\)) +(\(c\)|\d{4})", comment, re.I):
                comments.setdefault(" ".join(comment.split()), comment)
    return "\n\n".join(comments.values())


def runtime_notices(zig: Path, host: str) -> dict[str, str]:
    """For what zig links by itself. It writes no link map, so these cover all that it may have taken."""
    settings = dict(re.findall(r'(\w+) = "(.*)"', subprocess.check_output([zig, "env"], text=True)))
    libc = Path(settings["lib_dir"], "libc").resolve()
    notices = {
        f"Zig {settings['version']}, for its compiler-rt and C functions": zig_licence(libc.parent),
        "musl, from which Zig has mathematical functions": (libc / "musl/COPYRIGHT").read_text("utf-8"),
    }
    if host == "windows":
        files = [libc / "include/any-windows-any/pthread.h", *sorted(libc.glob("mingw/**/*.[chS]"))]
        notices["The mingw-w64 runtime"] = (libc / "mingw/COPYING").read_text(encoding="utf-8")
        notices["The notices in the files of the mingw-w64 runtime"] = copyright_comments(files)
    return notices


def heading(title: str) -> str:
    return f"\n{'=' * 79}\n{title}\n{'=' * 79}\n"


def preface(name: str) -> str:
    return Path(__file__).with_name(f"{name}.txt").read_text()


def print_libraries(uses: dict[Source, list[Use]]) -> None:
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


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+", metavar="NAME=FOLDER")
    parser.add_argument("--sources", action="store_true", help="print only SOURCE=VERSION for each library")
    parser.add_argument("--compiled", type=Path, help="add the source packages that are unpacked here")
    parser.add_argument("--host", help="whose perfctl has those, such as windows")
    parser.add_argument("--zig", type=Path, help="the zig that linked it")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    sys.stdout.reconfigure(encoding="utf-8")
    compiled = compiled_uses(arguments.compiled, f"{arguments.host}/perfctl") if arguments.compiled else ()
    uses = by_source([*compiled, *linked_uses(arguments.builds)])
    if arguments.sources:
        print(*(f"{source.name}={source.version}" for source in uses), sep="\n")
        return
    print(preface("notices-preface"), end="")
    if arguments.host:
        print("", preface("notices-host-preface").format(host=arguments.host), sep="\n", end="")
    print_libraries(uses)
    if arguments.host:
        for title, text in runtime_notices(arguments.zig, arguments.host).items():
            print(heading(title), text, sep="\n")


if __name__ == "__main__":
    main()
