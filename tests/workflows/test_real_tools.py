"""Each tool's own loader opens what `labels` writes, and what the tool then saves brings a person's work back."""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

import outgrow
from outgrow.data.formats.recognition import recognise
from outgrow.data.tables.documents import Document

from helpers import free_port, labels_from, skip_outside_ci, wait_until

pytestmark = pytest.mark.slow

WRONG, CORRECTION, RIGHT = "red/0.png", "blue", "green/1.png"
BROUGHT_BACK = {WRONG: CORRECTION, RIGHT: "green"}
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "FIFTYONE_DO_NOT_TRACK": "true"}


def program(variable):
    if not os.environ.get(variable):
        skip_outside_ci(f"needs the labelling tools: set {variable}, as .ci/run does")
    return os.environ[variable]


@pytest.fixture
def use(swatches):
    """Runs a script of tools/, in which a person changes the label of WRONG and confirms that of RIGHT."""
    python = program("OUTGROW_TEST_TOOLS")

    def call(tool, **environment):
        script = Path(__file__).parent / "tools" / f"use_{tool}.py"
        environment = os.environ | OFFLINE | {"HOME": str(swatches), "HF_HOME": str(swatches / "hub")} | environment
        command = [python, script, WRONG, CORRECTION, RIGHT]
        done = subprocess.run(command, cwd=swatches, env=environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return call


@pytest.fixture
def expected(run):
    """Each image's label, width and height."""
    return {name: [label, 48, 40] for name, label in outgrow.load_run(run).predictions[["image", "label"]].to_numpy()}


@pytest.fixture
def mongodb(tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("mongodb")
    command = [program("OUTGROW_TEST_MONGOD"), "--dbpath", folder, "--port", str(port), "--nounixsocket"]

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([*command, "--bind_ip", "127.0.0.1"], stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(is_listening)
            yield f"mongodb://127.0.0.1:{port}"
        finally:
            server.kill()


def test_torchvision(run, expected, swatches):
    from torchvision.datasets import ImageFolder

    outgrow.export_labels(run, "folders", swatches / "sorted")
    dataset = ImageFolder(swatches / "sorted")
    names = [Path(path).resolve().relative_to(swatches / "images").as_posix() for path, _ in dataset.samples]
    loaded = [[dataset.classes[number], *image.size] for image, number in dataset]
    assert dict(zip(names, loaded, strict=True)) == expected


def test_datasets(use, run, expected, swatches):
    for out in ("huggingface", "huggingface.parquet"):
        outgrow.export_labels(run, "huggingface", swatches / out)
    assert use("datasets") == {"folder": expected, "parquet": expected}
    for name in ("from-folder.parquet", "from-parquet.parquet"):
        assert labels_from(swatches / name, swatches / "images") == BROUGHT_BACK


def test_pycocotools(use, run, expected, swatches):
    outgrow.export_labels(run, "coco", swatches / "coco.json")
    assert use("pycocotools") == expected
    assert labels_from(swatches / "corrected.json", swatches / "images") == BROUGHT_BACK


def test_label_studio(use, run, expected, swatches):
    outgrow.export_labels(run, "label-studio", swatches / "label-studio")
    assert use("label_studio") == expected
    for name in ("corrected.json", "JSON_MIN/result.json", "CSV/result.csv"):
        assert labels_from(swatches / name, swatches / "images") == BROUGHT_BACK


def test_datumaro(use, run, expected, swatches):
    outgrow.export_labels(run, "cvat", swatches / "cvat")
    assert use("datumaro") == expected
    assert labels_from(swatches / "corrected", swatches / "images") == BROUGHT_BACK
    every_label = {name: label for name, (label, *_) in expected.items()} | BROUGHT_BACK
    for name in ("imagenet", "imagenet-lists"):
        found = recognise(Document(swatches / name), by_person=False).found
        assert {finding.image: finding.labels[0] for finding in found} == every_label


def test_fiftyone(use, mongodb, run, expected, swatches):
    outgrow.export_labels(run, "fiftyone", swatches / "fiftyone")
    assert use("fiftyone", FIFTYONE_DATABASE_URI=mongodb) == expected
    assert labels_from(swatches / "corrected", swatches / "images") == BROUGHT_BACK
