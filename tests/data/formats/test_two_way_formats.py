"""Reading the files of the tools that labels also go back to."""

import csv
import json
import shlex
import zipfile

import jmespath
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from outgrow import InputError
from outgrow.data.formats.recognition import recognise
from outgrow.data.tables.documents import Document


@pytest.fixture
def save(tmp_path):
    def call(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return path

    return call


def read(path, by_person=False):
    """Each image's best label and its score, from the box that ranks highest. None if there is no answer."""
    best = {}
    for one in sorted(recognise(Document(path), by_person).found, key=lambda one: one.box or 0):
        best[one.image] = (one.labels[0], *one.scores[:1]) if one.labels else None
    return best


def remedies(path, records):
    """What each line of options in the error about rivals would read from each record."""
    with pytest.raises(InputError, match="Say which to read") as error:
        read(path)
    readings = []
    for line in str(error.value).splitlines()[1:]:
        fields = [word.partition("=")[2] for word in shlex.split(line.partition(": ")[2])[1::2]]
        readings.append([tuple(jmespath.search(field, record) for field in fields) for record in records])
    return readings


@pytest.mark.parametrize(
    "content",
    [
        [{"image": "a.jpg", "label": "cat"}],
        [{"file": "a.jpg", "detections": [{"label": "cat", "score": 0.9}]}],
        [{"data": {"image": "a.jpg"}, "predictions": [{"label": "cat"}]}],
        {"images": ["a.jpg"], "labels": ["cat"], "categories": ["cat", "dog"]},
        {"samples": [{"filepath": "a.jpg", "label": "cat"}]},
        {"image": {"0": "a.jpg"}, "labels": {"0": "cat"}},
        [],
    ],
)
def test_a_file_without_a_tools_marks_is_not_taken_for_its(save, content):
    assert recognise(Document(save("labels.json", content)), False) is None


def box(confidence, *classifications, category="1"):
    return {"category": category, "conf": confidence, "bbox": [0, 0, 1, 1], "classifications": classifications}


def megadetector(*images, **more):
    names = {"0": "fox", "1": "elk", "2": "elk"}
    categories = {"detection_categories": {"1": "animal", "2": "person"}, "classification_categories": names}
    return {**categories, "images": images, **more}


def test_megadetector_gives_the_classes_of_the_surest_box(save):
    content = megadetector(
        {"file": "two.jpg", "detections": [box(0.3, ["1", 0.99]), box(0.9, ["0", 0.6]), box(0.95, category="2")]},
        {"file": "one name.jpg", "detections": [box(0.9, ["0", 0.375], ["1", 0.25], ["2", 0.25])]},
        {"file": "faint.jpg", "detections": [box(0.02, ["0", 0.9])]},
        {"file": "empty.jpg", "detections": []},
        {"file": "broken.jpg", "failure": "Failure image access", "detections": None},
    )
    answers = {"two.jpg": ("fox", 0.6), "one name.jpg": ("elk", 0.5)}
    assert read(save("md.json", content)) == answers | dict.fromkeys(["faint.jpg", "empty.jpg", "broken.jpg"])
    content["info"] = {"detector_metadata": {"conservative_detection_threshold": 0.01}}
    assert read(save("md.json", content))["faint.jpg"] == ("fox", 0.9)


def test_megadetector_without_a_classifier_gives_its_own_categories(save):
    content = megadetector({"file": "a.jpg", "detections": [box(0.4), box(0.8, category="2"), box(0.9, category="7")]})
    assert read(save("md.json", content)) == {"a.jpg": ("person", 0.8)}
    bare = [{"file": "a.jpg", "detections": [{"category": "animal", "confidence": 0.9, "bbox": [1, 2, 30, 40]}]}]
    assert read(save("md.json", bare)) == {"a.jpg": ("animal", 0.9)}


def test_only_verified_megadetector_images_are_a_persons(save):
    images = [{"file": name, "detections": [box(0.9, ["0", 0.8])]} for name in ("a.jpg", "b.jpg")]
    with pytest.raises(InputError, match="manually_checked"):
        read(save("md.json", megadetector(*images)), by_person=True)
    images[1]["manually_checked"] = True
    assert read(save("md.json", megadetector(*images)), by_person=True) == {"b.jpg": ("fox",)}


def result(control="choice", score=None, **value):
    return {"from_name": control, "to_name": "image", "value": value} | ({"score": score} if score else {})


def task(image, predictions=(), annotations=()):
    return {"data": {"photo": image}, "predictions": list(predictions), "annotations": list(annotations)}


def test_label_studio_keeps_predictions_apart_from_what_people_submitted(save):
    cat, dog = ({"result": [result(choices=[name])]} for name in ("cat", "dog"))
    tasks = [
        task("/data/upload/3/7bcd0680-a.jpg", [cat | {"score": 0.7}], [dog]),
        task("http://host/data/local-files/?d=my%20photos/b.jpg", [cat], [dog | {"was_cancelled": True}]),
        task("s3://bucket/upload/c.jpg", [], [cat, dog | {"ground_truth": True}]),
        task("d.jpg", [cat], [cat | {"parent_prediction": 4, "lead_time": None}]),
    ]
    path = save("export.json", tasks)
    assert read(path) == {
        "a.jpg": ("cat", 0.7),
        "my photos/b.jpg": ("cat",),
        "s3://bucket/upload/c.jpg": None,
        "d.jpg": ("cat",),
    }
    assert read(path, by_person=True) == {
        "a.jpg": ("dog",),
        "my photos/b.jpg": None,
        "s3://bucket/upload/c.jpg": ("dog",),
    }


def test_label_studio_predictions_that_are_only_numbers_are_found_in_the_annotations(save):
    annotation = {"result": [result(choices=["dog"])], "prediction": {"result": [result(choices=["cat"])]}}
    assert read(save("export.json", [task("a.jpg", [17], [annotation])])) == {"a.jpg": ("cat",)}


def test_label_studio_taxonomies_and_rectangles(save):
    note = result("note", text=["blurred"])
    taxonomy = task("a.jpg", [], [{"result": [result(taxonomy=[["animal", "cat"]]), note, {"type": "relation"}]}])
    assert read(save("export.json", [taxonomy])) == {"a.jpg": ("cat",)}
    small, large = (
        {"width": side, "height": side, "rectanglelabels": [name]} for name, side in (("cat", 5), ("dog", 50))
    )
    scored, drawn = [result(score=0.9, **small), result(score=0.4, **large)], [result(**large), result(**small)]
    path = save("export.json", [task("a.jpg", [{"result": scored}], [{"result": drawn}])])
    assert (read(path), read(path, by_person=True)) == ({"a.jpg": ("cat", 0.9)}, {"a.jpg": ("dog",)})


def test_label_studio_rivals_are_refused_with_options_that_read_each(save):
    results = [result("it's", choices=["cat"]), result("light", taxonomy=[["dark", "night"]])]
    tasks = [task("a.jpg", [{"result": results, "score": 0.7}]), task("b.jpg")]
    blank = ("b.jpg", None, None)
    assert remedies(save("export.json", tasks), tasks) == [
        [("a.jpg", "cat", 0.7), blank],
        [("a.jpg", "night", 0.7), blank],
    ]
    boxes = [result(score=score, rectanglelabels=[name]) for name, score in (("cat", 0.2), ("dog", 0.6))]
    tasks[0] = task("a.jpg", [{"model_version": "v1", "result": boxes[:1]}, {"model_version": "v2", "result": boxes}])
    assert remedies(save("export.json", tasks), tasks) == [
        [("a.jpg", "cat", 0.2), blank],
        [("a.jpg", "dog", 0.6), blank],
    ]


@pytest.mark.parametrize("name", ["min.json", "export.csv"])
@pytest.mark.parametrize(
    "cell",
    [
        "cat",
        [{"taxonomy": [["animal", "cat"]]}],
        [{"width": 1, "height": 1, "rectanglelabels": ["dog"]}, {"width": 9, "height": 9, "rectanglelabels": ["cat"]}],
    ],
)
def test_label_studio_rows(save, name, cell):
    common = {"site": "north", "annotator": 1, "lead_time": 2.0}
    rows = [
        {"image": "/data/upload/3/7bcd0680-a.jpg", "kind": cell, "annotation_id": 1, **common},
        {"image": "/data/upload/3/15452d1c-b.jpg", "annotation_id": None, **common},
    ]
    path = save(name, rows)
    if name.endswith(".csv"):
        rows[0]["kind"] = cell if isinstance(cell, str) else json.dumps(cell)
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
    assert read(path, by_person=True) == {"a.jpg": ("cat",), "b.jpg": None}


def test_label_studio_rows_with_two_controls_are_refused(save):
    rows = [
        {"image": "a.jpg", "kind": "cat", "light level": "dark", "annotation_id": 1, "annotator": 1, "lead_time": 2}
    ]
    assert remedies(save("min.json", rows), rows) == [[("a.jpg", "cat")], [("a.jpg", "dark")]]


def cvat(*images):
    parts = (f'<image id="{n}" name="{n}.jpg">{inner}</image>' for n, inner in enumerate(images))
    return f"<annotations><version>1.1</version>{''.join(parts)}</annotations>"


def test_cvat_tags_that_nobody_touched_are_not_a_persons(save, tmp_path):
    sources = ("manual", "semi-auto", "auto", "file")
    path = save("task/annotations.xml", cvat(*(f'<tag label="cat" source="{source}"/>' for source in sources), ""))
    with zipfile.ZipFile(tmp_path / "task.zip", "w") as archive:
        archive.write(path, "annotations.xml")
    for given in (path, path.parent, tmp_path / "task.zip"):
        assert read(given) == {f"{n}.jpg": ("cat",) for n in range(4)} | {"4.jpg": None}
        assert read(given, by_person=True) == {"0.jpg": ("cat",), "1.jpg": ("cat",), "4.jpg": None}


def test_cvat_shapes_count_only_where_there_are_no_tags(save):
    shapes = '<polygon label="cat" points="0,0;9,0;9,9"/><box label="dog" xtl="0" ytl="0" xbr="5" ybr="5"/>'
    assert read(save("a.xml", cvat(shapes))) == {"0.jpg": ("cat",)}
    assert read(save("a.xml", cvat(shapes + '<tag label="fox"/>'))) == {"0.jpg": ("fox",)}
    with pytest.raises(InputError, match="Export it as 'CVAT for images'"):
        read(save("a.xml", '<annotations><version>1.1</version><track id="0" label="cat"/></annotations>'))


def test_cvat_imagenet_lists(save):
    save("export/synsets.txt", "cat\nsea lion\n")
    path = save("export/default.txt", 'a.jpg 1\n"my photo 2".jpg 0\nc.jpg \n')
    assert read(path.parent) == {"a.jpg": ("sea lion",), "my photo 2.jpg": ("cat",), "c.jpg": None}


@pytest.mark.parametrize("prefix", ["", "export/", "export/train/"])
def test_a_folder_or_zip_with_a_subfolder_for_each_class(save, tmp_path, prefix):
    names = [prefix + name for name in ("cat/a.jpg", "dog/camera/b.jpg", "no_label/c.jpg", "dog/notes.txt")]
    with zipfile.ZipFile(tmp_path / "sorted.zip", "w") as archive:
        for name in names:
            archive.write(save(f"sorted/{name}", ""), name)
    for given in ("sorted", "sorted.zip"):
        assert read(tmp_path / given) == {"a.jpg": ("cat",), "camera/b.jpg": ("dog",), "c.jpg": None}


def test_splits_are_not_classes_and_repeated_names_keep_their_folders(save, tmp_path):
    for name in ("train/cat/1.jpg", "val/dog/1.jpg"):
        save(f"sorted/{name}", "")
        save(f"unsorted/{name.partition('/')[0]}/1.jpg", "")
    assert read(tmp_path / "sorted") == {"train/cat/1.jpg": ("cat",), "val/dog/1.jpg": ("dog",)}
    assert recognise(Document(tmp_path / "unsorted"), False) is None


def test_folders_are_not_classes_where_each_image_has_a_result_file(save, tmp_path):
    for name in ("north/1.jpg", "north/1.json", "south/2.jpg", "south/2.jpg.json"):
        save(name, {"label": "cat"})
    assert recognise(Document(tmp_path), False) is None


def test_fiftyone_labels(save):
    boxes = [{"label": n, "confidence": score, "bounding_box": [0, 0, 1, 1]} for n, score in ((0, 0.8), (1, 0.3))]
    path = save("export/labels.json", {"classes": ["cat", "dog"], "labels": {"a": 1, "b": None, "c": boxes, "d": []}})
    assert read(path) == read(path.parent) == {"a": ("dog",), "b": None, "c": ("cat", 0.8), "d": None}
    assert read(path, by_person=True) == {"a": ("dog",), "b": None, "d": None}
    assert read(save("labels.json", {"classes": None, "labels": {"a": "cat"}})) == {"a": ("cat",)}


def test_fiftyone_samples_tell_a_models_field_from_a_persons(save):
    sample = {"filepath": "data/a.jpg", "_media_type": "image", "truth": {"_cls": "Classification", "label": "dog"}}
    sample["model"] = {"_cls": "Classification", "label": "cat", "confidence": 0.7}
    samples = [sample, {"filepath": "b.jpg", "model": None}]
    folder = save("export/samples.json", {"samples": samples}).parent
    assert read(folder) == {"a.jpg": ("cat", 0.7), "b.jpg": None}
    assert read(folder, by_person=True) == {"a.jpg": ("dog",), "b.jpg": None}

    boxes = [{"label": "elk", "confidence": 0.1}, {"label": "fox", "confidence": 0.5}]
    sample["yolo-v8"] = {"_cls": "Detections", "detections": boxes}
    readings = remedies(save("samples.json", {"samples": samples}), samples)
    assert readings == [[("data/a.jpg", *answer), ("b.jpg", None, None)] for answer in (("cat", 0.7), ("fox", 0.5))]


COCO = {
    "images": [{"id": 7, "file_name": "a.jpg"}, {"id": 8, "file_name": "b.jpg"}],
    "categories": [{"id": 3, "name": "cat"}, {"id": 1, "name": "dog"}],
}


def test_coco_annotations_give_the_largest_box(save):
    boxes = [{"image_id": 7, "category_id": number, "bbox": [0, 0, side, side]} for number, side in ((3, 9), (1, 2))]
    path = save("export/annotations/instances_default.json", COCO | {"annotations": boxes})
    assert read(path, by_person=True) == read(path.parents[1]) == {"a.jpg": ("cat",), "b.jpg": None}
    save("export/annotations/instances_val.json", COCO)
    with pytest.raises(InputError, match="Give one of them"):
        read(path.parents[1])


def test_coco_results_need_their_images_file_beside_them(save):
    boxes = [
        {"image_id": 7, "category_id": n, "bbox": [0, 0, 1, 1], "score": score} for n, score in ((1, 0.9), (3, 0.2))
    ]
    path = save("results.json", boxes)
    save("damaged.json", "{")
    save("other images.json", COCO | {"images": [{"id": 1, "file_name": "z.jpg"}]})
    with pytest.raises(InputError, match="in the same folder"):
        read(path)
    save("val.json", COCO)
    assert read(path) == {"a.jpg": ("dog", 0.9), "b.jpg": None}


def shard(path, paths, **columns):
    """A column of numbers is a ClassLabel."""
    numbered = [name for name, cells in columns.items() if isinstance(cells[0], int)]
    features = {name: {"_type": "ClassLabel", "names": ["cat", "dog"]} for name in numbered}
    table = pa.table({"img": [{"bytes": b"pixels", "path": name} for name in paths], **columns})
    pq.write_table(table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})}), path)
    return path


