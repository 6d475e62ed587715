"""What a method is given and what it returns. True labels are in neither."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic.dataclasses import dataclass as validated_dataclass

from outgrow.arrays import by_blocks, unit
from outgrow.data.task import Task
from outgrow.encoders.devices import Device
from outgrow.encoders.encoder import Encoder
from outgrow.encoders.features import Embedder
from outgrow.model.classifier import Model
from outgrow.training.settings import Watch
from outgrow.util.memory import NO_MEMORY, Memory

TeacherUse = Literal["required", "optional", "unused"]  # whether a method learns from the vision-language teacher


@dataclass(frozen=True)
class Inputs:
    task: Task
    encoders: list[Encoder]  # the vision-language teacher, if there is one, then the method's `views`
    features: list[np.ndarray]  # for each of those, (images, width)
    class_embeddings: np.ndarray | None  # (classes, width) from the teacher's text tower, at its logit scale
    device: Device
    seed: int
    workspace: Path | None  # where checkpoints go, if the run is being saved
    watch: Watch | None = None
    embedding_device: Device | None = None  # given where a cluster or several processes embed the images
    memory: Memory = NO_MEMORY  # of earlier fits to this task, with other labels

    def embed(self, encoders: list[Encoder]) -> list[np.ndarray]:
        """Any encoders' features for the task's images, such as those of one that was just trained."""
        known = dict(zip((encoder.features_key for encoder in self.encoders), self.features, strict=True))
        if all(encoder.features_key in known for encoder in encoders):
            return [known[encoder.features_key] for encoder in encoders]
        return Embedder(encoders, self.embedding_device or self.device)(self.task.images)[1]

    @property
    def zero_shot(self) -> np.ndarray:
        """The teacher's logits, (images, classes). All zero if there is no teacher.

        Computed on each access, since keeping them would take 0.8 GB for 600,000 images in 345 classes.
        """
        text = self.class_embeddings
        if text is None:
            return np.zeros_like(self.task.answers)
        return by_blocks(lambda rows: unit(rows) @ text.T, self.features[0])


@dataclass(frozen=True)
class Outcome:
    model: Model
    probabilities: np.ndarray  # (images, classes)
    trust: dict[str, float] | None = None  # the weight given to `blackbox` and to `zero_shot`, from 0 to 1
    history: pd.DataFrame | None = None  # a row per epoch
    checkpoint: Path | None = None  # to delete once the run is saved
    summary: dict[str, Any] = field(default_factory=dict)  # entries to add to summary.json
    held_out: np.ndarray | None = None  # which images it did not train on, if any


@validated_dataclass(frozen=True)
class Method(ABC):
    PRESETS: ClassVar[dict[str, dict[str, Any]]] = {}  # named groups of settings, chosen with `preset`
    ALIASES: ClassVar[dict[str, str]] = {}  # a paper's symbols, for settings that have another name here
    TEACHER_USE: ClassVar[TeacherUse] = "required"
    TAKES_GROUPS_AND_SHARES: ClassVar[bool] = False
    TRAINS: ClassVar[bool] = False  # whether it uses gradient descent, and so can run in several processes

    def views(self) -> list[Encoder]:
        """Encoders whose features the method needs, beyond the teacher's."""
        return []

    @abstractmethod
    def fit(self, inputs: Inputs) -> Outcome: ...
