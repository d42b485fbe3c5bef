"""Find the string literals that a program hands to something named for a secret, without assigning them.

Code is full of such names, so a literal counts only if it would stand out as a secret by itself.
"""

import re
from collections.abc import Iterator

from trinitas.redaction import values
from trinitas.redaction.masks import Secret

_QUOTE = r"""\\?["']"""
_LITERAL = rf"""{_QUOTE} (?P<value>[^\s"'\\]{{6,300}}+) (?:\\{{1,2}}n)? {_QUOTE}"""
_AFTER_A_NAME = rf"""(?x)
    (?: (?:\.txt)? {_QUOTE} (?:  # the name of a file or of a form's field
          (?:,[ ]?{_QUOTE}[wa][bt]?{_QUOTE})? \)
            (?:[ ]as[ ]\w{{1,20}}+:\s{{1,20}}+\w{{1,20}}+)?
            \.(?:write(?:_text|_bytes)?|fill|type|send_keys)\(b?
        | \)?,[ ]?\[\]byte\(
        | \),[ ]?
        | ,[ ]?
      )
    | \(  # a setter
    | [ ](?:\|\||\?\?|[=!]==?|string[ ]=)[ ]  # a fallback, a comparison or a declaration
    ) {_LITERAL}"""
_NAME = rf"(?ix)(?=[acekprst])(?:{values.SECRET_NAME})"
_DIRECTIVE = r"""(?m)^(?:ENV|\#define) (?P<name>\w{1,100}+) "?(?P<value>[^\s"]{6,300}+)"?$"""
_CALL_THAT_WRITES = r"""(?i)(?:write\w{0,10}|fill|type)\([^()\n]{0,60}+(?:\([^()\n]{0,60}+)?$"""
_SETTER = r"(?:\.|\b(?:set|with)\w{0,30})$"
_LETTERS_AND_DIGITS = r"[A-Za-z]\d+[A-Za-z]|[!@#%^*]\w*\d|[a-z]\d{2}"


def find(text: str) -> Iterator[Secret]:
    """Yield each such literal, as in `open(".token", "w").write("...")` or `client.setApiKey("...")`."""
    if not values.may_name_secret(text):
        return
    for name in re.finditer(_NAME, text) if '"' in text or "'" in text else ():
        found = re.compile(_AFTER_A_NAME).match(text, name.end())
        if found and _is_secret(found["value"]) and _is_given(text, name.start(), found[0]):
            yield Secret(*found.span("value"), "password" if name["password"] else "secret")
    for line in re.finditer(_DIRECTIVE, text) if "ENV " in text or "#define " in text else ():
        if (kind := values.kind_named_by(line["name"])) and _is_secret(line["value"]):
            yield Secret(*line.span("value"), kind)


def _is_secret(value: str) -> bool:
    is_odd = re.search(_LETTERS_AND_DIGITS, value) and not re.search(r"[(){}<>\[\]|]", value)
    return bool(is_odd) and values.could_be_argument(value) and not values.is_location(value)


def _is_given(text: str, start: int, rest: str) -> bool:
    """Tell a setter from a getter, and a write's arguments from a list of strings."""
    before = text[max(start - 140, 0) : start]
    if rest.startswith("("):
        return bool(re.search(_SETTER, before))
    is_next_argument = re.match(rf"(?:\.txt)?{_QUOTE}\)?, ?{_QUOTE}(?![wa][bt]?{_QUOTE})", rest)
    return not is_next_argument or bool(re.search(_CALL_THAT_WRITES, before))
