"""Mask passwords on command lines.

A short option such as `-p` means a password to one program and a port to the next, so it counts only within
a command of a program that is listed here. Long options such as `--password` count for any program.
"""

import re
from collections.abc import Iterator

from trinitas.redaction.masks import Span, mask_spans
from trinitas.redaction.values import PROSE_WORDS, could_be_argument, could_be_secret

LONGEST_QUOTED = 300

_QUOTE = r"""\\?["']"""
# Blanks, a continued line, or the comma in a list such as ["redis-cli", "-a", "..."].
_GAP = r"""(?:(?:[ \t]|\\\r?\n)++|["'],\s{0,40}(?=["']))"""
_WORD = r"[^\s|;&`]{1,200}+"
_OPTION_START = r"""(?<![^\s"'`])"""
# As in `/usr/bin/mysql`, but not in `/var/lib/mysql` or `find -name mysql`.
_PROGRAM_START = r"(?:(?<![\w./-])(?<!-name )(?<!-user )|(?<=bin/)|(?<=\./)|(?<=\\n))"
_REST_OF_COMMAND = r"""(?:
    \\\r?\n | \\.
    | (?<=\s)(?:"[^"]*+"|'[^']*+')  # a quoted argument, which may span lines
    | [;&](?![\s&])                 # within a word, as in a URL
    | [^\n|;&`]
)*+"""


def _literal(text: str, start: str) -> str:
    """A pattern for `text` where the assertion `start` holds. Searches are faster with the text first."""
    return f"{text}(?<={start}{text})"


def _option(names: str) -> str:
    """A pattern for an option whose value may be attached, follow "=", or be the next word."""
    return rf"{_OPTION_START}(?:{names})(?:=|{_GAP})?+"


def _word(names: str) -> str:
    """A pattern for an option or a subcommand whose value is never attached."""
    return rf"{_OPTION_START}(?:{names})(?:=|{_GAP})"


def _password_start(lead: str, separator: str = "") -> str:
    """A pattern for `lead`, any opening quote, and with `separator` the user's name that comes first."""
    opening = rf"{_QUOTE}(?=[^\s,\])}}])"
    pattern = rf"(?:{lead})(?!-)(?P<quote>{opening})?+"
    if separator:
        pattern += rf"[^\s{separator}]{{0,100}}{separator}(?P<later_quote>{opening})?"
    return pattern


class _Rule:
    """Where some programs take a password.

    `lead` is a pattern for what comes just before it. With `separator`, it follows a user's name and that
    character, as in `user:password`.
    """

    def __init__(self, programs: str, lead: str, separator: str = "") -> None:
        names = programs.split("|")
        self.hints = [name for name in names if not any(other in name for other in names if other != name)]
        """Text that has none of these names none of the programs."""
        program = "|".join(_literal(name, _PROGRAM_START) for name in names)
        self.command = rf"""(?:{program})(?:\.exe)?(?=[\s"'])(?x:{_REST_OF_COMMAND})"""
        self.password_start = _password_start(lead, separator)


_RULES = [
    # After "-p " these ask for the password, and the next word is a database or an archive.
    _Rule(
        "mysql|mysqldump|mysqladmin|mysqlimport|mysqlcheck|mysqlshow|mysqlbinlog|mysqlpump|mysqlsh|"
        "mariadb|mariadb-dump|mariadb-admin|7z|7za|rar|unrar",
        rf"{_OPTION_START}-p",
    ),
    _Rule("mysqladmin|mariadb-admin|nmcli", _word("password")),
    _Rule(
        "mongo|mongosh|mongodump|mongorestore|mongoexport|mongoimport|cqlsh|cypher-shell|rabbitmqadmin|"
        "docker login|podman login|nerdctl login|buildah login|skopeo login|oras login|registry login|"
        "az login|oc login|cf login|twine upload",
        _option("-p"),
    ),
    # A later -p belongs to the command that sshpass runs.
    _Rule("sshpass", rf"""sshpass(?:{_GAP}-v)?{_GAP}["']?{_option("-p")}"""),
    _Rule("redis-cli|valkey-cli|keydb-cli|redis-benchmark", _word("-a|AUTH|auth")),
    _Rule("sqlcmd|bcp|mosquitto_pub|mosquitto_sub|ipmitool|zip|unzip", _option("-P")),
    _Rule("ldapsearch|ldapadd|ldapmodify|ldapdelete|ldappasswd|ldapwhoami", _word("-w")),
    _Rule("ssh-keygen", _word("-N|-P")),
    _Rule("openssl", rf"""{_word("-k")}|(?<=[\s"'])pass:"""),
    # As in `htpasswd -b FILE USER PASSWORD` and `htpasswd -nb USER PASSWORD`.
    _Rule("htpasswd", rf"{_word('-[Bcm]*b[Bcm]*')}{_WORD}{_GAP}{_WORD}{_GAP}"),
    _Rule("htpasswd", rf"{_word('-B?(?:nB?b|bB?n)B?')}{_WORD}{_GAP}"),
    _Rule("rabbitmqctl", rf"{_word('add_user|change_password')}{_WORD}{_GAP}"),
    _Rule("curl", _option("--user|--proxy-user|-[fiksvGILS]{0,6}[uU]"), separator=":"),
    _Rule("http|https|xh", _word("-a|--auth"), separator=":"),
    _Rule("smbclient|rpcclient", _option("--user|-U"), separator="%"),
    _Rule("lftp", _option("-u"), separator=","),
]
_HINTS = [(hint, rule) for rule in _RULES for hint in rule.hints]

