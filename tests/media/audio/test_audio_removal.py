"""A recording's mark is read after a leaker has subtracted an estimate of it."""

import numpy as np
import pytest
from scipy import ndimage, signal

from leaktrace.media.audio.read import quadrature


def over_subtracted(sound, gain):
    """Spectral subtraction with no floor, which inverts cells that are weaker than the rest."""
    transform = signal.ShortTimeFFT(signal.get_window("hann", 4096), 1024, 1)
    spectra = transform.stft(sound)
    around = np.exp(ndimage.uniform_filter(np.log(abs(spectra) + 1e-9), (1, 25, 5)))
    near = np.sqrt(ndimage.uniform_filter(abs(spectra) ** 2, (1, 2, 2)).clip(1e-18))
    return transform.istft(spectra * (1 - gain * around / near), k1=sound.shape[1])


def score(recording, leak):
    agreement = recording.read(leak).soft * (2.0 * recording.code.codewords([3])[0] - 1)
    return np.sqrt(len(agreement)) * agreement.mean() / agreement.std()


def test_a_mark_that_is_inverted_in_weak_cells_is_turned_back(studio, track, monkeypatch):
    recording, copies = track
    leak = studio.wav("leak.wav", over_subtracted(copies[3][:, : 6 * 32_000], 1.1))
    assert recording.accused(leak) == [3]
    found = score(recording, leak)
    monkeypatch.setattr(quadrature, "_RESHAPED", 1)
    assert found > 1.3 * score(recording, leak)


def test_added_noise_is_not_taken_for_a_removal(studio, track, monkeypatch):
    recording, copies = track
    sound = copies[3][:, : 4 * 32_000]
    leak = studio.wav("leak.wav", sound + np.random.default_rng(0).normal(0, 0.005, sound.shape))
    found = score(recording, leak)
    monkeypatch.setattr(quadrature, "_RESHAPED", 1)
    assert found == pytest.approx(score(recording, leak))
    monkeypatch.setattr(quadrature, "_RESHAPED", 0)
    assert found > score(recording, leak)
