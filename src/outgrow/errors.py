"""Failures that the user can act on."""

from collections.abc import Iterable


class OutgrowError(Exception):
    """A failure whose message says what happened and what to do."""


class InputError(OutgrowError, ValueError):
    """Bad input. The message names the file, the row and the remedy."""


def quote_first(items: Iterable[object], limit: int = 5) -> str:
    """The first few items, quoted for a message."""
    texts = [repr(str(item)[:300]) for item in items]
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more
