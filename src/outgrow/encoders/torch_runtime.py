"""Runs an encoder in PyTorch, on CUDA or MPS."""

import sys
import threading
from contextlib import nullcontext

import numpy as np
import torch
from torch import nn

from outgrow import progress
from outgrow.encoders.encoder import Encoder
from outgrow.encoders.preprocessing import Preprocessing
from outgrow.errors import OutgrowError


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
    def __init__(self, encoder: Encoder, device: str, precision: str) -> None:
        self.network = pixel_network(encoder).to(device)
        self.device = next(self.network.parameters()).device  # with its number, since each thread has its own default
        self.type = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": None}[precision]
        if device == "cuda":
            self.network.to(memory_format=torch.channels_last)
        self.most = sys.maxsize  # images at once
        self.lock = threading.Lock()  # threads decode side by side, but one batch at a time bounds device memory

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        images, parts, done = torch.from_numpy(pixels), [], 0
        if self.device.type == "cuda":
            with torch.cuda.device(self.device):
                images = images.pin_memory()  # while another thread's batch runs
        with self.lock, torch.inference_mode():
            while done < len(images):
                batch = images[done : done + self.most]
                try:
                    parts.append(self._features(batch))
                    done += len(batch)
                except RuntimeError as error:  # CUDA's own subclass of it, or MPS's plain one
                    if "out of memory" not in str(error):
                        raise
                    if len(batch) == 1:
                        raise OutgrowError("The GPU has no room for one image. Free it, or use --device cpu.") from None
                    self.most = len(batch) // 2
                    progress.say(f"The GPU ran out of memory. Going on with {self.most} images at a time")
        return np.concatenate(parts)

    def _features(self, images: torch.Tensor) -> np.ndarray:
        images = images.to(self.device, non_blocking=self.device.type == "cuda")
        with torch.autocast(self.device.type, self.type) if self.type else nullcontext():
            features = self.network(images).float().cpu().numpy()
        if self.type == torch.float16 and not np.isfinite(features).all():  # its range ends at 65,504
            return self.network(images).cpu().numpy()
        return features
