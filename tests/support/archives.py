"""Zips and tars, as other programs write them."""
import io
import tarfile
import zipfile


class Pipe(io.BytesIO):
    """Makes a zip's sizes follow its data."""
    def seek(self, *_: int) -> int:
        raise OSError


def zipped(members: dict[str, bytes], method: int = zipfile.ZIP_DEFLATED, sink: type[io.BytesIO] = io.BytesIO,
           zip64: bool = False) -> bytes:
    output = sink()
    with zipfile.ZipFile(output, "w", method) as archive:
        for name, content in members.items():
            with archive.open(name, "w", force_zip64=zip64) as member:
                member.write(content)
    return output.getvalue()


def tarred(members: dict[str, bytes], form: int = tarfile.PAX_FORMAT) -> bytes:
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w", format=form) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return output.getvalue()
