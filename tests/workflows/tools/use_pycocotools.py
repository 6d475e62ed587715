"""Loads the COCO export with pycocotools, corrects it, and saves it."""

import json
import sys
from pathlib import Path

from pycocotools.coco import COCO

wrong, correction, right = sys.argv[1:]
coco = COCO("coco.json")
loaded = {}
for image in coco.loadImgs(coco.getImgIds()):
    [annotation] = coco.loadAnns(coco.getAnnIds(imgIds=image["id"]))
    loaded[image["file_name"]] = [coco.cats[annotation["category_id"]]["name"], image["width"], image["height"]]
    if image["file_name"] == wrong:
        [annotation["category_id"]] = coco.getCatIds(catNms=[correction])
    annotation["attributes"]["checked"] = image["file_name"] == right
Path("corrected.json").write_text(json.dumps(coco.dataset))
print(json.dumps(loaded))
