"""One answer for an image that has several boxes: that of its most confident box."""

import re

import pandas as pd

from outgrow.data.tables import columns

_CORNER = re.compile(r"b?box.*|boundingbox.*|[xy](min|max|center|[012])|left|top|right|bottom|[xy]")


def box_columns(table: pd.DataFrame) -> list[str]:
    """The columns that say where a row's box is. A few such words alone, such as `left` and `right`, may be classes."""
    found = [name for name in table if _CORNER.fullmatch(columns.plain(name))]
    plain = set(map(columns.plain, table.columns))
    has_size = {"x", "y"} <= {name[:1] for name in map(columns.plain, found)} and plain & {"width", "w"}
    if len(found) >= 4 or has_size or plain & {"bbox", "boundingbox"}:
        return found
    return [name for name in found if str(table[name].iloc[0]).startswith(("[", "{"))]


def most_confident(images: pd.Series, boxes: pd.Series, sureness: pd.Series) -> tuple[pd.Series, set[str]]:
    """Which rows belong to their image's most confident box, and the images that have several boxes."""
    rows = pd.DataFrame({"image": images, "box": boxes, "sureness": sureness})
    ranked = rows.sort_values("sureness", ascending=False, kind="stable").drop_duplicates("image")
    kept = rows["box"] == rows["image"].map(ranked.set_index("image")["box"])
    return kept, set(rows["image"][~kept])
