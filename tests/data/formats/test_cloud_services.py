import shlex

import pytest
from tool_files import answers, findings, json_lines, write, write_folder

from outgrow import InputError
from outgrow.data.answers.fields import Fields
from outgrow.data.answers.reading import read_answers

BOTH = {"cat": 0.7, "dog": 0.2}
NAMED = {"ids": ["1", "2"], "displayNames": ["dog", "cat"], "confidences": [0.2, 0.7]}


def vertex(name, **outcome):
    return {"instance": {"content": f"gs://b/{name}", "mimeType": "image/jpeg"}, **outcome}


def test_a_vertex_jobs_folder_is_read_with_its_errors(tmp_path):
    files = {
        "errors_00001.jsonl": json_lines(vertex("c.jpg", error={"code": 3})),
        "predictions_00001.jsonl": "",
        "predictions_00002.jsonl": json_lines(vertex("a.jpg", prediction=NAMED), vertex("b.jpg", prediction={})),
    }
    found = answers(write_folder(tmp_path / "job", files))
    assert found == {"gs://b/a.jpg": BOTH, "gs://b/b.jpg": {}, "gs://b/c.jpg": {}}


def test_vertex_boxes_are_read_from_a_file_without_an_ending(tmp_path):
    text = json_lines(vertex("a.jpg", prediction=NAMED | {"bboxes": [[0, 1, 0, 1]] * 2}))
    assert answers(write(tmp_path / "prediction.results-00000-of-00001", text)) == {"gs://b/a.jpg": {"cat": 0.7}}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ({"prediction": [0.2, 0.8]}, {0: 0.2, 1: 0.8}),
        ({"probabilities": [0.2, 0.8]}, {0: 0.2, 1: 0.8}),
        ({"predictions": [[0.2, 0.8]]}, {0: 0.2, 1: 0.8}),
        ([0.2, 0.8], {0: 0.2, 1: 0.8}),
        ([[0.2, 0.8]], {0: 0.2, 1: 0.8}),
        ("0.2,0.8\n", {0: 0.2, 1: 0.8}),
        ({"probabilities": [0.2, 0.7], "labels": ["dog", "cat"], "predicted_label": "cat"}, BOTH),
        ({"prediction": [[0.0, 0.3, 0, 0, 1, 1], [2.0, 0.9, 0, 0, 1, 1], [-1.0] * 6]}, {2: 0.9}),
        ({"annotations": [{"class_id": 1, "score": 0.9, "left": 0}]}, {1: 0.9}),
        ({"normalized_boxes": [[0, 0, 1, 1]], "classes": [1.0], "scores": [0.9], "labels": ["a", "b"]}, {"b": 0.9}),
    ],
)
def test_batch_transform_replies_belong_to_the_image_that_names_their_file(tmp_path, reply, expected):
    assert answers(write_folder(tmp_path, {"0.jpg.out": "", "x/a.jpg.out": reply})) == {
        "0.jpg": {},
        "x/a.jpg": expected,
    }


def test_a_damaged_batch_transform_reply_is_named(tmp_path):
    with pytest.raises(InputError, match=r"b\.jpg\.out is not a reply"):
        answers(write_folder(tmp_path, {"a.jpg.out": [0.2, 0.8], "b.jpg.out": "[0.2, 0."}))


def job(name, value, kind="image-classification", human="yes", **metadata):
    metadata = {key.replace("_", "-"): each for key, each in metadata.items()}
    usual = {"type": f"groundtruth/{kind}", "human-annotated": human, "job-name": f"labeling-job/{name}"}
    return {name: value, f"{name}-metadata": usual | metadata}


@pytest.fixture
def manifest(tmp_path):
    def call(*jobs):
        records = ({"source-ref": f"s3://b/{number}.jpg", **each} for number, each in enumerate(jobs))
        return write(tmp_path / "output.manifest", json_lines(*records))

    return call


def test_a_manifest_gives_classes_tags_and_boxes(manifest):
    names = {"0": "cat", "5": "dog"}
    boxes = {"annotations": [{"class_id": 0}, {"class_id": 5}]}
    path = manifest(
        {},
        job("pet", 0, class_name="cat", confidence=0),
        job("pet", [0, 5], "image-classification-multilabel", class_map=names, confidence_map={"0": 0.5, "5": 0.9}),
        job("pet", boxes, "object-detection", class_map=names, objects=[{"confidence": 0.8}, {"confidence": 0.3}]),
        job("pet", None, failure_reason="ClientError"),
        job("set_cat", 1, class_name="cat", confidence=0.5) | job("set_dog", 1, class_name="dog", confidence=1),
    )
    found = [answer for _, answer in sorted(answers(path).items())]
    assert found == [{}, {"cat": None}, {"dog": 0.9}, {"cat": 0.8}, {}, {"dog": 1}]


