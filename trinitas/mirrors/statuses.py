"""Read the status of a decision record, in the many ways that people write it.

A record may state it in several places, and is accepted only if all of them agree. A status that is not known
here is kept as it is written, and so does not count as accepted.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import TypeVar

from trinitas.files.markdown import Note
from trinitas.records import Record
from trinitas.store import minds
from trinitas.text import structure

R = TypeVar("R", bound=Record)

ACCEPTED = "accepted"
DECISION_TYPES = ("decision", "adr")
LONGEST_STATUS = 40
_LONGEST_LINE = 500
_MOST_LINES = 2000

# In English, German, French, Spanish, Portuguese, Italian, Dutch, Nordic and Slavic languages, Turkish,
# Chinese, Japanese and Korean.
_WORDS = {
    ACCEPTED: r"""accepted approved adopted agreed decided active implemented final ratified
        in.(?:force|effect) akzeptiert angenommen genehmigt beschlossen entschieden accept[ée]e? approuvée?
        validée? adoptée? acep?tad[oa] aceit[oa] apro[bv]ad[oa] accettat[oa] approvat[oa] geaccepteerd
        aanvaard goedgekeurd godkänd godkjent godkendt akseptert accepterad hyväksytty
        (?:zaakceptowan|przyjęt)[aey] přijato (?:принят|утвержд[её]н|одобрен)[ао]? прийнято kabul.edildi
        onaylandı 已?(?:接受|采纳|採納|通过|批准) (?:承認|採用|採択)(?:済み?)? (?:승인|채택)됨?""",
    "superseded": r"""super[sc]ee?ded replaced ersetzt abgelöst remplacée? sostituit[oa] vervangen
        (?:reemplazad|sustituid|substituíd)[oa] (?:замен|замещ)[её]н[ао]? 已?被?(?:取代|替代) 置き?換え?""",
    "deprecated": r"deprecated veraltet dépréciée? устарел[ао]? 已?(?:弃用|废弃) 非推奨 廃止",
    "rejected": r"""rejected abgelehnt verworfen rejetée? refusée? (?:rechazad|rejeitad)[oa] rifiutat[oa]
        afgewezen отклон[её]н[ао]? 已?拒绝 却下 거부됨""",
    "proposed": r"""proposed proposal vorgeschlagen proposée? propuest[oa] propost[oa] предложен[ао]?
        提议 提案中?""",
    "draft": r"drafts? wip entwurf brouillon borrador rascunho bozza черновик 草案 草稿",
    "": r"""withdrawn declined obsoleted? obsolète obsolet[oa] revoked reverted reversed rescinded retracted
        retired abandoned cancell?ed dropped discarded overturned overridden outdated expired archived?
        suspended deferred postponed reopened inactive on.hold (?:under|in).(?:review|discussion) rolled.back
        pending.(?:review|approval) not.(?:yet.)?(?:accepted|approved) no.longer.\w+ zurückgezogen""",
}
"""Each status, and the words for it. Those of the last row are kept as they are written."""
_KNOWN = {status: rf"(?:{'|'.join(words.split())})(?![^\W\d_])" for status, words in _WORDS.items()}
_BEFORE_A_DECISION = ("proposed", "draft")

_LABEL = (
    r"(?:(?:adr|decision|current|document)[ _-])?"
    r"(?:status|state|stato|statut|état|estado|estatus|situação|zustand|stan|stav|tila|durum|állapot"
    r"|статус|состояние|стан|κατάσταση|trạng thái|状态|狀態|状態|ステータス|상태)"
    r"(?:[ _-](?:history|log|changes))?"
)
_FIELD = rf"(?:^|[|·•,;(\[] *){_LABEL} *(?:[:：=]|[-–—] )(.*)"
_OTHER_COLUMN = r"dat[eu]|when|since|author|owner|decider|note|comment|description"
_DATE = r"\d{4}[-/.]\d\d?(?:[-/.]\d\d?)?"
_ARROW = r"-+>|=>|[→⇒➜➔]"
_CLAUSE_END = r"[,;:(|/.，；（。]| [-–—] |[–—]|\b(?:but|then|and|now|later|since|partially|partly)\b"
_AFTER_A_STATUS = r" *(?:$|[^\w ]|\d|(?:by|on|in|at|as|since|with|for|durch|am|par|por|door|adr)\b)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? \d[\d ,]*"
_OPENING = (
    rf"^(?:{_MONTH}|update[^:]{{0,20}}:|this(?: \w+)? (?:is|was|has been) (?:now |later )?|part(?:ial)?ly )"
)
_NO_NEW_STATUS = (
    r"amend|clarif|extend|updat|revis|edit|supersedes|replaces|relate|see\b|link|created|reviewed"
    r"|(?:date|author|decider|owner)\w*:"
)
_OF_ANOTHER_RECORD = r"\b(?:supersedes|superseding|replaces|replacing|amends)\b"
_SUPERSEDED = r"(?<!\d is )(?<!\d was )super[sc]eded by\b\W*(?!this\b|none\b|n/a\b)\w"
_NOT_QUITE_ACCEPTED = (
    r"\w+(?: ?\?| (?:against|not to|pending|subject to|if|once)\b)|(?:active|final) (?!since)[a-z]"
)
_COMMENT = (
    r"(?s)<!--(.*?)(?:-->|\Z)|\{/\*(.*?)(?:\*/\}|\Z)|%%(.*?)%%|\[(?://|comment)\]: (?:#|<>) \(([^\n)]*)"
)
_CHOICES = rf"{_LABEL}\W.*\w *(?:[|/]|\bor\b) *[a-z]+\b(?!:)|\bone of\b"
_IN_A_TAG = r"(?:status|badge)(?=[\W_]*(?:[^>]*?\b(?:content|value|text)=)?(.*))"
_NOTHING = r"\W*(?:n/?a|none|nothing|null|false|no|tbd)?\W*"


def of(note: Note, path: str) -> str | None:
    """Return a decision record's status, or None if it states none."""
    lines = _plain_lines(note.body)
    statements = [*_in_front_matter(note), *_under_headings(lines), *_in_fields(lines)]
    stated = [*map(_outcome, statements), *_in_passing(note, path, lines)]
    stated = stated or list(_out_of_sight(note))
    return next((status for status in stated if status != ACCEPTED), ACCEPTED if stated else None)


