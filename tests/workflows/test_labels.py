"""`labels` writes a run for other tools, loses nothing in doing so, and takes back only a person's work."""

import json
import os
import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest
from PIL import ExifTags, Image
from typer.testing import CliRunner

import outgrow
from outgrow.cli.main import app
from outgrow.data.formats.recognition import recognise
from outgrow.data.formats.writers import FORMATS
from outgrow.data.tables.documents import Document

from helpers import labels_from, paint

FILES = {
    "label-studio": "a.json",
    "cvat": "a.xml",
    "coco": "a.json",
    "huggingface": "a.parquet",
    "megadetector": "a.json",
}
OUTPUTS = [*((name, "export") for name in FORMATS), *FILES.items()]


def exported(path):
    return {one.image: one.labels[0] if one.labels else None for one in recognise(Document(path), False).found}


def labels_of(run):
    return dict(outgrow.load_run(run).predictions[["image", "label"]].to_numpy())


def content(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("format", "name"), OUTPUTS)
def test_an_export_holds_the_labels_and_none_comes_back_as_a_persons(run, swatches, format, name):
    before = content(swatches / "images")
    assert outgrow.export_labels(run, format, swatches / name).images == 60
    assert exported(swatches / name) == labels_of(run)
    with pytest.raises(outgrow.InputError, match="has 60 labels that no person"):
        labels_from(swatches / name, swatches / "images")
    assert content(swatches / "images") == before


@pytest.mark.parametrize("format", FORMATS)
def test_given_labels_come_back_and_audited_ones_stay_untaught(adapt, run, swatches, format):
    adapt(out=run, precision="fp32", labels={"red/3.png": "blue"})
    session = outgrow.Review(run)
    [audited] = session.next("audit", 1)
    session.label("audit", {audited: (other := "red" if audited.startswith("green") else "green")})
    outgrow.export_labels(run, format, swatches / "export")
    assert exported(swatches / "export") == labels_of(run) | {"red/3.png": "blue", audited: other}
    assert labels_from(swatches / "export", swatches / "images") == {"red/3.png": "blue"}


def test_moving_a_link_corrects_the_run(adapt, run, swatches):
    out = swatches / "sorted"
    outgrow.export_labels(run, "folders", out)
    assert (out / "red/0.png").readlink() == swatches / "images/red/0.png"
    (out / "red/0.png").rename(out / "blue/0.png")
    (swatches / "images/red/0.png").rename(swatches / "images/renamed.png")
    again = adapt(out=run, precision="fp32", labels=out)
    assert again.predictions.query("label_from == 'taught'")[["image", "label"]].to_numpy().tolist() == [
        ["renamed.png", "blue"]
    ]

    record = out / "outgrow.json"
    record.write_text(record.read_text().replace('"checked": false', '"checked": true', 1))
    assert len(labels_from(out, swatches / "images")) == 60


def test_a_changed_megadetector_class_comes_back_though_its_confidence_stayed(run, swatches):
    outgrow.export_labels(run, "megadetector", path := swatches / "md.json")
    results = json.loads(path.read_bytes())
    last = results["images"][-1]
    last["detections"][0]["classifications"][0][0] = "0"
    path.write_text(json.dumps(results))
    assert labels_from(path, swatches / "images") == {last["file"]: "blue"}


def test_only_exports_what_is_worth_a_look(run, swatches):
    table, out = outgrow.load_run(run).predictions.sort_values("confidence", kind="stable"), swatches / "a.json"
    changed = list(table["image"][table["label"] != table["blackbox_label"]])
    (run / "labels.csv").write_text(f"image,label\n{changed[0]},red\n")
    outgrow.export_labels(run, "coco", out, only="changed")
    assert list(exported(out)) == changed[1:] != []

    (run / "labels.csv").unlink()
    level = float(table["confidence"].iloc[4:6].mean())
    outgrow.export_labels(run, "coco", out, only="unsure", unsure_below=level)
    assert list(exported(out)) == list(table["image"][:5])
    outgrow.set_thresholds(run, unsure_below=level)
    assert outgrow.export_labels(run, "coco", out, only="unsure").images == 5
    assert outgrow.export_labels(run, "coco", swatches / "none", only="unsure", unsure_below=0.01).images == 0
    assert not (swatches / "none").exists()


