"""Estimates of a film's mark from its other frames. All are frames × rows × columns, as float32."""

import cv2
import numpy as np

from leaktrace.audit import estimate_carriers

_MOST_CARRIERS = 8


def motion_compensated(frames, offsets, combine, mark_power):
    """How each frame differs from those `offsets` away, once optical flow has laid them on it.

    Where the difference is far more than a mark, the flow has failed, and little is taken off.
    """
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    whole = np.rint(frames).astype(np.uint8)
    grid = np.dstack(np.indices(frames.shape[1:], np.float32)[::-1])
    estimate = np.zeros_like(frames)
    for number, frame in enumerate(frames):
        others = [number + each for each in offsets if 0 <= number + each < len(frames)]
        warped = []
        for other in others:
            motion = flow.calc(whole[number], whole[other], None)
            # So little motion is the flow following the mark itself.
            motion[abs(motion).max(axis=2) < 0.25] = 0
            warped.append(
                cv2.remap(
                    frames[other], grid + motion, None, cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT
                )
            )
        if warped:
            estimate[number] = _shrunk(frame - combine(warped, axis=0), mark_power)
    return estimate


def still_background(frames, mark_power):
    """How each frame differs from the mean of the frames that look the same there."""
    soft = np.stack([cv2.blur(frame, (5, 5)) for frame in frames])
    estimate = np.empty_like(frames)
    for number, frame in enumerate(frames):
        alike = (abs(soft - soft[number]) < 6 * mark_power**0.5).astype(np.float32)
        mean = np.einsum("tyx,tyx->yx", alike, frames) / alike.sum(axis=0)
        estimate[number] = _shrunk(frame - mean, mark_power)
    return estimate


def midrange(frames, mark_power):
    """How each frame differs from halfway between the lightest and the darkest of them.

    A tile is only ever moved up or down by one amount, so in a still scene that is the original.
    """
    soft = np.stack([cv2.GaussianBlur(frame, (0, 0), 1) for frame in frames])
    centre = np.quantile(soft, (0.05, 0.95), axis=0).mean(axis=0, dtype=np.float32)
    return np.stack([_shrunk(frame - centre, mark_power) for frame in soft])


def _shrunk(difference, mark_power):
    difference = cv2.GaussianBlur(difference, (0, 0), 1)
    return difference * np.minimum(1, 2 * mark_power / (cv2.blur(difference**2, (17, 17)) + 1e-6))


def shared_carriers(observations):
    """The part of each observation that lies along the carriers that `audit` finds in them all."""
    rows = observations.reshape(len(observations), -1).astype(np.float64)
    count = min(_MOST_CARRIERS, len(np.unique(rows, axis=0)) // 5)
    if not count:
        return np.zeros_like(observations)
    basis = np.linalg.qr(estimate_carriers(rows, count, check=False).carriers.T)[0]
    return (rows @ basis @ basis.T).reshape(observations.shape).astype(np.float32)
