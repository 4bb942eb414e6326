"""Libraries as Android's build tools leave them: stored in an APK, or stripped down to MiniDebugInfo."""
import lzma
import struct
import subprocess
import zipfile
from collections.abc import Callable
from pathlib import Path

# For tests/workloads/packed_library.c.
LIBRARY_FLAGS = ("-shared", "-fPIC", "-nostdlib", "-Wl,-e,library_main,--build-id")

_LOCAL_HEADER_SIZE = 30
_PADDING_FIELD = 0xd935


def write_apk(path: Path, libraries: dict[str, Path], alignment: int = 4096) -> list[int]:
    """Returns where each library starts. As after zipalign, only the entries' own headers are padded."""
    offsets = []
    with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("AndroidManifest.xml", "<manifest/>" * 50, zipfile.ZIP_DEFLATED)
        archive.writestr("res/icon.png", b"\x89PNG" * 1200)
        for name, library in libraries.items():
            entry = zipfile.ZipInfo(name)
            unpadded = file.tell() + _LOCAL_HEADER_SIZE + len(name.encode()) + 4
            padding = -unpadded % alignment
            entry.extra = struct.pack("<HH", _PADDING_FIELD, padding) + bytes(padding)
            archive.writestr(entry, library.read_bytes())
            entry.extra = b""
            offsets.append(unpadded + padding)
    return offsets


def strip_to_mini_debug_info(source: Path, path: Path,
                             pack: Callable[[bytes], bytes] = lzma.compress) -> Path:
    """Writes a copy whose symbols and .debug_frame are only in .gnu_debugdata, as `pack` packs them."""
    mini = path.with_name(path.name + ".mini")
    subprocess.run(["objcopy", "--only-keep-debug", source, mini], check=True)
    subprocess.run(["objcopy", "--strip-debug", "--keep-section=.debug_frame", mini], check=True)
    mini.write_bytes(pack(mini.read_bytes()))
    subprocess.run(["objcopy", "--strip-all", f"--add-section=.gnu_debugdata={mini}", source, path],
                   check=True)
    mini.unlink()
    return path
