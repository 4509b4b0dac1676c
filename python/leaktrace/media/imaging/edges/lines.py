"""Finding the lines and long curves in a picture. A remover can straighten them."""

import cv2
import numpy as np

from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.geometry import Plane


def orientation(brightness: Plane, sigma: float) -> tuple[Plane, Plane]:
    """The coherence and the angle of the gradients near each pixel, from their structure tensor.

    Coherence is near 1 along a line, and near 0 at corners, in small print and in flat colour.
    """
    across, down = (cv2.Sobel(brightness, -1, x, 1 - x) for x in (1, 0))
    xx, yy, xy = (geometry.blurred(each, sigma) for each in (across**2, down**2, across * down))
    length, double_angle = cv2.cartToPolar(xx - yy, 2 * xy)
    return np.asarray(length / (xx + yy + 100)), np.asarray(double_angle / 2)
