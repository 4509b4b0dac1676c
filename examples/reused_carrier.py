"""Why every symbol needs a carrier of its own.

Four of 1,000 recipients average their copies, estimate the carrier from the result, and remove
all that lies along it. If one carrier is reused for every symbol, that erases the code. Against
carriers derived afresh from the key it achieves nothing.
"""

import numpy as np

import leaktrace as lt
from leaktrace import spread
from leaktrace.spread.keyed_carriers import KeyedCarriers

COLLUDERS = [12, 345, 678, 901]
SYMBOLS, SAMPLES, DWR_DB = 2048, 128, 12


def attack(copies, rng):
    """What the colluders publish."""
    mixed = np.mean(copies, axis=0)
    estimate = lt.audit.estimate_carriers(mixed).carriers
    erased = mixed - mixed @ estimate.T @ estimate
    return erased + 0.1 * rng.standard_normal(erased.shape)


def run(seed=1):
    """The verdicts with a reused carrier and with fresh ones, at the same distortion."""
    rng, key = np.random.default_rng(seed), lt.Key.from_seed(seed)
    code = lt.Codebook.tardos(key, users=1000, length=SYMBOLS, max_colluders=6)
    codewords = code.codewords(COLLUDERS)
    work = rng.standard_normal((SYMBOLS, SAMPLES))  # one segment a symbol

    scheme = spread.AdditiveSS(dimension=SAMPLES, dwr_db=DWR_DB)
    carrier = scheme.random_carriers(rng)
    leak = attack([scheme.embed(work, bits, carrier) for bits in codewords], rng)
    reused = lt.decode(code, scheme.read(leak - work, carrier)[:, 0])

    carriers = KeyedCarriers(key.derive("carriers"), SYMBOLS, np.ones(work.shape, np.uint8))
    copies = spread.embed(
        work, spread.antipodal(codewords), carriers, strength=scheme.distortion**0.5
    )
    fresh = lt.decode(code, spread.read(attack(copies, rng), carriers, host=work))
    return reused, fresh


if __name__ == "__main__":
    for name, verdict in zip(("reused carrier", "fresh carriers"), run(), strict=True):
        print(f"{name}: {verdict.outcome}, accused {sorted(verdict.accused)}")
