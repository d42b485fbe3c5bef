"""Get embeddings from an OpenAI-compatible service."""

from collections.abc import Callable, Sequence
from http import HTTPStatus

import httpx
import numpy as np

from trinitas.arrays import Floats
from trinitas.errors import ModelError
from trinitas.settings import Settings

TIMEOUT_SECONDS = 20.0
LARGEST_BATCH = 32
READ_CHARACTERS = 4000
SHOWN_CHARACTERS = 200

_MAY_MEAN_TOO_MANY = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)


class Endpoint:
    """A service, and how many texts it has been found to take in one request."""

    def __init__(self, settings: Settings, mask: Callable[[str], str]) -> None:
        """`mask` hides the secrets in a text. All that is sent goes through it."""
        url = httpx.URL(settings.embeddings)
        self._url = url.copy_with(path=url.path.rstrip("/").removesuffix("/embeddings") + "/embeddings")
        self._key = settings.embeddings_api_key
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        self._client = httpx.Client(headers=headers, timeout=TIMEOUT_SECONDS)
        self._model = {"model": settings.embeddings_model} if settings.embeddings_model else {}
        self._mask = mask
        self._batch_size = LARGEST_BATCH

    def encode(self, texts: Sequence[str]) -> Floats:
        """Return a vector for each text. If the service refuses a batch, try one of half the size."""
        parts = []
        done, size = 0, self._batch_size
        while done < len(texts):
            batch = list(map(self._mask, texts[done : done + size]))
            response = self._post(batch)
            if response.status_code in _MAY_MEAN_TOO_MANY and len(batch) > 1:
                size = len(batch) // 2
                continue
            parts.append(self._vectors_in(response, len(batch)))
            done += len(batch)
        self._batch_size = size  # only now is it known that the size was the trouble
        return np.concatenate(parts)

    def _post(self, texts: Sequence[str]) -> httpx.Response:
        try:
            return self._client.post(self._url, json={**self._model, "input": list(texts)})
        except httpx.HTTPError as error:
            raise ModelError(f"{self._url.host} gave no embeddings: {type(error).__name__}") from None

    def _vectors_in(self, response: httpx.Response, count: int) -> Floats:
        """Return the vectors in an answer, or raise `ModelError` with the service's own reason."""
        host = self._url.host
        if not response.is_success:
            raise ModelError(f"{host} answered {response.status_code}{self._reason(response)}")
        try:
            rows = sorted(response.json()["data"], key=lambda row: row.get("index", 0))
            vectors = np.array([row["embedding"] for row in rows], np.float32)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ModelError(f"{host} gave no embeddings{self._reason(response)}") from None
        if vectors.ndim != 2 or len(vectors) != count or not np.isfinite(vectors).all():
            raise ModelError(f"{host} did not give one vector for each text")
        return vectors

    def _reason(self, response: httpx.Response) -> str:
        """Return the start of an answer's body, without secrets, to end a message with."""
        body = response.text.replace(self._key, "[key]") if self._key else response.text
        printable = "".join(letter if letter.isprintable() else " " for letter in body[:READ_CHARACTERS])
        shown = " ".join(self._mask(printable).split())[:SHOWN_CHARACTERS]
        return f": {shown}" if shown else ""
