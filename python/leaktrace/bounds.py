"""Bounds as text. They are rounded up, since a bound that is rounded down is no bound."""

import math
from decimal import ROUND_CEILING, Context, Decimal
from fractions import Fraction


def rounded_up(bound: float, digits: int = 2) -> str:
    """Such as "1.3e-09". Given back as `false_accusation`, it still names whoever has `bound`."""
    # By way of the shortest decimal that is this float, so that 1e-9 does not become 1.1e-9.
    rounded = Context(digits, ROUND_CEILING).plus(Decimal(str(bound)))
    return f"{float(rounded):.{digits}g}"


def odds(bound: float) -> str:
    """Such as "1 in 20 million"."""
    chance = Fraction(str(bound))
    one_in = math.floor(1 / chance)
    if one_in < 2:
        return f"{math.ceil(100 * chance)} in 100"
    power = len(str(one_in)) - 1
    if power >= 15:
        return "1 in 10" + str(power).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))
    rounded = one_in // 10**power * 10**power
    for zeros, name in ((12, "trillion"), (9, "billion"), (6, "million")):
        if power >= zeros:
            return f"1 in {rounded // 10**zeros} {name}"
    return f"1 in {rounded:,}"