def is_undecided(type: str | None, status: str | None, origin: str | None = None) -> bool:
    """Return whether a memory is a decision record that is not accepted. A Mind's others have no status."""
    return (type in DECISION_TYPES or origin == minds.VAULT) and status not in (None, ACCEPTED, "approved")


def in_force(records: Iterable[R]) -> list[R]:
    """Return memories without the decision records that are not accepted."""
    return [record for record in records if not is_undecided(record.type, record.status, record.origin)]


def _plain_lines(text: str) -> list[str]:
    """Return a text's lines in lower case, without code, comments, emphasis and the addresses of links."""
    text = re.sub(_COMMENT, "", structure.prose(text)).lower()
    text = re.sub(r"(?m)^(\w.{0,80})\n(?:={3,}|-{3,}) *$", r"## \1", text)
    lines = []
    for whole in text.splitlines()[:_MOST_LINES]:
        line = re.sub(r"~~.*?~~|~[a-z][^~]*~|<(del|s|strike)>.*?</\1>", "\0", whole[:_LONGEST_LINE])
        line = re.sub(rf"^\W*\*\*({_LABEL})\*\* +(?=\w)", r"\1: ", line)
        line = re.sub(r"!\[[^\]]*\]\([^)]*/badge/(\w+)-([^-)]+)[^)]*\)", r"\1: \2", line)
        line = re.sub(r"\]\([^)]*\)", "]", line.replace("</td>", "|").replace("</th>", "|"))
        line = re.sub(r"^ *[*+] ", "- ", re.sub(r"</?[a-z][^<>]*>|:[a-z_]{3,}:(?= |$)", " ", line))
        lines.append(" ".join(re.sub(r"[*`]|(?<!\w)_+|_+(?!\w)|^ *>+", "", line).split()))
    return lines


# Where a status is stated. A statement is a list of lines.


def _in_front_matter(note: Note) -> Iterator[list[str]]:
    nested = note.fields.get("metadata")
    for name, value in (note.fields | (nested if isinstance(nested, dict) else {})).items():
        if re.fullmatch(_LABEL, name.lower()):
            entries = value if isinstance(value, list) else [value]
            texts = (" ".join(map(str, one.values())) if isinstance(one, dict) else one for one in entries)
            yield _plain_lines("\n".join(f"- {text}" for text in texts))