def test_hugging_face_parquet(tmp_path):
    path = shard(tmp_path / "train.parquet", ["a.jpg", "b.jpg"], label=[1, -1])
    assert read(path) == {"a.jpg": ("dog",), "b.jpg": None}
    shard(path, ["a.jpg"], label=[1], prediction=["cat"], score=[0.5])
    assert (read(path), read(path, by_person=True)) == ({"a.jpg": ("cat", 0.5)}, {"a.jpg": ("dog",)})
    shard(path, ["a.jpg"], fine=[1], coarse=[0])
    assert remedies(path, pq.read_table(path).to_pylist()) == [[("a.jpg", 1)], [("a.jpg", 0)]]


@pytest.mark.parametrize("name", [None, "a.jpg"])
def test_hugging_face_images_without_names_of_their_own_go_by_shard_and_row(tmp_path, name):
    shard(tmp_path / "train-0.parquet", ["a.jpg", "b.jpg"], label=[0, 1])
    shard(tmp_path / "train-1.parquet", [name], label=[1])
    assert read(tmp_path) == {"train-0/0" if name else "a.jpg": ("cat",), "b.jpg": ("dog",), "train-1/0": ("dog",)}


def test_hugging_face_imagefolder(save, tmp_path):
    path = save("train/metadata.csv", "file_name,label,text\na.jpg,cat,a cat\nb.jpg,,\n")
    save("test/metadata.jsonl", {"file_name": "a.jpg", "label": "dog"})
    assert read(path) == {"a.jpg": ("cat",), "b.jpg": None}
    assert read(tmp_path) == {"train/a.jpg": ("cat",), "train/b.jpg": None, "test/a.jpg": ("dog",)}
