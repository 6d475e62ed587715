import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from outgrow import ConsensusClassifier, InputError
from outgrow.arrays import unit
from outgrow.data.hints import Hints
from outgrow.methods.consensus.groups import find_groups
from outgrow.methods.consensus.ridge import Ridge, Space
from outgrow.methods.consensus.voting import Voting


def clusters(sizes, wrong=0.25, seed=0):
    """Embeddings, true classes, and answers of which a share are drawn at random."""
    random = np.random.default_rng(seed)
    truth = np.repeat(range(len(sizes)), sizes)
    centres = np.random.default_rng(0).normal(size=(len(sizes), 32))
    embeddings = (centres[truth] + random.normal(0, 0.7, (len(truth), 32))).astype(np.float32)
    return (
        embeddings,
        truth,
        np.where(random.random(len(truth)) < wrong, random.integers(len(sizes), size=len(truth)), truth),
    )


def test_leaving_out_equals_refitting_without_the_group():
    embeddings, truth, _ = clusters([6, 6])
    points, targets, groups = unit(embeddings), np.eye(2)[truth], np.r_[0, 0, 0, 1:10]
    design = np.c_[points, np.ones(12)]
    coefficients = np.linalg.solve(design[3:].T @ design[3:] + 2 * np.eye(33), design[3:].T @ targets[3:])
    ((rows, votes),) = Ridge(points, groups, 2.0).leave_out(targets.__getitem__)
    np.testing.assert_allclose(votes[rows.argsort()][:3], design[:3] @ coefficients, atol=1e-4)


