"""Tell a command's options from its arguments, and find the options that take a secret.

A long option says so by its name. A short one, such as `-p`, means a password to one program and a port to
the next. So it counts beside a user's name, or for a program that is listed here.
"""

import re
from collections.abc import Container, Iterator

from trinitas.redaction import assignments
from trinitas.redaction.command_lines import Word
from trinitas.redaction.values import PROSE_WORDS, is_location, is_unlike_a_word

Found = tuple[Word, str]
"""A secret and its kind."""

# After "-p " these ask for the password, and the next word is a database or an archive.
_ATTACHED_ONLY = frozenset(
    """mysql mysqldump mysqladmin mysqlimport mysqlcheck mysqlshow mysqlbinlog mysqlpump mysqlsh
    mariadb mariadb-dump mariadb-admin 7z 7za rar unrar""".split()
)
# The options or subcommands that a password follows.
_LEADS = {
    program: leads.split()
    for programs, leads in {
        "mysqladmin mariadb-admin nmcli": "password",
        "mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell": "-p",
        "rabbitmqadmin twine useradd usermod": "-p",
        "redis-cli valkey-cli keydb-cli redis-benchmark": "-a AUTH auth",
        "sqlcmd bcp mosquitto_pub mosquitto_sub ipmitool zip unzip": "-P",
        "ldapsearch ldapadd ldapmodify ldapdelete ldappasswd ldapwhoami": "-w",
        "ssh-keygen": "-N -P",
        "openssl": "-k",
    }.items()
    for program in programs.split()
}
# The options or subcommands that a user's name and then a password follow.
_BEFORE_A_USER = {"dscl": "-passwd", "rabbitmqctl": "add_user"}
# The options for a user's name and a password, and what stands between the two.
_LOGINS = {
    "curl": (r"--user|--proxy-user|-[fiksvGILS]{0,6}[uU]", ":"),
    **dict.fromkeys(("http", "https", "xh"), ("-a|--auth", ":")),
    **dict.fromkeys(("smbclient", "rpcclient"), ("--user|-U", "%")),
    "lftp": ("-u", ","),
}
_PROGRAMS = frozenset([*_ATTACHED_ONLY, *_LEADS, *_LOGINS, *_BEFORE_A_USER, "sshpass", "htpasswd", "net"])
HINTS = (
    *"mariadb 7z nmcli mongo cqlsh cypher- rabbitmq twine redis- -cli sql bcp mosquitto ipmitool".split(),
    *"ldap openssl curl lftp --user /p: .p12 .pfx userm useradd expdp impdp".split(),
    *("rar ", "zip ", "http ", "https ", "xh ", "client ", " -u", " push ", "rman ", "connect "),
)
"""A command in which this module finds a secret has one of these, or a word for a secret."""
_PASSWORD_OPTION = r"""(?ix)(?!--(?:no|ask|skip|prompt|show|reset|with|without|use)-)
    (?: (?:--?|/)(?:[a-z]{1,20}[-_.]){0,3}(?:password|passwd|passphrase)
    | --(?:[a-z]{1,20}[-_])?(?:pass|pwd?|psk)
    | -(?:pw|pwd|(?:src|dest)?(?:store|key)pass) | --requirepass | /p(?:ass)? )"""
_KEY_OPTION = (
    r"(?i)--?(?!no-|with-|next-|page-|starting-)(?:[a-z]{1,20}-){0,3}"
    r"(?:(?:api|auth|access|secret|license|account|master)-?key|(?:auth|access)?token|client-?secret|bearer)"
)
_FLAG = (
    r"--(?:global|local|system|force|yes)|--?no-.*"
    r"|-(?:[fgxqy]|gx|Ux|AsPlainText|Force)|.*[=:]"
)
"""Common options that take no value."""
_OPTION = r"""(?x)(-p)(?!ass|ort|ro|ath|latf|ack|arall)(?=[^=]{6})  # with its value attached
    | (--[A-Za-z][\w.-]*+ | -[A-Za-z][A-Za-z_.-]*+)(?:=|$) | (/[A-Za-z]+): | (-[A-Za-z])"""
_DATABASE_CLIENT = r"\w*sql\w*|(?:exp|imp)(?:dp)?|rman|dgmgrl|conn(?:ect)?|CONN(?:ECT)?"
_DATABASE_LOGIN = r"(?:\w+=)?[A-Za-z][\w$#]*/([^/]+)@(?!v?\d+(?:\.\d+){0,2}$|latest|.*\.sql)[\w/(]"
_ORACLE_TOOLS = frozenset("sqlplus sqlldr expdp impdp rman dgmgrl".split())
_ORACLE_LOGIN = r"(?:userid=)?[A-Za-z][\w$#]*/(?!.*\.sql$)([^/\s]+?)(?:@[^@]*$|\s|$)"
_SECRET_HEADER = (
    r"(?i)(?!idempotency|sec-|access-control|www-)[\w-]*(?:token|key|secret|auth|authorization|session|password)"
    r": ?(?:[a-z-]+ )?(\S{6,})"
)


