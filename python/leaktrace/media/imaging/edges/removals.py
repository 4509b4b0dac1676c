"""What one recipient can do to a copy's brightness to take the mark off. Plans allow for these."""

import numpy as np

from leaktrace.media.imaging.edges.glyphs import glyph_groups
from leaktrace.media.imaging.edges.graphic import local_range
from leaktrace.media.imaging.edges.imitation import sampled
from leaktrace.media.imaging.edges.lines import orientation
from leaktrace.media.imaging.geometry import Plane


def smoothed_along_edges(copy: Plane, reach: int) -> Plane:
    """Straightens lines and evens out curves, but leaves corners and small print as they are."""
    coherence, angles = orientation(copy, reach / 2)
    y, x = np.nonzero((coherence > 0.85) & (local_range([copy]) > 0))
    angle = angles[y, x]
    points, along = np.stack([x, y], axis=1), np.stack([-np.sin(angle), np.cos(angle)], axis=1)
    smooth = copy.copy()
    line = [sampled(copy, points + step * along) for step in range(-reach, reach + 1)]
    smooth[y, x] = np.mean(line, axis=0)
    return smooth


def glyphs_made_alike(copy: Plane) -> Plane:
    """Each glyph becomes the mean of those that resemble it."""
    result = copy.copy()
    for boxes, alike in glyph_groups(copy):
        glyphs = np.stack([copy[box] for box in boxes])
        means = np.tensordot(alike / alike.sum(axis=1, keepdims=True), glyphs, 1)
        for box, mean in zip(boxes, means, strict=True):
            result[box] = mean
    return result


def within(psnr: float, copy: Plane, changed: Plane, most_gain: float = 1) -> Plane:
    """The copy, changed in that way as far as leaves this PSNR against it."""
    change = changed - copy
    gain = 255 / 10 ** (psnr / 20) / (np.sqrt(np.mean(change**2)) + 1e-6)
    return np.asarray(copy + min(gain, most_gain) * change, np.float32)
