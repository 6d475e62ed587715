"""Files that have more than one reading, and the options that say which is meant."""

import gzip
import json
import re
import shlex
import zipfile

import numpy as np
import pandas as pd
import pytest

from outgrow import InputError
from outgrow.data.answers.fields import Fields
from outgrow.data.answers.reading import read_answers

CLASSES = ["cat", "dog", "fox"]
NAMES = [f"{number}.jpg" for number in range(12)]
SAID = [CLASSES[number % 3] for number in range(12)]
TRUE = [CLASSES[number // 4] for number in range(12)]
INDICES = [CLASSES.index(label) for label in SAID]


@pytest.fixture
def read(tmp_path):
    def call(content, classes=None, scale=None, **fields):
        if isinstance(content, pd.DataFrame):
            content.to_csv(path := tmp_path / "answers.csv", index=False)
        elif isinstance(content, str):
            (path := tmp_path / "answers.csv").write_text(content)
        else:
            (path := tmp_path / "answers.json").write_text(json.dumps(content))
        return read_answers(path, NAMES, classes, fields=Fields.of(fields, scale))

    return call


def table(**columns):
    return pd.DataFrame({"image": NAMES, **columns})


def labels(answers):
    return [answers.classes[number] for number in answers.rows_for(NAMES).argmax(1)]


def offered(read, content, classes=None):
    """What each line of options in the refusal gives, when it is followed."""
    with pytest.raises(InputError) as refusal:
        read(content, classes)
    lines = re.findall(r"^  (--field .*)", str(refusal.value), re.MULTILINE)
    options = [dict(option.split("=", 1) for option in shlex.split(line)[1::2]) for line in lines]
    return [labels(read(content, classes, **fields)) for fields in options]


@pytest.mark.parametrize(
    "rival", ["predictions", "answer", "top1", "output", "vendor_label", "blackbox_label", "species", "name", "resnet"]
)
def test_rival_columns_are_refused_with_options_that_read_each(read, rival):
    assert offered(read, table(label=TRUE, **{rival: SAID})) == [TRUE, SAID]


def test_rivals_inside_records_are_refused_too(read):
    keyed = {name: {"label": true, "vendor_label": said} for name, true, said in zip(NAMES, TRUE, SAID, strict=True)}
    assert offered(read, keyed) == [TRUE, SAID]
    boxes = [[{"name": said, "class": index, "score": 0.9}] for said, index in zip(SAID, INDICES, strict=True)]
    for content in (dict(zip(NAMES, boxes, strict=True)), table(results=boxes).to_dict("records")):
        assert offered(read, content) == [SAID, list(map(str, INDICES))]
    nested = table(tags=[[true] for true in TRUE], model=[{"label": said} for said in SAID])
    assert offered(read, nested.to_dict("records")) == [TRUE, SAID]


def test_options_settle_rival_labels_and_rival_scores_at_once(read):
    content = table(score=0.6, conf=0.9, label=TRUE, answer=SAID)
    assert offered(read, content) == [TRUE, TRUE, SAID, SAID]


@pytest.mark.parametrize(
    "columns",
    [
        {"label": TRUE, "prediction": SAID, "vendor_label": TRUE},
        {"true_label": TRUE, "label": SAID},
        {"folder": TRUE, "label": SAID},
        {"class_id": INDICES, "class_name": SAID},
        {"label": INDICES, "label_name": SAID},
        {"label": SAID, "class": SAID, "category": "animal", "tags": "", "description": [f"a {n}" for n in NAMES]},
    ],
)
def test_columns_that_are_no_rivals(read, columns):
    assert labels(read(table(**columns))) == SAID


def test_a_score_goes_with_the_label_that_it_follows_or_is_named_after(read):
    beside = table(category=1, conf=0.9, prediction=SAID, confidence=0.6)
    named = table(vendor_score=0.6, label=TRUE, score=0.9, vendor_label=SAID)
    for answers in (read(beside), read(named, label="vendor_label")):
        np.testing.assert_allclose(answers.probabilities.max(1), 0.6)


def one_hot(prefix, names):
    return {
        f"{prefix}{name}": [0.8 if said == c else 0.1 for said in SAID] for name, c in zip(names, CLASSES, strict=True)
    }


@pytest.mark.parametrize(
    "columns",
    [
        {"preds": INDICES},
        one_hot("pred_", CLASSES),
        one_hot(".pred_", CLASSES),
        one_hot("p", range(3)),
        one_hot("class_", range(3)),
    ],
)
def test_a_models_output_comes_before_the_label_beside_it(read, columns):
    assert labels(read(table(label=TRUE, **columns), CLASSES)) == SAID


def test_labels_that_do_not_follow_the_scores_beside_them_are_refused(read):
    assert offered(read, table(prediction=TRUE, **one_hot("p_", CLASSES))) == [TRUE, SAID]
    assert offered(read, table(label=TRUE, **one_hot("m_", CLASSES)))[-1] == TRUE
    true, chances = ["cat"] * 6 + ["dog"] * 6, [0.1] * 5 + [0.9] * 7
    assert offered(read, table(label=true, prediction=chances), CLASSES[:2]) == [["cat"] * 5 + ["dog"] * 7, true]


def test_a_vendors_nested_reply_is_offered_the_paths_to_its_labels(read):
    replies = [
        {"tags": {"found": [{"text": said, "score": 0.9}]}, "about": {"uri": name}}
        for name, said in zip(NAMES, SAID, strict=True)
    ]
    assert offered(read, {"version": "4", "responses": replies}) == [SAID]


def test_tags_in_one_cell_do_not_become_a_class_for_each_combination(read):
    with pytest.raises(InputError, match="several tags in one cell"):
        read(table(label=[f"{true};{said}" for true, said in zip(TRUE, SAID, strict=True)]))


@pytest.mark.parametrize("orient", ["split", "index", "columns", "records", "table"])
def test_every_json_that_pandas_writes(read, orient):
    assert labels(read(json.loads(table(label=SAID, score=0.9).to_json(orient=orient)))) == SAID


def test_ranked_columns_are_not_taken_for_class_scores(read):
    ranked = table(index_0=INDICES, index_1=np.roll(INDICES, 1), prob_0=0.7, prob_1=0.2)
    assert offered(read, ranked, CLASSES) == [SAID]


@pytest.mark.parametrize("columns", [{"p_0": 0.7, "p_1": 0.2, "p_2": 0.1}, {"scores": ["[0.7, 0.2, 0.1]"] * 12}])
def test_scores_that_always_fall_are_not_taken_for_class_order(read, columns):
    with pytest.raises(InputError, match="fall from first to last"):
        read(table(**columns), CLASSES)
    assert offered(read, table(**columns), CLASSES) == [["cat"] * 12]


@pytest.mark.parametrize("columns", [{"label": "dog"}, {"cat": 0.1, "dog": 0.8, "fox": 0.1, "width": 640}])
def test_one_label_for_all_must_be_confirmed(read, columns):
    assert offered(read, table(**columns), CLASSES) == [["dog"] * 12]


RECORDS = [
    {"input": {"uri": f"s3://x/{name}"}, "reply": {"best": [{"what": said, "p": 80}]}}
    for name, said in zip(NAMES, SAID, strict=True)
]


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        (RECORDS, {"image": "input.uri", "label": "reply.best[].what", "score": "reply.best[].p"}),
        (
            {"v": 1, "data": {"items": RECORDS}},
            {"image": "input.uri", "label": "reply.best[0].what", "score": "reply.best[0].p"},
        ),
        (
            {"items": RECORDS},
            {"image": "items[].input.uri", "label": "items[].reply.best[].what", "score": "items[].reply.best[].p"},
        ),
        (dict(zip(NAMES, RECORDS, strict=True)), {"label": "reply.best[].what", "score": "reply.best[].p"}),
        ({"a": NAMES, "b": SAID, "c": [80] * 12}, {"image": "a", "label": "b", "score": "c"}),
        (
            [[name, 80, said] for name, said in zip(NAMES, SAID, strict=True)],
            {"image": "[0]", "label": "[2]", "score": "[1]"},
        ),
        (pd.DataFrame({"Foto 1": NAMES, "Art.": SAID, "%": 80}), {"image": "foto 1", "label": "Art.", "score": "%"}),
        (
            table(reply=[json.dumps(r["reply"]) for r in RECORDS]),
            {"label": "reply.best[].what", "score": "reply.best[].p"},
        ),
        (table(**{f"is_{c}": [80 if said == c else 10 for said in SAID] for c in CLASSES}), {"score": "is_*"}),
    ],
)
def test_any_file_can_be_described(read, content, fields):
    answers = read(content, **fields)
    assert labels(answers) == SAID
    np.testing.assert_allclose(answers.probabilities.max(1), 0.8)


