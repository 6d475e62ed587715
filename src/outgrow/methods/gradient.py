"""Joins a method's `Learner` to the training engine."""

import hashlib
from abc import abstractmethod
from dataclasses import asdict, replace
from typing import ClassVar

import pandas as pd
import torch
from accelerate import Accelerator
from pydantic.dataclasses import dataclass
from torch import nn

from outgrow.encoders.encoder import Encoder
from outgrow.errors import InputError
from outgrow.methods.base import Inputs, Method, Outcome, TeacherUse
from outgrow.model.classifier import Model
from outgrow.training.backbone import Backbone, find_backbone
from outgrow.training.collective import from_all
from outgrow.training.feeds import FeatureFeed, Feed, fixed_crops, image_feed
from outgrow.training.learner import Learner
from outgrow.training.loop import Loop, reseed
from outgrow.training.settings import Training
from outgrow.training.student import Student
from outgrow.util.hashing import fingerprint


@dataclass(frozen=True)
class GradientMethod(Training, Method):
    HEADS: ClassVar[int] = 1
    TEACHER_USE: ClassVar[TeacherUse] = "unused"
    TRAINS: ClassVar[bool] = True

    @abstractmethod
    def learner(self, student: Student, inputs: Inputs, accelerator: Accelerator) -> Learner: ...

    def encoder(self) -> Encoder:
        return find_backbone(self.backbone)

    def views(self) -> list[Encoder]:
        backbone = self.encoder()
        trains_on_features = self.train == "head" or self.backbone_epochs is not None
        crops = fixed_crops(backbone.preprocessing, self.crops if trains_on_features else 1)
        return [replace(backbone, preprocessing=crop) for crop in crops]

    def fit(self, inputs: Inputs) -> Outcome:
        # The caller's random state and settings are put back afterwards.
        gpus = [torch.cuda.current_device()] if inputs.device.name == "cuda" else []
        with (
            torch.random.fork_rng(gpus),
            torch.enable_grad(),
            torch.backends.cudnn.flags(enabled=True, deterministic=True),
        ):
            loop = self.prepare(inputs)
            probabilities, history = loop.run()
        student = loop.learner.student
        encoder = student.backbone.tuned_encoder() if isinstance(student.backbone, Backbone) else self.encoder()
        model = Model(inputs.task.classes, [encoder], student.folded(loop.learner.predicting_heads), inputs.device)
        return Outcome(model, probabilities.cpu().numpy(), history=pd.DataFrame(history), checkpoint=loop.checkpoint)

    def prepare(self, inputs: Inputs) -> Loop:
        task, encoder = inputs.task, self.encoder()
        accelerator = Accelerator()
        # A launcher's saved settings would scale the loss, and nothing here would scale the gradient back.
        accelerator.scaler = None
        accelerator.gradient_accumulation_steps = 1
        device = accelerator.device
        if device.type != inputs.device.name:  # accelerate chooses once per process, and may not match --device
            device = torch.device(inputs.device.name)

        run_key = self._run_key(inputs, encoder)
        _check_that_processes_agree(run_key)
        checkpoint = inputs.workspace / f"{run_key}.safetensors" if inputs.workspace else None

        reseed(inputs.seed)
        backbone: nn.Module
        features = FeatureFeed(inputs.features[-self.crops :], device)
        feed: Feed = features
        if self.train == "head":
            backbone, width = nn.Identity(), inputs.features[-1].shape[1]
        else:
            backbone = Backbone(encoder, self.train, inputs.device).to(device).eval()
            width, feed = backbone.width, image_feed(task.images, backbone, self.crops, device)

        student = Student(backbone, width, self.bottleneck, len(task.classes), self.HEADS).to(device)
        learner = self.learner(student, inputs, accelerator).to(device)
        answers = torch.tensor(task.answers, device=device)
        head_only_epochs = 0
        if self.backbone_epochs:
            head_only_epochs = max(learner.epochs - self.backbone_epochs, 0)
        feeds = [features if epoch < head_only_epochs else feed for epoch in range(learner.epochs)]
        return Loop(learner, feeds, answers, self.batch_size, inputs.seed, checkpoint, inputs.watch, task.hints.labels)

    def _run_key(self, inputs: Inputs, backbone: Encoder) -> str:
        """A hash of all that decides the result. It names the checkpoint, so a run never resumes from another's."""
        task = inputs.task
        data = task.images.pixels_keys, task.classes, task.words, hashlib.sha256(task.answers.tobytes()).hexdigest()
        labels = None if task.hints.labels is None else task.hints.labels.tolist()
        models = inputs.encoders[0].revision, backbone.revision, inputs.device
        return fingerprint(type(self).__name__, asdict(self), inputs.seed, data, labels, models)


def _check_that_processes_agree(run_key: str) -> None:
    if len(set(from_all(run_key))) > 1:
        raise InputError(
            "The launched processes differ in their images, answers, labels, settings or kind of device. "
            "Start every process with the same ones."
        )