def test_a_manifest_keeps_a_models_label_apart_from_a_persons(manifest):
    path = manifest(job("auto", 0, human="no", class_name="cat", confidence=0.8) | job("check", 1, class_name="dog"))
    assert answers(path) == {"s3://b/0.jpg": {"cat": 0.8}}
    assert answers(path, by_person=True) == {"s3://b/0.jpg": {"dog": None}}


def test_an_adjustment_replaces_the_boxes_before_it(manifest):
    boxes = {"annotations": [{"class_id": 0}]}
    first = job("first", boxes, "object-detection", class_map={"0": "cat"})
    second = job("second", boxes, "object-detection", class_map={"0": "dog"}, adjustment_status="adjusted")
    assert answers(manifest(first | second)) == {"s3://b/0.jpg": {"dog": None}}


def follow_last_remedy(path):
    with pytest.raises(InputError) as refusal:
        read_answers(path, None)
    options = shlex.split(str(refusal.value).rpartition(", give ")[2])
    result = read_answers(path, None, fields=Fields(**dict(option.split("=") for option in options[1::2])))
    return {name: result.classes[row.argmax()] for name, row in zip(result.names, result.probabilities, strict=True)}


def test_rival_jobs_are_refused_with_options_that_read_them(manifest):
    pets = job("pet", 0, class_name="cat")
    path = manifest(*(pets | job("place", 0, class_name=name, confidence=0.9) for name in ("garden", "house")))
    assert follow_last_remedy(path) == {"s3://b/0.jpg": "garden", "s3://b/1.jpg": "house"}


LABELS = [{"Name": "cat", "Confidence": 70, "Parents": []}, {"Name": "dog", "Confidence": 20, "Parents": []}]
THROTTLED = {"Error": {"Code": "ThrottlingException"}}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ({"Labels": LABELS}, {"cat": 70, "dog": 20}),
        ({"CustomLabels": LABELS}, {"cat": 70, "dog": 20}),
        ({"CustomLabels": [each | {"Geometry": {"BoundingBox": {}}} for each in LABELS]}, {"cat": 70}),
        ({"Labels": [], "LabelModelVersion": "3.0"}, {}),
    ],
)
def test_rekognition_replies_are_read_however_they_were_saved_with_their_image(tmp_path, reply, expected):
    for path in (
        write(tmp_path / "keyed.json", {"0.jpg": THROTTLED, "a.jpg": reply}),
        write(tmp_path / "merged.json", [{"file": "0.jpg", **THROTTLED}, {"file": "a.jpg", **reply}]),
        write(tmp_path / "inside.jsonl", json_lines({"Key": "0.jpg", "reply": None}, {"Key": "a.jpg", "reply": reply})),
        write_folder(tmp_path / "replies", {"0.jpg.json": THROTTLED, "a.jpg.json": reply}),
    ):
        assert answers(path) == {"0.jpg": {}, "a.jpg": expected}
        assert findings(path).scale == "percent"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"Labels": LABELS}, "give the folder"),
        ([{"Labels": LABELS}], "give the folder"),
        ({"a.jpg": {"Labels": LABELS}, "b.jpg": "cat"}, r"'b\.jpg' is not a reply"),
    ],
)
def test_rekognition_replies_without_one_clear_image_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        answers(write(tmp_path / "a.json", content))


def test_rival_image_fields_are_refused_with_options_that_read_them(tmp_path):
    records = [{"crop": "a.jpg", "frame": "b.jpg", "reply": {"Labels": LABELS}}]
    assert follow_last_remedy(write(tmp_path / "a.json", records)) == {"a.jpg": "cat"}


def test_a_folders_only_file_may_hold_the_replies_for_all_images(tmp_path):
    write(tmp_path / "replies.json", {"a.jpg": {"Labels": LABELS}, "b.jpg": {"Labels": LABELS[1:]}})
    assert read_answers(tmp_path, None).names == ["a.jpg", "b.jpg"]
