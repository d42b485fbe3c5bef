"""Read a sentence as a statement: its subject, its values, and whether it announces a change."""

import functools
import itertools
import re
from typing import NamedTuple

from trinitas.text import words

LONGEST_SENTENCE = 400
MOST_SENTENCES = 8

# These cues are English. In other languages, only a changed value or a changed word is seen.
_CHANGE = (
    r"now|no longer|any ?more|instead|as of|from now on|going forward|these days|nowadays|new"
    r"|since \w+|stopped"
    r"|(?:chang|mov|switch|migrat|renam|replac|rais|lower|increas|reduc|decreas|bump|upgrad|downgrad|shorten"
    r"|extend|dropp|remov|retir|revert|deprecat|disabl|enabl|doubl|halv|swapp|abandon|relax|tighten"
    r"|lift|invert|decommission|delet|discontinu|transferr|relocat|cancell|ditch|scrapp|supersed"
    r"|widen|shift)ed"
    r"|lengthened|ported|took over|taken over|handed over|turned (?:on|off)|gone|used to"
    r"|previously|formerly|correction|update(?=:)|actually|turns out|after all"
)
_GIVES_UP = (
    r"no longer|instead of|rather than|from(?=.+ to )|away from"
    r"|replac(?:e[sd]?|ing)|dropp?(?:ed|ing)?|remov(?:e|ed|ing)|retired"
    r"|stop(?:ped)?|not|don't|doesn't|never|was(?= \d)|used to|previously|formerly"
    r"|out of|gave up|scrapped|ditched|abandoned|swapped|old"
)
_GIVEN_UP = (
    r"(?:is|are|was|were|been) (?:now )?(?:replaced|removed|dropped|retired|gone|deprecated|renamed|deleted"
    r"|decommissioned|discontinued|no longer|ignored|shut|being \w+)"
)
_REASON = (
    r"(?i)\s(?:because|so that|since (?=the|it|we|they)|which|to (?:avoid|cut|save|keep|prevent))\b.*|, so .*"
)
_NEGATION = r"not|never|no|cannot|\w+n't|without"
_ADDITION = r"also|too|as well|still|in addition|additionally|besides|alongside|unchanged|stays?|remains?"

_VALUES_BY_KIND = {
    "day": "monday tuesday wednesday thursday friday saturday sunday",
    "period": "hourly daily nightly weekly fortnightly biweekly monthly quarterly yearly annually",
    "number": "one two three four five six seven eight nine ten twelve fifteen twenty thirty",
    "need": "required mandatory optional",
    "truth": "true false",
}
_IN_FIGURES = dict(
    zip(_VALUES_BY_KIND["number"].split(), map(str, [*range(1, 11), 12, 15, 20, 30]), strict=True)
)
_UNIT = (
    r"(?P<duration>ms|s|secs?|(?:milli)?seconds?|mins?|minutes?|h|hours?|days?|weeks?|months?|years?)"
    r"|(?P<size>[kmgt]i?b?|(?:kilo|mega|giga)?bytes?)"
)
_LIGHT_WORDS = """use run live go keep get make set happen need must always every per via through currently
    like way done take put let us around within today please"""
"""They say little of the subject, and a rewording swaps them freely."""


class Statement(NamedTuple):
    """One sentence, as index terms."""

    terms: tuple[str, ...]
    """Those that carry meaning and are not values, in order. "" stands for any other word."""
    values: frozenset[tuple[str, str]]
    """Numbers, weekdays, names of products and the like, each after its kind. Names are terms too."""
    given_up: frozenset[str]
    """The terms and values that it speaks of as past or unwanted: "instead of npm"."""
    announces_change: bool
    is_negative: bool
    only_adds: bool

    @property
    def subject(self) -> list[str]:
        return [term for term in self.terms if term]


def of(text: str) -> list[Statement]:
    """Return the statements that a text starts with."""
    return [statement for statement in map(_read, sentences(text)) if statement.subject]


