"""FiftyOne's exports: labels.json of its classification and detection types, and samples.json of a FiftyOneDataset."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from outgrow.data.formats import marks as mark
from outgrow.data.formats.collector import Collector
from outgrow.data.formats.findings import Findings
from outgrow.data.formats.rivals import FieldPaths, file_in, refuse_rivals
from outgrow.data.tables.documents import Document
from outgrow.data.tables.field_options import as_key
from outgrow.errors import InputError

FILE = "labels.json"
_LISTS = {"Classifications": "classifications", "Detections": "detections", "Polylines": "polylines"}
_CONFIRM = f"To confirm a label, tag it or its sample {mark.CHECKED!r}, and export a FiftyOneDataset."


def read(document: Document, by_person: bool) -> Findings | None:
    file = file_in(document, r"samples\.json") or file_in(document, r"labels\.json")
    content = file.json if file else None
    if not isinstance(content, dict):
        return None
    if isinstance(content.get("labels"), dict) and content.keys() == {"classes", "labels"}:
        return _read_labels(content, Collector(document, by_person))
    samples = content.get("samples")
    first = samples[0] if isinstance(samples, list) and samples else None
    if isinstance(first, dict) and "filepath" in first and {"_id", "_media_type", "tags"} & first.keys():
        return _read_samples(content["samples"], Collector(document, by_person))
    return None


def _read_labels(content: dict[str, Any], collector: Collector) -> Findings:
    """Each image has nothing, a label, an object with a label, or a list of either."""
    classes = dict(enumerate(content["classes"] or ()))
    for row, (image, target) in enumerate(content["labels"].items(), 1):
        labels = []
        for item in target if isinstance(target, list) else [target]:
            label = item | (item.get("attributes") or {}) if isinstance(item, dict) else {"label": item}
            if classes and isinstance(label["label"], int):
                label["label"] = classes[label["label"]]
            labels.append(label)
        _add(collector, row, image, labels)
    return collector.findings("FiftyOne labels", "labels", _CONFIRM)


def _read_samples(samples: list[dict[str, Any]], collector: Collector) -> Findings:
    field = _label_field(samples, collector.document, collector.by_person)
    for row, sample in enumerate(samples, 1):
        image = sample["filepath"].removeprefix("data/")  # where an export puts its copies
        _add(collector, row, image, _labels_in(sample.get(field)), sample.get("tags") or ())
    return collector.findings("FiftyOne samples", field, _CONFIRM)


def _add(collector: Collector, row: int, image: str, labels: list[dict[str, Any]], tags: Sequence[str] = ()) -> None:
    answers = [label for label in labels if _is_an_answer(label)]
    if not answers:
        collector.add_no_answer(row, image, labels[0] if labels else None)
    for label in answers:
        score, place = label.get("confidence"), label.get("bounding_box")
        box = collector.rank(score, place[2] * place[3] if place else None) if len(answers) > 1 else None
        is_tagged = mark.CHECKED in tags or mark.CHECKED in (label.get("tags") or ())
        marks = label | {mark.CHECKED: True} if is_tagged else label
        collector.add(row, image, [label["label"]], [score], box=box, marks=marks, by_model=score is not None)


def _is_an_answer(label: dict[str, Any]) -> bool:
    is_stand_in = label.get("label") == label.get(mark.SUGGESTED) == mark.NO_SUGGESTION and not label.get("confidence")
    return label.get("label") is not None and not is_stand_in


def _labels_in(value: Any) -> list[dict[str, Any]]:
    kind = value.get("_cls") if isinstance(value, dict) else None
    if kind in _LISTS:
        return value.get(_LISTS[kind]) or []
    return [value] if kind in ("Classification", "Detection") else []


def _label_field(samples: list[dict[str, Any]], document: Document, by_person: bool) -> str:
    """A model's field has confidences, and a person's has none. A field that outgrow wrote may be either."""
    kinds = {}
    signs: dict[str, set[str]] = defaultdict(set)
    for sample in samples:
        for field, value in sample.items():
            for label in _labels_in(value):
                kinds[field] = value["_cls"]
                signs[field].update(name for name in ("confidence", mark.SUGGESTED) if label.get(name) is not None)
    if not kinds:
        raise InputError(f"{document} has no classifications or detections. Export it with the field of labels.")
    scored = [field for field in kinds if "confidence" in signs[field]]
    by_people = [field for field in kinds if field not in scored or mark.SUGGESTED in signs[field]]
    fields = (by_people if by_person else scored) or list(kinds)
    refuse_rivals(document, {field: _reading(field, kinds[field], field in scored) for field in fields}, by_person)
    return fields[0]


def _reading(field: str, kind: str, is_scored: bool) -> FieldPaths:
    label = as_key(field)
    if kind in _LISTS:
        label = f"{label}.{_LISTS[kind]}"
        label = f"max_by({label} || `[]`, &not_null(confidence, `1`))" if is_scored else f"{label}[0]"
    return FieldPaths("filepath", f"{label}.label", f"{label}.confidence" if is_scored else None)
