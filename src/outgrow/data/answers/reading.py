"""A black box's answers, from a file or from Python, as probabilities over named classes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from outgrow.arrays import by_blocks
from outgrow.data.answers.account import Reading
from outgrow.data.answers.class_columns import Wide
from outgrow.data.answers.classes import classes_among, match_labels
from outgrow.data.answers.fields import Fields
from outgrow.data.answers.gather import best_listed, gather_listed, gather_wide
from outgrow.data.answers.listed import Listed
from outgrow.data.answers.mapping import LabelMap, map_scores
from outgrow.data.answers.matching import Matched, Wanted, match_rows
from outgrow.data.answers.remedies import read_or_offer
from outgrow.data.answers.scores import find_scale, to_fractions, to_probabilities
from outgrow.data.answers.sources import AnswersLike, Table, as_table
from outgrow.data.answers.suspicions import check_first_index, check_order, check_variety
from outgrow.data.answers.two_classes import as_chosen_labels_scores
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import first_rows_of
from outgrow.errors import InputError

_UNUSED = "\ue000"  # a private character, which starts no label


@dataclass(frozen=True)
class Answers:
    classes: list[str]
    names: list[str]  # the images that have an answer
    probabilities: np.ndarray  # (names, classes); a label without a score is a one-hot row
    unmatched: list[str]  # references to images that are not here
    reading: Reading

    def rows_for(self, names: Sequence[str]) -> np.ndarray:
        """(names, classes), with zeros for an image that has no answer."""
        places = pd.Index(self.names).get_indexer(names)
        rows = self.probabilities[places]
        rows[places < 0] = 0
        return rows


def read_answers(
    answers: AnswersLike | Table,
    names: Sequence[str] | None,
    classes: list[str] | None = None,
    ordered: bool = False,
    mapping: LabelMap | None = None,
    folder: object = None,
    fields: Fields | None = None,
) -> Answers:
    """Answers for the images called `names`, or for every image that they mention if that is None.

    `ordered` says that the caller chose the order of `names`, so answers without references can follow it.
    """
    table = answers if isinstance(answers, Table) else as_table(answers, "The answers", fields or Fields())
    return read_or_offer(table, lambda told: _read_answers(told, Wanted(names, ordered, folder), classes, mapping))


def _read_answers(table: Table, wanted: Wanted, classes: list[str] | None, mapping: LabelMap | None) -> Answers:
    source = table.source
    if mapping:
        matched = match_rows(table, wanted, None, [*(classes or []), *mapping.targets])
        matched = replace(matched, layout=_without_unused_labels(matched, mapping, classes))
    else:
        matched = match_rows(table, wanted, classes, [])
    layout, distinct = matched.layout, matched.images.drop_duplicates()
    labels, vocabulary = _labels_of(matched, None if mapping else classes)
    numbers = match_labels(labels, vocabulary, source)
    if isinstance(layout, Wide):
        scores = gather_wide(layout, matched.images, numbers, len(vocabulary), source)
        label_only = layout.label_only[distinct.index].to_numpy()
    else:
        scores, label_only = gather_listed(layout, matched.images, matched.references, numbers, len(vocabulary), source)
        check_first_index(list(labels), len(distinct), vocabulary, source)
    is_guess = not (table.fields.names_the_answers or table.is_python_data or columns.is_from_query(table.rows))
    if is_guess and layout.in_class_order:
        check_order(scores[:, [numbers[label] for label in labels]], layout.fields, source)

    scale = layout.converted_from if isinstance(layout, Wide) else None
    if scale is None and not label_only.all():
        scored, rows = scores[~label_only], distinct.index[~label_only]
        scale = find_scale(scored, layout.score_heading, rows, source, table.fields.scale)
        scores[~label_only] = to_fractions(scored, scale)
        in_doubt = layout.fields if table.fields.label is None else {}
        if not table.tool_fields and (inverted := as_chosen_labels_scores(scores, in_doubt, source)) is not None:
            scores = inverted
            matched = replace(matched, layout=replace(layout, found=f"{layout.found}, as the probability of one class"))
    several = matched.several | set(distinct[(scores > 0.5).sum(1) > 1])

    if mapping:
        scores, vocabulary = _mapped(scores, vocabulary, labels, mapping, classes, source)
    kept = ~np.isnan(scores).all(1)
    if not kept.any():
        raise InputError(f"{source}: the mapping leaves no image with an answer. Give some labels a class.")

    found = by_blocks(lambda rows: _probabilities(scores[rows], label_only[rows]), np.flatnonzero(kept))
    best = np.array(vocabulary, object)[found.argmax(1)]
    reading = _reading(table, wanted, replace(matched, several=several), best, scale)
    reading = replace(reading, unused_classes=[name for name in vocabulary if name not in reading.counts])
    if is_guess and not mapping:
        check_variety(reading, layout.fields, layout.found, classes is not None)
    return Answers(list(vocabulary), list(distinct[kept]), found, matched.unmatched, reading)


def _mapped(
    scores: np.ndarray,
    vocabulary: list[str],
    first_rows: dict[str, int],
    mapping: LabelMap,
    classes: list[str] | None,
    source: str,
) -> tuple[np.ndarray, list[str]]:
    """The scores of the user's classes, and those classes, from the scores of the black box's `vocabulary`."""
    targets = [[] if label.startswith(_UNUSED) else mapping.of(label, classes) for label in vocabulary]
    rows = {name: first_rows[label] for label, names in zip(vocabulary, targets, strict=True) for name in names}
    classes = classes or mapping.classes(rows)
    numbers = match_labels(rows, classes, source)
    return map_scores(scores, [{numbers[name] for name in names} for names in targets], len(classes)), classes


def _probabilities(scores: np.ndarray, label_only: np.ndarray) -> np.ndarray:
    values = np.nan_to_num(scores).astype(np.float32)
    values[~label_only] = to_probabilities(scores[~label_only])
    return values


def read_labels(
    table: Table, wanted: Wanted, classes: list[str] | None = None, kept_words: Sequence[str] = ()
) -> tuple[pd.Series, Reading]:
    """Each image's best label alone. Unlike `read_answers`, it needs no memory for every image and class."""
    matched = read_or_offer(table, lambda told: match_rows(told, wanted, classes, kept_words))
    layout, images = matched.layout, matched.images
    labels, vocabulary = _labels_of(matched, classes)
    numbers = match_labels(labels, vocabulary, table.source)
    if isinstance(layout, Wide):
        best = np.nanargmax(gather_wide(layout, images, numbers, len(vocabulary), table.source), 1)
    else:
        best = best_listed(layout, images, matched.references, numbers, table.source)
    found = np.array(vocabulary, object)[best]
    has_scores = isinstance(layout, Wide) or layout.entries["score"].notna().any()
    reading = _reading(table, wanted, matched, found, "rank" if has_scores else None)
    return pd.Series(found, list(images.unique())), reading


