"""Read a file that is compressed with Zstandard, as Codex's older transcripts are."""

import sys
from typing import IO, cast

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Damaged = zstd.ZstdError


def unpacked(name: str, stream: IO[bytes]) -> IO[bytes]:
    """Return a file's content as a stream, which is unpacked if its name ends in `.zst`."""
    return cast(IO[bytes], zstd.ZstdFile(stream)) if name.lower().endswith(".zst") else stream
