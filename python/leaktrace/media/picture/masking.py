"""How strong a mark each part of a picture hides."""

import cv2
import numpy as np
from numpy.typing import NDArray

from leaktrace.media.picture import geometry
from leaktrace.media.picture.geometry import Plane
from leaktrace.media.picture.layout import MASK_UNITS, MOST_MASK, cells_of
from leaktrace.media.picture.view import View

# Root-mean-square grey levels in the smoothest parts, such as sky.
SMOOTH_AMPLITUDE = 0.42
# Amplitude rises as this power of local contrast, as the eye's threshold does.
_MASKING_EXPONENT = 0.7
_MOST_GAIN = 0.7
_SAMPLES_PER_CELL = 8
# Few distinct values keep the stored mask small.
_MASK_VALUES = np.unique(np.rint(np.geomspace(4, MOST_MASK, 28))).astype(np.uint8)


class Texture:
    """Local contrast in each cell of a layout."""

    def __init__(self, view: View, tile: int) -> None:
        rows, columns = cells = cells_of(view.stored_shape, tile)
        to_view = view.from_stored @ geometry.scaling(2 * tile / _SAMPLES_PER_CELL)
        luma = view.luma.sample(to_view, (rows * _SAMPLES_PER_CELL, columns * _SAMPLES_PER_CELL))
        detail = geometry.resized(abs(luma - geometry.blurred(luma, 2.5)), (2 * rows, 2 * columns))
        # A geometric mean, so that one sharp edge does not license grain in the sky beside it.
        contrast = np.exp(geometry.blurred(np.log(detail + 0.3), 0.8)) - 0.3
        self.contrast: Plane = geometry.resized(contrast, cells).clip(0)
        # In a blank area a mark is plain to see, easy to wipe, and swells the file.
        near = np.ones((2 * _SAMPLES_PER_CELL + 1,) * 2, np.uint8)
        spans = cv2.morphologyEx(np.rint(luma).astype(np.uint8), cv2.MORPH_GRADIENT, near)
        self.usable: NDArray[np.bool_] = geometry.resized(spans.astype(np.float32), cells) > 0.05

    def mask(self, error: float, smooth: float, power: float, rounding: float) -> NDArray[np.uint8]:
        """The strongest mask that the texture hides, within a mean squared `error`.

        A mask of one grey level gives an error of `power`, and `rounding` adds to it.
        """

        def mask_at(gain: float, floor: float) -> NDArray[np.uint8]:
            levels = np.maximum(gain * masking, floor) * (MASK_UNITS / power**0.5)
            places = np.searchsorted(_MASK_VALUES, levels * 1.06, side="right")
            return np.append(np.uint8(0), _MASK_VALUES)[places * self.usable]

        masking = self.contrast**_MASKING_EXPONENT
        low, high = 0.0, 2 * _MOST_GAIN
        for _ in range(10):
            gain = (low + high) / 2
            mask = mask_at(gain, smooth)
            spent = np.mean(power * (mask / MASK_UNITS) ** 2 + rounding * (mask > 0))
            low, high = (gain, high) if spent <= error else (low, gain)
            if low >= _MOST_GAIN:
                break
        return mask_at(low, smooth)