def _under_headings(lines: list[str]) -> Iterator[list[str]]:
    headings = [place for place, line in enumerate(lines) if line.startswith("#")]
    for number, (start, end) in enumerate(itertools.pairwise([*headings, len(lines)])):
        is_of_an_option = lines[start].startswith("###") and number > 2
        heading = _without_lead(lines[start])
        if is_of_an_option or not re.match(rf"{_LABEL}\b|change ?log$|history$", heading):
            continue
        section = list(filter(None, lines[start + 1 : end])) or list(filter(_known, lines[end : end + 1]))
        is_prose = len(" ".join(section).split()) > 3 and not any(map(_known, section))
        if not re.fullmatch(rf"{_LABEL}\W*", heading):  # it may be of anything
            stated = [line for line in section if _known(line, r" *(?:$|[(.,]|\d|by\b)")]
            if stated and _outcome(stated) not in _BEFORE_A_DECISION:  # a log may lack the acceptance
                yield stated
        elif not (is_prose and "state" in heading):  # that may be the program's state
            yield _in_a_table(section) or [re.sub(rf"^\W*{_LABEL} *[:：]", "", one) for one in section]


def _in_fields(lines: list[str]) -> Iterator[list[str]]:
    """Yield each `Status: …` above the first section, or else the first one. Later ones may be of options."""
    sections, has_found = 0, False
    for place, line in enumerate(lines):
        bare = _without_lead(line)
        is_label = re.fullmatch(rf"{_LABEL}\W*", bare)
        sections += line.startswith("##")
        if (has_found and sections) or (is_label and line.startswith("#")):
            return
        field = re.search(_FIELD, bare)
        starts_a_table = "|" in line and not (place and "|" in lines[place - 1])
        if field and field[1].strip() and not re.match(r" *\d{3}\b", field[1]):  # not that of HTTP
            statement = [re.split(r"[|·•] *\w+ *:", field[1])[0]]
        elif is_label and "|" not in line:
            statement = _paragraph(lines[place + 1 :])
        else:
            statement = _in_a_table(_paragraph(lines[place:])) if starts_a_table and sections <= 1 else []
        if statement:
            has_found = True
            yield statement


def _paragraph(lines: list[str]) -> list[str]:
    return "\n".join(lines[:50]).strip("\n").partition("\n\n")[0].split("\n")


def _in_a_table(lines: list[str]) -> list[str]:
    """Return the cell beside a table's label for the status, or else those below it, each with its date."""
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines if "|" in line]
    rows = [row for row in rows if re.search(r"[\w\0]", "".join(row))]
    for number, row in enumerate(rows):
        for column, cell in enumerate(row):
            if not re.fullmatch(rf"{_LABEL}:?", cell):
                continue
            beside = row[column + 1 : column + 2]
            below = [other for other in rows[number + 1 :] if column < len(other)]
            if number or not below or any(map(_known, beside)):
                return beside
            is_a_field = len(row) == 2 and not column and not re.search(_OTHER_COLUMN, row[1])
            if is_a_field and not any(_known(other[column]) for other in below):
                return beside
            return [f"- {''.join(re.findall(_DATE, ' '.join(one))[:1])} {one[column]}" for one in below]
    return []


def _in_passing(note: Note, path: str, lines: list[str]) -> Iterator[str]:
    """Yield what speaks against a record elsewhere: its folder, its title, a flag or a banner."""
    title = (note.title or "").lower()
    labels = [*PurePosixPath(path.lower()).parts[-2:-1], *re.findall(r"[\[(]([^\])]+)[\])]", title)]
    labels += ["withdrawn"] if re.fullmatch(r"[\W\d]*~~.+~~", title) else []
    labels += re.findall(r"^([^:]+):", title) + re.findall(r"[-–—] (\w+)$", title)
    for name, value in note.fields.items():
        if isinstance(value, str | list) and not re.fullmatch(_NOTHING, str(value).lower()):
            is_flag = str(value).lower() in ("true", "yes") or re.match("(super|replaced).*by$", name)
            labels += [re.sub(r"[ _-]?by$", "", name)] if is_flag else []
    for place, line in enumerate(lines):
        replaced = re.match(r"\W*(super[sc]eded)[ -]by\b(.*)", line)
        if replaced and not line.startswith("#") and not re.fullmatch(_NOTHING, replaced[2]):
            labels.append(replaced[1])
        this = r"\bthis (?:adr|decision|record|proposal) (?:is|was|has been) (?:now )?(\w+)"
        banner = r"^\W*(?:(?:stage|decision|outcome|resolution): |status )?(\w+)[^\w:]*$"
        labels += re.findall(this, line) + (re.findall(banner, line) if place < 6 else [])
    for label in labels:
        status = _known(label)
        is_whole = re.fullmatch(r"\w+(?: by .*| review| hold)?", label)
        if status and is_whole and status != ACCEPTED and (status != "proposed" or label in title + path):
            yield status


