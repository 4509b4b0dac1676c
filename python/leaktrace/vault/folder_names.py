"""A folder name for any person's name, safe on Linux, macOS and Windows."""

import re
import unicodedata

_MAX_BYTES = 120
_FORBIDDEN = frozenset('<>:"/\\|?*')
# Devices on Windows, and the lists that lie beside the folders.
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d|conin\$|conout\$) *(\.|$)|deliveries.*\.csv$")


def folder_name(name: str) -> str:
    """The name itself where that is safe, and otherwise something close to it."""
    safe = "".join(
        "_" if letter in _FORBIDDEN or unicodedata.category(letter) in ("Cc", "Cf") else letter
        for letter in name
    )
    safe = safe.encode()[:_MAX_BYTES].decode(errors="ignore").rstrip(". ")
    # These would hide the folder, or be read as an option, a home folder or a formula.
    safe = re.sub(r"^[-.~=+@'\s]+", "_", safe)
    return f"_{safe}" if not safe or _RESERVED.match(folder_key(safe)) else safe


def folder_key(name: str) -> str:
    """Equal for names that some file system would take for one."""
    return unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", name).upper().casefold())
