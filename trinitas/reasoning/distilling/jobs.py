"""`Distiller` hands out a batch of any layer as a job, and stores the answer to it."""

from collections.abc import Collection
from datetime import timedelta
from typing import Literal, NamedTuple, get_args

import msgspec

from trinitas import authors
from trinitas.errors import InvalidInput, NotFound
from trinitas.memory import corrections, validation
from trinitas.memory.capability import Capability
from trinitas.memory.mirror_checks import Checker
from trinitas.reasoning import grounding
from trinitas.reasoning.answers import BadAnswer
from trinitas.reasoning.distilling import backlog, costs, items, layer_prompts, pairs, reading
from trinitas.reasoning.distilling.layer_prompts import SOURCE_CHARACTERS
from trinitas.reasoning.distilling.merging import Merger
from trinitas.reasoning.run_store import RunStore
from trinitas.records import COMMIT, INSTRUCTION, RULE_TYPES, SESSION, STATE, Record
from trinitas.results.budget import count_tokens
from trinitas.store import distilled, memories, runs
from trinitas.store.database import Transaction
from trinitas.store.filters import Filter

Layer = Literal["lesson", "atom", "scenario", "persona"]

UPWARDS: tuple[Layer, ...] = get_args(Layer)
"""The layers, from the lowest up. `lesson` reads sessions, and makes atoms too. `atom` reads the rest."""
MAX_SOURCES = 40
MAX_KNOWN = 12
BATCH_TOKENS = 4000
MOST_BAD_ANSWERS = 3
SET_ASIDE = timedelta(days=7)
"""After so many, a batch waits this long, so that it neither blocks the others nor uses up calls."""
# Atoms are not made from these types: they are temporary, are derived from others, or need no distilling.
NOT_RAW = (*UPWARDS[1:], *RULE_TYPES, SESSION, COMMIT, INSTRUCTION)
NOT_RAW += ("task", "task_note", "handoff", "summary", "review")
_MADE_FROM = {"scenario": ("atom", *RULE_TYPES), "persona": ("scenario",)}


class _State(msgspec.Struct):
    """What is stored of a job. It holds no text, so forgetting a memory need not touch it."""

    layer: Layer
    sources: dict[str, int]
    """Ids, each with the version that the prompt showed."""
    known: list[str]
    """The ids of the existing lessons and items that the prompt showed."""
    known_versions: dict[str, int] = {}
    """Their versions. Empty in a job that an earlier release stored."""
    passed_over: list[str] = []
    """The ids of the batch's messages that had nothing to read."""
    person: str | None = None
    """Whose messages it has, if it has any."""
    bad_answers: int = 0
    notes: list[pairs.Asked] = []
    """The pairs of notes to judge. A job with no sources has only these."""


class _Shown(NamedTuple):
    """The memories in a job's prompt."""

    sources: list[Record]
    known: list[Record]


class Job(NamedTuple):
    """A prompt for the caller's model, with the ids of the memories that it shows."""

    id: str
    layer: Layer
    prompt: str
    sources: list[str]
    tries_left: int = MOST_BAD_ANSWERS


class Distilled(NamedTuple):
    """The ids that an answer was stored under, and counts of superseded memories and skipped items."""

    ids: list[str]
    superseded: int
    skipped: int
    lessons: tuple[str, ...] = ()
    """The wording of each new lesson."""
    refused: tuple[str, ...] = ()
    """Why each proposal about a lesson that was not carried out was refused."""
    judged: int = 0
    """How many pairs of notes got a verdict."""


