import pytest
from tool_files import answers, findings, write, write_folder

from outgrow import InputError

CAT = {"name": "cat", "class": 0, "confidence": 0.7}
DOG = {"name": "dog", "class": 1, "confidence": 0.2}
BOX = {"box": {"x1": 0, "y1": 0, "x2": 5, "y2": 5}}


def test_a_classifiers_text_files_are_read_from_the_runs_folder(tmp_path):
    files = {"labels/a.v2.txt": "0.70 tabby cat\n0.20 7\n" * 2, "labels/b.txt": "", "a.v2.jpg": "", "notes.txt": "Hi"}
    assert answers(write_folder(tmp_path, files)) == {"a.v2": {"tabby cat": 0.7, "7": 0.2}, "b": {}}


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("1 .5 .5 .2 .2 0.3\n0 .5 .5 .2 .2 0.9", {"0": 0.9}),
        ("1 .5 .5 .2 .2\n0 .5 .5 .2 1e-05", {"1": None}),
        ("1 .5 .5 .2 .2 0.3 4\n0 .5 .5 .2 .2 0.9 5", {"0": 0.9}),
        ("1 .1 .1 .2 .2 .3 .3 .4 .4 0.3\n0 .1 .1 .2 .2 .3 .3 .4 .4 0.9", {"0": 0.9}),
        ("1 .1 .1 .2 .2 .3 .3 0.3\n0 .1 .1 .2 .2 .3 .3 .4 .4 .5 .5 0.9", {"0": 0.9}),
        ("1 .5 .5 .2 .2 .1 .1 0.3\n0 .5 .5 .2 .2 .1 .1 0.9", {"1": None}),
    ],
    ids=["boxes", "no confidence", "tracked", "oriented", "outlines", "keypoints"],
)
def test_a_detectors_confidence_is_found_where_it_was_saved(tmp_path, lines, expected):
    assert answers(write_folder(tmp_path, {"a.txt": lines, "b.txt": ""})) == {"a": expected, "b": {}}


def test_a_list_of_classes_in_the_folder_names_the_indices(tmp_path):
    assert answers(write_folder(tmp_path, {"classes.txt": "cat\ndog", "a.txt": "1 .5 .5 .2 .2"})) == {
        "a": {"dog": None}
    }


def test_a_stray_line_or_a_second_run_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"b\.txt: 'hello'"):
        answers(write_folder(tmp_path / "one", {"a.txt": "0.90 cat", "b.txt": "hello"}))
    with pytest.raises(InputError, match="Give one of them"):
        answers(write_folder(tmp_path / "two", {"x/labels/a.txt": "0.90 cat", "y/labels/a.txt": "0.90 dog"}))


@pytest.mark.parametrize(("more", "expected"), [({}, {"cat": 0.7, "dog": 0.2}), (BOX, {"cat": 0.7})])
def test_results_are_read_however_they_were_saved_with_their_image(tmp_path, more, expected):
    results = [DOG | more, CAT | more]
    extra, cell = (",box", ",\"{'x1': 0, 'y1': 0}\"") if more else ("", "")
    header, dog, cat = f"name,class,confidence{extra}\n", f"dog,1,0.2{cell}\n", f"cat,0,0.7{cell}\n"
    for path in (
        write(tmp_path / "keyed.json", {"0.jpg": [], "a.jpg": results}),
        write(tmp_path / "listed.json", [{"path": "0.jpg", "results": []}, {"path": "a.jpg", "results": results}]),
        write_folder(tmp_path / "json", {"0.jpg.json": [], "a.jpg.json": results}),
        write_folder(tmp_path / "csv", {"0.jpg.csv": "\n", "a.jpg.csv": header + dog + cat}),
    ):
        assert answers(path) == {"0.jpg": {}, "a.jpg": expected}
    assert answers(write(tmp_path / "flat.json", [each | {"image": "a.jpg"} for each in results])) == {
        "a.jpg": expected
    }
    assert answers(write(tmp_path / "flat.csv", f"image,{header}a.jpg,{dog}a.jpg,{cat}")) == {"a.jpg": expected}


def test_results_that_name_no_image_are_refused(tmp_path):
    with pytest.raises(InputError, match="give the folder"):
        answers(write(tmp_path / "a.json", [CAT | BOX]))


def test_yolov5s_table_has_a_row_for_each_box(tmp_path):
    text = "Image Name,Prediction,Confidence\na.jpg,cat,0.55\na.jpg,dog,0.60\na.jpg,cat,0.90\n"
    assert answers(write(tmp_path / "predictions.csv", text)) == {"a.jpg": {"cat": 0.9}}


@pytest.mark.parametrize(
    "text",
    [
        "name,class,confidence\na.jpg,0,0.9\n",
        "name,class,confidence\na,0,0.9\n",
        "image,name,class,confidence\na.jpg,Ann,0,0.9\nb.jpg,Bob,0,0.8\n",
        "Image Name,Prediction,Confidence\na.jpg,cat,93\n",
    ],
)
def test_an_ordinary_table_with_these_headings_is_not_claimed(tmp_path, text):
    assert findings(write(tmp_path / "a.csv", text)) is None


@pytest.mark.parametrize("text", ["cat", "0.10 0.20 0.70", "2 cats on a mat"])
def test_other_text_files_are_not_claimed(tmp_path, text):
    assert findings(write_folder(tmp_path, {"a.txt": text})) is None
