"""What is stored to find a work again: its strongest features and a grey thumbnail."""

import struct
from dataclasses import dataclass
from typing import Self

import numpy as np

from leaktrace.errors import InputError
from leaktrace.media.picture import features, geometry, outlines
from leaktrace.media.picture.features import FEATURE, Features
from leaktrace.media.picture.geometry import Plane, Shape
from leaktrace.media.picture.view import View

_FORMAT = 1
# The format; the view's and the thumbnail's rows and columns; the number of features.
_HEADER = struct.Struct("<6H")
_FEATURE_PIXELS, _FEATURES = 160_000, 400
THUMBNAIL_PIXELS = 6400


@dataclass(frozen=True)
class Descriptor:
    shape: Shape
    """Of the view, in whose pixels the features lie."""
    features: Features
    signature: Plane
    thumbnail: Plane

    @classmethod
    def of(cls, view: View) -> Self:
        return cls(
            view.shape,
            features.detect(view, _FEATURE_PIXELS, _FEATURES).features,
            outlines.signature(view.luma, geometry.corners(view.shape)).astype("<f2"),
            np.rint(view.grey(THUMBNAIL_PIXELS)).astype(np.uint8),
        )

    def to_bytes(self) -> bytes:
        header = _HEADER.pack(_FORMAT, *self.shape, *self.thumbnail.shape, len(self.features))
        return (
            header + self.features.tobytes() + self.signature.tobytes() + self.thumbnail.tobytes()
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            version, rows, columns, small_rows, small_columns, count = _HEADER.unpack_from(data)
            if version != _FORMAT:
                raise ValueError(f"format {version}")
            found = np.frombuffer(data, FEATURE, count, _HEADER.size)
            start = _HEADER.size + found.nbytes
            signature = np.frombuffer(data, "<f2", outlines.SIGNATURE_LENGTH, start)
            thumbnail = np.frombuffer(data, np.uint8, offset=start + signature.nbytes)
            thumbnail = thumbnail.reshape(small_rows, small_columns)
        except (struct.error, ValueError) as error:
            raise InputError(f"a work's descriptor is damaged, or too new ({error})") from None
        return cls((rows, columns), found, signature, thumbnail)
