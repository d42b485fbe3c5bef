"""Read the past of one project, or of all, into the store. Reading it again adds only what is new."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from pathlib import Path

import msgspec

from trinitas import times
from trinitas.code.checker import MAIN_BRANCHES
from trinitas.events import commits
from trinitas.events.event import Event
from trinitas.events.readers.steps import NOT_RECORDED
from trinitas.events.report import Report
from trinitas.exchange.importer import Importer
from trinitas.exchange.items import Located
from trinitas.git import past_folders, project
from trinitas.git.project import Project
from trinitas.git.runner import GitFailed
from trinitas.learning import history, repository
from trinitas.learning.bookmarks import Bookmarks
from trinitas.learning.outbox import Outbox, Parcel
from trinitas.learning.repository import KnownCommit
from trinitas.memory import mirroring, namespaces
from trinitas.memory.forgetting import arrivals
from trinitas.memory.scope import DEFAULT
from trinitas.memory.scoped_store import ScopedStore
from trinitas.mirrors import places
from trinitas.mirrors.copies import Copy
from trinitas.privacy import markers
from trinitas.records import COMMIT, Record
from trinitas.sessions import old_opt_outs
from trinitas.store import memories
from trinitas.store.filters import Filter

_Groups = dict[str, tuple[Project | None, list[history.Session]]]
"""By a project's name, or by a folder outside any: the project if there is one, and its sessions."""
Progress = Callable[[int], object]
"""Called with the number of transcripts and repositories that are left."""


class Learned(msgspec.Struct):
    """What `learn` found."""

    sessions: int = 0
    projects: list[str] = []
    added: Counter[str] = msgspec.field(default_factory=Counter)
    """How many memories of each type are new."""
    updated: int = 0
    removed: int = 0
    """Sections, records and notes that have left their files since the last look."""
    known: int = 0
    left_out: int = 0
    """Forgotten, private or opted out."""
    private_by_reason: Counter[str] = msgspec.field(default_factory=Counter)
    other_steps: Counter[str] = msgspec.field(default_factory=Counter)
    """The steps of Cursor's and Antigravity's chats that are not recorded, by their names there."""
    erased: int = 0
    """Events that had been stored though they quote a private section."""
    opted_out: list[str] = []
    failures: list[str] = []

    def add(self, report: Report) -> None:
        """Count what became of some items."""
        self.added += report.types
        self.updated += report.updated
        self.left_out += report.forgotten + report.private
        self.private_by_reason += report.private_by_reason
        self.erased += report.erased
        self.known += report.skipped - report.forgotten - report.private
        self.failures += report.failures
        for reason, omissions in report.left_out.items():
            if name := reason.partition(NOT_RECORDED)[2]:
                self.other_steps[name] += omissions.count


