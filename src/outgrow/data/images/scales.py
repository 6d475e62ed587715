"""Which values are black and white in pixels of more than 8 bits.

A type says little of the range in use: sensors put 12 bits in 16, and floats run to 1 or to 255. So the range is
measured, and images of one type share the widest, which keeps a dark one darker than the rest.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

OUTLIERS = 0.001  # the share of an image's pixels, at each end, that may be hot or dead
OVERSHOOT = 1.05  # sharpening and resizing push values a little past white


@dataclass(frozen=True)
class Scale:
    pixel_type: str  # as NumPy names it
    black: int
    white: int

    def widened_by(self, others: Iterable[Scale]) -> Scale:
        """The narrowest scale that holds this one and the others of its type."""
        alike = [self, *(other for other in others if other.pixel_type == self.pixel_type)]
        return Scale(self.pixel_type, min(one.black for one in alike), max(one.white for one in alike))


def widest_of_each_type(scales: Iterable[Scale]) -> list[Scale]:
    distinct = set(scales)
    return sorted({scale.widened_by(distinct) for scale in distinct}, key=lambda scale: scale.pixel_type)


def measure_scale(pixels: np.ndarray) -> Scale:
    """Of one image: height by width, and perhaps by RGB or RGBA."""
    colours = _finite(pixels[..., :3] if pixels.ndim == 3 else pixels).ravel()
    channels = colours.size // (pixels.shape[0] * pixels.shape[1])
    ignored = min(max(int(OUTLIERS * colours.size), channels), (colours.size - 1) // 2)
    colours.partition((ignored, -1 - ignored))
    darkest, brightest = float(colours[ignored]), float(colours[-1 - ignored])
    white = _full_scale(brightest, pixels.dtype)
    is_signed = -darkest > (OVERSHOOT - 1) * white
    return Scale(pixels.dtype.name, -_full_scale(-darkest, pixels.dtype) if is_signed else 0, white)


def to_eight_bits(pixels: np.ndarray, scale: Scale) -> np.ndarray:
    values = _finite(pixels)
    if pixels.shape[2:] != (4,):
        return _stretch(values, scale.black, scale.white)
    colours, alpha = values[..., :3], values[..., 3]
    opaque = _full_scale(float(alpha.max()), pixels.dtype)  # it may be 65,535 where white is 4,095
    return np.dstack([_stretch(colours, scale.black, scale.white), _stretch(alpha, 0, opaque)])


def _stretch(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Overwrites `values`, since each copy of a large picture in floats takes hundreds of megabytes."""
    values.clip(float(low), float(high), out=values)
    values -= float(low)
    values *= 255 / (high - low)
    return np.rint(values, out=values).astype(np.uint8)


def _full_scale(value: float, pixel_type: np.dtype) -> int:
    """The first of 1, 255, 511, 1,023 and so on that holds the value. Floats that stray past 1 may get 3, 7 or 15."""
    needed = math.ceil(min(value / OVERSHOOT, 2.0**63))
    bits = max(needed, 1).bit_length()
    is_small = bits <= (4 if pixel_type.kind == "f" else 1)
    return 2 ** (bits if is_small else max(bits, 8)) - 1


def _finite(pixels: np.ndarray) -> np.ndarray:
    """A copy."""
    return np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
