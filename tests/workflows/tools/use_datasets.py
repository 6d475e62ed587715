"""Loads both forms of the Hugging Face export with `datasets`, corrects them, and saves them."""

import json
import sys

import datasets

wrong, correction, right = sys.argv[1:]
loaded = {}
for name, dataset in {
    "folder": datasets.load_dataset("imagefolder", data_dir="huggingface", split="train"),
    "parquet": datasets.load_dataset("parquet", data_files="huggingface.parquet", split="train"),
}.items():
    feature = dataset.features["label"]
    to_name, to_cell = (feature.int2str, feature.str2int) if name == "parquet" else (str, str)
    loaded[name] = {row["outgrow_image"]: [to_name(row["label"]), *row["image"].size] for row in dataset}

    def correct(image, label, checked, cell=to_cell(correction)):  # noqa: B008
        return {"label": cell if image == wrong else label, "checked": checked or image == right}

    dataset.map(correct, input_columns=["outgrow_image", "label", "checked"]).to_parquet(f"from-{name}.parquet")
print(json.dumps(loaded))
