"""The pictures in a leak that may show pages: a photo, a scan's sheets, or a video's frames."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from pikepdf import Object

from leaktrace.files.outputs import temporary_file
from leaktrace.media.document.formats.images import picture_file
from leaktrace.media.document.formats.opening import parsing
from leaktrace.media.document.formats.pages import Document, Page, image_size
from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.raster import Pixels
from leaktrace.media.imaging.registration import features
from leaktrace.media.imaging.registration.features import Detected
from leaktrace.media.imaging.still import Still
from leaktrace.media.imaging.view import MOST_PIXELS, view_of_rgb
from leaktrace.media.picture.formats.views import open_still, open_view, open_views
from leaktrace.media.places import Place, Region, Span
from leaktrace.media.protocol import UnreadableFileError
from leaktrace.progress import Advance

MOST_FRAMES, MOST_IMAGES = 48, 100

# The pixels at which features are found, and how many are kept: for a page that fills much of the
# picture, and for one that is small in it.
_USUAL, _CLOSER = (420_000, 4000), (1_700_000, 12_000)
_DARK = 100
_LEAST_SIDE, _LEAST_IMAGE_PIXELS = 48, 10_000
_SECONDS_BETWEEN_FRAMES, _MOST_FRAMES_SEEN = 0.3, 2000
# Frames whose thumbnails correlate this well show the same thing.
_SAME_VIEW = 0.8


class LeakPicture:
    """It holds its features, and makes its pixels again when they are needed."""

    def __init__(
        self, load: Callable[[], Still], place: Place, *, look_closer: bool = True
    ) -> None:
        self.load, self.place, self._look_closer = load, place, look_closer
        self._searches: list[tuple[tuple[int, int], bool]] | None = None
        self._found: list[Detected] = []

    def features(self) -> Iterator[tuple[Detected, bool]]:
        """Sets of them, each worth trying if those before it found no page.

        Each comes with whether it is of the negative, which is how a dark theme shows a page.
        """
        view = None
        if self._searches is None:
            view = self.load().view
            self._searches = [(_USUAL, False)] if min(view.shape) >= _LEAST_SIDE else []
            if self._searches and np.median(view.rgb[::8, ::8]) < _DARK:
                self._searches.append((_USUAL, True))
            if self._searches and self._look_closer and math.prod(view.shape) > 2 * _USUAL[0]:
                self._searches.append((_CLOSER, False))
        for number, (size, is_negative) in enumerate(self._searches):
            if number == len(self._found):
                view = view or self.load().view
                seen = view_of_rgb(255 - view.rgb) if is_negative else view
                found = features.detect(seen, *size)
                # A long scan has hundreds of these.
                self._found.append(Detected(found.features, found.descriptors.astype(np.float16)))
            yield self._found[number], is_negative


def of_still(still: Still, *, look_closer: bool = True) -> LeakPicture:
    return LeakPicture(lambda: still, Place(), look_closer=look_closer)


def in_picture_file(path: Path) -> list[LeakPicture]:
    views = list(open_views(path))
    if len(views) == 1:
        return [of_still(open_still(path, views[0]))]
    return [
        LeakPicture(partial(Still.of_view, view), Place(pages=(number,)), look_closer=False)
        for number, view in enumerate(views, 1)
    ]


def page_still(document: Document, number: int) -> Still:
    page = document.page(number)
    shape = page.shape_at(0.99 * page.scale_for(MOST_PIXELS))
    return Still.of_view(view_of_rgb(document.render(page, shape, colour=True)))


def of_page(document: Document, page: Page) -> LeakPicture:
    # A page of another document may have been pasted into this one at a small size.
    is_pasted = any(
        np.ptp(image.box, axis=0).prod() < 0.3 * math.prod(page.size)
        for image in page.images
        if math.prod(image_size(image.stream)) > 100_000
    )
    load = partial(page_still, document, page.number)
    return LeakPicture(load, Place(pages=(page.number + 1,)), look_closer=is_pasted)


def embedded_files(
    document: Document, pages: Iterable[int] | None = None
) -> list[tuple[Place, Callable[[], bytes]]]:
    """The images on some pages, the largest first: each one's place, and the way to its file."""

    def load(image: Object) -> bytes:
        with parsing(document.path):
            return picture_file(image)

    found: dict[object, tuple[int, Place, Object]] = {}
    for number in range(len(document)) if pages is None else pages:
        with suppress(UnreadableFileError):
            page = document.page(number)
            for image in page.images:
                pixels = math.prod(image_size(image.stream))
                if image.stream is not None and pixels >= _LEAST_IMAGE_PIXELS:
                    region = Region(
                        *((image.box + 0.5) / page.size[::-1]).clip(0, 1).ravel().tolist()
                    )
                    place = Place(region, pages=(number + 1,))
                    found.setdefault(image.stream.objgen, (pixels, place, image.stream))
    largest = sorted(found.values(), key=lambda each: -each[0])[:MOST_IMAGES]
    return [(place, partial(load, image)) for _, place, image in largest]


def embedded(document: Document, pages: Iterable[int] | None = None) -> list[LeakPicture]:
    def still(load: Callable[[], bytes]) -> Still:
        with temporary_file(load()) as path:
            return Still.of_view(open_view(path))

    return [
        LeakPicture(partial(still, load), place) for place, load in embedded_files(document, pages)
    ]


def in_video(path: Path, advance: Advance) -> list[LeakPicture]:
    """The sharpest frame of each view that the video holds. Short ones give way first."""
    from leaktrace.media.video.read.footage import VideoFootage

    footage = VideoFootage(path, advance)
    views: list[_HeldView] = []
    for frame in footage.frames(max(_SECONDS_BETWEEN_FRAMES, footage.seconds / _MOST_FRAMES_SEEN)):
        grey = cv2.convertScaleAbs(frame.plane(0), alpha=255 / max(255, frame.plane(0).max()))
        thumbnail = geometry.resized(grey, (72, 96)).astype(np.float32)
        thumbnail -= geometry.blurred(thumbnail, 3)
        thumbnail /= np.linalg.norm(thumbnail) + 1e-6
        if not views or np.vdot(thumbnail, views[-1].thumbnail) < _SAME_VIEW:
            if len(views) == MOST_FRAMES:
                views.remove(min(views, key=lambda view: (view.frames, view.sharpness)))
            views.append(_HeldView(thumbnail, frame.time))
        views[-1].add(grey, frame.time)
    return [LeakPicture(view.still, Place(spans=(view.span,)), look_closer=False) for view in views]


class _HeldView:
    def __init__(self, thumbnail: Pixels, start: float) -> None:
        self.thumbnail, self.span = thumbnail, Span(start, start)
        self.frames, self.sharpness = 0, -1.0

    def add(self, grey: Pixels, time: float) -> None:
        self.frames, self.span = (
            self.frames + 1,
            Span(self.span.start, time + _SECONDS_BETWEEN_FRAMES),
        )
        sharpness = cv2.norm(cv2.Laplacian(cv2.pyrDown(grey), cv2.CV_16S))
        if sharpness > self.sharpness:
            shape = geometry.fitted(geometry.shape_of(grey), min(grey.size, 0.99 * MOST_PIXELS))
            self.sharpness, self._grey = sharpness, geometry.resized(grey, shape)

    def still(self) -> Still:
        return Still.of_view(view_of_rgb(cv2.cvtColor(self._grey, cv2.COLOR_GRAY2RGB)))
