"""Decide which of a session's events may be kept. Hooks, `learn` and import ask before they store or send.

The user keeps things out in three ways: with `<private>` tags, with an opt-out, and by forgetting. The agent
has still heard them, so whatever it says later may be made from them. A `Screen` therefore reads a session in
order, one exchange at a time. An exchange is a prompt with all that answers it.

| What was kept out | What goes with it in its exchange | What goes in the rest of the session |
|---|---|---|
| A private section | The agent's prose from there on | Repeats, and summaries |
| A prompt off the record | Everything | Repeats, and summaries |
| Work in an opted-out folder | The prompt and all prose | Repeats, and summaries |
| A forgotten event | Nothing here: the store refuses it | Repeats. The store refuses summaries |

Prose and summaries may paraphrase, so nobody can tell what they hold. A *repeat* is an event of the agent's
that has one of the distinctive terms (`text/distinctive.py`) of what was kept out. A term is not hidden if
the user types it openly. Unless it is private, it is not hidden either if it was on the record before.

The hidden terms are in RAM only. A later hook gets them by letting its screen `hear` the transcript again.
For hosts that have none, `privacy/hidden_terms.py` has a `Knowledge` that lasts.

A fork may begin with nothing but a summary. So the ledger of `opt_out.py` gets the digest of each session and
project in which something was kept out, and of each summary that was left out.
"""

import enum
import itertools
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator

from msgspec.structs import replace

from trinitas import environment
from trinitas.errors import InvalidInput
from trinitas.events.event import ANY_MEMORY, Event, Unstored, name_of_saying
from trinitas.git import project
from trinitas.privacy import opt_out
from trinitas.privacy.opt_out import OptOuts
from trinitas.records import ANSWER, COMMAND, COMMIT, COMPACTION, PLAN, REPORT
from trinitas.redaction import private_sections
from trinitas.store import sources
from trinitas.text import distinctive

LONGEST_TEXT = 200_000
"""The terms of a text are taken from so many of its characters."""
LONGEST_OPEN_TEXT = 10_000
"""For a text on the record fewer will do, since its terms only let more be kept."""
_ARGUMENT = r"""(?:"([^"\n]{1,300})"|'([^'\n]{1,300})'|((?:\\ |[^\s"'`;&|<>()=,]){1,300}))"""
_CHANGE_OF_FOLDER = rf"(?<![\w-])(?:cd|pushd|Set-Location)(?: +--| +/d)? +{_ARGUMENT}"


class Reason(enum.StrEnum):
    """Why events are left out, in the words that users see."""

    PRIVATE = "were all inside <private> tags"
    OPTED_OUT = "were said or done during an opt-out, or in a folder that is opted out"
    ANSWERS = "answered something private"
    REPEATS = "repeated something that was private, opted out or forgotten"
    SUMMARY = "were summaries that may quote something that was private, opted out or forgotten"
    UNKNOWN = "may have repeated something private, and could not be checked"


class Stage(enum.IntFlag):
    """What has happened in the exchange so far."""

    BEGUN = enum.auto()
    """The session has had an event."""
    ASKED = enum.auto()
    UNANSWERED = enum.auto()
    OFF = enum.auto()
    PRIVATE = enum.auto()
    VISITED = enum.auto()
    """Some of it was opted out."""
    AWAY = enum.auto()
    """The agent's shell is in an opted-out folder."""


class Knowledge:
    """What a screen knows of its session. Open text is looked at only once something has been kept out."""

    def __init__(self) -> None:
        self.stage = Stage(0)
        self.is_lost = False
        """Whether there are hidden terms that it no longer has."""
        self.hidden: set[str] = set()
        self.typed: set[str] = set()
        self.said: set[str] = set()
        self._unread: list[tuple[str, bool]] = []

    def coded(self, terms: Iterable[str]) -> set[str]:
        """Return terms in the form in which they are kept."""
        return set(terms)

    def save(self) -> None:
        """Keep it for the next hook, if that cannot hear the transcript again."""

    def add_open(self, text: str, *, is_typed: bool = False) -> None:
        """Take in a text that is on the record."""
        self._unread.append((text[:LONGEST_OPEN_TEXT], is_typed))

    def hide(self, terms: set[str], *, even_if_said: bool = False) -> None:
        self.read_open_texts()
        self.hidden |= self.coded(terms) if even_if_said else self.coded(terms) - self.said

    def is_repeated_in(self, text: str) -> bool:
        if not self.hidden:
            return False
        self.read_open_texts(only_typed=True)
        return bool((self.coded(distinctive.pieces(text)) & self.hidden) - self.typed)

    def read_open_texts(self, *, only_typed: bool = False) -> None:
        for text, is_typed in self._unread:
            if is_typed:
                self.typed |= self.coded(distinctive.vocabulary(text))
            elif not only_typed:
                self.said |= self.coded(distinctive.terms(text, shortest=4))
        self._unread = [one for one in self._unread if only_typed and not one[1]]


