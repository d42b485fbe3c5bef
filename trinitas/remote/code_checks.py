"""Check a team's memories against the code, which only this machine has.

The server puts an `anchor` in each memory that it returns. Here that is exchanged for what the check finds.
"""

import msgspec

from trinitas.code import checker
from trinitas.code.anchors import Anchor
from trinitas.git.project import Project
from trinitas.memory.staleness import checkout_of
from trinitas.remote import file_checks
from trinitas.results.budget import Json
from trinitas.search import ranking
from trinitas.settings import Settings

MOST_STALE_LISTED = 40


def check_result(result: Json, project: Project, settings: Settings, timeout: float | None = None) -> None:
    """Mark the memories in a tool's result, and rank the doubtful ones lower."""
    file_checks.check_result(result, project, settings)
    items = [result.get("item")]
    for name in ("results", "items", "turns", "to_check"):
        items += result.get(name) or ()
    anchored = [item for item in items if isinstance(item, dict) and "anchor" in item]
    try:
        anchors = msgspec.convert([item.pop("anchor") for item in anchored], list[Anchor])
    except msgspec.ValidationError:
        return
    checkout = checkout_of(project)
    found = checker.check(anchors, checkout, settings.home, timeout) if checkout else []
    for item, marks in zip(anchored, found, strict=False):
        item |= {name: mark for name, mark in marks._asdict().items() if mark}
    if "to_check" in result:
        stale = [item for item in result.pop("to_check") if "stale" in item]
        result["items"] = stale[:MOST_STALE_LISTED] + result["items"]
        result["truncated"] |= len(stale) > MOST_STALE_LISTED
    elif result.get("results") and any(map(_is_doubtful, anchored)):
        result["results"] = _demoted(result["results"])


def _is_doubtful(item: Json) -> bool:
    return "stale" in item or "unmerged" in item


def _demoted(hits: list[Json]) -> list[Json]:
    """Return hits with the doubtful ones lower, as `ranking.order` would have done with the code at hand."""
    demoted = ranking.demoted(hits, _is_doubtful)
    scored = [hit for hit in demoted if "score" in hit]
    for hit, score in zip(scored, ranking.never_rising([hit["score"] for hit in scored]), strict=True):
        hit["score"] = score
    return demoted
