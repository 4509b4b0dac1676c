"""Writing copies. One decoding and analysis of the original serves several."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from leaktrace import spread
from leaktrace.keys import Key
from leaktrace.media.audio import formats, layout, masking
from leaktrace.media.audio.layout import BLOCK, HOP, RATE, Levels
from leaktrace.media.audio.masking import CONTEXT
from leaktrace.media.audio.sound import Queue, Resampler, Sound, windows
from leaktrace.media.containers import decoding
from leaktrace.media.protocol import Advance, MarkedTrack, unwatched

# Silence after the end, which pushes the last samples through both resamplers.
_RUN_OUT_SECONDS = 0.1


class _Voice:
    """One copy's mark, at the original's rate."""

    def __init__(self, codeword: NDArray[np.uint8], rate: int, channels: int) -> None:
        self._symbols = spread.antipodal(codeword)
        self._resampler = Resampler(RATE, rate, channels)
        self._overlap = np.zeros((channels, HOP), np.float32)

    def next_block(self, carriers: spread.Carriers, strengths: Levels) -> Sound:
        chips = spread.embed(np.zeros_like(strengths), self._symbols, carriers, strength=strengths)
        sound = layout.waveform(chips)
        sound[:, :HOP] += self._overlap
        self._overlap = sound[:, BLOCK:]
        return self._resampler.push(sound[:, :BLOCK])


def marked_blocks(
    blocks: Iterable[Sound],
    rate: int,
    channels: int,
    key: Key,
    codewords: NDArray[np.uint8],
    boosts: Sequence[float] = (1,),
) -> Iterator[tuple[int, Sound]]:
    """The next block of each copy in turn, with the copy's number.

    All channels share a carrier's signs, so that mixing them down adds their marks up.
    `boosts` are factors for equal bands, which make up for what a codec will round away.
    """
    boost = np.repeat(np.array(boosts, np.float32), len(layout.FREQUENCIES) // len(boosts))
    hosts, resampler = Queue(channels), Resampler(rate, RATE, channels)
    voices = [_Voice(codeword, rate, channels) for codeword in codewords]

    def analysed() -> Iterator[Sound]:
        for block in blocks:
            hosts.put(block)
            yield resampler.push(block)
        yield resampler.push(np.zeros((channels, int(_RUN_OUT_SECONDS * rate)), np.float32))

    for number, window in enumerate(windows(analysed(), channels, CONTEXT, BLOCK, HOP + CONTEXT)):
        if not hosts.samples:
            return
        strengths = masking.strengths(layout.spectra(window)) * boost
        carriers = layout.carriers_of(key, codewords.shape[1], number)
        for copy, voice in enumerate(voices):
            mark = voice.next_block(carriers, strengths)
            if copy == 0:
                host = hosts.take(mark.shape[1])
                room = masking.Headroom(host, rate)
            yield copy, host + room.fit(mark[:, : host.shape[1]])


class AudioMarker:
    copies_at_once = 16

    def __init__(self, work: MarkedTrack) -> None:
        layout.check_version(work)
        self._work = work
        with decoding(work.original):
            self._form = formats.form_of_work(work)
        # Each copy has an encoder, and each call a few seconds of sound in several guises.
        self.bytes_per_call = 64 * 2**20 + 100 * self._form.rate * self._form.channels

    def write_copies(
        self,
        codewords: Sequence[NDArray[np.uint8]],
        destinations: Sequence[BinaryIO],
        threads: int = 1,
        advance: Advance = unwatched,
    ) -> None:
        work, form, parameters = self._work, self._form, self._work.parameters
        written = 0
        with decoding(work.original), ExitStack() as stack:
            writers = [
                stack.enter_context(form.writer(file, parameters["bit_rate"]))
                for file in destinations
            ]
            blocks = stack.enter_context(form.blocks())
            if parameters["gain"] != 1:
                blocks = (block * parameters["gain"] for block in blocks)
            marking = work.key, codewords[0], parameters["boosts"]
            for copy, sound in marked_blocks(blocks, form.rate, form.channels, *marking):
                writers[copy](sound)
                written += sound.shape[1]
                advance(written / (parameters["samples"] * len(writers)))
