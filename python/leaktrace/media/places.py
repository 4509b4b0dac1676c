"""Where in a leak something lies: in which part of the frame, at what times, on which pages."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

# A place that is filled this far has no room for another work.
_NEARLY_ALL = 0.85


class Region(NamedTuple):
    """A box, in shares of the upright frame's width and height."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0

    @property
    def area(self) -> float:
        return max(0.0, self.right - self.left) * max(0.0, self.bottom - self.top)

    def shared_with(self, other: "Region") -> "Region":
        return Region(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def part(self, inner: "Region") -> "Region":
        """A region that is given in shares of this one."""
        width, height = self.right - self.left, self.bottom - self.top
        left, right = (self.left + width * share for share in inner[::2])
        top, bottom = (self.top + height * share for share in inner[1::2])
        return Region(left, top, right, bottom)


class Span(NamedTuple):
    """In seconds from the start of the leak."""

    start: float
    end: float


def joined(spans: Iterable[Span], longest_gap: float) -> tuple[Span, ...]:
    """In order, with those that overlap or nearly meet made one."""
    result: list[Span] = []
    for span in sorted(spans):
        if result and span.start <= result[-1].end + longest_gap:
            result[-1] = Span(result[-1].start, max(result[-1].end, span.end))
        else:
            result.append(span)
    return tuple(result)


@dataclass(frozen=True)
class Place:
    """By default, the whole of a leak."""

    region: Region = field(default_factory=Region)
    spans: tuple[Span, ...] = ()
    """In order, and apart. Empty means at all times."""
    pages: tuple[int, ...] = ()
    """The leak's own pages, counted from 1. Empty means on all of them."""

    @property
    def seconds(self) -> float:
        return math.fsum(span.end - span.start for span in self.spans)

    @property
    def is_whole_frame(self) -> bool:
        return self.region.area >= _NEARLY_ALL

    def part(self, inner: "Place") -> "Place":
        """A place within an excerpt that lies at this one."""
        return Place(
            self.region.part(inner.region), inner.spans or self.spans, inner.pages or self.pages
        )

    def share_within(self, other: "Place") -> float:
        """How much of this place lies within another."""
        share = self.region.shared_with(other.region).area / (self.region.area or 1)
        if self.spans and other.spans:
            shared = (
                min(ours.end, theirs.end) - max(ours.start, theirs.start)
                for ours in self.spans
                for theirs in other.spans
            )
            share *= math.fsum(max(0.0, each) for each in shared) / (self.seconds or 1)
        if self.pages and other.pages:
            share *= len(set(self.pages) & set(other.pages)) / len(self.pages)
        return share

    def to_dict(self) -> dict[str, Any]:
        return {
            "region": {side: round(share, 3) for side, share in self.region._asdict().items()},
            "seconds": [[round(span.start, 2), round(span.end, 2)] for span in self.spans],
            "pages": list(self.pages),
        }


def gaps(places: Iterable[Place], seconds: float, least: float) -> list[Span]:
    """The spans of a leak, each at least `least` long, that none of these places lies in."""
    taken = joined((span for place in places for span in place.spans), 0)
    ends = zip(
        [0.0, *(each.end for each in taken)],
        [*(each.start for each in taken), seconds],
        strict=True,
    )
    return [Span(start, end) for start, end in ends if end - start >= least]


@dataclass
class PlacesFound:
    """Where works have been found in one signal of a leak. It grows as the search goes on."""

    shown: list[Place] = field(default_factory=list)
    marked: list[Place] = field(default_factory=list)
    """Those in which the work's mark is clearly there, so that no other work need be tried."""

    def is_marked(self, place: Place) -> bool:
        return any(place.share_within(each) >= _NEARLY_ALL for each in self.marked)

    def regions_during(self, place: Place) -> list[Region]:
        """Of the works that are shown at that time, wherever in the frame."""
        return [
            each.region
            for each in self.shown
            if replace(place, region=each.region).share_within(each) > 0.5
        ]
