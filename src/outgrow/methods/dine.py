"""DINE (Liang et al., CVPR 2022): distil the black box into a student, then sharpen the student on its own."""

import torch
from accelerate import Accelerator
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from pydantic.dataclasses import dataclass
from torch import Tensor

from outgrow.methods.base import Inputs
from outgrow.methods.gradient import GradientMethod
from outgrow.training.bank import LabelBank
from outgrow.training.feeds import Batch
from outgrow.training.learner import Learner
from outgrow.training.losses import divergence, mutual_information
from outgrow.training.settings import Share
from outgrow.training.student import Student


@dataclass(frozen=True)
class Dine(GradientMethod):
    epochs: PositiveInt = 30
    decay_power: NonNegativeFloat = 1.5
    finetune_epochs: NonNegativeInt = 30
    finetune_decay_power: NonNegativeFloat = 0.75
    bank_momentum: Share = 0.6
    bank_updates: PositiveInt = 10
    hard_confidence: Share = 0.9

    def learner(self, student: Student, inputs: Inputs, accelerator: Accelerator) -> Learner:
        return DineLearner(self, student, inputs, accelerator)


class DineLearner(Learner):
    def __init__(self, settings: Dine, student: Student, inputs: Inputs, accelerator: Accelerator) -> None:
        super().__init__(student, settings, accelerator)
        self.settings, self.epochs = settings, settings.epochs + settings.finetune_epochs
        self.bank = LabelBank(torch.tensor(inputs.task.answers), settings.hard_confidence, top_only=True)

    def schedule(self, time: float) -> None:
        first, second = self.settings.epochs, self.settings.finetune_epochs
        if time <= first:
            self.descent.schedule(time / first, self.settings.decay_power)
        else:
            self.descent.schedule((time - first) / second, self.settings.finetune_decay_power)

    def step(self, batch: Batch, epoch: int) -> dict[str, Tensor]:
        logits = self.student(batch.inputs)[0]
        information = mutual_information(logits.softmax(1))
        if epoch > self.settings.epochs:
            self.descent.minimise(-information)
            return {"mutual_information": information}

        distillation = divergence(logits, self.bank.rows[batch.indices])
        self.descent.accumulate(distillation - information)
        self.descent.minimise(mixup := self.mixup(batch, logits.softmax(1)))
        return {"distillation": distillation, "mutual_information": information, "mixup": mixup}

    def end_epoch(self, predictions: Tensor, epoch: int) -> dict[str, float]:
        first, updates = self.settings.epochs, self.settings.bank_updates
        if epoch < first and epoch * updates // first > (epoch - 1) * updates // first:
            self.bank.update(predictions[0], self.settings.bank_momentum)
        if epoch == first:
            self.descent.reset()  # the second stage is a new run
        return {}

    def outputs(self, predictions: Tensor) -> dict[str, Tensor]:
        return {"bank": self.bank.rows}
