import pytest
from tool_files import answers, findings, write

DEER = "1;mammalia;cetartiodactyla;cervidae;odocoileus;hemionus;mule deer"
ELK = "2;mammalia;cetartiodactyla;cervidae;cervus;canadensis;elk"
FAMILY = "3;mammalia;cetartiodactyla;cervidae;;;cervidae family"
HUMAN = "4;mammalia;primates;hominidae;homo;sapiens;human"
NO_RESULT = "5" + ";no cv result" * 6
RAW = {"classes": [DEER, ELK], "scores": [0.6, 0.3]}
BOTH = {"mule deer": 0.6, "elk": 0.3}
FAILED = {"filepath": "broken.jpg", "failures": ["CLASSIFIER", "DETECTOR"]}


def box(conf, label="animal", **more):
    return {"category": "1", "label": label, "conf": conf, "bbox": [0, 0, 1, 1], **more}


@pytest.fixture
def read(tmp_path):
    return lambda *records: answers(write(tmp_path / "out.json", {"predictions": records}))


@pytest.mark.parametrize(
    ("prediction", "source", "expected"),
    [
        (DEER, "classifier", BOTH),
        (FAMILY, "classifier+rollup_to_family", BOTH),
        (NO_RESULT, "classifier", BOTH),
        ("6;;;;;;animal", "detector", BOTH),
        (HUMAN, "detector", {"human": 0.9}),
        (FAMILY, "classifier+geofence+rollup_to_family", {"elk": 0.3}),
    ],
)
def test_the_classifiers_list_is_the_answer_unless_the_ensemble_ruled_it_out(read, prediction, source, expected):
    verdict = {"prediction": prediction, "prediction_score": 0.9, "prediction_source": source}
    assert read({"filepath": "a.jpg", "classifications": RAW, **verdict}) == {"a.jpg": expected}
    final = {"class": prediction, "score": 0.9, "source": source}
    detection = box(0.9, raw_classifications=RAW, processed_classification=final)
    assert read({"filepath": "a.jpg", "detections": [detection]}) == {"a.jpg": expected}


def test_a_failure_or_no_cv_result_alone_is_no_answer(read):
    unknown = {"filepath": "b.jpg", "prediction": NO_RESULT, "prediction_score": 0.2}
    classified = {"filepath": "a.jpg", "classifications": RAW}
    assert read(FAILED, unknown, classified) == {"broken.jpg": {}, "b.jpg": {}, "a.jpg": BOTH}


def test_the_most_confident_detection_wins_and_an_image_with_none_is_blank(read):
    elk = {"classes": [ELK], "scores": [0.99]}
    detections = [box(0.3, raw_classifications=elk), box(0.8, raw_classifications=RAW), box(0.02)]
    found = read({"filepath": "b.jpg", "detections": []}, FAILED, {"filepath": "a.jpg", "detections": detections})
    assert found == {"b.jpg": {"blank": None}, "broken.jpg": {}, "a.jpg": BOTH}


def test_the_detector_alone_gives_its_categories(read):
    found = read(
        {"filepath": "a.jpg", "detections": [box(0.9, "human")]}, {"filepath": "b.jpg", "detections": [box(0.1)]}
    )
    assert found == {"a.jpg": {"human": 0.9}, "b.jpg": {"blank": None}}


def test_two_taxa_with_one_common_name_are_listed_once(read):
    raw = {"classes": [ELK, "7;mammalia;cetartiodactyla;cervidae;alces;alces;elk"], "scores": [0.5, 0.4]}
    assert read({"filepath": "a.jpg", "classifications": raw}) == {"a.jpg": {"elk": 0.5}}


def test_the_same_keys_with_ordinary_labels_are_not_claimed(tmp_path):
    assert findings(write(tmp_path / "a.json", {"predictions": [{"filepath": "a.jpg", "prediction": "cat"}]})) is None
