"""Voting, as a method of `adapt`."""

from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field
from pydantic.dataclasses import dataclass

from outgrow.encoders.encoder import SECOND_ENCODER, Encoder, second_encoder
from outgrow.methods.base import Inputs, Method, Outcome, TeacherUse
from outgrow.methods.consensus.keep_answers import SETTLING_LABELS, changes_are_doubtful
from outgrow.methods.consensus.voting import Voting
from outgrow.model.classifier import Head, Model


@dataclass(frozen=True)
class Consensus(Voting, Method):
    encoder: str | Path | None = SECOND_ENCODER  # the second encoder, whose errors differ from the teacher's
    encoder_size: Annotated[int, Field(ge=16, le=1024)] | None = None  # of its input in pixels, if it takes any size

    TEACHER_USE: ClassVar[TeacherUse] = "optional"
    TAKES_GROUPS_AND_SHARES: ClassVar[bool] = True

    def views(self) -> list[Encoder]:
        if self.encoder is None or self.encoder == "none":
            return []
        return [second_encoder(self.encoder, self.encoder_size)]

    def fit(self, inputs: Inputs) -> Outcome:
        task = inputs.task
        solution = self.solve(inputs.features, task.answers, inputs.zero_shot, task.hints, memory=inputs.memory)
        weight = solution.head.weight.copy()
        text = inputs.class_embeddings
        if text is not None:  # zero-shot is linear in the teacher's features too
            weight[: text.shape[1]] += solution.head.zero_shot_weight * text.T
        head = Head(weight[None], solution.head.bias[None], unit_features=True)

        findings = solution.outlook.to_summary(task.classes) if solution.outlook else {}
        is_settled = task.hints.labelled >= SETTLING_LABELS
        findings["doubtful"] = not is_settled and changes_are_doubtful(solution.probabilities, task.answers)
        model = Model(task.classes, inputs.encoders, head, inputs.device)
        return Outcome(model, solution.probabilities, solution.trust, summary=findings)
