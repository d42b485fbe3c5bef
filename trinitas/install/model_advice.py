"""Suggest the multilingual model to those whom the default one serves badly, and record their choice."""

import json
import locale
import os
import re
from pathlib import Path

from trinitas.embedding import model_files
from trinitas.errors import StoreError
from trinitas.files.private_files import atomic_write
from trinitas.memory import Memory
from trinitas.settings import DEFAULT_MODEL, Settings, read_config
from trinitas.text import languages
from trinitas.text.languages import Language

SAMPLED_MEMORIES = 200
LEAST_FOREIGN_SHARE = 0.2
ADVICE = (
    "`trinitas install --embeddings multilingual` adds a model (220 MB) that reads and crosses languages. "
    "It needs the `multilingual` extra, and says how to add that."
)


def reason_for_multilingual(settings: Settings) -> str | None:
    """Return why the multilingual model would suit this user better, or None if it would not."""
    if settings.embeddings != DEFAULT_MODEL or not model_files.has_runtime():
        return None
    share = _foreign_share(settings)
    if share >= LEAST_FOREIGN_SHARE:
        return f"{share:.0%} of your latest memories are not in English, and the model reads only English."
    name = _locale_name()
    if re.match(r"(?!en|c$|posix)[a-z]", name, re.IGNORECASE):
        return f"Your locale is {name}, and the model reads only English."
    return None


def save_choice(settings: Settings, embeddings: str) -> None:
    """Put a model in `config.json`, so that every host, hook and command uses the same one."""
    path = Path(settings.config).resolve()  # a link must stay a link
    config = read_config(path) | {"embeddings": embeddings}
    with atomic_write(path) as file:
        file.write(json.dumps(config, indent=2, ensure_ascii=False).encode() + b"\n")


def _foreign_share(settings: Settings) -> float:
    """Return the share of the newest memories that are in another language than English."""
    if not (settings.uses_postgres or settings.db_path.exists()):
        return 0
    try:
        with Memory(settings.db, use="viewing", embeddings="off") as memory:
            newest = memory.page(limit=SAMPLED_MEMORIES)
    except StoreError:  # the doctor reports that by itself
        return 0
    foreign = sum(languages.guess(record.content) is Language.OTHER for record in newest)
    return foreign / max(len(newest), 1)


def _locale_name() -> str:
    """Return the user's locale, such as `de_DE` or, on Windows, `German_Germany`."""
    for variable in ("LC_ALL", "LC_MESSAGES", "LANG"):
        if os.environ.get(variable):
            return os.environ[variable].partition(".")[0]
    return locale.setlocale(locale.LC_CTYPE).partition(".")[0].removeprefix("UTF-8")
