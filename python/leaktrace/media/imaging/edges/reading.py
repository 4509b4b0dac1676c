"""Soft symbols from the places of a leak's edges. No codeword has any part in it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import cg

from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.combining import Soft, combined
from leaktrace.media.imaging.edges.glyphs import repetitions
from leaktrace.media.imaging.edges.graphic import LEVEL, Places
from leaktrace.media.imaging.edges.imitation import Imitation, Samples, samples_of
from leaktrace.media.imaging.edges.lines import orientation
from leaktrace.media.imaging.edges.pattern import WHOLE_WEIGHT, EdgePattern, swings
from leaktrace.media.imaging.geometry import Plane, Pyramid
from leaktrace.media.imaging.registration.warp import Warp

# Noise is taken to be even over about this many of the leak's pixels each way.
_NOISE_REACH = 4
# A symbol of which little was seen is drawn towards 0, lest its noise be magnified.
_SHRINKAGE = 0.15
_POOLED_CELLS = 2
# In pixels.
_LINE_SIGMA, _BAND_SIGMA = 2.0, 0.8


class EdgeReader:
    def __init__(self, pattern: EdgePattern) -> None:
        self._pattern = pattern
        graphic, places = pattern.graphic, pattern.mover.places
        self._slopes = swings(pattern.mover, graphic, pattern.layout.amplitude) / (2 * LEVEL)
        # A pixel that can move only one way is not the original's in the average copy.
        halves = [(np.arange(pattern.length) >> bit & 1).astype(np.uint8) for bit in (0, 1)]
        copies = [graphic.mixable(pattern.values(w)) for half in halves for w in (half, 1 - half)]
        self._drift = (np.mean(copies, axis=0) - graphic.mixable(graphic.at(places))) / LEVEL
        self._moving = np.zeros(graphic.shape, np.uint8)
        self._moving.ravel()[places] = 255
        brightness = graphic.brightness()
        self._is_repeated = repetitions(brightness) > 1
        self._coherence, _ = orientation(brightness, _LINE_SIGMA)

    def read(self, leak: Pyramid, to_leak: Warp, biases: Plane) -> Soft:
        """About ±0.8 for each symbol of an unedited copy, and NaN where nothing was seen.

        `leak` is its brightness. `to_leak` maps the original's pixels to it, to within a pixel.
        """
        pattern, soft = self._pattern, np.full(self._pattern.length, np.nan)
        samples = samples_of(leak, to_leak, self._moving)
        if samples is None:
            return soft
        imitation = Imitation(pattern.graphic, samples)
        mix = imitation.mix
        imitation.fit(pattern.graphic.brightness(mix) + self._plane(self._drift @ mix))
        effects = np.stack([imitation.effect(self._plane(each @ mix)) for each in self._slopes])
        residual = samples.values - imitation.expected
        # Where a remover has restored the original there is no residual, and no mark either. So
        # the noise is never taken to be much below the mark.
        noise = _local_mean(residual**2 + 0.2 * (effects**2).sum(axis=0), samples) + 1
        x, y = np.rint(samples.points).astype(np.intp).T
        places = np.ravel_multi_index((y, x), pattern.graphic.shape, mode="clip")
        design = self._design(places, effects)
        parts = self._parts(residual, noise, effects, samples, places)
        seen, branches = _least_squares(design, parts, 1 / noise)
        # The shifts of whole letters and of long stretches of line are one more branch.
        grid = pattern.layout.grid
        weights = replace(grid, cell=_POOLED_CELLS * grid.cell, hard=False).weights(places).T
        pooling = sparse.vstack([weights * (each / noise) for each in effects], format="csr")
        variances = pooling.power(2) @ noise + 1e-9
        _, pooled = _least_squares(pooling @ design, [pooling @ residual], 1 / variances)
        if seen.any():
            soft[seen] = combined(np.hstack([branches, pooled])[seen], biases[seen])
        return soft

    def _parts(
        self, residual: Plane, noise: Plane, effects: Plane, samples: Samples, places: Places
    ) -> Iterator[Plane]:
        """The residual, and then the same with stress laid on one kind of place or detail.

        A remover can estimate only a part of the mark: wobbles in a line, differences among repeats
        of a letter, or the shading of an edge. By taking away several times that part, they can
        bring the plain reading to zero. The mark is then inverted in some kinds of place and intact
        in others, and a weighted sum of the parts' readings brings it back.
        """
        yield residual
        energy = (effects**2).sum(axis=0)
        mark = _local_mean(energy, samples) + 1
        steepness = energy / (energy + 2 * mark)
        shade = samples.values - residual
        shade = (shade - shade.mean()) / (shade.std() + 1)
        calm = mark / (mark + noise)
        for stress in (steepness, shade, shade**2, calm):
            yield residual * stress
        for plane in (self._coherence, self._is_repeated):
            yield residual * plane.take(places)
        spread = np.zeros(self._moving.shape, np.float32)
        spread.ravel()[places] = residual
        yield geometry.blurred(spread, _BAND_SIGMA * samples.spacing).take(places)

    def _plane(self, values: Plane) -> Plane:
        plane = np.zeros(self._moving.shape, np.float32)
        plane.ravel()[self._pattern.mover.places] = values
        return plane

    def _design(self, places: Places, effects: Plane) -> "sparse.csr_array[np.float64]":
        """Samples × symbols: what a symbol of 1 adds to each sample."""
        pattern, grid = self._pattern, self._pattern.layout.grid
        weights = grid.weights(places)
        cells = weights.indices.reshape(-1, 4)
        entries = pattern.signs[cells] * weights.data.reshape(-1, 4, 1) * effects.T[:, None]
        design = sparse.csr_array(
            (entries.ravel() / WHOLE_WEIGHT, pattern.owners[cells].ravel(), 2 * weights.indptr),
            shape=(len(cells), pattern.length),
        )
        design.eliminate_zeros()
        return design


def _local_mean(values: Plane, samples: Samples) -> Plane:
    x, y = (samples.points.clip(0) / (_NOISE_REACH * samples.spacing)).astype(np.intp).T
    shape = y.max() + 1, x.max() + 1
    total, count = (
        geometry.blurred(np.bincount(y * shape[1] + x, each, np.prod(shape)).reshape(shape), 0.8)
        for each in (values, np.ones_like(values))
    )
    return np.asarray(total[y, x] / count[y, x])


def _least_squares(
    design: "sparse.csr_array[np.float64]", residuals: Iterable[Plane], weights: Plane
) -> tuple[NDArray[np.bool_], Soft]:
    """Which symbols were seen, and a column of them for each residual.

    All symbols are solved for at once, since neighbouring cells move the same edges. Correlating
    with each carrier in turn would leave its neighbours' symbols in it as noise.
    """
    weighted = design.T @ sparse.diags_array(weights)
    normal = weighted @ design
    precision = normal.diagonal()
    seen = precision > 0
    ridge = _SHRINKAGE * precision[seen].mean() if seen.any() else 1
    normal = normal + ridge * sparse.eye_array(len(seen))
    columns = [cg(normal, weighted @ each, rtol=1e-3, maxiter=50)[0] for each in residuals]
    return seen, np.stack(columns, axis=1)
