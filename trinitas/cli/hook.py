"""`trinitas hook`. It runs without click, which would add to every prompt's wait and exits 2 on a wrong
flag."""

import os
import sys
import threading
from typing import NoReturn

INPUT_SECONDS = 2.0
TOTAL_SECONDS = 8.0
"""The installer gives hosts a timeout of 10. What a hook has not read by now, the next one will."""
LARGEST_EVENT_BYTES = 32 * 2**20


def run(arguments: list[str]) -> NoReturn:
    # msgspec does without it, and with what it imports in turn it takes a tenth of a hook's time.
    sys.modules["typing_extensions"] = None  # type: ignore[assignment]
    flags = [part for argument in arguments for part in argument.split("=", argument.startswith("--"))]
    options = dict(zip(flags[::2], flags[1::2], strict=False))
    os.environ.update(
        {
            f"TRINITAS_{name.upper()}": options[f"--{name}"]
            for name in ("home", "config")
            if f"--{name}" in options
        }
    )
    has_input = threading.Event()
    threading.Thread(target=_give_up, args=(has_input,), daemon=True).start()
    try:
        data = sys.stdin.buffer.read(LARGEST_EVENT_BYTES)
        has_input.set()
        sys.stdout.buffer.write(_answer(data, options).encode())
        sys.stdout.flush()
    except BaseException as error:
        _note(error)
    finally:
        os._exit(0)  # whatever happened: a host takes 2 as an order to block, and shows any other code


def _answer(data: bytes, options: dict[str, str]) -> str:
    import json

    import msgspec

    from trinitas.hosts.hooks.handler import Event, Hook

    given = json.loads(data)
    texts = {
        name: value.encode(errors="replace").decode()
        for name, value in given.items()
        if isinstance(value, str) and value
    }
    event = msgspec.convert(texts, Event)
    return Hook(event, options).answer()


def _give_up(has_input: threading.Event) -> None:
    if has_input.wait(INPUT_SECONDS):
        threading.Event().wait(TOTAL_SECONDS - INPUT_SECONDS)
    os._exit(0)


def _note(error: BaseException) -> None:
    """For `trinitas doctor`. Only our own messages are sure to hold none of the user's text."""
    from trinitas.errors import TrinitasError
    from trinitas.files.private_files import open_private
    from trinitas.hosts.hooks.spool import hooks_folder
    from trinitas.settings import Settings

    cause = str(error) if isinstance(error, TrinitasError) else type(error).__name__
    print(f"trinitas hook: {cause}", file=sys.stderr, flush=True)
    with open(
        hooks_folder(Settings.load()) / "last-error.txt", "w", encoding="utf-8", opener=open_private
    ) as file:
        file.write(cause)
