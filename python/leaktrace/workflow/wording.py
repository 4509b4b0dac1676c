"""Sentences that the terminal and the report share."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from leaktrace.clock import clock

if TYPE_CHECKING:
    from leaktrace.workflow.verdicts import Evidence, Trace, Turn

BACK_UP = "Older backups cannot trace new works or recipients: leaktrace vault backup DIR"
WAITING = "Waiting for another command in this vault to finish."

_MIXES = {
    "average": "averaged, or cut up and pieced together",
    "average2": "midway between the lightest and the darkest copy at each point",
    "median": "the middle value of the copies at each point",
    "uniform": "each part of the mark taken from one of the copies",
    "majority": "what most of the copies held at each point",
    "minority": "what fewest of the copies held at each point",
    "coin-flip": "a choice at random wherever the copies differed",
    "other-blend": "blended together",
    "groups": "each part of the mark averaged from a few of the copies",
}


def counted(number: int, one: str, many: str | None = None) -> str:
    """Such as "1 copy" or "1,200 copies"."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def new_vault(folder: object) -> str:
    return f"Made a new vault in {folder}. Back it up: without it, no copy can be traced."


def headline(trace: "Trace") -> str:
    """The verdict in one sentence, without names."""
    everyone = counted(trace.recipients, "recipient")
    if len(trace.accused) == 1:
        return f"The copy of 1 of {everyone} was a source."
    if trace.accused:
        return f"The copies of {len(trace.accused)} of {everyone} were sources."
    if trace.outcome == "inconclusive":
        return "There is a mark, but the evidence is too weak to name anyone."
    if trace.recipients:
        return "No mark can be read: it is unmarked, marked with another key, or too degraded."
    return "Nobody is named."


def cautions(trace: "Trace") -> list[str]:
    """What a trace found that bears on its verdict, or left undone."""
    said = list(trace.notes)
    for leak in trace.leaks:
        if leak.host and leak.inherited:
            said.append(
                f"The original of {leak.host.name} was made from a marked copy of"
                f" {leak.inherited.name}. That older mark is in all its copies, and is set aside."
            )
        if leak.work and leak.unexamined and trace.accused:
            said.append(
                f"Tracing did not examine {counted(leak.unexamined, 'later original')} for a pasted"
                f" copy of {leak.work.name}, which marking had searched for: omit --quick."
            )
    unsettled = trace.outcome == "inconclusive" or trace.unnamed_remain
    if unsettled and any(work.is_stream for work in trace.works):
        said.append("Viewers issued from an export are tested only after: leaktrace vault merge")
    return list(dict.fromkeys(said))


def is_spliced(leak: "Evidence") -> bool:
    """Whether different parts of a leak came from different people."""
    return len({(turn.start, turn.end) for turn in leak.turns}) > 1


def minutes(turns: Sequence["Turn"]) -> str:
    """Such as "0:00 to 1:30, 4:00 to 5:10"."""
    return ", ".join(f"{clock(turn.start)} to {clock(turn.end)}" for turn in turns)


def mixing(trace: "Trace") -> str:
    """The decoder's estimate of the attack, in plain words."""
    if len(trace.accused) > 1 and any(map(is_spliced, trace.leaks)):
        return "spliced from stretches of the copies"
    if trace.colluders == 1:
        return "not mixed"
    names = (trace.attack or "").split(", ")
    return "; ".join(f"{_MIXES.get(name, 'in some less usual way')} ({name})" for name in names)


def odds(bound: float) -> str:
    """A bound as "1 in 20 million", rounded so that it stays a bound."""
    one_in = (1 + 1e-12) / bound  # So that 1e-9 is not 1 in 999,999,999.99.
    if one_in < 2:
        return f"{math.ceil(100 * bound)} in 100"
    power = math.floor(math.log10(one_in))
    if power >= 15:
        return "1 in 10" + str(power).translate(str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"))
    rounded = int(one_in / 10**power) * 10**power
    for zeros, name in ((12, "trillion"), (9, "billion"), (6, "million")):
        if power >= zeros:
            return f"1 in {rounded // 10**zeros} {name}"
    return f"1 in {rounded:,}"
