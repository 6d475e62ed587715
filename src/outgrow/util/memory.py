"""Keeps results from one fit for the next."""

from collections.abc import Callable
from typing import Any


class Memory:
    """For fits that differ only in a person's labels. It must hold nothing that depends on those."""

    def __init__(self, keeps: bool = True) -> None:
        self.keeps = keeps
        self._results: dict[str, Any] = {}

    def recall[T](self, name: str, compute: Callable[..., T], *arguments: Any) -> T:
        """The result that has this name. It is computed if there is none yet."""
        if not self.keeps:
            return compute(*arguments)
        if name not in self._results:
            self._results[name] = compute(*arguments)
        result: T = self._results[name]
        return result


NO_MEMORY = Memory(keeps=False)
