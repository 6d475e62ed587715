"""How much a run's signs are like those of runs that went wrong. `outgrow bench alarms` fits the weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

RISK_FILE = Path(__file__).with_name("risk.json")
DEFAULT, OTHER = "consensus", "other"  # the kinds of method. Only the default one's confidence is calibrated


@dataclass(frozen=True)
class Risk:
    """A logistic regression, with its threshold at zero."""

    signs: dict[str, tuple[float, float]]  # each one's usual value, which stands in where a run lacks it, and weight
    bias: float

    def of(self, signs: Mapping[str, float]) -> float:
        terms = [weight * (signs[name] - usual) for name, (usual, weight) in self.signs.items()]
        return self.bias + float(np.nansum(terms))


RISKS = TypeAdapter(dict[str, Risk])


@cache
def shipped_risk(method: str) -> Risk:
    return RISKS.validate_json(RISK_FILE.read_bytes())[DEFAULT if method == DEFAULT else OTHER]
