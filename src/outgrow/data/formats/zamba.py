"""The CSV file of `zamba image predict`: a row for each detection, with a column for each species after its box."""

import numpy as np

from outgrow.data.formats.findings import Finding, Findings
from outgrow.data.formats.table_cells import numbers, table_with, texts
from outgrow.data.tables.documents import Document

_MARKS = ("filepath", "detection_category", "detection_conf", "x1", "y1", "x2", "y2")
_MOST_SPECIES = 20  # of up to 178 for each detection, where the rest cost much memory and say next to nothing


def read(document: Document, by_person: bool) -> Findings | None:
    table = table_with(document, *_MARKS)
    if table is None:
        return None
    after_box = list(table.columns[table.columns.get_loc("y2") + 1 :])
    headings = [heading for heading in after_box if heading.startswith("species_")] or after_box
    if len(headings) < 2:
        return None
    species = np.array([heading.removeprefix("species_") for heading in headings], object)
    scores = np.stack([np.array(numbers(table, heading), float) for heading in headings], axis=1)
    rows = zip(table.index, texts(table, "filepath"), scores, numbers(table, "detection_conf"), strict=True)
    found = []
    for row, image, values, confidence in rows:
        best = np.argsort(-values, kind="stable")[:_MOST_SPECIES]
        best = best[values[best] > 0]
        found.append(Finding(row, image, species[best].tolist(), values[best].tolist(), confidence))
    return Findings("Zamba output", "a column for each species", found, "probability")
