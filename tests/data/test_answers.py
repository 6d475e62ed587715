import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from outgrow import InputError
from outgrow.data.answers.class_list import read_classes
from outgrow.data.answers.prompts import class_prompts
from outgrow.data.answers.reading import read_answers
from outgrow.data.answers.references import match_references
from outgrow.data.tables.cell_text import write_csv

NAMES = ["a/1.jpg", "b/2.jpg"]
CLASSES = ["cat", "dog", "fox"]
HARD = [[1, 0, 0], [0, 1, 0]]
SOFT = [[0.7, 0.2, 0.1], [0.1, 0.6, 0.3]]
TOP1 = [[0.7, 0.15, 0.15], [0.2, 0.6, 0.2]]


@pytest.fixture
def read(tmp_path):
    def call(text, ending="csv", classes=CLASSES, names=NAMES):
        path = tmp_path / f"answers.{ending}"
        path.write_bytes((text if isinstance(text, str) else json.dumps(text)).encode())
        return read_answers(path, names, classes)

    return call


@pytest.mark.parametrize(
    "text",
    [
        "image,label\na/1.jpg,cat\nb/2.jpg,dog\n",
        "\ufeffImage;Label\r\na/1.jpg;CAT.\r\n;\r\nb/2.jpg; Dog \r\n",
        "Vendor export, March\n\nfile name\tprediction\na/1.jpg\tcat\nb/2.jpg\tdog",
        "sep=;\nBild;Klasse\na/1.jpg;cat\nb/2.jpg;dog",
        "a/1.jpg,cat\nb/2.jpg,dog",
        "a/1.jpg 0\nb/2.jpg 1",
        "label,image\n0,a/1.jpg\n1.0,b/2.jpg",
        "image,label\na/1.jpg,LABEL_0\nb/2.jpg,LABEL_1",
        ",image,label,width,height\n0,a/1.jpg,cat,640,480\n1,b/2.jpg,dog,800,600",
        "image,label\na/1.jpg,cat\nimage,label\nb/2.jpg,dog\na/1.jpg,cat",
        "image,label,prediction\na/1.jpg,fox,cat\nb/2.jpg,fox,dog",
        "image,rank,label\na/1.jpg,2,dog\na/1.jpg,1,cat\nb/2.jpg,1,dog",
        "image,top1,top2\na/1.jpg,cat,fox\nb/2.jpg,dog,cat",
        "image,label\nC:\\data\\a\\1.JPG,cat\n/mnt/old/b/2.jpg,dog",
        "image,label,blur_score,quality_score,position\na/1.jpg,cat,.1,.9,left\nb/2.jpg,dog,.4,.6,right",
        "id,label\n1,cat\n2,dog",
    ],
)
def test_labels_as_people_save_them(read, text):
    np.testing.assert_array_equal(read(text).rows_for(NAMES), HARD)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("image,fox,cat,dog\na/1.jpg,.1,.7,.2\nb/2.jpg,.3,.1,.6", SOFT),
        ("image;cat;dog;fox\na/1.jpg;0,7;0,2;0,1\nb/2.jpg;0,1;0,6;0,3", SOFT),
        ("image,cat,dog,fox\na/1.jpg,70,20,10\nb/2.jpg,10,60,30", SOFT),
        ("image,cat,dog,fox\na/1.jpg,70%,20%,10%\nb/2.jpg,10%,60%,30%", SOFT),
        ("image,0,1,2\na/1.jpg,.7,.2,.1\nb/2.jpg,.1,.6,.3", SOFT),
        ("image,label,confidence,p_cat,p_dog,p_fox,ms\na/1.jpg,cat,.7,.7,.2,.1,9\nb/2.jpg,dog,.6,.1,.6,.3,8", SOFT),
        ("image,label,score\na/1.jpg,cat,.7\na/1.jpg,dog,.2\nb/2.jpg,fox,.3\nb/2.jpg,dog,.6", SOFT),
        ("image,label_1,score_1,label_2,score_2\na/1.jpg,cat,.7,dog,.2\nb/2.jpg,dog,.6,fox,.3", SOFT),
        ("image,labels,scores\na/1.jpg,\"['cat', 'dog']\",\"[.7, .2]\"\nb/2.jpg,\"['dog', 'fox']\",\"[.6, .3]\"", SOFT),
        ("image,label,Confidence (%)\na/1.jpg,cat,70\nb/2.jpg,dog,60", TOP1),
        ("image,label,confidence_score\na/1.jpg,cat,.7\nb/2.jpg,dog,.6", TOP1),
        ("image,y_pred,max_prob\na/1.jpg,0,.7\nb/2.jpg,1,.6", TOP1),
        ("image,label,cat_prob,dog_prob,fox_prob\na/1.jpg,cat,.7,.2,.1\nb/2.jpg,dog,.1,.6,.3", SOFT),
        ("image,label,p_0,p_1,p_2\na/1.jpg,cat,.7,.2,.1\nb/2.jpg,dog,.1,.6,.3", SOFT),
        ("image,labels,scores\na/1.jpg,['cat' 'dog'],[0.7 0.2]\nb/2.jpg,['dog' 'fox'],[0.6 0.3]", SOFT),
        ("image,label,cat,dog,fox\na/1.jpg,cat,.7,.2,.1\nb/2.jpg,dog,,,", [SOFT[0], HARD[1]]),
        ("image,cat,dog,fox\na/1.jpg,.7,.2,.1\nb/2.jpg,0,0,0", [SOFT[0], [0, 0, 0]]),
        ("image,label\na/1.jpg,\"[('cat', np.float32(0.7))]\"\nb/2.jpg,\"('dog', 0.6)\"", TOP1),
        ("image,label,cat,dog,fox\na/1.jpg,cat,70,20,10\nb/2.jpg,dog,,,", [SOFT[0], HARD[1]]),
        ("a/1.jpg,cat,0.7\nb/2.jpg,dog,0.6", TOP1),
    ],
)
def test_scores_in_every_layout(read, text, expected):
    np.testing.assert_allclose(read(text).rows_for(NAMES), expected, atol=1e-5)


