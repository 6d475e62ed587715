"""The files of a run, and their format. Every format ever released must keep loading here."""

import json
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from outgrow.data.tables import write_csv
from outgrow.encoders.cache import file_digest
from outgrow.encoders.encoder import Encoder
from outgrow.encoders.preprocessing import Preprocessing
from outgrow.errors import InputError
from outgrow.model.classifier import Head, Model
from outgrow.model.decision import Thresholds, read_thresholds, write_thresholds
from outgrow.model.familiarity import Familiarity
from outgrow.model.run import Run

FORMAT = "outgrow-run"
FORMAT_VERSION = 1
REPORT = "report.html"
AUDIT_FILE, LABELS_FILE = "audit.csv", "labels.csv"  # a person's, and never replaced
FILES = (
    "predictions.csv",
    "evidence.parquet",
    "summary.json",
    "model.json",
    "model.safetensors",
    "history.csv",
    REPORT,
)


class EncoderCard(BaseModel):
    name: str
    revision: str
    family: Literal["siglip", "clip", "timm", "transformers"]
    preprocessing: Preprocessing
    precision: str


class ModelCard(BaseModel):
    """model.json"""

    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    method: str
    settings: dict[str, Any]
    classes: list[str]
    encoders: list[EncoderCard]
    unit_features: bool
    predictions_sha256: str  # tells whether a person has edited predictions.csv since


def is_run(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / "model.json").read_bytes())["format"] == FORMAT)
    except (OSError, ValueError, KeyError, TypeError):
        return False


def predictions_edited(folder: Path) -> bool:
    if not (folder / "predictions.csv").exists():
        return False
    stored = json.loads((folder / "model.json").read_bytes()) if is_run(folder) else {}
    return bool(stored.get("predictions_sha256") != file_digest(folder / "predictions.csv"))


def write_run(run: Run, folder: Path) -> None:
    model = run.model
    write_csv(run.predictions, folder / "predictions.csv")
    card = ModelCard(
        method=run.method,
        settings=run.settings,
        classes=model.classes,
        encoders=[EncoderCard(**vars(encoder), precision=run.precision) for encoder in model.encoders],
        unit_features=model.head.unit_features,
        predictions_sha256=file_digest(folder / "predictions.csv"),
    )
    tensors = {"head.weight": model.head.weight, "head.bias": model.head.bias}
    if model.familiarity:
        tensors |= {"familiarity.weight": model.familiarity.weight, "familiarity.bias": model.familiarity.bias}
    for number, encoder in enumerate(model.encoders):
        tensors |= {f"encoders.{number}.{name}": value for name, value in encoder.tuned.items()}

    if model.thresholds:
        write_thresholds(model.thresholds, folder)
    if run.history is not None:
        write_csv(run.history, folder / "history.csv")
    run.evidence.to_parquet(folder / "evidence.parquet", index=False)
    (folder / "summary.json").write_text(json.dumps(run.summary, indent=2) + "\n", encoding="utf-8")
    (folder / "model.safetensors").write_bytes(save({name: np.array(t, order="C") for name, t in tensors.items()}))
    (folder / "model.json").write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")


def read_model(folder: Path, with_thresholds: bool = True) -> tuple[ModelCard, Model]:
    if not is_run(folder):
        raise InputError(f"{folder} is not a run: it has no model.json written by outgrow. Give the --out of adapt.")
    stored = json.loads((folder / "model.json").read_bytes())
    if stored.get("format_version") != FORMAT_VERSION:
        raise InputError(f"{folder} has format version {stored.get('format_version')}. Upgrade outgrow to open it.")
    try:
        card, tensors = ModelCard(**stored), load_file(folder / "model.safetensors")
        head = Head(tensors["head.weight"], tensors["head.bias"], card.unit_features)
        if head.bias.shape[-1] != len(card.classes):
            raise ValueError("its classes and its weights differ in number")
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise _damaged(folder, error) from error

    encoders = []
    for number, entry in enumerate(card.encoders):
        prefix = f"encoders.{number}."
        tuned = {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
        encoders.append(Encoder(entry.name, entry.revision, entry.family, entry.preprocessing, tuned))
    parts = [tensors[name] for name in ("familiarity.weight", "familiarity.bias") if name in tensors]
    thresholds = read_thresholds(folder, card.classes) if with_thresholds else Thresholds()
    familiarity = Familiarity(*parts) if parts else None
    return card, Model(card.classes, encoders, head, None, familiarity, thresholds, card.encoders[0].precision)


def read_run(folder: Path) -> Run:
    card, model = read_model(folder)
    try:
        evidence = pd.read_parquet(folder / "evidence.parquet")
        summary = json.loads((folder / "summary.json").read_bytes())
        history = pd.read_csv(folder / "history.csv") if (folder / "history.csv").exists() else None
    except (OSError, ValueError) as error:
        raise _damaged(folder, error) from error
    return Run(model, card.method, card.settings, card.encoders[0].precision, evidence, summary, history)


def _damaged(folder: Path, error: Exception) -> InputError:
    return InputError(f"The run in {folder} is damaged ({error}). Restore it from a copy, or adapt again.")
