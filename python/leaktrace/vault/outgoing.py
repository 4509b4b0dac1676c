"""Folders whose content is sent out or served, in which no key may be written."""

import json
from pathlib import Path

from leaktrace.errors import OutputError
from leaktrace.files.outputs import real_path

DELIVERIES = "deliveries.csv"
DELIVERY_COLUMNS = ("recipient", "email", "path", "sha256")

LABEL = "package.json"
"""Written last in a stream's folder. It says which package that holds, and nothing secret."""
LABEL_FORMAT = "leaktrace stream 1"


def label_of(folder: Path) -> tuple[str, str] | None:
    """The ids of the work and of the package that a folder holds, if it holds a finished one."""
    try:
        label = json.loads((folder / LABEL).read_bytes())
        return (label["work"], label["package"]) if label["format"] == LABEL_FORMAT else None
    except (OSError, ValueError, TypeError, KeyError):  # Other tools use this name too.
        return None


def check_not_outgoing(secret: Path) -> None:
    for folder in real_path(secret).parents:
        if label_of(folder) or holds_copies(folder):
            raise OutputError(
                f"{secret} would hold secrets inside {folder}, whose content goes out to others:"
                " choose a place elsewhere"
            )


def holds_copies(folder: Path) -> bool:
    try:
        with (folder / DELIVERIES).open("rb") as file:
            return ",".join(DELIVERY_COLUMNS).encode() in file.read(64)
    except OSError:
        return False