class Distiller(Capability):
    """Hands out batches of memories for the caller's model to distil, and stores its answers."""

    LIFETIME = timedelta(days=1)

    @property
    def _runs(self) -> RunStore:
        not_found = "names no open job: it was answered already, or left for a day. Call layer_extract again."
        return RunStore("distill", self.LIFETIME, not_found)

    def extract(
        self, layer: Layer | None = None, ns: str | None = None, *, or_pairs: bool = False
    ) -> Job | None:
        """Return the next job of a layer, or of the lowest layer that has one, or None if nothing waits.

        The same job is returned until it is answered. Pairs of notes go along with a `lesson` batch. They
        get a job of their own, after all others, only with `or_pairs` or with no layer.
        """
        self.store.scope.check_writable()
        ns = self.store.scope.to_write(ns)
        layers = [validation.one_of(layer, "layer", UPWARDS)] if layer else list(UPWARDS)
        for candidate in UPWARDS[:2] if layers == ["atom"] else layers:
            job = self._next_job(candidate, ns)
            if job:
                return job
        return self._job_of_pairs(ns) if or_pairs or not layer else None

    def calls_left(self, ns: str | None = None) -> int:
        """Return how many batches the `lesson` layer has waiting."""
        ns = self.store.scope.to_write(ns)
        with self.store.read() as tx:
            return sum(
                bool(batch.shown) for batch in backlog.batches(self.store, tx, ns, self._set_aside(tx, ns))
            )

    def submit(self, job_id: str, output: object) -> Distilled:
        """Store the model's answer to a job. A bad one changes nothing, and counts against the job."""
        try:
            with self.store.write() as tx:
                run, state, shown = self._find_job(tx, job_id)
                self._count_call(tx, run, state, shown, output)
                other_parts = reading.Answer.__struct_fields__ if shown.sources else ()
                judged = pairs.store_verdicts(tx, state.notes, output, other_parts)
                made = self._store_answer(tx, run.ns, state.layer, shown, output)._replace(judged=judged)
                read = [one.key for one in shown.sources if _is_read_by(state.layer, one)]
                distilled.mark(tx, read + memories.keys(tx, Filter(ids=state.passed_over)))
                runs.delete(tx, run.id)
        except BadAnswer:
            with self.store.write() as tx:
                run, state, shown = self._find_job(tx, job_id)
                self._count_call(tx, run, state, shown, output)
                state.bad_answers += 1
                lifetime = SET_ASIDE if state.bad_answers >= MOST_BAD_ANSWERS else self.LIFETIME
                msgspec.structs.replace(self._runs, lifetime=lifetime).save(tx, run, state)
            raise
        self.store.mirror_personas(create=state.layer == "persona")
        return made

    def _find_job(self, tx: Transaction, job_id: str) -> tuple[runs.Run, _State, _Shown]:
        run = self._runs.find(tx, job_id, "job_id")
        state = msgspec.convert(run.state, _State)
        if not self._is_callers(state):
            raise NotFound(f"job_id {job_id!r} names no job of yours. Call layer_extract for one.")
        shown = self._load_unchanged(tx, run.ns, state)
        if shown is None:
            raise InvalidInput(
                "A memory of this job was since changed or forgotten. Call layer_extract again."
            )
        return run, state, shown

    def _count_call(
        self, tx: Transaction, run: runs.Run, state: _State, shown: _Shown, output: object
    ) -> None:
        prompt = _build_job(tx, run.id, state, shown).prompt
        costs.add_call(tx, run.ns, count_tokens(f"{prompt}{output}".encode(errors="replace")))

    def _store_answer(
        self, tx: Transaction, ns: str, layer: Layer, shown: _Shown, output: object
    ) -> Distilled:
        if not shown.sources:
            return Distilled([], 0, 0)
        if layer != "lesson":
            given = layer_prompts.items_in(output, layer)
            stored = items.ItemWriter(self.store, tx, ns, layer, layer_prompts.SHAPE).store(given, *shown)
            return Distilled(*stored, sum(item.is_skipped for item in given))
        answer = reading.answer_in(output)
        writer = items.ItemWriter(self.store, tx, ns, "atom", reading.SHAPE)
        stored = writer.store(answer.items, *shown)
        writer.store_states(answer.branches, shown.sources)
        merged = Merger(self.store, tx, ns, *shown).merge(answer.lessons)
        return Distilled(
            list(dict.fromkeys(lesson.id for lesson in merged.touched)) + stored.ids,
            stored.superseded,
            sum(item.is_skipped for item in answer.items),
            tuple(lesson.content for lesson in merged.new),
            tuple(merged.refused),
        )

    def _next_job(self, layer: Layer, ns: str) -> Job | None:
        """Return a layer's open job, or else start one. Return None if nothing is waiting."""
        type = "atom" if layer == "lesson" else layer
        with self.store.read() as tx:
            job = self._open_job(tx, layer, ns)
            if job:
                return job
            sources = self._next_batch(tx, layer, ns).shown
            if not sources:
                return None
            has_too_many_known = len(_newest_known(tx, type, ns)) > MAX_KNOWN
        # A search may wait for the embedding model, so it runs before the write and gives only ids.
        if layer == "lesson":
            corrections.propose(self.store, ns)
        related_ids = self._related_ids(type, ns, sources) if has_too_many_known else None
        with self.store.write() as tx:
            # Read again: another process may have started this job, or changed or forgotten its memories.
            return self._open_job(tx, layer, ns) or self._new_job(
                tx, layer, ns, _known(tx, type, ns, related_ids)
            )

    def _job_of_pairs(self, ns: str) -> Job | None:
        """Return a job that only asks about pairs of notes, or None if none is waiting."""
        corrections.propose(self.store, ns)
        with self.store.write() as tx:
            if job := self._open_job(tx, "lesson", ns, has_sources=False):
                return job
            notes = self._pairs(tx, ns, alone=True)
            if not notes:
                return None
            state = _State("lesson", {}, [], person=authors.person_of(self.store.scope), notes=notes)
            return _build_job(tx, self._runs.begin(tx, ns, state).id, state, _Shown([], []))

    def _pairs(self, tx: Transaction, ns: str, *, alone: bool) -> list[pairs.Asked]:
        set_aside = {pair for job in self._failed_jobs(tx, ns) for pair in job.notes}
        return pairs.choose(self.store, tx, ns, set_aside, alone=alone)

    def _failed_jobs(self, tx: Transaction, ns: str) -> list[_State]:
        return [state for _, state in self._jobs(tx, ns) if state.bad_answers >= MOST_BAD_ANSWERS]

    def _jobs(self, tx: Transaction, ns: str) -> list[tuple[str, _State]]:
        """The id and state of each job that was handed out and not answered, if the caller may answer it."""
        found = [(run.id, msgspec.convert(run.state, _State)) for run in runs.find(tx, self._runs.kind, [ns])]
        return [(id, state) for id, state in found if self._is_callers(state)]

    def _is_callers(self, state: _State) -> bool:
        return state.person in (None, authors.person_of(self.store.scope))

    def _open_job(self, tx: Transaction, layer: Layer, ns: str, has_sources: bool = True) -> Job | None:
        """The job that is waiting for its answer, if its memories are unchanged."""
        for id, state in self._jobs(tx, ns):
            tries_left = MOST_BAD_ANSWERS - state.bad_answers
            is_wanted = state.layer == layer and bool(state.sources) == has_sources
            if is_wanted and tries_left > 0 and (shown := self._load_unchanged(tx, ns, state)):
                return _build_job(tx, id, state, shown)._replace(tries_left=tries_left)
        return None

    def _set_aside(self, tx: Transaction, ns: str) -> set[str]:
        """The ids of the memories whose jobs have had too many bad answers."""
        return {id for job in self._failed_jobs(tx, ns) for id in (*job.sources, *job.passed_over)}

    def _next_batch(self, tx: Transaction, layer: Layer, ns: str) -> backlog.Batch:
        set_aside = self._set_aside(tx, ns)
        if layer != "lesson":
            return backlog.Batch([], _oldest_waiting(tx, layer, ns, set_aside))
        batches = backlog.batches(self.store, tx, ns, set_aside)
        return next((batch for batch in batches if batch.shown), backlog.Batch([], []))

    def _related_ids(self, type: str, ns: str, sources: list[Record]) -> list[str]:
        """Return the ids of the existing memories of a type that best match a batch."""
        text = "\n".join(source.content[:SOURCE_CHARACTERS] for source in sources)
        related = grounding.related_memories(self.store.scoped(allowed=(ns,)), text, ns, MAX_KNOWN, (type,))
        return [record.id for record in related]

    def _new_job(self, tx: Transaction, layer: Layer, ns: str, known: list[Record]) -> Job | None:
        """Store and return a job for the next batch of a layer, or return None if nothing is waiting."""
        checker, batch = Checker(self.store, tx), self._next_batch(tx, layer, ns)
        sources = [checker.check(source)[0] for source in batch.shown]
        if not sources:
            return None
        if layer == "lesson":
            known = reading.known_lessons(self.store, tx, ns, sources) + known
        versions, known_versions = ({one.id: one.version for one in some} for some in (sources, known))
        state = _State(layer, versions, list(known_versions), known_versions)
        if layer == "lesson":
            state.person = authors.person_of(self.store.scope)
            state.passed_over = [message.id for message in batch.messages if message.id not in versions]
            state.notes = self._pairs(tx, ns, alone=False)
        return _build_job(tx, self._runs.begin(tx, ns, state).id, state, _Shown(sources, known))

    def _load_unchanged(self, tx: Transaction, ns: str, state: _State) -> _Shown | None:
        """The job's sources and known items, or None if they are no longer what its prompt showed."""
        wanted = Filter(
            namespaces=self.store.scope.to_search(ns), ids=[*state.sources, *state.known], archived=None
        )
        found = {record.id: record for record in memories.newest(tx, wanted)}
        if len(found) != len(state.sources) + len(state.known):
            return None
        if len(pairs.load(tx, state.notes)) != len(state.notes):
            return None
        versions = state.sources | state.known_versions
        if any(found[id].version != version for id, version in versions.items()):
            return None
        sources = [found[id] for id in state.sources]
        if any(_is_read_by(state.layer, one) and distilled.is_marked(tx, one.key) for one in sources):
            return None
        checker = Checker(self.store, tx)
        return _Shown([checker.check(source)[0] for source in sources], [found[id] for id in state.known])


