"""One simulated leak."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from leaktrace import _native
from leaktrace.arguments import per_position, whole_number
from leaktrace.keys import Key
from leaktrace.tracing.attacks import Attack, attack_named
from leaktrace.tracing.code.biases import BiasLaw, cutoff
from leaktrace.tracing.code.codebook import Codebook
from leaktrace.tracing.decode.decoding import checked_level
from leaktrace.tracing.decode.posterior import Posterior, sample_posterior
from leaktrace.tracing.simulate.distortion import Distortion
from leaktrace.tracing.soft import Floats, SoftSymbols


@dataclass(frozen=True)
class Scenario:
    users: int = 10_000
    length: int = 2048
    colluders: int = 8
    attack: str | Attack = "uniform"
    distortion: Distortion = field(default_factory=Distortion)
    max_colluders: int | None = None
    """What the code is built for; by default, `colluders`."""
    biases: BiasLaw = "tuned"
    false_accusation: float = 1e-3

    def __post_init__(self) -> None:
        whole_number("users", self.users, 1, _native.MAX_USERS)
        whole_number("length", self.length, 1, _native.MAX_LENGTH)
        whole_number("colluders", self.colluders, 1, min(self.users, 1000))
        built_for = self.colluders if self.max_colluders is None else self.max_colluders
        cutoff(self.biases, whole_number("max_colluders", built_for, 1, 1000))
        attack_named(self.attack)
        checked_level(self.false_accusation)

    def trial(self, seed: int, number: int) -> "Trial":
        """Trial `number` of `seed`: a fresh code, coalition and leak."""
        random = np.random.default_rng([seed, number])
        code = Codebook.tardos(
            Key.from_seed(seed),
            self.users,
            self.length,
            self.colluders if self.max_colluders is None else self.max_colluders,
            work=f"trial {number}",
            biases=self.biases,
            threads=1,
        )
        colluders = random.choice(self.users, self.colluders, replace=False)
        forged = attack_named(self.attack)(code.codewords(colluders), random)
        outputs = per_position("the attack's output", forged, self.length)
        return Trial(self, code, colluders, self.distortion.apply(outputs, random))


@dataclass(frozen=True, eq=False)
class Trial:
    """What a decoder under test is given. A fair one leaves `colluders` alone."""

    scenario: Scenario
    code: Codebook
    colluders: NDArray[np.int64]
    reading: SoftSymbols

    @property
    def soft(self) -> Floats:
        return self.reading.soft

    @property
    def reliability(self) -> Floats | None:
        return self.reading.reliability

    @property
    def false_accusation(self) -> float:
        return self.scenario.false_accusation

    @cached_property
    def posterior(self) -> Posterior:
        """The paper's sampler at the paper's settings, run once for both of its rules."""
        return sample_posterior(self.code, self.soft, threads=1, values="soft")
