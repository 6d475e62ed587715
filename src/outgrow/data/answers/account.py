"""What was read from a file of answers, so that a person can see a misreading before it costs anything."""

from collections.abc import Sequence
from dataclasses import dataclass

from outgrow.errors import quote_first
from outgrow.util.wording import count_of

CLASSES_SHOWN = 5
_SCALES = {
    "probability": "probabilities",
    "percent": "percentages",
    "logit": "logits",
    "log-probability": "log-probabilities",
    "rank": "used only to find each image's best label",
    None: "none",
}


@dataclass(frozen=True)
class Reading:
    source: str
    format: str
    fields: str
    scale: str | None  # None for labels without scores
    counts: dict[str, int]  # the images of each class, commonest first
    rows_without_answer: int
    no_answer_words: list[str]  # what those rows had in place of a label
    rows_without_image: int
    images_without_answer: int
    images_with_several: int  # labels or boxes
    unused_classes: Sequence[str] = ()  # which are no image's best answer
    unmatched: Sequence[str] = ()  # references to images that are not here

    def __str__(self) -> str:
        counts = [f"{name!r} {count:,}" for name, count in self.counts.items()]
        more = f" and {len(counts) - CLASSES_SHOWN:,} more" if len(counts) > CLASSES_SHOWN else ""
        without_answer = f"{self.rows_without_answer:,}"
        if self.no_answer_words:
            without_answer += f", from {quote_first(self.no_answer_words)}. If that is a class, list it in --classes"
        lines = [
            f"Read {self.source} as {self.format}.",
            f"Fields: {self.fields}.",
            f"Scores: {_SCALES[self.scale]}.",
            f"Classes of {count_of(sum(self.counts.values()), 'image')}: {', '.join(counts[:CLASSES_SHOWN])}{more}.",
            f"Rows without an answer: {without_answer}.",
            f"Rows without an image: {self.rows_without_image:,}.",
        ]
        if self.unused_classes:
            lines.append(f"Classes that no image was given: {quote_first(self.unused_classes)}.")
        if self.images_without_answer:
            lines.append(f"Images without an answer: {self.images_without_answer:,}.")
        if self.images_with_several:
            lines.append(
                f"Images with several labels or boxes, given their most confident: {self.images_with_several:,}."
            )
        return "\n  ".join(lines)
