"""Fitting a filter of many thousand taps by least squares.

Dividing one averaged spectrum by another will not do. Its windows would have to be a hundred times
as long as the echo before the error fell to the mark's level, and a passage is not that long. So
the normal equations are solved by conjugate gradients, and that division only preconditions them.
"""

import numpy as np
from scipy import fft, linalg
from scipy.sparse.linalg import LinearOperator, cg

from leaktrace.media.audio.sound import Sound

_ITERATIONS = 25
_WHITENING_TAPS = 17
# Channels are often alike, and then many filters fit. The ridge favours the most even.
_RIDGE = 1e-2


class Convolution:
    """Of one sound with any filter, by overlap-save. Only samples that all taps reach are given."""

    def __init__(self, sound: Sound, taps: int) -> None:
        self._taps, self._count = taps, sound.shape[1] - taps + 1
        self._spare = -self._count % taps
        padded = np.pad(sound, ((0, 0), (1, self._spare)))
        blocks = np.lib.stride_tricks.sliding_window_view(padded, 2 * taps, axis=1)[:, ::taps]
        self.spectra = fft.rfft(blocks)
        """Channels × blocks × bins."""

    def filtered(self, response: Sound) -> Sound:
        """The sum of the channels, each through its row of `response`."""
        spectra = (self.spectra * fft.rfft(response, 2 * self._taps)[:, None]).sum(axis=0)
        return np.asarray(
            fft.irfft(spectra, overwrite_x=True)[:, self._taps :].ravel()[: self._count]
        )

    def correlated(self, other: Sound) -> Sound:
        """The transpose of `filtered`: channels × taps."""
        blocks = np.pad(other, (0, self._spare)).reshape(-1, self._taps)
        spectra = fft.rfft(np.pad(blocks, ((0, 0), (self._taps, 0))), overwrite_x=True)
        cross = (self.spectra * spectra.conj()).sum(axis=1).conj()
        return np.asarray(fft.irfft(cross)[:, : self._taps])


def transposed(response: Sound, result: Sound) -> Sound:
    """A result, carried back through each row of a filter to the samples that went into it."""
    count = len(result) + response.shape[1] - 1
    size = fft.next_fast_len(count, real=True)
    spectra = fft.rfft(response[:, ::-1], size) * fft.rfft(result, size)
    return np.asarray(fft.irfft(spectra, size)[:, :count], np.float32)


def fitted_filter(source: Sound, result: Sound, taps: int) -> Sound:
    """The channels × taps for which `Convolution(source, taps).filtered` is nearest `result`."""
    # The same filter on both leaves the answer alone, and keeps the bass from drowning the rest.
    # It suits the result, since one that suited the source would raise noise in any empty band.
    whitener = _whitener(result)
    source = np.stack([np.convolve(each, whitener, "valid") for each in source])
    result = np.convolve(result, whitener, "valid")
    convolution, channels = Convolution(source, taps), len(source)
    by_bin = convolution.spectra.transpose(2, 0, 1)
    powers = (by_bin.conj() @ by_bin.transpose(0, 2, 1)).astype(np.complex128)
    ridge = _RIDGE * np.trace(powers, axis1=1, axis2=2).real
    ridge += _RIDGE * ridge.mean() + 1e-20
    inverse = np.linalg.inv(powers + ridge[:, None, None] * np.eye(channels)).astype(np.complex64)

    def normal(response: Sound) -> Sound:
        return convolution.correlated(
            convolution.filtered(response.reshape(channels, taps))
        ).ravel()

    def divided(cross: Sound) -> Sound:
        spectra = np.einsum(
            "kij,jk->ik", inverse, fft.rfft(cross.reshape(channels, taps), 2 * taps)
        )
        return np.asarray(fft.irfft(spectra)[:, :taps].ravel())

    shape = (channels * taps,) * 2
    response, _ = cg(
        LinearOperator(shape, normal, dtype=np.float32),
        convolution.correlated(result).ravel(),
        maxiter=_ITERATIONS,
        M=LinearOperator(shape, divided, dtype=np.float32),
    )
    return np.asarray(response.reshape(channels, taps), np.float32)


def _whitener(sound: Sound) -> Sound:
    """The error filter of linear prediction."""
    sound64 = sound.astype(np.float64)
    lags = np.array([sound64[lag:] @ sound64[: len(sound) - lag] for lag in range(_WHITENING_TAPS)])
    lags[0] = lags[0] * (1 + 1e-5) + 1e-20
    return np.asarray(np.append(1, -linalg.solve_toeplitz(lags[:-1], lags[1:])), np.float32)
