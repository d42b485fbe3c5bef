"""Find what the user rewound in a transcript whose entries each name their parent, as Claude Code's do."""

from trinitas.results.budget import Json

_ROOT = ""


class EntryTree:
    """The entries that one reader has seen. Of two branches with prompts, the earlier was rewound."""

    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._prompts: set[str] = set()
        self._last: str | None = None
        self._has_branched = False
        """Whether an entry since the last prompt has gone on from another than the one before it."""
        self._went_back = False

    def add(self, entry: Json) -> None:
        id, parent = entry.get("uuid"), entry.get("parentUuid")
        if not isinstance(id, str) or entry.get("isSidechain"):
            return
        parent = parent if isinstance(parent, str) else None
        self._parents.setdefault(id, _ROOT if parent is None else parent)
        if self._last and parent != self._last and parent not in self._parents:
            self._has_branched |= bool(parent) or entry.get("type") == "user"
        self._last = id

    def add_prompt(self, entry: Json) -> None:
        """Note that the entry which was just added is a prompt."""
        if isinstance(entry.get("uuid"), str):
            self._prompts.add(entry["uuid"])
        self._went_back |= self._has_branched
        self._has_branched = False

    def take(self) -> tuple[set[str], bool]:
        """Return the ids of the rewound entries, and whether a prompt went back to before these entries."""
        found, went_back = self._rewound(), self._went_back
        self._parents, self._prompts, self._went_back = {}, set(), False
        return found, went_back

    def checkpoint(self) -> Json:
        return {"last_entry": self._last, "has_branched": self._has_branched}

    def resume(self, checkpoint: Json) -> None:
        self._last, self._has_branched = checkpoint.get("last_entry"), bool(checkpoint.get("has_branched"))

    def _rewound(self) -> set[str]:
        children: dict[str, list[str]] = {}
        for id, parent in self._parents.items():
            children.setdefault(parent, []).append(id)
        leading_to_prompts = self._with_ancestors(self._prompts)
        waiting = []
        for parent, ids in children.items():
            earlier = [id for id in ids if id in leading_to_prompts][:-1]
            if parent == _ROOT:  # a compaction starts a root too, and some programs name no parents at all
                earlier = [id for id in [id for id in ids if id in self._prompts][:-1] if id in children]
            waiting += earlier
        found: set[str] = set()
        while waiting:
            id = waiting.pop()
            if id not in found:
                found.add(id)
                waiting += children.get(id, ())
        return found

    def _with_ancestors(self, ids: set[str]) -> set[str]:
        found: set[str] = set()
        for id in ids:
            while id in self._parents and id not in found:
                found.add(id)
                id = self._parents[id]
        return found
