"""Read a reviewer's findings, merge those of several, and reach a verdict."""

from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import msgspec

from trinitas.reasoning import answers, duplicates
from trinitas.reasoning.answers import BadAnswer
from trinitas.reasoning.grounding import clipped
from trinitas.text import layout

Severity = Literal["critical", "high", "medium", "low", "info"]
Verdict = Literal["block", "revise", "approve"]

SHAPE = (
    '{"findings":[{"severity":"critical|high|medium|low|info","summary":"what goes wrong, and when",'
    '"location":"file:line or section","suggestion":"the fix"}]}'
)
MAX_FINDINGS = 100
MAX_TEXT_LENGTH = 2000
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
    other_wordings: list[str] = []
    """Once merged: the other perspectives' summaries, so that a wrong merge hides nothing."""

    @property
    def full_text(self) -> str:
        """The problem and its fix. Two reviewers often agree more on the second."""
        return f"{self.summary}. {self.suggestion}" if self.suggestion else self.summary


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


def merge(
    by_perspective: Mapping[str, Sequence[Finding]], meanings: duplicates.Meanings | None = None
) -> list[Finding]:
    """Merge the findings of several perspectives, most severe first.

    A finding that several reported appears once, in the words of the one that rated it highest. Without
    `meanings`, only their words are compared.
    """
    reported: list[Finding] = []
    for perspective, findings in by_perspective.items():
        reported += [msgspec.structs.replace(finding, perspectives=[perspective]) for finding in findings]
    reported.sort(key=_severity_rank)
    reports = [
        duplicates.Report(one.perspectives[0], one.location, one.summary, one.full_text) for one in reported
    ]
    groups = duplicates.grouped(reports, meanings)
    merged = [_as_one([reported[index] for index in group]) for group in groups]
    return sorted(merged, key=lambda finding: (_severity_rank(finding), -finding.agreement))


def _as_one(same: list[Finding]) -> Finding:
    """Return the first of several reports of one problem, with what the others add."""
    summary, *other_wordings = dict.fromkeys(one.summary for one in same)
    return Finding(
        same[0].severity,
        summary,
        location=next((one.location for one in same if one.location), ""),
        suggestion=next((one.suggestion for one in same if one.suggestion), ""),
        perspectives=[one.perspectives[0] for one in same],
        agreement=len(same),
        other_wordings=other_wordings,
    )


def verdict(findings: Sequence[Finding]) -> Verdict:
    """Return the verdict that the most severe finding calls for."""
    severities = {finding.severity for finding in findings}
    if severities & {"critical", "high"}:
        return "block"
    return "revise" if "medium" in severities else "approve"


def as_text(finding: Finding) -> str:
    """Return a finding as Markdown: one line, unless one of its texts has several."""
    parts = [
        layout.labelled(f"[{finding.severity}]", finding.summary),
        finding.location and f"({finding.location})",
        finding.suggestion and layout.labelled("Fix:", finding.suggestion),
        *(layout.labelled("Also:", wording) for wording in finding.other_wordings),
        f"[{', '.join(finding.perspectives)}]",
    ]
    return layout.joined([part for part in parts if part], " ")


def _severity_rank(finding: Finding) -> int:
    """0 for the most severe."""
    return _SEVERITIES.index(finding.severity)
