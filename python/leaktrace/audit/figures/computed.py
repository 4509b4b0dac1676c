"""The figures that follow from formulas."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from leaktrace.audit import theory
from leaktrace.audit.theory.parameters import Values
from leaktrace.charts import Line, Panel

COUNTS = np.unique(np.geomspace(1, 10_000, 41).round())
LEAKAGE, EQUIVOCATION = "leakage (nats a sample)", "equivocation (nats a sample)"


def equivocation() -> list[Panel]:
    lines = [
        Line(f"{dwr} dB", COUNTS, theory.equivocation(COUNTS, dwr_db=dwr))
        for dwr in (15, 20, 25, 30)
    ]
    lines.append(Line("large-N limit", COUNTS, np.log(2 * math.pi * math.e / COUNTS) / 2, "k:"))
    return [Panel("1: add-SS, messages known", "observations", EQUIVOCATION, lines)]


def unknown_messages() -> list[Panel]:
    def lines(label: str, colour: int, dwr: int, size: int) -> list[Line]:
        lower, upper = theory.blind_leakage_bounds(COUNTS, dwr_db=dwr, dimension=size)
        return [
            Line(f"{label}, upper", COUNTS, upper, f"C{colour}--"),
            Line(f"{label}, lower", COUNTS, lower, f"C{colour}:"),
        ]

    by_dwr, by_size = [], [Line("known", COUNTS, theory.leakage(COUNTS, dwr_db=25), "k-")]
    for colour, (dwr, size) in enumerate([(15, 100), (20, 500), (25, 2000)]):
        known = Line(f"{dwr} dB, known", COUNTS, theory.leakage(COUNTS, dwr_db=dwr), f"C{colour}-")
        by_dwr += [known, *lines(f"{dwr} dB", colour, dwr, 100)]
        by_size += lines(f"n = {size}", colour, 25, size)
    return [
        Panel("2a: add-SS without messages, n = 100", "observations", LEAKAGE, by_dwr),
        Panel("2b: add-SS without messages, 25 dB", "observations", LEAKAGE, by_size),
    ]


def attenuation() -> list[Panel]:
    lines = [
        Line(f"γ = {share}", COUNTS, theory.equivocation(COUNTS, dwr_db=25, attenuation=share))
        for share in (0, 0.02, 0.04, 0.05)
    ]
    return [
        _tradeoff("3a: γ-SS, 25 dB, γ from 0 to its limit", "attenuated"),
        Panel("3b: γ-SS, 25 dB", "observations", EQUIVOCATION, lines),
    ]


def rejection() -> list[Panel]:
    counts, shares = COUNTS[COUNTS <= 1000], np.array([0, 0.1, 0.3, 0.5])
    bounds = theory.iss_equivocation_bound(
        counts, dwr_db=25, dimension=100, rejection=shares[:, None]
    )
    lines = [Line(f"λ = {share}", counts, row) for share, row in zip(shares, bounds, strict=True)]
    return [
        _tradeoff("4a: ISS, 25 dB, λ from 0 to its limit", "improved"),
        Panel("4b: ISS, 25 dB, n = 100, lower bound", "observations", EQUIVOCATION, lines),
    ]


def ica_surfaces() -> list[Panel]:
    return [
        _surface("6a: blind ICA (maximised)", theory.blind_ica_cost, 200),
        _surface("6b: informed ICA (maximised)", theory.informed_ica_cost, 200),
    ]


def cm_surfaces() -> list[Panel]:
    return [
        _surface("7a: blind CM (minimised)", theory.cm_cost, 200),
        _surface("7b: blind CM (minimised)", theory.cm_cost, 1000),
    ]


def _tradeoff(title: str, scheme: Literal["attenuated", "improved"]) -> Panel:
    curves = {
        size: theory.tradeoff(scheme, dwr_db=25, dimension=size) for size in (50, 100, 200, 300)
    }
    lines = [Line(f"n = {size}", curve.leakage, curve.rate) for size, curve in curves.items()]
    x_label = "leakage of one observation (nats a sample)"
    return Panel(title, x_label, "fair user's rate (nats a sample)", lines, log_x=False)


def _surface(title: str, cost: Callable[..., Values], size: int) -> Panel:
    correlations = np.linspace(0, 1, 51)
    # λ = 0.5 spends all the distortion at a DWR of 4 n.
    dwrs = np.arange(10, 10 * np.log10(4 * size), 0.25)
    costs = cost(correlations, dwr_db=dwrs[:, None], dimension=size, rejection=0.5)
    costs = (costs - costs.min(axis=1, keepdims=True)) / np.ptp(costs, axis=1, keepdims=True)
    lines = [Line(f"{dwr} dB", correlations, row) for dwr, row in zip(dwrs, costs, strict=True)]
    title = f"{title}, n = {size}, λ = 0.5"
    return Panel(title, "|ρ|", "cost, scaled to 0..1 at each DWR", lines, dwrs=dwrs.tolist())
