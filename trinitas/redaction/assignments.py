"""Find values given to names such as `password` and `api_key`, in code, settings, headers and prose."""

import re
from collections.abc import Iterator

from trinitas.redaction.masks import Secret, Span
from trinitas.redaction.values import (
    FOREIGN_PASSWORDS,
    SECRET_NAME,
    WEAK_NAME,
    could_be_argument,
    could_be_secret,
    is_location,
    is_unlike_a_word,
    kind_named_by,
    may_name_secret,
)

SHORTEST_KEY_IN_PROSE = 12
LONGEST_EXPRESSION = 100

_SCHEME = r"(?P<scheme>\bbearer|authorization:[ ](?:basic|token|api-?key|key|bot|oauth|ssws))[ ]"
_NAME = rf"""
    (?P<flag>--(?:[a-z]{{1,20}}-)?)?
    (?P<name>{SECRET_NAME} | (?P<weak>{WEAK_NAME}|authorization|(?<=[?&])(?:key|sig)))
    (?:\\?["']\]?|\*\*)?            # the end of a quoted key, or of bold text
    (?::[ ](?:str|string)(?=[ ]=))?  # a type
"""
_SIGN = r"""(?P<sign>
    [ \t]{0,20} (?: := | => | =(?!=) | :(?:\*\*(?=[ ]))? ) [ \t]{0,20}
    | (?P<prose>(?:[ ](?:for|of|to)(?:[ ][\w.-]{1,30}){1,4}?)?
        (?:[ ](?:is|was)(?:[ ]now)?:?|'s)[ ])  # "for the db is"
    | >(?=[^<\s]{1,200}</)   # an XML element
    | (?(flag)[ ](?!-)|(?!))  # a space, but only after a flag
)"""
_VALUE = r"""(?:
    (?P<quote>\\?["'`]) (?P<quoted>[^\n]{1,300}?) (?P=quote)
    | (?P<bare>(?: [^\s"'`&;,<]{1,2000}+ | [&;,](?!\s|$|[\w ]{1,30}+=) | <(?!/) ){1,100}+)
)"""
# The first two characters of any scheme, flag or name. Testing them first makes a search much faster.
_MAY_START = r"(?=[-abcekprst][-aceinoprsuw])"
_ASSIGNMENT = f"(?ix){_MAY_START}(?:{_SCHEME}|{_NAME}{_SIGN}){_VALUE}"
_IN_A_SENTENCE = rf"""(?ix)(?=[clprsu])\b(?:
    (?:set|reset|changed?|updated?)[ ](?:[\w'-]{{1,30}}+[ ]){{0,4}}?password[ ](?:for[ ][\w.-]{{1,30}}+[ ])?to
    | (?:login|credentials)(?:[ ]is|[ ]are|:)[ ][\w.@-]{{1,60}}+[ ]/
    | use(?=[ ]\S{{1,100}}+[ ](?:as|for)[ ](?:[\w-]{{1,30}}+[ ]){{0,3}}?password\b(?![ ]hash))
    | (?P<noun>(?<!-)password)(?![ ](?:for|to)[ ])
    )[ ]{_VALUE}"""
_BEFORE_ITS_NAME = (
    r"""(?m)(?<![^\s"'`])([^\s"'`]{6,100}+)["'`]? is (?:the|my|our) (?:\w+ ){0,2}password(?:[.,]|$| for)"""
)
_LETTERS_AND_MORE = r"[A-Za-z]\d|\d[A-Za-z]{2}|[!@#%^*]\w|[a-z]-\d{2}"
_NAME_IN_CODE = r"[A-Za-z]?[a-z]+(?:[A-Z][a-z]+)*\d?|[a-z]+\d*(?:[_./:-]+[a-z]+\d*)+"
_BEFORE_ANOTHER_PASS = r"(?i)\b(?:first|second|third|next|last|final|each|review|tests|checks) $"
_TEST_NAME = r"(?:[Tt]est|Example|Benchmark|Fuzz)[A-Z_]"
_ABOUT_A_LOGIN = r"""(?ix)\b(?:user(?:name)?|login|account|e?mail|admin|root|wi-?fi|db|database|ssh|vpn
    |staging|prod|my)[ :=]"""
_IN_ANOTHER_LANGUAGE = rf"""(?i:{"|".join(FOREIGN_PASSWORDS)}) ?[:=：是は] ?["'`]?([!#-&(-_a-~]{{6,100}}+)"""
_PIN = r"\b(?:PIN|pin)(?: code)?(?: is|:) (\d{4,8})\b"
# As in `setenv("API_KEY", "...")` and `{"name": "API_KEY", "value": "..."}`.
_NAME_AND_VALUE = (
    r"""(?x)
    (?: \(["'](?P<argument>[\w.-]{1,100}+)["'],[ ]?
      | (?:name|[Kk]ey|Name)\\?"?[:=][ ]?\\?"?(?P<field>[\w./-]{1,100}+)\\?"?,?
        \s{0,40}+\\?"?\w{0,9}?[Vv]alue\\?"?[:=][ ]?
      | /secrets?/[^\n{]{0,200}+\{[^{}\n]{0,200}?"value\\?":[ ]?
    )"""
    + _VALUE
)
_COOKIE_HEADER = r"""(?i)cookie\\?["']?:[ ]?\\?["']?([^\n"'`\\]{1,4000})"""
_COOKIE = r"(?<![^\s;])([^\s=;]++)=([^\s;]++)"
_SESSION_COOKIE = r"(?i)sess|sid|auth|token|jwt|login|remember|secret|key"

