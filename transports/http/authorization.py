"""Tell clients where to log in: the metadata and the challenges of an OAuth protected resource (RFC 9728)."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from protocol.errors import Json

METADATA_PATH = "/.well-known/oauth-protected-resource"
_NOT_QUOTABLE = re.compile(r'[^ -~]|["\\]')


@dataclass(frozen=True)
class ProtectedResource:
    url: str
    """The address that clients use, with its path. It never comes from `Host`, which a caller chooses."""
    issuer: str
    scopes: Sequence[str]
    is_from_issuer: Callable[[object], bool]
    """Whether a grant stands for one of the issuer's tokens, and not for one of the server's own."""
    more_metadata: Mapping[str, str] = field(default_factory=dict)

    @property
    def metadata_paths(self) -> tuple[str, str]:
        """Where clients look for the metadata: with the resource's path, and without it."""
        return METADATA_PATH + urlsplit(self.url).path, METADATA_PATH

    def metadata(self) -> Json:
        """The document that names the issuer and the scopes."""
        return {
            "resource": self.url,
            "authorization_servers": [self.issuer],
            "scopes_supported": list(self.scopes),
            "bearer_methods_supported": ["header"],
            **self.more_metadata,
        }

    def challenge(self, error: str = "", description: str = "") -> dict[str, str]:
        """The header of a 401 or a 403. It names every scope, since some clients cannot add one later."""
        parts = urlsplit(self.url)
        fields = {
            "error": error,
            "error_description": description,
            "resource_metadata": f"{parts.scheme}://{parts.netloc}{self.metadata_paths[0]}",
            "scope": " ".join(self.scopes),
        }
        quoted = [f'{name}="{_NOT_QUOTABLE.sub("?", value)}"' for name, value in fields.items() if value]
        return {"www-authenticate": "Bearer " + ", ".join(quoted)}
