"""Leaks that hold several pictures or films: an animation's frames, or a file's video streams.

Any part may show a work, and only one reading of a track is decoded. Choosing it must not look at
a codeword: the best of many readings for one recipient would flatter that recipient, and the bound
would not hold. So the choice goes by how plainly a mark is there at all, which the biases tell.
"""

from collections.abc import Callable, Iterable, Sequence

from leaktrace.media.protocol import Candidate, Leak, MarkedTrack, Reading

MarkScore = Callable[[Reading, MarkedTrack], float]
"""The higher, the more plainly a reading holds a track's mark. It uses no codeword."""


class MultipartLeak:
    def __init__(
        self, parts: Sequence[Leak], score: MarkScore, most_read: int | None = None
    ) -> None:
        """With `most_read`, only so many parts are read: those most like the track."""
        self._parts, self._score, self._most_read = parts, score, most_read or len(parts)

    def rank(self, descriptors: Sequence[bytes], limit: int) -> list[Candidate]:
        return likeliest(
            (each for part in self._parts for each in part.rank(descriptors, limit)), limit
        )

    def read(self, track: MarkedTrack) -> Reading | None:
        def likeness(part: Leak) -> float:
            return max((each.likeness for each in part.rank([track.descriptor], 1)), default=-1)

        parts = self._parts
        if track.descriptor and len(parts) > self._most_read:
            parts = sorted(parts, key=likeness, reverse=True)[: self._most_read]
        return plainest((part.read(track) for part in parts), track, self._score)


def likeliest(candidates: Iterable[Candidate], limit: int) -> list[Candidate]:
    """Each track once, at its best likeness, and the likeliest first."""
    best: dict[int, Candidate] = {}
    for each in sorted(candidates, key=lambda each: -each.likeness):
        best.setdefault(each.index, each)
    return list(best.values())[:limit]


def plainest(
    readings: Iterable[Reading | None], track: MarkedTrack, score: MarkScore
) -> Reading | None:
    found = [reading for reading in readings if reading]
    if len(found) == 1:  # A score can be costly.
        return found[0]
    return max(found, key=lambda reading: score(reading, track), default=None)
