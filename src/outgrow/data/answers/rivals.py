"""Which column holds the labels, and which the scores. Where two could, neither is guessed at."""

import re
from collections.abc import Sequence

import pandas as pd

from outgrow.data.answers.cells import BLANKS, as_json, has_fractions, is_nested, is_numeric
from outgrow.data.answers.classes import fold
from outgrow.data.answers.described import paths_in
from outgrow.data.answers.fields import Unclear
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text
from outgrow.errors import quote_first

_SAMPLED_ROWS = 1000
_LABEL_WORDS = {"label", "class", "category", "species", "prediction", "pred", "predicted", "answer"}
_SCORE_WORDS = {"score", "confidence", "conf", "probability", "prob"}
_TRUTH_WORDS = {"true", "truth", "gt", "actual", "target", "human", "manual", "correct", "corrected", "expected"}
_INDEX_WORDS = {"id", "ids", "index", "idx", "code", "number"}


def label_columns(table: pd.DataFrame) -> list[str]:
    """Every column that could be the answers. More than one means that the table does not say."""
    if {"label", "blackbox_label", "zero_shot_label"} <= set(table.columns):  # a run's predictions
        return ["label"]
    # A class may be called `tag` or `description`. A column of fractions is never a column of labels.
    possible = [name for name in table if name and not has_fractions(table[name])]
    sample = table.iloc[:: len(table) // _SAMPLED_ROWS + 1]
    cells = {name: _texts(sample[name]) for name in possible}
    usable = [name for name in possible if not _is_truth(name) and columns.plain(name) not in columns.FOLDER]
    headed = [name for name in usable if _says_label(name) and not _says_score(name)]
    filled = [name for name in headed if cells[name].any()] or headed

    predictions = [name for name in filled if columns.plain(name) in columns.PREDICTION]
    lists = [name for name in filled if any(map(_holds_scores, sample[name].head(100)))]
    found = lists or predictions or [name for name in filled if not _is_free_text(name, cells[name])] or filled[:1]
    if found and not lists and not predictions:  # a column of the same classes is a rival under any heading
        others = [name for name in usable if name not in found and not _says_score(name)]
        found += [name for name in others if _has_classes_of(cells[name], cells[found[0]]) or _has_label(sample[name])]

    kept: list[str] = []
    for name in sorted(found, key=lambda name: (cells[name].nunique() < 2, is_numeric(sample[name]))):
        if not any(_adds_nothing(name, other, cells) for other in kept):
            kept.append(name)
    return [name for name in table if name in kept]


def true_label_columns(table: pd.DataFrame) -> list[str]:
    """The filled columns that a person seems to have added to correct another."""
    headed = [name for name in table if says_true(name) or (_says_label(name) and _is_truth(name))]
    return [name for name in headed if _texts(table[name]).any()]


def rival_labels(table: pd.DataFrame, rivals: Sequence[str], source: str) -> Unclear:
    return Unclear(
        f"{source}: several columns could hold the labels. {_contents(table, rivals)}.",
        [{"label": name} for name in rivals],
        "Keep one of those columns, or head the right one 'prediction'.",
    )


def score_column(table: pd.DataFrame, label: str | None, source: str) -> str | None:
    """The scores of the labels under `label`. Of several columns, that is the one named after it, or next to it."""
    numeric = [name for name in table if name != label and _says_score(name) and is_numeric(table[name])]
    own = [name for name in numeric if label and _owner(name) and _owner(name) <= set(columns.words(label))]
    headed = [name for name in table if name != label and columns.plain(name) in columns.SCORE]
    lists = [name for name in headed if any(map(is_nested, table[name].head(100)))]
    found = lists or own or [name for name in headed if _texts(table[name].head(_SAMPLED_ROWS)).any()] or headed
    if not found and label:  # such as `cv_confidence`, `p_dog`, or a `prediction` that is a fraction
        loose = [name for name in table if _may_say_score(name) and has_fractions(table[name])]
        found = loose if len(loose) == 1 else []
    if all(table[name].equals(table[found[0]]) for name in found):
        return next(iter(found), None)
    after_label = list(table.columns[table.columns.get_loc(label) + 1 :]) if label else []
    if after_label and [name for name in after_label if name in found] == after_label[:1]:
        return after_label[0]
    raise Unclear(
        f"{source}: several columns could hold the scores. {_contents(table, found)}.",
        [({"label": label} if label else {}) | {"score": name} for name in found],
        "Keep one of those columns.",
    )


def _texts(cells: pd.Series) -> pd.Series:
    texts = cells.map(lambda cell: fold(cell_text(cell))).astype(object)
    return texts.mask(texts.isin([*BLANKS, "[]"]), "")


def _contents(table: pd.DataFrame, names: Sequence[str]) -> str:
    return "; ".join(f"{name!r} has {_examples(table[name])}" for name in names[:8])


def _examples(cells: pd.Series) -> str:
    texts = [text[:40] for text in cells.head(_SAMPLED_ROWS).map(cell_text).unique() if text]
    return quote_first(texts[:3]) or "nothing"


def _says_label(name: str) -> bool:
    words = [word for word in columns.words(name) if word not in (*_INDEX_WORDS, "name", "names")]
    is_usual_heading = columns.plain(name) in (*columns.LABEL, "commonname", "scientificname")
    return is_usual_heading or not _LABEL_WORDS.isdisjoint(words[-1:])


def _says_score(name: str) -> bool:
    return columns.plain(name) in columns.SCORE or bool(_SCORE_WORDS & set(columns.words(name)))


def _may_say_score(name: str) -> bool:
    """A score may also be one of blur or of a box, so `score` counts only with a word for the prediction."""
    words = set(columns.words(name))
    says_so = words & {"confidence", "conf", "probability", "prob", "proba", "p"} or words == {"y", "score"}
    return columns.plain(name) in columns.PREDICTION or bool(says_so and not words & {"detection", "box", "value"})


def _owner(name: str) -> set[str]:
    """`vendor_score` belongs to `vendor_label`."""
    return set(columns.words(name)) - _SCORE_WORDS


def says_true(name: str) -> bool:
    """For a column that is never the answers, even if it is the only one. Submissions call theirs `target`."""
    return not {"true", "truth", "gt", "actual"}.isdisjoint(columns.words(name))


def _is_truth(name: str) -> bool:
    return columns.plain(name) in columns.TRUE_LABEL or bool(_TRUTH_WORDS & set(columns.words(name)))


def _holds_scores(cell: object) -> bool:
    return is_nested(cell) and bool(re.search(r"\d\.\d", str(cell)))


def _has_label(cells: pd.Series) -> bool:
    """Whether the cells are records with a label inside."""
    paths = (path for cell in cells.head(20) if is_nested(cell) for path, _ in paths_in(as_json(cell)))
    return any(set(columns.words(path)[-1:]) & _LABEL_WORDS for path in paths)


def _is_free_text(name: str, cells: pd.Series) -> bool:
    """These headings hold the labels only where no other does."""
    if columns.plain(name) == "name":
        return any(map(columns.is_file_name, cells)) or (len(cells) > 20 and cells.is_unique)
    return columns.plain(name) == "description"


def _has_classes_of(cells: pd.Series, labels: pd.Series) -> bool:
    """Small numbers are alike in any two columns, so those count only if they agree far more often than by chance."""
    filled = cells[cells != ""]
    if filled.empty or not is_numeric(filled):
        return len(filled) > 0 and (filled.isin(labels).mean() >= 0.5 or _names_other_classes(cells, labels))
    if columns.plain(str(cells.name)) in ("index", "idx"):
        return filled.nunique() < len(filled) / 2  # it does not count the rows
    by_chance = (cells.value_counts(normalize=True) * labels.value_counts(normalize=True)).sum()
    return len(filled) >= 10 and (cells == labels).mean() - by_chance > (1 - by_chance) / 3


def _names_other_classes(cells: pd.Series, labels: pd.Series) -> bool:
    """As a chat model's "This is a cat" does. A caption or a path agrees with the label beside it."""
    classes = set(labels) - {""}
    named = [classes.intersection(text.split()) for text in cells]
    differing = sum(label not in found for label, found in zip(labels, named, strict=True) if found and label)
    return not is_numeric(labels) and sum(map(bool, named)) >= len(cells) / 2 and differing > len(cells) / 20


def _adds_nothing(name: str, other: str, cells: dict[str, pd.Series]) -> bool:
    """Whether a column repeats `other`, numbers it, or is one word throughout that is not among its labels."""
    own, theirs = cells[name], cells[other]
    if own.equals(theirs):
        return True
    if own.nunique() == 1 and theirs.nunique() > 1:
        return not own.isin(theirs).any()
    words = set(columns.words(name))
    is_its_index = is_numeric(own) and bool(words & _INDEX_WORDS or words <= set(columns.words(other)))
    return is_its_index and len(set(zip(own, theirs, strict=True))) == own.nunique() == theirs.nunique()
