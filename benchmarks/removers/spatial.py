"""Estimates of the mark in one plane of brightness, as float32 grey levels.

`marks` are samples of what the mark looks like: the changes that the remover's own keys make.
"""

import cv2
import numpy as np
from scipy import fft, sparse
from scipy.sparse.linalg import cg

_SAMPLES_PER_BLOCK = 8
_PATCHES_PER_CLASS = 6000
_MOST_CLASSES = 8


def dither(shape, seed):
    """To add before rounding, which would otherwise undo any change of less than half a level."""
    return 0.998 * np.random.default_rng(seed).random(shape, np.float32) - 0.499


def _resized(plane, shape):
    shrinks = shape[0] < len(plane)
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(plane, shape[::-1], interpolation=method)


def _padded(plane, side):
    return np.pad(plane, [(0, -length % side) for length in plane.shape], mode="edge")


def _blocks(plane, side):
    """Rows × columns × side × side."""
    plane = _padded(plane, side)
    return plane.reshape(len(plane) // side, side, -1, side).swapaxes(1, 2)


def _joined(blocks):
    return blocks.swapaxes(1, 2).reshape(len(blocks) * blocks.shape[2], -1)


def _cropped(plane, like):
    return plane[: like.shape[0], : like.shape[1]].astype(np.float32)


def _solved(normal, right, damping):
    diagonal = normal.diagonal() * (1 + damping) + 1e-9
    damped = normal + sparse.diags(diagonal - normal.diagonal())
    return cg(damped, right, M=sparse.diags(1 / diagonal), rtol=1e-3, maxiter=300)[0]


def block_edges(luma, side):
    """The level of each block, from the steps at its edges that the slopes beside them lack."""
    shape = _blocks(luma, side).shape[:2]
    numbers = np.arange(np.prod(shape)).reshape(shape)
    normal, right = 0, 0
    for plane, blocks in (_padded(luma, side), numbers), (_padded(luma, side).T, numbers.T):
        slopes = np.diff(plane, axis=1)
        at = np.arange(side - 1, slopes.shape[1] - 1, side)
        steps = slopes[:, at] - (slopes[:, at - 1] + slopes[:, at + 1]) / 2
        steps = steps.reshape(len(blocks), side, -1)
        weights = 1 / (steps.var(axis=1).ravel() + 0.5)
        each = sparse.eye(numbers.size, format="csr")
        edges = each[blocks[:, 1:].ravel()] - each[blocks[:, :-1].ravel()]
        normal = normal + edges.T @ sparse.diags(weights) @ edges
        right = right + edges.T @ (weights * steps.mean(axis=1).ravel())
    levels = _solved(normal, right, 1 / 400).reshape(shape)
    return _cropped(levels.repeat(side, 0).repeat(side, 1), luma)


def tile_levels(luma, tile):
    """The levels of blended tiles that best explain the Laplacian, by weighted least squares."""
    samples = min(tile, 4)
    rows, columns = _blocks(luma, tile).shape[:2]
    small = _resized(_padded(luma, tile), (rows * samples, columns * samples))

    def blending(count, side):
        """Pixels × tiles. A tile is level over its middle third."""
        distances = abs((np.arange(count * side)[:, None] + 0.5) / side - np.arange(count) - 0.5)
        shares = np.clip(1.25 - 1.5 * distances, 0, 1)
        return sparse.csr_array(shares / shares.sum(axis=1, keepdims=True), dtype=np.float32)

    def curvature(count):
        second = sparse.diags([1.0, -2.0, 1.0], [-1, 0, 1], shape=(count, count), format="lil")
        second[0, 0] = second[-1, -1] = -1
        return second.tocsr().astype(np.float32)

    down, across = blending(rows, samples), blending(columns, samples)
    design = sparse.kron(curvature(len(small)) @ down, across, format="csr")
    design += sparse.kron(down, curvature(small.shape[1]) @ across, format="csr")
    laplacian = cv2.Laplacian(small, -1, borderType=cv2.BORDER_REPLICATE)
    weights = 1 / (cv2.blur(laplacian**2, (samples + 1,) * 2).ravel() + 0.5)
    weighted = design.T @ sparse.diags(weights)
    # The prior, of levels near one, holds the broad shapes that a Laplacian hardly sees.
    normal = weighted @ design + sparse.eye(rows * columns)
    levels = _solved(normal, weighted @ laplacian.ravel(), 0).reshape(rows, columns)
    return _cropped(blending(rows, tile) @ levels @ blending(columns, tile).T, luma)


def linear_prediction(luma, marks, side):
    """Wiener filters that predict each block's mark from the 3 × 3 blocks around it.

    Each place in a block has a filter of its own, so whatever a mark does at the edges of blocks is
    learnt. Blocks are sorted into classes by how busy they are, and each class has its own filters.
    The picture and the mark are uncorrelated, so a filter is the covariance of `marks` over that of
    the copy, and no unmarked picture is needed.
    """
    samples = min(side, _SAMPLES_PER_BLOCK)
    rows, columns = _blocks(luma, side).shape[:2]

    def patches(plane):
        small = _resized(_padded(plane, side), (rows * samples, columns * samples))
        small = np.pad(small, samples, mode="reflect")
        windows = np.lib.stride_tricks.sliding_window_view(small, (3 * samples,) * 2)
        return windows[::samples, ::samples]

    def centred(windows, chosen):
        flat = windows[chosen].reshape(-1, 9 * samples**2)
        return flat - flat.mean(axis=1, keepdims=True)

    seen, known = patches(luma), [patches(mark) for mark in marks]
    detail = cv2.Laplacian(cv2.blur(luma, (max(1, side // 4),) * 2), -1)
    busyness = cv2.GaussianBlur(_resized(_padded(detail**2, side), (rows, columns)), (3, 3), 0)
    count = int(np.clip(rows * columns // _PATCHES_PER_CLASS, 2, _MOST_CLASSES))
    middle = slice(samples, 2 * samples)
    estimate = np.zeros((rows, columns, samples, samples), np.float32)
    for members in np.array_split(np.argsort(busyness, axis=None, kind="stable"), count):
        chosen = np.unravel_index(members, (rows, columns))
        inputs = centred(seen, chosen)
        covariance = (inputs.T @ inputs).astype(np.float64)
        covariance += 0.02 * len(inputs) * np.eye(len(covariance))
        cross = np.mean(
            [
                centred(each, chosen).T @ each[..., middle, middle][chosen].reshape(len(inputs), -1)
                for each in known
            ],
            axis=0,
        )
        filters = np.linalg.solve(covariance, cross).astype(np.float32)
        estimate[chosen] = (inputs @ filters).reshape(-1, samples, samples)
    return _cropped(_resized(_joined(estimate), (rows * side, columns * side)), luma)


def non_local_means(luma, noise, reduction):
    """What non-local means (Buades, Coll and Morel) takes for noise of this deviation."""
    small = _resized(luma, tuple(round(length / reduction) for length in luma.shape))
    # Sixteen bits, since the mark is less than one level of eight.
    fine = np.rint(small.clip(0, 255) * 64).astype(np.uint16)
    denoised = cv2.fastNlMeansDenoising(fine, [64.0 * noise], None, 5, 11, cv2.NORM_L1)
    return _resized((fine.astype(np.float32) - denoised) / 64, luma.shape)


def _wavelet_bands(luma, mark, levels):
    """At each level of an undecimated B-spline transform: both planes' detail, and the ratio of the
    mark's local power to the picture's."""
    smooth = [luma, mark]
    for level in range(levels):
        kernel = np.zeros(4 * 2**level + 1, np.float32)
        kernel[:: 2**level] = np.array([1, 4, 6, 4, 1]) / 16
        smoother = [cv2.sepFilter2D(plane, -1, kernel, kernel) for plane in smooth]
        detail, mark_detail = (a - b for a, b in zip(smooth, smoother, strict=True))
        window = 4 * 2**level + 3
        power = cv2.blur(detail**2, (window,) * 2)
        mark_power = cv2.blur(mark_detail**2, (2 * window + 1,) * 2)
        yield detail, mark_detail, mark_power / (power + 1e-4)
        smooth = smoother


def wavelet_shrinkage(luma, marks, levels):
    """Locally adaptive Wiener shrinkage."""
    bands = _wavelet_bands(luma, marks[0], levels)
    return sum(detail * np.minimum(1, ratio) for detail, _, ratio in bands)


def shrinkage_and_noise(luma, marks, tile, quality):
    """Faint detail is wiped, and the rest is shrunk and drowned in noise of the mark's shape.

    For a Gaussian picture this is the best attack there is at a given distortion (Moulin and
    O'Sullivan). It is made as strong as leaves this PSNR.
    """
    shape = tuple(round(length / max(1, tile / 2)) for length in luma.shape)
    bands = list(_wavelet_bands(_resized(luma, shape), _resized(marks[0], shape), 4))
    low, high, estimate = 1, 64, None
    for _ in range(9):
        gain, change = (low * high) ** 0.5, 0
        for detail, noise, ratio in bands:
            share = np.clip(gain**2 * ratio, 0, 1)
            # A little noise stays everywhere, to cover what the wiping misses.
            change = change + share * detail + gain * np.sqrt(1 - 0.9 * share) * noise
        if _leaves(change, quality):
            low, estimate = gain, change
        else:
            high = gain
    return None if estimate is None else _resized(estimate, luma.shape)


def _leaves(change, quality):
    """The leak is also rounded, which costs a little more."""
    return np.mean(change**2) + 0.5 <= 255**2 / 10 ** (quality / 10)


def widest_blur(luma, tile, quality):
    """What the widest Gaussian blur takes away that leaves this PSNR, if it is half a tile wide."""
    reduction = max(1, tile / 4)
    small = _resized(luma, tuple(round(length / reduction) for length in luma.shape))
    low, high, estimate = tile / 2, 8 * tile, None
    for _ in range(6):
        sigma = (low * high) ** 0.5
        smooth = cv2.GaussianBlur(small, (0, 0), sigma / reduction)
        detail = luma - _resized(smooth, luma.shape)
        if _leaves(detail, quality):
            low, estimate = sigma, detail
        else:
            high = sigma
    return estimate


def jpeg_grid(luma):
    """How far each coefficient lies off the grid of a JPEG that the picture once was."""
    coefficients = fft.dctn(_blocks(luma - 128, 8), axes=(2, 3), norm="ortho")
    sample = coefficients.reshape(-1, 8, 8)[:: 1 + coefficients.size // 64 // 4000]
    steps = np.arange(2, 65, dtype=np.float32)
    estimate = np.zeros_like(coefficients)
    for row, column in np.ndindex(8, 8):
        values = sample[:, row, column, None]
        # Values near zero fit every step, and so say nothing.
        telling = abs(values) > steps / 2
        fits = (np.cos(2 * np.pi * values / steps) * telling).sum(0) / (telling.sum(0) + 30)
        if fits.max() > 0.1:
            step, each = steps[fits.argmax()], coefficients[..., row, column]
            estimate[..., row, column] = each - step * np.rint(each / step)
    return _cropped(_joined(fft.idctn(estimate, axes=(2, 3), norm="ortho")), luma)
