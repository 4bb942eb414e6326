"""Parses, compiles, rewrites and compresses the sources of Python's own library, until it is killed."""
import ast
import itertools
import pathlib
import pickle
import zlib

for path in itertools.cycle(sorted(pathlib.Path(ast.__file__).parent.glob("*.py"))):
    tree = ast.parse(path.read_bytes())
    compile(tree, path.name, "exec")
    zlib.compress(ast.unparse(tree).encode() + pickle.dumps(tree))
