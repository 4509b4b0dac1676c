"""`leaktrace plan`: how long a code must be."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from leaktrace.bounds import rounded_up
from leaktrace.cli.options import JsonOption
from leaktrace.cli.output import say, say_json
from leaktrace.cli.paths import check_outputs


def plan(
    users: Annotated[int, typer.Option(help="How many people get a copy.")],
    colluders: Annotated[int | None, typer.Option(help="Find the length for this many.")] = None,
    length: Annotated[int | None, typer.Option(help="Find the coalition for this length.")] = None,
    snr_db: Annotated[float, typer.Option(help="A symbol's signal to noise ratio.")] = 10.0,
    false_accusation: Annotated[float, typer.Option(help="The allowed chance of error.")] = 1e-6,
    share: Annotated[float, typer.Option(help="The share of colluders to be named.")] = 0.9,
    attack: Annotated[str | None, typer.Option(help="[default: the hardest]")] = None,
    max_colluders: Annotated[int | None, typer.Option(help="What the code is built for.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the curve: .png, .svg, .pdf.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Size a code: the length for a coalition, or the coalition for a length."""
    from leaktrace import charts
    from leaktrace.tracing import planning

    check_outputs([plot], [])
    if plot:
        charts.check_plot_path(plot)
    result = planning.plan(
        users,
        colluders,
        length,
        snr_db,
        false_accusation,
        share=share,
        attack=attack,
        max_colluders=max_colluders,
    )
    if plot:
        from leaktrace.tracing.simulate.reports import plot_plan

        plot_plan(result, plot)
    if as_json:
        say_json({**asdict(result), "snr_db": snr_db if math.isfinite(snr_db) else None})
        return
    who = f"of {result.colluders} colluders" if result.colluders > 1 else "of single leakers"
    if not result.colluders:
        say(f"{result.length:,} positions are too few even for one leaker.")
    say(
        f"{result.length:,} positions name about {result.share:.0%} {who} among {users:,} users, "
        f"under the {result.attack} attack at {snr_db:g} dB."
    )
    chance = rounded_up(false_accusation, 6)
    say(f"The chance of naming an innocent is at most {chance} at any length.")
