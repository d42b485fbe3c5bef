"""Distil raw memories into atoms, atoms into scenarios, and scenarios into a persona."""

from datetime import timedelta
from typing import Literal, NamedTuple, get_args

import msgspec
from msgspec.structs import replace

from trinitas.errors import InvalidInput
from trinitas.memory import lookup, validation, writing
from trinitas.memory.capability import Capability
from trinitas.memory.mirror_checks import Checker
from trinitas.reasoning import grounding, layer_prompts
from trinitas.reasoning.answers import BadAnswer
from trinitas.reasoning.grounding import related_memories
from trinitas.reasoning.layer_prompts import SHAPE, SOURCE_CHARACTERS, Item, items_in
from trinitas.reasoning.run_store import RunStore
from trinitas.records import COMMIT, INSTRUCTION, SESSION, Record
from trinitas.results.budget import count_tokens
from trinitas.store import distilled, links, memories, runs
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

Layer = Literal["atom", "scenario", "persona"]

UPWARDS: tuple[Layer, ...] = get_args(Layer)
"""The layers, from the lowest up."""
MAX_SOURCES = 40
MAX_KNOWN = 12
BATCH_TOKENS = 4000
# Atoms are not made from these types: they are temporary, or are derived from other memories.
NOT_RAW = (*UPWARDS, "task", "task_note", "handoff", "summary", "review", SESSION, COMMIT, INSTRUCTION)


class _State(msgspec.Struct):
    """What is stored of a job. It holds no text, so forgetting a memory need not touch it."""

    layer: Layer
    sources: dict[str, int]
    """Ids, each with the version that the prompt showed."""
    known: list[str]
    """The ids of the layer's existing memories that the prompt showed."""
    known_versions: dict[str, int] = {}
    """Their versions. Empty in a job that an earlier release stored."""


class Job(NamedTuple):
    """A prompt for the caller's model, with the ids of the memories that it shows."""

    id: str
    layer: Layer
    prompt: str
    sources: list[str]


class Distilled(NamedTuple):
    """The ids that an answer was stored under, and counts of superseded memories and skipped items."""

    ids: list[str]
    superseded: int
    skipped: int


class Distiller(Capability):
    """Hands out batches of memories for the caller's model to distil, and stores its answers."""

    LIFETIME = timedelta(days=1)

    @property
    def _runs(self) -> RunStore:
        not_found = "names no open job: it was answered already, or left for a day. Call layer_extract again."
        return RunStore("distill", self.LIFETIME, not_found)

    def extract(self, layer: Layer | None = None, ns: str | None = None) -> Job | None:
        """Return the next job of a layer, or of the lowest layer that has one, or None if nothing waits.

        The same job is returned until it is answered.
        """
        self.store.scope.check_writable()
        ns = self.store.scope.to_write(ns)
        layers = [validation.one_of(layer, "layer", UPWARDS)] if layer else UPWARDS
        for candidate in layers:
            job = self._next_job(candidate, ns)
            if job:
                return job
        return None

    def submit(self, job_id: str, output: object) -> Distilled:
        """Store the model's answer to a job."""
        with self.store.write() as tx:
            run = self._runs.find(tx, job_id, "job_id")
            state = msgspec.convert(run.state, _State)
            shown = self._load_unchanged(tx, run.ns, state)
            if shown is None:
                raise InvalidInput(
                    "A memory of this job was since changed or forgotten. Call layer_extract again."
                )
            sources, known = ({record.id: record for record in records} for records in shown)
            given = items_in(output, state.layer)
            items = [item for item in given if not item.is_skipped]
            stored_ids, superseded = [], 0
            for item in items:
                old = self._superseded_by_item(tx, item, state.layer, run.ns, known)
                cited = _cited(item, state.layer, sources, known)
                new = self._store_item(tx, item, state.layer, run.ns, cited)
                if old and old.id != new.id:
                    self._supersede(tx, old, new)
                    superseded += 1
                stored_ids.append(new.id)
            distilled.mark(tx, [source.key for source in sources.values()])
            runs.delete(tx, run.id)
        self.store.mirror_personas(create=state.layer == "persona")
        return Distilled(list(dict.fromkeys(stored_ids)), superseded, len(given) - len(items))

    def _next_job(self, layer: Layer, ns: str) -> Job | None:
        """Return a layer's open job, or else start one. Return None if nothing is waiting."""
        with self.store.read() as tx:
            job = self._open_job(tx, layer, ns)
            if job:
                return job
            sources = _next_batch(tx, layer, ns)
            if not sources:
                return None
            has_too_many_known = len(_newest_known(tx, layer, ns)) > MAX_KNOWN
        # A search may wait for the embedding model, so it runs before the write and gives only ids.
        related_ids = self._related_ids(layer, ns, sources) if has_too_many_known else None
        with self.store.write() as tx:
            # Read again: another process may have started this job, or changed or forgotten its memories.
            return self._open_job(tx, layer, ns) or self._new_job(tx, layer, ns, related_ids)

    def _open_job(self, tx: Transaction, layer: Layer, ns: str) -> Job | None:
        """The job that was handed out and not answered, if its memories are unchanged."""
        for run in runs.find(tx, self._runs.kind, [ns]):
            state = msgspec.convert(run.state, _State)
            if state.layer != layer:
                continue
            shown = self._load_unchanged(tx, ns, state)
            if shown:
                return _build_job(run.id, layer, *shown)
        return None

    def _related_ids(self, layer: Layer, ns: str, sources: list[Record]) -> list[str]:
        """Return the ids of the layer's existing memories that best match a batch."""
        text = "\n".join(source.content[:SOURCE_CHARACTERS] for source in sources)
        related = related_memories(self.store.scoped(allowed=(ns,)), text, ns, MAX_KNOWN, (layer,))
        return [record.id for record in related]

    def _new_job(self, tx: Transaction, layer: Layer, ns: str, related_ids: list[str] | None) -> Job | None:
        """Store and return a job for the next batch of a layer, or return None if nothing is waiting.

        Its prompt shows the existing memories that `related_ids` names, or with None, the newest.
        """
        checker = Checker(self.store, tx)
        sources = [checker.check(source)[0] for source in _next_batch(tx, layer, ns)]
        if not sources:
            return None
        if related_ids is None:
            known = _newest_known(tx, layer, ns)[:MAX_KNOWN]
        else:
            wanted = Filter(namespaces=[ns], types=(layer,), ids=related_ids)
            known = sorted(memories.newest(tx, wanted), key=lambda record: related_ids.index(record.id))
        known_versions = {record.id: record.version for record in known}
        state = _State(
            layer, {source.id: source.version for source in sources}, list(known_versions), known_versions
        )
        return _build_job(self._runs.begin(tx, ns, state).id, layer, sources, known)

    def _load_unchanged(
        self, tx: Transaction, ns: str, state: _State
    ) -> tuple[list[Record], list[Record]] | None:
        """The job's sources and known items, or None if they are no longer what its prompt showed."""
        wanted = Filter(namespaces=[ns], ids=[*state.sources, *state.known])
        found = {record.id: record for record in memories.newest(tx, wanted)}
        if len(found) != len(state.sources) + len(state.known):
            return None
        versions = state.sources | state.known_versions
        if any(found[id].version != version for id, version in versions.items()):
            return None
        if any(distilled.is_marked(tx, found[id].key) for id in state.sources):
            return None
        checker = Checker(self.store, tx)
        return [checker.check(found[id])[0] for id in state.sources], [found[id] for id in state.known]

    def _superseded_by_item(
        self, tx: Transaction, item: Item, layer: Layer, ns: str, known: dict[str, Record]
    ) -> Record | None:
        """The current memory that an item supersedes, if any."""
        wanted = Filter(namespaces=[ns], types=(layer,))
        if layer == "persona":
            return next(iter(memories.newest(tx, wanted, 1)), None)
        if not item.supersedes:
            return None
        id = lookup.latest(tx, item.supersedes).id if item.supersedes in known else item.supersedes
        found = memories.newest(tx, replace(wanted, ids=[id]))
        if found:
            return found[0]
        raise BadAnswer(
            f"supersedes {item.supersedes[:40]!r}, which is no current {layer} of this namespace", SHAPE
        )

    def _store_item(self, tx: Transaction, item: Item, layer: Layer, ns: str, cited: list[Record]) -> Record:
        """Store an item, or reuse an identical memory, and link it to the memories that it cites."""
        draft = self.store.draft(
            ns, type=layer, title=item.title, content=item.content.strip(), author="agent"
        )
        new = memories.duplicate_of(tx, draft.record, is_derived=True)
        if new is None:
            new = writing.insert(tx, writing.signed_for_teammates(draft, cited))
        for source in cited:
            if source.key != new.key:
                links.add(tx, new.key, source.key, links.DERIVED_FROM)
        return new

    def _supersede(self, tx: Transaction, old: Record, new: Record) -> None:
        """Retire `old`. A rewritten scenario or persona keeps its sources, and a corrected atom does not."""
        if old.type != "atom":
            for source in links.targets_of(tx, [old.key], links.DERIVED_FROM):
                links.add(tx, new.key, source, links.DERIVED_FROM)
        writing.supersede(tx, old, new, self.store.settings, with_distilled=False)


