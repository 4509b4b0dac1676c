"""A recording in a remover's hands, and the removers that are tried on it."""

from functools import cached_property

import numpy as np
from audio_edits import load, save
from scipy import fft, signal

from removers import spectral, temporal

_BLOCK_SECONDS = 1.024
_FRAMES_A_CELL = 8
# Cells this far under the loudest are taken to be inaudible.
_AUDIBLE = 1e-7
_LEAST_DB, _MOST_DB = -10, 35


def cell_powers(sound, rate):
    """The power in each critical band (Bark) of each channel, over each quarter of a second."""
    window = signal.get_window("hann", round(0.064 * rate)).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(sound, len(window), axis=1)
    power = abs(fft.rfft(frames[:, :: len(window) // 2] * window)) ** 2
    hertz = fft.rfftfreq(len(window), 1 / rate)
    barks = (13 * np.arctan(0.00076 * hertz) + 3.5 * np.arctan((hertz / 7500) ** 2)).astype(int)
    bands = np.add.reduceat(power, np.unique(barks, return_index=True)[1], axis=2)
    return np.add.reduceat(bands, range(0, bands.shape[1], _FRAMES_A_CELL), axis=1)


def _shared_carriers(copy):
    """Blocks are whitened in frequency, where the mark is about equally strong throughout."""
    size = round(_BLOCK_SECONDS * copy.rate)
    count = copy.samples.shape[1] // size
    blocks, marks = (
        fft.dct(each[:, : count * size].mean(axis=0).reshape(count, size), norm="ortho")
        for each in (copy.samples, copy.mark)
    )
    level = np.sqrt(signal.convolve(marks**2, np.ones((1, 32)) / 32, "same", "direct")) + 1e-6
    found = fft.idct(temporal.shared_carriers(blocks / level) * level, norm="ortho").ravel()
    return np.pad(found, (0, copy.samples.shape[1] - len(found)))[None].astype(np.float32)


def _windowed(remover, seconds, *settings):
    def run(copy):
        window = 4 * fft.next_fast_len(round(seconds * copy.rate / 4))
        return remover(copy.samples, copy.mark, window, *settings)

    return run


class Recording:
    """One recipient's copy, in mono or stereo. Only `quality` and `limit` see the original."""

    measure = "band SNR"
    removers = {  # noqa: RUF012
        "estimate_carriers": _shared_carriers,
        "linear predictor": _windowed(spectral.linear_prediction, 0.064),
        "Wiener filter, 32 ms": _windowed(spectral.wiener, 0.032),
        "Wiener filter, 256 ms": _windowed(spectral.wiener, 0.256),
        "spectral subtraction": _windowed(spectral.wiener, 0.128, 0.5),
        "resynthesis of weak cells": _windowed(spectral.resynthesis, 0.128, 0.3),
    }

    def __init__(self, work, user):
        self._work, self.path = work, work.copy(user)
        self.samples, self.rate = load(self.path)
        self._original = load(work.original)[0]
        self._powers = cell_powers(self._original, self.rate)

    @cached_property
    def limit(self):
        """The quality of the original as MP3 at 64 kbit/s."""
        coded = save(self._work.folder / "limit.mp3", self._original, self.rate, "libmp3lame", 64)
        sound = load(coded)[0][:, : self._original.shape[1]]
        # The encoder turns the level down a little, which is not noise.
        return self.quality(sound * np.vdot(sound, self._original) / np.vdot(sound, sound))

    @property
    def colluders_limit(self):
        """As far above the limit as it is for pictures."""
        return self.limit + 5

    @cached_property
    def mark(self):
        return load(self._work.imitation(self.path).copy(0))[0] - self.samples

    def without(self, estimate, gain):
        return self.samples - np.float32(gain) * estimate

    def quality(self, samples):
        """The mean over audible cells of the signal-to-noise ratio, in dB.

        The ratio of whole powers would heed only the bass, and let a remover wipe the rest.
        """
        noise = cell_powers(samples - self._original, self.rate)
        audible = self._powers > _AUDIBLE * self._powers.max()
        ratios = 10 * np.log10(self._powers[audible] / (noise[audible] + 1e-20))
        return float(ratios.clip(_LEAST_DB, _MOST_DB).mean())

    def rough_quality(self, estimate, gain):
        return self.quality(self.without(estimate, gain))

    def saved(self, samples, *, edited=False):
        """As a leak: without loss, or as MP3 at 128 kbit/s."""
        if edited:
            return save(self._work.folder / "leak.mp3", samples, self.rate, "libmp3lame", 128)
        return save(self._work.folder / "leak.wav", samples, self.rate, "pcm_f32le")
