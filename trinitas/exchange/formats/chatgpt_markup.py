"""Turn the markup in ChatGPT's answers into the words that its reader saw.

Most of it has the form U+E200, a kind, arguments that each follow a U+E202, and U+E201.
"""

import re

from trinitas.events.readers.base import decoded, object_in, string_in

# An answer that was stopped may end inside its markup.
_MARKUP = re.compile(r"( ?)\ue200(\w{1,40})(?:\ue202([^\ue200\ue201]*+))?(?:\ue201|\Z)")
_CITED_PASSAGE = re.compile(r"\ue203([^\ue203\ue204]*+)\ue204\ue206?")
_OLDER_CITATION = re.compile(r" ?【[\w:]{1,40}†[^【】\n]{0,300}】")
_WRITING_BLOCK = re.compile(r"^:::writing\{[^\n]*+\n((?:(?!:::)[^\n]*+\n)*+):::$", re.MULTILINE)


def plain(text: str) -> str:
    """Return a text without citations and widgets. Names, links and formulas stay as words."""
    text = _MARKUP.sub(_shown_for, text)
    text = _CITED_PASSAGE.sub(r"\1", text)
    text = _WRITING_BLOCK.sub(lambda block: block[1].rstrip("\n"), text)
    return _OLDER_CITATION.sub("", text)


def _shown_for(markup: re.Match[str]) -> str:
    space, kind, arguments = markup[1], markup[2], markup[3] or ""
    words = _words_in(kind, arguments)
    if words:
        return space + words
    word_follows = markup.string[markup.end() : markup.end() + 1].isalnum()
    return space if word_follows else ""


def _words_in(kind: str, arguments: str) -> str:
    if kind in ("entity", "product_entity"):
        fields = decoded(arguments)
        has_name = isinstance(fields, list) and len(fields) > 1 and isinstance(fields[1], str)
        return str(fields[1]) if has_name else ""
    if kind in ("url", "link_title"):
        label, _, address = arguments.partition("\ue202")
        return f"[{label}]({address})" if address.startswith("http") else label
    if kind == "genui":
        widgets = object_in(decoded(arguments)).items()
        return " ".join(string_in(widget, "content") for name, widget in widgets if name.startswith("math"))
    return ""
