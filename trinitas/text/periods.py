"""Find the stretches of time that English text speaks of: "8 May 2023", "in June", "last week"."""

import re
import string
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from trinitas import times

YEARS_BACK = 8
"""A date with no year may be in any of so many years."""

_MONTHS = "january february march april may june july august september october november december".split()
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_COUNTS = {"a": 1, "an": 1, "couple": 2, "few": 3, "several": 4} | {
    word: n for n, word in enumerate("one two three four five six seven eight nine ten".split(), 1)
}
_UNIT_DAYS = {"day": 1, "week": 7, "weekend": 7, "month": 30, "year": 365}
_NEAR_DAYS = {"yesterday": -1, "last night": -1, "today": 0, "tonight": 0, "this morning": 0, "tomorrow": 1}
_STEPS = {"last": -1, "past": -1, "this past": -1, "this": 0, "next": 1}
_PARTS_OF_MONTH = {"early": 0, "beginning of": 0, "start of": 0, "first week of": 0, "second week of": 7}
_PARTS_OF_MONTH |= {
    "mid": 10,
    "middle of": 10,
    "third week of": 14,
    "late": 21,
    "end of": 21,
    "last week of": 21,
}

Days = tuple[date, date]
"""The first day, and the day after the last."""


class Period(NamedTuple):
    """A stretch of time, in days since 1970."""

    start: float
    end: float


def periods(text: str, said_at: datetime) -> list[Period]:
    """Return the periods named in `text`, in local time. For a date with no year, the latest comes first."""
    found: list[Period] = []
    text = text.lower()
    cues = _CUES.intersection(text.encode(errors="replace").translate(_SPACED).decode().split())
    has_number = _NUMBER.search(text)
    if not (cues or has_number):
        return found
    for pattern, read, needs in _RULES:
        may_apply = has_number if needs is None else cues & needs
        if not may_apply:
            continue
        for match in re.finditer(rf"\b(?:{pattern})\b", text):
            try:
                days = read(match, times.local(said_at).date())
                found += [Period(_midnight(first), _midnight(after)) for first, after in days]
            except (ValueError, OverflowError, OSError):
                continue  # no such day
            # Rules run from the most exact, and each takes its words away from the rest.
            text = text[: match.start()] + " " * len(match[0]) + text[match.end() :]
    return found


def _midnight(day: date) -> float:
    """Return the start of a local day, in days since 1970."""
    return times.to_ms(times.local(datetime.combine(day, time()))) / times.DAY_MS


def _days(first: date, count: int = 1) -> Days:
    return first, first + timedelta(count)


def _months(year: int, month: int, count: int = 1) -> Days:
    """Return `count` months from this one on. `month` may be below 1 or above 12."""
    first, after = (divmod(year * 12 + month - 1 + step, 12) for step in (0, count))
    return date(first[0], first[1] + 1, 1), date(after[0], after[1] + 1, 1)


def _month_number(name: str) -> int:
    return [month[:3] for month in _MONTHS].index(name[:3]) + 1


def _years(match: re.Match[str], today: date) -> range:
    """Return the year that a date names, or else the recent years, latest first."""
    year = int(match["year"] or today.year)
    return range(year, year - (1 if match["year"] else YEARS_BACK), -1)


def _iso_day(match: re.Match[str], today: date) -> list[Days]:
    """Read "2023-05-08"."""
    return [_days(date(*map(int, match.groups())))]


def _named_day(match: re.Match[str], today: date) -> list[Days]:
    """Read "8 May 2023" or "May 8th"."""
    return [
        _days(date(year, _month_number(match["month"]), int(match["day"]))) for year in _years(match, today)
    ]


def _part_of_month(match: re.Match[str], today: date) -> list[Days]:
    """Read "early May"."""
    first_day = 1 + _PARTS_OF_MONTH[match["part"]]
    return [_days(date(year, _month_number(match["month"]), first_day), 10) for year in _years(match, today)]


def _month(match: re.Match[str], today: date) -> list[Days]:
    """Read "in May" or "May 2023"."""
    return [_months(year, _month_number(match["month"])) for year in _years(match, today)]


def _season(match: re.Match[str], today: date) -> list[Days]:
    """Read "last summer"."""
    return [_months(year, _SEASONS[match["season"]], 3) for year in _years(match, today)]


def _year(match: re.Match[str], today: date) -> list[Days]:
    """Read "in 2023"."""
    return [_months(int(match["year"]), 1, 12)]


def _near_day(match: re.Match[str], today: date) -> list[Days]:
    """Read "yesterday" or "tonight"."""
    return [_days(today + timedelta(_NEAR_DAYS[match[0]]))]


