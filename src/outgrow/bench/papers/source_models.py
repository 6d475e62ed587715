"""Black boxes trained on a source domain. Only their answers reach the methods."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from outgrow import progress
from outgrow.arrays import unit
from outgrow.bench.domains import Domain
from outgrow.data.tables.cell_text import write_csv
from outgrow.data.task import Task, read_task
from outgrow.encoders.devices import find_device
from outgrow.encoders.features import Embedder
from outgrow.methods.base import Inputs
from outgrow.methods.supervised import Supervised
from outgrow.model.classifier import Head, Model
from outgrow.training.backbone import find_backbone
from outgrow.util.hashing import fingerprint

PROBE_PENALTY = 0.01  # of scikit-learn's logistic regression, on features of length one


@dataclass
class SourceModels:
    kind: str  # probe or finetune
    backbone: str | Path
    epochs: int
    folder: Path
    _models: dict[Domain, Model] = field(default_factory=dict)

    def answers(self, source: Domain, target: Domain) -> Path:
        """A file of the source model's probabilities for the target's images."""
        labels, backbone = source.training_labels(), find_backbone(self.backbone)
        data = source.images.digests, labels.to_json(), target.images.names, target.images.digests
        path = self.folder / f"{fingerprint(self.kind, backbone.revision, self.epochs, data)}.csv"
        if not path.exists():
            self.folder.mkdir(exist_ok=True)
            if source not in self._models:
                progress.message(f"Training a black box on {source.folder}")
                self._models = {source: self._train(source, labels)}  # tasks come grouped by source
            model = self._models[source]
            images, scores = model.classify(target.images)
            write_csv(pd.DataFrame(scores, images.names, model.classes).reset_index(names="image"), path)
        return path

    def _train(self, source: Domain, labels: pd.Series) -> Model:
        task, device = read_task(source.images.only(labels.index), labels), find_device()
        method = Supervised(self.backbone, train="all", epochs=self.epochs)
        readable, features = Embedder(method.views(), device)(task.images)
        inputs = Inputs(task.restricted_to(readable), method.views(), features, None, device, 0, self.folder)
        if self.kind == "finetune":
            return method.fit(inputs).model
        return Model(task.classes, inputs.encoders, _probe(inputs.task, features[0]), device)


def _probe(task: Task, features: np.ndarray) -> Head:
    from sklearn.linear_model import LogisticRegression

    fitted = LogisticRegression(alpha=PROBE_PENALTY, max_iter=500).fit(unit(features), task.answers.argmax(1))
    weight = np.zeros((features.shape[1], len(task.classes)), np.float32)
    bias = np.full(len(task.classes), -1e4, np.float32)
    bias[fitted.classes_] = 0
    scored = fitted.classes_[-len(fitted.coef_) :]  # of two classes, scikit-learn scores only the second
    weight[:, scored], bias[scored] = fitted.coef_.T, fitted.intercept_
    return Head(weight[None], bias[None], unit_features=True)
