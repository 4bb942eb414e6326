"""Each kind of archive, whole and cut, and files that are not read."""
import gzip
import lzma
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

import zstandard

from support.archives import Pipe, tarred, zipped
from support.recordings import Thread
from support.traces import line, marker


def seeds(scratch: Path) -> Iterator[bytes]:
    text = line(1, Thread(), marker("E")).encode()
    members = {"a/" + "long" * 30: text, "README": b"words\n", "b.data": b"PERFILE2", "__MACOSX/._b": b"x"}
    for whole in (zipped(members), zipped(members, zipfile.ZIP_STORED, Pipe), zipped(members, zip64=True),
                  zipped({"main_entry.txt": b"", "in.zip": zipped({"a.gz": gzip.compress(text, mtime=0)})})):
        yield from (whole, whole[:-30])
    yield from (tarred(members, form)[:6144] for form in (tarfile.PAX_FORMAT, tarfile.GNU_FORMAT))
    yield from (lzma.compress(tarred({"a": text})), zstandard.compress(text) * 2)
    yield from (b'[{"ph": 1}]', b"a;b 1\n", b"<html>", b"\r\n\1\2", b"\xff\xfe\1\0", b"\n\4\x08\1\x10\2")
