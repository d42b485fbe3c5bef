"""Queries on the quotations that support lessons."""

from collections.abc import Sequence
from datetime import datetime

from trinitas import times
from trinitas.store.database import Transaction
from trinitas.store.links import DERIVED_FROM, SUPPORTS

_OF_THE_USER = "relation = ? AND key = source AND author = 'user' AND superseded_by IS NULL"


def tallies(tx: Transaction, lessons: Sequence[int]) -> dict[int, tuple[int, datetime]]:
    """For each of these lessons that has quotations, how many sessions they are from and the latest time."""
    query = f"""
        SELECT target, count(DISTINCT session_id), max(created_at) FROM links CROSS JOIN memories
        WHERE target IN ? AND {_OF_THE_USER} GROUP BY target
    """
    rows = tx.rows(query, (lessons, SUPPORTS))
    return {lesson: (sessions, times.from_ms(latest)) for lesson, sessions, latest in rows}


def of_lessons(tx: Transaction, lessons: Sequence[int]) -> dict[int, list[int]]:
    """The keys of these lessons' quotations, newest first, but none of a message that is archived."""
    query = f"""
        SELECT target, key FROM links CROSS JOIN memories AS quotation WHERE target IN ? AND {_OF_THE_USER}
        AND NOT EXISTS (
            SELECT 1 FROM links AS origin CROSS JOIN memories AS message
            WHERE origin.source = quotation.key AND origin.relation = ? AND message.key = origin.target
            AND message.archived = 1
        )
        ORDER BY created_at DESC, key DESC
    """
    found: dict[int, list[int]] = {}
    for lesson, key in tx.rows(query, (lessons, SUPPORTS, DERIVED_FROM)):
        found.setdefault(lesson, []).append(key)
    return found


def messages(tx: Transaction, quotations: Sequence[int]) -> dict[int, str]:
    """The id of the message that each quotation is from, if that is still stored and in sight."""
    query = """
        SELECT source, id, ns FROM links CROSS JOIN memories
        WHERE source IN ? AND relation = ? AND key = target
    """
    return {key: id for key, id, ns in tx.rows(query, (quotations, DERIVED_FROM)) if tx.sees(ns)}
