"""Finding a leak's work among many, and its place in the leak. No mark is looked at here."""

from collections.abc import Sequence

import numpy as np

from leaktrace.media.picture import features, geometry, guesses
from leaktrace.media.picture.alignment import Alignment, refine
from leaktrace.media.picture.descriptor import THUMBNAIL_PIXELS, Descriptor
from leaktrace.media.picture.geometry import Matrix, Plane, Pyramid, Shape
from leaktrace.media.picture.view import View
from leaktrace.media.protocol import Candidate

_LEAK_PIXELS, _LEAK_FEATURES = 400_000, 2500
_WORK_PIXELS, _WORK_FEATURES = 400_000, 2000
_WORKS_AT_ONCE = 256
# Works checked against their thumbnails, beyond as many as are asked for.
_SPARE_WORKS = 24
_LEAST_SIGNATURE_LIKENESS = 0.6
_LEAST_AGREEMENT = 0.45
_SURE_AGREEMENT = 0.8
_MOST_SLID_WORKS = 64


class Search:
    def __init__(self, leak: View) -> None:
        self._leak = leak
        pixels = min(_LEAK_PIXELS, 4 * leak.shape[0] * leak.shape[1])
        self._index = features.FeatureIndex(features.detect(leak, pixels, _LEAK_FEATURES))
        self._outlines = guesses.outlines(leak)
        self._signatures = np.stack([guesses.signature(leak.luma, o) for o in self._outlines])

    def rank(self, works: Sequence[Descriptor], limit: int) -> list[Candidate]:
        if not works:
            return []
        starts = range(0, len(works), _WORKS_AT_ONCE)
        votes = np.concatenate([self._votes(works[i : i + _WORKS_AT_ONCE]) for i in starts])
        likeness = (np.stack([work.signature for work in works]) @ self._signatures.T).max(axis=1)
        shortlist = {
            int(index)
            for scores, least in (
                (votes, guesses.LEAST_MATCHES),
                (likeness, _LEAST_SIGNATURE_LIKENESS),
            )
            for index in np.argsort(-scores, kind="stable")[: limit + _SPARE_WORKS]
            if scores[index] >= least
        }
        found = {
            index: self._check(works[index], self._guesses(works[index])) for index in shortlist
        }
        if not any(fit and fit.agreement > _SURE_AGREEMENT for fit in found.values()):
            # A smooth crop has neither features nor an outline; its work has few features too.
            smoothest = np.argsort([len(work.features) for work in works], kind="stable")
            for index in smoothest[:_MOST_SLID_WORKS].tolist():
                work = works[index]
                slid = guesses.by_sliding(Pyramid(work.thumbnail), self._leak.luma, most=2)
                to_thumbnail = geometry.stretching(work.shape, geometry.shape_of(work.thumbnail))
                found[index] = self._check(work, [m @ to_thumbnail for m in slid]) or found.get(
                    index
                )
        candidates = [Candidate(index, fit.explained) for index, fit in found.items() if fit]
        return sorted(candidates, key=lambda c: (-c.likeness, c.index))[:limit]

    def align(self, original: View, finest_pixels: int) -> Alignment | None:
        """The best alignment with an original, or None if the leak does not show it."""
        best = self._best(
            original,
            self._from_outlines(
                guesses.signature(original.luma, geometry.corners(original.shape)), original.shape
            ),
        )
        if best is None or best.agreement < _SURE_AGREEMENT:
            pixels = min(_WORK_PIXELS, 4 * original.shape[0] * original.shape[1])
            stored = features.detect(original, pixels, _WORK_FEATURES).features
            best = self._best(original, self._from_features(stored, original.shape), best)
        if best is None or best.agreement < _SURE_AGREEMENT:
            best = self._best(original, guesses.by_sliding(original.luma, self._leak.luma, 4), best)
        if best is None or best.agreement < _LEAST_AGREEMENT / 2:
            return None
        return refine(original.luma, self._leak.luma, best.matrix, finest_pixels)

    def _best(
        self, original: View, starts: list[Matrix], rival: Alignment | None = None
    ) -> Alignment | None:
        """Each start refined from coarse to fine, and the one that then agrees best."""
        fits = [rival]
        for start in starts:
            fit = refine(original.luma, self._leak.luma, start, 4000)
            if fit is not None and fit.agreement > _LEAST_AGREEMENT / 2:
                fit = refine(original.luma, self._leak.luma, fit.matrix, 16_000) or fit
                fits.append(refine(original.luma, self._leak.luma, fit.matrix, 64_000))
        return max(filter(None, fits), key=lambda fit: fit.agreement, default=None)

    def _votes(self, works: Sequence[Descriptor]) -> Plane:
        """For each work, the most matches that agree on mirroring, turn and scale."""
        stored = np.frombuffer(b"".join(work.features.data for work in works), features.FEATURE)
        matched, found = self._index.match(stored["code"])
        owners = np.searchsorted(np.cumsum([len(w.features) for w in works]), matched, side="right")
        bins = owners[:, None] * guesses.POSES + guesses.poses(stored[matched], self._index, found)
        votes = np.bincount(bins.ravel(), minlength=len(works) * guesses.POSES)
        return np.asarray(votes.reshape(len(works), -1).max(axis=1))

    def _guesses(self, work: Descriptor) -> list[Matrix]:
        return self._from_features(work.features, work.shape) + self._from_outlines(
            work.signature, work.shape
        )

    def _from_features(self, stored: features.Features, shape: Shape) -> list[Matrix]:
        matched, found = self._index.match(stored["code"])
        return guesses.from_matches(stored[matched], self._index, found, shape)

    def _from_outlines(self, signature: Plane, shape: Shape) -> list[Matrix]:
        likeness = self._signatures @ signature
        least = max(_LEAST_SIGNATURE_LIKENESS, likeness.max() - 0.1)
        best = [i for i in np.argsort(-likeness, kind="stable")[:4] if likeness[i] >= least]
        maps = [geometry.between(geometry.corners(shape), self._outlines[i]) for i in best]
        return [matrix for matrix in maps if geometry.is_plausible(matrix, shape)]

    def _check(self, work: Descriptor, starts: list[Matrix]) -> Alignment | None:
        thumbnail = Pyramid(work.thumbnail)
        to_view = geometry.stretching(thumbnail.shape, work.shape)
        fits = (refine(thumbnail, self._leak.luma, m @ to_view, THUMBNAIL_PIXELS) for m in starts)
        agreeing = [fit for fit in fits if fit and fit.agreement >= _LEAST_AGREEMENT]
        return max(agreeing, key=lambda fit: fit.explained, default=None)
