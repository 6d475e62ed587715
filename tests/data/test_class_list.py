import json

import pandas as pd
import pytest

from outgrow import InputError
from outgrow.data.answers.class_list import read_classes
from outgrow.data.answers.reading import read_answers
from outgrow.data.hints import read_shares

CLASSES = ["cat", "dog", "red fox"]


@pytest.fixture
def write(tmp_path):
    def call(content, name="classes.txt"):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return call


@pytest.mark.parametrize(
    ("content", "ending"),
    [
        ("species\ncat\ndog\nred fox", "txt"),
        ("Survey of March\n\nSpecies\ncat\ndog\nred fox", "csv"),
        ("# model 3\n# in order\ncat\ndog\nred fox\n\n", "txt"),
        ('"x"\n"cat"\n"dog"\n"red fox"', "csv"),
        ("0\ncat\ndog\nred fox", "csv"),
        ("0 cat\n1 dog\n2 red fox", "txt"),
        ("My model\n2: red fox\n0: cat\n1: dog", "txt"),
        ('"id","name","note",\n"0","cat","a",\n"1","dog","b",\n"2","red fox","c",', "csv"),
        ("0,cat,\n1,dog,\n2,red fox,", "csv"),
        ("id,name\n0,cat\n1,dog\n2,red fox", "csv"),
        ('Class;Index\ncat;0\ndog;1\n"red fox";2\n;', "csv"),
        ("path: here\nnames:\n  0: cat\n  1: dog\n  2: red fox", "yaml"),
        ({"model_type": "vit", "id2label": {"1": "dog", "0": "cat", "2": "red fox"}}, "json"),
        ({"dog": 1, "cat": 0, "red fox": 2}, "json"),
        ({"0": ["n01", "cat"], "1": ["n02", "dog"], "2": ["n03", "red fox"]}, "json"),
    ],
)
def test_class_lists_as_people_and_tools_write_them(write, content, ending):
    assert read_classes(write(content, f"classes.{ending}")) == CLASSES


@pytest.mark.parametrize("top", ["Animals in the survey\n\n", "Bird species 2024\n", "Animals:\n", "#v2\n", "label\n"])
def test_a_line_that_may_be_a_title_is_refused_until_the_lines_are_numbered(write, top):
    with pytest.raises(InputError, match=r"row 1: .* looks like a title"):
        read_classes(write(top + "\n".join(CLASSES)))
    names = [top.strip(), *CLASSES]
    assert read_classes(write("\n".join(f"{n}: {name}" for n, name in enumerate(names)))) == names


@pytest.mark.parametrize(
    "names", [["1 star", "2 stars"], ["1 euro", "50 cents"], ["1:1", "16:9"], ["2", "1", "0"], ["#1", "#2"]]
)
def test_names_that_start_with_a_number_stay_whole(write, names):
    assert read_classes(write("\n".join(names))) == names


@pytest.mark.parametrize("indices", [[1, 2, 3], [1, 2]])
def test_indices_that_may_count_from_one_need_numbered_classes(write, indices):
    answers = pd.DataFrame({"image": [f"{n}.jpg" for n in range(24)], "label": indices * (24 // len(indices))})
    with pytest.raises(InputError, match=r"count from 1.*'1: cat'"):
        read_answers(answers, None, CLASSES)
    numbered = read_classes(write("1: cat\n2: dog\n3: red fox"))
    assert list(read_answers(answers, None, numbered).probabilities.argmax(1)[:2]) == [0, 1]


def test_a_label_may_repeat_its_numbered_line(write):
    classes = read_classes(write("0 cat\n1 dog\n3 red fox"))
    answers = read_answers({"a.jpg": "1 dog", "b.jpg": 3, "c.jpg": "cat"}, None, classes)
    assert list(answers.probabilities.argmax(1)) == [1, 2, 0]


@pytest.mark.parametrize("count", ["1,000", "1.000", "1 000", "1,000,000"])
def test_a_share_that_may_be_in_thousands_is_refused(write, count):
    with pytest.raises(InputError, match=r"row 2: .*thousands"):
        read_shares(write(f"class;share\ncat;{count}\ndog;250", "shares.csv"), CLASSES[:2])


def test_a_share_with_three_decimals_is_read_beside_others(write):
    shares = read_shares(write("class;share\ncat;1,500\ndog;0,500", "shares.csv"), CLASSES[:2])
    assert list(shares) == [0.75, 0.25]
