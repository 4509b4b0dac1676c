"""What a cell's text shows about it: that a spreadsheet has altered it, or that it sums up."""

import re
from collections.abc import Iterable

from leaktrace.errors import InputError

# A spreadsheet keeps this many digits of a number.
DIGITS_KEPT = 15

_ROUNDED = re.compile(r"\d([.,]\d+)?[Ee]\+\d\d+")
_ERROR = re.compile(r"#(N/A|NAME\?|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC)!)")
_FIGURE = re.compile(r"[-+(]?[$€£¥]? ?\d[\d\s.,'’]*[$€£¥%)]?|[-–—]+")
_TOTAL = (
    "(grand |sub-? ?|sous-)?total(s|e|es|t| général| general| geral)?|(eind)?totaal|totaux"
    "|(gesamt|zwischen)?summe|gesamt(ergebnis)?|insgesamt|anzahl|average|overall|razem|celkem"
    "|toplam|итого|всего|合計|合计|总计|總計|小計|小计|합계"
)
_COUNTED = (
    "recipients?|people|persons?|names?|contacts?|guests?|viewers?|users?|rows?|records?|entries"
    "|items?|copies|seats|count|number"
)
_SUMMARY = re.compile(
    rf"({_TOTAL})( (number )?(of )?({_COUNTED}))?[\s:=(]*(\d[\d\s.,]*({_COUNTED})?\)?)?"
    rf"|(sum|count|number of ({_COUNTED})) ?[:=][\d\s.,]*|number of ({_COUNTED})"
    rf"|.+ (sub)?total:?|(sub)?total (for|of) .+|\(?\d[\d,.]* ({_COUNTED})( in all| affected)?\)?"
    r"|(generated|exported|printed|created|(last )?updated)( on | by | at |:| \d).*"
    r"|(notes?|source): .+|page \d+( of \d+)?|\W*end of (list|report|file)\W*",
    re.IGNORECASE,
)
# These are also people's names.
_SUMMARY_BESIDE_FIGURES = frozenset(("sum", "count", "mean", "summa", "suma", "soma", "somme"))


class Altered(str):
    """The text of a sheet's cell that may not be what was typed there."""

    problem: str

    def __new__(cls, text: str, problem: str) -> "Altered":
        altered = super().__new__(cls, text)
        altered.problem = problem
        return altered


UNCALCULATED = Altered(
    "=...",
    "a formula's result is not saved in the workbook: open it in a spreadsheet, recalculate, and"
    " put values in place of the formulas",
)


def check_intact(text: str) -> str:
    """Refuse a name or an id that a spreadsheet has changed, since several may have become one."""
    if isinstance(text, Altered):
        raise InputError(text.problem)
    if "+" in text and _ROUNDED.fullmatch(text):
        raise InputError(f"a spreadsheet has rounded {text}: enter the ids again, as text")
    if "#" in text and _ERROR.fullmatch(text):
        raise InputError(f"{text} is a spreadsheet's error value: mend the formula")
    return text


def check_not_rounded(ids: Iterable[str]) -> None:
    """Refuse long numbers that were rounded and then written out in full.

    One id may end in zeros by chance. So every digit past those that a spreadsheet keeps must be
    zero, and either six are, or an id recurs.
    """
    seen: set[str] = set()
    zeros, recurs = 0, False
    for text in ids:
        if len(text) > DIGITS_KEPT and text.isdecimal():
            if (lost := text.lstrip("0")[DIGITS_KEPT:]).strip("0"):
                return
            if lost:
                zeros, recurs = zeros + len(lost), recurs or text in seen
                seen.add(text)
    if zeros >= 6 or recurs:
        raise InputError(
            f"a spreadsheet seems to have rounded {min(seen)} and the other long ids to"
            f" {DIGITS_KEPT} digits: enter them again, as text"
        )


def is_figure(text: str) -> bool:
    """Whether it is a count or an amount, or the dash that stands for none."""
    return _FIGURE.fullmatch(text) is not None


def is_rule(cells: Iterable[str]) -> bool:
    """Whether a row is only a line of dashes, as is drawn below headings."""
    return not "".join(cells).strip("-–—=+ ")


def is_summary_label(text: str, *, beside_figures: bool = True) -> bool:
    """Whether it is "Total", "12 recipients", "Exported on 3 May" or the like."""
    if beside_figures and text.casefold() in _SUMMARY_BESIDE_FIGURES:
        return True
    return len(text) <= 200 and _SUMMARY.fullmatch(text) is not None
