"""`adapt --dry-run`: say how the answers would be read, without opening an image or loading a model."""

from collections.abc import Mapping

from outgrow.data.answers.account import Reading
from outgrow.data.answers.class_list import Lines
from outgrow.data.answers.fields import Fields
from outgrow.data.answers.mapping import MappingLike
from outgrow.data.answers.sources import AnswersLike
from outgrow.data.images.sources import ImagesLike, image_names
from outgrow.data.task import read_black_box_answers


def preview(
    images: ImagesLike,
    predictions: AnswersLike,
    *,
    fields: Mapping[str, str] | None = None,
    scores: str | None = None,
    classes: Lines | None = None,
    mapping: MappingLike | None = None,
) -> Reading:
    """What `adapt` would read from `predictions`, given the same arguments. Print the result to see it in words."""
    described = Fields.of(fields, scores)
    names, folder = image_names(images)
    return read_black_box_answers(predictions, names, folder, classes, mapping, described).reading
