"""Which mix of an original's channels one channel of a leak is, told from magnitudes alone.

A mix's power is the sum of a_i a_j Re(X_i X_j*) over all pairs of channels. That is linear in the
products a_i a_j, so least squares finds them, and their matrix's first eigenvector gives the a_i.
"""

import numpy as np

from leaktrace.media.audio.layout import Levels, Spectra
from leaktrace.media.audio.masking import power_of

# Channels are often alike, and then many mixes fit. The ridge picks the most even.
_RIDGE = 1e-3


def mix_of(leak: Spectra, original: Spectra) -> Levels:
    """A weight for each channel, up to a common factor. `original` is channels × frames × bins."""
    channels = len(original)
    if channels == 1:
        return np.ones(1, np.float32)
    ours, theirs = power_of(leak), power_of(original).sum(axis=0)
    # An equaliser is divided out, and loud cells are given no more say than faint ones.
    ours *= theirs.sum(axis=0) / (ours.sum(axis=0) + 1e-20)
    scale = 1 / (ours + theirs + 1e-14)
    terms = ((original[:, None] * original.conj()).real * scale).reshape(channels**2, -1)
    gram = (terms @ terms.T).astype(np.float64)
    gram += (_RIDGE * gram.trace() / len(gram) + 1e-9) * np.eye(len(gram))
    products = np.linalg.solve(gram, terms @ (ours * scale).ravel()).reshape(channels, channels)
    return np.asarray(np.linalg.eigh(products)[1][:, -1], np.float32)
