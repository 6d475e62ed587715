"""The blocks that were last decompressed, since an image in a row group or a stream cannot be read on its own."""

import threading
from collections.abc import Callable
from typing import Any

from outgrow.data.images.archives.member import Archive

MAX_BLOCK_BYTES = 1_000_000_000
KEPT_BYTES = 500_000_000

_lock = threading.Lock()
_kept: dict[tuple[Archive, int], tuple[Any, int]] = {}  # each with its size, the least recently used first
_this_thread = threading.local()


def cached_block[T](archive: Archive, number: int, load: Callable[[], tuple[T, int]]) -> T:
    """`load` returns the block and its size in bytes. Only one `load` runs at a time.

    Each thread holds on to its last block, so threads at different places cannot keep evicting each other's.
    """
    key = archive, number
    if getattr(_this_thread, "key", None) != key:
        _this_thread.key = _this_thread.block = None
        with _lock:
            _kept[key] = _kept.pop(key) if key in _kept else load()
            while len(_kept) > 1 and sum(size for _, size in _kept.values()) > KEPT_BYTES:
                del _kept[next(iter(_kept))]
            _this_thread.key, _this_thread.block = key, _kept[key][0]
    return _this_thread.block
