"""Add, list, search and read Minds, and write notes into them."""

import contextlib
import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from trinitas.errors import InvalidInput, NotFound, StoreError
from trinitas.files import markdown, text_files
from trinitas.memory import checks, removal, writing
from trinitas.memory.notes import Notes
from trinitas.minds import NOTE_PREFIX
from trinitas.records import Record, Results, Stats
from trinitas.store import memories, minds, sources, totals
from trinitas.store.filters import Filter
from trinitas.store.minds import Mind

if TYPE_CHECKING:
    from trinitas.minds.vault import Synced, Vault

MOST_TAGS = 100
TITLE_WORDS = 10


class Minds(Notes):
    def add(
        self, name: str, folder: str | os.PathLike[str] | None = None, *, read_only: bool = False
    ) -> Mind:
        """Add a Mind, or change the folder or mode of one. `sync` then indexes it."""
        ns = self.scope.to_write(checks.name(name, "NAME"))
        root = Path(folder).expanduser().resolve() if folder else None
        if root and not root.is_dir():
            raise InvalidInput(f"{root} is not a folder. Name one that exists.")
        with self._write() as tx:
            known = minds.find(tx, ns) or Mind(ns)
            mind = known._replace(folder=str(root) if root else known.folder, read_only=read_only)
            minds.put(tx, mind)
        return mind

    def remove(self, name: str) -> int:
        """Drop a Mind and the index of its files. The files stay, and so do its other memories."""
        with self._write() as tx:
            ns = self._added(name).ns
            minds.remove(tx, ns)
            mirrored = {
                name: one.key for name, one in sources.of_kind(tx, ns, sources.VAULT).items() if one.key
            }
            for source in mirrored:
                sources.drop(tx, ns, source)
        return removal.remove(self.engine.database, list(mirrored.values()))

    def select(self, name: str | None) -> None:
        """Choose the Mind that is meant when none is named."""
        with self._write() as tx:
            minds.select(tx, name and self._added(name).ns)

    def sync(
        self, name: str, progress: Callable[[int], object] = lambda left: None, *, revive: bool = False
    ) -> "Synced":
        self.scope.check_writable()
        if not (mind := self._added(name)).folder:
            raise InvalidInput(
                f"The Mind {name!r} has no folder. `trinitas mind add NAME FOLDER` gives it one."
            )
        return self._vault(mind).sync(progress, revive=revive)

    def added(self) -> list[Mind]:
        with self._read() as tx:
            return [mind for mind in minds.every(tx) if self.scope.sees(mind.ns)]

    def find(self, mind_id: str | None) -> Mind:
        """The one that is named; else the selected one; else the caller's namespace."""
        added = self.added()
        if not mind_id:
            mind_id = next((mind.ns for mind in added if mind.selected), self.ns)
        ns = self.scope.to_write(mind_id)
        if mind := next((mind for mind in added if mind.ns == ns), None):
            return mind
        if ns != self.ns and not self.entry_count(ns):
            raise NotFound(f"mind_id {ns!r} names no Mind. list_minds shows them.")
        return Mind(ns)

    def entry_count(self, ns: str) -> int:
        with self._read() as tx:
            return totals.by(tx, "ns", Filter(namespaces=self.scope.to_list(ns))).get(ns, 0)

    def vocabulary(self, mind: Mind) -> Stats:
        wanted = Filter(namespaces=[mind.ns])
        with self._read() as tx:
            stats = totals.stats(tx, wanted)
            stats.tags = totals.by(tx, "tag", wanted, MOST_TAGS)
        return stats

    def query(self, text: str, mind_id: str | None = None, limit: int = 5) -> Results:
        """Unlike `search`, it leaves `global` out."""
        ns = self.find(mind_id).ns
        return self.scoped(allowed=(ns,)).search(text, ns=ns, limit=limit)

    def path_of(self, record: Record) -> str:
        """Relative to the vault. The id stands in where there is no file, or its name is not stored as it
        is."""
        named = self._mirror(Mind(record.ns), record.refs[0]) if record.refs else None
        return record.refs[0] if named and named.id == record.id else record.id

    def entry(self, path: str, mind_id: str | None = None) -> Record:
        """Only what is indexed can be read, so no path leads to any other file."""
        mind, path = self.find(mind_id), checks.text(path, "path", checks.LONGEST_LABEL)
        for spelling in (path, path.replace("\\", "/").removeprefix("./")):
            if self._mirror(mind, spelling) and mind.folder and not self.settings.read_only:
                with contextlib.suppress(OSError, StoreError):  # the index has the last state that was seen
                    self._vault(mind).refresh(spelling)
            if record := self._mirror(mind, spelling):
                return record
        with self._read() as tx:
            if (record := memories.by_id(tx, path)) and record.ns == mind.ns:
                return record
        raise NotFound(
            f"path {path[:200]!r} names no entry of the Mind {mind.ns!r}. Take one from query_knowledge_base."
        )

    def add_note(self, content: str, title: str | None = None, mind_id: str | None = None) -> Record:
        """In a vault it becomes a new file."""
        mind = self.find(mind_id)
        self.scope.check_writable()
        content = checks.text(content, "content", self.settings.max_content_length)
        safe = writing.masked(content, self.settings)  # before it is cut
        note = markdown.parse(safe)
        title = (title or "").strip() or note.title or _opening_words(note.body)
        draft = self._draft(
            mind.ns, type="note", content=content, title=title, tags=note.tags, origin=minds.NOTE
        )
        with self._write() as tx:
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
        root, stem = Path(str(mind.folder)), NOTE_PREFIX + text_files.file_name(title).replace(" ", "_")
        for number in itertools.count(1):
            path = f"{stem}.md" if number == 1 else f"{stem}_{number}.md"
            with self._read() as tx:
                if sources.find(tx, mind.ns, sources.vault_file(path)):
                    continue
            try:
                _write_new(root / path, text.replace("\0", "\ufffd").encode())
                break
            except FileExistsError:
                continue
            except OSError as error:
                raise StoreError(
                    f"The folder of the Mind {mind.ns!r} cannot be written: {error.strerror}."
                ) from None
        return path

    def _mirror(self, mind: Mind, path: str) -> Record | None:
        with self._read() as tx:
            source = sources.find(tx, mind.ns, sources.vault_file(path))
            found = memories.by_keys(tx, [source.key] if source and source.key else [])
        return next((record for record in found if record.ns == mind.ns), None)

    def _added(self, name: str) -> Mind:
        for mind in self.added():
            if mind.ns == name:
                return mind
        raise NotFound(f"No Mind is named {name!r}. `trinitas mind list` shows them.")

    def _vault(self, mind: Mind) -> "Vault":
        from trinitas.minds.vault import Vault

        return Vault(self, mind)


def _write_new(path: Path, content: bytes) -> None:
    file = path.open("xb")  # fails on a link too, even a broken one
    try:
        with file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError:  # only now is the file known to be ours to remove
        with contextlib.suppress(OSError):
            path.unlink()
        raise


def _opening_words(text: str) -> str:
    line = next((line for line in text[:2000].splitlines() if line.strip("#-* \t")), "Note")
    return " ".join(line.strip("#-* \t").split()[:TITLE_WORDS])[:80].rstrip(".,:;") or "Note"
