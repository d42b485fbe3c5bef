"""`trinitas token`."""

import contextlib
from collections.abc import Iterator
from typing import Any

import click

from trinitas import times
from trinitas.access import Access
from trinitas.access.remote_callers import own_ns_of
from trinitas.cli.common import json_option, say, say_json
from trinitas.cli.own_store import db_option
from trinitas.errors import NotFound
from trinitas.memory import Memory
from trinitas.memory.scope import EVERY


@contextlib.contextmanager
def _access(db: str | None) -> Iterator[Access]:
    """Open the store's tokens. `--db` may come before the subcommand or after it."""
    parent = click.get_current_context().parent
    if parent and not db:
        db = parent.params.get("db")
    with Memory(db, embeddings="off") as memory:
        yield Access(memory)


def _print_token(secret: str, as_json: bool) -> None:
    if as_json:
        say_json({"token": secret})
    else:
        say(secret)


@click.group(invoke_without_command=True)
@db_option
@json_option
def token(db: str | None, as_json: bool) -> None:
    """Print the owner's token, which the network transports ask for, or manage named tokens."""
    if click.get_current_context().invoked_subcommand is None:
        with _access(db) as access:
            secret = access.owner_token()
        if secret is None:
            raise NotFound(
                "The owner's token was made on another replica, and the database has only its digest. "
                "`trinitas token rotate` makes a new one for all of them."
            )
        _print_token(secret, as_json)


@token.command()
@click.argument("name", required=False)
@db_option
@json_option
def rotate(name: str | None, db: str | None, as_json: bool) -> None:
    """Replace the owner's token, or a named one, and print the new one. The old one is refused at once."""
    with _access(db) as access:
        _print_token(access.renew(name) if name else access.rotate(), as_json)


@token.command()
@click.argument("name")
@click.option("--ns", "namespaces", multiple=True, help="Limit it to this namespace. May be repeated.")
@click.option("--read-only", is_flag=True, help="It cannot change anything.")
@db_option
@json_option
def create(name: str, namespaces: tuple[str, ...], read_only: bool, db: str | None, as_json: bool) -> None:
    """Make a named token and print it. Only its digest is kept, so it cannot be shown again."""
    allowed = ",".join(namespaces).split(",") if namespaces else []
    with _access(db) as access:
        _print_token(access.create(name, allowed, read_only), as_json)


@token.command()
@click.argument("name")
@db_option
def revoke(name: str, db: str | None) -> None:
    """Withdraw a named token. Running servers refuse it at once, and close its connections."""
    with _access(db) as access:
        access.revoke(name)


@token.command("list")
@db_option
@json_option
def list_tokens(db: str | None, as_json: bool) -> None:
    """Show the named tokens with their limits and their own namespaces."""
    with _access(db) as access:
        rows: list[dict[str, Any]] = [
            {
                "name": grant.name,
                "ns": grant.namespaces or (EVERY,),
                "own_ns": own_ns_of(grant),
                "read_only": grant.read_only,
                "created_at": times.iso(times.from_ms(grant.created_ms)),
            }
            for grant in access.named()
        ]
    if as_json:
        say_json({"tokens": rows})
        return
    for row in rows:
        mode = "read-only" if row["read_only"] else "read-write"
        say(f"{row['name']}  {','.join(row['ns'])}  {mode}  {row['created_at'][:10]}  {row['own_ns']}")
