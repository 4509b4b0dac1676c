"""What is stored to find a work again: its features, shading, colours and a thumbnail."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from leaktrace.errors import InputError
from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.geometry import Plane, Shape
from leaktrace.media.imaging.registration import features, outlines
from leaktrace.media.imaging.registration.features import FEATURE, Features
from leaktrace.media.imaging.view import View

THUMBNAIL_PIXELS = 6400
_FEATURE_PIXELS, _FEATURES = 160_000, 400
_COLOURS_SHAPE = (8, 8)

_FORMAT = 1
# The features and the thumbnail follow this header.
_HEADER = np.dtype(
    [
        ("format", "<u2"),
        ("shape", "<u2", 2),
        ("thumbnail_shape", "<u2", 2),
        ("features", "<u2"),
        ("signature", "<f2", outlines.SIGNATURE_LENGTH),
        ("colours", "u1", (*_COLOURS_SHAPE, 3)),
    ]
)


def colours_of(view: View) -> Plane:
    return geometry.resized(view.rgb, _COLOURS_SHAPE)


@dataclass(frozen=True)
class Descriptor:
    shape: Shape
    """Of the view, in whose pixels the features lie."""
    signature: Plane
    colours: Plane
    features: Features
    thumbnail: Plane

    @classmethod
    def of(
        cls,
        view: View,
        pixels: int = _FEATURE_PIXELS,
        most: int = _FEATURES,
        thumbnail_pixels: int = THUMBNAIL_PIXELS,
    ) -> Self:
        return cls(
            view.shape,
            outlines.signature(view.luma, geometry.corners(view.shape)),
            colours_of(view),
            features.detect(view, pixels, most).features,
            np.rint(view.grey(thumbnail_pixels)).astype(np.uint8),
        )

    def to_bytes(self) -> bytes:
        sizes = self.shape, self.thumbnail.shape, len(self.features)
        header = np.array((_FORMAT, *sizes, self.signature, self.colours), _HEADER)
        return header.tobytes() + self.features.tobytes() + self.thumbnail.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            header: Any = np.frombuffer(data, _HEADER, 1).item()
            version, shape, thumbnail_shape, count, signature, colours = header
            if version != _FORMAT:
                raise ValueError(f"format {version}")
            found = np.frombuffer(data, FEATURE, count, _HEADER.itemsize)
            thumbnail = np.frombuffer(data, np.uint8, offset=_HEADER.itemsize + found.nbytes)
            thumbnail = thumbnail.reshape(thumbnail_shape.tolist())
        except ValueError as error:
            raise InputError(f"a work's descriptor is damaged, or too new ({error})") from None
        rows, columns = shape.tolist()
        return cls((rows, columns), signature, colours, found, thumbnail)
