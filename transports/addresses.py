"""Addresses as users write them, and the sockets that listen on them."""

import errno
import ipaddress
import os
import socket
from typing import NamedTuple
from urllib.parse import urlsplit

LOOPBACK = "127.0.0.1"


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse(text: str, default_host: str) -> Address:
    """Parse a port, `host:port` or a URL. Raises ValueError."""
    if text.isdigit():
        text = f":{text}"
    parts = urlsplit(text if "://" in text else f"//{text}")
    if parts.port is None:
        raise ValueError("it names no port")
    return Address(parts.hostname or default_host, parts.port)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def listen(address: Address, spare_ports: int = 0) -> socket.socket:
    """Listen on the address, or on one of the `spare_ports` after it if it is taken. Raises OSError."""
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE and spare_ports:
            return listen(address._replace(port=address.port + 1), spare_ports - 1)
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise OSError(f"Cannot listen on {address}: {reason}. Choose another address.") from None
