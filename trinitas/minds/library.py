"""Add, list, search and read Minds, and write notes into them."""

import contextlib
import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from trinitas.errors import InvalidInput, NotFound, StoreError
from trinitas.files import markdown, text_files
from trinitas.memory import mirror_checks, removal, searching, validation, writing
from trinitas.memory.capability import Capability
from trinitas.mirrors.places import NOTE_PREFIX
from trinitas.records import Record, Results, Stats
from trinitas.redaction import masking
from trinitas.store import memories, minds, sources, totals
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter
from trinitas.store.minds import Mind

if TYPE_CHECKING:
    from trinitas.minds.vault import Synced, Vault

MAX_TAGS = 100
TITLE_WORDS = 10


class Minds(Capability):
    """Named collections of knowledge, each of which may mirror a folder."""

    def add(
        self, name: str, folder: str | os.PathLike[str] | None = None, *, read_only: bool = False
    ) -> Mind:
        """Add a Mind, or change the folder or mode of one. `sync` then indexes it."""
        ns = self.store.scope.to_write(validation.name(name, "NAME"))
        root = Path(folder).expanduser().resolve() if folder else None
        if root and not root.is_dir():
            raise InvalidInput(f"{root} is not a folder. Name one that exists.")
        with self.store.write() as tx:
            existing = minds.find(tx, ns) or Mind(ns)
            mind = existing._replace(folder=str(root) if root else existing.folder, read_only=read_only)
            minds.put(tx, mind)
        return mind

    def remove(self, name: str) -> int:
        """Drop a Mind and the index of its files. The files stay, and so do its other memories."""
        with self.store.write() as tx:
            ns = _registered(tx, name).ns
            minds.remove(tx, ns)
            files = sources.of_kind(tx, ns, sources.VAULT)
            mirrored = {file: source.key for file, source in files.items() if source.key}
            for file in mirrored:
                sources.remove(tx, ns, file)
        return removal.remove_all(self.store, list(mirrored.values()))

    def select(self, name: str | None) -> None:
        """Choose the default Mind, which is used when a call names none."""
        with self.store.write() as tx:
            minds.select(tx, _registered(tx, name).ns if name else None)

    def sync(
        self, name: str, progress: Callable[[int], object] = lambda left: None, *, revive: bool = False
    ) -> "Synced":
        """Index the Mind's folder now. `revive` indexes files again that were forgotten."""
        self.store.scope.check_writable()
        with self.store.read() as tx:
            mind = _registered(tx, name)
        if not mind.folder:
            raise InvalidInput(
                f"The Mind {name!r} has no folder. `trinitas mind add NAME FOLDER` gives it one."
            )
        return self._vault(mind).sync(progress, revive=revive)

    def added(self) -> list[Mind]:
        """List the Minds, by name."""
        with self.store.read() as tx:
            return minds.every(tx)

    def find(self, mind_id: str | None) -> Mind:
        """Return the Mind that is named, or else the selected one, or else the caller's namespace as one."""
        added = self.added()
        if not mind_id:
            mind_id = next((mind.ns for mind in added if mind.selected), self.store.scope.ns)
        ns = self.store.scope.to_write(mind_id)
        for mind in added:
            if mind.ns == ns:
                return mind
        if ns != self.store.scope.ns and not self.entry_count(ns):
            raise NotFound(f"mind_id {ns!r} names no Mind. list_minds shows them.")
        return Mind(ns)

    def entry_count(self, ns: str) -> int:
        """Count the current memories of a Mind."""
        with self.store.read() as tx:
            return totals.by(tx, "ns", Filter(namespaces=self.store.scope.to_list(ns))).get(ns, 0)

    def vocabulary(self, mind: Mind) -> Stats:
        """Return a Mind's totals, with its most used tags."""
        wanted = Filter(namespaces=[mind.ns])
        with self.store.read() as tx:
            stats = totals.stats(tx, wanted)
            stats.tags = totals.by(tx, "tag", wanted, MAX_TAGS)
        return stats

    def query(self, text: str, mind_id: str | None = None, limit: int = 5) -> Results:
        """Search one Mind. Unlike `Memory.search`, it leaves `global` out."""
        ns = self.find(mind_id).ns
        return searching.search(self.store.scoped(allowed=(ns,)), text, Filter(namespaces=[ns]), limit=limit)

    def path_of(self, record: Record) -> str:
        """Return an entry's path within its folder, or its id if `entry` could not find it by a path."""
        if not record.refs:
            return record.id
        path = record.refs[0]
        entry = self._entry_at(record.ns, path)
        return path if entry and entry.id == record.id else record.id

    def entry(self, path: str, mind_id: str | None = None) -> Record:
        """Return the entry with this path or id. Only indexed files can be read."""
        mind = self.find(mind_id)
        path = validation.text(path, "path", validation.LONGEST_LABEL)
        record = self._refreshed_entry(mind, path)
        record = record or self._refreshed_entry(mind, path.replace("\\", "/").removeprefix("./"))
        with self.store.read() as tx:
            record = record or memories.by_id(tx, path)
            checker = mirror_checks.Checker(self.store, tx)
            if record and record.ns == mind.ns and (shown := checker.current(record)):
                return shown
        raise NotFound(
            f"path {path[:200]!r} names no entry of the Mind {mind.ns!r}. Take one from query_knowledge_base."
        )

    def add_note(self, content: str, title: str | None = None, mind_id: str | None = None) -> Record:
        """Add a note to a Mind. If the Mind has a folder, the note becomes a new file there."""
        mind = self.find(mind_id)
        self.store.scope.check_writable()
        content = validation.text(content, "content", self.store.settings.max_content_length)
        redacted = masking.masked(content, self.store.settings)  # a cut could split a secret and hide it
        note = markdown.parse(redacted)
        title = (title or "").strip() or note.title or _opening_words(note.body)
        draft = self.store.draft(
            mind.ns, type="note", content=content, title=title, tags=note.tags, origin=minds.NOTE
        )
        with self.store.write() as tx:
            # Read again: another process may have removed the Mind or changed its folder.
            mind = minds.find(tx, mind.ns) or Mind(mind.ns)
            writing.check_open(tx, mind.ns)
            if not mind.folder:
                return writing.insert(tx, draft)
        title, text = str(draft.record.title), draft.record.content
        if title != note.title and not note.fields:
            text = f"# {' '.join(title.split())}\n\n{text}"
        path = self._create_file(mind, title, text.rstrip("\n") + "\n")
        self._vault(mind).refresh(path)
        return self.entry(path, mind.ns)

    def _create_file(self, mind: Mind, title: str, text: str) -> str:
        """Write a note under a name that no file has or had, and return that name."""
        root = Path(str(mind.folder))
        stem = NOTE_PREFIX + text_files.file_name(title).replace(" ", "_")
        for number in itertools.count(1):
            path = f"{stem}.md" if number == 1 else f"{stem}_{number}.md"
            with self.store.read() as tx:
                if sources.find(tx, mind.ns, sources.vault_file(path)):
                    continue
            try:
                _write_new_file(root / path, text.replace("\0", "\ufffd").encode())
                break
            except FileExistsError:
                continue
            except OSError as error:
                raise StoreError(
                    f"The folder of the Mind {mind.ns!r} cannot be written: {error.strerror}."
                ) from None
        return path

    def _refreshed_entry(self, mind: Mind, path: str) -> Record | None:
        """Return the entry at a path, after indexing its file again if that has changed."""
        if self._entry_at(mind.ns, path) and mind.folder and not self.store.settings.read_only:
            with contextlib.suppress(OSError, StoreError):  # fall back on what was last indexed
                self._vault(mind).refresh(path)
        return self._entry_at(mind.ns, path)

    def _entry_at(self, ns: str, path: str) -> Record | None:
        """Return the indexed entry at a path, if there is one."""
        with self.store.read() as tx:
            source = sources.find(tx, ns, sources.vault_file(path))
            if source is None or not source.key:
                return None
            found = memories.by_keys(tx, [source.key])
        return next((record for record in found if record.ns == ns), None)

    def _vault(self, mind: Mind) -> "Vault":
        """Return the indexer of a Mind's folder."""
        from trinitas.minds.vault import Vault  # slow to import

        # Indexing a changed file is not the caller's write, so a read-only token may trigger it.
        return Vault(self.store.scoped(read_only=self.store.settings.read_only), mind)


def _registered(tx: Transaction, name: str) -> Mind:
    """Return the Mind that was added under this name, or raise `NotFound`."""
    mind = minds.find(tx, name)
    if mind is None:
        raise NotFound(f"No Mind is named {name!r}. `trinitas mind list` shows them.")
    return mind


def _write_new_file(path: Path, content: bytes) -> None:
    """Create a file and flush it to disk. Raises `FileExistsError` instead of overwriting."""
    file = path.open("xb")  # fails on a link too, even a broken one
    try:
        with file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError:  # we created the file, so it is safe to remove
        with contextlib.suppress(OSError):
            path.unlink()
        raise


def _opening_words(text: str) -> str:
    """Return the first few words of a text as a title, or "Note" if it has none."""
    line = next((line for line in text[:2000].splitlines() if line.strip("#-* \t")), "Note")
    return " ".join(line.strip("#-* \t").split()[:TITLE_WORDS])[:80].rstrip(".,:;") or "Note"
