"""Read an HTTP response within a deadline and a size, which httpx's own timeouts do not bound."""

import re
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import httpx


def body(response: "httpx.Response", deadline: float, largest: int) -> bytes:
    """`deadline` is on the clock of `time.monotonic`."""
    import httpx

    data = bytearray()
    for piece in response.iter_bytes():
        data += piece
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("the answer came too slowly")
        if len(data) > largest:
            raise httpx.DecodingError(f"the answer is over the limit of {largest >> 20} MiB")
    return bytes(data)


def shown(url: str) -> str:
    """Without the credentials that it may hold."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", url)
