"""`choose_labels`: the images whose true labels would help most."""

from collections.abc import Iterable

import numpy as np

from outgrow.arrays import unit
from outgrow.arrays.representatives import spread_out
from outgrow.errors import InputError
from outgrow.workflows.shared.run import RunLike, open_run


def choose_labels(run: RunLike, count: int = 50, *, exclude: Iterable[str] = ()) -> list[str]:
    """Names of images to label, for `adapt(labels=...)`. Those already labelled, and their copies, are left out."""
    if count < 0:
        raise InputError(f"The count cannot be {count}. Give the number of images that you will label.")
    run = open_run(run)
    evidence = run.evidence
    done = evidence["sha256"][evidence["image"].isin(set(exclude)) | run.by_person]
    free = evidence.index[~evidence["sha256"].isin(done) & ~evidence["sha256"].duplicated()]
    final, zero_shot = (run.scores(whose).loc[free].fillna(1).to_numpy() for whose in ("final", "zero_shot"))
    return list(evidence["image"][free[most_helpful(final, zero_shot, count)]])


def most_helpful(final: np.ndarray, zero_shot: np.ndarray, count: int) -> np.ndarray:
    """Rows from the least sure third, one from each group that the model and zero-shot see alike."""
    doubtful = np.argsort(final.max(1), kind="stable")[: max(len(final) // 3, 2 * count)]
    if not len(doubtful):
        return doubtful
    logits = [np.log(scores[doubtful] + 1e-30) for scores in (final, zero_shot)]
    return doubtful[spread_out(np.hstack([unit(rows - rows.mean(1, keepdims=True)) for rows in logits]), count)]
