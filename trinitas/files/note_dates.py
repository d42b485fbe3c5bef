"""Read the dates in a note's front matter, which people and their editors' plugins spell in many ways."""

import contextlib
import re
from datetime import datetime
from typing import NamedTuple

from trinitas import times
from trinitas.errors import InvalidInput
from trinitas.files.markdown import Note

# A key is compared without its spaces, hyphens and underscores. The first that can be read counts.
_CREATED_KEYS = "created createdat datecreated createddate creationdate createdtime createdon date".split()
_UPDATED_KEYS = """updated updatedat modified modifiedat datemodified modifieddate modificationdate
    dateupdated lastmodified lastmod lastupdated lasteditedtime""".split()

# In German, French, Spanish, Italian, Portuguese, Dutch and Russian.
_MONTH_NAMES = (
    "januar jänner janvier enero gennaio janeiro januari января",
    "februar février febrero febbraio fevereiro februari февраля",
    "märz mars marzo março maart марта",
    "april avril abril aprile апреля",
    "mai mayo maggio maio mei мая",
    "juni juin junio giugno junho июня",
    "juli juillet julio luglio julho июля",
    "august août agosto augustus августа",
    "september septembre septiembre settembre setembro сентября",
    "oktober octobre octubre ottobre outubro октября",
    "november novembre noviembre novembro ноября",
    "dezember décembre diciembre dicembre dezembro december декабря",
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}

_LONGEST_DATE = 200
_LINK = r"\[\[(?:[^\]|]*/)?([^\]|/]*)(?:\|[^\]]*)?\]\]"
_STAMP = r"((?:19|20)\d{6})(\d{4}|\d{6})"
_YEAR_FIRST = r"(?<!\d)(?P<year>\d{4}) ?[-/.年년] ?(?P<month>\d\d?) ?[-/.月월] ?(?P<day>\d\d?)(?!\d)"
_DAY_FIRST = r"(?<!\d)(?P<day>\d\d?)(?:\.|er|º)? (?:de )?(?P<month>[^\W\d]+) (?:de )?(?P<year>\d{4})(?!\d)"
_TIME_OF_DAY = r"[ ,t日일]*(?:(?:um|à|om) )?(\d\d?:\d\d(?::\d\d)?)(?: uhr)?"


class NoteDate(NamedTuple):
    """A time, and the key of the front matter that gave it. Both are None if no key did."""

    time: datetime | None = None
    key: str | None = None
    is_unreadable: bool = False
    """Whether the note has such a key, with a value that is no date or could be two."""


def created(note: Note) -> NoteDate:
    """Return when a note says that it was written."""
    return _first_readable(note, _CREATED_KEYS)


def updated(note: Note) -> NoteDate:
    """Return when a note says that it was last changed."""
    return _first_readable(note, _UPDATED_KEYS)


def parse(text: str) -> datetime | None:
    """Return the time that a value spells, or None if it is no date or could be two."""
    text = re.sub(_LINK, r"\1", text[:_LONGEST_DATE]).strip()  # a link to a daily note
    stamp = re.fullmatch(_STAMP, text)
    # A stamp goes first, since its digits would also pass for epoch milliseconds.
    for spelling in (f"{stamp[1]}T{stamp[2]}" if stamp else text, _in_iso_order(text.lower())):
        with contextlib.suppress(InvalidInput):
            return times.parse(spelling, "date")
    return None


def _first_readable(note: Note, names: list[str]) -> NoteDate:
    keys = {re.sub(r"[ _-]", "", key): key for key in note.fields}
    given = [keys[name] for name in names if name in keys]
    for key in given:
        time = parse(note.field(key) or "")
        if time:
            return NoteDate(time, key)
    return NoteDate(is_unreadable=bool(given))


def _in_iso_order(text: str) -> str | None:
    """Return the day that is somewhere in a text, with the time after it if that is plainly written."""
    found = re.search(_YEAR_FIRST, text) or re.search(_DAY_FIRST, text)
    if found is None:
        return None
    month = _MONTHS.get(found["month"], found["month"])
    day = f"{found['year']}-{month:0>2}-{found['day']:0>2}"
    time = re.fullmatch(_TIME_OF_DAY, text[found.end() :])
    return f"{day} {time[1]}" if time else day
