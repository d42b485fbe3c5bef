"""Servers with small limits, and ways to hold them up."""

import contextlib
import os
import sys

import apsw
import pytest

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def impatient(**constants):
    """The command for a server whose limits are small enough to reach in a test."""
    changes = "".join(
        f"transports.{name.replace('__', '.')} = {value}\n" for name, value in constants.items()
    )
    return (
        sys.executable,
        "-c",
        f"import transports.http.exchange\n{changes}import trinitas.cli\ntrinitas.cli.serve_main()",
    )


@contextlib.contextmanager
def write_lock(home):
    with contextlib.closing(apsw.Connection(str(home / "memory.db"))) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def cancellation(request_id):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}}
