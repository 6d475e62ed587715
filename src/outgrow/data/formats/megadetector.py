"""MegaDetector's results: https://lila.science/megadetector-output-format

Microsoft's MegaDetector command writes the list of images alone, with names for categories and `confidence` for `conf`.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from outgrow.data.formats import marks
from outgrow.data.formats.collector import Collector
from outgrow.data.formats.findings import Findings
from outgrow.data.formats.rivals import file_in
from outgrow.data.tables.documents import Document

FILE = "megadetector.json"
CHECKED = "manually_checked"  # AddaxAI sets this on an image that a person has verified
# The detector keeps boxes down to a confidence of 0.005, nearly all of them false. This holds unless the file says.
FAINTEST_BOX = 0.1


def read(document: Document, by_person: bool) -> Findings | None:
    file = file_in(document, FILE)
    content = file.json if file else None
    if _is_bare_list(content):
        content = {"images": content}
    elif not (isinstance(content, dict) and {"images", "detection_categories"} <= content.keys()):
        return None

    detector = (content.get("info") or {}).get("detector_metadata") or {}
    faintest = detector.get("conservative_detection_threshold", FAINTEST_BOX)
    categories, species = content.get("detection_categories"), content.get("classification_categories", {})
    images = content["images"]
    is_classified = any(box.get("classifications") for image in images for box in image.get("detections") or ())
    is_classified |= any(marks.SUGGESTED in image for image in images)  # outgrow's own boxes only carry classes

    collector = Collector(document, by_person)
    for row, image in enumerate(images, 1):
        answers = []
        for box in image.get("detections") or ():
            confidence = box["conf"] if "conf" in box else box["confidence"]
            if confidence < faintest:
                continue
            if is_classified:
                scores = _by_name(box.get("classifications") or (), species)
            else:  # the specification says that a category which is not listed is no detection
                category = categories.get(str(box["category"])) if categories else box["category"]
                scores = {category: confidence} if category else {}
            if scores:
                answers.append((confidence, scores))
        if not answers:
            collector.add_no_answer(row, image["file"], image)
        its_marks = image | {marks.CHECKED: image.get(CHECKED)}
        for confidence, scores in answers:
            labels = sorted(scores, key=scores.__getitem__, reverse=True)
            ordered = [scores[label] for label in labels]
            collector.add(row, image["file"], labels, ordered, box=confidence, marks=its_marks, by_model=True)

    fields = "detections[].classifications" if is_classified else "detections[].category and conf"
    confirm = f'To confirm an image\'s label, give the image "{CHECKED}": true.'
    return collector.findings("MegaDetector output", fields, confirm, "probability")


def _is_bare_list(content: Any) -> bool:
    if not (isinstance(content, list) and all(isinstance(image, dict) and "file" in image for image in content)):
        return False
    box = next((box for image in content for box in image.get("detections") or ()), None)
    return isinstance(box, dict) and {"category", "bbox"} <= box.keys() and ("conf" in box or "confidence" in box)


def _by_name(classifications: Any, names: Mapping[str, str]) -> dict[str, float]:
    """Several categories may have one name."""
    scores: dict[str, float] = defaultdict(float)
    for category, score in classifications:
        scores[names[str(category)]] += score
    return scores