def _ago(match: re.Match[str], today: date) -> list[Days]:
    """Read "three weeks ago", with slack of half a unit on each side."""
    unit = _UNIT_DAYS[match["unit"]]
    slack = max(unit // 2, 1 if match["count"] in ("couple", "few", "several") else 0)
    count = _COUNTS.get(match["count"]) or int(match["count"])
    return [_days(today - timedelta(count * unit + slack), 2 * slack + 1)]


def _past_span(match: re.Match[str], today: date) -> list[Days]:
    """Read "the past two weeks"."""
    count = (_COUNTS.get(match["count"]) or int(match["count"])) * _UNIT_DAYS[match["unit"]]
    return [_days(today - timedelta(count), count + 1)]


def _last_or_next(match: re.Match[str], today: date) -> list[Days]:
    """Read "last week" or "next Friday"."""
    step, unit = _STEPS[match["step"]], match["unit"]
    monday = today - timedelta(today.weekday() - 7 * step)
    if unit in _WEEKDAYS:
        ahead = (_WEEKDAYS.index(unit) - today.weekday()) % 7
        if step < 0 or ahead == 0:
            ahead += 7 * step
        return [_days(today + timedelta(ahead))]
    by_unit = {
        "week": _days(monday, 7),
        "weekend": _days(monday + timedelta(5), 2),
        "month": _months(today.year, today.month + step),
        "year": _months(today.year + step, 1, 12),
    }
    return [by_unit[unit]]


def _weekday(match: re.Match[str], today: date) -> list[Days]:
    """Read "on Friday", as the latest one."""
    return [_days(today - timedelta((today.weekday() - _WEEKDAYS.index(match["unit"])) % 7))]


_MONTH = rf"(?P<month>{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in _MONTHS)}|sept)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_AND_YEAR = rf"(?:\.?,? ?(?:of )?{_YEAR})"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})(?: of)? (?P<unit>{'|'.join(_UNIT_DAYS)})s?"
_A_MONTH = frozenset({*_MONTHS, *(name[:3] for name in _MONTHS), "sept"})
_A_UNIT = frozenset({*_UNIT_DAYS, *(f"{unit}s" for unit in _UNIT_DAYS)})
_A_NEAR_DAY = frozenset(name.split()[-1] for name in _NEAR_DAYS)
# A rule is tried only on text that has one of its words, or with None four digits. Most text has none.
_RULES: list[tuple[str, Callable[[re.Match[str], date], list[Days]], frozenset[str] | None]] = [
    (r"(\d{4})[-/](\d\d)[-/](\d\d)", _iso_day, None),
    (rf"{_DAY} (?:of )?{_MONTH}{_AND_YEAR}?", _named_day, _A_MONTH),
    (rf"{_MONTH}\.? {_DAY}{_AND_YEAR}?", _named_day, _A_MONTH),
    (rf"(?P<part>{'|'.join(_PARTS_OF_MONTH)})[ -]{_MONTH}{_AND_YEAR}?", _part_of_month, _A_MONTH),
    (rf"{_MONTH}{_AND_YEAR}", _month, _A_MONTH),
    # Without a year it takes a preposition to tell the month from "you may" and "they march".
    (rf"(?:in|during|since|of|from|last) {_MONTH}{_AND_YEAR}?", _month, _A_MONTH),
    (
        rf"(?:in|during|over|last)(?: the)? (?P<season>{'|'.join(_SEASONS)}){_AND_YEAR}?",
        _season,
        frozenset(_SEASONS),
    ),
    (rf"(?:in|during|since|of|from) {_YEAR}", _year, None),
    (rf"{_COUNT} (?:ago|back)", _ago, _A_UNIT),
    (rf"(?:last|past) {_COUNT}", _past_span, _A_UNIT),
    ("|".join(_NEAR_DAYS), _near_day, _A_NEAR_DAY),
    (
        rf"(?P<step>{'|'.join(_STEPS)}) (?P<unit>weekend|week|month|year|{'|'.join(_WEEKDAYS)})",
        _last_or_next,
        _A_UNIT.union(_WEEKDAYS),
    ),
    (rf"on (?P<unit>{'|'.join(_WEEKDAYS)})", _weekday, frozenset(_WEEKDAYS)),
]
_CUES = frozenset(word for *_, needs in _RULES for word in needs or ())
_NUMBER = re.compile(r"\d{4}")
_SPACED = bytes(byte if chr(byte) in string.ascii_lowercase else 32 for byte in range(256))
