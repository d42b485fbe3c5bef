"""Reorder the best hits with a cross-encoder, which reads the query and a passage together."""

import numpy as np

from trinitas.embedding import model_files
from trinitas.embedding.models import OnDownload
from trinitas.embedding.onnx_model import OnnxModel
from trinitas.records import Hit

DEPTH = 20
SHARE = 0.35
"""Of the final order. The rest stays with the first ranking, which knows the context and the dates."""


class Reranker:
    """A loaded cross-encoder."""

    def __init__(self, name: str, on_download: OnDownload) -> None:
        self._model = OnnxModel(model_files.locate(name, on_download))

    def reorder(self, query: str, hits: list[Hit]) -> list[Hit]:
        """Return the hits with the first `DEPTH` in a new order."""
        best, rest = hits[:DEPTH], hits[DEPTH:]
        if len(best) < 2:
            return hits
        logits = np.array([self._model.run((query, _passage(hit))).flat[-1] for hit in best])
        by_model = (logits - logits.min()) / max(np.ptp(logits), 1e-9)
        by_rank = 2 / (np.arange(len(best)) + 2)
        blend = SHARE * by_model + (1 - SHARE) * by_rank
        reordered = [best[place] for place in np.argsort(-blend, kind="stable")]
        # The hits trade their scores, so that they all stay above the rest.
        for hit, score in zip(reordered, [hit.score for hit in best], strict=True):
            hit.score = score
            hit.why += "; reranked"
        return reordered + rest


def _passage(hit: Hit) -> str:
    """Return a hit's passage, after its speaker or title."""
    return ": ".join(filter(None, (hit.speaker or hit.title, hit.content[slice(*hit.passage)])))