class Phrase:
    """A command, or a run of words in a sentence that may be one."""

    def __init__(self, words: list[Word], *, is_in_prose: bool, has_input: bool) -> None:
        self.words, self.is_in_prose, self.has_input = words, is_in_prose, has_input
        self.names = [_name(word.text) for word in words]
        """Each word, but a program without its folder."""
        self.options: list[tuple[str, Word]] = []
        """Each option that has a value, and that value."""
        self._values: set[int] = set()
        for number, word in enumerate(words):
            if word.text.startswith(("-", "/")) and (option := re.match(_OPTION, word.text)):
                self._add_option(number, option)

    def _add_option(self, number: int, option: re.Match[str]) -> None:
        word, *following = self.words[number : number + 2]
        if word.is_quoted and word.places[2:3] and word.places[2] > word.places[1] + 1:  # as in -b"value"
            self.options.append((word.text[:2], word.part(2)))
        elif option.end() < len(word.text):
            self.options.append((option[option.lastindex or 0], word.part(option.end())))
        elif following and not _is_option(following[0]) and not re.fullmatch(_FLAG, word.text):
            self.options.append((word.text, following[0]))
            self._values.add(number + 1)

    def is_option_value(self, number: int) -> bool:
        return number in self._values

    def options_after(self, number: int) -> dict[str, Word]:
        """Return the values of the options that follow a word."""
        earlier = self.words[:number]
        return {name: value for name, value in self.options if value not in earlier}

    def arguments_after(self, number: int, flags: Container[str] = ()) -> list[Word]:
        """Return the later words that are neither options nor their values. `flags` take no value."""
        return [
            word
            for later, word in enumerate(self.words[number + 1 :], number + 1)
            if not word.text.startswith("-") and (later not in self._values or self.names[later - 1] in flags)
        ]


def _is_option(word: Word) -> bool:
    return word.text.startswith("-") and (not word.is_quoted or bool(re.match(_OPTION, word.text)))


def _name(word: str) -> str:
    """Return a word without what may stand before or after a program's name, as in `/usr/bin/mysql`."""
    if word.isalpha() or len(word) > 200:
        return word[:200]
    return re.sub(r"^.*(?:bin[/\\]|^\./|>)|\.exe$", "", word)


def secrets_in(phrase: Phrase, text: str) -> Iterator[Found]:
    """Yield the secrets that a command's options are given. `text` is the whole text."""
    given = dict(phrase.options)
    for name, value in phrase.options:
        if len(name) > 2 or name in ("/p", "-H"):
            yield from _after_long_option(name, value, phrase, text)
    programs = {name: number for number, name in reversed(list(enumerate(phrase.names))) if name in _PROGRAMS}
    for program, number in programs.items():
        if phrase.names[number - 1] not in ("-name", "--name", "-user") or number == 0:
            yield from ((word, "password") for word in _of_program(program, phrase, number))
    if "curl" in programs:
        for value in _after("-[fiksvGILS]{0,6}b", phrase.words):
            yield from _cookies(value)
    if "-p" in given or "-P" in given or "-k" in given:
        yield from _after_short_option(given, phrase)
    if any(map(re.compile(_DATABASE_CLIENT).fullmatch, phrase.names[:-1])):
        pattern = _ORACLE_LOGIN if _ORACLE_TOOLS.intersection(phrase.names) else _DATABASE_LOGIN
        logins = ((word, re.match(pattern, word.text)) for word in phrase.words[1:])
        yield from ((word.part(*login.span(1)), "password") for word, login in logins if login)


def _after_short_option(given: dict[str, Word], phrase: Phrase) -> Iterator[Found]:
    """Yield what follows `-p` beside a user's name or a key store, and `-k` where a package is published."""
    names = []
    if ("-u" in given or "--user" in given) and _ATTACHED_ONLY.isdisjoint(phrase.names):
        names.append("-p")
    if any(name.endswith((".p12", ".pfx")) for name in phrase.names):
        names += "-p", "-P"
    if "user password" in " ".join(phrase.names):
        names.append("-p")
    if "push" in phrase.names or "publish" in phrase.names:
        names.append("-k")
    for word in (given[name] for name in names if name in given):
        if is_unlike_a_word(word.text) and not is_location(word.text) and word.text.strip("0123456789:,-"):
            yield word, "password"


