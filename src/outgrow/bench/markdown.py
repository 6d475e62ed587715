"""A benchmark's tables, as Markdown and CSV."""

from pathlib import Path

import pandas as pd

from outgrow.data.tables.cell_text import write_csv


def save_suite(folder: Path, name: str, scores: pd.DataFrame, text: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(scores, folder / f"{name}.csv")
    (folder / f"{name}.md").write_text(text + "\n", encoding="utf-8")


def markdown(table: pd.DataFrame, decimals: int = 1) -> str:
    def text(value: object) -> str:
        if pd.isna(value):
            return ""
        if isinstance(value, float):
            return f"{value:.{decimals}f}"
        return str(value).replace("|", r"\|").replace("<", "&lt;")

    header = ["", *table.columns]
    alignment = ["---", *("--:" for _ in table.columns)]
    return "\n".join("| " + " | ".join(map(text, line)) + " |" for line in [header, alignment, *table.itertuples()])
