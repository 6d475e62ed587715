"""The folder that SageMaker's batch transform writes, with the model's reply for `a.jpg` in `a.jpg.out`."""

import json
from typing import Any

from outgrow.data.formats.findings import Finding, Findings
from outgrow.data.formats.saved_replies import image_of_file
from outgrow.data.formats.scored_labels import one_box, ranked
from outgrow.data.tables import columns
from outgrow.data.tables.documents import Document
from outgrow.errors import InputError


def read(document: Document, by_person: bool) -> Findings | None:
    files = {image_of_file(name): file for name, file in document.files.items() if file.suffix == ".out"}
    files = {image: file for image, file in files.items() if columns.is_file_name(image)}
    first = next(filter(None, map(_reply, files.values())), None)
    if first is None or _findings(1, "", first) is None:
        return None

    found = []
    for row, (image, file) in enumerate(files.items(), 1):
        findings = _findings(row, image, _reply(file))
        if findings is None:
            raise InputError(f"{file} is not a reply like the others in its folder. Repair or delete it.")
        found += findings or [Finding(row, image)]
    # The built-in algorithms give probabilities. A model of the user's own may give logits.
    is_built_in = isinstance(first, dict) and "predictions" not in first
    return Findings("SageMaker batch transform output", "each .out file", found, "probability" if is_built_in else None)


def _reply(file: Document) -> Any:
    """JSON, or a line of CSV. Any other text is returned as it is."""
    text = file.text.strip()
    try:
        return json.loads(text if text.startswith(("{", "[")) else f"[{text}]")
    except ValueError, RecursionError:
        return text


def _findings(row: int, image: str, reply: Any) -> list[Finding] | None:
    """None for a reply of some other form."""
    match reply:
        case [] | {"prediction": []} | {"annotations": []}:
            return []
        case {"probabilities": list(scores), "labels": list(labels)}:
            return [ranked(row, image, zip(labels, scores, strict=True))]
        case {"prediction": [[_, _, _, _, _, _], *_] as boxes}:  # the index -1 fills the list to a fixed length
            return [one_box(row, image, int(index), score) for index, score, *_ in boxes if index >= 0]
        case {"annotations": [{"class_id": _, "score": _}, *_] as boxes}:
            return [one_box(row, image, box["class_id"], box["score"]) for box in boxes]
        case {"normalized_boxes": _, "classes": list(indices), "scores": list(scores)}:
            labels = [reply["labels"][int(index)] if "labels" in reply else int(index) for index in indices]
            return [one_box(row, image, *pair) for pair in zip(labels, scores, strict=True)]
        case {"prediction": scores} | {"probabilities": scores} | {"predictions": [scores]} | [scores] | scores:
            is_list = isinstance(scores, list) and all(isinstance(score, int | float) for score in scores)
            return [Finding(row, image, scores=scores)] if is_list else None
    return None
