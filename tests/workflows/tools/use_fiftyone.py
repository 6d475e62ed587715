"""Loads the FiftyOne export, corrects it, and saves it, by the steps that `outgrow labels` prints."""

import json
import sys

import setuptools  # noqa: F401  (it supplies distutils, which FiftyOne imports)

# isort: split
import fiftyone as fo

wrong, correction, right = sys.argv[1:]
dataset = fo.Dataset.from_dir("fiftyone", fo.types.FiftyOneImageClassificationDataset)
dataset.compute_metadata(num_workers=1)
loaded = {}
for sample in dataset:
    label = sample.ground_truth
    loaded[label.outgrow_image] = [label.label, sample.metadata.width, sample.metadata.height]
    if label.outgrow_image == wrong:
        label.label = correction
    if label.outgrow_image == right:
        sample.tags.append("checked")
    sample.save()
dataset.export("corrected", dataset_type=fo.types.FiftyOneDataset, export_media=False)
print(json.dumps(loaded))
