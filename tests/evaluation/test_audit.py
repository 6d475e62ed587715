"""The audit's intervals, with true labels standing in for the person."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta

from outgrow.evaluation.audit import Audit
from outgrow.runs.audit_plan import SKIPPED


def audit(model, blackbox, seed=0, **others):
    ranks, usable = np.random.default_rng([1, seed]).random(len(model)), np.ones(len(model), bool)
    return Audit({"model": model, "blackbox": blackbox, **others}, list("abcd"), ranks, usable)


def labels(count, seed=0):
    random = np.random.default_rng(seed)
    truth = random.choice(4, count, p=[0.5, 0.3, 0.17, 0.03])
    return truth, *(
        np.where(random.random(count) < wrong, random.integers(4, size=count), truth) for wrong in (0.1, 0.4)
    )


def test_one_large_stratum_gives_the_clopper_pearson_interval():
    model = np.zeros(200_000, int)
    sample = audit(model, model)
    interval = sample.findings({row: int(n < 4) for n, row in enumerate(sample.queue()[:40])}).accuracy["model"]
    assert (interval.value, interval.low, interval.high) == pytest.approx(
        (90, 100 * beta.ppf(0.025, 36, 5), 100 * beta.ppf(0.975, 37, 4)), abs=1
    )


@given(st.integers(1, 80), st.integers(0, 99))
def test_labelling_everything_gives_the_exact_figures(count, seed):
    truth, model, blackbox = labels(count, seed)
    sample = audit(model, blackbox)
    assert sorted(sample.queue()) == list(range(count))
    found = sample.findings(dict(enumerate(truth)), by_class=False)
    gain = 100 * ((model == truth).mean() - (blackbox == truth).mean())
    assert (found.gain.low, found.gain.high) == pytest.approx((gain, gain))
    assert found.accuracy["model"].value == pytest.approx(100 * (model == truth).mean())


def test_intervals_cover_the_truth_and_tighten():
    truth, model, blackbox = labels(3000)
    true, covered, widths = 100 * (model == truth).mean(), [], {40: [], 200: []}
    for seed in range(40):
        sample = audit(model, blackbox, seed)
        for count, found in widths.items():
            interval = sample.findings({row: truth[row] for row in sample.queue()[:count]}, False).accuracy["model"]
            covered.append(interval.low <= true <= interval.high)
            found.append(interval.high - interval.low)
    assert np.mean(covered) >= 0.93
    assert np.mean(widths[200]) < np.mean(widths[40]) / 2


@pytest.mark.slow
def test_an_audit_keeps_every_label_and_its_coverage_while_the_folder_grows_and_is_refitted():
    truth, model, blackbox = labels(900)
    model[600:] = np.where(np.arange(300) % 2, blackbox[600:], model[600:])  # the later images are harder
    covered = []
    for seed in range(60):
        sample, answers = audit(model[:600], blackbox[:600], seed), {}
        for size in (600, 700, 900):
            if answers:
                origins = np.where(np.arange(size) < len(sample.ranks), np.arange(size), -1)
                cohorts, ranks = sample.continued(np.isin(np.arange(len(sample.ranks)), list(answers)), origins)
                now = np.where(np.random.default_rng([seed, size]).random(size) < 0.05, blackbox[:size], model[:size])
                own = {"model": now, "blackbox": blackbox[:size]}
                sample = Audit(own, list("abcd"), ranks, np.ones(size, bool), cohorts)
                assert sample.findings(answers, False).labels == len(answers)
            answers |= {row: truth[row] for row in [row for row in sample.queue() if row not in answers][:30]}
        found, right = sample.findings(answers, False), 100 * (now == truth).mean()
        for interval, true in [
            (found.accuracy["model"], right),
            (found.gain, right - 100 * (blackbox == truth).mean()),
        ]:
            covered.append(interval.low <= true <= interval.high)
    assert np.mean(covered) >= 0.93


def test_a_rare_class_is_asked_about_enough_for_a_precision_of_its_own():
    truth, model, blackbox = labels(3000)
    sample = audit(model, blackbox)
    precision, _ = sample.findings({row: truth[row] for row in sample.queue()[:100]}).classes["d"]
    assert precision.low <= 100 * (truth[model == 3] == 3).mean() <= precision.high


def test_skipping_the_errors_cannot_make_the_model_look_better():
    truth, model, blackbox = labels(3000)
    sample = audit(model, blackbox)
    answers = {row: truth[row] if truth[row] == model[row] else SKIPPED for row in sample.queue()[:300]}
    assert sample.findings(answers).accuracy["model"].low <= 100 * (model == truth).mean()


def test_too_few_labels_or_labels_out_of_turn_tell_nothing():
    truth, model, blackbox = labels(3000)
    sample = audit(model, blackbox)
    assert sample.findings({row: truth[row] for row in sample.queue()[:3]}).accuracy["model"] is None
    assert sample.findings({row: truth[row] for row in sample.queue()[50:300]}).labels == 0
    passed = dict.fromkeys(sample.queue()[:50], SKIPPED)
    assert sample.findings(passed | {row: truth[row] for row in sample.queue()[50:300]}).labels == 250
    only_gain = sample.findings({row: truth[row] for row in sample.queue(only_gain=True)[:60]})
    assert (only_gain.gain.low > 0, only_gain.accuracy["model"]) == (True, None)


def test_the_gain_over_zero_shot_covers_the_truth_and_counts_unanswered_images():
    truth, model, blackbox = labels(1500)
    blackbox[:300] = -1
    zero_shot = np.where(np.arange(1500) % 3, model, np.where(np.arange(1500) % 2, truth, (truth + 1) % 4))
    true, covered = 100 * ((model == truth).mean() - (zero_shot == truth).mean()), []
    for seed in range(30):
        sample = audit(model, blackbox, seed, zero_shot=zero_shot)
        found = sample.findings({row: truth[row] for row in sample.queue()[:150]}, False)
        covered.append(found.gain_over_zero_shot.low <= true <= found.gain_over_zero_shot.high)
    assert np.mean(covered) >= 0.93 and found.unanswered == 300
    exact = sample.findings(dict(enumerate(truth)), False).gain_over_zero_shot
    assert (exact.low, exact.high) == pytest.approx((true, true))
    assert audit(model, blackbox).findings(dict(enumerate(truth)), False).gain_over_zero_shot is None
