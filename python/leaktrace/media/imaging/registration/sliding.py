"""Finding one small picture in a large one by trying every place and size. It needs no features."""

from collections.abc import Iterator

import cv2
import numpy as np

from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.geometry import Matrix, Pyramid, Shape
from leaktrace.media.imaging.registration.alignment import refine
from leaktrace.media.imaging.registration.outlines import slopes

_TEMPLATE_PIXELS = 600
_MOST_FIELD_PIXELS = 400_000
_SIZE_STEP = 0.92
_PEAKS_A_SIZE, _PLACES_CHECKED = 2, 8
_LEAST_SCORE, _LEAST_ROUGH_AGREEMENT, _LEAST_AGREEMENT = 0.3, 0.35, 0.5


def least_part(large: Shape) -> float:
    """The pixels in the smallest part that `places` can find in a picture of this shape."""
    return _TEMPLATE_PIXELS * max(4, large[0] * large[1] / _MOST_FIELD_PIXELS)


def places(small: Pyramid, large: Pyramid, least_pixels: float = 0) -> Iterator[Matrix]:
    """The corners in `large` of each place that shows `small` upright, mirrored or not.

    Places of fewer than `least_pixels` need not be found.
    """
    shape = geometry.fitted(small.shape, _TEMPLATE_PIXELS)
    if min(shape) < 6:
        return
    to_small = geometry.stretching(shape, small.shape)
    mirror = np.array([[-1, 0, small.shape[1] - 1], [0, 1, 0], [0, 0, 1]])
    templates = [(slopes(small.sample(m, shape)), m) for m in (to_small, mirror @ to_small)]
    peaks = []
    pixels = float(min(_MOST_FIELD_PIXELS, np.prod(large.shape) / 4))
    while pixels * least_pixels * _SIZE_STEP**2 > _TEMPLATE_PIXELS * np.prod(large.shape):
        pixels *= _SIZE_STEP**2
    while min(np.subtract(frame := geometry.fitted(large.shape, pixels), shape)) >= 0:
        to_large = geometry.stretching(frame, large.shape)
        field = slopes(large.sample(to_large, frame))
        for template, matrix in templates:
            scores = cv2.matchTemplate(field, template, cv2.TM_CCOEFF_NORMED)
            for _ in range(_PEAKS_A_SIZE):
                _, score, _, (x, y) = cv2.minMaxLoc(scores)
                peaks.append((score, to_large @ geometry.shifting(x, y) @ geometry.inverse(matrix)))
                cv2.circle(scores, (x, y), min(shape) // 2, (-1,), cv2.FILLED)
        pixels *= _SIZE_STEP**2
    peaks = [peak for peak in peaks if peak[0] >= _LEAST_SCORE]
    for _, guess in sorted(peaks, key=lambda peak: -peak[0])[:_PLACES_CHECKED]:
        rough = refine(small, large, guess, 2500)
        if rough is None or rough.agreement < _LEAST_ROUGH_AGREEMENT:
            continue
        fit = refine(small, large, rough.matrix, 10_000)
        if fit and fit.agreement >= _LEAST_AGREEMENT:
            yield geometry.apply(fit.matrix, geometry.corners(small.shape))
