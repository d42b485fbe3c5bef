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
_DATE = re.compile(r"(\d{4})([-/.]?)(\d\d)\2(\d\d)(?![\d.])")
_EPOCH_NUMBER = re.compile(r"0|-?\d{5,}(\.\d+)?")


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
    """An ISO date or time, or epoch seconds or milliseconds, in UTC. A time with no zone is local.

    A bare date is the first moment of that day, or with `through` its last.
    """
    if value is None or value == "":
        return None
    try:
        return from_ms(to_ms(min(max(_read(value, through), _EARLIEST), _LATEST)))
    except (ValueError, OverflowError, OSError):
        raise InvalidInput(
            f"{name} is not a time: {str(value)[:40]!r}. Give an ISO date or time, such as 2026-03-14 or "
            "2026-03-14T09:30:00Z, or epoch seconds or milliseconds."
        ) from None


def _read(value: When, through: bool) -> datetime:
    text = value.isoformat() if isinstance(value, date) else str(value).strip().upper()
    if not (day := _DATE.match(text)):
        if not _EPOCH_NUMBER.fullmatch(text):
            raise ValueError(text)
        number = float(text)
        return from_ms(round(number if abs(number) >= _FIRST_EPOCH_MS else number * 1000))
    clock = re.sub(r" ?(UTC|GMT)$", "Z", text[day.end() :])
    moment = datetime.fromisoformat(f"{day[1]}-{day[3]}-{day[4]}{clock}")
    if through and not clock:
        moment = moment.replace(hour=23, minute=59, second=59, microsecond=999_000)
    return moment.astimezone(UTC)
