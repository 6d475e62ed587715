"""The CSV file of `bioclip predict`, with a row for each of an image's top taxa or custom classes."""

from outgrow.data.formats.findings import Finding, Findings
from outgrow.data.formats.table_cells import numbers, table_with, texts
from outgrow.data.tables.documents import Document

_RANKS = ["kingdom", "phylum", "class", "order", "family", "genus", "species_epithet", "species", "common_name"]


def read(document: Document, by_person: bool) -> Findings | None:
    table = table_with(document, "file_name", "score")
    if table is None:
        return None
    # `--rank` leaves out the ranks below it. An index that pandas saved has no heading.
    headings = [heading for heading in table.columns if heading not in ("file_name", "score", "")]
    if not headings or headings not in (["classification"], _RANKS[: len(headings)]):
        return None
    labels, fields = texts(table, headings[-1]), headings[-1]
    if fields == "common_name":
        labels = [common or species for common, species in zip(labels, texts(table, "species"), strict=True)]
        fields = "common_name or species"

    found: list[Finding] = []
    listed: set[str] = set()
    for row, image, label, score in zip(
        table.index, texts(table, "file_name"), labels, numbers(table, "score"), strict=True
    ):
        if not found or found[-1].image != image:
            listed.clear()
        # Subspecies can share a common name, which then has the score of the first, as the rows are ranked.
        if label not in listed or fields == "classification":
            listed.add(label)
            found.append(
                Finding(row, image, (label,), () if score is None else (score,)) if label else Finding(row, image)
            )
    # Custom classes have ordinary headings, so the scale of such a table is left open.
    return Findings(
        "pybioclip output", f"{fields}, score", found, None if fields == "classification" else "probability"
    )