class Learner:
    """One run of `learn`."""

    def __init__(
        self, store: ScopedStore, *, dry_run: bool, progress: Progress, outbox: Outbox | None = None
    ) -> None:
        """`outbox` takes what is for teams' servers. Without it, all is stored in `store`."""
        self._outbox = outbox
        self.joined: dict[str, str] = {}
        """The name of each project that was learnt for a team, by its namespace here."""
        self._store, self._dry_run, self._progress = store, dry_run, progress
        self._learned = Learned()
        self._left = 0
        self._commits_made: list[Event] = []
        self._note_folders: dict[str, set[str]] = {}
        """By namespace, Claude Code's folders of notes that are yet to be read."""

    def run(self, folder: Path | None) -> Learned:
        """Learn the project that holds `folder`, or with None every project that a host has a session of."""
        wanted = project.around(str(folder)) if folder else self._store.scope.project
        if not self._dry_run:
            arrivals.complete_old_tombstones(self._store)
        groups = self._group(history.find(self._learned.failures.append), folder, wanted)
        self._left = sum(len(sessions) + 1 for _, sessions in groups.values())
        repositories = {wanted.name: wanted} if wanted else {}
        for name, (found, sessions) in groups.items():
            of_claude_code = [one.source.path for one in sessions if one.host.id == "claude-code"]
            old_opt_outs.enter(self._store, of_claude_code, self._outbox.never_sent if self._outbox else None)
            if markers.is_marked(found.root if found else Path(name), found):
                self._learned.opted_out.append(str(found.root if found else name))
                repositories.pop(name, None)
                self._advance(len(sessions) + 1)
                continue
            worked_in = self._learn_sessions(found, sessions)
            for one in filter(None, [found, *worked_in]) if folder is None else ():
                if present := past_folders.present_form_of(one):
                    repositories.setdefault(present.name, present)
        # Only now, since a session of any folder may have made a repository's commits.
        for found in repositories.values():
            if not markers.is_marked(found.root, found):
                self._learn_repository(found)
        for ns in list(self._note_folders):
            self._learn_files(None, ns, {})
        return self._learned

    def _group(
        self, sessions: Iterable[history.Session], folder: Path | None, wanted: Project | None
    ) -> _Groups:
        """Return each project, or each folder outside any, with the transcripts that began there."""
        groups: _Groups = {wanted.name: (wanted, [])} if wanted else {}
        for session in sessions:
            found = session.project
            name = found.name if found else str(session.folder)
            if folder is None or (history.has_worked_in(session, wanted) if wanted else name == str(folder)):
                groups.setdefault(name, (found, []))[1].append(session)
        return groups

    def _learn_sessions(self, found: Project | None, transcripts: list[history.Session]) -> list[Project]:
        """Store sessions that began in a project, each part where it belongs. Return where that was."""
        self._learned.sessions += len(transcripts)
        ns = self._namespace_of(found)
        bookmarks = Bookmarks(self._store, ns)
        if not self._outbox:  # a server may lack what this store has
            bookmarks.look_up(transcripts)
        items = _noting_commits(self._sessions(transcripts, bookmarks), self._commits_made)
        importer = self._import(items, ns, are_sessions=True)
        # Only its transcripts lead to a project that shares this one's namespace.
        sharers = {one.name for one, its_ns in importer.projects.items() if its_ns == ns}
        if not self._dry_run and sharers <= {found and found.name}:
            bookmarks.save()
        self._learned.known += sum(bookmarks.passed_over.values())
        self._list([ns] if bookmarks.passed_over else [])
        for notes in filter(None, map(history.notes_beside, transcripts)):
            self._note_folders.setdefault(ns, set()).add(places.name_of_notes(notes))
        self._advance(1)
        self._list(importer.projects.values() or [ns])
        return list(importer.projects)

    def _learn_repository(self, found: Project) -> None:
        ns = self._namespace_of(found)
        self._list([ns])
        made = [commit for commit in self._commits_made if commit.ns == ns]
        parcel = self._outbox and self._outbox.parcel_of(found, self._store.settings.ns)
        try:
            if self._outbox and parcel:
                self._hold_repository(self._outbox, parcel, found, ns, made)
                return
            if found.git_folder:
                logged = repository.log(found.root)
                self._import(repository.unknown(logged, self._commits_to_skip(ns, made)), ns)
                files = repository.missing_files(logged, repository.incomplete_in(self._store, ns))
                self._import(((str(found.root), one) for one in files), ns)
            self._learn_files(found, ns, repository.documents(found.root) if found.git_folder else {})
        except GitFailed as error:
            self._learned.failures.append(f"{found.root}: {error}")

    def _hold_repository(
        self, outbox: Outbox, parcel: Parcel, found: Project, ns: str, made: list[Event]
    ) -> None:
        """Give a team only what is committed. Claude Code's notes are personal."""
        self.joined[ns] = found.name
        self._note_folders.pop(ns, None)
        if not found.git_folder:
            return
        importer = Importer(self._store, into=ns)
        there = parcel.call("command_known", {"with_repository": True})
        known, parcel.copies = set(there["commits"]), msgspec.convert(there["copies"], list[Copy])
        if self._store.settings.capture == "all" or self._learned.left_out or outbox.report.forgotten:
            known.update(map(commits.name_of, made))
        logged = repository.log(found.root)
        new = (commit for _, commit in repository.unknown(logged, known))
        is_main = found.branch in {*MAIN_BRANCHES, found.default_branch} - {None}
        outbox.add(parcel, [*new, *repository.committed_parts(found.root, is_main)], importer)
        stored = [KnownCommit(id, name, times.from_ms(at)) for id, name, at in there["without_files"]]
        waiting = [
            KnownCommit(one.source_name, commits.name_of(one), one.time)
            for one in parcel.events
            if one.type == COMMIT
        ]
        parcel.add_files(repository.missing_files(logged, stored + waiting))
        self._learned.add(importer.outcome)

    def _namespace_of(self, found: Project | None) -> str:
        return self._store.settings.ns or (namespaces.of_project(self._store, found) if found else DEFAULT)

    def _list(self, learnt: Iterable[str]) -> None:
        self._learned.projects = list(dict.fromkeys([*self._learned.projects, *learnt]))

    def _sessions(self, transcripts: list[history.Session], bookmarks: Bookmarks) -> Iterator[Located]:
        """Yield what these transcripts hold, unless the store is known to have it."""
        changed = [one for one in transcripts if one not in bookmarks.passed_over]
        self._advance(len(transcripts) - len(changed))
        for session in changed:
            yield from bookmarks.items(session)
            self._advance(1)

    def _commits_to_skip(self, ns: str, in_transcripts: list[Event]) -> set[str]:
        """Return the short hash, or else the message, of each commit that a session made.

        One that is in a transcript and not in the store was forgotten, and the log must not bring it back.
        """
        with self._store.read() as tx:
            stored = memories.newest(tx, Filter.in_any_state([ns], types=(COMMIT,), activity=True))
        made: list[Record | Event] = [*stored]
        if self._store.settings.capture == "all" or self._learned.left_out:
            made += in_transcripts
        return set(map(commits.name_of, made))

    def _learn_files(self, checkout: Project | None, ns: str, listed: dict[str, datetime | None]) -> None:
        """Copy a project's instructions and decisions, and the notes that Claude Code keeps on it."""
        notes = list(self._note_folders.pop(ns, ()))
        outcome = mirroring.learn(self._store, ns, checkout, listed, notes, dry_run=self._dry_run)
        learned = self._learned
        learned.added += outcome.added
        learned.updated += outcome.updated
        learned.removed += outcome.gone
        learned.left_out += outcome.forgotten
        learned.known += outcome.known
        learned.failures += outcome.failures

    def _import(self, items: Iterable[Located], ns: str, *, are_sessions: bool = False) -> Importer:
        """Import items into a namespace. Sessions go to their own projects, unless the user named one."""
        by_project = are_sessions and not self._store.settings.ns
        # Whoever runs this has not written the files, whatever their front matter says.
        store = self._store.scoped(author="agent", home=ns)
        importer = Importer(store, into=None if by_project else ns, dry_run=self._dry_run)
        outbox = self._outbox
        outcome = importer.run(
            outbox.sort(items, importer, store.settings.ns) if outbox and are_sessions else items
        )
        self._learned.add(outcome)
        if outbox:
            outbox.count_kept_here(outcome)
        return importer

    def _advance(self, steps: int) -> None:
        self._left -= steps
        self._progress(self._left)


def _noting_commits(items: Iterable[Located], found: list[Event]) -> Iterator[Located]:
    """Pass items on, and add those that are commits to a list."""
    for where, item in items:
        if isinstance(item, Event) and item.type == COMMIT:
            found.append(item)
        yield where, item