def _next_batch(tx: Transaction, layer: Layer, ns: str) -> list[Record]:
    """Return the oldest memories that are waiting to be distilled into a layer, as many as fit one prompt."""
    if layer == "atom":
        # What a repository or a script says must not end up in the user's profile.
        raw = Filter(namespaces=[ns], activity=False, by_repository=False, scripted=False)
        keys = distilled.waiting(tx, raw, NOT_RAW, MAX_SOURCES)
    else:
        layer_below = UPWARDS[UPWARDS.index(layer) - 1]
        keys = distilled.waiting(tx, Filter(namespaces=[ns], types=(layer_below,)), (), MAX_SOURCES)
    return _within_budget(memories.by_keys(tx, keys))


def _newest_known(tx: Transaction, layer: Layer, ns: str) -> list[Record]:
    """Return a layer's newest memories, up to one more than a prompt can show."""
    return memories.newest(tx, Filter(namespaces=[ns], types=(layer,)), MAX_KNOWN + 1)


def _within_budget(records: list[Record]) -> list[Record]:
    """The first records that fit one prompt, and at least one."""
    left = BATCH_TOKENS
    for count, record in enumerate(records):
        left -= count_tokens(grounding.line_for(record, SOURCE_CHARACTERS))
        if left < 0 and count:
            return records[:count]
    return records


def _build_job(id: str, layer: Layer, sources: list[Record], known: list[Record]) -> Job:
    return Job(id, layer, layer_prompts.prompt(layer, sources, known), [source.id for source in sources])


def _cited(item: Item, layer: Layer, sources: dict[str, Record], known: dict[str, Record]) -> list[Record]:
    """Return the memories that an item is derived from.

    A persona, or an item that cites none of the batch, counts as derived from the whole batch.
    """
    ids = item.sources or []
    for id in ids:
        if id not in sources and id not in known:
            raise BadAnswer(f"cites {id[:40]!r}, which is not among this job's sources", SHAPE)
    cited_sources = [sources[id] for id in ids if id in sources]
    if layer == "persona" or not cited_sources:
        cited_sources = list(sources.values())
    cited_known = [known[id] for id in ids if id in known and id != item.supersedes]
    return cited_sources + cited_known
