"""What more a medium provides if its works can be seen, and so be pasted into one another."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from leaktrace.media.protocol import Advance, Leak, Medium, Reading

if TYPE_CHECKING:
    from leaktrace.media.imaging.insets import Canvas
    from leaktrace.media.imaging.view import View

PartFinder = Callable[[Path, Reading | None], Iterable["View"]]
"""Gives the parts of an original that a leak may show, given any reading of the leak against it."""


class VisualMedium(Medium):
    finds_parts_unaided = False
    """Whether a `PartFinder` can search an original that the leak could not be read against."""

    @abstractmethod
    def open_still(self, view: "View") -> Leak:
        """A picture, or a part of one, as a leak."""

    @abstractmethod
    def canvases(self, original: Path, advance: Advance) -> Iterable["Canvas"]:
        """The pictures in one of this medium's originals that are searched for pasted works."""

    @abstractmethod
    def insets(
        self,
        original: Path,
        canvases: Iterable["Canvas"],
        descriptors: Sequence[bytes],
        read: Collection[int],
    ) -> Iterable[tuple[int, Leak]]:
        """This medium's works in parts of a new original too small for `Leak.rank` to notice.

        `read` are those that the whole file has been read against.
        """

    @abstractmethod
    def part_finder(self, leak: Path, reading: Reading) -> PartFinder:
        """For this medium's originals, and a leak with its reading against some earlier work."""
