"""Keep glibc from holding on to RAM. Elsewhere these functions do nothing."""

import sys

_M_ARENA_MAX = -8
ARENAS = 2


def share_arenas() -> None:
    """Make new threads share a few heaps. Each would get its own, and keep that heap's peak for good."""
    _call("mallopt", _M_ARENA_MAX, ARENAS)


def return_freed() -> None:
    """Give the system the RAM that has been freed, as after loading or dropping a model."""
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux":
        import ctypes  # the handshake does not wait for this

        if function := getattr(ctypes.CDLL(None), name, None):
            function(*arguments)
