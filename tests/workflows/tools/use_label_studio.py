"""Checks the Label Studio export with its SDK, submits two tasks, and saves the project in three of its formats."""

import json
import sys
from pathlib import Path
from urllib.parse import unquote

from label_studio_sdk.converter import Converter
from label_studio_sdk.label_interface import LabelInterface
from PIL import Image

wrong, correction, right = sys.argv[1:]
config = Path("label-studio/config.xml").read_text(encoding="utf-8")
tasks = json.loads(Path("label-studio/tasks.json").read_bytes())
interface = LabelInterface(config)
interface.validate()
loaded = {}
for number, task in enumerate(tasks, 1):
    [prediction], name = task["predictions"], task["data"]["outgrow_image"]
    assert interface.validate_prediction(prediction)
    [label] = prediction["result"][0]["value"]["choices"]
    served = Path("label-studio", unquote(task["data"]["image"].removeprefix("/data/local-files/?d=")))
    loaded[name] = [label, *Image.open(served).size]
    task["id"] = number
    if name in (wrong, right):
        region = interface.get_control("choice").label(correction if name == wrong else label)
        submitted = {"id": number, "completed_by": 1, "lead_time": 2.5, "result": [region._dict()]}
        task["annotations"].append(submitted)

Path("corrected.json").write_text(json.dumps(tasks))
for form in ("JSON_MIN", "CSV"):
    Converter(config, ".").convert("corrected.json", form, form, is_dir=False)
print(json.dumps(loaded))
