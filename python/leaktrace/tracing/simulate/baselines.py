"""The decoders that `simulate` compares. Each takes a trial and returns the users it names.

The score-based ones all use the same exact tail as `decode`, which flatters them: their published
thresholds are looser.
"""

from collections.abc import Callable, Iterable

import numpy as np

from leaktrace.errors import InputError
from leaktrace.tracing.attacks import CountingAttack, Outputs, attack_named
from leaktrace.tracing.binomial import counts_of_ones
from leaktrace.tracing.choices import look_up
from leaktrace.tracing.decode.decoding import decode
from leaktrace.tracing.decode.evidence import tail_probability, whole_weights
from leaktrace.tracing.decode.posterior import AttackModel, Posterior, sample_posterior
from leaktrace.tracing.simulate.trial import Trial
from leaktrace.tracing.soft import Floats

Decoder = Callable[[Trial], Iterable[int]]

# The paper does not give its threshold τ on the marginals.
PAPER_THRESHOLD = 0.95
# Without noise a likelihood ratio can be infinite; this caps it.
_DENSITY_FLOOR = 1e-9


def _passing(trial: Trial, weights: Floats, users: Iterable[int] | None = None) -> list[int]:
    """Those of `users` (by default, of everyone) whose score is too rare for an innocent."""
    code, whole = trial.code, whole_weights(trial.code, weights)
    if users is None:
        users = code.top(whole, 2 * len(trial.colluders) + 10, threads=1)[0].tolist()
    named = []
    for user in users:
        score = code.codewords(user) @ whole
        if tail_probability(code, whole, score, threads=1) > trial.false_accusation / code.users:
            break
        named.append(user)
    return named


def _outputs(trial: Trial, colluders: int) -> Outputs:
    attack = attack_named(trial.scenario.attack)
    if not isinstance(attack, CountingAttack):
        raise InputError(
            "the informed, iterative, oracle and true-model decoders need an attack that depends "
            "only on the count of ones"
        )
    return attack.outputs(colluders)


def _true_weights(trial: Trial) -> Callable[[list[int]], Floats]:
    """The likelihood ratio for one colluder under the true attack, given some of the others."""
    size, code = len(trial.colluders), trial.code
    outputs = _outputs(trial, size)
    by_count = trial.scenario.distortion.densities(trial.reading, outputs.levels)
    by_count = by_count @ outputs.chances.T

    def weights(known: list[int]) -> Floats:
        extra = np.arange(size - len(known))
        chances = counts_of_ones(len(extra) - 1, code.biases)
        counts = code.codewords(known).sum(axis=0, dtype=np.int64)[:, None] + extra
        zero, one = (
            (chances * np.take_along_axis(by_count, counts + own, axis=1)).sum(axis=1)
            for own in (0, 1)
        )
        floor = _DENSITY_FLOOR * (zero + one) + 1e-300
        return np.asarray(np.log((one + floor) / (zero + floor)))

    return weights


def _symmetric(trial: Trial, values: Floats) -> list[int]:
    biases = trial.code.biases
    return _passing(trial, np.nan_to_num(values) / np.sqrt(biases * (1 - biases)))


def _laarhoven(trial: Trial) -> list[int]:
    sign, size = np.sign(np.nan_to_num(trial.soft)), max(trial.code.max_colluders, 2)
    chance = np.where(sign > 0, trial.code.biases, 1 - trial.code.biases)
    return _passing(trial, sign * (np.log1p((1 - chance) / (size * chance)) - np.log1p(-1 / size)))


def _iterative(trial: Trial) -> list[int]:
    """Told the attack, and allowed the whole error in every round."""
    weights, named = _true_weights(trial), list[int]()
    while len(named) < len(trial.colluders):
        found = [user for user in _passing(trial, weights(named)) if user not in named]
        if not found:
            break
        named += found
    return named


def _oracle(trial: Trial) -> list[int]:
    weights, everyone = _true_weights(trial), trial.colluders.tolist()
    return [
        user
        for user in everyone
        if _passing(trial, weights([other for other in everyone if other != user]), [user])
    ]


def _joint_rule(posterior: Posterior) -> list[int]:
    return [int(user) for user in np.flatnonzero(posterior.marginals > PAPER_THRESHOLD)]


def _paper_single(trial: Trial) -> list[int]:
    marginals = trial.posterior.marginals
    # Users are placed at random, so the first of a tie is a random one.
    return [int(np.argmax(marginals))] if marginals.max() > PAPER_THRESHOLD else []


def _paper_true_model(trial: Trial) -> list[int]:
    def model(colluders: int) -> AttackModel:
        outputs, noise = _outputs(trial, colluders), max(trial.scenario.distortion.sigma, 0.01)
        if len(outputs.levels) == 2:
            return AttackModel("copy", outputs.chances[:, 1].tolist(), noise)
        return AttackModel(
            "blend", np.clip(outputs.chances @ outputs.levels, -1, 1).tolist(), noise
        )

    return _joint_rule(
        sample_posterior(trial.code, trial.soft, threads=1, model=model, values="soft")
    )


def _leaktrace(trial: Trial) -> list[int]:
    level, reliability = trial.false_accusation, trial.reliability
    return decode(trial.code, trial.soft, level, reliability, threads=1, values="soft").accused


DECODERS: dict[str, Decoder] = {
    "leaktrace": _leaktrace,
    "symmetric": lambda trial: _symmetric(trial, trial.soft),
    "symmetric-hard": lambda trial: _symmetric(trial, np.sign(trial.soft)),
    "laarhoven": _laarhoven,
    "informed": lambda trial: _passing(trial, _true_weights(trial)([])),
    "iterative": _iterative,
    "oracle": _oracle,
    "paper-single": _paper_single,
    "paper-joint": lambda trial: _joint_rule(trial.posterior),
    "paper-true-model": _paper_true_model,
}


def decoder_named(decoder: str | Decoder) -> Decoder:
    return look_up("decoder", decoder, DECODERS)
