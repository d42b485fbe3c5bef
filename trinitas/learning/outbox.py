"""Take out of what `learn` or `import` reads all that is for a team's server, and hold it until it may go.

A session passes the steps that its hooks would have taken: the screen, the placing, the audience and the
masking. What they keep back stays on this machine. Before `send`, a server hears only digests.
"""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from trinitas import authors
from trinitas.errors import Forbidden, InvalidInput, StoreError, Unavailable
from trinitas.events import places, spool
from trinitas.events.event import Event, batches, exchanges
from trinitas.events.placing import Placed, Placer, Trail
from trinitas.events.report import Omissions, Report
from trinitas.exchange import packing, past_sessions
from trinitas.exchange.importer import Importer
from trinitas.exchange.items import CommitFiles, ImportedRecord, Item, Located, PendingLink, Supersession
from trinitas.git import past_folders
from trinitas.git.project import Project
from trinitas.hooks.audience import Audience
from trinitas.hooks.backends import Backends
from trinitas.hooks.state import SessionState
from trinitas.memory import Memory, transcripts
from trinitas.memory.layers import LAYERS
from trinitas.mirrors.copies import Copy, outdates
from trinitas.privacy import markers
from trinitas.privacy.hidden_terms import HiddenTerms
from trinitas.records import COMMIT, QUOTATION, SESSION
from trinitas.remote import forgetting, memberships, personal_terms
from trinitas.remote.credentials import WrongToken
from trinitas.remote.memberships import Membership
from trinitas.remote.remote import Remote
from trinitas.remote.routes import Routes
from trinitas.results.budget import Json
from trinitas.sessions import injection_log, recording, second_copies, store_screen
from trinitas.store import memories, sources
from trinitas.store.runs import Run

ANSWER_SECONDS = 300.0
MOST_CHARACTERS = 200_000
"""The limit for one request. Many proxies take no more than a megabyte."""
ENVELOPE_CHARACTERS = 300
MOST_DIGESTS = 5000
MADE_BY_LEARN = (SESSION, QUOTATION, COMMIT, *LAYERS)
_FILE_LIST = "commit's file list"

T = TypeVar("T")


@dataclass
class Parcel:
    """What waits for one namespace of one server."""

    url: str
    call: Callable[[str, Json], Json]
    events: list[Event] = field(default_factory=list)
    items: list[packing.Packed] = field(default_factory=list)
    types: Counter[str] = field(default_factory=Counter)
    """How many memories of each type it has."""
    copies: list[Copy] = field(default_factory=list)
    """What the server has of the repository's files."""

    @functools.cached_property
    def ns(self) -> str:
        """The namespace, as the server calls it."""
        return str(self.call("command_known", {})["ns"])

    def add_files(self, found: Iterable[CommitFiles]) -> None:
        """Hold the files of some commits. They count as items too, since the user must agree to send them."""
        for files in found:
            self.items.append(files)
            self.types[_FILE_LIST] += 1

    def known(self, names: Iterable[bytes]) -> tuple[set[bytes], set[bytes]]:
        """Return those of some sources that the server has stored, and those that it has forgotten."""
        digests, stored, forgotten = sorted({name.hex() for name in names}), [], []
        for start in range(0, len(digests), MOST_DIGESTS):
            found = self.call("command_known", {"source_ids": digests[start : start + MOST_DIGESTS]})
            stored += found["stored"]
            forgotten += found["forgotten"]
        return set(map(bytes.fromhex, stored)), set(map(bytes.fromhex, forgotten))


