"""The parts of a video that may each show a work of their own: its clips, and its shots.

A compilation is taken apart in time. Whatever a film has not been found in is searched again as a
video of its own, until that adds nothing. A slideshow or a screen recording shows stills, and for
those one frame of each shot is searched as a picture.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from leaktrace.media.imaging.collage import parts_of
from leaktrace.media.imaging.geometry import Plane
from leaktrace.media.imaging.still import Still
from leaktrace.media.places import Place, PlacesFound, Span, gaps
from leaktrace.media.protocol import Excerpt
from leaktrace.media.video.formats.frames import Frame
from leaktrace.media.video.index import SAME_SCENE, fingerprint_of_whole, is_blank, likeness
from leaktrace.media.video.read.footage import VideoFootage

_LEAST_CLIP_SECONDS = 1.0
_SAMPLING_SECONDS = 0.3
_STILL_PIXELS = 4_200_000
# Fingerprints this alike show a picture that stands still.
_FROZEN = 0.99
# After it has stood still, less than this is a new picture, if only in one window of a screen.
_CHANGED = 0.97


def excerpts(footage: VideoFootage, found: PlacesFound, *, stills: bool) -> Iterator[Excerpt]:
    """What is left to search of a video. `found` grows meanwhile."""
    searched = {Span(0.0, footage.seconds)}
    while left := set(gaps(found.shown, footage.seconds, _LEAST_CLIP_SECONDS)) - searched:
        searched.add(span := min(left))
        yield Excerpt(Place(spans=(span,)), None)
    # A film that fills only a part of the frame may have other works beside it.
    for film in [place for place in found.shown if place.spans and not place.is_whole_frame]:
        span = max(film.spans, key=lambda each: each.end - each.start)
        if frame := footage.at((span.start + span.end) / 2):
            yield from parts_of(Still.of_view(frame.picture[0]), Place(spans=(span,)), found)
    for gap in gaps(found.marked, footage.seconds, _LEAST_CLIP_SECONDS) if stills else ():
        for shot in _shots(footage.during(gap), gap.end):
            still = Still.of_view(shot.frame.view(_STILL_PIXELS))
            yield Excerpt(place := Place(spans=(Span(shot.start, shot.end),)), still)
            yield from parts_of(still, place, found)


@dataclass
class _Shot:
    start: float
    first: Plane
    frame: Frame
    """The one that moves least, which is also the one that an encoder has coded best."""
    steadiness: float = 0.0
    end: float = 0.0


def _shots(footage: VideoFootage, end: float) -> Iterator[_Shot]:
    """Those that last long enough to be sampled twice."""
    shot, last = None, None
    for frame in footage.frames(_SAMPLING_SECONDS):
        fingerprint = fingerprint_of_whole(frame.luma)
        steadiness = 0.0 if last is None else likeness(fingerprint, last)
        last = fingerprint
        if shot and (
            likeness(fingerprint, shot.first) < SAME_SCENE
            or (shot.steadiness >= _FROZEN and steadiness < _CHANGED)
        ):
            if shot.steadiness:
                shot.end = frame.time
                yield shot
            shot = None
        if shot and steadiness >= min(shot.steadiness, _FROZEN):
            shot.frame, shot.steadiness = frame, steadiness
        elif not (shot or is_blank(fingerprint)):
            shot = _Shot(frame.time, fingerprint, frame)
    if shot:
        shot.end = end
        yield shot