def test_a_field_that_finds_nothing_shows_what_there_is(read):
    with pytest.raises(InputError, match=r"label=reply.top finds nothing.*'reply.best\[\].what'"):
        read(RECORDS, image="input.uri", label="reply.top")
    with pytest.raises(InputError, match="no field 'class'"):
        read(RECORDS, **{"class": "x"})


def test_the_scale_can_be_overruled_but_must_fit(read):
    content = table(label=SAID, score=0.9)
    assert read(content, scale="percent").probabilities.max() < 0.4
    np.testing.assert_allclose(read(content, scale="logit").probabilities.max(1), 1 / (1 + np.exp(-0.9)))
    with pytest.raises(InputError, match="too high for a probability"):
        read(table(label=SAID, score=90), scale="probability")


@pytest.mark.parametrize(
    ("heading", "values", "options"),
    [
        ("label", [0.1, 0.8], {}),
        ("score", [10, 80], {}),
        ("p_other", [0.9, 0.2], {}),
        ("prob_0", [0.9, 0.2], {}),
        ("p_not_mug", [0.9, 0.2], {}),
        ("logit", np.log([1 / 9, 4]), {}),
        ("y", np.log([1 / 9, 4]), {"scale": "logit", "score": "y"}),
        ("y", [0.1, 0.8], {"label": "y"}),
    ],
)
def test_one_probability_with_two_classes(read, heading, values, options):
    answers = read(table(**{heading: list(values) * 6}), ["other", "mug"], **options)
    np.testing.assert_allclose(answers.rows_for(NAMES)[:2], [[0.9, 0.1], [0.2, 0.8]], atol=1e-6)


