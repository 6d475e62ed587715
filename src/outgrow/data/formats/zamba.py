"""The CSV file of `zamba image predict`: a row for each detection, with a column for each species after its box."""

from outgrow.data.formats.findings import Finding, Findings
from outgrow.data.formats.table_cells import numbers, table_with, texts
from outgrow.data.tables.documents import Document

_MARKS = ("filepath", "detection_category", "detection_conf", "x1", "y1", "x2", "y2")


def read(document: Document, by_person: bool) -> Findings | None:
    table = table_with(document, *_MARKS)
    if table is None:
        return None
    after_box = list(table.columns[table.columns.get_loc("y2") + 1 :])
    headings = [heading for heading in after_box if heading.startswith("species_")] or after_box
    if len(headings) < 2:
        return None
    species = tuple(heading.removeprefix("species_") for heading in headings)
    scores = zip(*(numbers(table, heading) for heading in headings), strict=True)
    rows = zip(table.index, texts(table, "filepath"), scores, numbers(table, "detection_conf"), strict=True)
    found = [
        Finding(row, image) if None in values else Finding(row, image, species, values, confidence)
        for row, image, values, confidence in rows
    ]
    return Findings("Zamba output", "a column for each species", found, "probability")
