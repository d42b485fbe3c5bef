"""Take a `postgresql://` URL apart, without letting its password into any message."""

import hashlib
import os
import re
import ssl
from urllib.parse import unquote

import certifi
import psycopg
from psycopg.conninfo import conninfo_to_dict

from trinitas import environment
from trinitas.errors import InvalidInput
from trinitas.settings import without_password

DEFAULT_SCHEMA = "trinitas"
_DEFAULT_OPTIONS = {
    "fallback_application_name": "trinitas",
    "connect_timeout": "5",
    # Without these, a server that vanishes from the network is missed for hours.
    "keepalives_idle": "10",
    "keepalives_interval": "3",
    "keepalives_count": "3",
    "tcp_user_timeout": "20000",
}
_NOT_A_URL = (
    "db is not a valid PostgreSQL URL. Write it as postgresql://USER:PASSWORD@HOST:5432/DATABASE, "
    "with %40 for any other @, and %2F, %3F, %26 and %25 for /, ?, & and % in the password."
)


class Address:
    """Where a store is: libpq's options for its database, and its schema there."""

    def __init__(self, url: str) -> None:
        self.shown = without_password(url)
        # libpq would take part of such a password for the host's name, and repeat it in its errors.
        login = url.partition("://")[2].rpartition("@")[0]
        if re.search("[@/?]", login):
            raise InvalidInput(_NOT_A_URL)
        start, _, query = url.partition("?")
        parameters = [parameter for parameter in query.split("&") if parameter]
        schemas = [one.removeprefix("schema=") for one in parameters if one.startswith("schema=")]
        for_libpq = "&".join(one for one in parameters if not one.startswith("schema="))
        self.schema = unquote(schemas[-1]) if schemas else DEFAULT_SCHEMA
        if not re.fullmatch("[a-z_][a-z0-9_]{0,62}", self.schema):
            raise InvalidInput("The schema in db must be a name of lower-case letters, digits and _.")
        try:
            given = conninfo_to_dict(f"{start}?{for_libpq}" if for_libpq else start)
        except (psycopg.Error, UnicodeError):
            raise InvalidInput(_why_refused(for_libpq)) from None
        self.options = _DEFAULT_OPTIONS | {name: str(value) for name, value in given.items()}
        self.options |= {"client_encoding": "UTF8"} | _system_trust(self.options)

    def lock(self, *name: str) -> int:
        """The number of an advisory lock. Stores in other schemas of the database get other numbers."""
        return lock_number(self.schema, *name)


def lock_number(*name: str) -> int:
    """The number of the advisory lock with this name."""
    text = "\0".join(("trinitas", *name)).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest(), signed=True)


def _libpq_defaults() -> dict[str, str]:
    """Each option that libpq knows, with the value that it has unless the URL gives one."""
    return {one.keyword.decode(): os.fsdecode(one.val or b"") for one in psycopg.pq.Conninfo.get_defaults()}


def _why_refused(query: str) -> str:
    """Say what is wrong with a URL that libpq refuses."""
    for parameter in query.split("&"):
        name = unquote(parameter.partition("=")[0])
        if "password" in name.lower():  # what follows may be the rest of it
            break
        if name and name not in _libpq_defaults() and parameter != "ssl=true":
            return f"db has the parameter {name!r}, which PostgreSQL does not know. Take it out of the URL."
    return _NOT_A_URL


def _system_trust(given: dict[str, str]) -> dict[str, str]:
    """The options that make libpq trust the public authorities, if a URL asks for that.

    With `sslrootcert=system`, the OpenSSL in psycopg's wheels looks in a folder that does not exist.
    """
    options = _libpq_defaults() | given
    if "service" in given or given.get("sslmode", "verify-full") != "verify-full":
        return {}  # a service's file may name an authority, and libpq refuses `system` in a weaker mode
    folder = f"{environment.get('APPDATA')}/postgresql" if os.name == "nt" else "~/.postgresql"
    has_none = not options["sslrootcert"] and not (environment.absolute(folder) / "root.crt").exists()
    if options["sslrootcert"] != "system" and not (has_none and options["sslmode"] == "verify-full"):
        return {}
    if environment.get("SSL_CERT_DIR"):  # only OpenSSL itself reads a folder
        return {"sslmode": "verify-full", "sslrootcert": "system"}
    return {"sslmode": "verify-full", "sslrootcert": ssl.get_default_verify_paths().cafile or certifi.where()}