def _cookies(value: Word) -> Iterator[Found]:
    if "=" not in value.text and is_unlike_a_word(value.text) and not is_location(value.text):
        yield value, "secret"
    yield from ((value.part(*span), "secret") for span in assignments.cookies(value.text))


def _after_long_option(name: str, value: Word, phrase: Phrase, text: str) -> Iterator[Found]:
    if name in ("--cookie", "--cookies"):
        yield from _cookies(value)
    elif name in ("-H", "--header"):
        if header := re.fullmatch(_SECRET_HEADER, value.text):
            yield value.part(header.start(1)), "secret"
    elif name in ("--user", "--auth", "--creds", "--credentials"):
        login = re.fullmatch(r"[^\s:]+:(?!//)(.+)", value.text)
        if login and is_unlike_a_word(login[1]):
            yield value.part(login.start(1)), "password"
    elif re.fullmatch(_PASSWORD_OPTION, name):
        is_property = name == "/p" and "=" in value.text  # as MSBuild takes them
        if not is_property and value.text != "stdin" and _is_value(value, phrase, text):
            yield value, "password"
    elif re.fullmatch(_KEY_OPTION, name):
        could_be_key = len(value.text) >= 6 and not is_location(value.text) and not value.text.isdigit()
        if could_be_key and _is_value(value, phrase, text):
            yield value, "secret"


def _is_value(word: Word, phrase: Phrase, text: str) -> bool:
    """Return whether the word after an option is its value, and not the rest of a sentence or a help text."""
    if not word.text:
        return False
    start = word.places[0]
    if word.is_quoted or not text[start - 1].isspace():
        return True
    if text.endswith("  ", 0, start) and "\n" not in text[max(start - 40, 0) : start].rstrip(" ")[-1:]:
        return False
    if is_unlike_a_word(word.text):
        return True
    before = (other.text.lower() for other in phrase.words[:20] if other.places and other.places[0] < start)
    if phrase.is_in_prose or not PROSE_WORDS.isdisjoint(before):
        return False
    return word is phrase.words[-1] or len(phrase.options) > 1


def _of_program(program: str, phrase: Phrase, number: int) -> Iterator[Word]:
    """Yield the passwords of a listed program, which is the word with this number."""
    words = phrase.words[number + 1 :]
    if program in _ATTACHED_ONLY:
        yield from (word.part(2) for word in words if word.text.startswith("-p"))
    for lead in _LEADS.get(program, ()):
        yield from _after(lead, words)
    if program in _LOGINS:
        yield from _after_user(*_LOGINS[program], words)
    elif program == "sshpass":  # a later -p belongs to the command that it runs
        yield from _after("-p", words[: 3 if words and words[0].text == "-v" else 2])
    elif "AUTH" in _LEADS.get(program, ()):  # a user's name may come first
        yield from (word for word in _second_after("auth", words) if is_unlike_a_word(word.text))
    elif program == "openssl":
        yield from (word.part(5) for word in words if word.text.startswith("pass:"))
    elif program == "htpasswd" and words and re.fullmatch("-[Bcmn]*b[Bcmn]*", words[0].text):
        yield from words[2:3] if "n" in words[0].text else words[3:4]
    elif program in _BEFORE_A_USER:
        yield from _second_after(_BEFORE_A_USER[program], words)
    elif program == "net" and words and words[0].text in ("user", "use") and not phrase.is_in_prose:
        yield from (word for word in words[2:] if is_unlike_a_word(word.text) and word.text[0] not in "/\\")


def _second_after(lead: str, words: list[Word]) -> list[Word]:
    return [word for first, word in zip(words, words[2:], strict=False) if first.text.lower() == lead]


def _after_user(lead: str, separator: str, words: list[Word]) -> Iterator[Word]:
    """Yield the password in an option's `user:password`, or a key that stands in the user's place."""
    for word in _after(lead, words):
        user, has_separator, password = word.text.partition(separator)
        if password:
            yield word.part(len(user) + 1)
        elif has_separator and len(user) >= 12 and is_unlike_a_word(user):
            yield word.part(0, -1)


def _after(lead: str, words: list[Word]) -> Iterator[Word]:
    """Yield the values of an option or a subcommand, for which `lead` is a pattern."""
    pattern = re.compile(rf"(?:{lead})(?:=|$|(?<=^-\w))")
    for number, word in enumerate(words):
        if found := pattern.match(word.text):
            values = (
                [word.part(found.end())] if found.end() < len(word.text) else words[number + 1 : number + 2]
            )
            yield from (value for value in values if not value.text.startswith("-"))