def _out_of_sight(note: Note) -> Iterator[str]:
    """Yield each status in a comment, an HTML tag or a note's tags. A template's choices are no status."""
    text = structure.without_code(note.body).lower()
    comments = ["".join(groups)[:_LONGEST_LINE] for groups in re.findall(_COMMENT, text)[:_MOST_LINES]]
    labels = [re.sub(rf"^{_LABEL}[/:_-]", "", tag.lower()) for tag in note.tags]
    for comment in comments:
        if not re.search(_CHOICES, comment):
            yield from map(_outcome, _in_fields(_plain_lines(comment)))
            labels.append(comment.strip())
    yield from filter(None, (_known(label, r"[ -]by\b|\W*$") for label in labels))
    for tag in re.findall(r"<[a-z][^<>]{0,300}>[^<\n]{0,40}", text):
        yield from filter(None, map(_known, re.findall(_IN_A_TAG, tag)))


# What a statement says


def _outcome(lines: list[str]) -> str:
    """Return the status that a statement ends in. It may be a history, with or without dates."""
    if any(re.match(r"\W*\[[ x]\]", line) for line in lines):
        lines = [line.partition("[x]")[2] for line in lines]
    entries: list[tuple[tuple[int, ...], str]] = []
    for line in lines:
        date = re.search(_DATE, line)
        if status := _entry(line, is_first=not entries):
            entries.append((tuple(map(int, re.findall(r"\d+", date[0]))) if date else (), status))
    if not entries:
        return "withdrawn" if "\0" in "".join(lines) else "unknown"
    if all(date for date, _ in entries):
        latest = max(date for date, _ in entries)
        entries = [entry for entry in entries if entry[0] == latest]
    found = [status for _, status in entries]
    ended = [status for status in found if status not in (ACCEPTED, *_BEFORE_A_DECISION)]
    return ended[-1] if ended else ACCEPTED if ACCEPTED in found else found[-1]


def _entry(line: str, *, is_first: bool) -> str | None:
    """Return the status that one line gives, or None if it is only a remark."""
    steps = re.split(_ARROW, line)
    is_a_history = len(steps) > 1 and (_known(steps[-1]) or steps[-1].strip().isalpha())
    text = _without_lead(re.sub(_OPENING, "", _without_lead(steps[-1] if is_a_history else line)))
    if re.search(_SUPERSEDED, text):
        return "superseded"
    if not text or re.match(_NO_NEW_STATUS, text) or (text.startswith("superseded by") and not is_first):
        return None
    first, *later = re.split(_CLAUSE_END, re.split(_OF_ANOTHER_RECORD, text)[0])
    status = _known(text) if is_first else _stated(text)
    if status is None or (status == ACCEPTED and re.match(_NOT_QUITE_ACCEPTED, text)):
        is_listed = re.match(rf"\W*{_DATE}", line) or text.isalpha()
        return first.strip()[:LONGEST_STATUS] if is_first or is_listed else None
    ended = (one for one in map(_stated, later) if one not in (None, ACCEPTED, *_BEFORE_A_DECISION))
    return next(ended, status)


def _without_lead(text: str) -> str:
    """Return a text from its first letter on."""
    return re.sub(r"^[\W\d_]+", "", text)


def _known(text: str, followed_by: str = "") -> str | None:
    """Return the known status that a text starts with."""
    for status, pattern in _KNOWN.items():
        if found := re.match(rf"{pattern}(?={followed_by})", _without_lead(text)):
            return status or found[0]
    return None


def _stated(text: str) -> str | None:
    """As `_known`, unless the word only opens a phrase such as "rejected options"."""
    return _known(text, _AFTER_A_STATUS)
