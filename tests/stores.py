"""Look into a store from outside, or get in its way."""

import contextlib
import subprocess
import sys

import apsw

from trinitas import Memory

_PROGRAM = """
import pathlib, sys
def read(file):
    if file.suffix != ".zst":
        return file.read_bytes()
    from trinitas.files.compressed import zstd
    return zstd.decompress(file.read_bytes())
data = b"".join(read(file).lower() for file in pathlib.Path(sys.argv[1]).rglob("*") if file.is_file())
print(*(word for word in sys.argv[2:] if word.encode().lower() in data))
"""


def traces(folder, *words):
    """The words that any file under a folder has, packed or not. Reading here would drop SQLite's locks."""
    return subprocess.check_output([sys.executable, "-c", _PROGRAM, folder, *words], text=True).split()


def everything():
    with Memory() as memory:
        return sorted(one.content for one in memory.page())


@contextlib.contextmanager
def locked(home):
    Memory().close()
    with contextlib.closing(apsw.Connection(str(home / "memory.db"))) as other:
        other.execute("BEGIN IMMEDIATE")
        yield
