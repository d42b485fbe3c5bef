"""Rebuild the indexes, which never hold anything that the memories do not."""

from collections.abc import Callable
from typing import Literal

from trinitas.errors import ModelError
from trinitas.memory.core import Core
from trinitas.search import indexing
from trinitas.store import vectors

Progress = Callable[[Literal["keywords", "vectors"], int], object]
"""Told the stage, and how many memories it has left."""


class Upkeep(Core):
    def reindex(self, *, all_vectors: bool = False, progress: Progress = lambda stage, left: None) -> None:
        """Rebuild the keyword index, embed what has no vector yet, and drop other models' vectors.

        `all_vectors` embeds everything anew. Searches go on meanwhile, and after an interruption a plain
        call carries on from where it stopped.
        """
        self.scope.check_writable()
        indexing.rebuild(self.engine.database, lambda left: progress("keywords", left))
        if (backlog := self.engine.backlog) is None:
            return
        if (embedder := backlog.loader.wait()) is None:
            raise ModelError(
                f"The embedding model is {backlog.loader.state}. Keyword search works without it."
            )
        keep = None if all_vectors else backlog.model_number(embedder)
        while True:  # in short writes, so that other processes are not locked out
            with self.engine.database.write(durable=False) as tx:
                if vectors.drop_some_of_other_models(tx, keep):
                    break
            self.engine.database.give_way()
        backlog.finish(embedder, lambda: progress("vectors", self.pending_embeddings()))
