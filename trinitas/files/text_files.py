"""Users' files as text, however their editor saved them."""

import io
import json
import re
import zlib
from typing import IO

_UNSAFE_IN_NAMES = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*\ud800-\udfff]+')
_LONGEST_NAME_BYTES = 100


def decode(data: bytes, errors: str = "strict") -> str:
    """UTF-8, -16 or -32, with or without a BOM. Every line ends in "\\n"."""
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors).read()


def reader(stream: IO[bytes]) -> IO[str]:
    """As `decode`, a piece at a time. A bad byte of UTF-8 becomes a surrogate, so that it spoils one line."""
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    encoding = json.detect_encoding(buffered.peek(4)[:4])
    return io.TextIOWrapper(buffered, encoding, "surrogateescape" if "8" in encoding else "replace")


def explain(error: UnicodeDecodeError) -> str:
    return f"is not UTF-8 or UTF-16 (byte {error.start}). Save it as UTF-8."


def file_name(title: str) -> str:
    """One part of a path that every system accepts, and that cannot lead out of its folder."""
    name = " ".join(_UNSAFE_IN_NAMES.sub(" ", title).replace("..", " ").split())
    name = name.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore").strip(". ")
    is_device = re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", name, re.IGNORECASE)
    return f"_{name}" if is_device else name or "untitled"


def distinct_name(name: str) -> str:
    """As `file_name`, and different for different names even where the file system ignores case."""
    safe = file_name(name).lower()
    return safe if safe == name else f"{safe}-{zlib.crc32(name.encode(errors='replace')):08x}"
