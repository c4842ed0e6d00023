"""Heat maps: a `Picture` for a large matrix and a `Grid` for a small, labelled one. ui.html draws both."""

import base64
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

from provenance.format.arrays import Floats

MAX_SIDE = 128
LEVELS = 63
"""Odd, so that zero has a level of its own."""
SHADES = 6

# Red, green, blue and opacity. The first rises in lightness alone. The second is blue against orange, which every
# common kind of colour vision tells apart, and is clear at zero so that it suits a light page and a dark one.
RISING = ((13, 22, 58, 255), (35, 78, 143, 255), (42, 145, 173, 255), (134, 207, 175, 255), (250, 246, 190, 255))
SIGNED = ((30, 120, 220, 255), (30, 120, 220, 0), (230, 105, 10, 0), (230, 105, 10, 255))


@dataclass(frozen=True)
class Picture:
    image: Markup
    legend: Markup
    """Like `image`, a PNG as a data URI."""
    low: float
    high: float
    pooled: bool
    """Whether a pixel stands for several entries."""


@dataclass(frozen=True)
class Cell:
    text: str
    share: float = 0.0
    """How strongly it is shaded, from 0 to 1."""
    tone: str = ""
    """allow, hold or block, for that colour and its icon in place of a shade."""

    @property
    def shade(self) -> int:
        return int(np.ceil(min(max(self.share, 0), 1) * SHADES))


@dataclass(frozen=True)
class Grid:
    rows: Sequence[str]
    columns: Sequence[str]
    cells: Sequence[Sequence[Cell]]
    corner: str = ""


def picture(matrix: Floats, low: float = 0.0, high: float | None = 1.0) -> Picture:
    """Values from `low` to `high`, or with None to the highest pixel. A pixel is the mean of its entries."""
    pixels = _pool(np.add, matrix) / _pool(np.add, np.broadcast_to(1.0, matrix.shape))
    if high is None:
        high = highest if low < (highest := float(pixels.max())) < np.inf else low + 1
    return _draw(pixels, low, high, _palette(RISING, np.linspace(0, 1, len(RISING))), pixels.shape != matrix.shape)


def signed_picture(matrix: Floats, limit: float) -> Picture:
    """Values within `limit` of zero. A pixel is the most extreme of its entries, so that a lone one stays in sight."""
    top, bottom = _pool(np.maximum, matrix), _pool(np.minimum, matrix)
    palette = _palette(SIGNED, np.array([0, 0.5, 0.5, 1]))
    return _draw(np.where(top >= -bottom, top, bottom), -limit, limit, palette, top.shape != matrix.shape)


def _pool(operation: np.ufunc, matrix: Floats) -> Floats:
    for axis in (1, 0):
        if (size := matrix.shape[axis]) > MAX_SIDE:
            matrix = operation.reduceat(matrix, np.arange(MAX_SIDE) * size // MAX_SIDE, axis=axis)
    return matrix


def _palette(colours: Sequence[Sequence[int]], places: Floats) -> NDArray[np.uint8]:
    channels = [np.interp(np.linspace(0, 1, LEVELS), places, channel) for channel in zip(*colours, strict=True)]
    return np.stack(channels, axis=1).round().astype(np.uint8)


def _draw(pixels: Floats, low: float, high: float, palette: NDArray[np.uint8], pooled: bool) -> Picture:
    shares = np.nan_to_num((pixels - low) / (high - low), nan=1.0).clip(0, 1)
    image, legend = _png((shares * (LEVELS - 1)).round(), palette), _png(np.arange(LEVELS)[None], palette)
    return Picture(image, legend, low, high, pooled)


def _png(levels: NDArray[np.number], palette: NDArray[np.uint8]) -> Markup:
    lines = np.pad(levels.astype(np.uint8), ((0, 0), (1, 0)))  # each starts with its filter: none
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", levels.shape[1], levels.shape[0], 8, 3, 0, 0, 0),
        b"PLTE" + palette[:, :3].tobytes(),
        b"tRNS" + palette[:, 3].tobytes(),
        b"IDAT" + zlib.compress(lines.tobytes(), 9),
        b"IEND",
    )
    body = b"".join(struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
    return Markup("data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n" + body).decode())