class Outbox:
    """The parcels of one command."""

    def __init__(
        self,
        memory: Memory,
        routes: Routes,
        *,
        dry_run: bool = False,
        revive: bool = False,
        mine: bool = False,
    ) -> None:
        """The keywords are the options of `import`."""
        self._memory, self._routes, self.dry_run = memory, routes, dry_run
        self._revive, self._mine = revive, mine
        # Whichever namespace the user names, only a project that has joined sends its sessions.
        self._settings = replace(memory.settings, ns=None)
        self._backends = Backends(self._settings, authors.COMMAND, None, memory)
        self.place_of = functools.cache(routes.place_of)
        self._joined = functools.cache(functools.partial(memberships.of_project, self._settings))
        self._parcels: dict[tuple[str, str], Parcel] = {}
        self._holders: dict[str | bytes, Parcel] = {}
        """The parcel of each record, by its id and by its sources."""
        self.report = Report()
        """What became of all that was for a server."""
        self.kept_here = 0
        """How many new memories of joined projects do not go there."""

    @property
    def parcels(self) -> list[Parcel]:
        """The parcels that hold anything to send."""
        return [parcel for parcel in self._parcels.values() if parcel.types]

    def parcel_of(self, project: Project | None, into: str | None = None) -> Parcel | None:
        """Return the parcel for a project that has joined a server, unless all goes `into` somewhere else."""
        server = self._joined(project)
        if not (project and server):
            return None
        if into not in (None, project.name, server.ns or server.shared_name):
            is_its_name_here = project == self._memory.scope.project and self.place_of(into) == server
            if not is_its_name_here:
                return None
        return self._parcel(server, past_folders.present_form_of(project))

    def sort(self, items: Iterable[Located], importer: Importer, into: str | None) -> Iterator[Located]:
        """Yield the items that stay on this machine, for `importer` to store, and hold the others."""
        transcript: list[tuple[str, Event, Project | None]] = []
        for where, item, found in past_sessions.with_projects(items):
            if not isinstance(item, Event):
                yield from [] if self._takes(item, importer) else [(where, item)]
                continue
            if item.is_first:
                yield from self._sort_transcript(transcript, importer, into)
                transcript = []
            transcript.append((where, item, found))
        yield from self._sort_transcript(transcript, importer, into)

    def add(self, parcel: Parcel, found: list[ImportedRecord], importer: Importer) -> None:
        """Hold those of a project's records that are new there, or that outdate its copies of files."""
        stored, _ = parcel.known(name for one in found for name in one.sources)
        new = [one for one in found if stored.isdisjoint(one.sources) or outdates(one.record, parcel.copies)]
        self.report.skipped += len(found) - len(new)
        self.kept_here += sum(not self._hold(parcel, one, importer) for one in new)

    def never_sent(self, turns: list[Event]) -> list[Event]:
        """Return those of a session's turns that its projects' servers have neither stored nor forgotten."""
        names = [name for one in turns for name in (one.source_name, one.stand_in_name) if name]
        had: set[bytes] = set()
        for found in {past_folders.project_of(folder) for folder in {one.folder for one in turns} if folder}:
            if found and not markers.is_marked(found.root, found) and (parcel := self.parcel_of(found)):
                had.update(*parcel.known(names))
        return [one for one in turns if had.isdisjoint((one.source_name, one.stand_in_name))]

    def count_kept_here(self, stored: Report) -> None:
        """Count what was stored on this machine in namespaces that use a server."""
        self.kept_here += sum(count for ns, count in stored.namespaces.items() if self.place_of(ns))

    def close(self) -> None:
        """Drop the records that their servers have forgotten, and count the rest. Call it after sorting."""
        for parcel in self._parcels.values():
            records = [one for one in parcel.items if isinstance(one, ImportedRecord)]
            _, forgotten = parcel.known(
                () if self._revive else (name for one in records for name in one.sources)
            )
            gone = {id(one) for one in records if not forgotten.isdisjoint(one.sources)}
            parcel.items = [one for one in parcel.items if id(one) not in gone]
            parcel.types.update(one.record.type for one in records if id(one) not in gone)
            for _ in gone:
                self.report.count_forgotten()

    def send(self) -> None:
        """Send the parcels, or in a dry run count them. A part that is refused does not stop the others."""
        for parcel in self.parcels:
            if self.dry_run:
                self._count_added(parcel, parcel.types - Counter({_FILE_LIST: parcel.types[_FILE_LIST]}))
                continue
            for part in _parts(parcel.events, lambda event: len(event.content)):
                for batch in batches(part, None):
                    if result := self._try(parcel, "session_record", msgspec.to_builtins(batch)):
                        types = Counter(one.type for one in batch.turns if not one.is_withdrawal)
                        self._count_added(parcel, types)
                        for refusal in result.get("refused", ()):
                            self.report.fail(parcel.url, refusal)
            for lines in _parts(map(packing.line_of, parcel.items), len):
                arguments = {"ndjson": "\n".join(lines), "revive": self._revive, "mine": self._mine}
                if result := self._try(parcel, "command_import", arguments):
                    result["left_out"] = msgspec.convert(result["left_out"], dict[str, Omissions])
                    self.report.add(Report(**result))

    def _count_added(self, parcel: Parcel, types: Counter[str]) -> None:
        count = types.total()
        self.report.add(Report(added=count, types=types, namespaces=Counter({parcel.ns: count})))

    def _try(self, parcel: Parcel, tool: str, arguments: Json) -> Json | None:
        try:
            return parcel.call(tool, arguments)
        except (Unavailable, WrongToken):
            raise
        except (StoreError, InvalidInput) as error:
            self.report.fail("Not sent", error)
            return None

    def _parcel(self, server: Membership, project: Project | None) -> Parcel:
        key = server.url, server.ns or server.shared_name
        if key not in self._parcels:
            forgetting.deliver(self._settings, server.url)
            remote = Remote(server.url, self._settings, ns=server.ns or (None if project else key[1]))
            self._parcels[key] = Parcel(server.url, functools.partial(self._call, remote, project))
        return self._parcels[key]

    def _call(self, remote: Remote, project: Project | None, tool: str, arguments: Json) -> Json:
        client = authors.client_name(authors.COMMAND, self._memory.scope.author)
        # A transcript's turns go with no client's name, as a hook's do.
        return remote.call(
            tool, arguments, project, ANSWER_SECONDS, None if tool == "session_record" else client
        )

    # Records

    def _takes(self, item: Item, importer: Importer) -> bool:
        """Hold an item if it is for a server. Tombstones and Minds never are, and a problem is told here."""
        parcel = None
        if isinstance(item, PendingLink):
            parcel = self._holders.get(item.source)
            parcel = parcel if parcel is self._holders.get(item.target) else None
        elif isinstance(item, ImportedRecord | Supersession | Run):
            named = item.record.ns if isinstance(item, ImportedRecord) else item.ns
            folder = item.folder if isinstance(item, ImportedRecord) else None
            try:
                server = self.place_of(
                    importer.validator.namespace(named, past_folders.project_of(folder or ""))
                )
            except (InvalidInput, Forbidden):
                return False
            here = self._memory.scope.project
            parcel = self._parcel(server, here if server == self._joined(here) else None) if server else None
        else:
            return False
        if parcel and isinstance(item, ImportedRecord):
            return self._hold(parcel, item, importer)
        if parcel:
            parcel.items.append(item)
        return parcel is not None

    def _hold(self, parcel: Parcel, imported: ImportedRecord, importer: Importer) -> bool:
        """Hold a record, unless it is kept out. Return False if it must stay on this machine."""
        if self._is_personal(imported, parcel.url):
            return False
        if importer.admits(imported):
            parcel.items.append(imported)
            self._holders |= dict.fromkeys([imported.record.id, *imported.sources], parcel)
        return True

    def _is_personal(self, imported: ImportedRecord, url: str) -> bool:
        """Return whether a record names one of the user's own files, or an agent repeats `global` in it.

        So may be any part of a session that is on this machine. Only its transcript can tell.
        """
        record, here = imported.record, self._memory.scope.project
        if record.author == "repository":
            return False
        if record.is_turn or record.is_activity or record.type in MADE_BY_LEARN:
            with self._memory.store.read() as tx:
                if memories.namespace_of(tx, record.id):
                    return True
        texts = [
            f"{one.title or ''}\n{one.content}\n{' '.join(one.refs)}" for one in [record, *imported.history]
        ]
        if any(self._routes.is_outside(path, url) for text in texts for path in places.named_in(text, None)):
            return True
        said = Event("", "assistant", "\n".join(texts), "")
        is_agents = record.author != "user"
        return is_agents and personal_terms.are_repeated_in(said, HiddenTerms(), self._personal_terms, here)

    @functools.cached_property
    def _personal_terms(self) -> set[str]:
        return personal_terms.of_memories(self._memory)

    # Sessions

    def _sort_transcript(
        self, transcript: list[tuple[str, Event, Project | None]], importer: Importer, into: str | None
    ) -> Iterator[Located]:
        parcels = [one for found in {row[2] for row in transcript} if (one := self.parcel_of(found, into))]
        if not parcels:
            yield from ((where, event) for where, event, _ in transcript)
            return
        for where, event, found in transcript:
            event.ns, event.location = importer.validator.namespace("", found), event.location or where
        events = [event for _, event, _ in transcript]
        for_teams: dict[int, tuple[Parcel, list[Event]]] = {}
        is_first = True
        for event, project, is_kept_here in self._judged(events, parcels, importer):
            event.ns = importer.validator.namespace("", project)
            parcel = None if is_kept_here else self.parcel_of(project, into)
            if parcel:
                for_teams.setdefault(id(parcel), (parcel, []))[1].append(event)
            if parcel is None or event.is_withdrawal:
                yield event.location, replace(event, is_first=is_first)
                is_first = False
        for parcel, its_events in for_teams.values():
            self._hold_events(parcel, its_events)

    def _judged(
        self, events: list[Event], parcels: list[Parcel], importer: Importer
    ) -> Iterator[tuple[Event, Project | None, bool]]:
        """Yield a transcript's events that pass the screen: each with its project, and whether it stays."""
        store, id = self._memory.store, events[-1].session_id
        passed = store_screen.screened(
            store,
            events,
            importer.outcome,
            revive=self._revive,
            dry_run=self.dry_run,
            on_servers=lambda names: {name for parcel in parcels for name in parcel.known(names)[1]},
        )
        passed = second_copies.without(store, passed, importer.outcome, revive=self._revive)
        by_source = {(one.source, one.is_withdrawal): one for one in passed}
        told = [id for one in by_source.values() for id in one.draws_on]
        told += injection_log.ids_told(store.settings, id)
        state = SessionState(trail=Trail(), ever_seen=list(dict.fromkeys(told)))
        placer = Placer(state.trail, events[0].folder or "", is_past=True, server_of=self._backends.server_of)
        audiences = [Audience(url, id, state, self._backends, placer) for url in self._backends.servers()]
        for part in exchanges(events):
            exchange = []
            for event in events[part]:
                for audience in audiences:
                    audience.overhear(event)
                names = ((source, event.is_withdrawal) for source in (event.source, event.former_source))
                exchange += [by_source.pop(name) for name in names if name in by_source]
            placed: list[Placed] = placer.place(exchange)
            kept = {source for audience in audiences for source in audience.kept_from(placed)}
            yield from ((event, project, event.source in kept) for event, project in placed)

    def _hold_events(self, parcel: Parcel, events: list[Event]) -> None:
        """Hold those of a session's events that the server has never had."""
        store, safe = self._memory.store, recording.sendable(events, self._settings, self.report)
        ids = {one.session_id for one in safe}
        whole = {sources.of_session(id, ns): id for id in ids for ns in (None, parcel.ns)}
        names = [name for one in safe for name in (one.source_name, one.stand_in_name) if name]
        stored, forgotten = parcel.known([*names, *whole])
        forgotten_sessions = {whole[name] for name in forgotten if name in whole}
        gone = {source for batch in batches(safe, None) for source in recording.forgotten_in(store, batch)}
        # Hooks know more of a session than its transcript says. What they have kept here stays here.
        was_hooked = stored and any(
            personal_terms.of_session(self._settings, id, parcel.url).progress
            or personal_terms.former_progress(self._settings, id, parcel.url)
            for id in ids
        )
        is_copy = self._comes_another_way(parcel, safe, stored)
        for event in safe:
            is_forgotten = event.source in gone or event.source_name in forgotten
            if event.is_withdrawal:
                parcel.events += [replace(event, ns=None)] if stored else []
            elif is_copy or event.source_name in stored or event.stand_in_name in stored:
                self.report.skipped += 1
            elif not self._revive and (is_forgotten or event.session_id in forgotten_sessions):
                self.report.count_forgotten()
            elif was_hooked and store_screen.is_stored(store, event):
                self.report.skipped += 1
            else:
                parcel.events.append(replace(event, ns=None))
                parcel.types[event.type] += 1

    def _comes_another_way(self, parcel: Parcel, events: list[Event], stored: set[bytes]) -> bool:
        """Return whether hooks have sent or will send a session, under other names than its history has."""
        settings, url = self._settings, parcel.url
        was_learnt = any(one.source_name in stored for one in events)
        for id in {one.session_id for one in events if one.origin in second_copies.ORIGINS}:
            spools = (spool.for_server(settings, url, ns) for ns in spool.waiting_for(settings, url))
            if any(event.session_id == id for one in spools for event in one.events()):
                return True
            may_have_come = not was_learnt or transcripts.was_seen_by_hooks(settings, id)
            if may_have_come and parcel.call("command_known", {"session": id})["has_session"]:
                return True
        return False


def _parts(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    return recording.in_writes(items, lambda item: size_of(item) + ENVELOPE_CHARACTERS, MOST_CHARACTERS)
