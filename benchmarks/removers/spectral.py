"""Estimates of the mark in sound, which is channels × samples.

`mark` is a sample of what the mark is like: the change that a key of the remover's own makes.
"""

import numpy as np
from scipy import ndimage, signal

_TINY = 1e-20
_FRAME_TAPS = 3


def _transform(window):
    return signal.ShortTimeFFT(signal.get_window("hann", window), window // 4, 1)


def _spectra(sound, window):
    """Channels × bins × frames."""
    return _transform(window).stft(sound).astype(np.complex64)


def _sound(spectra, window, like):
    return _transform(window).istft(spectra, k1=like.shape[1]).astype(np.float32)


def _power(spectra, reach):
    return ndimage.uniform_filter(abs(spectra) ** 2, (1, reach, reach)).clip(0) + _TINY


def _mark_share(spectra, mark, window):
    """The share of each cell's power that is expected to be the mark's."""
    return np.minimum(1, _power(_spectra(mark, window), 5) / _power(spectra, 2))


def wiener(sound, mark, window, exponent=1.0):
    """A Wiener filter or, with an exponent of one half, subtraction of magnitudes."""
    spectra = _spectra(sound, window)
    return _sound(spectra * _mark_share(spectra, mark, window) ** exponent, window, sound)


def resynthesis(sound, mark, window, share):
    """Give random phases to this share of the marked cells: the weakest beside their mark."""
    spectra = _spectra(sound, window)
    weakness = _mark_share(spectra, mark, window)
    is_weak = weakness >= np.quantile(weakness[weakness > 1e-5], 1 - share)
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(spectra.shape[1:]))
    return _sound(spectra * (1 - phases) * is_weak, window, sound)


def linear_prediction(sound, mark, window):
    """For each bin, a Wiener filter over the nearby frames and bins of every channel.

    It takes out what steady tones and alike channels make predictable. Cells are first divided by
    the mark's level, so that one filter serves loud and quiet passages.
    """
    spectra, marks = _spectra(sound, window), _spectra(mark, window)
    level = np.sqrt(_power(marks, 7).mean(axis=0))
    padding = (0, 0), (1, 1), (_FRAME_TAPS, _FRAME_TAPS)
    seen, known = (
        np.lib.stride_tricks.sliding_window_view(
            np.pad(each, padding), (3, 2 * _FRAME_TAPS + 1), axis=(1, 2)
        )
        for each in (spectra, marks)
    )
    estimate = np.zeros_like(spectra)
    for index, scale in enumerate(level[..., None]):
        inputs, trained = (
            each[:, index].swapaxes(0, 1).reshape(len(scale), -1).astype(complex) / scale
            for each in (seen, known)
        )
        covariance = inputs.conj().T @ inputs + 0.1 * len(inputs) * np.eye(inputs.shape[1])
        filters = np.linalg.solve(covariance, trained.conj().T @ (marks[:, index].T / scale))
        estimate[:, index] = (inputs @ filters * scale).T
    return _sound(estimate, window, sound)
