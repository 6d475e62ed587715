"""Where encoders run, and at what precision."""

import shutil
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from outgrow.encoders.encoder import Encoder
from outgrow.errors import InputError
from outgrow.parallel import cores

Runner = Callable[[np.ndarray], np.ndarray]  # uint8 (batch, height, width, 3) to float32 features; thread-safe


@dataclass(frozen=True)
class Device:
    name: str  # cpu, cuda or mps
    precision: str  # bf16 or fp32

    @property
    def batch_size(self) -> int:
        # A CPU is fastest with one image per core, since the activations then stay in its cache.
        return 1 if self.name == "cpu" else 32

    @property
    def workers(self) -> int:
        return cores() + 1

    def autocast(self) -> AbstractContextManager[object]:
        import torch

        return torch.autocast(self.name, torch.bfloat16) if self.precision == "bf16" else nullcontext()

    def load(self, encoder: Encoder) -> Runner:
        if self.name == "cpu":
            from outgrow.encoders.openvino_runtime import OpenVinoRunner

            return OpenVinoRunner(encoder, self.precision)
        from outgrow.encoders.torch_runtime import TorchRunner

        return TorchRunner(encoder, self.name, self.autocast)


@cache
def find_device(name: str = "auto", precision: str = "auto") -> Device:
    """The fastest device and precision present, unless told otherwise."""
    if name not in ("auto", "cpu", "cuda", "mps") or precision not in ("auto", "bf16", "fp32"):
        raise InputError("The device must be auto, cpu, cuda or mps, and the precision auto, bf16 or fp32.")
    found = "cpu" if name == "cpu" else _accelerator() or "cpu"
    if name not in ("auto", found):
        raise InputError(f"PyTorch finds no {name} device here. Leave --device out to use what there is.")
    best = "bf16" if _has_bf16(found) else "fp32"
    if precision not in ("auto", "fp32", best):
        raise InputError(f"This {found} device has no bf16 instructions. Leave --precision out.")
    return Device(found, best if precision == "auto" else precision)


def _accelerator() -> str | None:
    # Importing torch takes seconds, which a machine with no GPU driver need not spend.
    drivers = any(Path(node).exists() for node in ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg"))
    if not (drivers or sys.platform == "darwin" or shutil.which("nvidia-smi")):
        return None
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else None


def _has_bf16(device: str) -> bool:
    if device == "cpu":
        import openvino

        return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    import torch

    return device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
