"""The names of the files in a run folder, and what can be told of it without opening the run."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from outgrow.util.hashing import file_digest, fingerprint

FORMAT = "outgrow-run"
PREDICTIONS, REPORT = "predictions.csv", "report.html"
AUDIT_FILE, LABELS_FILE = "audit.csv", "labels.csv"  # a person's, and never replaced
GIVEN_FILE = "given-labels.csv"  # what `--labels` said
TRUTH_FILE = "report-truth.parquet"  # what `report --truth` said, which also outlives the run
SHEET_MARKER = ".audit-sheet"  # there while a sheet of the audit is out, so that a new run keeps the audit's order
CHECKSUMMED = ("model.safetensors", "evidence.parquet", "summary.json", "history.csv")  # which only outgrow writes
FILES = (PREDICTIONS, "model.json", *CHECKSUMMED, REPORT)


def is_run(folder: Path) -> bool:
    """Damaged or not."""
    return stored_card(folder).get("format") == FORMAT or all((folder / name).is_file() for name in CHECKSUMMED[:3])


def stored_card(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return {**json.loads((folder / "model.json").read_bytes())}
    return {}


def predictions_edited(folder: Path) -> bool:
    path = folder / PREDICTIONS
    return path.exists() and stored_card(folder).get("predictions_sha256") != file_digest(path)


def run_stamp(folder: Path) -> str:
    """Changes whenever another run takes the folder. Labels, thresholds and the report do not change it."""
    return fingerprint(stored_card(folder))


def change_times(folder: Path) -> list[int]:
    """In nanoseconds, for each file that changes with the run or its labels. A file that is not there has 0."""
    paths = [folder / name for name in ("model.json", PREDICTIONS, AUDIT_FILE, LABELS_FILE)]
    return [path.stat().st_mtime_ns if path.exists() else 0 for path in paths]
