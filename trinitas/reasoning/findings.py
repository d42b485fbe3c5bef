"""Read a reviewer's findings, merge those of several, and reach a verdict."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, get_args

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
MAX_FINDINGS = 100
MAX_TEXT_LENGTH = 2000
MAX_LINE_DISTANCE = 3
# How much of their words two summaries must share to count as one finding.
MIN_OVERLAP_ON_NEARBY_LINES = 0.34
MIN_OVERLAP_WITHOUT_LINES = 0.6
_SEVERITIES: tuple[Severity, ...] = get_args(Severity)
_SEVERITY_BY_WORD: dict[str, Severity] = {
    **{severity: severity for severity in _SEVERITIES},
    **dict.fromkeys(("blocker", "blocking", "fatal"), "critical"),
    **dict.fromkeys(("major", "error", "severe"), "high"),
    **dict.fromkeys(("moderate", "warning"), "medium"),
    "minor": "low",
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


class _Fingerprint(NamedTuple):
    """What findings are compared by."""

    terms: set[str]
    file: str
    """A file or a section, or empty."""
    line: int | None


def read(output: object) -> list[Finding]:
    """Parse a reviewer's answer. Raises `BadAnswer` if it does not have the right shape."""
    entries = answers.object_in(output, ["findings"], SHAPE)["findings"]
    if not isinstance(entries, list) or len(entries) > MAX_FINDINGS:
        raise BadAnswer(f"must have a list of at most {MAX_FINDINGS} findings", SHAPE)
    return [_parse_finding(entry, index) for index, entry in enumerate(entries)]


def _parse_finding(entry: object, index: int) -> Finding:
    fields = entry if isinstance(entry, dict) else {}

    def text(name: str) -> str:
        return " ".join(answers.texts(fields.get(name)))

    summary = text("summary")
    if not summary:
        raise BadAnswer(f"has no summary in findings[{index}]", SHAPE)
    severity = _SEVERITY_BY_WORD.get(text("severity").lower())
    if not severity:
        raise BadAnswer(f"has no known severity in findings[{index}]", SHAPE)
    return Finding(severity, summary, text("location"), text("suggestion"))


def shortened(finding: Finding) -> Finding:
    """Return a finding with each of its texts cut to `MAX_TEXT_LENGTH`."""
    texts = {
        name: clipped(getattr(finding, name), MAX_TEXT_LENGTH)
        for name in ("summary", "location", "suggestion")
    }
    return msgspec.structs.replace(finding, **texts)


def merge(by_perspective: Mapping[str, Sequence[Finding]]) -> list[Finding]:
    """Merge the findings of several perspectives, most severe first.

    A finding that several reported appears once, in the words of the one that rated it highest.
    """
    reported: list[tuple[str, Finding]] = []
    for perspective, findings in by_perspective.items():
        reported += [(perspective, finding) for finding in findings]
    reported.sort(key=lambda pair: _severity_rank(pair[1]))

    merged: list[Finding] = []
    fingerprints: list[_Fingerprint] = []
    for perspective, finding in reported:
        fingerprint = _fingerprint(finding)
        scores = [
            0 if perspective in other.perspectives else _match_score(fingerprint, other_fingerprint)
            for other, other_fingerprint in zip(merged, fingerprints, strict=True)
        ]
        best = max(scores, default=0)
        if best >= 1:
            same = merged[scores.index(best)]
            same.perspectives.append(perspective)
            same.agreement += 1
            same.location = same.location or finding.location
            same.suggestion = same.suggestion or finding.suggestion
        else:
            merged.append(msgspec.structs.replace(finding, perspectives=[perspective], agreement=1))
            fingerprints.append(fingerprint)
    return sorted(merged, key=lambda finding: (_severity_rank(finding), -finding.agreement))


def verdict(findings: Sequence[Finding]) -> Verdict:
    """Return the verdict that the most severe finding calls for."""
    severities = {finding.severity for finding in findings}
    if severities & {"critical", "high"}:
        return "block"
    return "revise" if "medium" in severities else "approve"


def as_text(finding: Finding) -> str:
    where = f" ({finding.location})" if finding.location else ""
    fix = f" Fix: {finding.suggestion}" if finding.suggestion else ""
    return f"[{finding.severity}] {finding.summary}{where}{fix} [{', '.join(finding.perspectives)}]"


def _severity_rank(finding: Finding) -> int:
    """0 for the most severe."""
    return _SEVERITIES.index(finding.severity)


def _fingerprint(finding: Finding) -> _Fingerprint:
    line = re.search(r"(?::|\blines? ?|#L|^)(\d{1,9})\b", finding.location, re.IGNORECASE)
    path = finding.location[: line.start()] if line else finding.location
    file = path.casefold().strip(" ,`").rpartition("/")[2]
    return _Fingerprint(words.significant_terms(finding.summary), file, int(line[1]) if line else None)


def _match_score(one: _Fingerprint, other: _Fingerprint) -> float:
    """How alike two findings are. From 1 up, they count as the same."""
    if one.file and other.file and one.file != other.file:
        return 0
    overlap = 2 * len(one.terms & other.terms) / max(len(one.terms) + len(other.terms), 1)
    if one.line is None or other.line is None:
        return overlap / MIN_OVERLAP_WITHOUT_LINES
    if abs(one.line - other.line) > MAX_LINE_DISTANCE:
        return 0
    return overlap / MIN_OVERLAP_ON_NEARBY_LINES
