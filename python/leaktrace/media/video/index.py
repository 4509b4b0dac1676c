"""What is stored to find a film again, and any moment in it. No mark is looked at here.

A glimpse is a tiny sketch of a frame, kept whenever the picture has changed. It tells the time of
a frame whose framing is known. A landmark is a picture's descriptor, kept about once a shot. It
tells the framing of a crop.
"""

import io
import zipfile
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from leaktrace.errors import InputError
from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.descriptor import Descriptor
from leaktrace.media.imaging.geometry import Matrix, Plane, Pyramid, Shape
from leaktrace.media.video.formats.frames import Frame

GLIMPSE = (30, 40)
SAME_SHOT = 0.4
"""Glimpses less alike than this show different things."""

_FORMAT = 1
# In seconds: the least between two, and the most.
_GLIMPSE_GAPS = (0.15, 1.0)
# The least between two landmarks: in motion, and when the picture has come to rest.
_LANDMARK_GAPS = (2.0, 0.4)
_UNCHANGED, _STILL = 0.9, 0.97
_LANDMARK_PIXELS, _LANDMARK_FEATURES, _LANDMARK_THUMBNAIL = 70_000, 150, 2500
_LEAST_DETAIL = 2.0
_GLIMPSES_AT_ONCE = 2048


def glimpse_of(picture: Pyramid, to_picture: Matrix, work_shape: Shape) -> Plane:
    """A sketch of the part of a picture that `to_picture` takes a work's frame to."""
    grey = picture.sample(to_picture @ geometry.stretching(GLIMPSE, work_shape), GLIMPSE)
    detail = grey - geometry.blurred(grey, 1.5)
    # The root keeps a bright logo from outweighing the scene.
    return np.asarray(10 * detail / np.sqrt(abs(detail) + 1))


def glimpse_of_whole(picture: Pyramid) -> Plane:
    return glimpse_of(picture, np.eye(3), picture.shape)


def is_blank(glimpse: Plane) -> bool:
    return bool(np.sqrt(np.mean(glimpse**2)) < _LEAST_DETAIL)


def likeness(one: Plane, other: Plane) -> float:
    one, other = one.astype(np.float32), other.astype(np.float32)
    return float(np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-6))


@dataclass(frozen=True, eq=False)
class Index:
    shape: Shape
    """Of the stored frames."""
    times: NDArray[np.float64]
    """Of each glimpse, and then of the end."""
    glimpses: NDArray[np.int8]
    landmark_times: NDArray[np.float64]
    landmark_ends: NDArray[np.int64]
    landmark_bytes: NDArray[np.uint8]
    to_landmark: Matrix
    """From the stored pixels to a landmark's."""

    @cached_property
    def landmarks(self) -> list[Descriptor]:
        parts = np.split(self.landmark_bytes, self.landmark_ends)[:-1]
        return [Descriptor.from_bytes(part.tobytes()) for part in parts]

    def likenesses(self, glimpses: Plane, shown: Plane | None = None) -> Plane:
        """Of each of `glimpses` to each of the film's, up to 1, where `shown` is 1."""
        weights = np.ones(GLIMPSE, np.float32).ravel() if shown is None else shown.ravel()
        wanted = glimpses.reshape(len(glimpses), -1) * weights
        wanted /= np.linalg.norm(wanted, axis=1, keepdims=True) + 1e-6
        parts = []
        for start in range(0, len(self.glimpses), _GLIMPSES_AT_ONCE):
            own = self.glimpses[start : start + _GLIMPSES_AT_ONCE].reshape(-1, len(weights))
            rows = own.astype(np.float32)
            parts.append(wanted @ rows.T / (np.sqrt(rows**2 @ weights) + 1e-6))
        return np.hstack(parts)

    def glimpse_at(self, time: float) -> Plane:
        number = np.searchsorted(self.times[:-1], time, side="right") - 1
        return np.asarray(self.glimpses[max(0, int(number))])

    def is_still(self, time: float) -> bool:
        """Whether so little moves there that a frame's content hardly tells its time."""
        here = self.glimpse_at(time)
        return all(likeness(here, self.glimpse_at(time + step)) > _STILL for step in (-1, 1))

    def to_bytes(self) -> bytes:
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        np.savez(file := io.BytesIO(), format=_FORMAT, **fields)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            with np.load(io.BytesIO(data)) as stored:
                if stored["format"] != _FORMAT:
                    raise ValueError(f"format {stored['format']}")
                shape, *arrays = (stored[name] for name in cls.__dataclass_fields__)
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"a work's descriptor is damaged, or too new ({error})") from None
        return cls(tuple(shape.tolist()), *arrays)


class Indexer:
    """Takes a film's frames in order."""

    def __init__(self, first: Frame) -> None:
        self._shape = first.shape
        self._to_landmark = first.to_view(first.view(_LANDMARK_PIXELS))
        self._looked = -np.inf
        self._times: list[float] = []
        self._glimpses: list[NDArray[np.int8]] = []
        self._landmark_times: list[float] = []
        self._landmarks: list[bytes] = []
        self._last_landmark: Plane = np.zeros(GLIMPSE)

    def add(self, frame: Frame) -> None:
        if frame.time < self._looked + _GLIMPSE_GAPS[0]:
            return
        self._looked = frame.time
        glimpse = glimpse_of_whole(frame.luma)
        at_rest = bool(self._glimpses) and likeness(glimpse, self._glimpses[-1]) > _UNCHANGED
        is_due = not self._times or frame.time >= self._times[-1] + _GLIMPSE_GAPS[1]
        if is_due or not (at_rest or is_blank(glimpse)):
            self._times.append(frame.time)
            self._glimpses.append(np.rint(glimpse).clip(-127, 127).astype(np.int8))
        waited = frame.time - self._landmark_times[-1] if self._landmarks else np.inf
        is_new = likeness(glimpse, self._last_landmark) < SAME_SHOT
        if is_new and waited >= _LANDMARK_GAPS[at_rest] and not is_blank(glimpse):
            view = frame.view(_LANDMARK_PIXELS)
            sizes = _LANDMARK_PIXELS, _LANDMARK_FEATURES, _LANDMARK_THUMBNAIL
            self._landmarks.append(Descriptor.of(view, *sizes).to_bytes())
            self._landmark_times.append(frame.time)
            self._last_landmark = glimpse

    def finished(self, end: float) -> Index:
        return Index(
            self._shape,
            np.array([*self._times, end]),
            np.stack(self._glimpses),
            np.array(self._landmark_times),
            np.cumsum([len(each) for each in self._landmarks], dtype=np.int64),
            np.frombuffer(b"".join(self._landmarks), np.uint8),
            self._to_landmark,
        )
