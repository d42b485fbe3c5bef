"""Read an HTTP response within a deadline and a size, which httpx's own timeouts do not bound."""

import re
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import httpx


def body(response: "httpx.Response", deadline: float, max_bytes: int) -> bytes:
    """Read a response's body. Raises `httpx.HTTPError` after `deadline` (monotonic) or over `max_bytes`."""
    import httpx

    data = bytearray()
    for chunk in response.iter_bytes():
        data += chunk
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("the answer came too slowly")
        if len(data) > max_bytes:
            raise httpx.DecodingError(f"the answer is over the limit of {max_bytes >> 20} MiB")
    return bytes(data)


def shown(url: str) -> str:
    """Return a URL that is safe to show: without its user, password and query."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", url)