Judged = tuple[Event, Reason | None]
"""An event, and why it is left out if it is."""


class Screen:
    """Judges the events of one transcript, which may come in several parts."""

    def __init__(self, opt_outs: OptOuts, knowledge: Knowledge | None = None) -> None:
        self.knowledge = knowledge or Knowledge()
        self.has_kept_out = False
        self._opt_outs = opt_outs
        self._sections: set[str] = set()
        self._memory_ids: set[str] = set()
        self._exchange = os.urandom(8).hex()
        """What stands for the exchange in any copy of the transcript, once its prompt is known."""
        self._last_folder: str | None = None

    def judge(self, events: list[Event], forgotten: Collection[str] = ()) -> Iterator[Judged]:
        """Yield each event with its verdict. `forgotten` has the sources of those that were forgotten."""
        yield from ((event, None) for event in events if event.is_withdrawal)
        for exchange in _exchanges(events):
            for event, reason in self._read(exchange, forgotten):
                if not reason and event.role != "user" and event.source not in forgotten:
                    reason = self._check_for_repeats(event)
                if reason and event.type == COMMIT:
                    self._enter_made_from(event, opt_out.name_of_commit(event.content))
                if event.branch and self.knowledge.is_repeated_in(event.branch):
                    event.branch = None
                if event.source or event.content:
                    yield self._bare(event), reason

    def hear(self, events: Iterable[Event], forgotten: Collection[str] = ()) -> None:
        """Take in events that were judged before."""
        for exchange in _exchanges(events):
            self._read(exchange, forgotten)

    def needs_past(self, events: list[Event]) -> bool:
        """Return whether these events can be judged only after all before them, though those were open."""
        return any(
            event.type == COMPACTION
            or private_sections.hidden(event.content)
            or any(unstored.private for unstored in event.unstored)
            or self._is_off(event)
            or self._places_off(event)
            for event in events
        )

    # One exchange

    def _read(self, exchange: list[Event], forgotten: Collection[str]) -> list[Judged]:
        """Learn what an exchange keeps out, and return the verdicts that need no look at the wording."""
        known = self.knowledge
        if is_prompt(exchange[0]):
            self._exchange = f"{exchange[0].created_at} {private_sections.strip(exchange[0].content)[:100]}"
            stays_private = Stage.UNANSWERED in known.stage
            known.stage &= Stage.BEGUN | Stage.PRIVATE if stays_private else Stage.BEGUN
            known.stage |= Stage.ASKED
        verdicts = [self._read_event(event, event.source in forgotten) for event in exchange]
        if Stage.VISITED in known.stage:  # even what was said before the agent went there is about it
            for number, event in enumerate(exchange):
                if event.role or _is_prose(event):
                    verdicts[number] = Reason.OPTED_OUT
        for event, reason in zip(exchange, verdicts, strict=True):
            if reason is Reason.OPTED_OUT or event.source in forgotten:
                known.hide(_terms_of(event))
        for event, reason in zip(exchange, verdicts, strict=True):
            if event.role and not reason and event.source not in forgotten:
                known.add_open(private_sections.strip(event.content), is_typed=event.role == "user")
        if Stage.ASKED not in known.stage and exchange[-1].role:  # no prompt will come to end it
            known.stage &= Stage.BEGUN
        return list(zip(exchange, verdicts, strict=True))

    def _read_event(self, event: Event, is_forgotten: bool) -> Reason | None:
        known = self.knowledge
        is_off = self._follow_opt_outs(event)
        # What brings a section of its own is no answer to it.
        brings_it = Stage.PRIVATE not in known.stage and (
            event.type == ANSWER or private_sections.hidden(event.content)
        )
        self._find_private(event, [one for one in event.unstored if not one.is_later])
        if event.type == COMPACTION:
            reason = self._read_summary(event, is_off)
        elif is_off:
            reason = Reason.OPTED_OUT
        elif event.content and not private_sections.strip(event.content):
            reason = Reason.PRIVATE
        elif Stage.PRIVATE in known.stage and _is_prose(event) and not brings_it:
            reason = Reason.ANSWERS
        else:
            reason = None
        self._find_private(event, [one for one in event.unstored if one.is_later])

        outputs = [unstored.output for unstored in event.unstored if unstored.output]
        if known.stage & (Stage.OFF | Stage.VISITED):
            if is_off or self._places_off(event) or not event.refs:
                known.hide({term for text in outputs for term in distinctive.terms(text, shortest=5)})
        elif not (reason or is_forgotten):
            for text in outputs if event.role else [event.content, *outputs]:
                known.add_open(text)
        self._memory_ids.update(id for unstored in event.unstored for id in unstored.memory_ids)
        self.has_kept_out |= is_forgotten
        known.stage = (known.stage | Stage.BEGUN) & ~Stage.UNANSWERED
        known.stage |= Stage.UNANSWERED if event.role == "user" else 0
        return reason

    def _find_private(self, event: Event, unstored: list[Unstored]) -> None:
        """Hide the private sections in an event, and in what came with it."""
        typed = private_sections.hidden(event.content) if event.role == "user" else []
        seen = [*private_sections.hidden(event.content), *(text for one in unstored for text in one.private)]
        # Hosts echo a prompt in later entries. A text about the tags has no more than "..." between them.
        new = [text for text in seen if text not in self._sections and distinctive.terms_of_secret(text)]
        for text in {*typed, *new}:
            self._sections.add(text)
            self.knowledge.hide(distinctive.terms_of_secret(text[:LONGEST_TEXT]), even_if_said=True)
            self.knowledge.stage |= Stage.PRIVATE
            self._note_kept_out(event)

    def _check_for_repeats(self, event: Event) -> Reason | None:
        if self.knowledge.is_lost:
            return Reason.UNKNOWN
        if not self.knowledge.hidden:
            return None
        public = private_sections.strip(event.content)
        if len(public) > LONGEST_TEXT:
            return Reason.UNKNOWN
        details = re.sub(r"\b[0-9a-f]{7,}\b", "", str(event.details))  # a digest may hold any number
        text = "\n".join([public, *event.refs, details])
        return Reason.REPEATS if self.knowledge.is_repeated_in(text) else None

    def _bare(self, event: Event) -> Event:
        """Return an event without what only the screen may see."""
        draws_on = sorted({*event.draws_on, *self._memory_ids}) if event.type == COMPACTION else []
        if not (event.unstored or event.is_first or draws_on):
            return event
        return replace(event, unstored=[], is_first=False, draws_on=draws_on)

    # Opt-outs

    def _follow_opt_outs(self, event: Event) -> bool:
        """Note where the agent is, and return whether an event is itself off the record."""
        known, markers = self.knowledge, self._opt_outs.markers
        is_off, places = self._is_off(event), self._places_off(event)
        if is_off or places:
            known.stage |= Stage.OFF if is_off and event.role == "user" else Stage.VISITED
            is_marked = bool(places) or self._is_off(event, even_for_import=True)
            self._note_kept_out(event, only_for_hooks=not is_marked)
        if places:  # "" stands for the exchange itself
            self._opt_outs.enter(map(self._name_of_visit, ["", *places]), lasting=self._opt_outs.for_hooks)
        was_away = Stage.AWAY in known.stage
        moves = _folders_entered(event)
        if event.folder != self._last_folder and markers.cover(self._last_folder):
            was_away = False  # the host says that it is back
        self._last_folder = event.folder
        is_away = moves[-1] in places if moves else was_away
        known.stage = known.stage | Stage.AWAY if is_away else known.stage & ~Stage.AWAY
        if is_off or Stage.OFF in known.stage or event.folder in places or event.worked_in in places:
            return True
        if event.type in (COMMAND, COMMIT):
            # A commit's event does not have its command, which is among what came with it.
            own = _paths_named(event.content, event.folder) if event.type == COMMAND else places
            return is_away or not places.isdisjoint([*own, *moves])
        return not places.isdisjoint(_files_of(event))

    def _is_off(self, event: Event, *, even_for_import: bool = False) -> bool:
        """Return whether an event was entered in a ledger, or is a prompt typed in an opted-out folder."""
        try:
            is_entered = self._opt_outs.has_event(event, even_for_import=even_for_import)
        except InvalidInput:  # it will be refused
            return False
        return is_entered or (event.role == "user" and self._is_in_marked(event, event.folder))

    def _is_in_marked(self, event: Event, folder: str | None) -> bool:
        remote = event.remote if folder == event.folder else None
        return self._opt_outs.markers.cover_past(folder, event.branch, remote)

    def _places_off(self, event: Event) -> set[str]:
        """Return the files and folders of an event that are opted out, or were when it was first read."""
        places = {event.folder or "", event.worked_in or "", *_files_of(event), *_folders_entered(event)}
        texts = [event.content] if event.role == "user" or event.type == COMMAND else []
        for unstored in event.unstored:
            places.update(_absolute(path, event.folder) for path in unstored.paths)
            texts += unstored.commands
        places.update(path for text in texts for path in _paths_named(text, event.folder))
        found = set(filter(self._opt_outs.markers.cover, places))
        found.update(one for one in (event.folder, event.worked_in) if one and self._is_in_marked(event, one))
        if self._opt_outs.has(self._name_of_visit("")):
            found.update(one for one in places if one and self._opt_outs.has(self._name_of_visit(one)))
        return found

    def _name_of_visit(self, place: str) -> bytes:
        return sources.foreign("visit", f"{self._exchange} {place}")

    # Summaries

    def _read_summary(self, summary: Event, is_off: bool) -> Reason | None:
        known, opt_outs = self.knowledge, self._opt_outs
        by_text = sources.foreign("unrecorded summary", " ".join(summary.content.split()))
        is_opening = Stage.BEGUN not in known.stage
        lineage = filter(None, (summary.session_id, summary.forked_from, summary.fork))
        names = [by_text, *map(_name_of_session, lineage)]
        is_known = is_off or any(map(opt_outs.has, names))
        if is_opening:
            summary.draws_on = [ANY_MEMORY]
            names.append(_name_of_project(summary.folder))  # it may be of any session there
        has_heard_it = self.has_kept_out or known.hidden or known.is_lost
        if not (is_off or has_heard_it or any(map(opt_outs.has, names))):
            return None
        if is_known and not has_heard_it:  # it is all that is left of the source
            known.hide(distinctive.terms(summary.content, shortest=4))
        is_for_all = any(opt_outs.has(name, even_for_import=True) for name in names)
        self._note_kept_out(summary, only_for_hooks=not is_for_all)
        self._enter_made_from(summary, by_text)
        return Reason.SUMMARY

    def _note_kept_out(self, event: Event, *, only_for_hooks: bool = False) -> None:
        self.has_kept_out = True
        self._enter(names_of_origin(event.session_id, event.folder), only_for_hooks)

    def _enter_made_from(self, event: Event, name: bytes) -> None:
        """Enter the name of an event that was left out, in the ledger that has its session."""
        session = _name_of_session(event.session_id)
        self._enter(
            [name], self._opt_outs.has(session) and not self._opt_outs.has(session, even_for_import=True)
        )

    def _enter(self, names: list[bytes], only_for_hooks: bool) -> None:
        # An import must not make an opt-out last: once the marker is gone, the user may import again.
        is_lasting = self._opt_outs.for_hooks or bool(self._sections)
        self._opt_outs.enter(names, only_for_hooks=only_for_hooks, lasting=is_lasting)


