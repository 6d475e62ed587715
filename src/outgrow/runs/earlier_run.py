"""What a person has entered in a run folder, as the next run there finds it."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from outgrow.data.labels import locate, written_at
from outgrow.runs.edits import REPLACES, read_edits
from outgrow.runs.label_rows import COLUMNS, is_skip, no_rows, read_rows
from outgrow.runs.layout import AUDIT_FILE, LABELS_FILE, predictions_edited
from outgrow.runs.record import RunRecord
from outgrow.runs.storage import read_evidence


class EarlierRun:
    """Changes nothing on the disk. The earlier run, which may be large, is read only if there is something to keep."""

    def __init__(self, folder: Path, names: pd.Series) -> None:
        """`names` are those of the next run's images."""
        self.folder, self.names = folder, names

    @cached_property
    def run(self) -> RunRecord | None:
        return read_evidence(self.folder)

    @cached_property
    def edits(self) -> tuple[pd.DataFrame, list[str]]:
        is_edited = predictions_edited(self.folder)
        return read_edits(self.folder, self.run) if is_edited and self.run else (no_rows(), [])

    def rows(self, name: str) -> pd.DataFrame:
        """Of the labels or the audit, with the edits to the predictions that are newer."""
        rows, edits = self._stored(name), self.edits[0]
        if edits.empty or not self.run:
            return rows
        audit, taught = self._stored(AUDIT_FILE), self.run.evidence["sha256"][self.run.taught]
        audited = edits["sha256"].isin(audit["sha256"]) & ~edits["sha256"].isin(taught)  # and still not trained on
        edits = edits[audited if name == AUDIT_FILE else ~audited]
        entered = pd.concat([audit, self._stored(LABELS_FILE)]).reindex(columns=[*COLUMNS, REPLACES])
        rivals = edits.merge(entered[~is_skip(entered)], on="sha256", suffixes=("", "_entered"))
        beaten = rivals["sha256"][(rivals["time_entered"] >= rivals["time"]) | (rivals[REPLACES] == rivals["label"])]
        edits = edits[~edits["sha256"].isin(beaten)]
        return pd.concat([rows[~rows["sha256"].isin(edits["sha256"])], edits], ignore_index=True).fillna("")

    def _stored(self, name: str) -> pd.DataFrame:
        """A row that was written by hand means the earlier run's image, unless it names one that is new.

        A row that has a time of its own and no hash had that taken out, so as to mean the image as it is now.
        """
        rows, path = read_rows(self.folder / name), self.folder / name
        if not (rows["sha256"] == "").any() or not self.run:
            return rows
        is_new = rows["image"].isin(self.names) & ~rows["image"].isin(self.run.evidence["image"])
        by_hand = (rows["sha256"] == "") & (rows["time"] >= written_at(path)) & ~is_new
        rows.loc[by_hand, "sha256"] = locate(rows[by_hand], self.run.evidence, path)["sha256"]
        return rows
