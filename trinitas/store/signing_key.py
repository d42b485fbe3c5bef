"""The secret with which all processes of one store sign what clients carry between requests."""

import os

from trinitas.store import meta
from trinitas.store.database import Transaction

# `meta` holds numbers of up to 63 bits, so the key is kept in parts.
_PARTS = [f"signing key {number}" for number in range(4)]
_PART_BYTES = 7


def find(tx: Transaction) -> bytes | None:
    """Return the key, or None if none was made yet."""
    numbers = [meta.get(tx, name) for name in _PARTS]
    return b"".join(number.to_bytes(_PART_BYTES) for number in numbers) if any(numbers) else None


def create(tx: Transaction) -> bytes:
    """Store a new random key, and return it."""
    parts = {name: os.urandom(_PART_BYTES) for name in _PARTS}
    for name, part in parts.items():
        meta.put(tx, name, int.from_bytes(part))
    return b"".join(parts.values())
