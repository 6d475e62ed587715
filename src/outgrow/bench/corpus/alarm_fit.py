"""Fits the risk behind the alarms, from a table with a row for each run: its signs, its outcome and its dataset."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from outgrow.evaluation.alarms.risk import Risk

BAD, GOOD, BETWEEN = "bad", "good", "between"
LEAST_CAUGHT, MOST_FALSE = 0.9, 0.15  # the shares of bad and of good runs that should raise an alarm
INVERSE_PENALTY = 0.1
WEIGHT_BETWEEN = 0.3  # a run that is neither should not raise an alarm, but it matters less if it does


def outcome(model: float, blackbox: float) -> str:
    if model < blackbox - 2 or model < 50:
        return BAD
    return GOOD if model > blackbox and model > 85 else BETWEEN


def fit_risk(runs: pd.DataFrame, signs: Sequence[str]) -> Risk:
    """The threshold is chosen on scores for datasets that each fit left out, as a user's will be."""
    scores = pd.Series(np.nan, runs.index)
    for family, own in runs.groupby("family"):
        scores[own.index] = scores_of(_regression(runs[runs["family"] != family], signs), own)
    risk = _regression(runs, signs)
    return Risk(risk.signs, round(risk.bias - _threshold(scores, runs), 3))


def scores_of(risk: Risk, runs: pd.DataFrame) -> list[float]:
    return [risk.of(signs) for signs in runs[list(risk.signs)].to_dict("records")]


def _regression(runs: pd.DataFrame, signs: Sequence[str]) -> Risk:
    is_bad = runs["outcome"] == BAD
    if is_bad.nunique() < 2:
        return Risk(dict.fromkeys(signs, (0.0, 0.0)), 1 if is_bad.any() else -1)
    usual, spread = runs[signs].mean().fillna(0), runs[signs].std().fillna(0) + 1e-3
    weights = np.where(runs["outcome"] == BETWEEN, WEIGHT_BETWEEN, 1)
    fitted = LogisticRegression(C=INVERSE_PENALTY).fit(((runs[signs] - usual) / spread).fillna(0), is_bad, weights)
    terms = zip(signs, usual, fitted.coef_[0] / spread, strict=True)
    return Risk(
        {name: (round(value, 3), round(float(weight), 3)) for name, value, weight in terms}, float(fitted.intercept_[0])
    )


def _threshold(scores: pd.Series, runs: pd.DataFrame) -> float:
    """The one that leaves both goals the most room. Alarms that do not depend on it count too."""

    def room(threshold: float) -> float:
        is_raised = (scores > threshold) | (runs["mix_up"] != "")
        caught, false = (is_raised[runs["outcome"] == kind].mean() for kind in (BAD, GOOD))
        return float(np.nanmin([caught - LEAST_CAUGHT, MOST_FALSE - false, 1]))

    return float(max(np.linspace(3, -4, 141), key=room))