def judge_all(
    events: Iterable[Event], opt_outs: OptOuts, find_forgotten: Callable[[list[Event]], Collection[str]]
) -> Iterator[Judged]:
    """Judge the events of many transcripts. One that opens with a summary waits until its source was read."""
    waiting: list[list[Event]] = []
    for transcript in itertools.chain(_split(events, lambda event: event.is_first), [None]):
        if transcript and transcript[0].is_first and transcript[0].type == COMPACTION:
            waiting.append(transcript)
            continue
        for one in [transcript] if transcript else waiting:
            yield from Screen(opt_outs).judge(one, find_forgotten(one))


def has_kept_out(opt_outs: OptOuts, session_id: str) -> bool:
    """Return whether a ledger says that something was kept out of a session."""
    return opt_outs.has(_name_of_session(session_id))


def names_of_origin(session_id: str, folder: str | None) -> list[bytes]:
    """Return the digests which say that something was kept out of a session, and so of its project."""
    return [_name_of_session(session_id), _name_of_project(folder)]


def forgotten_among(
    events: list[Event], with_tombstones: Callable[[Iterable[bytes]], set[bytes]]
) -> set[str]:
    """Return the sources of the events that were forgotten. `with_tombstones` asks the store, once."""
    found = with_tombstones(name for event in events for name in _names_in_store(event))
    if not found:
        return set()
    return {event.source for event in events if found.intersection(_names_in_store(event))}


