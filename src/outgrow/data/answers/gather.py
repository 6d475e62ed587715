"""From a table's rows to one row of scores per image, refusing rows that contradict each other.

`images` is the image of each row that has one, and `numbers` the class number of each label. Scores are
(distinct images, classes), NaN where none is given.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from outgrow.data.answers.class_columns import Wide
from outgrow.data.answers.listed import Listed
from outgrow.data.answers.scores import ROUNDING
from outgrow.errors import InputError, quote_first


def gather_wide(layout: Wide, images: pd.Series, numbers: Mapping[str, int], count: int, source: str) -> np.ndarray:
    places = [numbers[name] for name in layout.scores.columns]
    if len(set(places)) < len(places):
        repeated = [name for name in layout.scores.columns if places.count(numbers[name]) > 1]
        raise InputError(
            f"{source}: the columns {quote_first(repeated)} name one class. Delete one, or list both in --classes."
        )
    table = layout.scores.loc[images.index]
    blanks = table.isna().sum(axis=1).mask(layout.label_only[images.index], 0)
    # A lone gap in a few rows is a slip. More gaps mean that the table holds each image's best scores only.
    if blanks.max() == 1 and blanks.mean() <= 0.5:
        row = blanks.idxmax()
        raise InputError(
            f"{source}, row {row}: the score for {table.loc[row].isna().idxmax()!r} is missing, where other rows have "
            "every class's. Fill it in, or delete the row."
        )
    rows = pd.DataFrame(
        {"row": images.index, "image": images, "scores": pd.util.hash_pandas_object(table, index=False)}
    )
    _refuse_conflicts(rows.drop_duplicates(["image", "scores"]), ["image"], source)

    scores = np.full((images.nunique(), count), np.nan)
    scores[:, places] = table[~images.duplicated()].to_numpy()
    return scores


def gather_listed(
    layout: Listed, images: pd.Series, references: pd.Series, numbers: Mapping[str, int], count: int, source: str
) -> tuple[np.ndarray, np.ndarray]:
    """The scores, and a mask of the images that have a label without a score. That label's score is 1."""
    unscored, scored = _checked_entries(layout, images, references, numbers, source)
    names = pd.Index(images.unique())
    scores = np.full((len(names), count), np.nan)
    scores[names.get_indexer(unscored["image"]), unscored["label"]] = 1
    scores[names.get_indexer(scored["image"]), scored["label"]] = scored["score"]
    return scores, names.isin(unscored["image"])


def best_listed(
    layout: Listed, images: pd.Series, references: pd.Series, numbers: Mapping[str, int], source: str
) -> np.ndarray:
    """The class number of each distinct image's best label."""
    entries = pd.concat(_checked_entries(layout, images, references, numbers, source))
    best = entries.sort_values(["score", "label"], ascending=[False, True]).drop_duplicates("image")
    return best.set_index("image")["label"][images.unique()].to_numpy(int)


def _checked_entries(
    layout: Listed, images: pd.Series, references: pd.Series, numbers: Mapping[str, int], source: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The entries of the images that lack a score, and the entries of the other images."""
    rows = layout.entries["row"]
    entries = layout.entries.assign(
        image=rows.map(images), reference=rows.map(references), label=layout.entries["label"].map(numbers)
    ).dropna(subset="image")
    entries["label_only"] = entries["score"].isna().groupby(entries["image"]).transform("any")
    # Without scores, only an image's first choice counts.
    first_choice = entries["rank"] == entries["rank"].groupby(entries["image"]).transform("min")
    unscored = entries[entries["label_only"] & first_choice].drop_duplicates(["image", "label"])
    # A list that names a class twice is one of boxes, and the class has its best box's score.
    scored = entries[~entries["label_only"]]
    scored = scored[scored["score"] == scored.groupby(["row", "label"])["score"].transform("max")]
    scored = scored.drop_duplicates(["image", "label", "score"])
    _refuse_conflicts(unscored, ["image"], source)
    _refuse_conflicts(scored, ["image", "label"], source)
    _refuse_conflicts(scored.drop_duplicates(["image", "reference"]), ["image"], source)
    _refuse_conflicts(_contradicting_scores(scored), ["image"], source)
    return unscored, scored


def _contradicting_scores(scored: pd.DataFrame) -> pd.DataFrame:
    """The rows of images whose scores add up to too much, as when two exports were joined into one file.

    A multi-label service also gives such sums. Its rows are told by being next to each other, or by having ranks.
    """
    if scored.empty or scored["score"].min() < 0:
        return scored[:0]
    by_image = scored.groupby("image")
    whole = 100 if scored["score"].max() > 1.001 else 1
    too_much = by_image["score"].transform("sum") > whole * (1 + ROUNDING)
    in_order = scored.sort_values("row", kind="stable")["image"]
    blocks = (in_order != in_order.shift()).groupby(in_order).transform("sum")
    several_rows_are_usual = by_image["row"].nunique().median() > 1.5
    in_one_block = (blocks == 1) & several_rows_are_usual
    ranked = by_image["rank"].transform("nunique") == by_image["rank"].transform("size")
    return scored[too_much & ~in_one_block & ~ranked].drop_duplicates("row")


def _refuse_conflicts(entries: pd.DataFrame, key: list[str], source: str) -> None:
    clashes = entries[entries.duplicated(key, keep=False)].sort_values([*key, "row"])
    if len(clashes):
        first, second = clashes.iloc[0], clashes.iloc[1]
        raise InputError(
            f"{source}, rows {first['row']} and {second['row']}: conflicting answers for {first['image']!r}. "
            "Keep one of them."
        )
