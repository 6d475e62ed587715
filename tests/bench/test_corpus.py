"""The corpus benchmark and the refit, and the default method on a slice of the real corpus."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import outgrow
from outgrow.bench.corpus import refit, tasks
from outgrow.bench.corpus.alarm_rates import judge
from outgrow.bench.corpus.solver import calibration_error
from outgrow.bench.corpus.stress import STRESSES
from outgrow.evaluation.alarms.risk import RISKS
from outgrow.methods.consensus.weights import Weights, shipped_weights

from helpers import write_swatches

# Sets on which a sure but useless zero-shot, or a thousand classes, can wreck a good black box; and how many images.
SLICE = {"tile-defects/simulated": 200, "beans/specialist": 90, "nips17/resnet50": 60}


@pytest.fixture(scope="module")
def corpus_slice(shared, tmp_path_factory):
    root = tmp_path_factory.mktemp("corpus")
    for task, count in SLICE.items():
        dataset, black_box = task.split("/")
        answers = pd.read_csv(shared / dataset / f"blackbox/{black_box}.csv").sample(count, random_state=0)
        (root / dataset / "blackbox").mkdir(parents=True)
        answers.to_csv(root / dataset / f"blackbox/{black_box}.csv", index=False)
        for name in answers["image"]:
            (root / dataset / "images" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(shared / dataset / "images" / name, root / dataset / "images" / name)
        # Reading a thousand names would take minutes, so only those in use are listed.
        classes = sorted({*answers["label"], *answers["image"].str.partition("/")[0]})
        (root / dataset / "classes.txt").write_text("\n".join(classes))
    return root


@pytest.mark.slow
def test_no_good_black_box_is_wrecked_by_weights_that_never_saw_its_dataset(corpus_slice, tmp_path):
    results = outgrow.benchmark_corpus(corpus_slice, out=tmp_path)
    whole = results.whole()
    assert sorted(whole.index) == sorted(SLICE) and (whole["blackbox"] > 88).all()
    for column in ("model", "shipped"):
        assert ((whole["blackbox"] - whole[column]) * whole["answered"] / 100 < 2.5).all()
    assert (whole["confidence"] < whole["model"] + 10).all()
    assert not results.stress()["badly_harmed"].any()
    tiles = results.scores.query("classes == 2 and case in ['whole', 'pass/fail', '0/1']")
    assert len(tiles) == 3 and (tiles["model_rarest"] >= 0.95 * tiles["blackbox_rarest"]).all()


@pytest.mark.slow
@pytest.mark.parametrize("teacher", [{}, {"teacher": "none"}])
def test_adapt_keeps_the_defects_and_says_that_its_model_would_miss_them(corpus_slice, tmp_path, teacher):
    tiles = corpus_slice / "tile-defects"
    run = outgrow.adapt(tiles / "images", tiles / "blackbox/simulated.csv", out=tmp_path / "run", **teacher)
    result = outgrow.evaluate(run.predictions, tiles / "images")
    assert result.model.per_class_mean >= result.blackbox.per_class_mean - 1
    assert run.summary["unrecognised"] == ["defect"]
    assert "cannot replace the black box" in (tmp_path / "run/report.html").read_text()


@pytest.fixture
def tiny_corpus(tiny, tmp_path, monkeypatch):
    """Three datasets of swatches. The first two share images, and the last has others."""
    monkeypatch.setattr(tasks, "TEACHER", tiny["siglip"])
    monkeypatch.setattr("outgrow.methods.consensus.method.Consensus.views", lambda _: [])
    for name, count in {"a": 45, "b": 30, "c": 90}.items():
        root = write_swatches(tmp_path / "data" / name, count)
        answers = pd.read_csv(root / "answers.csv")
        if name == "c":
            for image in answers["image"][:45]:
                (root / "images" / image).unlink()
        (root / "blackbox").mkdir()
        answers.tail(45).to_csv(root / "blackbox/vendor.csv", index=False)
    return tmp_path / "data"


@pytest.mark.slow
def test_a_refit_leaves_out_each_dataset_with_those_that_share_its_images(tiny_corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(refit, "FOLDERS_PER_DATASET", 8)
    monkeypatch.setattr(refit, "STEPS", 30)

    def refitted():
        return [json.loads(path.read_text()) for path in outgrow.refit_weights(tiny_corpus, out=tmp_path / "out")]

    shipped, left_out = refitted()
    assert [one["without"] for one in left_out] == [["a", "b"], ["c"]]
    assert np.abs(Weights.from_json(shipped).coefficients).max() > 0.05

    answers = tiny_corpus / "c/blackbox/vendor.csv"
    pd.read_csv(answers).replace({"label": {"red": "blue", "blue": "red"}}).to_csv(answers, index=False)
    _, again = refitted()
    assert again[1] == left_out[1] and again[0] != left_out[0]


def test_a_dataset_of_the_corpus_gets_other_weights_and_a_new_one_the_shipped():
    beans, tiles = refit.weights_without("beans"), refit.weights_without("tile-defects")
    assert not np.array_equal(beans.coefficients, shipped_weights().coefficients)
    np.testing.assert_array_equal(tiles.coefficients, refit.weights_without("magnetic-tile").coefficients)
    assert refit.weights_without("my-photos") is shipped_weights()


@pytest.mark.slow
def test_black_boxes_of_one_name_are_told_apart_by_their_dataset(tiny_corpus, tmp_path):
    results = outgrow.benchmark_corpus(tiny_corpus, tasks=["a", "C/vendor"], out=tmp_path)
    assert list(results.whole().index) == ["a/vendor", "c/vendor"]
    assert set(results.scores["case"]) == {*STRESSES, "perfect"}
    assert results.whole()[["cleanlab", "ceiling"]].gt(90).all(axis=None)
    assert "| Mean | 90.0 |" in (tmp_path / "corpus.md").read_text()
    with pytest.raises(outgrow.InputError, match=r"no task 'd'.*a/vendor"):
        outgrow.benchmark_corpus(tiny_corpus, tasks=["d"])


@pytest.mark.slow
def test_the_robustness_suite_poses_every_case(shared, tmp_path):
    results = outgrow.robustness(shared, tasks=["amazon-to-dslr"], draws=2, out=tmp_path)
    answered = results.scores.query("answers == 'hard'").set_index("case")["answered"]
    assert (len(answered), answered["whole"], answered["sixty"], answered["bursts"]) == (11, 498, 60, 500)
    assert results.failures().query("case != 'no-teacher'").empty
    assert results.extras.loc["Unknown classes: AUROC of unfamiliar, in percent"].item() > 95


def test_calibration_error_weighs_each_bin_by_its_size():
    confidence, right = np.array([0.9, 0.9, 0.9, 0.5]), np.array([True, True, True, False])
    assert calibration_error(confidence, right) == pytest.approx((3 * 0.1 + 0.5) / 4)


def test_alarms_are_scored_by_a_risk_that_never_saw_their_dataset():
    """In one dataset, confidence misleads. A risk that had seen it would not miss every one of its bad runs."""
    is_bad = np.arange(40) % 2 == 0
    signs = {"final_consistency": 0.5, "blackbox_consistency": 0.5, "sources_agree": 0.5, "changed": 0.0}
    common = {"case": "whole", "method": "consensus", "mix_up": "", "if_at_risk": "weak", **signs}
    parts = [
        pd.DataFrame({"family": name, "dataset": name, "confidence": np.where(is_bad == (name != "odd"), -1.0, 3.0)})
        for name in ("a", "b", "c", "d", "odd")
    ]
    runs = pd.concat([part.assign(outcome=np.where(is_bad, "bad", "good"), **common) for part in parts])
    rates = judge(runs.reset_index(drop=True)).rates()
    assert list(rates.loc["a", ["Bad runs", "Good runs"]]) == ["20 of 20 (100%)", "0 of 20 (0%)"]
    assert rates.loc["odd", "Bad runs"] == "0 of 20 (0%)"


@pytest.mark.slow
def test_the_alarm_suite_writes_its_rates_and_a_risk_that_loads(tiny_corpus, tmp_path):
    results = outgrow.measure_alarms(tiny_corpus, out=tmp_path)
    assert {"whole", "random", "swapped-names"} <= set(results.runs["case"])
    assert RISKS.validate_json((tmp_path / "risk.json").read_bytes()) == results.risks
    assert "| All |" in (tmp_path / "alarms.md").read_text()
