import numpy as np
import pandas as pd
import pytest
from tool_files import answers, findings, write

from outgrow import InputError

INDICES = np.array([[2, 0], [1, 2]])
LABELS = np.array([["jack-o'-lantern", "tabby, tabby cat " * 5 + "cat"], ["café", "jack-o'-lantern"]])
SCORES = np.array([[0.75, 0.125], [0.5, 0.25]], np.float32)
WRITERS = {
    "csv.csv": lambda table, path: table.to_csv(path, index=False),
    "json.json": lambda table, path: table.set_index("filename").to_json(path, indent=4, orient="index"),
    "json-record.json": lambda table, path: table.to_csv(path, index=False),
    "json-records.json": lambda table, path: table.to_json(path, lines=True, orient="records"),
    "json-split.json": lambda table, path: table.to_json(path, indent=4, orient="split", index=False),
    "parquet.parquet": lambda table, path: table.set_index("filename").to_parquet(path),
}


@pytest.fixture(params=WRITERS)
def save(request, tmp_path):
    def call(separate=False, **arrays):
        table = {"filename": ["a.jpg", "b.jpg"]}
        for name, values in arrays.items():
            if separate:
                table |= {f"{name}_{place}": column for place, column in enumerate(values.T)}
            else:
                table[name] = list(values[:, 0] if values.shape[1] == 1 else values)
        WRITERS[request.param](pd.DataFrame(table), tmp_path / request.param)
        return tmp_path / request.param

    return call


@pytest.mark.parametrize("separate", [False, True])
def test_labels_are_preferred_to_indices(save, separate):
    first, second = (dict(zip(*pair, strict=True)) for pair in zip(LABELS, SCORES, strict=True))
    assert answers(save(separate, index=INDICES, label=LABELS, prob=SCORES)) == {"a.jpg": first, "b.jpg": second}
    assert answers(save(separate, label=LABELS, prob=SCORES)) == {"a.jpg": first, "b.jpg": second}


@pytest.mark.parametrize(("separate", "top"), [(False, 1), (False, 2), (True, 2)])
def test_indices_are_the_labels_of_a_model_without_names(save, separate, top):
    path = save(separate, index=INDICES[:, :top], logit=SCORES[:, :top])
    assert [(int(index), score) for index, score in answers(path)["a.jpg"].items()] == [(2, 0.75), (0, 0.125)][:top]
    assert findings(path).scale == "logit"


def test_all_scores_are_in_class_order(save):
    found = answers(save(prob=np.array([[0.75, 0.25], [0.125, 0.875]])))
    assert found == {"a.jpg": {0: 0.75, 1: 0.25}, "b.jpg": {0: 0.125, 1: 0.875}}


@pytest.mark.parametrize("separate", [False, True])
def test_top_scores_without_their_classes_are_refused(save, separate):
    with pytest.raises(InputError, match="--include-index"):
        answers(save(separate, prob=SCORES))


@pytest.mark.parametrize(
    "text",
    [
        "filename,label,prob\na.jpg,cat,93\n",
        "filename,prob\na.jpg,0.9\n",
        "filename,prob_0,prob_1\na.jpg,0.9,0.1\nb.jpg,0.2,0.8\n",
    ],
)
def test_an_ordinary_table_with_timms_headings_is_not_claimed(tmp_path, text):
    assert findings(write(tmp_path / "a.csv", text)) is None
