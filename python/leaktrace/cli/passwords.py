"""Asking for a file's password. No option takes one, since a command line is seen and is kept."""

import getpass
import sys
import threading
from pathlib import Path

from leaktrace.cli.output import warn

_ONE_AT_A_TIME = threading.Lock()


def ask_password(path: Path) -> str | None:
    """On the terminal, without echo. A script gives one a line on standard input."""
    with _ONE_AT_A_TIME:
        # On a line of its own, since a progress bar would draw over a prompt.
        warn(f"Enter the password of {path.name}:")
        try:
            return (
                getpass.getpass("") if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
            )
        except (EOFError, OSError):
            return None
