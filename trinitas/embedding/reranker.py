"""Judge the best hits with a cross-encoder, which reads the query and a passage together."""

from trinitas.embedding import model_files
from trinitas.embedding.models import OnDownload, building
from trinitas.embedding.onnx_model import OnnxModel
from trinitas.records import Hit


class Reranker:
    """A loaded cross-encoder."""

    def __init__(self, name: str, on_download: OnDownload) -> None:
        files = model_files.locate(name, on_download)
        with building:
            self._model = OnnxModel(files)

    def judge(self, query: str, hits: list[Hit]) -> list[float]:
        """Return how well each hit answers a query. Higher is better, on no fixed scale."""
        return [float(self._model.run((query, _passage(hit))).flat[-1]) for hit in hits]


def _passage(hit: Hit) -> str:
    """Return a hit's passage, after its speaker or title."""
    return ": ".join(filter(None, (hit.speaker or hit.title, hit.text)))
