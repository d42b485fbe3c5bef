"""A year of one project's sessions, made of copies of a real month."""

import json
import re
import tarfile
import uuid
import zlib
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks import datasets

DAYS_BETWEEN_COPIES = 33
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CALL = re.compile(r"\b(?:toolu|msg)_\w+")
_TIME = re.compile(r'(?<="timestamp": ")[^"]+')
_NAME = re.compile(r"\b[A-Za-z][a-z]+[A-Z]\w+|\b[a-z_]+(?=\.go\b)")
_HASH = re.compile(r"\b(?=[a-f]*\d)[0-9a-f]{7,40}\b(?!-)")
_TEXTS = ("text", "content", "command", "file_path", "plan")


def write(count: int, history: Path, root: Path) -> None:
    """Write so many Claude Code transcripts of a project at `root`. The latest ends a day ago."""
    with tarfile.open(datasets.path_of("coding/sessions.tar.xz")) as archive:
        real = [archive.extractfile(one).read().decode() for one in archive if one.isfile()]
    last = max(datetime.fromisoformat(time) for text in real for time in _TIME.findall(text))
    history.mkdir(parents=True)
    for number in range(count):
        copy, place = divmod(number, len(real))
        shift = timedelta((datetime.now(UTC) - last).days - 1 - copy * DAYS_BETWEEN_COPIES)
        text = _varied(real[place], copy, shift).replace("/home/dev/cli", root.as_posix())
        session_id = re.search(r'"sessionId": "([^"]+)', text)[1]
        name = f"{session_id}.jsonl"
        (history / (f"{number}-{name}" if (history / name).exists() else name)).write_text(text, "utf-8")


def _varied(transcript: str, copy: int, shift: timedelta) -> str:
    """Give a transcript other times and ids, other commits, and other names for half of the code."""

    def renamed(found: re.Match) -> str:
        return found[0] + "bcdfghjklmnp"[copy] * (zlib.crc32(f"{found[0]}{copy}".encode()) >> 8 & 1)

    def rehashed(found: re.Match) -> str:
        return (uuid.uuid5(uuid.NAMESPACE_OID, f"{found[0][:7]}{copy}").hex * 2)[: len(found[0])]

    def with_other_words(fields: dict) -> dict:
        for name in _TEXTS:
            if copy and isinstance(fields.get(name), str):
                fields[name] = _HASH.sub(rehashed, _NAME.sub(renamed, fields[name]))
        return fields

    def shifted(found: re.Match) -> str:
        return (datetime.fromisoformat(found[0]) + shift).isoformat(timespec="milliseconds")[:23] + "Z"

    text = _UUID.sub(lambda found: str(uuid.uuid5(uuid.NAMESPACE_OID, f"{found[0]}{copy}")), transcript)
    text = _TIME.sub(shifted, _CALL.sub(rf"\g<0>{copy}", text))
    lines = (json.loads(line, object_hook=with_other_words) for line in text.split("\n") if line)
    return "".join(f"{json.dumps(line)}\n" for line in lines)
