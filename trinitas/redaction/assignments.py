"""Mask values given to names such as `password` and `api_key`, in code, settings, headers and prose."""

import re

from trinitas.redaction.masks import mask
from trinitas.redaction.values import SECRET_NAME, could_be_secret, may_name_secret

SHORTEST_KEY_IN_PROSE = 12

_SCHEME = r"(?P<scheme>\bbearer|authorization:[ ](?:basic|token))[ ]"
_NAME = rf"""
    (?P<flag>--(?:[a-z]{{1,20}}-)?)? (?P<name>{SECRET_NAME})
    (?:\\?["']\]?|\*\*)?            # the end of a quoted key, or of bold text
    (?::[ ](?:str|string)(?=[ ]=))?  # a type
"""
_SIGN = r"""(?P<sign>
    [ \t]{0,20} (?: := | => | =(?!=) | :(?:\*\*(?=[ ]))? ) [ \t]{0,20}
    | (?P<prose>(?:[ ](?:for|of|to)(?:[ ][\w.-]{1,30}){1,4}?)? [ ]is:?[ ])  # "for the database is"
    | >(?=[^<\s]{1,200}</)   # an XML element
    | (?(flag)[ ](?!-)|(?!))  # a space, but only after a flag
)"""
_VALUE = r"""(?:
    (?P<quote>\\?["'`]) (?P<quoted>[^\n]{1,300}?) (?P=quote)
    | (?P<bare>[^\s"'`]{1,2000}?) (?= [\s"'`] | $ | [&;,](?:\s|$|[\w ]{1,30}=) | </ )
)"""
# The first two characters of any scheme, flag or name. Testing them first makes a search much faster.
_MAY_START = r"(?=[-abcekprst][-aceinoprsuw])"
_ASSIGNMENT = f"(?ix){_MAY_START}(?:{_SCHEME}|{_NAME}{_SIGN}){_VALUE}"

_CODE = r"""(?x)[\[({] | [a-z_][\w.]*[\[(]  # a collection, a call or an index
    | (self|this|os|env|args|config|settings|process)\.
    | (?i:([\w.]*[._])?(password|passwd|pass|secret|token|key)(_\w*)?\)?$)  # a variable that holds the secret
    """


def mask_assignments(text: str) -> str:
    """Replace each value that is given to a secret's name with a mask."""
    return re.sub(_ASSIGNMENT, _mask_assignment, text) if may_name_secret(text) else text


def _mask_assignment(found: re.Match[str]) -> str:
    kind = "password" if found["password"] else "secret"
    group = "bare" if found["bare"] else "quoted"
    value = found[group]
    if group == "bare" and "(" not in value:
        value = value.rstrip(".)")  # the end of a sentence or of an aside

    if _is_code(found, value):
        return found[0]
    if _is_prose(found) and kind != "password" and len(value) < SHORTEST_KEY_IN_PROSE:
        return found[0]
    if not could_be_secret(value, kind, is_literal=_is_literal(found, value)):
        return found[0]
    start = found.start(group) - found.start()
    return found[0][:start] + mask(kind) + found[0][start + len(value) :]


def _is_prose(found: re.Match[str]) -> bool:
    return bool(found["prose"] or found["scheme"])


def _is_literal(found: re.Match[str], value: str) -> bool:
    """Whether even a plain word is the value here.

    After " = " it may be a variable, and after "password:" it may open a sentence, unless it ends the line.
    """
    sign = found["sign"] or ""
    if found["quoted"] or sign in ("=", ">"):
        return True
    ends_line = value == found["bare"] and found.string[found.end() : found.end() + 1] in ("", "\r", "\n")
    return ":" in sign and ends_line and not _is_prose(found)


def _is_code(found: re.Match[str], value: str) -> bool:
    """Whether the value is an expression. Few are when a name in capitals is set, as in an .env file."""
    if found["quoted"] or found["scheme"] or not re.match(_CODE, value):
        return False
    sets_environment = found["sign"] == "=" and found["name"].isupper()
    return not sets_environment or "(" in value or "[" in value
