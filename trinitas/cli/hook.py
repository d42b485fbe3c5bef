"""`trinitas hook`: forward a host's event to the leading server, or else answer it in this process.

The user waits for this at every prompt and tool call, so with a leader it imports next to nothing. It avoids
click for a second reason: click exits with 2 on a wrong flag, which a host takes as an order to block.
"""

# pathlib is slow to import.
# ruff: noqa: PTH109, PTH111, PTH116

import _thread
import os
import sys
import time

from trinitas.leader import client

INPUT_TIMEOUT_SECONDS = 2.0
TOTAL_TIMEOUT_SECONDS = 8.0
"""Hosts are told to wait for 10. The next hook reads whatever this one had no time for."""
GREETING_SECONDS = 0.25
ANSWER_SECONDS = 2.5
MAX_EVENT_BYTES = 32 * 2**20


def run(arguments: list[str]) -> None:
    """Answer the event on standard input, and exit with 0 whatever happens."""
    is_reading = _thread.allocate_lock()
    is_reading.acquire()
    _thread.start_new_thread(_exit_on_timeout, (is_reading,))
    try:
        options = _parse_options(arguments)
        home = _settle_folders(options)
        data = sys.stdin.buffer.read(MAX_EVENT_BYTES)
        is_reading.release()
        # The fields of `hooks.handler.Call`.
        call: dict[str, object] = {"input": data, "options": options, "variables": dict(os.environ)}
        call |= {"id": os.urandom(8).hex(), "time": time.time()}
        if not _forward(home, call):
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # starting more nearly doubles numpy's import
            from trinitas.code import checker
            from trinitas.hooks import handler

            handler.answer(call, _print)
            checker.hand_over()
    except BaseException as error:
        from trinitas.hooks import last_error

        last_error.report(last_error.cause_of(error))
    finally:
        os._exit(0)  # a host takes 2 as an order to block, and shows any other code to the user


def _parse_options(arguments: list[str]) -> dict[str, str]:
    """Return each flag's value, given as `--flag value` or `--flag=value`."""
    words = []
    for argument in arguments:
        words += argument.split("=", 1) if argument.startswith("--") else [argument]
    return dict(zip(words[::2], words[1::2], strict=False))


def _settle_folders(options: dict[str, str]) -> str:
    """Name our folders in this process's variables, so that a leader never uses its own. Return the home."""
    for flag, variable in (("--home", "TRINITAS_HOME"), ("--config", "TRINITAS_CONFIG")):
        if flag in options:
            os.environ[variable] = options[flag]
    if not os.environ.get("TRINITAS_HOME"):
        from trinitas import environment

        home, config = environment.our_paths()
        os.environ.update(TRINITAS_HOME=str(home), TRINITAS_CONFIG=str(config))
    return os.path.expanduser(os.environ["TRINITAS_HOME"])


def _forward(home: str, call: dict[str, object]) -> bool:
    """Have a leader handle the event, and print its answer. Return False if none did."""
    for offer in filter(None, map(client.read_offer, client.offer_files(home))):
        try:
            place = {"folder": os.getcwd(), "inode": os.stat(os.curdir).st_ino}
            request = {"call": call | place, "deadline": time.time() + ANSWER_SECONDS}
            answer = client.ask(offer, "hook", request, GREETING_SECONDS, ANSWER_SECONDS)
        except (client.NoAnswer, OSError):
            continue
        if isinstance(answer, str):
            _print(answer)
            return True
        if isinstance(answer, dict):
            from trinitas.hooks import last_error

            last_error.report(answer["error"])
            return True
    return False


def _print(output: str) -> None:
    sys.stdout.buffer.write(output.encode())
    sys.stdout.flush()


def _exit_on_timeout(is_reading: _thread.LockType) -> None:
    if is_reading.acquire(timeout=INPUT_TIMEOUT_SECONDS):
        time.sleep(TOTAL_TIMEOUT_SECONDS - INPUT_TIMEOUT_SECONDS)
    os._exit(0)
