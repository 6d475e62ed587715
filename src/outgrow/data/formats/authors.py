"""Choosing between a model's labels and people's, in a file that marks which are which."""

from outgrow.data.formats.findings import Finding
from outgrow.data.tables.documents import Document
from outgrow.errors import InputError


def choose_by_author(
    document: Document, by_person: bool, from_model: list[Finding], from_people: list[Finding], mark: str
) -> list[Finding]:
    """`mark` says how the file marks a person's label, such as "human_verified set to True".

    A model's label never passes for a person's. The reverse is allowed for an image that has no other, because most
    tools overwrite the model's label when a person confirms it.
    """
    if not by_person:
        answered = {finding.image for finding in from_model if finding.labels}
        return from_model + [finding for finding in from_people if finding.image not in answered]
    if from_model and not from_people:
        raise InputError(
            f"{document} holds only a model's labels: none has {mark}. "
            "Give it as --predictions, or mark the labels that a person has checked in that way."
        )
    return from_people
