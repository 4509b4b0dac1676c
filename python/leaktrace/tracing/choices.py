"""Arguments that are either the name of a built-in function or a function of the caller's."""

from collections.abc import Mapping
from typing import TypeVar

from leaktrace.errors import InputError

Function = TypeVar("Function")


def look_up(kind: str, choice: str | Function, built_in: Mapping[str, Function]) -> Function:
    """`kind` is what to call the choice in an error, such as "attack"."""
    if callable(choice):
        return choice
    if (name := str(choice).lower()) not in built_in:
        raise InputError(f"there is no {kind} {choice!r}; choose from {', '.join(built_in)}")
    return built_in[name]
