"""Writes a tool's files, and says what is recognised in them."""

import json

from outgrow.data.formats.recognition import recognise
from outgrow.data.tables.documents import Document


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def write_folder(folder, files):
    for name, content in files.items():
        write(folder / name, content)
    return folder


def json_lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def findings(path, by_person=False):
    return recognise(Document(path), by_person)


def answers(path, by_person=False):
    """Each image's labels with their scores, from its most confident box. Empty where the tool has no result."""
    by_image = {}
    for finding in findings(path, by_person).found:
        by_image.setdefault(finding.image, []).append(finding)
    return {image: _answer(found) for image, found in by_image.items()}


def _answer(found):
    if boxes := [finding for finding in found if finding.box is not None]:
        found = [max(boxes, key=lambda finding: finding.box)]
    answer = {}
    for finding in found:
        labels = finding.labels or range(len(finding.scores))
        answer |= zip(labels, finding.scores or [None] * len(labels), strict=True)
    return answer
