"""Additive spread spectrum over any carriers. Signals may be huge, so precision is kept."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from leaktrace.errors import InputError
from leaktrace.spread.carriers import Carriers, Signal


def antipodal(bits: ArrayLike, dtype: DTypeLike = np.float32) -> Signal:
    """+1 for bit 1 and -1 for bit 0."""
    bits = np.asarray(bits)
    if not ((bits == 0) | (bits == 1)).all():
        raise InputError("bits must be 0 or 1")
    signs: Signal = np.where(bits == 1, 1, -1).astype(dtype)
    return signs


def embed(
    host: Signal, amplitudes: ArrayLike, carriers: Carriers, *, strength: float | Signal = 1.0
) -> Signal:
    """`host + strength * sum(amplitude * carrier)`, in one new array of the host's type.

    `amplitudes` has one value a carrier on its last axis, usually `antipodal(bits)`; with leading
    axes it marks a batch of hosts, or one host many times. `strength` is a number, or a mask
    with one value a sample.
    """
    if host.dtype.kind != "f":
        raise InputError(f"the host must be floating point, not {host.dtype}")
    marked = carriers.synthesize(np.asarray(amplitudes, dtype=host.dtype))
    try:
        shape = np.broadcast_shapes(marked.shape, host.shape, np.shape(strength))
    except ValueError:
        raise InputError(
            f"a mark of shape {marked.shape} and a strength of shape {np.shape(strength)} "
            f"do not fit a host of shape {host.shape}"
        ) from None
    if shape != marked.shape:
        marked = np.broadcast_to(marked, shape).copy()
    if np.ndim(strength) or strength != 1:
        marked *= strength
    marked += host
    return marked


def read(
    signal: Signal,
    carriers: Carriers,
    *,
    host: Signal | None = None,
    weights: Signal | None = None,
) -> Signal:
    """One soft symbol a carrier, positive for bit 1.

    The reading is blind, or informed if the unmarked `host` is given. `weights` has one value a
    sample: the best is the embedding strength over the variance of the noise there.
    """
    for name, other in ("host", host), ("weights", weights):
        if other is not None and other.shape != signal.shape[signal.ndim - other.ndim :]:
            raise InputError(f"the {name} has shape {other.shape}, the signal {signal.shape}")
    if host is not None:
        signal = signal - host
        if weights is not None:
            signal *= weights
    elif weights is not None:
        signal = signal * weights
    return carriers.correlate(signal)
