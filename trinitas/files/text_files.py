"""Decode users' text files in any Unicode encoding, and make safe file names."""

import hashlib
import io
import json
import os
import re
import zlib
from typing import IO

_UNSAFE_IN_NAMES = re.compile(r'[\x00-\x1f\x7f-\x9f<>:"/\\|?*\u202a-\u202e\u2066-\u2069\ud800-\udfff]+')
_MAX_NAME_BYTES = 100


def decode(data: bytes, errors: str = "strict") -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a BOM. Line endings become "\\n"."""
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors).read()


def reader(stream: IO[bytes]) -> IO[str]:
    """Decode a stream as `decode` does. A bad UTF-8 byte becomes a surrogate, and spoils only its line."""
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    encoding = json.detect_encoding(buffered.peek(4)[:4])
    return io.TextIOWrapper(buffered, encoding, "surrogateescape" if "8" in encoding else "replace")


def explain(error: UnicodeDecodeError) -> str:
    """Describe a decoding error, as the rest of a sentence that begins with the file's name."""
    return f"is not UTF-8 or UTF-16 (byte {error.start}). Save it as UTF-8."


def file_name(title: str) -> str:
    """Turn a title into a file name that every system accepts, and that cannot escape its folder."""
    name = " ".join(_UNSAFE_IN_NAMES.sub(" ", title).replace("..", " ").split())
    name = name.encode()[:_MAX_NAME_BYTES].decode(errors="ignore").strip(". ")
    if re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", name, re.IGNORECASE):  # a device on Windows
        return f"_{name}"
    return name or "untitled"


def distinct_name(name: str) -> str:
    """Return a safe file name that differs for different names, even if the file system ignores case."""
    safe = file_name(name).lower()
    return safe if safe == name else f"{safe}-{zlib.crc32(name.encode(errors='replace')):08x}"


def path_digest(path: str | os.PathLike[str], length: int) -> str:
    """Return hex digits that stand for a path or an address in a name. Stored names depend on them."""
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:length]
