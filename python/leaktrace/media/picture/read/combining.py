"""Reading a mark that somebody has tried to subtract.

A remover estimates the mark well in smooth places and in fine detail, and badly elsewhere. By
subtracting too much, they turn the mark over where they know it, until that cancels the rest in a
plain correlation. The mark is still there, with a gain that differs from part to part.

So the evidence is split into branches, by frequency band and by how noisy the place is, and each
is read alone. The branches are weighted so that their sum best predicts the pilot, 2p − 1. Every
codeword is the pilot plus something unrelated to it, so those are also the best weights for the
leaker's codeword, which is never looked at. Radio receivers call this pilot-aided MMSE combining.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import special

from leaktrace.media.imaging.geometry import Plane, blurred
from leaktrace.media.imaging.residual import TileResidual
from leaktrace.media.picture.layout import PicturePattern

# In tiles. The differences between these blurs are the bands.
_SIGMAS = (0.5, 0.9, 1.8)
_NOISE_CLASSES = 4
# Weights fitted to the pilot make even an unmarked picture lean towards it. They are used only if
# the fit is too good for chance, at a level far below that at which a leak is called marked.
_CHANCE = 1e-8


def read(
    pattern: PicturePattern, residual: TileResidual, biases: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Soft symbols: the plain reading, unless weighted branches are clearly better."""
    plain = pattern.read(residual.evidence, residual.precision)
    seen = ~np.isnan(plain)
    if not plain[seen].any():
        return plain
    branches = pattern.read_each(_branches(residual), residual.precision)[:, seen].T
    pilot = 2 * biases[seen] - 1
    weights, _, rank, _ = np.linalg.lstsq(branches, pilot, rcond=1e-6)
    combined = branches @ weights
    # The plain reading is the sum of the branches, so this is the F-test of nested models.
    lean = max(0.0, float(plain[seen] @ pilot))
    plain_error = pilot @ pilot - lean**2 / (plain[seen] @ plain[seen])
    error, spare = np.sum((pilot - combined) ** 2), len(pilot) - int(rank)
    share = min(1.0, float(error / plain_error))
    if spare < rank or special.betainc(spare / 2, int(rank) / 2, share) > _CHANCE:
        return plain
    plain[seen] = combined * (np.linalg.norm(plain[seen]) / np.linalg.norm(combined))
    return plain


def _branches(residual: TileResidual) -> list[Plane]:
    """Planes that add up to the evidence."""
    trust = np.sqrt(residual.precision)
    whitened = residual.evidence / np.maximum(trust, 1e-9)
    softer = [whitened, *(blurred(whitened, sigma) for sigma in _SIGMAS)]
    bands = [*(finer - coarser for finer, coarser in pairwise(softer)), softer[-1]]
    limits = np.quantile(trust[trust > 0], np.arange(1, _NOISE_CLASSES) / _NOISE_CLASSES)
    classes = np.searchsorted(limits, trust)
    return [band * trust * (classes == each) for each in range(_NOISE_CLASSES) for band in bands]
