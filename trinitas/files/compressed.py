"""Read a file that is compressed with Zstandard, as Codex's older transcripts are."""

import contextlib
import sys
from typing import IO, cast

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

Damaged = zstd.ZstdError
LARGEST_UNPACKED_BYTES = 4 * 2**30
_CHUNK = 2**15


def is_named_so(name: str) -> bool:
    """Return whether a file's name says that it is compressed."""
    return name.lower().endswith(".zst")


def unpacked(name: str, stream: IO[bytes]) -> IO[bytes]:
    """Return a file's content as a stream, which is unpacked if its name ends in `.zst`."""
    if not is_named_so(name):
        return stream
    # A few kilobytes can unpack to more than anyone would wait for, and counting is far quicker than parsing.
    if unpacked_size(stream, LARGEST_UNPACKED_BYTES) > LARGEST_UNPACKED_BYTES:
        raise Damaged(f"It unpacks to more than the limit of {LARGEST_UNPACKED_BYTES >> 30} GiB.")
    stream.seek(0)
    return cast(IO[bytes], zstd.ZstdFile(stream))


def unpacked_size(stream: IO[bytes], limit: int) -> int:
    """Return how many bytes a stream unpacks to. Counting stops past `limit`, or where it is damaged."""
    size = 0
    with contextlib.suppress(Damaged, EOFError), zstd.ZstdFile(stream) as file:
        while size <= limit and (chunk := file.read1(_CHUNK)):
            size += len(chunk)
    return size
