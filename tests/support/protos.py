"""The public protocol and recording messages for Python, compiled from proto/ when first imported."""
import importlib
import subprocess
import sys
import tempfile
from types import ModuleType

from support.paths import ROOT


def _compile() -> tuple[ModuleType, ModuleType]:
    with tempfile.TemporaryDirectory() as folder:
        sources = sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("proto/*.proto"))
        subprocess.run(["protoc", "-I.", f"--python_out={folder}", *sources], cwd=ROOT, check=True)
        sys.path.insert(0, folder)
        try:
            return importlib.import_module("proto.perfd_pb2"), importlib.import_module("proto.recording_pb2")
        finally:
            sys.path.remove(folder)


perfd_pb2, recording_pb2 = _compile()
