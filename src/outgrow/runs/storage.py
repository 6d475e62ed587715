"""Writes and reads the files of a run. Every format ever released must keep loading here."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyarrow.parquet import read_schema
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from outgrow.data.images.preprocessing import Preprocessing
from outgrow.data.images.scales import Scale
from outgrow.data.tables.cell_text import write_csv
from outgrow.encoders.encoder import Encoder
from outgrow.errors import InputError
from outgrow.model.classifier import Head, Model
from outgrow.model.decision import Thresholds, read_thresholds, write_thresholds
from outgrow.model.familiarity import Familiarity
from outgrow.runs import migrations
from outgrow.runs.folder_swap import finish_swap, partial_folder
from outgrow.runs.label_rows import no_rows, read_rows
from outgrow.runs.layout import CHECKSUMMED, FORMAT, GIVEN_FILE, PREDICTIONS, is_run, stored_card
from outgrow.runs.record import RunRecord
from outgrow.util.hashing import file_digest, fingerprint

FORMAT_VERSION = 1


class EncoderCard(BaseModel):
    name: str
    revision: str
    family: str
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
    scales: list[Scale] = []
    predictions_sha256: str  # tells whether a person has edited predictions.csv since
    checksums: dict[str, str] = {}  # by file


def recover(folder: Path) -> None:
    """Finishes what a killed process left half done."""
    folder = folder.resolve()
    if folder.name and (partial_folder(folder) / "outgrow").exists():
        finish_swap(folder)
        migrations.finish_interrupted_move(folder)


def write_run(run: RunRecord, folder: Path) -> None:
    model = run.model
    write_csv(run.predictions, folder / PREDICTIONS)
    card = ModelCard(
        method=run.method,
        settings=run.settings,
        classes=model.classes,
        encoders=[EncoderCard(**vars(encoder), precision=run.precision) for encoder in model.encoders],
        unit_features=model.head.unit_features,
        scales=list(model.scales),
        predictions_sha256=file_digest(folder / PREDICTIONS),
    )
    tensors = {"head.weight": model.head.weight, "head.bias": model.head.bias}
    if model.familiarity:
        tensors |= {"familiarity.weight": model.familiarity.weight, "familiarity.bias": model.familiarity.bias}
    for number, encoder in enumerate(model.encoders):
        tensors |= {f"encoders.{number}.{name}": value for name, value in encoder.tuned.items()}

    if model.thresholds:
        write_thresholds(model.thresholds, folder)
    if run.given is not None:
        write_csv(run.given, folder / GIVEN_FILE)
    if run.history is not None:
        write_csv(run.history, folder / "history.csv")
    run.evidence.to_parquet(folder / "evidence.parquet", index=False)
    (folder / "summary.json").write_text(json.dumps(run.summary, indent=2) + "\n", encoding="utf-8")
    (folder / "model.safetensors").write_bytes(save({name: np.array(t, order="C") for name, t in tensors.items()}))
    card.checksums = {name: file_digest(folder / name) for name in CHECKSUMMED if (folder / name).exists()}
    card.checksums["model.json"] = _card_checksum(json.loads(card.model_dump_json()))
    (folder / "model.json").write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")


def _card_checksum(stored: dict[str, Any]) -> str:
    return fingerprint({name: value for name, value in stored.items() if name != "checksums"})


@contextmanager
def _reading(path: Path, checksums: Mapping[str, str]) -> Iterator[Path]:
    """Any failure in reading the file is put down to damage."""
    try:
        if path.name in checksums and file_digest(path) != checksums[path.name]:
            raise ValueError("it is not as outgrow wrote it")
        yield path
    except (OSError, ValueError, LookupError, TypeError, SafetensorError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise InputError(
            f"{path} is damaged ({reason}). Restore it from a copy, or adapt again into the same folder, "
            "which keeps your labels."
        ) from error


def read_model(folder: Path, with_thresholds: bool = True) -> tuple[ModelCard, Model]:
    recover(folder)
    if not is_run(folder):
        raise InputError(f"{folder} is not a run: it has no model.json written by outgrow. Give the --out of adapt.")
    if (version := stored_card(folder).get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(f"{folder} has format version {version}. Upgrade outgrow to open it.")
    with _reading(folder / "model.json", {}) as path:
        stored = json.loads(path.read_bytes())
        card = ModelCard(**stored)
        if card.checksums and card.checksums["model.json"] != _card_checksum(stored):
            raise ValueError("it is not as outgrow wrote it")
    with _reading(folder / "model.safetensors", card.checksums) as path:
        tensors = load_file(path)
        head = Head(tensors["head.weight"], tensors["head.bias"], card.unit_features)
        if head.bias.shape[-1] != len(card.classes):
            raise ValueError("its classes and its weights differ in number")

    encoders = []
    for number, entry in enumerate(card.encoders):
        prefix = f"encoders.{number}."
        tuned = {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
        encoders.append(Encoder(entry.name, entry.revision, entry.family, entry.preprocessing, tuned))
    parts = [tensors[name] for name in ("familiarity.weight", "familiarity.bias") if name in tensors]
    thresholds = read_thresholds(folder, card.classes) if with_thresholds else Thresholds()
    familiarity = Familiarity(*parts) if parts else None
    precision = card.encoders[0].precision
    return card, Model(card.classes, encoders, head, None, familiarity, thresholds, precision, card.scales)


def read_evidence(folder: Path) -> RunRecord | None:
    """What a run said of its images, without its model, so that damage to the other files loses no label."""
    with suppress(InputError), _reading(folder / "evidence.parquet", stored_card(folder).get("checksums", {})) as path:
        evidence = pd.read_parquet(path)
        classes = [name.removeprefix("final/") for name in evidence if name.startswith("final/")]
        return RunRecord(Model(classes, [], Head(np.zeros(0), np.zeros(0), False)), "", {}, "", evidence, {})
    return None


def read_run(folder: Path, with_thresholds: bool = True) -> RunRecord:
    card, model = read_model(folder, with_thresholds)
    with _reading(folder / "evidence.parquet", card.checksums) as path:
        evidence = pd.read_parquet(path)
    with _reading(folder / "summary.json", card.checksums) as path:
        summary = json.loads(path.read_bytes())
        if missing := [name for name in ("images", "counts", "skipped", "trust") if name not in summary]:
            raise KeyError(missing[0])
    history = None
    if (folder / "history.csv").exists():
        with _reading(folder / "history.csv", card.checksums) as path:
            history = pd.read_csv(path)
    with _reading(folder / "model.json", {}):
        settings = migrations.upgrade_settings(card.settings, card.method, card.classes, model.encoders)
    summary, precision = migrations.upgrade_summary(summary, card.method), card.encoders[0].precision
    run = RunRecord(model, card.method, settings, precision, evidence, summary, history)
    with suppress(InputError):  # a person may have spoilt that file, which the commands that need it will say
        given = read_given(folder)
        run.given = given if len(given) else None
    return run


def read_given(folder: Path) -> pd.DataFrame:
    """The rows of labels that `--labels` last gave to the run in this folder."""
    if (folder / GIVEN_FILE).exists():
        return read_rows(folder / GIVEN_FILE)
    summary = {}
    with suppress(OSError, ValueError, TypeError):
        summary = {**json.loads((folder / "summary.json").read_bytes())}
    if migrations.keeps_given_labels_in_evidence(summary):
        return migrations.given_labels_in(read_taught(folder), summary)
    return no_rows()


def read_taught(folder: Path) -> pd.DataFrame:
    """The image, sha256 and label of each label that the model learned from. Quick, however large the run."""
    with suppress(InputError), _reading(folder / "evidence.parquet", {}) as path:
        if "given_label" in read_schema(path).names:
            rows = pd.read_parquet(path, columns=["image", "sha256", "given_label"])
            return rows.dropna().rename(columns={"given_label": "label"})
    return no_rows()
