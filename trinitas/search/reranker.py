"""Reorder the best hits with a cross-encoder, which reads the query and a passage together."""

import numpy as np

from trinitas.records import Hit
from trinitas.search import model_files
from trinitas.search.models import OnDownload
from trinitas.search.onnx_model import OnnxModel

DEPTH = 20
SHARE = 0.55
"""Of the final score. The rest stays with the first ranking, which knows the context and the dates."""


class Reranker:
    def __init__(self, name: str, on_download: OnDownload) -> None:
        self._model = OnnxModel(model_files.locate(name, on_download))

    def reorder(self, query: str, hits: list[Hit]) -> list[Hit]:
        best, rest = hits[:DEPTH], hits[DEPTH:]
        if len(best) < 2:
            return hits
        logits = np.array([self._model.run((query, _passage(hit))).flat[-1] for hit in best])
        # Spread over the range that these hits had, so that they stay above the rest.
        judged = np.interp(logits, (logits.min(), logits.max()), (best[-1].score, best[0].score))
        for hit, score in zip(best, judged.tolist(), strict=True):
            hit.score = round((1 - SHARE) * hit.score + SHARE * score, 3)
            hit.why += "; reranked"
        return sorted(best, key=lambda hit: -hit.score) + rest


def _passage(hit: Hit) -> str:
    return ": ".join(filter(None, (hit.speaker or hit.title, hit.content[slice(*hit.passage)])))
