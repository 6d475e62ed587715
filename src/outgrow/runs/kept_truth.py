"""The true labels that a run's report was given. They only ever score: nothing that fits a model reads them."""

from pathlib import Path

import pandas as pd

from outgrow.errors import InputError
from outgrow.runs.folder_swap import run_folder_lock
from outgrow.runs.layout import TRUTH_FILE
from outgrow.util.atomic_files import replacing

COLUMNS = ["image", "sha256", "label"]  # a row that matched no image has only `image`


def read_kept_truth(folder: Path) -> pd.DataFrame | None:
    path = folder / TRUTH_FILE
    try:
        return pd.read_parquet(path)[COLUMNS] if path.exists() else None
    except (OSError, ValueError, KeyError) as error:
        raise InputError(
            f"{TRUTH_FILE} is damaged. Give the true labels to outgrow report again, or drop them with --forget-truth."
        ) from error


def keep_truth(rows: pd.DataFrame | None, folder: Path) -> None:
    """In place of any that the folder has. None only drops those."""
    with run_folder_lock(folder):
        if rows is None:
            (folder / TRUTH_FILE).unlink(missing_ok=True)
            return
        with replacing(folder / TRUTH_FILE) as staging:
            rows.to_parquet(staging, index=False)
