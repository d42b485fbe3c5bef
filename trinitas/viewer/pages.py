"""The viewer's static files, and the headers that keep stored text from running in them."""

from pathlib import Path

from transports.http.exchange import NO_SUCH_PAGE, Exchange, Refusal

SECURITY_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}
_CONTENT_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".svg": "image/svg+xml; charset=utf-8",
    ".txt": "text/plain; charset=utf-8",
    ".woff2": "font/woff2",
}
_FOLDER = Path(__file__).with_name("page")
_FILES = {
    f"/{file.relative_to(_FOLDER).as_posix()}": file
    for file in _FOLDER.rglob("*")
    if file.suffix in _CONTENT_TYPES
}


async def send(exchange: Exchange, path: str, status: int = 200) -> None:
    """Answer with the file at a path such as `/app.js`. The empty path is the page itself."""
    exchange.require_get()
    file = _FILES.get(path or "/index.html")
    if file is None:
        raise Refusal(404, NO_SUCH_PAGE)
    await exchange.respond_with(status, file.read_bytes(), _CONTENT_TYPES[file.suffix])
