"""Convert times between users' input, the store's epoch milliseconds and the ISO text in results."""

import contextlib
import re
import time
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import UTC, date, datetime, timedelta, tzinfo

from trinitas.errors import InvalidInput

When = datetime | date | str | int | float

DAY_MS = 86_400_000
MILLISECOND = timedelta(milliseconds=1)
"""The smallest step between two stored times."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Year 1 and year 9999 stand for "never" in many languages. Clamping to these avoids overflow.
_EARLIEST, _LATEST = datetime(1, 1, 3, tzinfo=UTC), datetime(9999, 12, 29, tzinfo=UTC)
_FIRST_EPOCH_MS = 10**11  # as seconds this would be the year 5138
_MAX_TIME_LENGTH = 80
# Defaults for the parts that a text leaves out. They differ in year, month and day, so parsing with each
# reveals an incomplete date.
_DEFAULTS = [moment.replace(tzinfo=None) for moment in (_EPOCH, _EPOCH + timedelta(800))]
_DATE = re.compile(r"(\d{4})([-/.]?)(\d\d)\2(\d\d)(?![\d.])")
_EPOCH_NUMBER = re.compile(r"0|-?\d{5,}(\.\d+)?")
_callers_zone: ContextVar[tzinfo | None] = ContextVar("zone", default=None)


class _Ambiguous(ValueError):
    """A time that could be read in more than one way."""


def now() -> datetime:
    """The current time in UTC, to the millisecond."""
    return from_ms(now_ms())


def now_ms() -> int:
    """The current time in milliseconds since 1970."""
    return time.time_ns() // 1_000_000


def to_ms(moment: datetime) -> int:
    """Convert a time to milliseconds since 1970."""
    return (moment - _EPOCH) // MILLISECOND


def from_ms(milliseconds: int) -> datetime:
    """Convert milliseconds since 1970 to a time in UTC."""
    return _EPOCH + milliseconds * MILLISECOND


def local(moment: datetime) -> datetime:
    """Return a time in the user's zone. One that has no zone is taken to be in it."""
    zone = _callers_zone.get()
    if zone is None:
        with contextlib.suppress(OSError):  # Windows knows the zone only from 1970 to 3000
            return moment.astimezone()
        zone = now().astimezone().tzinfo
    return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)


@contextlib.contextmanager
def in_zone(description: str) -> Iterator[None]:
    """Take a caller's zone, as in `+0900 Asia/Tokyo`, for the user's. Without one, this machine's is."""
    offset, _, name = description.partition(" ")
    zone = None
    if re.fullmatch(r"[+-](0\d|1[0-4])[0-5]\d", offset):
        from zoneinfo import ZoneInfo

        zone = datetime.strptime(offset, "%z").tzinfo
        with contextlib.suppress(LookupError, ValueError, OSError):  # only a name tells of summer time
            zone = ZoneInfo(name) if re.fullmatch(r"[\w/+-]{1,64}", name) else zone
    old = _callers_zone.set(zone)
    try:
        yield
    finally:
        _callers_zone.reset(old)


def iso(moment: datetime) -> str:
    """Format a time as ISO 8601, with milliseconds only if it has any."""
    precision = "milliseconds" if moment.microsecond else "seconds"
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")


def parse(value: When | None, name: str, *, through: bool = False) -> datetime | None:
    """Parse an ISO or spelled-out date or time, or epoch seconds or milliseconds, into UTC.

    A time with no zone is local. A bare date is the first moment of that day, or with `through` its last.
    An empty value gives None. `name` is what an error message calls the value.
    """
    if value is None or value == "":
        return None
    try:
        moment = min(max(_parse(value, through), _EARLIEST), _LATEST)
        return from_ms(to_ms(moment)) if moment.microsecond % 1000 else moment
    except (ValueError, OverflowError, OSError) as error:
        problem = str(error) if isinstance(error, _Ambiguous) else "is not a time"
        raise InvalidInput(
            f"{name} {problem}: {str(value)[:40]!r}. Give an ISO date or time, such as 2026-03-14 or "
            "2026-03-14T09:30:00Z, or epoch seconds or milliseconds."
        ) from None


def _parse(value: When, through: bool) -> datetime:
    text = value.isoformat() if isinstance(value, date) else str(value).strip().upper()
    day = _DATE.match(text)
    if day:
        time_of_day = text[day.end() :]
        has_time = bool(time_of_day)
        try:
            moment = datetime.fromisoformat(f"{day[1]}-{day[3]}-{day[4]}{time_of_day}")
        except ValueError:
            moment = _parse_spelled_out(text)
    elif _EPOCH_NUMBER.fullmatch(text):
        number = float(text)
        return from_ms(round(number if abs(number) >= _FIRST_EPOCH_MS else number * 1000))
    else:
        has_time = ":" in text
        moment = _parse_spelled_out(text)
    if through and not has_time:
        moment = _end_of_day(moment)
    return (moment if moment.tzinfo else local(moment)).astimezone(UTC)


def _end_of_day(moment: datetime) -> datetime:
    return moment.replace(hour=23, minute=59, second=59, microsecond=999_000)


def _parse_spelled_out(text: str) -> datetime:
    """Parse text such as `14 March 2026` or `3/14/2026 9:30 PM`. It must have a year, month and day."""
    from dateutil import parser

    has_bad_month = re.match(r"\d{4}\D(1[3-9]|[2-9]\d)", text)  # dateutil would take it for the day
    if len(text) > _MAX_TIME_LENGTH or text.isdigit() or has_bad_month:
        raise ValueError(text)
    # dateutil follows POSIX and reads GMT+1 as west of Greenwich, but users mean east.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)|\(.*\)$", " ", text)

    def read(default: datetime, day_first: bool) -> datetime:
        try:
            return parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone_offset)
        except ArithmeticError:
            raise ValueError(text) from None

    has_dots = bool(re.match(r"\d\d?\.\s?\d\d?\.", text))  # dates with dots put the day first
    moment = read(_DEFAULTS[0], has_dots)
    if moment != read(_DEFAULTS[1], has_dots):
        raise ValueError(text)
    if not re.match(r"\d{4}", text) and moment != read(_DEFAULTS[0], day_first=True):
        raise _Ambiguous("could have its day or its month first")
    return moment


def _zone_offset(zone: str | None, seconds: int | None) -> int | None:
    if zone and seconds is None:
        raise _Ambiguous("names its zone by letters, which mean different zones in different lands")
    return seconds
