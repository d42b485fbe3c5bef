"""Count what the hooks have left out, and why, for `trinitas doctor`. Nothing of its text goes into this."""

import contextlib
from collections import Counter
from pathlib import Path

from trinitas.files.ledger import Ledger
from trinitas.files.text_files import path_digest
from trinitas.privacy.screening import Judged, Reason
from trinitas.settings import Settings


def add(settings: Settings, judged: list[Judged]) -> None:
    """Count the events that have a reason. One that is read twice counts once."""
    codes = [
        f"{reason.name}.{path_digest(f'{one.session_id!a} {one.created_at} {one.role}{one.type}', 16)}"
        for one, reason in judged
        if reason
    ]
    with contextlib.suppress(OSError):
        _ledger(settings).add(codes)


def counts(settings: Settings) -> dict[Reason, int]:
    """Return how many events were left out for each reason."""
    names = Counter(code.rpartition(".")[0] for code in _ledger(settings).codes)
    return {reason: names[reason.name] for reason in Reason if names[reason.name]}


def _ledger(settings: Settings) -> Ledger:
    return Ledger(Path(settings.home), "hooks/left-out")
