"""What a commit did to a file or a symbol."""

import posixpath

import msgspec

ADDED, DELETED, MOVED = "added", "deleted", "moved"


class Change(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """One change. For a symbol, the paths are of the files that define it."""

    commit: str
    kind: str
    path: str
    new_path: str | None = None
    new_name: str | None = None
    is_unlike: bool = False
    """Whether a symbol's move rests on its name alone. It may have been rewritten, or be another."""
    in_its_place: str | None = None
    """A name that was newly defined where a deleted symbol stood."""


def file_key(path: str) -> str:
    """Return the name under which a file's changes are kept. It cannot be a symbol's."""
    return "/" + posixpath.basename(path)


def is_named_by(path: str, named: str) -> bool:
    """Return whether a path in the repository is the one that a memory names, perhaps without its folders."""
    return path == named or path.endswith(f"/{named}")
