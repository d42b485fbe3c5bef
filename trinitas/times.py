"""Times as users give them, as the store keeps them, and as results show them."""

import re
import time
from datetime import UTC, date, datetime, timedelta

from trinitas.errors import InvalidInput

When = datetime | date | str | int | float

DAY_MS = 86_400_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Year 1 and year 9999 stand for "never" in many languages. These leave room to reckon with them.
_EARLIEST, _LATEST = datetime(1, 1, 3, tzinfo=UTC), datetime(9999, 12, 29, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_FIRST_EPOCH_MS = 10**11  # as seconds this would be the year 5138
_LONGEST_TIME = 80
# What a text leaves out is taken from these. They differ in every part of the date, so that shows.
_FALLBACKS = [moment.replace(tzinfo=None) for moment in (_EPOCH, _EPOCH + timedelta(800))]
_DATE = re.compile(r"(\d{4})([-/.]?)(\d\d)\2(\d\d)(?![\d.])")
_EPOCH_NUMBER = re.compile(r"0|-?\d{5,}(\.\d+)?")


class _Unclear(ValueError):
    """A time that could be read in more than one way."""


def now() -> datetime:
    return from_ms(now_ms())


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def to_ms(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def from_ms(milliseconds: int) -> datetime:
    return _EPOCH + milliseconds * _MILLISECOND


def iso(moment: datetime) -> str:
    precision = "milliseconds" if moment.microsecond else "seconds"
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")


def parse(value: When | None, name: str, *, through: bool = False) -> datetime | None:
    """An ISO or spelled-out date or time, or epoch seconds or milliseconds, in UTC.

    A time with no zone is local. A bare date is the first moment of that day, or with `through` its last.
    """
    if value is None or value == "":
        return None
    try:
        moment = min(max(_read(value, through), _EARLIEST), _LATEST)
        return from_ms(to_ms(moment)) if moment.microsecond % 1000 else moment
    except (ValueError, OverflowError, OSError) as error:
        problem = str(error) if isinstance(error, _Unclear) else "is not a time"
        raise InvalidInput(
            f"{name} {problem}: {str(value)[:40]!r}. Give an ISO date or time, such as 2026-03-14 or "
            "2026-03-14T09:30:00Z, or epoch seconds or milliseconds."
        ) from None


def _read(value: When, through: bool) -> datetime:
    text = value.isoformat() if isinstance(value, date) else str(value).strip().upper()
    if day := _DATE.match(text):
        clock = text[day.end() :]
        try:
            moment = datetime.fromisoformat(f"{day[1]}-{day[3]}-{day[4]}{clock}")
        except ValueError:
            moment = _read_spelled_out(text)
        return (_end_of_day(moment) if through and not clock else moment).astimezone(UTC)
    if _EPOCH_NUMBER.fullmatch(text):
        number = float(text)
        return from_ms(round(number if abs(number) >= _FIRST_EPOCH_MS else number * 1000))
    moment = _read_spelled_out(text)
    return (_end_of_day(moment) if through and ":" not in text else moment).astimezone(UTC)


def _end_of_day(moment: datetime) -> datetime:
    return moment.replace(hour=23, minute=59, second=59, microsecond=999_000)


def _read_spelled_out(text: str) -> datetime:
    """Such as `14 March 2026` or `3/14/2026 9:30 PM`. It must name a year, a month and a day."""
    from dateutil import parser

    if len(text) > _LONGEST_TIME or text.isdigit() or re.match(r"\d{4}\D(1[3-9]|[2-9]\d)", text):
        raise ValueError(text)
    # To dateutil, as to POSIX, GMT+1 lies west of Greenwich. To everybody else it lies east.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)|\(.*\)$", " ", text)

    def read(fallback: datetime, day_first: bool) -> datetime:
        try:
            return parser.parse(text, default=fallback, dayfirst=day_first, tzinfos=_offset)
        except ArithmeticError:
            raise ValueError(text) from None

    has_dots = bool(re.match(r"\d\d?\.\s?\d\d?\.", text))  # where dots are the custom, the day comes first
    moment = read(_FALLBACKS[0], has_dots)
    if moment != read(_FALLBACKS[1], has_dots):
        raise ValueError(text)
    if not re.match(r"\d{4}", text) and moment != read(_FALLBACKS[0], True):
        raise _Unclear("could have its day or its month first")
    return moment


def _offset(zone: str | None, seconds: int | None) -> int | None:
    if zone and seconds is None:
        raise _Unclear("names its zone by letters, which mean different zones in different lands")
    return seconds
