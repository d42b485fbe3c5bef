"""`Memory`, the public class. Its methods turn their arguments into a draft or a filter, and pass it on."""

import contextlib
import copy
import os
from collections.abc import Sequence
from typing import Any, Self

from trinitas import authors, times
from trinitas.errors import InvalidInput, StoreError
from trinitas.git import project
from trinitas.memory import (
    capturing,
    dialog,
    editing,
    handoffs_and_decisions,
    jobs,
    namespaces,
    reading,
    recalling,
    repositories_below,
    searching,
    staleness,
    summaries,
    tasks,
    tidying,
    timeline,
    validation,
)
from trinitas.memory.engine import Engine, Use
from trinitas.memory.forgetting import erasing
from trinitas.memory.handoffs_and_decisions import Lines
from trinitas.memory.lessons import listing
from trinitas.memory.scope import EVERY, Scope
from trinitas.memory.scoped_store import Progress, ScopedStore
from trinitas.records import (
    Concern,
    Detail,
    Forgotten,
    HandoffStatus,
    Link,
    Marked,
    Mode,
    Page,
    Recalled,
    Record,
    Results,
    Role,
    Saved,
    SessionStats,
    Stats,
    Task,
)
from trinitas.settings import Settings
from trinitas.store import backups
from trinitas.store.database import NO_LIMIT
from trinitas.store.filters import Filter
from trinitas.store.namespaces import of_project
from trinitas.times import When


