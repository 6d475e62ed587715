"""Voting, as a method of `adapt`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field
from pydantic.dataclasses import dataclass

from outgrow.encoders.encoder import SECOND_VIEW, Encoder, second_view
from outgrow.methods.base import Inputs, Method, Outcome
from outgrow.methods.consensus.voting import Voting
from outgrow.model.classifier import Head, Model


@dataclass(frozen=True)
class Consensus(Voting, Method):
    encoder: str | Path | None = SECOND_VIEW  # which neither teacher uses
    encoder_size: Annotated[int, Field(ge=16, le=1024)] | None = None  # of its input, for a model that takes any

    TAKES_GROUPS_AND_SHARES: ClassVar[bool] = True

    def views(self) -> list[Encoder]:
        return [] if self.encoder is None or self.encoder == "none" else [second_view(self.encoder, self.encoder_size)]

    def fit(self, inputs: Inputs) -> Outcome:
        assert inputs.class_embeddings is not None
        solution = self.solve(inputs.features, inputs.task.answers, inputs.zero_shot, inputs.task.hints)
        weight, text = solution.weight.copy(), inputs.class_embeddings.T
        weight[: len(text)] += solution.zero_shot_weight * text
        head = Head(weight[None], solution.bias[None], unit_features=True)
        model = Model(inputs.task.classes, inputs.encoders, head, inputs.device)
        unrecognised = [inputs.task.classes[number] for number in solution.unrecognised]
        findings = {"signs": asdict(solution.signs), "unrecognised": unrecognised}
        return Outcome(model, solution.probabilities, solution.trust, summary=findings)
