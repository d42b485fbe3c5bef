"""Forget a session on teams' servers, even while one is away.

What waits in a spool is dropped at once. The request itself is kept in a file until its server has had it.
"""

import contextlib
import json
import shutil
from pathlib import Path

from protocol.errors import RpcError
from trinitas import times
from trinitas.errors import Forbidden, StoreError
from trinitas.events import spool
from trinitas.files.private_files import atomic_write
from trinitas.files.text_files import path_digest
from trinitas.memory.scope import EVERY
from trinitas.remote import memberships
from trinitas.remote.memberships import Membership
from trinitas.results.budget import Json
from trinitas.settings import Settings

ANSWER_SECONDS = 120.0
HOOK_SECONDS = 1.5


def servers(settings: Settings) -> list[Membership]:
    """Return one membership for each server that any project has joined."""
    return list({one.url: one for one in memberships.every(settings).values()}.values())


def drop_from_spools(settings: Settings, chosen: Json, only: Membership | None = None) -> None:
    """Take what a filter of `forget` selects out of all that waits for a server, or for `only` a project."""
    if "tags" in chosen or chosen == {"ns": EVERY}:  # an event has no tags, and the other is no filter
        return
    before = times.parse(chosen.get("date_before"), "date_before")
    for name, one in memberships.every(settings).items():
        is_named = chosen.get("ns") in (None, EVERY, name, one.ns or one.shared_name)
        if is_named and (only is None or (one.url, one.shared_name) == (only.url, only.shared_name)):
            spool.for_server(settings, one.url, one.ns or name).remove(
                lambda event: (
                    chosen.get("session_id") in (None, event.session_id)
                    and chosen.get("type") in (None, event.type)
                    and (before is None or event.time < before)
                )
            )


def ask(settings: Settings, server: Membership, arguments: Json, timeout: float = ANSWER_SECONDS) -> Json:
    """Call `forget` on a server. If that raises `StoreError`, a confirmed call is owed to it."""
    from trinitas.remote.remote import Remote

    debt = _folder(settings, server.url) / f"{path_digest(json.dumps(arguments), 16)}.json"
    if arguments.get("confirm"):
        with atomic_write(debt) as file:
            file.write(json.dumps(arguments).encode())
    remote = Remote(server.url, settings, ns=server.ns or server.shared_name)
    try:
        result = remote.request("tools/call", {"name": "forget", "arguments": arguments}, None, timeout)
    except RpcError as error:
        raise StoreError(f"{server.url} refused: {error}") from None
    debt.unlink(missing_ok=True)
    if result.get("isError"):
        raise Forbidden(f"{server.url} refused: {result['content'][0]['text']}")
    return dict(result["structuredContent"])


def deliver(settings: Settings, url: str) -> list[str]:
    """Make the calls that a server is owed, and return its refusals. Raise `StoreError` if it is away."""
    refusals = []
    for debt in sorted(_folder(settings, url).glob("*.json")):
        for server in (one for one in servers(settings) if one.url == url):
            try:
                with contextlib.suppress(OSError, ValueError):  # another hook was quicker
                    ask(settings, server, json.loads(debt.read_bytes()), HOOK_SECONDS)
            except Forbidden as error:
                refusals.append(str(error))
    return refusals


def readdress(settings: Settings, old_url: str, new_url: str) -> None:
    """Owe a new address what an old one is owed. Any server may hear it: a session is forgotten on all."""
    with contextlib.suppress(FileNotFoundError):
        shutil.copytree(_folder(settings, old_url), _folder(settings, new_url), dirs_exist_ok=True)


def _folder(settings: Settings, url: str) -> Path:
    return settings.hooks_folder / f"to-forget-{path_digest(url, 12)}"
