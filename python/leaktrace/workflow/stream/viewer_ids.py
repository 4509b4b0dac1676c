"""Signs that a column does not hold viewers' ids, so that two people could share a codeword."""

import re
from collections.abc import Callable, Collection, Sequence

_HEADING_WORDS = re.compile(
    r"(the|our|all|my|list|of|viewer|user|account|acct|subscriber|subscription|customer|member"
    r"|client|recipient|audience|login|handle|screen|nick|display|full|first|last|sur|name|e?mail"
    r"|address|phone|mobile|msisdn|device|session|profile|external|ref|reference|key|code|number"
    r"|num|no|nr|id|identifier|uu?id|guid|column\d|s|[\s_.:#()-])+",
    re.IGNORECASE,
)
_WORDS = re.compile(r"[^\d@]+\d?")
_NAME_PARTS = re.compile(r"[\s,.'’-]+")
_ROW_NUMBER = re.compile(r"#?(\d{1,9})(\.0*)?")
# A heading differs from the ids below it in one of these.
_TRAITS: tuple[Callable[[str], bool], ...] = (
    lambda text: any(map(str.isdigit, text)),
    lambda text: any(map(str.isalpha, text)),
    lambda text: "@" in text,
    lambda text: " " in text,
    lambda text: text[0].isupper(),
)


def looks_like_heading(first: str, others: Sequence[str]) -> bool:
    """Whether the first line of a list with no known heading is an unknown one, or a title."""
    if len(first) <= 40 and _HEADING_WORDS.fullmatch(first) and len(first) > 2:
        return True
    if not others:
        return False
    if " " in first and not any(" " in other for other in others):
        return True
    # One other id shows little of what the ids are like, unless it is a number or an email.
    alike = len(others) > 1 or others[0].isdigit() or "@" in others[0]
    if not (alike and _WORDS.fullmatch(first)):
        return False
    return any({trait(other) for other in others} == {not trait(first)} for trait in _TRAITS)


def looks_like_name(text: str) -> bool:
    """ "Ana", "ana silva", "SILVA, A." and "山田" do; "ana", "ana.silva" and "Ana7" do not."""
    letters = _NAME_PARTS.sub("", text)
    # Outside ASCII, accents and vowel signs are not all letters to `isalpha`.
    if not letters or any(not sign.isalpha() for sign in letters if sign.isascii()):
        return False
    return " " in text.strip() or text.istitle() or letters.upper() == letters.lower()


def look_like_row_numbers(ids: Collection[str], *, allow_gaps: bool) -> bool:
    """Whether distinct ids count up from 0, 1 or (below a sheet's header) 2, in any order.

    With `allow_gaps`, up to half of a short list's numbers may be missing, as deleted rows are.
    """
    largest = len(ids) + 1
    if allow_gaps and len(ids) <= 500:
        largest = 2 * len(ids)
    numbers = set()
    for text in ids:
        if not (match := _ROW_NUMBER.fullmatch(text)) or (number := int(match[1])) > largest:
            return False
        numbers.add(number)
    return min(numbers) <= 2 and (allow_gaps or max(numbers) - min(numbers) < len(numbers))