def _is_read_by(layer: Layer, source: Record) -> bool:
    """Whether an answer uses a source up. A reply is only shown beside a message, and may be shown again."""
    return layer != "lesson" or source.role == "user"


def _oldest_waiting(tx: Transaction, layer: Layer, ns: str, except_ids: Collection[str]) -> list[Record]:
    """Return the oldest memories that are waiting to be distilled into a layer, as many as fit one prompt."""
    # What a repository or a script says must not end up in the user's profile.
    wanted = Filter(
        namespaces=[ns], types=_MADE_FROM.get(layer, ()), activity=False, by_repository=False, scripted=False
    )
    keys = distilled.waiting(tx, wanted, NOT_RAW if layer == "atom" else (), except_ids, MAX_SOURCES)
    records, left = memories.by_keys(tx, keys), BATCH_TOKENS
    for count, record in enumerate(records):
        left -= count_tokens(grounding.line_for(record, SOURCE_CHARACTERS))
        if left < 0 and count:
            return records[:count]
    return records


def _newest_known(tx: Transaction, type: str, ns: str) -> list[Record]:
    """Return the newest memories of a type, up to one more than a prompt can show."""
    return memories.newest(tx, Filter(namespaces=[ns], types=(type,)), MAX_KNOWN + 1)


def _known(tx: Transaction, type: str, ns: str, related_ids: list[str] | None) -> list[Record]:
    """Return the existing memories for a prompt: those that `related_ids` names, or with None, the newest."""
    if related_ids is None:
        found = _newest_known(tx, type, ns)[:MAX_KNOWN]
    else:
        wanted = Filter(namespaces=[ns], types=(type,), ids=related_ids)
        found = sorted(memories.newest(tx, wanted), key=lambda record: related_ids.index(record.id))
    return [one for one in found if STATE not in one.tags]


def _build_job(tx: Transaction, id: str, state: _State, shown: _Shown) -> Job:
    if state.layer == "lesson":
        prompt = pairs.add_to(reading.prompt(tx, *shown) if shown.sources else "", tx, state.notes)
    else:
        prompt = layer_prompts.prompt(state.layer, *shown)
    paired = dict.fromkeys(id for one in state.notes for id in (one.later, one.earlier))
    return Job(id, state.layer, prompt, [*state.sources, *paired])
