"""Prompts that a model answers through files, so that a benchmark needs no key and holds no answers."""

import re
import sys
import time
from pathlib import Path

_ID = re.compile(r"\b[a-z0-9]{12}\b")


class AnswerFolder:
    """Writes each prompt as `NN.prompt.txt`, and waits until a model has written `NN.answer.txt`.

    A later run uses the answers that are there, as long as its prompts differ only in their ids.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._count = folder.absolute(), 0
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / "done").unlink(missing_ok=True)

    def ask(self, prompt: str) -> str:
        """Return the answer to the next prompt."""
        self._count += 1
        asked, answer = (self._folder / f"{self._count:02}.{kind}.txt" for kind in ("prompt", "answer"))
        if not answer.exists():
            asked.write_text(prompt, encoding="utf-8")
            print(f"Waiting for {answer}", file=sys.stderr, flush=True)
        while not (answer.exists() and answer.stat().st_size):
            time.sleep(0.5)
        time.sleep(0.1)  # its writer may not have finished
        then, now = _ids_by_line(asked.read_text(encoding="utf-8")), _ids_by_line(prompt)
        if then.keys() != now.keys():
            sys.exit(f"The prompt is no longer that of {asked}. Delete its answer, and the later ones.")
        new_ids = {old: new for line in then for old, new in zip(then[line], now[line], strict=False)}
        return _ID.sub(lambda id: new_ids.get(id[0], id[0]), answer.read_text(encoding="utf-8"))

    def close(self) -> None:
        """Write the file `done`, which tells the model that no more prompts will come."""
        (self._folder / "done").touch()


def _ids_by_line(prompt: str) -> dict[str, list[str]]:
    """Return the ids in a prompt, under the rest of their line."""
    found: dict[str, list[str]] = {}
    for line in prompt.splitlines():
        found.setdefault(_ID.sub("", line), []).extend(_ID.findall(line))
    return found
