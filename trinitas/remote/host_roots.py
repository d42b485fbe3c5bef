"""Tell a team's server which project a host's roots are in, since it cannot look at this machine's disk."""

from typing import Any

from trinitas.git import roots
from trinitas.git.project import Project
from trinitas.remote.remote import Remote


class HostRoots:
    """Rewrites a host's answers to `roots/list`, so that they name a project and show no local path."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self.project: Project | None = None
        """The project that the host's roots were last in."""
        self._kept_root: dict[str, Any] | None = None
        """What the server was told, if it keeps that for the session."""

    def rewrite(self, message: dict[str, Any]) -> bool:
        """Replace any roots in a host's message, and return whether it had some."""
        params = message.get("params")
        in_retry = params.get("inputResponses") if isinstance(params, dict) else None
        answers = list(in_retry.values()) if isinstance(in_retry, dict) else [message.get("result")]
        with_roots = [one for one in answers if isinstance(one, dict) and isinstance(one.get("roots"), list)]
        for answer in with_roots:
            uris = [str(root.get("uri")) for root in answer["roots"] if isinstance(root, dict)]
            self.project = roots.project_in(uris)
            root = self._as_root(self.project) if self.project else None
            answer["roots"] = [root] if root else []
            self._kept_root = root if "result" in message else None
        return bool(with_roots)

    def take_change(self) -> bool:
        """Return True, once, if the branch or commit has changed since the server was told."""
        if not (self.project and self._kept_root) or self._kept_root == self._as_root(self.project):
            return False
        self._kept_root = None
        return True

    def _as_root(self, project: Project) -> dict[str, Any]:
        names = {name.lower(): value for name, value in self._remote.project_headers(project).items()}
        return {"uri": "file:///", "_meta": names}
