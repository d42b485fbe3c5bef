"""Read a reviewer's findings, merge those of several, and reach a verdict."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import msgspec

from trinitas.reasoning import answers
from trinitas.reasoning.answers import BadAnswer
from trinitas.reasoning.grounding import clipped
from trinitas.search import words

Severity = Literal["critical", "high", "medium", "low", "info"]
Verdict = Literal["block", "revise", "approve"]

SHAPE = (
    '{"findings":[{"severity":"critical|high|medium|low|info","summary":"what goes wrong, and when",'
    '"location":"file:line or section","suggestion":"the fix"}]}'
)
MOST_FINDINGS = 100
LONGEST_TEXT = 2000
NEAR_LINES = 3
ALIKE_IN_ONE_PLACE = 0.34
ALIKE_ANYWHERE = 0.6
_SEVERITIES: tuple[Severity, ...] = get_args(Severity)
_OTHER_WORDS: dict[str, Severity] = {
    **dict.fromkeys(("blocker", "blocking", "fatal"), "critical"),
    **dict.fromkeys(("major", "error", "severe"), "high"),
    **dict.fromkeys(("moderate", "warning"), "medium"),
    **dict.fromkeys(("minor",), "low"),
    **dict.fromkeys(("nit", "note", "suggestion", "informational", "trivial"), "info"),
}


class Finding(msgspec.Struct, omit_defaults=True):
    severity: Severity
    summary: str
    location: str = ""
    suggestion: str = ""
    perspectives: list[str] = []
    agreement: int = 0
    """Once merged: how many perspectives found it."""


def read(output: object) -> list[Finding]:
    given = answers.object_in(output, ["findings"], SHAPE)["findings"]
    if not isinstance(given, list) or len(given) > MOST_FINDINGS:
        raise BadAnswer(f"must have a list of at most {MOST_FINDINGS} findings", SHAPE)
    found = []
    for number, one in enumerate(given):
        fields = one if isinstance(one, dict) else {}
        severity, summary, location, suggestion = (
            " ".join(answers.texts(fields.get(name)))
            for name in ("severity", "summary", "location", "suggestion")
        )
        level = next(
            (one for one in _SEVERITIES if one == severity.lower()), _OTHER_WORDS.get(severity.lower())
        )
        if not (summary and level):
            raise BadAnswer(
                f"has no {'known severity' if summary else 'summary'} in findings[{number}]", SHAPE
            )
        found.append(Finding(level, summary, location, suggestion))
    return found


def shortened(finding: Finding) -> Finding:
    texts = {
        name: clipped(getattr(finding, name), LONGEST_TEXT) for name in ("summary", "location", "suggestion")
    }
    return msgspec.structs.replace(finding, **texts)


def merge(by_perspective: Mapping[str, Sequence[Finding]]) -> list[Finding]:
    """The gravest first. A finding that several made stands once, in the words of whoever rated it
    highest."""
    every = [(name, finding) for name, some in by_perspective.items() for finding in some]
    merged: list[tuple[Finding, set[str], tuple[str, int | None]]] = []
    for name, finding in sorted(every, key=lambda pair: _SEVERITIES.index(pair[1].severity)):
        terms, place = words.significant_terms(finding.summary), _place(finding.location)
        likeness = [
            0 if name in other.perspectives else _likeness(terms, place, said, where)
            for other, said, where in merged
        ]
        if max(likeness, default=0) >= 1:
            same = merged[likeness.index(max(likeness))][0]
            same.perspectives.append(name)
            same.agreement += 1
            same.location, same.suggestion = (
                same.location or finding.location,
                same.suggestion or finding.suggestion,
            )
        else:
            merged.append((msgspec.structs.replace(finding, perspectives=[name], agreement=1), terms, place))
    return sorted(
        (entry[0] for entry in merged), key=lambda one: (_SEVERITIES.index(one.severity), -one.agreement)
    )


def verdict(findings: Sequence[Finding]) -> Verdict:
    found = {finding.severity for finding in findings}
    return "block" if found & {"critical", "high"} else "revise" if "medium" in found else "approve"


def as_text(finding: Finding) -> str:
    where = f" ({finding.location})" if finding.location else ""
    fix = f" Fix: {finding.suggestion}" if finding.suggestion else ""
    return f"[{finding.severity}] {finding.summary}{where}{fix} [{', '.join(finding.perspectives)}]"


def _place(location: str) -> tuple[str, int | None]:
    """The file or section, and the line."""
    line = re.search(r"(?::|\blines? ?|#L|^)(\d{1,9})\b", location, re.IGNORECASE)
    name = location[: line.start()] if line else location
    return name.casefold().strip(" ,`").rpartition("/")[2], int(line[1]) if line else None


def _likeness(
    terms: set[str], place: tuple[str, int | None], others: set[str], other_place: tuple[str, int | None]
) -> float:
    """1 or more if they are the same finding."""
    (name, line), (other_name, other_line) = place, other_place
    has_lines = line is not None and other_line is not None
    if (name and other_name and name != other_name) or (
        has_lines and abs((line or 0) - (other_line or 0)) > NEAR_LINES
    ):
        return 0
    shared = 2 * len(terms & others) / max(len(terms) + len(others), 1)
    return shared / (ALIKE_IN_ONE_PLACE if has_lines else ALIKE_ANYWHERE)
