"""Reads columns of labels and of scores, whose cells may hold one answer each or a whole list."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from outgrow.data.answers import cells
from outgrow.data.answers.described import nested_readings, paths_in
from outgrow.data.answers.fields import Unclear
from outgrow.data.tables import columns
from outgrow.data.tables.cell_text import cell_text
from outgrow.data.tables.field_options import as_key
from outgrow.errors import InputError


@dataclass(frozen=True)
class Listed:
    """Answers as entries of a label and its score. One row of the table may give any number of them."""

    entries: pd.DataFrame  # row, label, score (NaN where none is given), rank
    fields: dict[str, str]  # what `--field` would say to read the same
    found: str  # the same in words
    score_heading: str = ""
    in_class_order: bool = False  # whether the scores have no names, and were given the classes' in order


def read_listed(
    table: pd.DataFrame, pairs: Sequence[tuple[str | None, str | None]], classes: Sequence[str] | None, source: str
) -> Listed:
    """`pairs` are the headings of a column of labels and of its scores, best first."""
    rank_name = columns.find((name for name in table if cells.is_numeric(table[name])), columns.RANK)
    ranks = cells.to_numbers(table[rank_name], source).fillna(0) if rank_name else pd.Series(0, index=table.index)
    parts = [_entries(table, *pair, ranks + place, classes, source) for place, pair in enumerate(pairs)]
    entries = pd.concat(parts, ignore_index=True)
    entries["label"] = pd.Series([cell_text(label) for label in entries["label"]], dtype=object)
    entries = entries[entries["label"] != ""]
    broken = entries["label"].isin([label for label in entries["label"].unique() if "\n" in label])
    if broken.any():
        row, text = entries[broken].iloc[0][["row", "label"]]
        raise InputError(
            f"{source}, row {row}: the label {text[:40]!r} runs over several lines. Remove any stray quote mark, and "
            "give one label."
        )

    label, score = pairs[0]
    has_list_of_scores = score and any(map(cells.is_nested, table[score].head(100)))
    if has_list_of_scores and label and not any(map(cells.is_nested, table[label].head(100))):
        label = None  # the scores decide
    written = pd.Series(entries["score"].to_numpy(), entries["row"], name=score or "score")
    failed = entries["label"].str.lower().isin(cells.NO_ANSWER).to_numpy()  # such a row's score may be any word
    scores = cells.to_numbers(written.mask(failed & cells.parse_numbers(written)[1].to_numpy()), source)
    entries = entries.assign(score=scores.to_numpy()).astype({"row": int, "rank": float})

    fields = {name: heading for name, heading in (("label", label), ("score", score)) if heading}
    found = ", ".join(f"{name}s in {heading!r}" for name, heading in fields.items())
    found += f" and {len(pairs) - 1} more such columns" if len(pairs) > 1 else ""
    unnamed = classes is not None and list(entries["label"].head(2 * len(classes))) == 2 * list(classes)
    return Listed(entries, fields, found, score or "", unnamed)


def _entries(
    table: pd.DataFrame,
    label: str | None,
    score: str | None,
    ranks: pd.Series,
    classes: Sequence[str] | None,
    source: str,
) -> pd.DataFrame:
    blank = pd.Series(None, index=table.index, dtype=object)
    label_cells, score_cells = (list(table.get(name, blank).to_numpy(object)) for name in (label, score))
    names = ["row", "label", "score", "rank"]
    if not any(map(cells.may_be_nested, [*label_cells, *score_cells])):
        plain = table.index.to_numpy(), label_cells, score_cells, ranks.to_numpy()
        return pd.DataFrame(dict(zip(names, plain, strict=True)), dtype=object)
    found = []
    for row, labels, scores, rank in zip(table.index, label_cells, score_cells, ranks, strict=True):
        try:
            found += [(row, *entry, rank + n) for n, entry in enumerate(cells.entries(labels, scores, classes))]
        except cells.UnclearRecord as error:
            raise _unclear_record(error, row, label or score or "", table, source) from error
        except ValueError as error:
            raise InputError(f"{source}, row {row}: {error}.") from error
    return pd.DataFrame(found, columns=names, dtype=object)


def _unclear_record(error: cells.UnclearRecord, row: int, heading: str, table: pd.DataFrame, source: str) -> Unclear:
    """The options that would take each of the record's possible labels, with its score."""
    paths = dict(paths_in(cells.as_json(table[heading][row]), as_key(heading)))

    def path_of(key: str) -> str:
        return next((path for path in paths if path.endswith(f".{as_key(key)}")), as_key(key))

    score = {"score": path_of(error.score)} if error.score else {}
    readings = [{"label": path_of(key)} | score for key in error.labels] or nested_readings(table.loc[row:])
    return Unclear(f"{source}, row {row}: {error}.", readings, "Name the label's field 'prediction'.")
