"""What a mark is worth in one recording: mark some of it, code it, and see how well it reads."""

import io
import math
from typing import NamedTuple

import av
import numpy as np

from leaktrace.media.audio import layout, masking
from leaktrace.media.audio.formats import SoundFormat
from leaktrace.media.audio.layout import BLOCK, HOP, RATE
from leaktrace.media.audio.mark.embedding import marked_blocks
from leaktrace.media.audio.masking import CONTEXT
from leaktrace.media.audio.read import residual
from leaktrace.media.audio.sound import (
    Resampler,
    Sound,
    decoded_file,
    frame_of,
    joined,
    windows,
)
from leaktrace.media.rehearsal import REHEARSAL_KEY, TrialCodeword
from leaktrace.tracing.decode.pieces import Piece

EDIT = "MP3 at 128 kbit/s"

_CODEWORD = TrialCodeword(2048)
_BANDS, _TRIAL_BOOST, _MOST_BOOST = 6, 2.0, 3.0


class SoundRehearsal(NamedTuple):
    boosts: list[float]
    worth: float
    """The total signal-to-noise ratio, for each second."""
    bytes_a_second: float
    overshoot: float
    """How much higher than the original's a copy's peaks may be, as a factor."""


def rehearse(form: SoundFormat, sound: Sound, bit_rate: int) -> SoundRehearsal:
    boosts = _boosts(form, sound, bit_rate) if form.is_lossy else [1.0]
    copy, size = form.coded(_marked(form, sound, boosts), bit_rate)
    # The whole has more peaks than these passages, and other copies have other noise.
    peak = abs(sound).max()
    noise = np.quantile(abs(copy - sound)[abs(sound) > peak / 2], 0.999)
    overshoot = max(peak + 1.25 * noise, abs(copy).max()) / peak
    worth = _worth(_as_mp3(copy, form), _reduced(form, sound))
    seconds = sound.shape[1] / form.rate
    return SoundRehearsal(boosts, worth / seconds, size / seconds, float(overshoot))


def _boosts(form: SoundFormat, sound: Sound, bit_rate: int) -> list[float]:
    """Sound that has been coded once sits on the codec's grid, and mostly falls back to it.

    A band's boost is such that what is left of the mark is as strong as in a lossless copy.
    """
    marked = _marked(form, sound, [_TRIAL_BOOST])
    copy, _ = form.coded(marked, bit_rate)
    host, mark, change = (
        layout.spectra(_reduced(form, each)) for each in (sound, marked - sound, copy - sound)
    )
    power = masking.power_of(host) + masking.power_of(change)
    weighted = mark.conj() / (np.stack([*map(residual.smoothed, power)]) + 1e-10)
    left, given = (
        (each * weighted).real.reshape(-1, _BANDS, each.shape[-1] // _BANDS).sum(axis=(0, 2))
        for each in (change, mark)
    )
    boosts = given / np.maximum(left, given / _MOST_BOOST + 1e-9)
    return [max(1.0, math.floor(10 * each) / 10) for each in boosts.tolist()]


def _marked(form: SoundFormat, sound: Sound, boosts: list[float]) -> Sound:
    codeword = _CODEWORD.bits[None]
    blocks = marked_blocks([sound], form.rate, form.channels, REHEARSAL_KEY, codeword, boosts)
    return joined([block for _, block in blocks], form.channels)


def _reduced(form: SoundFormat, sound: Sound) -> Sound:
    return Resampler(form.rate, RATE, form.channels).push(sound)


def _as_mp3(sound: Sound, form: SoundFormat) -> Sound:
    with av.open(file := io.BytesIO(), "w", "mp3") as container:
        track = container.add_stream("mp3", 44_100, {"b": "128k"})
        track.codec_context.thread_count = 1
        # FFmpeg knows no mix of ambisonic channels.
        is_plain = not form.layout.startswith("ambisonic")
        frame = frame_of(sound, form.rate, form.layout if is_plain else f"{form.channels}c")
        frame.pts = 0
        container.mux(track.encode(frame) + track.encode(None))
    return np.asarray(decoded_file(file.getvalue(), RATE).mean(axis=0, keepdims=True))


def _worth(leak: Sound, original: Sound) -> float:
    pairs = zip(
        windows([leak], 1, 0, BLOCK, HOP),
        windows([original], len(original), CONTEXT, BLOCK, HOP + CONTEXT),
        strict=False,
    )
    pieces = []
    for number, (block, window) in enumerate(pairs):
        spectra, carriers = (
            layout.spectra(window),
            layout.carriers_of(REHEARSAL_KEY, _CODEWORD.length, number),
        )
        known = spectra[:, 1:-1], masking.strengths(spectra), carriers
        pieces.append(residual.subtract(layout.spectra(block[0]), *known).piece)
    return _CODEWORD.total_snr(Piece.joined(pieces).soft(_CODEWORD.length))
