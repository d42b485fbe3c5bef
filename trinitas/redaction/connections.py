"""Find passwords that stand beside a host or a user: in URLs, SQL, calls, and .netrc and .pgpass entries."""

import re
from collections.abc import Iterator

from trinitas.redaction.masks import Secret, Span, is_placeholder
from trinitas.redaction.values import could_be_argument, could_be_secret, is_location
from trinitas.text import distinctive

_URL = r"""(?x)://[^\s/:@\[]{0,100}:
    (?!\d+[?#/])  # a port
    (?P<password>[^\s/]{1,200}|[^\s@]{1,60}) (?=@[\w\[])
    """

_ADDRESSES = {
    "@tcp(": r"(?<=\w):([^\s:/]{1,100}?)@tcp\(",
    "jdbc:oracle:": r"jdbc:oracle:\w+:\w+/([^\s@]{1,100})@",
}
_SQL = r"""(?ix)(?=[eilprsuw])\b(?:
    identified[ ](?:with[ ]\w{1,40}[ ])?by | (?:with|login|encrypted|(?:user|role)[ ]\S{1,70}+)[ ]password
    | set[ ]password[ ](?:for[ ]\S{1,100}+[ ])?=(?:[ ]password)?
    )[ (](\\?["'])(.{1,300}?)\1"""
_REDIS_USER = r"(?i)acl setuser [^\n;|]{1,400}"
_REDIS_LOGIN = r"""(?xm)(?: (?:^|["'/])(?:requirepass|masterauth) | >[ ]AUTH(?:[ ]\w++(?=[ ]))? )
    [ ]["']? ([^\s"'`]{1,300}?) (?=/?(?:[\s"'`]|$))"""
_REDIS_PASSWORD = r"""(?<=[ '"\\])>([^\s'"`\\>&]+)"""
# As in `db.auth("ann", "...")`, `auth=("ann", "...")` and `set_password("...")`.
_ARGUMENT = r"""(?:\\?["'][^"'\s]{1,200}+["']|[\w.]{1,40}+),[ ]?"""
_CALL = rf"""(?ix)(?=[abcgls])(?:
      (?:\bauth|basic_?auth|authenticate|log_?in|sign_?in|credentials?) =?\( {_ARGUMENT}
    | (?:set|change)_?(?:user)?password \( (?:{_ARGUMENT}){{0,2}}
    | getConnection \( (?:{_ARGUMENT}){{2}}
    | (?<=client\.)auth \(
    ) (\\?["'])([^"'\s]{{1,300}}?)\1\)"""

_BLANK = r"(?:\s|\\[nt]){1,40}+"
_NETRC = rf"""(?xm)(?=[adlmpu][aceos][cefgirs])(?:\b|(?<=\\n))
    (?: (?:machine {_BLANK} (?P<host>[\w.:-]{{1,200}}+) | (?P<default>^default)) {_BLANK} )?
    (?P<login> (?:(?:login|user|account|port) {_BLANK} [^\s\\]{{1,100}}+ {_BLANK}){{1,3}} )?
    password {_BLANK} (?: "(?P<quoted>[^"\n]{{1,300}})" | (?P<bare>(?:[^\s"'`\\]|\\[^\s"n]){{1,300}}) )
    (?P<later_login> {_BLANK} login \b)?
    """

_PGPASS = r"""(?xm)(?: (?P<line_start>^[ \t]{0,20}) | (?<=[\s"'`]) )
    (?P<host>[\w./-]{1,200}+|\*) : (?P<port>\d{4,5}|\*)
    : (?:[^\W\d][\w.-]{0,62}+|\*) : (?:[^\W\d][\w.@-]{0,100}+|\*) :  # the database and the user
    (?P<password> (?(line_start) \S{1,300}+(?:[ ][^\s#]\S{0,300}+){0,8} | [^\s"'`]{1,300} ) )
    """
_POSTGRES_PORT = r"\*|\d?54\d\d|6432|6543"
_HOST_NAME = r"localhost|[\w-]+(\.[\w-]+){2,}"


def find(text: str) -> Iterator[Secret]:
    """Yield each password in a URL, a database's statement, a call that logs in, or a login file."""
    in_statements = (_find_in_sql, _find_in_redis, _find_in_calls)
    for finder in (_find_in_urls, _find_in_addresses, *in_statements, _find_in_netrc, _find_in_pgpass):
        yield from (Secret(*span, "password") for span in finder(text))


def _find_in_addresses(text: str) -> Iterator[Span]:
    """Find the password in the addresses of Go's MySQL driver and of Oracle, which are no URLs."""
    for hint, pattern in _ADDRESSES.items():
        if hint in text:
            yield from (found.span(1) for found in re.finditer(pattern, text) if could_be_argument(found[1]))


def _find_in_sql(text: str) -> Iterator[Span]:
    lowered = text.lower()
    if "identified " in lowered or " password " in lowered:
        yield from (found.span(2) for found in re.finditer(_SQL, text) if could_be_argument(found[2]))


def _find_in_redis(text: str) -> Iterator[Span]:
    """Find the password in Redis's `ACL SETUSER`, `AUTH` and settings."""
    for user in re.finditer(_REDIS_USER, text) if "setuser" in text.lower() else ():
        rules = re.compile(_REDIS_PASSWORD).finditer(text, *user.span())
        yield from (rule.span(1) for rule in rules if _is_password(rule[1]))
    if any(hint in text for hint in ("requirepass ", "masterauth ", "> AUTH ")):
        yield from (found.span(1) for found in re.finditer(_REDIS_LOGIN, text) if _is_password(found[1]))


def _find_in_calls(text: str) -> Iterator[Span]:
    if '")' in text or "')" in text:
        yield from (found.span(2) for found in re.finditer(_CALL, text) if _is_password(found[2]))


def _is_password(value: str) -> bool:
    """Return whether a value could be a password, in a place where an ordinary word may stand too."""
    is_word = value.isalpha() and distinctive.is_common(value.lower())
    return could_be_argument(value) and not is_location(value) and not is_word


def _find_in_urls(text: str) -> Iterator[Span]:
    if "://" in text:
        for url in re.finditer(_URL, text):
            if not is_placeholder(url["password"]):
                yield url.span("password")


def _find_in_netrc(text: str) -> Iterator[Span]:
    """Find the password in `machine HOST login USER password PASSWORD`, on one line or on several."""
    if "password" in text and ("machine" in text or "login" in text):
        for entry in re.finditer(_NETRC, text):
            group = "quoted" if entry["quoted"] else "bare"
            if could_be_argument(entry[group]) and _is_netrc_entry(entry, entry[group]):
                yield entry.span(group)


def _is_netrc_entry(entry: re.Match[str], password: str) -> bool:
    """Tell an entry from prose such as "machine learning password cracking"."""
    has_login = bool(entry["login"] or entry["later_login"])
    if entry["host"] or entry["default"]:
        return has_login or "." in (entry["host"] or "")
    return has_login and could_be_secret(password, "password", is_literal=False)


def _find_in_pgpass(text: str) -> Iterator[Span]:
    """Find the password in `HOST:PORT:DATABASE:USER:PASSWORD`."""
    if text.count(":") < 4:
        return
    names_the_file = "pgpass" in text
    for entry in re.finditer(_PGPASS, text):
        # Cache keys and the output of grep have this shape too.
        is_entry = (
            names_the_file
            or re.fullmatch(_POSTGRES_PORT, entry["port"])
            or re.fullmatch(_HOST_NAME, entry["host"])
        )
        if is_entry and could_be_argument(entry["password"]):
            yield entry.span("password")
