"""A person who logged in at the team's identity provider, and what their token's claims allow."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from trinitas import authors
from trinitas.errors import InvalidInput
from trinitas.memory import validation
from trinitas.memory.namespace_patterns import MatchingNamespaces, own_namespace
from trinitas.memory.scope import EVERY
from trinitas.settings import Settings
from trinitas.store.grants import Grant

Claims = Mapping[str, Any]

LONGEST_NAME = 200


class TokenRefused(Exception):
    """An access token is not valid here. The message says why, and quotes nothing from the token."""


class NoScope(TokenRefused):
    """An access token is valid, and allows neither reading nor writing."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Person(Grant):
    """What a person's access token allows. Its `namespaces` are patterns.

    All of one person's grants are equal, so that their sessions and rate limit outlast a refresh.
    """

    subject: str
    own_ns: str
    """The namespace that only this person sees. It is made from the issuer and the subject."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Person) and other.own_ns == self.own_ns

    def __hash__(self) -> int:
        return hash(self.own_ns)


class ClaimRules:
    """Turns the claims of a verified token into a `Person`, as the settings say."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._groups = _parse_groups(settings.oauth_groups)
        self._namespaces_claim = settings.oauth_namespaces_claim or None
        if self._namespaces_claim is None and self._groups is not None:
            self._namespaces_claim = "groups"

    def person(self, claims: Claims) -> Person:
        """Return the person. Raises `TokenRefused` if the claims name nobody, or have neither scope."""
        settings = self._settings
        subject = _claim(claims, settings.oauth_subject_claim)
        if type(subject) not in (str, int) or subject == "":
            raise TokenRefused(f"The token has no {settings.oauth_subject_claim} claim.")
        scopes = {
            scope for name in ("scope", "scp") for text in _texts(claims.get(name)) for scope in text.split()
        }
        may_write = settings.oauth_write_scope in scopes
        if not may_write and settings.oauth_read_scope not in scopes:
            raise NoScope(
                f"The token needs the scope {settings.oauth_read_scope} or {settings.oauth_write_scope}."
            )
        return Person(
            authors.PERSON_PREFIX + self._name(claims, str(subject)),
            self._namespaces(claims),
            read_only=not may_write,
            subject=_printable(str(subject)),
            own_ns=own_namespace(str(subject), f"{settings.oauth_issuer} {subject}"),
        )

    def open_to_all(self, ns: str) -> bool:
        """Return whether everybody who can sign in may read a namespace."""
        return ns in MatchingNamespaces(self._namespaces({}), None, ())

    def groups_for(self, ns: str) -> list[str]:
        """Return the groups that open a namespace. With no groups set, that is the name itself as a claim."""
        claim = self._namespaces_claim
        candidates = [ns] if self._groups is None else sorted(self._groups)
        opened = {one: self._namespaces({claim: [one]}) for one in candidates if claim}
        return [one for one, patterns in opened.items() if ns in MatchingNamespaces(patterns, None, ())]

    def _name(self, claims: Claims, subject: str) -> str:
        """The first of the naming claims that the token has, or else the subject."""
        for claim in self._settings.oauth_name_claim.split(","):
            name = _claim(claims, claim.strip())
            if isinstance(name, str) and name.strip():
                return _printable(name.strip())
        return _printable(subject)

    def _namespaces(self, claims: Claims) -> tuple[str, ...]:
        """The patterns of the shared namespaces that the token opens."""
        if self._namespaces_claim is None:
            return (EVERY,)
        claimed = _claim(claims, self._namespaces_claim)
        is_left_out = _claim(claims, f"_claim_names.{self._namespaces_claim}") or claims.get("hasgroups")
        if claimed is None and is_left_out:  # Entra ID, for a person in over 200 groups
            raise TokenRefused(
                "The token leaves out your groups, since you are in too many. The operator must have it list "
                "only the groups that are assigned to the application, or use app roles."
            )
        values = _texts(claimed)
        if self._groups is not None:
            values = [pattern for group in values for pattern in self._groups.get(group, [])]
        elif isinstance(claimed, str):
            values = claimed.replace(",", " ").split()
        return tuple(dict.fromkeys(filter(_is_name, values)))


def _parse_groups(setting: str | None) -> dict[str, list[str]] | None:
    if setting is None:
        return None
    try:
        return msgspec.json.decode(setting, type=dict[str, list[str]])
    except msgspec.DecodeError as error:
        raise InvalidInput(
            f'TRINITAS_OAUTH_GROUPS must be JSON like {{"developers": ["shop-*", "global"]}}: {error}.'
        ) from None


def _claim(claims: Claims, name: str) -> object:
    """A claim by its whole name, which may be a URL, or else by a path such as `realm_access.roles`."""
    if name in claims:
        return claims[name]
    value: object = claims
    for part in name.split("."):
        value = value.get(part) if isinstance(value, Mapping) else None
    return value


def _texts(value: object) -> list[str]:
    """The strings in a claim that holds one, or a list of them."""
    values = value if isinstance(value, list) else [value]
    return [one for one in values if isinstance(one, str)]


def _is_name(text: str) -> bool:
    try:
        return validation.name(text, "ns") == text
    except InvalidInput:
        return False


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text[:LONGEST_NAME])
