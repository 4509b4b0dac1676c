"""Which of very many pages a picture may show, from their stored features alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leaktrace.media.document.index import PageIndex
from leaktrace.media.document.read.pictures import LeakPicture
from leaktrace.media.imaging import geometry
from leaktrace.media.imaging.geometry import Matrix
from leaktrace.media.imaging.registration import matches
from leaktrace.media.imaging.registration.features import FeatureIndex

# In bits. All text is somewhat alike, so a match counts only if no page has a much nearer one.
# Pages that are the same all keep theirs.
_MOST_WORSE = 3
_PAGES_CHECKED, _MOST_MISSES = 256, 24
# Among thousands of pages, some have `_CHANCE_SEEDS` matches that agree by chance.
_LEAST_SEEDS, _CHANCE_SEEDS, _SURE_SEEDS = 6, 11, 20
# In ems.
_SEED_SLACK = 0.8


class PageGuess(NamedTuple):
    work: int
    """Which of the indexes has the page."""
    row: int
    matrix: Matrix
    """From the page's frame to the picture's view."""
    seeds: Matrix
    """The matches that agree with it: pairs × (on the page, in the view) × (x, y)."""
    is_negative: bool


class PageSearch:
    def __init__(self, indexes: Sequence[PageIndex]) -> None:
        self._indexes = indexes
        self._codes = np.concatenate([index.features["code"] for index in indexes])
        self._pages = np.concatenate([index.pages for index in indexes])
        self._page_ends = np.cumsum(self._pages["features"], dtype=np.intp)
        self._first_pages = np.cumsum([0, *(len(index.pages) for index in indexes)])
        self._first_features = np.cumsum([0, *(len(index.features) for index in indexes)])

    def guesses(self, picture: LeakPicture, works: int = 0) -> list[PageGuess]:
        """Those with most seeds first. `works` is how many works are wanted."""
        most = max(works, _PAGES_CHECKED)
        found: list[PageGuess] = []
        for detected, is_negative in picture.features():
            found += self._guesses(FeatureIndex(detected), is_negative, most)
            if any(len(guess.seeds) >= _SURE_SEEDS for guess in found):
                # The picture is sharp enough for any page in it to do better than chance.
                found = [guess for guess in found if len(guess.seeds) > _CHANCE_SEEDS]
                break
        return sorted(found, key=lambda guess: -len(guess.seeds))

    def _guesses(self, leak: FeatureIndex, is_negative: bool, most: int) -> list[PageGuess]:
        stored, seen = leak.match(self._codes)
        distances = np.bitwise_count(self._codes[stored] ^ leak.codes[seen]).sum(axis=1, dtype="u1")
        nearest = np.full(len(leak.codes), 255, np.uint8)
        np.minimum.at(nearest, seen, distances)
        is_near = distances - nearest[seen] <= _MOST_WORSE
        # A page that repeats one pattern must not vote many times with one of the leak's features.
        pages = np.searchsorted(self._page_ends, stored[is_near], side="right")
        _, firsts = np.unique(pages * len(leak.codes) + seen[is_near], return_index=True)
        votes = np.bincount(pages[firsts], 2.0 ** (-distances[is_near][firsts].astype(float) / 4))
        guesses, misses = [], 0
        for page in np.argsort(-votes, kind="stable")[:most].tolist():
            end = self._page_ends[page]
            own = slice(*np.searchsorted(stored, [end - self._pages["features"][page], end]))
            owner = int(np.searchsorted(self._first_pages, page, side="right")) - 1
            ours = self._indexes[owner].features[stored[own] - self._first_features[owner]]
            if len(ours) < _LEAST_SEEDS:
                continue
            pairs = np.stack([ours["place"], leak.features["place"][seen[own]]], axis=1).astype(
                float
            )
            width, height = pairs[:, 0].max(axis=0).astype(int) + 2
            agreeing = []
            for matrix in matches.from_matches(ours, leak, seen[own], (height, width)):
                errors = geometry.apply(geometry.inverse(matrix), pairs[:, 1]) - pairs[:, 0]
                seeds = pairs[np.hypot(*errors.T) < _SEED_SLACK * self._pages["em"][page]]
                seeds = seeds[np.unique(seeds[:, 1], axis=0, return_index=True)[1]]
                if len(seeds) >= _LEAST_SEEDS:
                    row = page - int(self._first_pages[owner])
                    agreeing.append(PageGuess(owner, row, matrix, seeds, is_negative))
            guesses += sorted(agreeing, key=lambda guess: len(guess.seeds))[-1:]
            if (misses := 0 if agreeing else misses + 1) == _MOST_MISSES:
                break
        return guesses
