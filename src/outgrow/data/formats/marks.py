"""What `outgrow labels` writes beside each label, so that a person's work can be told from ours when it comes back."""

from collections.abc import Mapping
from typing import Any

IMAGE = "outgrow_image"  # the image's name in the run
SHA256 = "outgrow_sha256"
SUGGESTED = "outgrow_label"  # the label as it was exported
NO_SUGGESTION = "unsure"  # in its place where there was none, so that any label there is known to be a person's
CHECKED = "checked"  # a person sets this to say that a label is right
ALL = (IMAGE, SHA256, SUGGESTED, CHECKED)

# For a tool that keeps only a file's name, when the image's own name cannot be used.
RENAMED_FILE = "outgrow-{number}-{sha256}"
RENAMED_PATTERN = r"outgrow-\d+-([0-9a-f]{64})\.\w+"


def is_by_person(label: object, marks: Mapping[str, Any], by_model: bool) -> bool:
    """`by_model` is the tool's own sign, such as a confidence. Editing a label often leaves that sign in place."""
    if str(marks.get(CHECKED)).strip().lower() in ("true", "yes", "1"):
        return True
    if marks.get(SUGGESTED) not in (None, ""):
        return str(label) != str(marks[SUGGESTED])
    return not by_model
