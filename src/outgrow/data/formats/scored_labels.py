"""A Finding from labels and scores, in the two forms that tools give them."""

from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from outgrow.data.formats.findings import Finding


def ranked(row: int, image: str, pairs: Iterable[tuple[Any, Any]], box: float | None = None) -> Finding:
    """From pairs of label and score. Two of a model's classes can share a name, which then has the higher score."""
    best: dict[Any, Any] = {}
    for label, score in sorted(pairs, key=itemgetter(1), reverse=True):
        best.setdefault(label, score)
    return Finding(row, image, tuple(best), tuple(best.values()), box)


def one_box(row: int, image: str, label: Any, score: float | None) -> Finding:
    """A box or tag. One without a score counts as certain, since it is usually a person's."""
    if score is None:
        return Finding(row, image, (label,), box=1.0)
    return Finding(row, image, (label,), (score,), score)