def test_a_second_round_keeps_the_labels_of_the_first(adapt, run, swatches):
    adapt(out=run, precision="fp32", labels={"red/3.png": "blue"})
    arguments = ["labels", str(run), "--format", "cvat", "--only", "changed", "--out", str(swatches / "export")]
    assert "--labels EXPORTED.zip" in CliRunner().invoke(app, arguments).output
    file = swatches / "export/annotations.xml"
    file.write_text(file.read_text().replace('name="checked">false', 'name="checked">true', 1))
    for labels in (file, file, None):
        assert adapt(out=run, precision="fp32", labels=labels).taught.sum() == 2


def test_an_exports_label_gives_way_only_to_a_newer_one(adapt, run, swatches):
    for seconds, (name, label) in enumerate({"old": "green", "new": "blue"}.items(), 1):
        outgrow.export_labels(run, "folders", swatches / name)
        next((swatches / name).glob("*/0.png")).rename(swatches / name / label / "0.png")
        for path in [swatches / name, *(swatches / name).rglob("*")]:
            os.utime(path, (seconds, seconds), follow_symlinks=False)
    (swatches / "mine.csv").write_text("image,label\nred/3.png,red\nred/0.png,red")
    os.utime(swatches / "mine.csv", (0, 0))
    for labels in ("mine.csv", "new", "old", "mine.csv"):
        last = adapt(out=run, precision="fp32", labels=swatches / labels)
    assert dict(last.given[["image", "label"]].to_numpy()) == {"red/3.png": "red", "red/0.png": "blue"}


def test_a_models_labels_never_come_back_as_a_persons(adapt, run, swatches):
    with pytest.raises(outgrow.InputError, match="just as outgrow wrote them"):
        adapt(labels=run / "predictions.csv")
    unsure = pd.DataFrame({"image": ["red/0.png", "red/3.png"], "label": "unsure", "confidence": 0.5})
    outgrow.export_labels(unsure, "megadetector", swatches / "a.json")
    with pytest.raises(outgrow.InputError, match="no answers"):
        adapt(labels=swatches / "a.json")


def test_true_labels_find_the_images_that_an_export_renamed(adapt, swatches):
    (swatches / "images/red/0.png").rename(swatches / "images/red/0")
    run = adapt(out=swatches / "run")
    outgrow.export_labels(run, "cvat", swatches / "export")
    file = swatches / "export/annotations.xml"
    file.write_text(file.read_text().replace('name="checked">false', 'name="checked">true'))
    assert outgrow.evaluate(swatches / "run", swatches / "export").model.images == len(run.predictions)


def test_an_export_that_nobody_looked_at_is_not_the_truth(run, swatches):
    outgrow.export_labels(run, "folders", swatches / "export")
    with pytest.raises(outgrow.InputError, match="no person is known"):
        outgrow.evaluate(run, swatches / "export")


@pytest.fixture
def awkward(tmp_path):
    """The output of predict, with names that files, XML and JSON must be careful of."""
    labels = {
        "camA/1.png": "cat/dog",
        "camB/1.png": "cat_dog",
        "camB/1.PNG": "a",
        "camA__1.png": "A",
        "no ending": "..",
        "test/<é> & %20?.png": "no_label",
        "x.png": '=1+"<b>"',
        "y.png": "CON",
        "z.png": "unsure",
    }
    for number, name in enumerate(labels):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        paint("red", number).save(tmp_path / "photos" / name, "PNG")
    return pd.DataFrame({"image": list(labels), "label": list(labels.values()), "confidence": 0.5})


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "label-studio"])
def test_awkward_names_come_back_as_they_were(awkward, tmp_path, format):
    out = tmp_path / "export"
    outgrow.export_labels(awkward, format, out, images=tmp_path / "photos", copy=True)
    paths = [str(path).casefold() for path in out.rglob("*") if not path.is_symlink()]
    assert len(set(paths)) == len(paths)
    assert set(content(tmp_path / "photos").values()) <= set(content(out).values())

    for path in (path for path in out.rglob("*") if path.suffix in (".json", ".jsonl", ".xml")):
        confirmed = (
            path.read_text().replace('checked": false', 'checked": true').replace('"checked">false', '"checked">true')
        )
        path.write_text(confirmed)
    assert labels_from(out, tmp_path / "photos") == dict(awkward[["image", "label"]][:-1].to_numpy())