_CODE = r"""(?x)[\[({] | [a-z_][\w.]*[\[(]  # a collection, a call or an index
    | (self|this|os|env|args|config|settings|process)\.
    | (?i:([\w.]*[._])?(password|passwd|pass|secret|token|key)(_\w*)?\)?$)  # a variable that holds the secret
    """


def find(text: str) -> Iterator[Secret]:
    """Yield each value that is given to a secret's name."""
    if not may_name_secret(text):
        return
    position, search = 0, re.compile(_ASSIGNMENT).search
    while found := search(text, position):
        position = found.end()
        if secret := _assigned(found):
            yield secret
        elif len(found[0]) < LONGEST_EXPRESSION:  # the value may be the next name, as in `auth: token=...`
            position = _value_in(found)[0]
    yield from _find_in_sentences(text)
    lowered = text.lower()
    if "value" in lowered or '("' in text or "('" in text:
        yield from filter(None, map(_paired, re.finditer(_NAME_AND_VALUE, text)))
    if "cookie" in lowered:
        for header in re.finditer(_COOKIE_HEADER, text):
            yield from (
                Secret(header.start(1) + a, header.start(1) + b, "secret") for a, b in cookies(header[1])
            )


def _find_in_sentences(text: str) -> Iterator[Secret]:
    lowered = text.lower()
    if "password" in lowered or " / " in text:
        yield from filter(None, map(_told, re.finditer(_IN_A_SENTENCE, text)))
    if " is " in text and " password" in text:
        told = (found for found in re.finditer(_BEFORE_ITS_NAME, text) if _stands_out(found[1]))
        yield from (Secret(*found.span(1), "password") for found in told if could_be_argument(found[1]))
    if any(name in lowered for name in FOREIGN_PASSWORDS):
        for found in re.finditer(_IN_ANOTHER_LANGUAGE, text):
            if _stands_out(value := found[1].rstrip(".,;)")) and could_be_argument(value):
                yield Secret(found.start(1), found.start(1) + len(value), "password")
    if "pin" in lowered:
        yield from (Secret(*found.span(1), "password") for found in re.finditer(_PIN, text))


def cookies(text: str) -> Iterator[Span]:
    """Yield the places of the values in `a=b; c=d` that could open a session."""
    for cookie in re.finditer(_COOKIE, text):
        name, value = cookie[1], cookie[2]
        is_session = len(value) >= 6 and re.search(_SESSION_COOKIE, name) and could_be_argument(value)
        is_attribute = name.lower() in ("domain", "path", "expires", "samesite")
        if is_session or (could_be_secret(value, "secret", is_literal=False) and not is_attribute):
            yield cookie.span(2)


def _value_in(found: re.Match[str]) -> tuple[int, str]:
    """Return where a match's value starts, and the value."""
    if value := found["quoted"]:
        return found.start("quoted"), value
    value = found["bare"]
    if "(" not in value:
        value = value.rstrip(".)")  # the end of a sentence or an aside
    return found.start("bare"), value


def _assigned(found: re.Match[str]) -> Secret | None:
    kind = "password" if found["password"] or found["weak_password"] else "secret"
    start, value = _value_in(found)
    is_in_form = found["weak_password"] and found.string.endswith("&", 0, found.start())
    if found["weak"] and not is_in_form and (not _stands_out(value) or _is_remark(found, value)):
        return None
    may_be_sentence = found["prose"] or (found["scheme"] or "").lower() == "bearer"
    if may_be_sentence and kind != "password" and len(value) < SHORTEST_KEY_IN_PROSE:
        return None
    if not could_be_secret(value, kind, is_literal=_is_literal(found, value)) or _is_code(found, value):
        return None
    return Secret(start, start + len(value), kind)


def _told(found: re.Match[str]) -> Secret | None:
    start, value = _value_in(found)
    is_secret = could_be_argument(value) and (_stands_out(value) or (found["quoted"] and not found["noun"]))
    return Secret(start, start + len(value), "password") if is_secret else None


def _paired(found: re.Match[str]) -> Secret | None:
    start, value = _value_in(found)
    name = found["argument"] or found["field"] or "secret"
    kind = kind_named_by(name)
    if not kind or (found["argument"] and not found["quoted"]) or kind_named_by(value):
        return None
    is_literal = not found["argument"] or name.isupper()
    return (
        Secret(start, start + len(value), kind)
        if could_be_secret(value, kind, is_literal=is_literal)
        else None
    )


def _stands_out(value: str) -> bool:
    return (
        is_unlike_a_word(value)
        and not is_location(value)
        and " " not in value
        and bool(re.search(_LETTERS_AND_MORE, value))
    )


def _is_remark(found: re.Match[str], value: str) -> bool:
    """Whether a name such as `pass` ends a label, as in "First pass: lexer2" and a test's "PASS: name"."""
    if found["quoted"] or not re.match(r":\S*\s", found["sign"]):
        return False
    before = found.string[max(found.start() - LONGEST_EXPRESSION, 0) : found.start()]
    if re.search(_BEFORE_ANOTHER_PASS, before):
        return True
    is_label = found["name"] == "PASS" or re.search(r"\w $", before)
    is_name = re.fullmatch(_NAME_IN_CODE, value) and not re.search(_ABOUT_A_LOGIN, before)
    return bool(is_label and (is_name or re.match(_TEST_NAME, value)))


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
    if found["quoted"] or found["scheme"] or not re.match(_CODE, value[:LONGEST_EXPRESSION]):
        return False
    sets_environment = found["sign"] == "=" and found["name"].isupper()
    return not sets_environment or "(" in value or "[" in value
