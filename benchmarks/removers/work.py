"""The sender's side: a marked work, and how much of its mark a leak still shows.

It uses the media protocol alone, so it serves any marker version.
"""

import math
from dataclasses import replace

import numpy as np

import leaktrace as lt
from leaktrace import media
from leaktrace.workflow.search import FIRST_ROUND
from leaktrace.workflow.strength import colluders_withstood

RECIPIENTS = 100


class Work:
    """The first track of an original, marked for 100 recipients. Files go into `folder`."""

    def __init__(self, original, folder, seed):
        self.original, self.folder = original, folder
        self.medium = media.medium_for(original)
        self.plan = plan = self.medium.plan(original, next(iter(self.medium.tracks(original))))
        key = lt.Key.from_seed(seed).derive(original.name)
        self._code = lt.Codebook.tardos(key, users=RECIPIENTS, length=plan.length)
        facts = plan.marker_version, plan.parameters, self._code.biases, plan.descriptor
        self._track = media.MarkedTrack(original, key.derive("carriers"), *facts)
        self._marker = self.medium.open_marker([self._track])

    @property
    def withstands(self):
        """The number of colluders that `mark` reports."""
        tuned_for = self._code.max_colluders
        return colluders_withstood(RECIPIENTS, self.plan.length, self.plan.snr_db, tuned_for)

    def copy(self, user):
        return self._write(self._marker, self._code.codewords([user]), "copy")

    def marked_again(self, copy, number):
        """A copy with a second mark, under a key of the remover's own.

        The remover is given the work's plan, which they could nearly work out from their copy.
        """
        key = lt.Key.from_seed(number).derive("remover")
        marker = self.medium.open_marker([replace(self._track, original=copy, key=key)])
        codeword = (key.signs(self.plan.length) > 0).astype(np.uint8)
        return self._write(marker, codeword[None], "marked-again")

    def _write(self, marker, codewords, name):
        path = self.folder / f"{name}{self.original.suffix}"
        with path.open("w+b") as file:
            marker.write_copies([codewords], [file])
        return path

    def read(self, leak):
        """Soft symbols, all erased if the leak is not recognised."""
        reading = self.medium.open_leak(leak).read(self._track)
        return reading.soft if reading else np.full(self.plan.length, np.nan)

    def score(self, soft, user):
        """The root of the total signal-to-noise ratio, negative if the mark is turned over."""
        agreement = np.nan_to_num(soft) * (2.0 * self._code.codewords([user])[0] - 1)
        return math.sqrt(len(soft)) * agreement.mean() / (agreement.std() + 1e-12)

    def accused(self, soft):
        if np.isnan(soft).all():
            return set()
        verdict = lt.decode(self._code, soft, threads=1, values="soft", attempts=FIRST_ROUND)
        return set(verdict.accused)
