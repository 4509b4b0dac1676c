"""Looking for one work inside another, where either is a film."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from leaktrace.media.imaging.insets import Canvas
from leaktrace.media.imaging.view import View, view_of_rgb
from leaktrace.media.protocol import Advance, Reading, unwatched
from leaktrace.media.video.index import (
    SAME_SCENE,
    FilmIndex,
    fingerprint_of_whole,
    is_blank,
    likeness,
)
from leaktrace.media.video.read.footage import VideoFootage

# In seconds: between two frames that are searched, the least and, if nothing changes, the most.
_GAPS = (0.4, 3.0)
_MOST_CANVASES = 1200
_CANVAS_PIXELS = 2_100_000
# A new cut of a film shows the earlier cut's shots everywhere, and each reading costs a seek.
_MOST_PARTS_A_WORK = 24
_MOMENTS_SHOWN = 6


def canvases(original: Path, advance: Advance) -> Iterator[Canvas]:
    """A frame of each shot, and more of a long one. In a long film they are further apart."""
    film = VideoFootage(original, advance)
    least = max(_GAPS[0], film.seconds / _MOST_CANVASES)
    last_time, last_fingerprint = -np.inf, None
    for frame in film.frames(least):
        fingerprint = fingerprint_of_whole(frame.luma)
        is_new = last_fingerprint is None or likeness(fingerprint, last_fingerprint) < SAME_SCENE
        if not is_blank(fingerprint) and (is_new or frame.time >= last_time + _GAPS[1]):
            last_time, last_fingerprint = frame.time, fingerprint
            yield Canvas.of_view(frame.view(_CANVAS_PIXELS))


def films_on(
    pictures: Iterable[Canvas], descriptors: Sequence[bytes], read: Collection[int]
) -> Iterator[tuple[int, View]]:
    """Each place where a frame of one of these films appears."""
    films = [FilmIndex.from_bytes(descriptor).landmarks for descriptor in descriptors]
    landmarks = [landmark for film in films for landmark in film]
    owners = [number for number, film in enumerate(films) for _ in film]
    already = {number for number, owner in enumerate(owners) if owner in read}
    parts = Counter[int]()
    for canvas in pictures:
        for number, part in canvas.insets(landmarks, already, owners):
            parts[owners[number]] += 1
            if parts[owners[number]] <= _MOST_PARTS_A_WORK:
                yield owners[number], part


def frames_shown(original: Path, against_it: Reading, reading: Reading) -> Iterator[View]:
    """Frames of a film, at moments when a leak shows both it and the work of `reading`."""
    yield view_of_rgb(against_it.original_preview)
    times = [
        shown.work_start + (start - shown.start) + (end - start) / 2
        for other in reading.stretches
        for shown in against_it.stretches
        if (start := max(shown.start, other.start)) < (end := min(shown.end, other.end))
    ]
    film = VideoFootage(original, unwatched)
    for time in times[:: 1 + len(times) // _MOMENTS_SHOWN]:
        if probe := film.at(time):
            yield probe.picture[0]