@pytest.mark.parametrize("named", [False, True])
def test_a_burst_cannot_vouch_for_its_own_wrong_answer(named):
    embeddings, truth, answers = (np.repeat(array, 5, axis=0) for array in clusters([25] * 3, wrong=0.2))
    embeddings = embeddings + np.random.default_rng(1).normal(0, 0.4 if named else 0.05, embeddings.shape).astype("f")
    hints, solve = Hints(groups=np.arange(375) // 5 if named else None), Voting().solve
    groups = find_groups(Space([embeddings], np.arange(375)).points, np.arange(375), hints.groups)
    assert groups.tolist() == (np.arange(375) // 5).tolist()
    final = solve([embeddings], np.eye(3, dtype="f")[answers], np.zeros((375, 3)), hints).probabilities
    assert (answers == truth).mean() < 0.92 < 0.98 < (final.argmax(1) == truth).mean()


def test_one_group_of_all_the_images_leaves_the_answers_as_they_are():
    embeddings, _, answers = clusters([20] * 3)
    final = Voting().solve(
        [embeddings], np.eye(3, dtype="f")[answers], np.zeros((60, 3)), Hints(groups=np.zeros(60, int))
    )
    assert final.probabilities.argmax(1).tolist() == answers.tolist()


@pytest.mark.parametrize(("seed", "every"), [(0, 12), (0, 15), (1, 20), (1, 30), (2, 15), (3, 30)])
def test_a_few_labels_correct_two_classes_that_the_black_box_swaps(seed, every):
    embeddings, truth, _ = clusters([60] * 4, seed=seed)
    answers, labels = np.eye(4, dtype="f")[np.array([1, 0, 2, 3])[truth]], np.where(np.arange(240) % every, -1, truth)
    final = Voting().solve([embeddings], answers, np.zeros((240, 4)), Hints(labels=labels)).probabilities
    assert (final.argmax(1) == truth).mean() > 0.95


def test_a_class_whose_share_is_zero_gets_no_image():
    embeddings, truth, answers = clusters([40, 40, 0], wrong=0.3)
    answers[:30], hints = 2, Hints(shares=np.array([0.5, 0.5, 0]))
    final = Voting().solve([embeddings], np.eye(3, dtype="f")[answers], np.zeros((80, 3)), hints).probabilities
    assert (final.argmax(1) == truth).mean() > 0.97


def test_it_corrects_answers_and_classifies_new_embeddings():
    embeddings, truth, answers = clusters([60] * 4)
    names = np.array(["ant", "bee", "cat", "dog"])
    model = ConsensusClassifier().fit(embeddings, names[answers])
    assert (answers == truth).mean() < 0.85
    assert (model.labels_ == names[truth]).mean() > 0.98
    assert model.score(clusters([60] * 4, seed=1)[0], names[truth]) > 0.98


@pytest.mark.parametrize("share", [0.05, 0.5])
def test_a_difference_that_the_encoder_cannot_see_is_left_to_the_black_box(share):
    embeddings, answers = clusters([400])[0], (np.random.default_rng(1).random(400) < share).astype(int)
    model = ConsensusClassifier().fit(embeddings, answers)
    np.testing.assert_array_equal(model.labels_, answers)
    assert model.predict_proba(clusters([50], seed=2)[0])[:, 1] == pytest.approx(answers.mean(), abs=0.01)


def test_groups_that_mix_classes_do_not_blunt_the_model():
    embeddings, truth, answers = clusters([100] * 4, wrong=0.1)
    found = Voting().solve(
        [embeddings], np.eye(4, dtype="f")[answers], np.zeros((400, 4)), Hints(groups=np.arange(400) % 4)
    )
    assert ((unit(clusters([100] * 4, seed=1)[0]) @ found.weight + found.bias).argmax(1) == truth).mean() > 0.97


def test_rare_classes_are_not_outvoted():
    embeddings, truth, _ = clusters([300, 2, 2, 1])
    np.testing.assert_array_equal(ConsensusClassifier().fit_predict(embeddings, truth), truth)


@pytest.mark.parametrize("good", ["blackbox", "zero_shot"])
def test_the_teacher_that_guesses_is_not_trusted(good):
    embeddings, truth, sound = clusters([100] * 4, wrong=0.1)
    guesses = clusters([100] * 4, wrong=1, seed=1)[2]
    answers, zero_shot = (sound, guesses) if good == "blackbox" else (guesses, sound)
    model = ConsensusClassifier().fit(embeddings, answers, 3 * np.eye(4)[zero_shot])
    assert model.trust_[good] == 1
    assert min(model.trust_.values()) < 0.3
    assert (model.labels_ == truth).mean() > 0.97


def test_it_is_a_scikit_learn_estimator_with_named_columns():
    embeddings, truth, answers = clusters([40] * 3)
    scores = pd.DataFrame(0.1 + 0.7 * np.eye(3)[answers], columns=["z", "y", "x"])
    pipeline = clone(make_pipeline(StandardScaler(), ConsensusClassifier(rounds=10))).fit(embeddings, scores)
    assert list(pipeline.classes_) == ["x", "y", "z"]
    assert (pipeline.predict(embeddings) == scores.columns[truth]).mean() > 0.98


def test_images_without_an_answer_are_labelled():
    embeddings, truth, answers = clusters([60] * 3, wrong=0)
    given_answers = [answer if row % 3 == 0 else None for row, answer in enumerate(answers)]
    assert (ConsensusClassifier().fit_predict(embeddings, given_answers) == truth).mean() > 0.98


def test_bad_arrays_are_refused():
    embeddings, _, answers = clusters([5, 5])
    with pytest.raises(InputError, match="9 answers for 10"):
        ConsensusClassifier().fit(embeddings, answers[:-1])
    with pytest.raises(InputError, match="width"):
        ConsensusClassifier().fit(embeddings, answers).predict(embeddings[:, :5])
    with pytest.raises(InputError, match="no names"):
        ConsensusClassifier().fit(embeddings, np.array(["dog", "cat"])[answers], np.ones((10, 2)))
    embeddings[3, 0] = np.nan
    with pytest.raises(InputError, match="row 3"):
        ConsensusClassifier().fit(embeddings, answers)


@settings(max_examples=25)
@given(st.lists(st.integers(0, 12), min_size=2, max_size=4).filter(sum), st.integers(0, 99))
def test_order_and_copies_change_nothing(sizes, seed):
    embeddings, _, answers = clusters(sizes, seed=seed)
    random = np.random.default_rng(seed)
    inputs = embeddings, np.eye(len(sizes), dtype=np.float32)[answers], random.normal(size=(len(answers), len(sizes)))
    rows = random.permutation(np.r_[np.arange(len(answers)), random.integers(len(answers), size=5)])

    def solve(embeddings, answers, zero_shot):
        return Voting().solve([embeddings], answers, zero_shot).probabilities

    np.testing.assert_allclose(solve(*inputs).sum(1), 1, atol=1e-4)
    np.testing.assert_allclose(solve(*(array[rows] for array in inputs)), solve(*inputs)[rows], atol=1e-6)