_LONG_OPTION = _password_start(
    rf"{_literal('-', _OPTION_START)}(?:-?(?:[a-z]{{1,20}}-){{0,3}}(?i:password|passwd|passphrase)"
    rf"|-(?:[a-z]{{1,20}}-)?pass|-pwd|-requirepass|(?:src|dest)?(?:store|key)pass)(?:=|{_GAP})"
)
_SWITCH = r"-(?:no|ask|skip|prompt|show|reset|with|without|use)-"
_OPTION_BEFORE = rf"\s--?[a-zA-Z][^\s,]*+{_GAP}(?:\S++{_GAP})?$"
_OPTION_AFTER = rf"{_GAP}--?[a-zA-Z]"
_SQL_PASSWORD = _password_start(
    r"(?i:\bidentified (?:with \w{1,40} )?by|\b(?:with|login|encrypted) password) (?=\\?[\"'])"
)
_PIPED_PASSWORD = _password_start(
    r"echo (?:-n )?(?=[^\n|]{1,300}\| ?(?:sudo -S\b|[^\n|]{1,200}--password-stdin))"
)
_PIPED_LOGIN = _password_start(r"echo (?=[^\n|]{1,300}\| ?(?:sudo )?chpasswd)", separator=":")

_BARE_ARGUMENT = r"""(?:\\[^\s"'n]|[;&|](?![\s&|]|$)|<(?!/)|[^\s"'`\\;&|<]){1,300}"""


def mask_passwords(text: str) -> str:
    """Replace each password in a command or a SQL statement with a mask."""
    return mask_spans(text, sorted(_find_passwords(text)), "password")


def _find_passwords(text: str) -> Iterator[Span]:
    for rule in {rule for hint, rule in _HINTS if hint in text}:
        for command in re.finditer(rule.command, text):
            yield from _arguments_after(rule.password_start, text, *command.span())
    lowered = text.lower()
    if "pass" in lowered or "--pwd" in text:
        yield from _find_after_long_options(text)
    if "identified " in lowered or " password " in lowered:
        yield from _arguments_after(_SQL_PASSWORD, text, 0, len(text))
    if "echo " in text:
        yield from _arguments_after(_PIPED_PASSWORD, text, 0, len(text))
        yield from _arguments_after(_PIPED_LOGIN, text, 0, len(text))


def _arguments_after(password_start: str, text: str, start: int, end: int) -> Iterator[Span]:
    for found in re.compile(password_start).finditer(text, start, end):
        if span := _read_password(found):
            yield span


def _find_after_long_options(text: str) -> Iterator[Span]:
    for found in re.finditer(_LONG_OPTION, text):
        span = None if re.search(_SWITCH, found[0]) else _read_password(found)
        if span and (found["quote"] or _is_argument(found, span)):
            yield span


def _is_argument(option: re.Match[str], span: Span) -> bool:
    """Whether the word after a long option is its value, and not the rest of a sentence or of a help text."""
    text, (start, end) = option.string, span
    if text.endswith("  ", 0, start):
        return False
    if could_be_secret(text[start:end], "password", is_literal=False):
        return True
    before = text[max(option.start() - 100, 0) : option.start()].rpartition("`")[2]
    if not PROSE_WORDS.isdisjoint(before.rpartition("\n")[2].lower().split()):
        return False
    ends_command = text[end : end + 1] in ("", "\r", "\n", "`")
    return bool(
        ends_command or re.search(_OPTION_BEFORE, before) or re.compile(_OPTION_AFTER).match(text, end)
    )


def _read_password(password_start: re.Match[str]) -> Span | None:
    """The argument that follows the match, without its quotes, if it could be a password."""
    text, start = password_start.string, password_start.end()
    quote = password_start.groupdict().get("later_quote") or password_start["quote"]
    end = text.find(quote, start, start + LONGEST_QUOTED) if quote else -1
    if end == -1 or "\n" in text[start:end]:
        bare = re.compile(_BARE_ARGUMENT).match(text, start)
        end = start + len(bare[0].rstrip(".,:)")) if bare else start
    return (start, end) if could_be_argument(text[start:end]) else None
