"""Tell from a command's words what it does with a secret.

`gh secret set`, `vault login` and `config set db.password` say so, whatever the program is. Their secret is
then the value of an option such as `--value`, an argument, or their input.
"""

import functools
import re
from collections.abc import Iterator

from trinitas.redaction.command_lines import Word
from trinitas.redaction.masks import MASK_START
from trinitas.redaction.options import Phrase
from trinitas.redaction.values import is_location, is_unlike_a_word, kind_hinted_by

_SETS = frozenset(
    """set setx setenv put add create store save insert write update change reset patch modify config
    configure new""".split()
)
_TAKES_NAME_AND_VALUE = frozenset("set setx setenv put write modify config configure".split())
_LOGS_IN = frozenset("login logon signin auth authenticate unlock unseal".split())
_STORES = frozenset("secret secrets secretsmanager keyvault vault keyring keychain credential keys".split())
"""They hold secrets under names."""
_STORE_PROGRAM = r"\w*pass|cred\w+|\w+stash"
_KINDS_OF_ENTRY = frozenset("generic tls docker-registry kv versions version".split())
_SETS_ONE_SECRET = r"""(?ix)(?:set|add|change|reset|update|store|save)[_-]?(?:[a-z]+[_-])?
        (?:password|passwd|passphrase|(?:auth)?token|api[_-]?key)
    | [a-z]+_(?:passwd|passphrase) | encrypt[_-]string | obscure | ConvertTo-SecureString"""
_ONE_SECRET = ("password", "passphrase", "token", "apikey", "api-key", "cookie")
_HARMLESS_FIELDS = ("user=", "username=", "policies=", "role=", "ttl=")
_READS_A_PASSWORD = r"\w*passwd|kinit|cryptsetup|encrypt"
_SAYS_SECRET = frozenset("--secret --sensitive --masked --secure --encrypt securestring".split())
_VALUE_OPTION = r"(?i)--?(?:\w+-)?value|-v|--(?:from-)?literal|--secret-(?:string|binary)"
_BODY_OPTION = r"(?i)--(?:body|data|payload|plaintext|text|string)|-b|-d|-w|-secret(?:value)?|-string"
_SOURCE_OPTION = r"(?i)--?(?:[\w-]*file|stdin|from-[\w-]+)"
_INPUT_OPTION = r"(?i)--?[\w-]*(?:pass|token|secret|key)[\w-]*-(?:stdin|fd|file)|--with-token|^stdin$"
_USER_OPTION = r"-u|--user|--pass|--token"
_LOGIN_SETTING = r"(?:[\w-]*(?:token|oauth)|http-basic|bearer)\.[\w.-]+"
# These are about files and text, in which any word may come up.
_NEVER_TAKES_SECRETS = frozenset(
    "cat cd cp echo find grep head ls mkdir mv printf rg rm sed tail tee touch wc".split()
)
# After these, `login` or `auth` is the name of a test, a package or a service.
_TAKES_A_NAME = frozenset(
    """test jest vitest mocha rspec build lint check tsc mypy logs up restart deploy deployment service
    svc pod""".split()
)
_PROGRAM = r"[a-z][\w.-]*$"
_TOKEN = r"[^\s=]{8,}=*|\d{6}"


@functools.lru_cache(maxsize=4096)
def _terms(name: str) -> frozenset[str]:
    """Return the parts of a subcommand, such as `secrets:set` or `Set-AzKeyVaultSecret`."""
    if name == "CONFIG":  # as Redis is told
        return frozenset(["config"])
    if script := re.fullmatch(r"(?:.*/)?(?!test_|\w+_test\.)([a-z]+)[_-]([a-z]+)\.(?:sh|py|ps1)", name):
        return frozenset(script.groups())
    if not re.fullmatch(r"[A-Za-z]+(?:[_:-][A-Za-z]+){0,3}", name):
        return frozenset()
    if re.fullmatch(r"[A-Z][a-z]+-[A-Z]\w+", name):
        return frozenset(term.lower() for term in re.findall("[A-Z][a-z]+", name))
    return frozenset(re.split("[:-]", name))


def _is_plain(word: str) -> bool:
    return word.isalpha() and word.islower()