def test_the_label_studio_interface_has_each_class_as_text(awkward, tmp_path):
    outgrow.export_labels(awkward, "label-studio", tmp_path / "tasks.json", images=tmp_path / "photos")
    choices = [choice.get("value") for choice in ElementTree.parse(tmp_path / "tasks.config.xml").iter("Choice")]
    assert choices == sorted(awkward["label"][:-1])
    tasks = json.loads((tmp_path / "tasks.json").read_bytes())
    assert tasks[5]["data"]["image"] == "/data/local-files/?d=photos/test/%3C%C3%A9%3E%20%26%20%2520%3F.png"


def test_the_output_of_predict(run, swatches):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    (swatches / "new").mkdir()
    paint("blue", 99).save(swatches / "new/turned.jpg", exif=exif)
    outgrow.predict(run, swatches / "new", probabilities=True, out=(new := swatches / "new.csv"))
    with pytest.raises(outgrow.InputError, match="as --images"):
        outgrow.export_labels(new, "coco", swatches / "a.json")
    with pytest.raises(outgrow.InputError, match="Give --only unsure"):
        outgrow.export_labels(new, "megadetector", swatches / "a.json", only="changed")
    outgrow.export_labels(new, "coco", swatches / "a.json", images=swatches / "new")
    coco = json.loads((swatches / "a.json").read_bytes())
    assert [category["name"] for category in coco["categories"]] == ["blue", "green", "red"]
    assert coco["annotations"][0]["bbox"] == [0, 0, 40, 48]


def test_images_in_memory_become_files(adapt, tmp_path):
    colours = ["red", "green", "blue"] * 4
    run = adapt([paint(colour, number) for number, colour in enumerate(colours)], colours, precision="fp32")
    outgrow.export_labels(run, "folders", tmp_path / "sorted")
    assert Image.open(tmp_path / "sorted/green/1.png").tobytes() == paint("green", 1).tobytes()


def test_only_an_untouched_export_is_replaced(run, swatches):
    out = swatches / "export"
    outgrow.export_labels(run, "folders", out)
    outgrow.export_labels(run, "folders", out, only="changed")
    links = list(out.glob("*/*"))
    assert len(links) < 60
    links[0].rename(out / links[0].name)
    outgrow.export_labels(run, "label-studio", swatches / "tasks.json")
    (swatches / "tasks.config.xml").write_text("<View>mine</View>")
    before = content(swatches)
    for format, path in [
        ("folders", out),
        ("folders", run),
        ("coco", run / "model.json"),
        ("label-studio", swatches / "tasks.json"),
    ]:
        with pytest.raises(outgrow.InputError, match="left alone"):
            outgrow.export_labels(run, format, path, only="changed")
    with pytest.raises(outgrow.InputError, match="inside the image folder"):
        outgrow.export_labels(run, "folders", swatches / "images/sorted")
    assert content(swatches) == before


def test_a_failed_export_leaves_the_earlier_one(run, swatches):
    outgrow.export_labels(run, "coco", swatches / "export", copy=True)
    shutil.move(swatches / "images", swatches / "moved")
    before, names = content(swatches), set(swatches.iterdir())
    with pytest.raises(outgrow.InputError, match="give it with --images"):
        outgrow.export_labels(run, "cvat", swatches / "export")
    assert (content(swatches), set(swatches.iterdir())) == (before, names)
    assert outgrow.export_labels(run, "cvat", swatches / "export", images=swatches / "moved").images == 60
