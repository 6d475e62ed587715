"""What every tool's module returns. Its `read(document, by_person)` gives None if the file is not that tool's.

`by_person` asks for the labels that people gave, where a file has both those and a model's. A module may index into
the file freely once it has recognised it: a KeyError or TypeError is reported as damage to that tool's file.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class Finding(NamedTuple):
    """What a tool says about one image, or about one box in it. With neither labels nor scores, it has no result."""

    row: int  # the line or record, counted from 1, for messages
    image: str
    labels: Sequence[Any] = ()  # names or indices, best first
    scores: Sequence[Any] = ()  # one for each label; or with no labels, one for each class in order
    box: float | None = None  # for one of an image's boxes or tags, how sure the tool is of it. The highest wins
    sha256: str = ""  # of the image, in files that outgrow wrote


@dataclass(frozen=True)
class Findings:
    tool: str  # such as "MegaDetector output"
    fields: str  # where the labels and scores were, such as "detections[].classifications"
    found: Sequence[Finding]
    scale: str | None = None  # probability, percent or logit, where the tool's specification says which