def test_one_probability_beside_its_label_and_without_classes(read):
    answers = read(table(label=["other", "mug"] * 6, score=[0.1, 0.8] * 6), ["other", "mug"])
    np.testing.assert_allclose(answers.rows_for(NAMES)[:2], [[0.9, 0.1], [0.2, 0.8]], atol=1e-5)
    with pytest.raises(InputError, match="give --classes with two classes"):
        read(table(label=[0.1, 0.8] * 6))


def test_independent_scores_keep_a_sure_answer_sure_and_are_counted(read):
    answers = read("image,a,b,c,d,e\n0.jpg,.998,.9,.9,.8,.7\n1.jpg,.1,.5,.45,.1,.1")
    assert answers.probabilities[0, 0] > 0.75
    assert 0.4 < answers.probabilities[1, 1] < 0.5
    assert answers.reading.images_with_several == 1


def test_an_image_with_several_boxes_takes_its_most_confident(read):
    rows = ["0.jpg,cat,.6,1,1,5,5", "1.jpg,fox,.7,1,1,5,5", "0.jpg,dog,.9,2,2,6,6", "0.jpg,dog,.8,3,3,7,7"]
    answers = read("\n".join(["image,label,score,xmin,ymin,xmax,ymax", *rows]))
    assert labels(answers)[:2] == ["dog", "fox"]
    assert answers.rows_for(NAMES)[0].max() == pytest.approx(0.9)
    assert answers.reading.images_with_several == 1


def test_compressed_files_and_folders(tmp_path):
    text = table(label=SAID).to_csv(index=False)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("export/a.csv", text)
    for folder in ("json", "text", "parts"):
        (tmp_path / folder).mkdir()
    for name, said in zip(NAMES, SAID, strict=True):
        (tmp_path / "json" / f"{name}.json").write_text(json.dumps({"label": said, "score": 0.9}))
        (tmp_path / "text" / name.replace("jpg", "txt")).write_text(f"{said}\n")
        (tmp_path / "parts" / f"part-{name}.jsonl").write_text(json.dumps({"file": name, "label": said}))
    for name in ("a.csv.gz", "a.zip", "json", "text", "parts"):
        assert labels(read_answers(tmp_path / name, NAMES)) == SAID


def test_a_file_that_is_not_text_is_called_so(tmp_path):
    np.save(tmp_path / "a.npy", np.eye(3))
    (tmp_path / "a.csv").write_bytes("image,label\n0.jpg,café".encode("cp1252"))
    with pytest.raises(InputError, match="not a text file"):
        read_answers(tmp_path / "a.npy", NAMES)
    with pytest.raises(InputError, match="not UTF-8"):
        read_answers(tmp_path / "a.csv", NAMES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,label,score\n0.jpg,cat,0,914\n1.jpg,dog,0,5", "row 2: it has more cells"),
        ("image,label,score,\n0.jpg,cat,0,914\n1.jpg,dog,0,5", "row 2: it has more cells"),
        ("image,label\n" + "0.jpg,cat\n" * 60 + "1.jpg,dog, wild", "row 62: it has more cells"),
        ("image,label\n" + "0.jpg,cat\n" * 60 + "1.jpg,a,b,c,d", "row 62: it has more cells"),
        ('image,label\n0.jpg,cat\n1.jpg,"dog\n2.jpg,fox', "row 3: a quote mark"),
        ('image,label,note\n0.jpg,cat,"big\n1.jpg,dog,\n2.jpg,fox,"small\n', "row 2: a quote mark"),
        ('id,label\n0,"cat\n1,dog\n2,"fox\n', "row 2: .* stray quote"),
    ],
)
def test_broken_rows_are_refused_by_name(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_note_under_no_heading_or_over_two_lines_is_harmless(read):
    assert read('image,label,\n0.jpg,cat,"seen,\nonce"\n1.jpg,dog,\n2.jpg,cat",').classes == ["cat", "dog"]


def test_the_reading_says_what_was_read(read):
    reading = read(
        "file;prediction;confidence\n0.jpg;cat;90\n1.jpg;cat;80\n2.jpg;dog;70\n3.jpg;NA;\nx.jpg;dog;60"
    ).reading
    assert str(reading).splitlines()[1:] == [
        "  Fields: images in 'file', labels in 'prediction', scores in 'confidence'.",
        "  Scores: percentages.",
        "  Classes of 3 images: 'cat' 2, 'dog' 1.",
        "  Rows without an answer: 1, from 'NA'. If that is a class, list it in --classes.",
        "  Rows without an image: 1.",
        "  Images without an answer: 9.",
    ]
