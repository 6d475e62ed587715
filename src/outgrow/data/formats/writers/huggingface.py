"""A Hugging Face dataset: an imagefolder, or one Parquet file with the images inside it."""

import json
from itertools import batched
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from outgrow import progress
from outgrow.data.formats import marks as mark
from outgrow.data.formats.writers.export import Export, Item, Steps, Writer
from outgrow.data.formats.writers.image_files import file_content, flat_names, place

PARQUET_FILE = "train.parquet"
_METADATA = "train/metadata.jsonl"
_ROWS_IN_A_GROUP = 100  # what `datasets` itself uses for images
_RULE = (
    f"Change each wrong label, and set {mark.CHECKED!r} on those that are right. Only those come back as your labels."
)


def write(export: Export, folder: Path) -> Steps:
    return _write_parquet(export, folder) if export.is_file else _write_imagefolder(export, folder)


def _write_imagefolder(export: Export, folder: Path) -> Steps:
    """In one flat folder, since `datasets` takes any folder called test or val for a split."""
    names = flat_names(export)
    place(export, (folder / _METADATA).parent, names)
    with (folder / _METADATA).open("w", encoding="utf-8") as file:
        for name, item in zip(names, export.items, strict=True):
            print(json.dumps({"file_name": name, **_row(item)}, ensure_ascii=False), file=file)
    return Steps(
        f"Load it in Python:\n  datasets.load_dataset('imagefolder', data_dir={str(export.out)!r}, split='train')",
        f"{_RULE} Edit {export.path_of(_METADATA)}, or save the dataset with to_parquet and give that file instead.",
        export.out,
    )


def _write_parquet(export: Export, folder: Path) -> Steps:
    picture_type = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    types = {"image": picture_type, "label": pa.int64(), "confidence": pa.float64()}
    types |= {name: pa.bool_() if name == mark.CHECKED else pa.string() for name in mark.ALL}
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": export.classes}}
    schema = pa.schema(types, {"huggingface": json.dumps({"info": {"features": features}})})
    numbers = {name: number for number, name in enumerate(export.classes)}
    pairs = zip(progress.counted("Writing the images", export.items), export.pictures(), strict=True)
    with pq.ParquetWriter(folder / PARQUET_FILE, schema) as file:
        for group in batched(pairs, _ROWS_IN_A_GROUP, strict=False):
            rows = [
                _row(item)
                | {
                    "image": {"bytes": file_content(picture), "path": item.name},
                    "label": numbers.get(item.label or "", -1),
                }
                for item, picture in group
            ]
            file.write_table(pa.Table.from_pylist(rows, schema))
    return Steps(
        f"Load it in Python:\n  datasets.load_dataset('parquet', data_files={str(export.out)!r}, split='train')",
        f"{_RULE} Save the dataset with to_parquet.",
        "CORRECTED.parquet",
    )


def _row(item: Item) -> dict[str, Any]:
    return {"label": item.label, "confidence": item.confidence, **item.label_marks, **item.image_marks}


WRITER = Writer(write, PARQUET_FILE)
