"""The term under which the keyword index has the memories about a file.

It is apart from `search.markers` because the hook that runs at every tool call has no time for other imports.
"""

import zlib


def of_file(path: str) -> str:
    """Return the term for a file. It depends on the name alone, since people leave out leading folders."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return f"_file{zlib.crc32(name.encode(errors='replace')):08x}"
