"""Runs an encoder in PyTorch, on CUDA or MPS."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np
import torch
from torch import nn

from outgrow.encoders.encoder import Encoder
from outgrow.encoders.preprocessing import Preprocessing


class Normalise(nn.Module):
    """uint8 (batch, height, width, 3) to the floats that a tower expects, (batch, 3, height, width)."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, preprocessing: Preprocessing) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(preprocessing.mean).view(1, 3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(preprocessing.std).view(1, 3, 1, 1))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std


def pixel_network(encoder: Encoder) -> nn.Module:
    return nn.Sequential(Normalise(encoder.preprocessing), encoder.image_tower()).eval()


class TorchRunner:
    def __init__(self, encoder: Encoder, device: str, autocast: Callable[[], AbstractContextManager[object]]) -> None:
        self.network = pixel_network(encoder).to(device)
        self.device, self.autocast = device, autocast
        self.lock = threading.Lock()  # threads decode side by side, but one batch at a time bounds device memory

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        with self.lock, torch.inference_mode(), self.autocast():
            return self.network(torch.from_numpy(pixels).to(self.device)).float().cpu().numpy()
