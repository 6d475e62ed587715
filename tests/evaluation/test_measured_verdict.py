"""The verdict, with and without true labels or an audit."""

import numpy as np
import pytest
from typer.testing import CliRunner

import outgrow
from outgrow.cli import display
from outgrow.cli.main import app
from outgrow.evaluation.concern import Concern

from made_up_runs import made_up_run, truth_of, with_errors

TRUE = np.arange(400) % 4
ALARM = Concern("Two classes traded places", "Look at them.")
DEPLOYING = ["outgrow distill", "outgrow export", "outgrow serve"]


@pytest.fixture(autouse=True)
def alarms(monkeypatch):
    raised = []
    monkeypatch.setattr("outgrow.evaluation.verdict.alarms", lambda run: list(raised))
    return raised


def run_with(model, blackbox, zero_shot=50, **summary):
    """Each is right for that many percent of the images, and errs in other places than the others."""
    shuffled = np.random.default_rng(0).permutation(400)
    wrong = [np.roll(shuffled, 130 * n)[4 * right :] for n, right in enumerate((model, blackbox, zero_shot))]
    return made_up_run(*(with_errors(TRUE, rows) for rows in wrong), **summary)


def measured(run, rows=None):
    run.keep_truth(truth_of(TRUE, rows=rows))
    return run.verdict()


def printed(run, capsys):
    display.show_verdict(run, "my run")
    return capsys.readouterr().out


def test_without_a_measurement_any_alarm_means_cannot_tell(alarms, capsys):
    run = run_with(90, 60)
    assert (run.verdict().kind, run.verdict().concerns) == ("likely better", [])
    assert all(f"{command} 'my run'" in printed(run, capsys) for command in DEPLOYING)
    alarms.append(ALARM)
    assert (run.verdict().kind, run.verdict().concerns) == ("cannot tell", [ALARM])
    text = printed(run, capsys)
    assert text.count("Next:") == 1 and "Audit queue" in text and not any(one in text for one in DEPLOYING)


def test_a_measured_fall_is_called_worse_and_leads_to_no_use_of_the_model(capsys):
    verdict = measured(run := run_with(21, 77))
    assert verdict.title == "Measured worse: keep the black box"
    assert "21.0% right, the black box 77.0% and zero-shot 50.0%" in verdict.reasons[0]
    assert verdict.reasons[1:] == ["It is 56.0 points behind the black box.", "It is 29.0 points behind zero-shot."]
    text = printed(run, capsys)
    assert not any(one in text for one in [*DEPLOYING, "outgrow predict"])


def test_a_good_measurement_ends_the_alarms_and_a_poor_one_does_not(alarms):
    alarms.append(ALARM)
    good, poor = measured(run_with(99, 80)), measured(run_with(9, 3, 5))
    assert (good.kind, good.concerns, good.is_ready) == ("measured better", [], True)
    assert good.next_step.command.startswith("outgrow predict")
    assert (poor.kind, poor.concerns, poor.is_ready) == ("measured better", [ALARM], False)
    assert poor.title.endswith("but still poor") and "Improve queue" in poor.next_step.advice


def test_three_true_labels_are_too_few(tmp_path):
    (run := run_with(90, 60)).save(tmp_path / "run", report=False)
    page = outgrow.report(run, truth=truth_of(TRUE, rows=range(3))).read_text(encoding="utf-8")
    assert run.verdict().kind == "cannot tell"
    assert "from 3 true labels: that is too few" in page and "<td>100.0" not in page


def test_the_interval_from_some_true_labels_holds_the_gain():
    run, covered = run_with(85, 75), []
    for seed in range(1, 26):
        findings = measured(run, np.random.default_rng(seed).permutation(400)[:80]).findings
        covered += [findings.gain.low <= 10 <= findings.gain.high]
        covered += [findings.gain_over_zero_shot.low <= 35 <= findings.gain_over_zero_shot.high]
    assert np.mean(covered) >= 0.93
    assert measured(run_with(80, 79), range(60)).kind == "cannot tell"


def test_a_tie_and_a_run_that_changed_nothing_say_so():
    tie = measured(run_with(80, 80))
    assert (tie.kind, tie.reasons[1]) == ("no difference", "It ties with the black box.")
    assert "none of the black box's labels changed" in made_up_run(TRUE, TRUE, TRUE).verdict().title


def test_a_run_that_trails_zero_shot_says_to_use_that():
    verdict = measured(run_with(80, 60, 95))
    assert (verdict.kind, verdict.is_ready) == ("measured better", False)
    assert "--method zero-shot" in verdict.next_step.advice


def test_a_model_that_cannot_replace_the_black_box_is_not_offered_for_use(capsys):
    run = run_with(95, 80, new_images={"model": 60, "blackbox": 80, "can_replace": False})
    assert measured(run).kind == "measured better"
    text = printed(run, capsys)
    assert "cannot replace" in text and not any(one in text for one in [*DEPLOYING, "outgrow predict"])


def test_a_student_that_departs_from_its_original_is_not_called_likely_better():
    kinds = [run_with(90, 60, distilled={"agreement": share, "held_out": 40}).verdict().kind for share in (97, 55)]
    assert kinds == ["likely better", "cannot tell"]


def test_an_audit_gives_one_verdict_in_the_terminal_the_report_and_a_notebook(tmp_path):
    blackbox, truth, folder = np.r_[TRUE[:380], [-1] * 20], truth_of(TRUE), tmp_path / "run"
    run = made_up_run(with_errors(TRUE, range(300)), blackbox, with_errors(TRUE, range(50, 400)))
    run.save(folder)
    review = outgrow.Review(run)
    review.label("audit", {name: truth[name] for name in review.next("audit", 80)})
    outputs = [CliRunner().invoke(app, ["report", str(folder)]).output, run._repr_html_()]
    outputs += [(folder / "report.html").read_text(encoding="utf-8")]
    review.write_sheet(sheet := tmp_path / "sheet.csv", count=1)
    outputs += [CliRunner().invoke(app, ["review", str(folder), "--read", str(sheet)]).output]
    for output in outputs:
        assert "Measured worse: keep the black box" in output and "80 audit labels" in output
        assert "The black box gave no answer for 20 images" in output
    assert all("Gain over zero-shot" in output for output in outputs[2:])
