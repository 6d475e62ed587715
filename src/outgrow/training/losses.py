"""Losses that several papers use. Equation numbers are the AEM paper's. Logits are (batch, classes)."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

MIXUP_BETA = 0.3


def cross_entropy(logits: Tensor, expert: Tensor) -> Tensor:
    """Eq. 1, against the expert's best class. A row of zeros is no answer, and adds nothing."""
    return (functional.cross_entropy(logits, expert.argmax(1), reduction="none") * expert.any(1)).mean()


def entropy(probabilities: Tensor) -> Tensor:
    return -(probabilities * probabilities.clamp_min(1e-12).log()).sum(-1)


def mutual_information(probabilities: Tensor) -> Tensor:
    """Eq. 2: high when each prediction is sure and the batch's predictions are varied."""
    return entropy(probabilities.mean(0)) - entropy(probabilities).mean()


def divergence(logits: Tensor, target: Tensor) -> Tensor:
    """KL(target || prediction). A row of zeros is no answer, and adds nothing."""
    return functional.kl_div(logits.log_softmax(1), target, reduction="batchmean")


def mixup(classify: Callable[[Tensor], Tensor], inputs: Tensor, probabilities: Tensor) -> Tensor:
    """A blend of two images should get the same blend of their predictions."""
    share = float(torch.distributions.Beta(MIXUP_BETA, MIXUP_BETA).sample())
    partners = torch.randperm(len(inputs))

    def blend(rows: Tensor) -> Tensor:
        rows = rows if rows.is_floating_point() else rows.float()
        return torch.lerp(rows[partners], rows, share)

    return divergence(classify(blend(inputs)), blend(probabilities.detach()))