@pytest.mark.parametrize("shift", [0, 4, -30])
def test_logits_become_probabilities(shift):
    table = pd.DataFrame(np.log(SOFT) + shift, NAMES, CLASSES)
    np.testing.assert_allclose(read_answers(table, NAMES).rows_for(NAMES), SOFT, atol=1e-5)


def best_labels(answers):
    return [answers.classes[number] for number in answers.probabilities.argmax(1)]


def named(row):
    return dict(zip(CLASSES, row, strict=True))


@pytest.mark.parametrize(
    "answer",
    [
        named,
        lambda row: {"scores": named(row)},
        lambda row: {"probabilities": row},
        lambda row: {"label": "cat", "scores": named(row)},
        lambda row: {"labels": CLASSES, "scores": row},
        lambda row: {"predictions": [{"label": name, "score": score} for name, score in named(row).items()]},
        lambda row: {"top3": [list(pair) for pair in named(row).items()]},
    ],
)
def test_json_records_lines_and_mappings_agree(read, answer):
    records = [{"image": name, **answer(row)} for name, row in zip(NAMES, SOFT, strict=True)]
    mapping = {name: answer(row) for name, row in zip(NAMES, SOFT, strict=True)}
    lines = "\n\n".join(map(json.dumps, records))
    for content, ending in [(records, "json"), ({"results": records}, "json"), (mapping, "json"), (lines, "jsonl")]:
        np.testing.assert_allclose(read(content, ending).rows_for(NAMES), SOFT, atol=1e-5)


