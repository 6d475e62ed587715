"""All that a run holds: its model, what it said of each image, and how it was made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from outgrow.arrays import best_classes
from outgrow.data.images.pictures import Images
from outgrow.model.classifier import Model

TAUGHT, CHECKED = "taught", "checked"  # a person's label that the model learned from, and one that it did not
BY_A_PERSON = "labelled by a person"


@dataclass(eq=False)
class RunRecord:
    """Users get the subclass `outgrow.Run`, which can also save and display itself."""

    model: Model
    method: str
    settings: dict[str, Any]
    precision: str  # of the features that the model was fitted to
    evidence: pd.DataFrame = field(repr=False)  # see `evidence_table`
    summary: dict[str, Any] = field(repr=False)
    history: pd.DataFrame | None = field(default=None, repr=False)  # a row per epoch, from the gradient methods
    images: Images | None = field(default=None, repr=False)  # until the run is saved and loaded again
    given: pd.DataFrame | None = field(default=None, repr=False)  # the rows of `--labels`

    @property
    def predictions(self) -> pd.DataFrame:
        """image, label, confidence, blackbox_label (missing where it gave no answer), zero_shot_label, unfamiliar.

        A person's label stands in place of the model's. If there are any, `label_from` and `model_label` follow.
        Where a person said that no class fits, the label is missing and the confidence 0, and `no_class` comes last.
        """
        table, checked, taught, no_class = self.model_predictions, self.checked_labels, self.taught, self.no_class
        if not (taught.any() or checked.notna().any() or no_class.any()):
            return table
        table = table.assign(
            label=checked.fillna(table["label"]).mask(no_class),
            confidence=table["confidence"].mask(checked.notna(), 1).mask(no_class, 0),
            label_from=np.select([taught, checked.notna() | no_class], [TAUGHT, CHECKED], "model"),
            model_label=table["label"].mask(taught),
        )
        if no_class.any():
            table["no_class"] = no_class
        # For `evaluate`, if it is given only some of the columns.
        table.attrs[BY_A_PERSON] = list(table["image"][table["label_from"] != "model"])
        return table

    @property
    def model_predictions(self) -> pd.DataFrame:
        """What the model said, which is what every figure scores."""
        return self._predictions.copy(deep=False)  # the caller may change its own

    @cached_property
    def _predictions(self) -> pd.DataFrame:
        final, names = self.scores("final").to_numpy(), np.array([*self.model.classes, None], object)
        table = pd.DataFrame(
            {
                "image": self.evidence["image"],
                "label": names[best_classes(final, final)],
                "confidence": final.max(1),
            }
        )
        for whose in ("blackbox", "zero_shot"):
            table[f"{whose}_label"] = pd.array(names[best_classes(self.scores(whose).to_numpy(), final)], "str")
        return table.join(self.evidence.filter(["unfamiliar"]))

    @property
    def given_labels(self) -> pd.Series:
        """For each row of `evidence`, the user's label that the model was fitted to, if any."""
        return self.evidence.get("given_label", pd.Series(None, self.evidence.index, "str"))

    @property
    def checked_labels(self) -> pd.Series:
        """For each row of `evidence`, a person's label that stands in the output, and was not learned from."""
        return self.evidence.get("checked_label", pd.Series(None, self.evidence.index, "str"))

    @property
    def no_class(self) -> pd.Series:
        """For each row of `evidence`, whether a person said that no class fits it."""
        return self.evidence.get("no_class", pd.Series(False, self.evidence.index))

    @property
    def by_person(self) -> pd.Series:
        """For each row of `evidence`, whether a person's answer stands in the output."""
        return self.taught | self.checked_labels.notna() | self.no_class

    @property
    def taught(self) -> pd.Series:
        """Whether each image, or a copy of it, has such a label. Those can never score this model."""
        return self.evidence["sha256"].isin(self.evidence["sha256"][self.given_labels.notna()])

    def scores(self, whose: str) -> pd.DataFrame:
        """One column per class: the `final` probabilities, the `blackbox`'s or `zero_shot`'s."""
        classes = self.model.classes
        return self.evidence[[f"{whose}/{name}" for name in classes]].set_axis(classes, axis=1)


def is_changed(answers: np.ndarray, final: np.ndarray) -> np.ndarray:
    """For each image, whether the black box answered and its answer was overruled. Both are (images, classes)."""
    return answers[np.arange(len(answers)), final.argmax(1)] < answers.max(1)


def count_answers(answers: np.ndarray, final: np.ndarray) -> dict[str, int]:
    """The summary's counts of the black box's answers."""
    return {"answered": int((answers.max(1) > 0).sum()), "changed": int(is_changed(answers, final).sum())}


def evidence_table(
    names: Sequence[str], digests: Sequence[str], classes: Sequence[str], scores: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    """image, sha256, and a column `WHOSE/CLASS` for each set of scores and each class."""
    table = [pd.DataFrame({"image": names, "sha256": digests})]
    for whose, rows in scores.items():
        table.append(pd.DataFrame(rows, columns=[f"{whose}/{name}" for name in classes], copy=False))
    return pd.concat(table, axis=1)
