"""`trinitas hook`. It avoids click, which is slow to import and exits with 2 on a wrong flag."""

import _thread
import os
import sys
import time

TYPE_CHECKING = False  # `typing` and `threading` are slow to import, and this runs at every tool call
if TYPE_CHECKING:
    from typing import NoReturn

INPUT_TIMEOUT_SECONDS = 2.0
TOTAL_TIMEOUT_SECONDS = 8.0
"""Hosts are told to wait for 10. The next hook reads whatever this one had no time for."""
MAX_EVENT_BYTES = 32 * 2**20


def run(arguments: list[str]) -> "NoReturn":
    """Answer the event on standard input, and exit with 0 whatever happens."""
    # msgspec works without this module, whose import would take a tenth of a hook's time.
    sys.modules["typing_extensions"] = None  # type: ignore[assignment]
    options = _parse_options(arguments)
    for flag, variable in (("--home", "TRINITAS_HOME"), ("--config", "TRINITAS_CONFIG")):
        if flag in options:
            os.environ[variable] = options[flag]
    is_reading = _thread.allocate_lock()
    is_reading.acquire()
    _thread.start_new_thread(_exit_on_timeout, (is_reading,))
    try:
        data = sys.stdin.buffer.read(MAX_EVENT_BYTES)
        is_reading.release()
        sys.stdout.buffer.write(_answer(data, options).encode())
        sys.stdout.flush()
    except BaseException as error:
        _report(error)
    finally:
        os._exit(0)  # a host takes 2 as an order to block, and shows any other code to the user


def _parse_options(arguments: list[str]) -> dict[str, str]:
    """Return each flag's value, given as `--flag value` or `--flag=value`."""
    words = []
    for argument in arguments:
        words += argument.split("=", 1) if argument.startswith("--") else [argument]
    return dict(zip(words[::2], words[1::2], strict=False))


def _answer(data: bytes, options: dict[str, str]) -> str:
    import json

    from trinitas.hooks import fast_path

    payload = json.loads(data)
    if fast_path.has_nothing_to_say(payload, options):
        return ""
    if host_id := os.environ.get("TRINITAS_PLUGIN"):  # set by plugin/launch
        from trinitas.hooks import plugin

        if plugin.has_installed_hooks(host_id):
            return ""
    from trinitas.hooks.handler import Hook

    return Hook(payload, options).answer()


def _exit_on_timeout(is_reading: _thread.LockType) -> None:
    if is_reading.acquire(timeout=INPUT_TIMEOUT_SECONDS):
        time.sleep(TOTAL_TIMEOUT_SECONDS - INPUT_TIMEOUT_SECONDS)
    os._exit(0)


def _report(error: BaseException) -> None:
    """Print an error, and save it for `trinitas doctor`."""
    from trinitas.errors import TrinitasError
    from trinitas.files.private_files import open_private
    from trinitas.hooks.places import last_error_file
    from trinitas.settings import Settings

    # Only our own messages are sure to hold none of the user's text.
    cause = str(error) if isinstance(error, TrinitasError) else type(error).__name__
    print(f"trinitas hook: {cause}", file=sys.stderr, flush=True)
    with open(last_error_file(Settings.load()), "w", encoding="utf-8", opener=open_private) as file:
        file.write(cause)
