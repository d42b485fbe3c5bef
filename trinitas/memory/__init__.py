"""Storing, finding and forgetting memories.

`Memory` in `api.py` lists the public methods. Each hands a `ScopedStore` to a plain function in another
module of this package, and all that those functions store goes through `writing.py`.
"""

from trinitas.memory.api import Memory

__all__ = ["Memory"]
