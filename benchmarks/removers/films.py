"""A film in a remover's hands, and the removers that are tried on it. It is held in memory."""

from functools import cached_property

import av
import cv2
import numpy as np

from removers import spatial, temporal

_TILE = 8


def _decoded(path):
    """Each frame's planes of 4:2:0, one under another, and the frame rate."""
    with av.open(str(path)) as container:
        frames = [frame.to_ndarray(format="yuv420p") for frame in container.decode(video=0)]
        return np.stack(frames), container.streams.video[0].average_rate


def _luma(planes):
    return planes[:, : planes.shape[1] * 2 // 3]


def _resized(frames, shape, method=cv2.INTER_LINEAR):
    return np.stack([cv2.resize(frame, shape[::-1], interpolation=method) for frame in frames])


def _on_tiles(remover):
    """Run a remover on frames that are stretched to whole tiles."""

    def run(film):
        shape = tuple(_TILE * count for count in film.tiles)
        estimate = remover(_resized(film.luma, shape), _resized(film.marks, shape))
        return _resized(estimate, film.luma.shape[1:])

    return run


def _each_frame(remover):
    return _on_tiles(lambda frames, marks: list(map(remover, frames, marks)))


def _linear_prediction(frames, marks):
    """One set of filters serves all frames, so they are taken as one tall picture."""
    frames_in_one, marks_in_one = np.concatenate(frames), np.concatenate(marks)
    return spatial.linear_prediction(frames_in_one, [marks_in_one], _TILE).reshape(frames.shape)


def _motion_compensated(film, seconds, combine):
    offsets = {sign * max(1, round(each * film.rate)) for each in seconds for sign in (-1, 1)}
    return temporal.motion_compensated(film.luma, offsets, combine, film.marks.var())


def _shared_carriers(film):
    tiles = _resized(film.luma, film.tiles, cv2.INTER_AREA)
    detail = np.stack([each - cv2.blur(each, (3, 3)) for each in tiles])
    # Clipping keeps the picture's edges from outweighing the mark.
    found = temporal.shared_carriers(detail.clip(-2, 2))
    return _resized(found, film.luma.shape[1:])


class Film:
    """One recipient's copy, whose brightness is changed. Only `quality` sees the original."""

    measure = "PSNR"
    limit = 30.0
    colluders_limit = 35.0
    removers = {  # noqa: RUF012
        "estimate_carriers": _shared_carriers,
        "mean of all frames": lambda c: c.luma - c.luma.mean(axis=0),
        "midrange of all frames": lambda c: temporal.midrange(c.luma, c.marks.var()),
        "still background": lambda c: temporal.still_background(c.luma, c.marks.var()),
        "motion-compensated mean": lambda c: _motion_compensated(c, (1, 2), np.mean),
        "motion-compensated median": lambda c: _motion_compensated(c, (0.5, 1.2), np.median),
        "tile levels": _each_frame(lambda frame, _: spatial.tile_levels(frame, _TILE)),
        "linear predictor": _on_tiles(_linear_prediction),
        "non-local means": _each_frame(lambda frame, _: spatial.non_local_means(frame, 4, 3)),
        "wavelet shrinkage": _each_frame(
            lambda frame, mark: spatial.wavelet_shrinkage(frame, [mark], 4)
        ),
    }

    def __init__(self, work, user):
        self._work, self.path = work, work.copy(user)
        self._planes, self.rate = _decoded(self.path)
        self.samples, self._original = _luma(self._planes), _luma(_decoded(work.original)[0])
        self.luma = self.samples.astype(np.float32)
        self.tiles = work.plan.parameters["rows"], work.plan.parameters["columns"]
        self._dither = spatial.dither(self.luma.shape[1:], user)

    @cached_property
    def marks(self):
        """Smoothed to the scale of tiles, which leaves out most of the encoder's noise."""
        change = _luma(_decoded(self._work.imitation(self.path).copy(0))[0]) - self.luma
        return _resized(_resized(change, self.tiles, cv2.INTER_AREA), self.luma.shape[1:])

    def without(self, estimate, gain, frames=slice(None)):
        change = np.rint(self._dither - np.float32(gain) * estimate[frames])
        return (self.luma[frames] + change).clip(0, 255).astype(np.uint8)

    def quality(self, samples, frames=slice(None)):
        return min(99.0, cv2.PSNR(samples.ravel(), self._original[frames].ravel()))

    def rough_quality(self, estimate, gain):
        frames = np.random.default_rng(0).permutation(len(self.luma))[:16]
        return self.quality(self.without(estimate, gain, frames), frames)

    def saved(self, samples, *, edited=False):
        """As a leak: without loss, or at half size and CRF 28."""
        planes, path = self._planes.copy(), self._work.folder / "leak.mkv"
        _luma(planes)[:] = np.rint(samples)
        options = {"crf": "28"} if edited else {"qp": "0", "preset": "ultrafast"}
        with av.open(str(path), "w") as container:
            track = container.add_stream("libx264", self.rate, options)
            shape = samples.shape[1:]
            track.height, track.width = [side // 4 * 2 for side in shape] if edited else shape
            track.codec_context.thread_count = 1
            for each in planes:
                container.mux(track.encode(av.VideoFrame.from_ndarray(each, format="yuv420p")))
            container.mux(track.encode(None))
        return path