def sentences(text: str) -> list[str]:
    """Return a text's first sentences. Questions state nothing, and neither does code."""
    prose = re.sub(r"(?s)```.*?(```|$)", "\n", text[: LONGEST_SENTENCE * MOST_SENTENCES])
    pieces = (one.strip("* ") for one in re.split(r"(?<=[.!?])\s+|(?<=[\u3002\uff01\uff1f])|\n+", prose))
    return [one[:LONGEST_SENTENCE] for one in pieces if one and one[-1] not in "?\uff1f"][:MOST_SENTENCES]


def terms_of(text: str) -> set[str]:
    """Return the terms of a question that say what it is about."""
    terms, _ = _terms_and_values(text[:LONGEST_SENTENCE])
    return set(terms) - {"", "now"}


@functools.lru_cache(maxsize=4000)
def _read(sentence: str) -> Statement:
    sentence = re.sub(_REASON, "", sentence.replace("’", "'").replace("%", " percent"))
    terms, values = _terms_and_values(re.sub(rf"(?i)\b(?:{_CHANGE}|{_ADDITION})\b", " the ", sentence))
    values += [("name", term) for term in _names(sentence)]
    clause = r"(?:(?! to | into | with | by | for | in | and | but | when |[,;:()]).){0,30}"
    past = re.findall(rf"(?i)\b(?:{_GIVES_UP}) ({clause})", sentence)
    past += re.findall(rf"(?i)((?:\S+ ){{1,4}})(?:has |have )?(?:{_GIVEN_UP})", sentence)
    past_terms, past_values = _terms_and_values(" ".join(past))
    return Statement(
        terms=tuple(terms),
        values=frozenset(values),
        given_up=frozenset([*filter(None, past_terms), *(value for _, value in past_values)]),
        announces_change=_has(_CHANGE, sentence),
        is_negative=_has(_NEGATION, sentence),
        only_adds=_has(_ADDITION, sentence),
    )


def _terms_and_values(text: str) -> tuple[list[str], list[tuple[str, str]]]:
    terms: list[str] = []
    values = []
    tokens = [token for token in words.tokens(text) if token.parts]
    for token, following in itertools.zip_longest(tokens, tokens[1:]):
        word = token.text.lower()
        kind = "number" if re.match(r"v?\d", word) else _kinds().get(token.parts[0])
        if kind == "number":
            values.append(_quantity(word, following.text.lower() if following else ""))
        elif kind:
            values.append((kind, token.parts[0]))
        is_empty = word in words.STOP_WORDS or (len(token.parts) == 1 and token.parts[0] in _light_terms())
        terms += [""] if kind or is_empty or _unit_kind(word) else token.parts
    return terms, values


def _quantity(number: str, following: str) -> tuple[str, str]:
    """Return the kind of a number, as its unit tells it, and the number in figures."""
    if re.search(r":|\d[ap]m$", number) or following in ("am", "pm"):
        return "time", number
    figures, unit = re.split(r"(?<=\d)-?(?=[a-z]+$)|$", _IN_FIGURES.get(number, number), maxsplit=1)
    counted = "" if following in words.STOP_WORDS else "".join(words.terms(following)[:1])
    return _unit_kind(unit or following) or counted or "number", figures


def _unit_kind(word: str) -> str | None:
    match = re.fullmatch(_UNIT, word)
    return match.lastgroup if match else None


def _names(sentence: str) -> list[str]:
    """Return the terms of what is spelt as a name: capitals inside a sentence, backticks, paths and codes."""
    found = re.findall(r"`[^`]+`|(?<=[\w,] )[A-Z]\w+|\b[A-Za-z][\w-]*(?:[./_]\w|-?\d)[\w./-]*", sentence)
    return [term for term in words.significant_terms(" ".join(found)) if term not in _kinds()]


def _has(pattern: str, text: str) -> bool:
    return re.search(rf"(?i)\b(?:{pattern})\b", text) is not None


@functools.cache
def _kinds() -> dict[str, str]:
    return {term: kind for kind, some in _VALUES_BY_KIND.items() for term in words.terms(some)}


@functools.cache
def _light_terms() -> frozenset[str]:
    return frozenset(words.terms(_LIGHT_WORDS))
