"""Start our server as a host would, and ask it for its tools."""

import itertools
import json
import os
import subprocess

from trinitas.errors import TrinitasError
from trinitas.install import server_entries
from trinitas.install.server_entries import Entry

TIMEOUT_SECONDS = 20
# An entry may come from a cloned project, so nothing else in it is passed on.
_PASSED_FLAGS = ("--db", "--tools")
_PASSED_VARIABLES = ("TRINITAS_HOME", "TRINITAS_TOOLS")
_INITIALIZE = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "doctor", "version": "1"},
}
_LIST_ID = 1
_REQUESTS = (
    {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": _INITIALIZE},
    {"jsonrpc": "2.0", "id": _LIST_ID, "method": "tools/list", "params": {}},
)


def count_tools(entry: Entry) -> int:
    """Return how many tools the entry's server lists. Raise `TrinitasError` if it does not answer."""
    flags = server_entries.flag_values(entry, _PASSED_FLAGS)
    try:
        process = subprocess.run(
            [entry["command"], *itertools.chain(*flags.items())],
            input="".join(f"{json.dumps(request)}\n" for request in _REQUESTS),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            env=_environment(entry),
        )
        replies = {reply["id"]: reply for reply in map(json.loads, process.stdout.splitlines())}
    except (OSError, subprocess.SubprocessError, ValueError) as error:
        raise TrinitasError(str(error)) from None
    reply = replies.get(_LIST_ID)
    if reply is None:
        raise TrinitasError(process.stderr.strip()[-300:])
    if "result" not in reply:
        raise TrinitasError(reply["error"]["message"])
    return len(reply["result"]["tools"])


def _environment(entry: Entry) -> dict[str, str]:
    given = entry["env"] if isinstance(entry.get("env"), dict) else {}
    passed = {name: str(value) for name, value in given.items() if name in _PASSED_VARIABLES}
    return os.environ | passed | {"TRINITAS_EMBEDDINGS": "off", "TRINITAS_READ_ONLY": "true"}
