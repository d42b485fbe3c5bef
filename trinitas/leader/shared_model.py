"""Let the servers that follow use the leader's embedding model, so that it is in RAM only once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from trinitas.arrays import Floats
from trinitas.embedding.calibration import Scale
from trinitas.embedding.embedders import Embedder
from trinitas.embedding.models import Loader
from trinitas.errors import ModelError
from trinitas.leader.election import CHECK_SECONDS, Election
from trinitas.scheduler import Pauses


def borrow(election: Election, loader: Loader[Embedder]) -> Embedder | None:
    """Return a stand-in for the leader's model, or None if this server leads or the leader has no model."""
    facts: Any = election.ask("model", None)
    return LeadersEmbedder(election, loader, **facts) if facts else None


def keep_one_copy(subject: tuple[Election, Loader[Embedder]]) -> Pauses:
    """The background job that sees to it that the leader has the model, and no other server."""
    election, loader = subject
    loader.start()
    while True:
        loader.wait_while_loading()
        if election.is_leading():
            loader.wait_for_own()
        elif not loader.is_borrowed:
            if stand_in := borrow(election, loader):
                loader.replace_with(stand_in)
            elif loader.model:  # the leader could not load it, and this server could
                election.take_over()
        yield CHECK_SECONDS


def answer(loader: Loader[Embedder], request: Any, send: Callable[[object], None]) -> None:
    """Describe this server's own model, or embed some texts with it."""
    model = loader.wait_for_own()
    if model is None:
        return
    if request is None:
        facts = {
            "fingerprint": model.fingerprint,
            "dimensions": model.dimensions,
            "scale": tuple(model.scale),
        }
        send(facts | {"english_only": model.english_only})
    elif request["fingerprint"] == model.fingerprint:
        send(_embed(model, request["texts"], request["is_query"]).astype(np.float32).tobytes())


class LeadersEmbedder(Embedder):
    """Has the leader embed each text. When no leader does, this server loads the model after all."""

    def __init__(
        self,
        election: Election,
        loader: Loader[Embedder],
        fingerprint: str,
        dimensions: int,
        scale: tuple[float, float, float],
        english_only: bool,
    ) -> None:
        self._election, self._loader = election, loader
        self.fingerprint, self.dimensions, self.english_only = fingerprint, dimensions, english_only
        self.scale = Scale(*scale)

    def query(self, text: str) -> Floats:
        return self._vectors([text], is_query=True).reshape(self.dimensions)

    def documents(self, texts: Sequence[str]) -> Floats:
        return self._vectors(list(texts), is_query=False)

    def _vectors(self, texts: list[str], *, is_query: bool) -> Floats:
        request = {"fingerprint": self.fingerprint, "texts": texts, "is_query": is_query}
        vectors = self._election.ask("model", request)
        if isinstance(vectors, bytes):
            return np.frombuffer(vectors, np.float32).reshape(-1, self.dimensions)
        model = self._loader.wait_for_own()
        if model is None:
            raise ModelError(f"the embedding model is {self._loader.state}.")
        if model.fingerprint != self.fingerprint:
            raise ModelError("the embedding model's files have just changed.")
        return _embed(model, texts, is_query)


def _embed(model: Embedder, texts: list[str], is_query: bool) -> Floats:
    return np.stack([model.query(text) for text in texts]) if is_query else model.documents(texts)
