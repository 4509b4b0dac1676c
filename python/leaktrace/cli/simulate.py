"""`leaktrace simulate`: decoders compared on simulated leaks."""

import logging
import math
from contextlib import ExitStack
from itertools import count, product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from leaktrace.cli.options import JsonOption, ThreadsOption
from leaktrace.cli.output import progress_bar, say, say_json, say_table
from leaktrace.cli.paths import check_outputs
from leaktrace.errors import InputError

if TYPE_CHECKING:
    from leaktrace.tracing import Simulation

_ATTACKS = (
    "uniform (the default), majority, minority, coin-flip, all-ones, worst-case, average, "
    "average2, median, pairs, triples, unequal-average or unequal-uniform. Repeatable."
)
_DECODERS = (
    "leaktrace, symmetric, laarhoven (the defaults), symmetric-hard, informed, iterative, oracle, "
    "paper-single, paper-joint or paper-true-model. Repeatable."
)


def simulate(
    users: Annotated[int, typer.Option(help="How many people get a copy.")] = 10_000,
    length: Annotated[list[int] | None, typer.Option(help="Repeatable. [default: 2048]")] = None,
    colluders: Annotated[list[int] | None, typer.Option(help="Repeatable. [default: 8]")] = None,
    attack: Annotated[list[str] | None, typer.Option(help=_ATTACKS)] = None,
    snr_db: Annotated[
        list[float] | None, typer.Option(help="Repeatable; inf is no noise. [default: 10]")
    ] = None,
    decoder: Annotated[list[str] | None, typer.Option(help=_DECODERS)] = None,
    trials: Annotated[int, typer.Option(help="Leaks at each point.")] = 100,
    false_accusation: Annotated[float, typer.Option(help="The allowed chance of error.")] = 1e-3,
    max_colluders: Annotated[int | None, typer.Option(help="What the code is built for.")] = None,
    biases: Annotated[str, typer.Option(help="tuned, or Tardos's arcsine.")] = "tuned",
    heavy_tails: Annotated[bool, typer.Option("--heavy-tails", help="Student's t noise.")] = False,
    flips: Annotated[float, typer.Option(help="The share of symbols flipped.")] = 0.0,
    outliers: Annotated[float, typer.Option(help="The share replaced by wild values.")] = 0.0,
    erasures: Annotated[float, typer.Option(help="The share erased.")] = 0.0,
    reliability_db: Annotated[float, typer.Option(help="A known spread of the SNR.")] = 0.0,
    hard: Annotated[bool, typer.Option("--hard", help="Read only the signs.")] = False,
    seed: Annotated[int, typer.Option(help="The seed of every random choice.")] = 0,
    plot: Annotated[Path | None, typer.Option(help="Draw the results: .png, .svg, .pdf.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Save the results as CSV.")] = None,
    paper_figures: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Instead, redraw the MCMC paper's three figures here."),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run the trials.")
    ] = None,
    threads: ThreadsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare decoders on the same simulated leaks, with 95% confidence intervals."""
    from leaktrace import charts, tracing
    from leaktrace.tracing.cluster import connect
    from leaktrace.tracing.simulate import simulation

    check_outputs([plot, csv], [])
    if plot:
        charts.check_plot_path(plot)
    if paper_figures and (length or colluders or attack or snr_db or decoder or plot or csv):
        raise InputError("--paper-figures uses the paper's settings, and writes its own files")
    with ExitStack() as results, ExitStack() as stack:
        client = None
        if cluster:
            # Dask logs a traceback for each failure that it then raises.
            logging.disable(logging.CRITICAL)
            results.callback(logging.disable, logging.NOTSET)
            client = stack.enter_context(connect(cluster))
        progress = stack.enter_context(progress_bar("Simulating"))
        run: dict[str, Any] = {
            "trials": trials,
            "seed": seed,
            "threads": threads,
            "cluster": client,
        }
        if paper_figures:
            for path in tracing.redraw_figures(paper_figures, progress=progress, **run):
                say(str(path))
            return
        distortion = tracing.Distortion(
            0, heavy_tails, flips, outliers, erasures, reliability_db, hard
        )
        points = list(
            product(length or [2048], colluders or [8], attack or ["uniform"], snr_db or [10.0])
        )
        # A slip in the last point should not cost the time of all the others.
        for point in points:
            tracing.Scenario(users, *point[:3], tracing.Distortion(point[3]))
        done = count(1)
        run |= {
            "false_accusation": false_accusation,
            "max_colluders": max_colluders,
            "biases": biases.lower(),
            "distortion": distortion,
            "progress": lambda *_: progress(next(done), trials * len(points)),
            **({"decoders": decoder} if decoder else {}),
        }
        runs: list[Simulation] = []
        # Whatever ends the work, the points that were finished are shown.
        results.callback(_show, runs, as_json)
        for point in points:
            runs.append(simulation.simulate(users, *point, **run))
    if csv:
        tracing.save_simulations(runs, csv)
    if plot:
        tracing.plot_simulations(runs, plot)


def _show(runs: "list[Simulation]", as_json: bool) -> None:
    from leaktrace.tracing.simulate.reports import simulation_rows

    if not (rows := simulation_rows(runs)):
        return
    if as_json:
        say_json([row | {"snr_db": None} if math.isinf(row["snr_db"]) else row for row in rows])
        return
    results = (result for run in runs for result in run.decoders.values())
    settings = ["length", "colluders", "attack", "snr_db", "decoder"]
    say_table(
        ["length", "colluders", "attack", "dB", "decoder", "named", "names an innocent"],
        [
            [*(row[name] for name in settings), result.named, result.innocent_rate]
            for row, result in zip(rows, results, strict=True)
        ],
    )
