"""Ways to pose a task. Each gives draws: the images to adapt on, and the images to score if they are others."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import pandas as pd

from outgrow.data.images import Images

FOLDS = 5
RARE_IMAGES = 4


@dataclass(frozen=True)
class Draw:
    adapt_on: Images
    predict_on: Images | None = None


def _subset(images: Images, keep: pd.Series) -> Images:
    return replace(images, pictures=[picture for picture in images.pictures if keep[picture.name]])


def whole(images: Images, truth: pd.Series) -> Iterator[Draw]:
    yield Draw(images)


def held_out(images: Images, truth: pd.Series) -> Iterator[Draw]:
    """Each fifth in turn is predicted by a model adapted on the rest. Splitting by content keeps copies together."""
    folds = pd.Series([int(digest, 16) % FOLDS for digest in images.digests], images.names)
    for fold in sorted(set(folds)):
        yield Draw(_subset(images, folds != fold), _subset(images, folds == fold))


def rare(images: Images, truth: pd.Series) -> Iterator[Draw]:
    """Each class in turn keeps all its images, and every other class the first few by content hash."""
    digests = pd.Series(images.digests, images.names)
    few = digests.groupby(truth).rank(method="first") <= RARE_IMAGES
    for common in sorted(set(truth)):
        yield Draw(_subset(images, few | (truth == common)))


CASES: dict[str, Callable[[Images, pd.Series], Iterator[Draw]]] = {"whole": whole, "held-out": held_out, "rare": rare}
