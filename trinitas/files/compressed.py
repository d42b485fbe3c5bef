"""Read a file that is compressed with Zstandard, as Codex's older transcripts are."""

import sys
from typing import IO, Any, cast

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

Damaged = zstd.ZstdError
LARGEST_UNPACKED_BYTES = 4 * 2**30


class _LimitedFile(zstd.ZstdFile):
    """A few kilobytes can unpack to more than anyone would wait for."""

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer)
        if self.tell() > LARGEST_UNPACKED_BYTES:
            raise Damaged(f"It unpacks to more than the limit of {LARGEST_UNPACKED_BYTES >> 30} GiB.")
        return count


def unpacked(name: str, stream: IO[bytes]) -> IO[bytes]:
    """Return a file's content as a stream, which is unpacked if its name ends in `.zst`."""
    return cast(IO[bytes], _LimitedFile(stream)) if name.lower().endswith(".zst") else stream