def _names_in_store(event: Event) -> list[bytes]:
    """Return the names of an event that say nothing of a private section in it."""
    public = private_sections.strip(event.content)
    if not public:
        return []
    try:
        names = [event.source_name, name_of_saying(event.role, event.time, public)]
        return names if public == event.content else names[1:]  # some sources are made from the text
    except InvalidInput:  # it will be refused
        return []


def _name_of_session(session_id: str) -> bytes:
    return sources.foreign("unrecorded session", session_id)


def _name_of_project(folder: str | None) -> bytes:
    return sources.foreign("unrecorded project", str(folder and (project.root_around(folder) or folder)))


def _is_prose(event: Event) -> bool:
    """Return whether an event has the agent's own sentences."""
    return event.role == "assistant" or event.type in (PLAN, REPORT, ANSWER)


def _terms_of(event: Event) -> set[str]:
    """Return the terms of an event that was opted out or forgotten. An agent has more set phrases."""
    text = event.content[:LONGEST_TEXT]
    if event.role == "user" or event.type == ANSWER:
        return distinctive.terms(text, shortest=3, phrase=3)
    return distinctive.terms(text, shortest=4, phrase=5 if _is_prose(event) else 0)


def _exchanges(events: Iterable[Event]) -> Iterator[list[Event]]:
    return _split((event for event in events if not event.is_withdrawal), is_prompt)


