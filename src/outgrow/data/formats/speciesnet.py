"""The JSON file of SpeciesNet's `run_model`, with classes for each image or for each detection.

The answer is the classifier's own list. Where the classifier is unsure, the ensemble rolls its answer up to a family
or an order, or to "no cv result". That would make classes that overlap, and hide the doubt that outgrow can use.
"""

from collections.abc import Iterator
from typing import Any

from outgrow.data.formats.findings import Finding, Findings
from outgrow.data.formats.scored_labels import one_box, ranked
from outgrow.data.tables.documents import Document

_NO_RESULT = "no cv result"
_BLANK_BELOW = 0.2  # the ensemble's own threshold for a detection
_CLASS_KEYS = ("classifications", "classifications_list", "prediction")


def read(document: Document, by_person: bool) -> Findings | None:
    records = document.json.get("predictions") if isinstance(document.json, dict) else None
    if not isinstance(records, list) or not _has_marks(records):
        return None
    if any(key in record for record in records for key in _CLASS_KEYS):
        fields, read_record = "predictions[].classifications", _for_whole_image
    elif any("raw_classifications" in box for record in records for box in record.get("detections") or ()):
        fields, read_record = "predictions[].detections[].raw_classifications", _for_each_detection
    else:
        fields, read_record = "predictions[].detections", _from_detector

    found = []
    for row, record in enumerate(records, 1):
        image = record["filepath"]
        # An image without detections is blank, unless a model failed on it. Finding its country does not matter.
        has_failed = not {"CLASSIFIER", "DETECTOR"}.isdisjoint(record.get("failures") or ())
        found += list(read_record(row, image, record)) or [Finding(row, image, () if has_failed else ("blank",))]
    return Findings("SpeciesNet output", fields, found, "probability")


def _has_marks(records: list[Any]) -> bool:
    """Decided by the first record that has a class or a detection."""
    for record in records:
        match record:
            case {"filepath": _, "classifications": {"classes": [str(taxon), *_]}}:
                return _is_taxon(taxon)
            case {"filepath": _, "classifications_list": [{"classes": [str(taxon), *_]}, *_]}:
                return _is_taxon(taxon)
            case {"filepath": _, "prediction": str(taxon)}:
                return _is_taxon(taxon)
            case {"filepath": _, "detections": [{"category": "0" | "1" | "2" | "3", "label": _, "conf": _}, *_]}:
                return True
            case {"filepath": _, "failures": _} | {"filepath": _, "detections": []}:
                continue
        return False
    return False


def _is_taxon(text: str) -> bool:
    return text.count(";") == 6


def _name(taxon: str) -> str:
    """From `uuid;class;order;family;genus;species;common name`."""
    if not _is_taxon(taxon):
        return taxon
    _, *ranks, common_name = taxon.split(";")
    return common_name or " ".join(filter(None, ranks[3:])) or next(filter(None, reversed(ranks)), "")


def _for_whole_image(row: int, image: str, record: dict[str, Any]) -> Iterator[Finding]:
    # Where each detection has an entry in a list, the first is the most confident.
    raw = record.get("classifications") or next(iter(record.get("classifications_list") or ()), None)
    final = next(iter(record.get("processed_classifications") or ()), record)
    verdict = final.get("prediction"), final.get("prediction_score"), final.get("prediction_source")
    yield _answer(row, image, raw, *verdict)


def _for_each_detection(row: int, image: str, record: dict[str, Any]) -> Iterator[Finding]:
    for box in record.get("detections") or ():
        if raw := box.get("raw_classifications"):
            final = box.get("processed_classification") or {}
            answer = _answer(row, image, raw, final.get("class"), final.get("score"), final.get("source"))
            yield answer._replace(box=box["conf"])


def _from_detector(row: int, image: str, record: dict[str, Any]) -> Iterator[Finding]:
    for box in record.get("detections") or ():
        if box["conf"] >= _BLANK_BELOW:
            yield one_box(row, image, box["label"], box["conf"])


def _answer(
    row: int, image: str, raw: dict[str, Any] | None, final: str | None, score: float | None, source: str | None
) -> Finding:
    """The classifier's list, unless the detector saw a person or a vehicle. A species from elsewhere is left out."""
    if final and (not raw or (source == "detector" and _name(final) in ("human", "vehicle"))):
        if _name(final) == _NO_RESULT:
            return Finding(row, image)
        return Finding(row, image, (_name(final),), () if score is None else (score,))
    pairs = list(zip(map(_name, raw["classes"]), raw["scores"], strict=True)) if raw else []
    if source and "geofence" in source:
        del pairs[:1]
    if pairs and pairs[0][0] == _NO_RESULT:
        return Finding(row, image)
    return ranked(row, image, (pair for pair in pairs if pair[0] != _NO_RESULT))