def _labels_of(matched: Matched, classes: list[str] | None) -> tuple[dict[str, int], list[str]]:
    """The row in which each label first stands, and the classes that the labels are among."""
    layout = matched.layout
    if isinstance(layout, Wide):
        labels = dict.fromkeys(layout.scores.columns, matched.references.index[0] - 1)
        return labels, classes or classes_among(labels)
    mentions = list(layout.entries["label"])
    return first_rows_of(mentions, layout.entries["row"]), classes or classes_among(mentions)


def _reading(table: Table, wanted: Wanted, matched: Matched, best: np.ndarray, scale: str | None) -> Reading:
    images = f"images in {matched.image_field!r}" if matched.image_field is not None else "images in order"
    return Reading(
        source=table.source,
        format=table.format,
        fields=table.tool_fields or f"{images}, {matched.layout.found}",
        scale=scale,
        counts={str(name): int(count) for name, count in pd.Series(best).value_counts().items()},
        rows_without_answer=matched.rows_without_answer,
        no_answer_words=matched.no_answer_words,
        rows_without_image=len(matched.references) - len(matched.images),
        images_without_answer=0 if wanted.names is None else len(set(wanted.names)) - len(best),
        images_with_several=len(matched.several),
        unmatched=matched.unmatched,
    )


def _without_unused_labels(matched: Matched, mapping: LabelMap, classes: list[str] | None) -> Listed | Wide:
    """Renames the labels that map to no class as numbers that start again for each image.

    Their scores still count towards the scale, but a vendor's thousands of labels no longer need a column each.
    """
    layout = matched.layout
    if isinstance(layout, Wide):
        return layout
    entries = layout.entries
    unused = entries["label"].map({label: not mapping.of(label, classes) for label in entries["label"].unique()})
    codes = pd.Series(pd.factorize(entries["label"])[0], entries.index)[unused]
    slots = codes.groupby(entries["row"].map(matched.images).fillna("")).rank(method="dense").astype(int).astype(str)
    return replace(layout, entries=entries.assign(label=entries["label"].mask(unused, _UNUSED + slots)))
