"""`trinitas token`."""

import contextlib
from collections.abc import Iterator

import click

from trinitas import times
from trinitas.access import Access
from trinitas.cli.common import db_option, json_option, say, say_json
from trinitas.memory import Memory


@contextlib.contextmanager
def _access(db: str | None) -> Iterator[Access]:
    """`--db` may stand before the subcommand or after it."""
    parent = click.get_current_context().parent
    with Memory(db or (parent.params.get("db") if parent else None), embeddings="off") as memory:
        yield Access(memory)


def _show(secret: str, as_json: bool) -> None:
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
            _show(access.owner_token(), as_json)


@token.command()
@db_option
@json_option
def rotate(db: str | None, as_json: bool) -> None:
    """Replace the owner's token, and print the new one. Running servers refuse the old one at once."""
    with _access(db) as access:
        _show(access.rotate(), as_json)


@token.command()
@click.argument("name")
@click.option("--ns", "namespaces", multiple=True, help="Limit it to this namespace. May be repeated.")
@click.option("--read-only", is_flag=True, help="It cannot change anything.")
@db_option
@json_option
def create(name: str, namespaces: tuple[str, ...], read_only: bool, db: str | None, as_json: bool) -> None:
    """Make a named token and print it. Only its digest is kept, so it cannot be shown again."""
    with _access(db) as access:
        _show(access.create(name, [ns for some in namespaces for ns in some.split(",")], read_only), as_json)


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
    """Show the named tokens and their limits."""
    with _access(db) as access:
        rows = [
            (
                grant.name,
                grant.namespaces or ("*",),
                grant.read_only,
                times.iso(times.from_ms(grant.created_ms)),
            )
            for grant in access.named()
        ]
    if as_json:
        say_json(
            {
                "tokens": [
                    dict(zip(("name", "ns", "read_only", "created_at"), row, strict=True)) for row in rows
                ]
            }
        )
        return
    for name, namespaces, read_only, created_at in rows:
        say(
            f"{name}  {','.join(namespaces)}  {'read-only' if read_only else 'read-write'}  {created_at[:10]}"
        )