def test_spreadsheets_and_parquet(tmp_path):
    table = pd.DataFrame(SOFT, pd.Index(NAMES, name="image"), CLASSES)
    table.to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.XLSX", engine="openpyxl") as book:
        pd.DataFrame(["Read me first"]).to_excel(book, sheet_name="notes", header=False, index=False)
        table.to_excel(book, sheet_name="answers", startrow=3, startcol=1)
    pd.DataFrame({"image": NAMES, "labels": [CLASSES] * 2, "scores": SOFT}).to_parquet(tmp_path / "b.parquet")
    for name in ("a.parquet", "a.XLSX", "b.parquet"):
        np.testing.assert_allclose(read_answers(tmp_path / name, NAMES).rows_for(NAMES), SOFT, atol=1e-5)


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (["cat", "dog"], HARD),
        (np.array([0, 1]), HARD),
        (pd.Series(["dog", "cat"], NAMES[::-1]), HARD),
        (dict(zip(NAMES, ["cat", "dog"], strict=True)), HARD),
        (["cat", None], [[1, 0, 0], [0, 0, 0]]),
        (np.array(SOFT), SOFT),
        (np.array(HARD), HARD),
        (HARD, HARD),
        (np.array([[0, 2, 1], [1, 0, 2]]), HARD),
        ([("b/2.jpg", "dog"), ("a/1.jpg", "cat")], HARD),
        (pd.Series(["dog", "cat"], map(Path, NAMES[::-1])), HARD),
        (pd.DataFrame({"image": NAMES, "label": ["cat", "dog"]}).to_dict(), HARD),
        (pd.DataFrame(SOFT, columns=CLASSES)[CLASSES[::-1]], SOFT),
    ],
)
def test_python_objects(answers, expected):
    np.testing.assert_allclose(read_answers(answers, NAMES, CLASSES, ordered=True).rows_for(NAMES), expected, atol=1e-5)


def test_answers_never_follow_the_order_of_a_folder():
    with pytest.raises(InputError, match="which image"):
        read_answers(["cat", "dog"], NAMES)


def test_a_name_is_never_an_index(read):
    answers = read("image,label\na/1.jpg,1\nb/2.jpg,2", classes=["2", "1", "0"])
    assert best_labels(answers) == ["1", "2"]


def test_a_class_may_be_named_like_a_probability(read):
    answers = read("image,label\na/1.jpg,0.5\nb/2.jpg,0.25", classes=["0.25", "0.5"])
    np.testing.assert_array_equal(answers.probabilities, [[0, 1], [1, 0]])


def test_weak_scores_stay_weak_and_keep_their_label(read):
    rows = read("image,label,score\na/1.jpg,fox,0.05\nb/2.jpg,dog,0").rows_for(NAMES)
    assert list(rows.argmax(1)) == [2, 1]
    assert rows.max() < 0.4


@pytest.mark.parametrize("word", ["-1", "NA", "None", "undefined", "N/A", "null"])
def test_words_for_no_result_are_classes_only_if_listed(read, word):
    text = f"image,label,score\na/1.jpg,{word},NA\nb/2.jpg,dog,1"
    for classes in (None, CLASSES):
        answers = read(text, classes=classes)
        assert (answers.names, answers.reading.no_answer_words) == (["b/2.jpg"], [word])
    assert best_labels(read(text, classes=[word, "dog"])) == [word, "dog"]


def test_none_in_small_letters_is_a_class(read):
    assert read("image,label\na/1.jpg,none\nb/2.jpg,Na", classes=None).classes == ["Na", "none"]


