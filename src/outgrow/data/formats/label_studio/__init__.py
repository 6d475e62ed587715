"""Label Studio's tasks: whole, as JSON, or with a row for each annotation, as JSON-MIN or CSV."""

from outgrow.data.formats.findings import Findings
from outgrow.data.formats.label_studio import flat, tasks
from outgrow.data.formats.rivals import file_in
from outgrow.data.tables.documents import Document

FILE = "tasks.json"


def read(document: Document, by_person: bool) -> Findings | None:
    file = file_in(document, r"tasks\.json")
    if file is None:
        return None
    return tasks.read(file, by_person) or flat.read(file, by_person)
