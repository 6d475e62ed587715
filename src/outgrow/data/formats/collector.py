"""Gathers the findings in a file that may hold both a model's labels and people's."""

from collections.abc import Mapping, Sequence
from typing import Any

from outgrow import progress
from outgrow.data.formats import marks as mark
from outgrow.data.formats.findings import Finding, Findings
from outgrow.data.tables.documents import Document
from outgrow.errors import InputError
from outgrow.util.wording import count_of


class Collector:
    """With `by_person`, it leaves out each label that no person is known to have given or checked."""

    def __init__(self, document: Document, by_person: bool) -> None:
        self.document, self.by_person = document, by_person
        self.found: list[Finding] = []
        self.unchecked = 0

    def add_no_answer(self, row: int, image: str, marks: Mapping[str, Any] | None = None) -> None:
        self.found.append(Finding(row, (marks or {}).get(mark.IMAGE) or image))

    def add(
        self,
        row: int,
        image: str,
        labels: Sequence[Any],
        scores: Sequence[Any] = (),
        *,
        box: float | None = None,
        marks: Mapping[str, Any] | None = None,
        by_model: bool = False,
    ) -> None:
        marks = marks or {}
        if self.by_person:
            if not mark.is_by_person(labels[0], marks, by_model):
                self.unchecked += 1
                return
            labels, scores = labels[:1], ()
        name, digest = marks.get(mark.IMAGE) or image, marks.get(mark.SHA256) or ""
        self.found.append(Finding(row, name, labels, () if None in scores else scores, box, digest))

    def rank(self, score: float | None, area: float | None = None) -> float | None:
        """The `box` of one of an image's boxes or tags.

        A box without a score was drawn by a person, so it comes before those with one, and the largest comes first.
        A person's tags get no rank, so that two of them are a conflict and neither is picked at random.
        """
        if score is not None:
            return float(score)
        if area is not None:
            return 1 + area
        return None if self.by_person else 1

    def findings(self, tool: str, fields: str, how_to_confirm: str, scale: str | None = None) -> Findings:
        """`how_to_confirm` is a sentence on how a person says, in this format, that a label is right."""
        if self.unchecked:
            left_out = f"{count_of(self.unchecked, 'label')} that no person is known to have changed or checked"
            if not any(finding.labels for finding in self.found):
                raise InputError(f"{self.document} has {left_out}, and no other. {how_to_confirm}")
            progress.message(f"{self.document}: leaving out {left_out}. {how_to_confirm}")
        return Findings(tool, fields, self.found, scale)
