"""The frames of a suspect file that are looked at. A screenshot is footage of one frame."""

import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Protocol

from leaktrace.media import containers
from leaktrace.media.picture.view import View
from leaktrace.media.protocol import Advance
from leaktrace.media.video.frames import EVERY_CORE, Film, Frame
from leaktrace.media.video.index import glimpse_of_whole, is_blank
from leaktrace.media.video.probes import Probe

# Shares of a file's length: each lies in the widest gap that those before it leave.
_SPOTS = (0.0, 0.5, 0.25, 0.75, 0.12, 0.62, 0.37, 0.87)
_GOLDEN = (math.sqrt(5) - 1) / 2


class Footage(Protocol):
    seconds: float

    def spots(self) -> Iterator[Probe]:
        """A few frames from all over the file. Asking again gives the same ones."""

    def at(self, time: float) -> Probe | None:
        """The first frame from a time on that is not blank."""

    def sampled(self, every: float) -> Iterator[Probe]:
        """Frames in order, about `every` seconds apart."""


class Screenshot:
    seconds = 0.0

    def __init__(self, view: View) -> None:
        self._probe = Probe.of_picture(view)

    def spots(self) -> Iterator[Probe]:
        yield self._probe

    def at(self, time: float) -> Probe:
        return self._probe

    def sampled(self, every: float) -> Iterator[Probe]:
        return self.spots()


class Recording:
    """A damaged one is read as far as it can be."""

    def __init__(self, path: Path, advance: Advance) -> None:
        self._path, self._advance = path, advance
        self._spots: dict[float, Probe | None] = {}
        with containers.decoding(path), Film(path) as film:
            film.first_frame()
            self.seconds = film.seconds or film.counted_seconds()

    def spots(self) -> Iterator[Probe]:
        for share in _SPOTS:
            if share not in self._spots:
                self._spots[share] = self.at(share * self.seconds, early=self.seconds / 16)
            if probe := self._spots[share]:
                yield probe

    def sampled(self, every: float) -> Iterator[Probe]:
        return map(Probe.of_frame, self.frames(every))

    def frames(self, every: float) -> Iterator[Frame]:
        with containers.decoding(self._path), Film(self._path, EVERY_CORE) as film:
            due, count = -math.inf, 0
            for frame in film.frames():
                if frame.time >= due:
                    # Uneven steps cannot fall in with colluders who alternate their frames.
                    count += 1
                    due = frame.time + every * (0.3 + count * _GOLDEN % 1)
                    self._advance(min(1, frame.time / self.seconds))
                    yield frame

    def at(self, time: float, early: float = 0) -> Probe | None:
        """A key frame is the sharpest and the cheapest, so one up to `early` before will do."""
        with containers.decoding(self._path), Film(self._path) as film:
            # What declares no length has no index either, and is decoded from its start.
            frames = film.frames_from(time) if time and film.seconds else film.frames()
            for frame in islice((each for each in frames if each.time >= time - early), 50):
                if not is_blank(glimpse_of_whole(frame.luma)):
                    return Probe.of_frame(frame)
        return None