def is_prompt(event: Event) -> bool:
    """Return whether an event starts an exchange, which a refusal or a queued prompt does not."""
    return event.role == "user" and not any(one.is_mid_turn and not one.is_later for one in event.unstored)


def _split(events: Iterable[Event], is_start: Callable[[Event], bool]) -> Iterator[list[Event]]:
    part: list[Event] = []
    for event in events:
        if part and is_start(event):
            yield part
            part = []
        part.append(event)
    if part:
        yield part


# The paths in an event


def _files_of(event: Event) -> list[str]:
    return [_absolute(ref, event.worked_in or event.folder) for ref in event.refs]


def _folders_entered(event: Event) -> list[str]:
    """Return the folders that the agent has run commands in, if not the host's own, in order."""
    entered = []
    for unstored in event.unstored:
        entered += [_absolute(folder, event.folder) for folder in unstored.folders]
    commands = [command for unstored in event.unstored for command in unstored.commands]
    for command in [*commands, event.content if event.type == COMMAND else ""]:
        folder = event.folder
        for groups in re.findall(_CHANGE_OF_FOLDER, command):
            folder = _absolute("".join(groups), folder)
            entered.append(folder)
    return entered


def _paths_named(text: str, folder: str | None) -> list[str]:
    """Return all in a command or a prompt that may be a path."""
    text = text[:20_000]
    words = ["".join(groups) for groups in re.findall(_ARGUMENT, text)] + re.findall(
        r"[^\s\"'`;&|()=]+", text
    )
    paths = {word.rstrip(".,:?!") for word in words if ("/" in word or "\\" in word) and len(word) <= 300}
    return [_absolute(path, folder) for path in paths]


def _absolute(path: str, folder: str | None) -> str:
    """Return a path from the root, or "" if that is not known, or is on another machine."""
    path = re.sub(
        r"^(~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: str(environment.home()), path.replace("\\ ", " ")
    )
    whole = os.path.join(folder or "", path)  # noqa: PTH118, as `Path` is slower
    is_local = os.path.isabs(whole) and not whole.startswith(("//", "\\\\"))  # noqa: PTH117
    return os.path.normpath(whole) if is_local else ""
