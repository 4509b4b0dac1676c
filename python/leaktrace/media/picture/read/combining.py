"""Reading a mark that somebody has tried to subtract.

A remover estimates the mark well in smooth places and in fine detail, and badly elsewhere. By
subtracting too much, they turn the mark over where they know it, until that cancels the rest in a
plain correlation. The mark is still there, with a gain that differs from part to part.

So the evidence is split into branches, and each is read alone. The branches are weighted so that
their sum best predicts the pilot, 2p − 1. Every codeword is the pilot plus something unrelated to
it, so those are also the best weights for the leaker's codeword, which is never looked at. Radio
receivers call this pilot-aided MMSE combining.

There are two ways to split. One is by frequency band and by how noisy the place is, which suits
filters. The other is by how far a tile has moved from the original, which suits snapping to a few
colours: that moves tiles by a few fixed amounts, and the mark shows as a small offset from each.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import special

from leaktrace.media.imaging.geometry import Plane, blurred
from leaktrace.media.picture.layout import PicturePattern
from leaktrace.media.picture.read.pilot import correlation
from leaktrace.media.picture.read.reference import PictureResidual

# In tiles. The differences between these blurs are the bands.
_SIGMAS = (0.5, 0.9, 1.8)
_NOISE_CLASSES = 4
_RANGES = 12
_SHADING_SIGMA = 1.5
# Weights fitted to the pilot make even an unmarked picture lean towards it. They are used only if
# the fit is too good for chance, at a level far below that at which a leak is called marked.
_CHANCE_IF_UNMARKED = 1e-8
# Fitted weights are also a little noisy, so they must beat the plain reading by more than luck.
_CHANCE_IF_NO_BETTER = 1e-4


def read(
    pattern: PicturePattern, residual: PictureResidual, biases: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Soft symbols, in the alignment that shows the pilot best."""
    residuals = filter(None, (residual, residual.whole_frame))
    readings = (_combined(pattern, each, biases) for each in residuals)
    return max(readings, key=lambda soft: correlation(soft, biases))


def _combined(
    pattern: PicturePattern, residual: PictureResidual, biases: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The plain reading, unless weighted branches are clearly better."""
    soft = pattern.read(residual.evidence, residual.precision)
    seen = ~np.isnan(soft)
    plain, pilot = soft[seen], 2 * biases[seen] - 1
    if not plain.any():
        return soft
    energy = float(pilot @ pilot)
    plain_error = energy - max(0.0, float(plain @ pilot)) ** 2 / float(plain @ plain)
    least_error = plain_error
    for planes in _by_band_and_noise(residual), _by_difference(residual):
        branches = pattern.read_each(planes, residual.precision)[:, seen].T
        weights, _, rank, _ = np.linalg.lstsq(branches, pilot, rcond=1e-6)
        combined = branches @ weights
        error = float(np.sum((pilot - combined) ** 2))
        if (
            error < least_error
            and _chance(error / energy, int(rank), len(pilot)) <= _CHANCE_IF_UNMARKED
            and _chance(error / plain_error, int(rank), len(pilot)) <= _CHANCE_IF_NO_BETTER
        ):
            least_error = error
            soft[seen] = combined * (np.linalg.norm(plain) / np.linalg.norm(combined))
    return soft


def _chance(share: float, weights: int, symbols: int) -> float:
    """That so many useless weights leave only this share of a squared error: the F-test."""
    if symbols < 2 * weights:
        return 1.0
    return float(special.betainc((symbols - weights) / 2, weights / 2, share))


def _by_band_and_noise(residual: PictureResidual) -> Sequence[Plane]:
    """Planes that add up to the evidence."""
    trust = np.sqrt(residual.precision)
    whitened = residual.evidence / np.maximum(trust, 1e-9)
    softer = [whitened, *(blurred(whitened, sigma) for sigma in _SIGMAS)]
    bands = [*(finer - coarser for finer, coarser in pairwise(softer)), softer[-1]]
    limits = np.quantile(trust[trust > 0], np.arange(1, _NOISE_CLASSES) / _NOISE_CLASSES)
    classes = np.searchsorted(limits, trust)
    return [band * trust * (classes == each) for each in range(_NOISE_CLASSES) for band in bands]


def _by_difference(residual: PictureResidual) -> Sequence[Plane]:
    """The evidence, and ramps whose weighted sum is a piecewise linear function of the difference.

    The best such function is the slope of the noise's log density. Only for Gaussian noise is that
    a straight line, as a plain correlation assumes.
    """
    shown = residual.precision > 0
    knots = np.quantile(residual.difference[shown], np.linspace(0, 1, _RANGES + 1))
    support = blurred(shown.astype(np.float32), _SHADING_SIGMA) + 1e-6
    ramps = [residual.difference.clip(*ends) * shown for ends in pairwise(knots.tolist())]
    details = [(ramp - blurred(ramp, _SHADING_SIGMA) / support) * shown for ramp in ramps]
    return [residual.evidence, *details]