def test_classes_may_be_named_like_columns(read):
    answers = read("image,tag,p_trap,tee\na/1.jpg,.7,.2,.1\nb/2.jpg,.1,.6,.3", classes=None)
    assert best_labels(answers) == ["tag", "p_trap"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,label\na/1.jpg,cat\n\na\\1.jpg,dog", "rows 2 and 4: conflicting"),
        ("image,label,score\na/1.jpg,cat,.9\nb/2.jpg,dog,.9\na/1.jpg,dog,.8", "rows 2 and 4: conflicting"),
        ("image,cat,dog\na/1.jpg,.9,.1\na/1.jpg,.2,.8", "rows 2 and 3: conflicting"),
        ("image,label\na/1.jpg,cat\nb/2.jpg,wolf", "row 3: 'wolf' not among"),
        ("image,label\na/1.jpg,3", "row 2: '3' not among"),
        ("image,cat,dog\na/1.jpg,.9,.1\nb/2.jpg,.5,high", "row 3: 'high'"),
        ("image,label,score\na/1.jpg,cat,.9\nb/2.jpg,dog,400", "row 3: the score 400"),
        ("image,cat,dog\na/1.jpg,.9,.1\nb/2.jpg,,.2", "row 3: the score for 'cat' is missing"),
        ("image,label,score\n/x/a/1.jpg,cat,.4\n/y/a/1.jpg,dog,.5", "rows 2 and 3: conflicting"),
        ("image,label,score\na/1.jpg,cat,.9\nb/2.jpg,cat,.9\na/1.jpg,dog,.8\nb/2.jpg,dog,.9", "rows 2 and 4: conf"),
        ("image,label,score\na/1.jpg,cat,.9\nb/2.jpg,cat,-1\nc/3.jpg,dog,.8", "row 3: a score is below 0"),
        ("image,guess,sureness,spread\na/1.jpg,cat,.9,.4", "unclear"),
        ("image,label\nother/1.jpg,cat", "no answer matches"),
        ("image,label,confidence\na/1.jpg,cat,35\nb/2.jpg,cat,-1", "row 3: a score is below 0"),
        ('image,label\na/1.jpg,"[[""n01"", ""cat"", 0.9]]"', "row 2: the score 0.9 stands where a label should"),
        ('image,label\na/1.jpg,"{""code"": 3, ""score"": 0.9}"', "row 2: a record has a score, but no label"),
        ("image,cat,cat\na/1.jpg,.9,.1", "two columns named 'cat'"),
        ("image,label\nother.jpg,cat", "no answer matches"),
        ("image,label\n,cat\na/1.jpg,dog", "row 2: an answer has no image"),
        ("image,label\n", "no answers"),
        ("", "no answers"),
    ],
)
def test_bad_files_are_refused_with_their_row(read, text, message):
    with pytest.raises(InputError, match=f"answers.csv.*{message}"):
        read(text, names=[*NAMES, "c/3.jpg"])


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("image,label,confidence,k,p,a\na/1.jpg,k,.7,.7,.2,.1\nb/2.jpg,p,.6,.1,.6,.3", ["k", "p"]),
        ("image,key,target,a\na/1.jpg,.7,.2,.1\nb/2.jpg,.1,.6,.3", ["key", "target"]),
        ("image,label,a,b,c,latency_s\na/1.jpg,a,.7,.2,.1,1.5\nb/2.jpg,b,.1,.6,.3,2.5", ["a", "b"]),
        ("image,entropy,a,b,c\na/1.jpg,.8,.7,.2,.1\nb/2.jpg,.9,.1,.6,.3", ["a", "b"]),
        ("image,p_log,p_rock,p_sand\na/1.jpg,.7,.2,.1\nb/2.jpg,.1,.6,.3", ["log", "rock"]),
    ],
)
def test_class_columns_are_told_from_others_without_a_class_list(read, text, classes):
    answers = read(text, classes=None)
    assert (best_labels(answers), len(answers.classes)) == (classes, 3)
    np.testing.assert_allclose(answers.probabilities.max(1), [0.7, 0.6], atol=1e-5)


@pytest.mark.parametrize("classes", [None, ["A", "K", "P", "tag"]])
@pytest.mark.parametrize(("top", "rest"), [(0.97, 0.01), (0.9, np.nan), (1, 0)])
def test_no_class_is_lost_from_a_long_table_sorted_by_class(classes, top, rest):
    truth = np.repeat(["A", "K", "P", "tag"], 250)
    table = pd.get_dummies(truth).map(lambda hot: top if hot else rest).rename(index="{}.jpg".format)
    assert best_labels(read_answers(table, list(table.index), classes)) == list(truth)


def test_a_top_k_list_is_preferred_to_the_label_beside_it(read):
    record = {"image": "a/1.jpg", "label": "cat", "predictions": [["cat", 0.7], ["dog", 0.2]]}
    np.testing.assert_allclose(read([record], "json").probabilities, SOFT[:1], atol=1e-5)


def test_scores_beside_an_unexplained_column_are_refused(read):
    with pytest.raises(InputError, match="add up without 'blur'"):
        read("image,a,b,blur\na/1.jpg,.7,.3,.8\nb/2.jpg,.1,.9,.5", classes=None)
    with pytest.raises(InputError, match="row 2: the highest score is under 'latency_s'"):
        read("image,label,a,b,latency_s\na/1.jpg,a,1.2,-3.1,4.5\nb/2.jpg,b,-1.1,2.2,0.5", classes=None)


