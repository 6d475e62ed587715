"""What a run says about its own limits, and running without a teacher."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import outgrow
from outgrow.cli import display

from helpers import COLOURS, paint, run_command


@pytest.fixture
def blind_run(adapt, swatches):
    """The black box sees a defect in every third image of each colour. The pixels hold no trace of it."""
    answers = pd.read_csv(swatches / "answers.csv")
    answers["label"] = np.where(np.arange(60) // 3 % 3, "ok", "defect")
    return adapt(predictions=answers, out=swatches / "run")


@pytest.mark.slow
def test_adapt_distill_and_export_say_when_the_model_cannot_replace_the_black_box(blind_run, swatches, tiny, capsys):
    warning = "for every class. On new images it will miss much of what the black box finds in"
    display.show_run(blind_run, swatches / "run")
    assert warning in capsys.readouterr().out
    student = outgrow.distill(blind_run, student=tiny["timm"], epochs=1, out=swatches / "student", report=False)
    display.show_distilled(student, swatches / "student")
    assert warning in capsys.readouterr().out
    assert warning in run_command("export", swatches / "student", "--out", swatches / "model.onnx")[0].stdout


def test_a_model_that_sees_the_classes_gets_no_such_warning(adapt, swatches, capsys):
    display.show_run(run := adapt(), swatches / "run")
    assert run.summary["new_images"]["can_replace"] and "cannot replace" not in capsys.readouterr().out


def test_a_run_in_doubt_offers_labels_and_they_settle_it(adapt, swatches, capsys):
    answers = pd.read_csv(swatches / "answers.csv")
    answers.loc[40:, "label"] = answers["image"].str.partition("/")[0]
    run = adapt(predictions=answers, out=swatches / "run")
    display.show_run(run, swatches / "run")
    assert 1 <= run.summary["counts"]["changed"] <= 4
    assert "--queue improve --count 30 --sheet" in capsys.readouterr().out

    review = outgrow.Review(swatches / "run")
    review.label("improve", {name: name.partition("/")[0] for name in review.next("improve", 30)})
    review.refit()
    assert not review.run.summary["doubtful"]


def test_labelling_the_black_boxs_mistakes_does_not_turn_the_verdict_against_the_run(adapt, swatches):
    run = swatches / "run"
    changed = adapt(out=run).predictions.query("label != blackbox_label")
    outgrow.report(run, truth=swatches / "images")
    verdict = adapt(out=run, labels=changed[["image", "label"]]).verdict()
    assert verdict.title == "Measured better than the black box, counting your own labels"
    assert "10.0 points ahead" in verdict.reasons[0] and not verdict.is_ready


def test_consensus_runs_without_a_teacher(adapt, swatches):
    run = adapt(teacher="none", out=swatches / "run", report=True)
    assert len(run.model.encoders) == 1 and run.predictions["zero_shot_label"].isna().all()
    assert outgrow.evaluate(run.predictions, swatches / "images").model.accuracy == 100
    assert list(outgrow.load(swatches / "run").predict([paint(colour, 500) for colour in COLOURS])) == list(COLOURS)
    assert outgrow.Review(swatches / "run").refit().changes.empty
    with pytest.raises(outgrow.InputError, match="no teacher and no encoder"):
        adapt(teacher="none", encoder="none")


def test_a_run_with_the_settings_of_an_earlier_release_is_refitted_with_the_present_ones(adapt, swatches):
    run = adapt()
    replace(run, settings=run.settings | {"vote_weight": 60, "rounds": 24}).save(swatches / "run", report=False)
    outgrow.Review(swatches / "run").refit()
    settings = outgrow.load_run(swatches / "run").settings
    assert settings["rounds"] == run.settings["rounds"] and "vote_weight" not in settings