class Purpose:
    """What a command's words say that it does with a secret."""

    def __init__(self, phrase: Phrase) -> None:
        self._phrase = phrase
        names = [] if phrase.names[0] in _NEVER_TAKES_SECRETS else phrase.names
        is_list = phrase.words[0].is_quoted  # as a program passes its arguments
        # The terms of each word that may be a subcommand.
        self._terms = [
            frozenset()
            if (word.is_quoted and not is_list) or phrase.is_option_value(number)
            else _terms(name[:60])
            for number, (word, name) in enumerate(zip(phrase.words, names, strict=False))
        ]
        self._verb = self._first_with(_SETS, 0)
        self._login = self._login_command()
        self._setter = next((number for number in range(len(names)) if self._sets_one_secret(number)), None)
        self._store = self._end_of_store_command()

    @property
    def kind(self) -> str:
        says_password = any(
            "pass" in word.text.lower() for word in self._phrase.words if MASK_START not in word.text
        )
        return "password" if says_password or "sudo" in self._phrase.names else "secret"

    def arguments(self) -> Iterator[Word]:
        """Yield the arguments that are secret."""
        if self._setter is not None:
            given = [word for word in self._given_values(any_body=True) if not is_location(word.text)]
            yield from given or self._only_secret(self._setter)
        elif self._store is not None:
            yield from self._given_values(any_body=True) or self._stored_values(self._store)
        elif self._verb is not None:
            yield from self._named_values(self._verb)
        if self._login is not None:
            yield from self._login_values(self._login)

    def reads_a_secret(self) -> bool:
        """Return whether the command's input is a secret."""
        names = self._phrase.names
        if not self._terms:
            return False
        if any(place is not None for place in (self._setter, self._store, self._login)):
            return True
        if self._verb is not None and self._secret_name_after(self._verb) is not None:
            return True
        asks_sudo = re.search(r"\bsudo (?:\S+ ){0,3}?-[a-zA-Z]?S\b", " ".join(names))
        return bool(asks_sudo) or any(
            re.fullmatch(_READS_A_PASSWORD, n) or re.match(_INPUT_OPTION, n) for n in names
        )

    def _first_with(self, terms: frozenset[str], start: int) -> int | None:
        return next((n for n in range(start, len(self._terms)) if not terms.isdisjoint(self._terms[n])), None)

    def _login_command(self) -> int | None:
        """Return the number of a subcommand such as `login`."""
        names, login = self._phrase.names, self._first_with(_LOGS_IN, 1)
        if login is None or "git" in names:
            return None
        before = [name for name in names[:login] if not name.startswith("-")]
        runs_tests = "pytest" in before or "nextest" in before or "test" in self._terms[login]
        return login if _TAKES_A_NAME.isdisjoint(before[-1:]) and not runs_tests else None

    def _sets_one_secret(self, number: int) -> bool:
        """Return whether a word ends a subcommand such as `set-password` or `token set`."""
        names = self._phrase.names
        if names[number] == "passwd":
            return len(self._phrase.arguments_after(number)) > 1
        follows_noun = number > 1 and names[number] == "set" and names[number - 1] in _ONE_SECRET
        return follows_noun or bool(re.fullmatch(_SETS_ONE_SECRET, names[number]))

    def _end_of_store_command(self) -> int | None:
        """Return the number of the last word of `secret set`, `create secret` or the like."""
        verb, names = self._verb, self._phrase.names
        if verb is None or "git" in names:
            return None
        for noun in range(min(verb + 1, len(names) - 1), max(verb - 3, -1), -1):
            is_store = not _STORES.isdisjoint(self._terms[noun])
            if noun <= verb and (is_store or (noun < verb and re.fullmatch(_STORE_PROGRAM, names[noun]))):
                return verb
            if is_store and verb > 0 and names[verb] not in ("config", "configure"):
                return noun
        return None

    def _given_values(self, *, any_body: bool) -> list[Word]:
        """Return the values of options such as `--value`."""
        found = []
        for name, value in self._phrase.options:
            if re.match(r'\{\s*"(?:stringD|d)ata"', value.text):
                found += [value.part(*one.span(1)) for one in re.finditer(r':\s*"([^"]+)"', value.text)]
            elif name.endswith("literal") and "=" in value.text.rstrip("="):
                found.append(value.part(value.text.index("=") + 1))
            elif re.fullmatch(_VALUE_OPTION, name) or (any_body and re.fullmatch(_BODY_OPTION, name)):
                found.append(value)
        return found

    def _only_secret(self, setter: int) -> list[Word]:
        """Return the secret of a command such as `set-password`, which is its last argument."""
        phrase = self._phrase
        is_cmdlet = phrase.names[setter].lower() == "convertto-securestring"
        arguments = phrase.arguments_after(setter)
        has_option = any(name.startswith("-") and "pass" in name for name in phrase.names)
        if not arguments or phrase.has_input or has_option:
            return []
        value = arguments[0] if is_cmdlet else arguments[-1]
        is_sure = is_cmdlet or (
            not phrase.is_in_prose and (len(arguments) > 1 or "-" in phrase.names[setter])
        )
        return [value] if self._could_be_value(value, may_be_plain=is_sure) else []

    def _stored_values(self, last: int) -> list[Word]:
        """Return the values in `NAME=VALUE ...` or in `NAME VALUE`."""
        phrase = self._phrase
        arguments = [word for word in phrase.arguments_after(last) if word.text not in _KINDS_OF_ENTRY]
        pairs = [(word, re.match(r"[\w.:/-]+=(?!=|$)", word.text)) for word in arguments]
        if any(pair for _, pair in pairs):
            return [word.part(pair.end()) for word, pair in pairs if pair and pair[0] not in _HARMLESS_FIELDS]
        if (
            phrase.has_input
            or len(arguments) < 2
            or any(map(re.compile(_SOURCE_OPTION).fullmatch, phrase.names))
        ):
            return []
        name, *values = arguments
        is_command = bool(phrase.options) or phrase.names[last] == "set" or not _is_plain(name.text)
        is_sure = is_command and not phrase.is_in_prose
        return [word for word in values[:2] if self._could_be_value(word, may_be_plain=is_sure)][-1:]

    def _named_values(self, verb: int) -> list[Word]:
        """Return the value of a setting whose name, or a flag, says that it is secret."""
        phrase = self._phrase
        name = self._secret_name_after(verb)
        is_flagged = any(word.text.lower().removeprefix("--type=") in _SAYS_SECRET for word in phrase.words)
        if name is None and not is_flagged:
            return self._login_in_settings(verb)
        if given := self._given_values(any_body=name == verb + 1 and phrase.names[verb] == "set"):
            return given
        if phrase.has_input or self._terms[verb].isdisjoint(_TAKES_NAME_AND_VALUE):
            return []
        if name is None:
            values = phrase.arguments_after(verb, flags=_SAYS_SECRET)
            values = [word for word in values if word.text != "set"][1:2]
        else:
            values = phrase.words[name + 1 : name + 2]
        is_plain_name = name is not None and _is_plain(phrase.names[name])
        is_sure = not phrase.is_in_prose and (
            not is_plain_name or phrase.names[verb].lower().startswith("config")
        )
        return [word for word in values if self._could_be_value(word, may_be_plain=is_sure)]

    def _secret_name_after(self, verb: int) -> int | None:
        for number, word in enumerate(self._phrase.words[verb + 1 : verb + 12], verb + 1):
            is_name = re.fullmatch(r"[\w./:@][\w./:@-]*", word.text) and "signingkey" not in word.text.lower()
            if is_name and kind_hinted_by(word.text) and _SETS.isdisjoint(self._terms[number]):
                return number
        return None

    def _login_in_settings(self, verb: int) -> list[Word]:
        """Return the secret in `config http-basic.HOST USER SECRET` or `alias set NAME URL USER SECRET`."""
        arguments = self._phrase.arguments_after(verb)
        has_setting = len(arguments) in (2, 3) and re.fullmatch(_LOGIN_SETTING, arguments[0].text)
        has_address = len(arguments) == 4 and "://" in arguments[1].text
        is_login = has_setting or has_address
        return [
            word for word in arguments[-1:] if is_login and self._could_be_value(word, may_be_plain=False)
        ]

    def _login_values(self, login: int) -> list[Word]:
        """Return what a command logs in with."""
        phrase = self._phrase
        given = phrase.options_after(login)
        if "-p" in given:
            return [] if given["-p"].text in ("https", "ssh") or given["-p"].text.isdigit() else [given["-p"]]
        candidates = [given[name] for name in ("-t", "-k", "--otp") if name in given]
        arguments = [word for word in phrase.arguments_after(login) if word.text not in (*_LOGS_IN, "token")]
        is_sentence = phrase.is_in_prose or phrase.names[0].istitle()
        names_a_place = phrase.has_input or any(re.match(_USER_OPTION, name) for name, _ in phrase.options)
        if (
            (len(arguments) == 1 or is_sentence)
            and not names_a_place
            and re.match(_PROGRAM, phrase.names[login - 1])
        ):
            candidates += arguments[:1]
        may_be_plain = phrase.names[login - 1] in _STORES and not is_sentence
        return [
            word
            for word in candidates
            if re.fullmatch(_TOKEN, word.text) and (may_be_plain or re.search(r"[\d!#%^*+]", word.text))
            if self._could_be_value(word, may_be_plain=may_be_plain)
        ]

    def _could_be_value(self, word: Word, *, may_be_plain: bool) -> bool:
        if word.text.startswith("-") or is_location(word.text):
            return False
        return may_be_plain or word.is_quoted or is_unlike_a_word(word.text)