def test_a_class_table_with_two_columns_of_names_is_refused(tmp_path):
    (tmp_path / "classes.csv").write_text("cat,Felis\ndog,Canis\n")
    with pytest.raises(InputError, match="several columns"):
        read_classes(tmp_path / "classes.csv")


def test_labels_that_could_be_names_or_indices_are_refused(read):
    with pytest.raises(InputError, match="ambiguous"):
        read("image,label\na/1.jpg,0\nb/2.jpg,1", classes=["1", "2"])


def test_a_json_key_with_two_answers_is_a_conflict(read):
    with pytest.raises(InputError, match="conflicting"):
        read('{"a/1.jpg": "cat", "a/1.jpg": "dog"}', "json")


def test_an_ambiguous_reference_shows_its_candidates():
    with pytest.raises(InputError, match=r"row 7.*'mug/frame.jpg', 'pen/frame.jpg'"):
        match_references({"frame.jpg": 7}, ["mug/frame.jpg", "pen/frame.jpg"], "answers.csv")


def test_an_answer_for_a_missing_image_goes_to_no_namesake():
    references = {"mug/1.jpg": 2, "pen/1.jpg": 3, "2.jpg": 4, "old/2.jpg": 5}
    assert match_references(references, ["mug/1.jpg", "2.jpg"], "") == {"mug/1.jpg": "mug/1.jpg", "2.jpg": "2.jpg"}


def test_a_class_list_may_not_repeat_or_be_single():
    with pytest.raises(InputError, match="rows 1 and 3"):
        read_classes(["cat", "dog", "cat"])
    with pytest.raises(InputError, match="only one class"):
        read_classes(["cat"])


def test_descriptions_and_prompts_replace_names(tmp_path):
    (tmp_path / "words.csv").write_text("Class;Description\nSKU_1042;a red mug\nsku_1042;a cup, red\n")
    _, prompts = class_prompts(["sku_1042", "SeaLake"], tmp_path / "words.csv", ["{} from above"])
    assert prompts == [["a red mug from above", "a cup, red from above"], ["sea lake from above"]]
    with pytest.raises(InputError, match="has no"):
        class_prompts(CLASSES, prompts=["a photo"])


@given(
    st.lists(
        st.text("ab1=+-@',;\" é", min_size=1).filter(lambda t: t == t.strip()), min_size=2, max_size=5, unique=True
    )
)
@pytest.mark.slow
def test_any_class_name_survives_a_csv_and_is_no_formula(tmp_path_factory, labels):
    path = tmp_path_factory.mktemp("csv") / "labels.csv"
    names = [f"{number}.jpg" for number in range(len(labels))]
    write_csv(pd.DataFrame({"image": names, "label": labels}), path)
    assert best_labels(read_answers(path, names, labels)) == labels
    assert not pd.read_csv(path, dtype=str)["label"].str.match(r"[=@]|[+-].*[^\d.]").any()


@given(arrays(float, (2, 3), elements=st.floats(0.01, 1)), st.permutations(CLASSES))
@pytest.mark.slow
def test_column_order_never_matters_and_rows_sum_to_one(scores, order):
    table = pd.DataFrame(scores, NAMES, CLASSES)
    rows = read_answers(table[order], NAMES, CLASSES).rows_for(NAMES)
    np.testing.assert_allclose(rows, read_answers(table, NAMES, CLASSES).rows_for(NAMES), atol=1e-6)
    np.testing.assert_allclose(rows.sum(1), 1, atol=1e-5)
    assert (rows[[0, 1], scores.argmax(1)] == rows.max(1)).all()


@given(st.text('image,label\n;\t"01.jpgcat[]{}% ', max_size=60), st.sampled_from(["csv", "json", "jsonl"]))
def test_rubbish_gives_an_answer_or_an_input_error(tmp_path_factory, text, ending):
    path = tmp_path_factory.mktemp("rubbish") / f"answers.{ending}"
    start = "image,label\n1.jpg," if ending == "csv" else ""
    path.write_text(start + text)
    try:
        assert np.isfinite(read_answers(path, ["1.jpg"]).probabilities).all()
    except InputError as error:
        assert path.name in str(error)
