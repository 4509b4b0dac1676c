"""A suspect file's sound, to be compared with many works."""

import weakref
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from leaktrace.clock import clock
from leaktrace.media.audio import formats, layout
from leaktrace.media.audio.following import Follower, Heard
from leaktrace.media.audio.landmarks import Landmarks, descriptor_of
from leaktrace.media.audio.layout import BLOCK, HOP, RATE
from leaktrace.media.audio.matching import Guess, Index, likeness
from leaktrace.media.audio.preview import PRESENT, Preview
from leaktrace.media.audio.sound import Sound, salvaged_mono
from leaktrace.media.audio.spool import Spool
from leaktrace.media.containers import (
    checked_seconds,
    decoding,
    main_stream,
    open_container,
    seconds_of,
)
from leaktrace.media.protocol import Advance, Candidate, MarkedWork, Reading, UnreadableFileError
from leaktrace.media.stretches import Stretch, Stretches

_MOST_TRACKS = 32
# A block that lies further than this from where the last one led begins another excerpt.
_CUT_SAMPLES = 64


def _mono_track(path: Path, number: int, advance: Advance) -> Generator[Sound, None, None]:
    with decoding(path), open_container(path) as container:
        samples, declared = 0, seconds_of(container) * RATE
        for block in salvaged_mono(container, container.streams.audio[number], RATE):
            samples += block.shape[1]
            checked_seconds(samples / RATE)
            advance(samples / max(declared, samples))
            yield block


class _Track:
    def __init__(self, blocks: Iterator[Sound]) -> None:
        self.spool = Spool(blocks, 1)
        weakref.finalize(self, self.spool.close)
        self.index = Index(Landmarks.from_descriptor(descriptor_of(self.spool.more())))


class AudioLeak:
    def __init__(self, path: Path, advance: Advance) -> None:
        self._path, self._advance = path, advance
        self._found: dict[bytes, tuple[_Track, list[Guess]]] = {}
        with decoding(path), open_container(path) as container:
            tracks = enumerate(container.streams.audio)
            self._numbers = [number for number, track in tracks if track.codec_context]
            if len(self._numbers) > _MOST_TRACKS:
                raise UnreadableFileError(f"it has more than the limit of {_MOST_TRACKS} tracks")
            # A film may still be traced by its pictures, or by another of its tracks.
            if main_stream(container, "video") or len(self._numbers) > 1:
                return
            audio = container.streams.audio
            if not any(
                True for n in self._numbers for _ in salvaged_mono(container, audio[n], RATE)
            ):
                raise UnreadableFileError("it is empty, or too damaged for any sound to be decoded")

    @cached_property
    def _tracks(self) -> list[_Track]:
        return [_Track(_mono_track(self._path, number, self._advance)) for number in self._numbers]

    def rank(self, descriptors: Sequence[bytes], limit: int) -> list[Candidate]:
        candidates = []
        for number, descriptor in enumerate(descriptors):
            if (found := self._match(descriptor)) and (votes := likeness(found[1])):
                self._found[descriptor] = found
                candidates.append(Candidate(number, votes))
        return sorted(candidates, key=lambda each: -each.likeness)[:limit]

    def _match(self, descriptor: bytes) -> tuple[_Track, list[Guess]] | None:
        """The track that holds most of a work, and where."""
        landmarks = Landmarks.from_descriptor(descriptor)
        found = ((track, track.index.guesses(landmarks)) for track in self._tracks)
        return max(found, key=lambda each: (likeness(each[1]), len(each[1])), default=None)

    def read(self, work: MarkedWork) -> Reading | None:
        layout.check_version(work)
        found = self._found.get(work.descriptor) or self._match(work.descriptor)
        if not (found and found[1]):
            return None
        leak, guesses = found[0].spool, found[1]
        with decoding(work.original):
            form = formats.form_of(work.original)
            with form.blocks(RATE) as blocks, closing(Spool(blocks, form.channels)) as original:
                heard = Follower(leak, original, work).follow(guesses)
                return self._gather(heard, leak, original, len(work.biases))

    def _gather(
        self, blocks: Iterator[Heard], leak: Spool, original: Spool, length: int
    ) -> Reading | None:
        blocks = (heard for heard in blocks if (heard.present > PRESENT).any())
        if not (first := next(blocks, None)):
            return None
        stretches, preview = Stretches(length), Preview(first.place.block)
        seconds = speeds = end = 0.0
        last, cuts = first.place, 0
        for heard in chain([first], blocks):
            place = heard.place
            stretches.add(stretch := _stretch_of(heard, after=end))
            preview.add(heard)
            seconds += stretch.end - stretch.start
            speeds += (stretch.end - stretch.start) / place.step
            cuts += abs(last.moved(place.block - last.block).start - place.start) > _CUT_SAMPLES
            last, end = place, stretch.end
            self._advance(min(1, place.end / leak.samples))
        facts: dict[str, float | bool | str] = {
            "starts in the original at": clock(stretches.all[0].work_start),
            "seconds matched": round(seconds, 1),
            "speed": round(speeds / seconds if seconds else 1 / last.step, 4),
            "cuts": cuts,
        }
        aligned, whole, shown = preview.draw(original)
        return Reading(stretches.soft(), aligned, whole, facts, shown, stretches.all)


def _stretch_of(heard: Heard, after: float) -> Stretch:
    place, frames = heard.place, np.flatnonzero(heard.present > PRESENT)
    first, stop = HOP * int(frames[0]), HOP * int(frames[-1] + 1)
    start = max(after, (place.start + first * place.step) / RATE)
    end = max(start, (place.start + stop * place.step) / RATE)
    return Stretch(start, end, (place.block * BLOCK + first) / RATE, heard.piece)
