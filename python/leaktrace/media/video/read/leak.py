"""A suspect video or screenshot: ranked against many films, then read against one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from leaktrace.clock import clock
from leaktrace.media import containers
from leaktrace.media.imaging import geometry, previews
from leaktrace.media.multipart import MultipartLeak, plainest
from leaktrace.media.protocol import Candidate, Leak, MarkedTrack, Reading
from leaktrace.media.stretches import Stretches
from leaktrace.media.video.formats.frames import EVERY_CORE, Film
from leaktrace.media.video.index import FilmIndex, fingerprint_of_whole
from leaktrace.media.video.pattern import VideoLayout, VideoPattern, pattern_of
from leaktrace.media.video.read.epochs import EpochSum, FramePair
from leaktrace.media.video.read.footage import Footage
from leaktrace.media.video.read.leak_frames import SURE_LIKENESS, LeakFrame
from leaktrace.media.video.read.locating import FrameMatch, Locator
from leaktrace.media.video.read.original import OriginalFilm
from leaktrace.media.video.read.reading import EpochReader
from leaktrace.media.video.read.synchronising import Synchroniser
from leaktrace.tracing import mark_presence
from leaktrace.tracing.decode.windows import Windows

_FRAMES_AN_EPOCH, _FRAMES_A_LEAK = 4, 40
_AMPLE_SECONDS, _LONGEST_STEP = 30, 0.5
_SWEEP_SECONDS, _SWEPT_AT_ONCE = 0.7, 1024
_SURE_SPOTS, _MOST_DOUBTFUL_WORKS = 3, 3
_PREVIEW_PIXELS = 600_000


class VideoLeak:
    def __init__(self, footage: Footage) -> None:
        self._footage = footage
        self._swept: list[tuple[float, geometry.Plane]] | None = None

    def rank(self, descriptors: Sequence[bytes], limit: int) -> list[Candidate]:
        likeness, sure = np.zeros(len(descriptors)), 0
        for probe in self._footage.spots():
            indexes = map(FilmIndex.from_bytes, descriptors)
            here = np.array([probe.likeness(index, by_landmarks=not sure) for index in indexes])
            likeness += here
            sure += here.max(initial=0) > SURE_LIKENESS
            # Episodes share their titles, so one frame does not tell them apart.
            if sure == min(len(descriptors), _SURE_SPOTS):
                break
        if not sure:
            likeness[self.anywhere(descriptors)] += 1
        order = [int(n) for n in np.argsort(-likeness, kind="stable") if likeness[n] > 0]
        most = max(_MOST_DOUBTFUL_WORKS, int(np.sum(likeness > 0.55)))
        return [Candidate(number, float(likeness[number])) for number in order[: min(most, limit)]]

    def anywhere(self, descriptors: Sequence[bytes]) -> list[int]:
        """The works that fill the frame at any moment, however briefly."""
        indexes = map(FilmIndex.from_bytes, descriptors)
        return [n for n, index in enumerate(indexes) if self._sweep(index) is not None]

    def read(self, track: MarkedTrack) -> Reading | None:
        """A transparent film may be laid on a background, or show what its alpha hides."""
        ways = (False, True) if track.parameters.get("transparent") else (False,)
        return plainest((self._read(track, way) for way in ways), track, _mark_score)

    def _read(self, track: MarkedTrack, on_background: bool) -> Reading | None:
        pattern, index = pattern_of(track), FilmIndex.from_bytes(track.descriptor)
        layout = pattern.layout

        def clarity(sighting: FramePair) -> float:
            return _clarity(sighting, pattern, track)

        with containers.decoding(track.original), Film(track.original, EVERY_CORE) as film:
            locator = Locator(
                OriginalFilm(film, index.shape, layout, on_background), index, layout, clarity
            )
            if not (start := locator.place(self._probes(index))):
                return None
            every = _sampling_step(layout, self._footage.seconds)
            reader = EpochReader(Synchroniser(locator, start), pattern, index, track.biases)
            stretches = reader.read(self._footage.sampled(every), every)
            return self._reading(stretches, start) if stretches.all else None

    def _probes(self, index: FilmIndex) -> Iterator[LeakFrame]:
        yield from self._footage.spots()
        if (time := self._sweep(index)) is not None:
            yield from filter(None, [self._footage.at(time)])

    def _sweep(self, index: FilmIndex) -> float | None:
        """A time at which the leak surely shows a film, unless cropped or framed."""
        if self._swept is None:
            self._swept = [
                (probe.time, fingerprint_of_whole(probe.luma).astype(np.int8))
                for probe in (
                    self._footage.sampled(_SWEEP_SECONDS) if self._footage.seconds else ()
                )
            ]
        for first in range(0, len(self._swept), _SWEPT_AT_ONCE):
            times, fingerprints = zip(*self._swept[first : first + _SWEPT_AT_ONCE], strict=True)
            best = index.likenesses(np.stack(fingerprints).astype(np.float32)).max(axis=1)
            if best.max() > SURE_LIKENESS:
                return float(times[best.argmax()])
        return None

    def _reading(self, stretches: Stretches, start: FrameMatch) -> Reading:
        (leak, to_leak), frame = start.probe.picture, start.shot.frame
        original = frame.view(_PREVIEW_PIXELS)
        warp = to_leak @ start.fit.warp @ geometry.inverse(frame.to_view(original))
        scale = start.fit.warp.magnification(frame.shape) * start.probe.reduction
        overlay = previews.overlay(leak, original, warp)
        facts = previews.facts(replace(start.fit, warp=warp), original.shape, scale, overlay)
        first, lasts = stretches.all[0], bool(self._footage.seconds)
        facts["starts in the original at"] = clock(first.work_start)
        if lasts:
            ends = np.maximum.accumulate([each.end for each in stretches.all])
            starts = np.maximum([each.start for each in stretches.all], [0, *ends[:-1]])
            facts["seconds matched"] = round(float((ends - starts).sum()), 1)
        return Reading(
            stretches.soft(),
            *overlay,
            facts,
            f"the frame at {clock(frame.time)}",
            stretches.all if lasts else (),
        )


def leak_of(footage: Sequence[Footage]) -> Leak:
    """A file's video streams and cover pictures."""
    parts = [VideoLeak(each) for each in footage]
    return parts[0] if len(parts) == 1 else MultipartLeak(parts, _mark_score)


def _mark_score(reading: Reading, track: MarkedTrack) -> float:
    """Presence bounds the chance that an unmarked leak would read so, and less is plainer."""
    whole = mark_presence(track.biases, reading.soft)
    return -Windows(reading.pieces, track.biases).presence(whole)


def _sampling_step(layout: VideoLayout, seconds: float) -> float:
    """More frames add little: those of an epoch share their pattern and much of their noise."""
    is_ample = seconds > _AMPLE_SECONDS and not layout.segments
    step = min(layout.epoch / (_FRAMES_AN_EPOCH / (1 + is_ample)), _LONGEST_STEP)
    return min(step, seconds / _FRAMES_A_LEAK or step)


def _clarity(sighting: FramePair, pattern: VideoPattern, track: MarkedTrack) -> float:
    (frames := EpochSum(sighting)).add(sighting, 1.0)
    evidence, epochs = frames.residual().evidence, pattern.layout.weights_at(sighting.shot.time)
    return sum(w * pattern.clarity(epoch, evidence, track.biases) for epoch, w in epochs.items())
