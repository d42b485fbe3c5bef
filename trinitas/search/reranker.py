"""Reorder the best hits with a cross-encoder, which reads the query and a passage together."""

import numpy as np

from trinitas.records import Hit
from trinitas.search import model_files
from trinitas.search.models import OnDownload
from trinitas.search.onnx_model import OnnxModel

DEPTH = 20
SHARE = 0.35
"""Of the final order. The rest stays with the first ranking, which knows the context and the dates."""


class Reranker:
    def __init__(self, name: str, on_download: OnDownload) -> None:
        self._model = OnnxModel(model_files.locate(name, on_download))

    def reorder(self, query: str, hits: list[Hit]) -> list[Hit]:
        best, rest = hits[:DEPTH], hits[DEPTH:]
        if len(best) < 2:
            return hits
        logits = np.array([self._model.run((query, _passage(hit))).flat[-1] for hit in best])
        judged = (logits - logits.min()) / max(np.ptp(logits), 1e-9)
        blend = SHARE * judged + (1 - SHARE) * 2 / (np.arange(len(best)) + 2)
        # The hits trade their scores, so that they all stay above the rest.
        scores, best = (
            [hit.score for hit in best],
            [best[place] for place in np.argsort(-blend, kind="stable")],
        )
        for hit, score in zip(best, scores, strict=True):
            hit.score = score
            hit.why += "; reranked"
        return best + rest


def _passage(hit: Hit) -> str:
    return ": ".join(filter(None, (hit.speaker or hit.title, hit.content[slice(*hit.passage)])))
