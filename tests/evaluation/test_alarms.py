"""Each alarm names its own cause, from no true label."""

from dataclasses import replace

import numpy as np
import pytest

from outgrow.evaluation.alarms.causes import Alarm, Cause, raised
from outgrow.evaluation.alarms.consistency import measure_consistency
from outgrow.evaluation.alarms.risk import shipped_risk
from outgrow.evaluation.alarms.signs import Outputs, labels_of, signs_of
from outgrow.evaluation.alarms.wording import alarms

CLASSES = 6
TRUTH = np.arange(300) % CLASSES
random = np.random.default_rng(0)
FEATURES = (3 * random.standard_normal((CLASSES, 16))[TRUTH] + 2 * random.standard_normal((300, 16))).astype("f")
SHUFFLED, GUESSED = random.permutation(TRUTH), random.permutation(TRUTH)
NOISY = np.where(random.random(300) < 0.2, SHUFFLED, TRUTH)
SWAPPED = np.array([0, 2, 1, 3, 4, 5])[TRUTH]


def scores(labels, sureness):
    return np.where(labels[:, None] == np.arange(CLASSES), sureness, (1 - sureness) / (CLASSES - 1))


def alarms_of(answers, zero_shot, final, method="consensus"):
    arrays = scores(answers, 1), scores(*zero_shot), scores(*final)
    outputs = Outputs(*arrays, measure_consistency([FEATURES], labels_of(*arrays)))
    return raised(outputs, shipped_risk(method).of(signs_of(outputs)) > 0)


def causes(*run, **options):
    return [alarm.cause for alarm in alarms_of(*run, **options)]


@pytest.mark.parametrize("method", ["consensus", "aem"])
def test_a_good_run_raises_none(method):
    assert causes(NOISY, (TRUTH, 0.9), (TRUTH, 0.97), method=method) == []


def test_two_classes_that_traded_places_are_named_however_sure_the_run_is():
    assert alarms_of(NOISY, (SWAPPED, 0.99), (SWAPPED, 0.99)) == [Alarm(Cause.SWAPPED, [(1, 2)])]


def test_a_class_list_that_is_one_line_out():
    shifted = (TRUTH + 1) % CLASSES
    assert causes(shifted, (TRUTH, 0.9), (shifted, 0.95)) == [Cause.OUT_OF_ORDER]


def test_shuffled_answers_and_empty_names_are_told_apart_and_both_named():
    poor = (SHUFFLED, 0.4)
    assert causes(SHUFFLED, (TRUTH, 0.9), poor) == [Cause.SHUFFLED]
    assert causes(NOISY, (GUESSED, 0.25), poor) == [Cause.NAMES]
    assert causes(SHUFFLED, (GUESSED, 0.25), poor) == [Cause.SHUFFLED, Cause.NAMES]


def test_a_sure_method_that_overrules_a_sound_black_box():
    half_wrong = np.where(np.arange(300) < 150, SHUFFLED, TRUTH)
    assert causes(TRUTH, (half_wrong, 0.9), (half_wrong, 0.99), method="aem") == [Cause.OVERRULED]


def test_frames_of_a_burst_do_not_make_random_answers_look_consistent():
    frames = np.repeat(FEATURES[:60], 5, axis=0) + random.normal(0, 0.05, (300, 16)).astype("f")
    found = measure_consistency([frames], {"random": SHUFFLED[:60].repeat(5), "true": TRUTH[:60].repeat(5)})
    assert found["random"] < 0.15 and found["true"] > 0.7


def test_a_run_keeps_its_consistency_and_one_from_an_earlier_release_is_judged_without(adapt):
    run = adapt()
    assert run.summary["consistency"]["final"] > run.summary["consistency"]["blackbox"] > 0.5
    earlier = replace(run, summary={key: value for key, value in run.summary.items() if key != "consistency"})
    assert alarms(run) == alarms(earlier) == []