class Memory:
    """A store of memories. It is safe to share between threads, and its file between processes.

    >>> with Memory(ns="shop") as memory:
    ...     memory.capture("Refunds over 500 euros need a second approval.", "decision")
    ...     hits = memory.search("who signs off large refunds?")
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        ns: str | None = None,
        download_patience: float = 60.0,
        use: Use = "lasting",
        **settings: object,
    ) -> None:
        """Open the store at `path`, or the user's own.

        `ns` defaults to the project around the working folder. A search waits `download_patience` seconds
        for a model that is still downloading. Other keywords are settings, such as `embeddings="off"`.
        """
        loaded = Settings.load(db=os.fspath(path) if path else None, ns=ns, **settings)
        _default_namespace(loaded)  # a wrong one is refused before the file is made
        self.engine = Engine(loaded, download_patience, use)
        self._may_outlast_its_name = use == "lasting" and not loaded.uses_postgres
        self._tidies_up = use == "lasting"
        if loaded.uses_postgres:
            self._check_for_restore(loaded, may_write=use != "viewing" and not loaded.read_only)
        self._place_in(project.current(), loaded)
        for job in jobs.upkeep(self.store) if use == "lasting" else ():
            self.store.run_in_background(job)

    def _check_for_restore(self, settings: Settings, may_write: bool) -> None:
        from trinitas.memory.forgetting import restored_dumps

        try:
            restored_dumps.check(ScopedStore(self.engine, Scope(), settings), may_write)
        except BaseException:
            self.engine.close()
            raise

    def _place_in(self, here: project.Project | None, settings: Settings) -> None:
        home = _default_namespace(settings)
        scope = Scope(project=here, read_only=settings.read_only, author=authors.of_this_process())
        store = ScopedStore(self.engine, scope, settings)
        if home is None and here is not None:
            home = namespaces.of_project(store, here)
        self.settings, self._store = settings, store.scoped(home=home)
        self._follows_project = self._may_outlast_its_name and not settings.ns

    @property
    def store(self) -> ScopedStore:
        """The store as this caller sees it. A sync or a merge may move its project to another namespace."""
        store = self._store
        if self._follows_project and store.scope.project:
            with contextlib.suppress(StoreError), store.read() as tx:
                ns = of_project(tx, store.scope.project.name)
                store = self._store = store.scoped(home=ns) if ns else store
        return store

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the background work and close the store."""
        if self._tidies_up and backups.purge_requests(self.settings):
            from trinitas.memory.forgetting import backup_purging

            backup_purging.purge_if_requested(self._store)
        self.engine.close()

    @property
    def ns(self) -> str:
        """The namespace that memories go to unless another is named."""
        return self.store.scope.ns

    @property
    def scope(self) -> Scope:
        """Who is calling, and which namespaces they may use."""
        return self.store.scope

    def as_opened_with(self, settings: Settings, found: project.Project | None) -> Self:
        """The same open store, as if it had been opened with these settings in a project."""
        view = copy.copy(self)
        view._place_in(found, settings)
        return view

    def in_project(self, found: project.Project | None) -> Self:
        """The same open store, as if it had been opened in another project."""
        if found == self.scope.project:
            return self
        home = _default_namespace(self.settings) or (found and namespaces.of_project(self.store, found))
        return self.scoped(project=found, home=home)

    def scoped(self, **changes: Any) -> Self:
        """The same open store as another caller sees it. The keywords are fields of `Scope`."""
        view = copy.copy(self)
        view._store = self.store.scoped(**changes)
        view._follows_project &= changes.keys().isdisjoint(("home", "project", "allowed"))
        return view

    # Storing

    def capture(
        self,
        content: str,
        type: str = "note",
        tags: Sequence[str] | None = None,
        *,
        title: str | None = None,
        ns: str | None = None,
        metadata: dict[str, Any] | None = None,
        importance: float | None = None,
        expires_at: When | None = None,
        supersedes: str | None = None,
        refs: Sequence[str] | None = None,
        when: str | None = None,
    ) -> Saved:
        """Store a memory. If a current memory of the namespace has the same text, return that one's id.

        `supersedes` is the id of a memory that this one makes wrong. That one leaves searches and briefings,
        and can still be read by its id. `refs` are the files that it is about. `when` is for a rule.
        """
        store, refs = (self.store, refs) if ns else repositories_below.holding(self.store, refs)
        type, details = listing.with_when(type, {}, when)
        draft = store.draft(
            ns,
            content=content,
            type=type,
            details=details,
            tags=tags,
            title=title,
            metadata=metadata,
            importance=importance,
            expires_at=times.parse(expires_at, "expires_at", through=True),
            refs=refs,
        )
        return capturing.capture(store, draft, supersedes)

    def create(self, content: str, type: str = "note", *, ns: str | None = None, **fields: Any) -> Record:
        """Store a memory even if its text is there already.

        The keywords are title, agent_id, metadata, tags, refs, importance, pinned and expires_at.
        """
        return capturing.create(self.store, content, type, ns, fields)

    def adr(
        self,
        title: str,
        context: str,
        decision: str,
        *,
        alternatives: Lines = None,
        consequences: Lines = None,
        tags: Sequence[str] | None = None,
        ns: str | None = None,
        supersedes: str | None = None,
    ) -> Saved:
        """Store a decision with its reasons, as a memory of the type "decision"."""
        return handoffs_and_decisions.decision_record(
            self.store, title, context, decision, alternatives, consequences, tags, ns, supersedes
        )

    def handoff(
        self,
        task: str,
        status: HandoffStatus,
        progress: str,
        *,
        decisions: Lines = None,
        files: Sequence[str] | None = None,
        next_steps: Lines = None,
        ns: str | None = None,
    ) -> Saved:
        """Store the state of some work for the next session.

        It replaces this branch's earlier handoff of the same task. When the task is done, it replaces those
        of every branch.
        """
        return handoffs_and_decisions.handoff(
            self.store, task, status, progress, decisions, files, next_steps, ns
        )

    def summarize(self, ids: str | Sequence[str]) -> Record:
        """Store a summary made of the most central sentences of one memory or of several."""
        return summaries.summarize(self.store, ids)

    def merge(self, ids: Sequence[str], *, title: str | None = None, ns: str | None = None) -> Record:
        """Store one memory with the text, tags and refs of several, without repeats. The originals stay."""
        return summaries.merge(self.store, ids, title, ns)

    # Staying current

    def check(self, id: str) -> Marked:
        """Return a memory with what a check against the code finds."""
        return staleness.marked(self.store, [self.get(id)])[0]

    def concerns(self, *, ns: str | None = None) -> list[Concern]:
        """Return the notes that are stale, or that a later note contradicts or repeats."""
        return tidying.concerns(self.store, ns)

    def confirm(self, id: str) -> Record:
        """Record that a memory still holds. It is no concern again until something else changes."""
        return tidying.confirm(self.store, id)

    def replace(self, id: str, content: str | None = None, *, by: str | None = None) -> Saved:
        """Supersede a memory by a new one with this content, or `by` one that exists."""
        return tidying.replace(self.store, id, content, by)

    # Finding

    def search(
        self,
        query: str,
        *,
        mode: Mode = "hybrid",
        ns: str | None = None,
        limit: int = 20,
        type: str | Sequence[str] | None = None,
        tags: Sequence[str] | None = None,
        agent_id: str | None = None,
        session_id: str | None = None,
        file: str | None = None,
        branch: str | None = None,
        speaker: str | None = None,
        date_from: When | None = None,
        date_to: When | None = None,
        include_superseded: bool = False,
        as_of: When | None = None,
        rerank: bool | None = None,
        detail: Detail = "full",
        longest: int = NO_LIMIT,
    ) -> Results:
        """Return the memories that match `query`, best first, from a namespace and from `global`.

        A memory must have all of `tags`. `branch` may be a part of a name. `speaker` is "user", "assistant"
        or a name. `rerank` has a cross-encoder reorder the hits; it is on by default only if the `reranker`
        setting names one. With `detail="brief"`, passages are ranked instead of memories: each hit stands
        for its `passage` and its `further` ones, and a question is followed by its reply. `as_of` searches
        what held at that time. Otherwise the hits are checked against the code, and of a memory with more
        than `longest` characters they hold only the passage.
        """
        within = self.scope.to_list(ns) if session_id else searching.namespaces_to_search(self.store, ns)
        wanted = Filter(
            namespaces=within,
            keys=searching.keys_about_file(self.store, file, within) if file else None,
            speaker=validation.optional_name(speaker, "speaker"),
            types=validation.types(type),
            tags=tuple(validation.labels(tags, "tags")),
            agent_id=validation.optional_name(agent_id, "agent_id"),
            session_id=validation.optional_name(session_id, "session_id"),
            since=times.parse(date_from, "date_from"),
            until=times.parse(date_to, "date_to", through=True),
            superseded=None if include_superseded else False,
        )
        return searching.search(
            self.store,
            query,
            wanted,
            limit=limit,
            branch=branch,
            mode=mode,
            as_of=as_of,
            rerank=rerank,
            detail=detail,
            longest=longest,
        )

    def recall(
        self,
        query: str | None = None,
        *,
        ns: str | None = None,
        mode: Mode = "hybrid",
        limit: int = 10,
        offset: int = 0,
        max_tokens: int | None = None,
        detail: Detail = "full",
        as_of: When | None = None,
    ) -> Recalled:
        """Return as many whole memories as fit `max_tokens`: matches for `query`, or else a briefing.

        With `detail="brief"`, each match is a `Hit`, and only its `passage` is counted.
        `as_of` gives what held at that time.
        """
        return recalling.recall(
            self.store,
            query,
            ns=ns,
            mode=mode,
            limit=limit,
            offset=offset,
            max_tokens=max_tokens,
            detail=detail,
            as_of=as_of,
        )

    def page(
        self,
        *,
        ns: str | None = None,
        types: Sequence[str] | None = None,
        tags: Sequence[str] | None = None,
        agent_id: str | None = None,
        pinned: bool | None = None,
        archived: bool = False,
        include_superseded: bool = False,
        include_expired: bool = False,
        before: When | None = None,
        after: When | None = None,
        limit: int = 50,
        cursor: str | None = None,
    ) -> Page:
        """List memories, newest first, from every namespace unless one is named.

        Pass a page's `cursor` to get the next page.
        """
        wanted = reading.list_filter(
            self.store,
            ns=ns,
            types=types,
            tags=tags,
            agent_id=agent_id,
            pinned=pinned,
            archived=archived,
            include_superseded=include_superseded,
            include_expired=include_expired,
            before=before,
            after=after,
        )
        return reading.page(self.store, wanted, limit, cursor)

    def timeline(
        self,
        *,
        since: When | None = None,
        until: When | None = None,
        branch: str | None = None,
        file: str | None = None,
        session_id: str | None = None,
        around: str | None = None,
        ns: str | None = None,
        limit: int = 20,
    ) -> Page:
        """List the newest sessions, notes and commits made outside a session, oldest first.

        With `branch`, which may be a part of a name, it lists the sessions' commits and plans too. With
        `file` it lists the changes to that file, and with `session_id` every step of that session.
        `around` is the id of a memory, whose neighbours in time are listed.
        """
        wanted = Filter(
            namespaces=self.scope.to_list(ns) if session_id or around else self.scope.to_search(ns),
            since=times.parse(since, "since"),
            until=times.parse(until, "until", through=True),
            session_id=validation.optional_name(session_id, "session_id"),
        )
        return timeline.events(self.store, wanted, branch, file, around, limit)

    def get(self, id: str) -> Record:
        """Return a memory, even an archived, expired or superseded one."""
        return reading.get(self.store, id)

    def links(self, id: str) -> list[Link]:
        """Return a memory's links, in both directions."""
        return reading.links_of(self.store, id)

    def history(self, id: str, *, through: int | None = None, limit: int = 100) -> list[Record]:
        """Return a memory's former versions, newest first, starting at the version `through` if given."""
        return reading.history_of(self.store, id, through, limit)

    def context(self, id: str, turns: int = 2) -> list[Record]:
        """Return this many turns on each side of a turn or another step of a session, oldest first."""
        return reading.context_of(self.store, id, turns)

    # Changing

    def update(self, id: str, /, **fields: Any) -> Record:
        """Set fields of a memory, and keep its former version. None empties a field."""
        return editing.update(self.store, id, fields)

    def archive(self, id: str) -> Record:
        """Keep a memory out of searches, briefings and lists."""
        return self.update(id, archived=True)

    def unarchive(self, id: str) -> Record:
        """Undo `archive`."""
        return self.update(id, archived=False)

    def pin(self, id: str) -> Record:
        """Put a memory in every briefing of its namespace."""
        return self.update(id, pinned=True)

    def unpin(self, id: str) -> Record:
        """Undo `pin`."""
        return self.update(id, pinned=False)

    def add_tags(self, id: str, tags: Sequence[str]) -> Record:
        """Add tags to a memory."""
        return editing.add_labels(self.store, id, "tags", tags)

    def remove_tags(self, id: str, tags: Sequence[str]) -> Record:
        """Take tags off a memory, ignoring their case."""
        return editing.remove_labels(self.store, id, "tags", tags)

    def add_refs(self, id: str, refs: Sequence[str]) -> Record:
        """Add references, such as paths or URLs, to a memory."""
        return editing.add_labels(self.store, id, "refs", refs)

    def remove_refs(self, id: str, refs: Sequence[str]) -> Record:
        """Take references off a memory."""
        return editing.remove_labels(self.store, id, "refs", refs)

    def link(self, from_id: str, to_id: str, relation: str = "related") -> None:
        """Link one memory to another."""
        editing.link(self.store, from_id, to_id, relation)

    # Erasing

    def forget(
        self,
        id: str | None = None,
        *,
        type: str | None = None,
        tags: Sequence[str] | None = None,
        date_before: When | None = None,
        session_id: str | None = None,
        ns: str | None = None,
        confirm: bool = False,
        purge_backups: bool = False,
    ) -> Forgotten:
        """Erase a memory, or all that match, with their history and whatever was made from their text.

        Without `confirm` it only counts them. The text goes from automatic backups too. The result lists
        the backups that still hold it, and `purge_backups` erases it there. Exports are not touched.
        """
        wanted = erasing.selection(self.store, id, type, tags, date_before, session_id, ns)
        if not confirm:
            return erasing.preview(self.store, wanted)
        return erasing.forget(self.store, wanted, purge_backups)

    def purge_backups(self) -> Forgotten:
        """Erase all that was ever forgotten from the backups."""
        return erasing.purge_backups(self.store)

    def delete(self, id: str) -> Forgotten:
        """Erase one memory. Unlike `forget`, it keeps the summaries and merges that were made from it."""
        return erasing.delete(self.store, id)

    def cleanup(self, ns: str | None = None) -> Forgotten:
        """Erase expired memories and turns past their retention, in every namespace unless one is named."""
        return erasing.cleanup(self.store, ns)

    # Conversations

    def store_turn(
        self,
        session_id: str,
        role: Role,
        content: str,
        *,
        metadata: dict[str, Any] | None = None,
        speaker: str | None = None,
        created_at: When | None = None,
        ns: str | None = None,
    ) -> Record:
        """Store one turn of a conversation."""
        return dialog.store_turn(
            self.store, session_id, role, created_at, ns, content=content, metadata=metadata, speaker=speaker
        )

    def recent_turns(
        self, session_id: str, limit: int = 10, *, offset: int = 0, ns: str | None = None
    ) -> list[Record]:
        """Return a session's last turns, oldest first, after skipping the `offset` newest."""
        with dialog.newest_turns(self.store, session_id, limit, offset, ns) as turns:
            return list(turns)[::-1]

    def turns_holding(
        self, session_id: str, text: str, limit: int = 20, *, ns: str | None = None
    ) -> list[Record]:
        """Return a session's turns whose content or role contains `text`, ignoring case, newest first."""
        with dialog.turns_containing(self.store, session_id, text, limit, ns) as turns:
            return list(turns)

    def session_stats(self, session_id: str, *, ns: str | None = None) -> SessionStats:
        """Count a session's turns and reviews."""
        return dialog.stats(self.store, session_id, ns)

    def session_revision(self, session_id: str) -> object:
        """Return a value that changes whenever the session does."""
        return dialog.revision(self.store, session_id)

    def session_ids(self, prefix: str = "", limit: int = 100) -> list[str]:
        """List the session ids that start with `prefix`, in alphabetical order."""
        return dialog.session_ids(self.store, prefix, limit)

    # Tasks

    def create_task(self, title: str, *, ns: str | None = None) -> Record:
        """Store a task with the status "todo"."""
        return tasks.create(self.store, title, ns)

    def set_task_status(self, id: str, status: str, note: str | None = None) -> Record:
        """Set a task's status, which is free text. "done" and "cancelled" close the task."""
        return tasks.set_status(self.store, id, status, note)

    def add_task_note(self, id: str, note: str) -> Record:
        """Add a note to a task, and return the note."""
        return tasks.add_note(self.store, id, note)

    def tasks(
        self, *, status: str | None = None, ns: str | None = None, limit: int = 50, offset: int = 0
    ) -> list[Task]:
        """List tasks, open ones first and then newest first. The status "open" matches any not closed."""
        return tasks.listed(self.store, status, ns, limit, offset)

    # The store as a whole

    def stats(self, ns: str | None = None) -> Stats:
        """Return the totals of every namespace, or of the one that is named."""
        return reading.stats(self.store, ns)

    def namespaces(self) -> dict[str, int]:
        """Return how many memories each namespace has, most first."""
        return namespaces.counts(self.store)

    def merge_namespaces(self, source: str, target: str) -> int:
        """Move every memory of one namespace into another. A project that used the first follows them."""
        return namespaces.merge(self.store, source, target)

    def embedder_state(self) -> str:
        """Return the embedding model's name, followed by the reason if it is not loaded."""
        return self.store.embedder_state()

    def pending_embeddings(self) -> int:
        """Count the memories that have no vector yet."""
        return self.store.pending_embeddings()

    def reindex(self, *, all_vectors: bool = False, progress: Progress = lambda stage, left: None) -> None:
        """Rebuild the keyword index, embed what has no vector yet, and drop other models' vectors.

        `all_vectors` embeds everything again. Searches keep working during a reindex. If it is interrupted,
        a plain call carries on from where it stopped.
        """
        self.store.reindex(all_vectors, progress)


def _default_namespace(settings: Settings) -> str | None:
    ns = validation.optional_name(settings.ns, "ns")
    if ns == EVERY:
        raise InvalidInput('ns "*" cannot be the default namespace. Name one.')
    return ns
