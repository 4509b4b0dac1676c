"""Where a mark lies. This file is marker version "audio-1", and must never change.

Sound is taken at 16 kHz, whatever its own rate, and cut into blocks of 64 MDCT frames. A chip is
one coefficient of one frame. Each block's own subkey deals its chips to all the symbols, with
signs, by integer arithmetic. How far a chip moves is only a weight to the reader: see `masking`.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from leaktrace.keys import Key
from leaktrace.media.audio.sound import Sound
from leaktrace.media.protocol import MarkedTrack
from leaktrace.spread.keyed_carriers import KeyedCarriers

MARKER_VERSION = "audio-1"
RATE = 16_000
HOP = 256
"""Frame t covers the 2 × HOP samples from t × HOP on."""
FRAMES = 64
BLOCK = FRAMES * HOP
BINS = slice(4, 220)
"""From 125 to 6,875 Hz."""

Spectra = NDArray[np.complex64]
Levels = NDArray[np.float32]

FREQUENCIES = (np.pi * (np.arange(HOP)[BINS] + 0.5) / HOP).astype(np.float32)
"""In radians a sample."""

_KAISER = np.kaiser(HOP + 1, 4 * np.pi).cumsum()
_RISE = np.sqrt(_KAISER[:-1] / _KAISER[-1])
_WINDOW = np.concatenate([_RISE, _RISE[::-1]])  # Kaiser-Bessel derived
_BEFORE = (_WINDOW * np.exp(-0.5j * np.pi * np.arange(2 * HOP) / HOP)).astype(np.complex64)
_TURNS = (HOP + 1) / 2 * (np.arange(HOP)[BINS] + 0.5) / HOP
_AFTER = (np.sqrt(2 / HOP) * np.exp(-1j * np.pi * _TURNS)).astype(np.complex64)
# Chips are dealt in order of frequency, so every symbol has some in each part of the spectrum.
_DEALING_ORDER = np.tile(np.arange(len(FREQUENCIES), 0, -1, dtype=np.int16), (FRAMES, 1))


def spectra(sound: Sound) -> Spectra:
    """... × frames × bins. The real part is the orthonormal MDCT, and the rest gives it a phase."""
    frames = np.lib.stride_tricks.sliding_window_view(sound, 2 * HOP, axis=-1)[..., ::HOP, :]
    return np.asarray(fft.fft(frames * _BEFORE, overwrite_x=True)[..., BINS] * _AFTER)


def waveform(chips: Levels) -> Sound:
    """The sound whose MDCT is channels × frames × bins. Its last HOP overlaps the next block."""
    channels, count, _ = chips.shape
    padded = np.zeros((channels, count, 2 * HOP), np.complex64)
    padded[..., BINS] = chips * _AFTER
    frames = (fft.fft(padded, overwrite_x=True) * _BEFORE).real
    sound = np.zeros((channels, count + 1, HOP), np.float32)
    sound[:, :-1] = frames[..., :HOP]
    sound[:, 1:] += frames[..., HOP:]
    return sound.reshape(channels, -1)


def carriers_of(key: Key, length: int, block: int) -> KeyedCarriers:
    return KeyedCarriers(key.derive("block", str(block)), length, _DEALING_ORDER)


def check_version(track: MarkedTrack) -> None:
    track.check_marker(MARKER_VERSION)
