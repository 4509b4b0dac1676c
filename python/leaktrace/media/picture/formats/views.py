"""Picture files as they are seen."""

from collections.abc import Iterator
from pathlib import Path

from leaktrace.media.imaging.raster import Raster
from leaktrace.media.imaging.still import Still
from leaktrace.media.imaging.view import MOST_PIXELS, View, view_of
from leaktrace.media.picture import formats
from leaktrace.media.picture.formats import jpeg, leaks

_MOST_DECODED_PIXELS = 52_000_000


def open_views(path: Path) -> Iterator[View]:
    """Each frame or page of a file, as far as a viewer shows it."""
    with formats.decoding(path):
        yield from map(view_of, leaks.frames(path, MOST_PIXELS))


def open_view(path: Path) -> View:
    return next(open_views(path))


def view_of_jpeg(path: Path) -> View:
    return view_of(jpeg.read_reduced(path, MOST_PIXELS))


def open_still(path: Path, view: View | None = None) -> Still:
    """`view` is the file's, if that has been made already."""

    def decode() -> Raster:
        with formats.decoding(path):
            return next(leaks.frames(path, _MOST_DECODED_PIXELS))

    return Still(decode, lambda: view or open_view(path))
