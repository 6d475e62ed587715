"""Saved replies from Amazon Rekognition's DetectLabels and DetectCustomLabels."""

from typing import Any

from outgrow.data.formats.findings import Findings
from outgrow.data.formats.saved_replies import saved_replies
from outgrow.data.formats.scored_labels import one_box, ranked
from outgrow.data.tables.documents import Document


def read(document: Document, by_person: bool) -> Findings | None:
    replies = saved_replies(document, _is_reply, _answer_paths)
    if not replies:
        return None
    found = []
    for row, image, reply in replies:
        labels = reply[_list_name(reply)] if reply else []
        pairs = [(label["Name"], label["Confidence"]) for label in labels]
        if any(label.get("Geometry") for label in labels):
            found += [one_box(row, image, *pair) for pair in pairs]
        else:  # all are kept, because the one that --mapping knows may not be the first
            found.append(ranked(row, image, pairs))
    first = next(reply.content for reply in replies if reply.content)
    return Findings("Rekognition replies", ", ".join(_answer_paths(first)), found, "percent")


def _is_reply(reply: Any) -> bool:
    match reply:
        case {"CustomLabels": list()} | {"Labels": [{"Name": _, "Confidence": _, "Parents": _}, *_]}:
            return True
        case {"Labels": list()}:
            return "LabelModelVersion" in reply or "ResponseMetadata" in reply
    return False


def _list_name(reply: dict[str, Any]) -> str:
    return "CustomLabels" if "CustomLabels" in reply else "Labels"


def _answer_paths(reply: dict[str, Any]) -> tuple[str, str]:
    return f"{_list_name(reply)}[].Name", f"{_list_name(reply)}[].Confidence"
