"""`Watch`: names from a live leak, with one bound over all looks."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from leaktrace.arguments import numeric_array, per_position
from leaktrace.errors import InputError
from leaktrace.tracing.code.codebook import Codebook, checked_code
from leaktrace.tracing.decode.decoding import BOUND_FLOOR, checked_level
from leaktrace.tracing.decode.reasons import shares_codeword
from leaktrace.tracing.soft import Floats, ValueKind, as_soft_symbols
from leaktrace.tracing.threads import thread_count
from leaktrace.tracing.watch.martingales import Martingales

_SHARE_FOR_JOINERS = 0.1
# So many values between 0 and 1 in a row are no accident of soft symbols.
_VALUES_TO_TELL_KIND = 48


def shares(users: NDArray[np.int64], first_users: int) -> Floats:
    """Each user's share of ε. It follows from their row, and over all rows it sums to one."""
    rows = np.maximum(users, first_users).astype(np.float64)
    # This is √(n/r) - √(n/(r+1)), which telescopes, in a form that loses no digits.
    later = np.sqrt(first_users / (rows * (rows + 1))) / (np.sqrt(rows) + np.sqrt(rows + 1))
    first = (1 - _SHARE_FOR_JOINERS) / first_users
    return np.where(users < first_users, first, _SHARE_FOR_JOINERS * later)


class Watch:
    """Traces one leak as it is read. The chance that it ever names an innocent is at most
    `false_accusation`, however often you look, and even if those named are cut off.

    `values` are "soft" (positive for 1, at any scale), or "probabilities" of a 1. "auto" is "soft",
    except that 0 is the hard bit 0 until a negative value comes. Watches may share a code.
    """

    def __init__(
        self,
        code: Codebook,
        false_accusation: float = 1e-6,
        *,
        values: ValueKind = "auto",
        threads: int | None = None,
    ) -> None:
        self._level = checked_level(false_accusation)
        self._first_users = checked_code(code).users
        self._is_read = np.zeros(len(code.biases), np.bool_)
        as_soft_symbols([], 0, values)
        self._kind = values
        self._first_values: Floats = np.zeros(0)
        self._zero_is_symbol = values == "auto"
        self._martingales = Martingales(code, thread_count(threads))
        self._bounds: dict[int, float] = {}

    @property
    def code(self) -> Codebook:
        return self._martingales.code

    @property
    def symbols(self) -> int:
        """How many positions have been read."""
        return self._martingales.steps

    @property
    def accused(self) -> list[int]:
        """The users named so far, earliest first. A name is never withdrawn."""
        return list(self._bounds)

    @property
    def bounds(self) -> list[float]:
        """For each of `accused`, the smallest `false_accusation` that would have named them."""
        return list(self._bounds.values())

    def add(self, positions: ArrayLike, values: ArrayLike) -> list[int]:
        """Take in one value or several, in the order given, and return the users newly named.

        NaN is an erasure. Only the first reading of a position counts. A call that is refused
        changes nothing.
        """
        places, readings = self._unread(positions, values)
        first = np.concatenate([self._first_values, readings])[:_VALUES_TO_TELL_KIND]
        if self._kind == "probabilities":
            as_soft_symbols(readings, len(readings), self._kind)
        elif len(self._first_values) < len(first) == _VALUES_TO_TELL_KIND:
            as_soft_symbols(first, len(first), self._kind)
        self._first_values = first

        named = len(self._bounds)
        for position, value in zip(places.tolist(), readings.tolist(), strict=True):
            self._zero_is_symbol &= value >= 0
            is_from_zero = self._kind == "probabilities" or (self._zero_is_symbol and value == 0)
            self._is_read[position] = True
            self._martingales.step(position, 2 * value - 1 if is_from_zero else value)
            self._name()
        return self.accused[named:]

    def extend(self, code: Codebook) -> None:
        """Go on with a code that has the present users in their rows, and new ones after them."""
        if not _begins_with(checked_code(code), self.code):
            raise InputError(
                "a watch can only go on with the same code: the same key, work and biases, "
                "and its users in the same order, with any new ones at the end"
            )
        self._martingales.code = code

    def _unread(self, positions: ArrayLike, values: ArrayLike) -> tuple[NDArray[np.int64], Floats]:
        places, length = np.atleast_1d(numeric_array("positions", positions)), self.code.length
        if places.ndim != 1 or numeric_array("values", values).size != len(places):
            raise InputError("positions and values must be two numbers, or two lists of one length")
        readings = per_position("values", np.ravel(values), len(places))
        if np.ma.is_masked(positions) or not np.all(
            (places >= 0) & (places < length) & (places == np.floor(places))
        ):
            raise InputError(f"a position must be a whole number from 0 to {length - 1}")
        if np.isinf(readings).any():
            raise InputError("a value is infinite; use NaN for an erasure")
        places = places.astype(np.int64)
        fresh = np.flatnonzero(~np.isnan(readings) & ~self._is_read[places])
        fresh = fresh[np.sort(np.unique(places[fresh], return_index=True)[1])]
        return places[fresh], readings[fresh]

    def _name(self) -> None:
        users, log_values = self._martingales.users, self._martingales.log_values
        log_bounds = -log_values - np.log(shares(users, self._first_users))
        crossed = np.flatnonzero(log_bounds <= math.log(self._level))
        for index in crossed[np.argsort(log_bounds[crossed], kind="stable")]:
            user, bound = int(users[index]), max(math.exp(log_bounds[index]), BOUND_FLOOR)
            if user in self._bounds or not shares_codeword(self.code, user):
                self._bounds[user] = min(bound, self._bounds.get(user, self._level))

    def __repr__(self) -> str:
        return f"Watch(symbols={self.symbols}, accused={self.accused})"


def _begins_with(code: Codebook, earlier: Codebook) -> bool:
    if code.users < earlier.users or not np.array_equal(code.biases, earlier.biases):
        return False
    if code.keyed and earlier.keyed:
        start = code.keyed.part(0, earlier.users)
        return start.secret == earlier.keyed.secret and start.users == earlier.keyed.users
    rows = np.arange(earlier.users)
    return np.array_equal(code.packed(rows), earlier.packed(rows))
