"""Any part of a long sound, without holding it in memory."""

import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

import cv2
import numpy as np

from leaktrace.media.audio.sound import Sound

_TAPS, _PHASES = 32, 1024
# Up to this step, what folds back from above half of the new rate misses the mark's band.
_LONGEST_UNFILTERED_STEP = 1.14
_SAMPLES_AT_ONCE = 2**14 + 2**10
_DISTANCES = np.arange(1 - _TAPS // 2, 1 + _TAPS // 2) - np.linspace(0, 1, _PHASES + 1)[:, None]
_TAPER = np.i0(6.5 * np.sqrt(1 - (2 * _DISTANCES / _TAPS) ** 2)) / np.i0(6.5)


@cache
def _kernels(band: float) -> Sound:
    """For each fraction of a sample, a filter that keeps this share of the band."""
    return np.asarray(band * np.sinc(band * _DISTANCES) * _TAPER, np.float32)


@contextmanager
def _naming_folder() -> Iterator[None]:
    """The file has no name for an error to give, and its disk is not one that the user chose."""
    try:
        yield
    except OSError as error:
        # If no folder can be written to, this call fails too, and lists those that were tried.
        raise OSError(
            error.errno,
            f"the temporary folder {tempfile.gettempdir()} cannot take the decoded sound"
            f" ({error.strerror}): make room there, or set TMPDIR to another folder",
        ) from error


class Spool:
    """Decodes as far as it is asked to, into a temporary file that has no name.

    Seeking in the source would not do: most containers cannot seek to an exact sample.
    """

    def __init__(self, blocks: Iterator[Sound], channels: int) -> None:
        self._blocks = blocks
        with _naming_folder():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.channels = channels
        self.samples = 0
        """How many have been decoded so far."""

    def close(self) -> None:
        with suppress(OSError):  # Closing tries again to write what a full disk refused.
            self._file.close()

    def more(self) -> Iterator[Sound]:
        """Decode on, and yield each block as it is kept."""
        for block in self._blocks:
            with _naming_folder():
                self._file.seek(4 * self.channels * self.samples)
                self._file.write(block.T.tobytes())
                self._file.flush()
            self.samples += block.shape[1]
            yield block

    def reaches(self, sample: float) -> bool:
        return self.samples > sample or any(self.samples > sample for _ in self.more())

    def cut(self, start: int, count: int) -> Sound:
        """Beyond the ends is silence."""
        self.reaches(start + count)
        sound = np.zeros((self.channels, count), np.float32)
        first, stop = max(start, 0), min(start + count, self.samples)
        if first < stop:
            self._file.seek(4 * self.channels * first)
            kept = np.frombuffer(self._file.read(4 * self.channels * (stop - first)), np.float32)
            sound[:, first - start : stop - start] = kept.reshape(-1, self.channels).T
        return sound

    def sampled(self, start: float, step: float, count: int) -> Sound:
        """Every channel at `start`, `start + step` and so on, by a windowed sinc."""
        first = math.floor(start)
        if step == 1:
            sound = self.cut(first + 1 - _TAPS // 2, count - 1 + _TAPS)
            shifted = cv2.filter2D(sound, -1, _kernels(1)[None, round((start - first) * _PHASES)])
            return np.asarray(shifted[:, _TAPS // 2 :][:, :count], np.float32)
        if count > _SAMPLES_AT_ONCE:
            half = count // 2
            later = self.sampled(start + step * half, step, count - half)
            return np.hstack([self.sampled(start, step, half), later])
        band = 1 if step < _LONGEST_UNFILTERED_STEP else round(1.05 / step, 2)
        places = start - first + step * np.arange(count)
        whole = places.astype(np.intp)
        kernels = _kernels(band).take(((places - whole) * _PHASES + 0.5).astype(np.intp), axis=0)
        sound = self.cut(first + 1 - _TAPS // 2, int(whole[-1]) + _TAPS)
        around = np.lib.stride_tricks.sliding_window_view(sound, _TAPS, axis=1)
        return np.stack([np.einsum("ij,ij->i", each[whole], kernels) for each in around])
