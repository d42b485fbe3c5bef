"""Compare a Mind's entry with its file. An entry cannot be edited, so the file always decides."""

import contextlib
import os
from pathlib import Path
from typing import Any

from trinitas import redaction
from trinitas.git.project import Project
from trinitas.mirrors import copies, documents, folder
from trinitas.records import Record
from trinitas.settings import Settings
from trinitas.store import minds, sources
from trinitas.store.database import Transaction


def changes(tx: Transaction, entry: Record, here: Project | None, settings: Settings) -> dict[str, Any]:
    """Return the fields that an entry has by its file, or else its mark. It is `stale` if that is gone."""
    mind, path = minds.find(tx, entry.ns), entry.refs[0] if entry.refs else ""
    source = sources.find(tx, entry.ns, sources.vault_file(path))
    if not (mind and mind.folder and source) or Path(path).is_absolute() or ".." in Path(path).parts:
        return {}  # it was imported
    root = Path(mind.folder)
    if here and root.is_relative_to(here.main_root):  # a worktree has its own copy of the folder
        own = here.root / root.relative_to(here.main_root)
        root = own if os.path.lexists(own / path) else root
    try:
        if (source.stamp or "").startswith(f"{folder.stamp((root / path).lstat())} "):
            return {}
        fields = documents.read(root, path, settings.max_content_length).fields
    except (OSError, documents.Unsuitable) as error:
        is_missing = isinstance(error, FileNotFoundError | NotADirectoryError)
        if isinstance(error, OSError) and not (is_missing and _is_mounted(root, mind)):
            return {"unchecked": f"{path} cannot be read ({error.strerror})"}
        return {"stale": f"this is no longer in {path}"}
    shown = {name: fields.get(name) for name in copies.SHOWN}
    shown = redaction.redact_json(shown) if settings.redact_secrets else shown
    return shown | ({"updated_at": fields["updated_at"]} if shown["content"] != entry.content else {})


def _is_mounted(root: Path, mind: minds.Mind) -> bool:
    """Return False for a missing folder, or the empty one where a disk is not mounted."""
    with contextlib.suppress(OSError):
        return any(root.iterdir()) or mind.folder_id == folder.identity_of(root)
    return False
