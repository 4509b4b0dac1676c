"""NumPy's .npy files."""

from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError


def load_array(path: str | PathLike[str]) -> NDArray[Any]:
    """A .npy file, mapped rather than read. It is never unpickled."""
    try:
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a .npy file of numbers ({error})") from None
