"""Tables and plots of simulations and plans."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from os import PathLike
from typing import Any

from leaktrace.charts import Line, Panel, save_plot
from leaktrace.files.tables import save_table
from leaktrace.tracing.planning import Plan
from leaktrace.tracing.simulate.performance import Estimate
from leaktrace.tracing.simulate.simulation import Simulation, name_of

_SETTINGS: dict[str, Callable[[Simulation], Any]] = {
    "length": lambda run: run.scenario.length,
    "snr_db": lambda run: run.scenario.distortion.snr_db,
    "colluders": lambda run: run.scenario.colluders,
    "users": lambda run: run.scenario.users,
    "attack": lambda run: name_of(run.scenario.attack),
}
_MEASURES = ("named", "innocent_rate", "silent_rate")


def simulation_rows(runs: Sequence[Simulation]) -> list[dict[str, Any]]:
    """One flat record for each simulation and decoder."""
    rows = []
    for run in runs:
        settings = {name: read(run) for name, read in _SETTINGS.items()}
        for decoder, performance in run.decoders.items():
            row = {**settings, "trials": run.trials, "seed": run.seed, "decoder": decoder}
            for measure in _MEASURES:
                parts = asdict(getattr(performance, measure))
                row |= {f"{measure}_{part}": value for part, value in parts.items()}
            rows.append(row)
    return rows


def save_simulations(runs: Sequence[Simulation], path: str | PathLike[str]) -> None:
    """Writes `simulation_rows` as CSV."""
    rows = simulation_rows(runs)
    save_table(path, list(rows[0]), [list(row.values()) for row in rows])


def estimates_line(label: str, x: Sequence[float], y: Sequence[Estimate], style: str) -> Line:
    interval = [each.low for each in y], [each.high for each in y]
    return Line(label, x, [each.mean for each in y], style, interval=interval)


def plot_simulations(runs: Sequence[Simulation], path: str | PathLike[str]) -> None:
    """Colluders named by each decoder, against the first number that differs between `runs`."""
    varied = [name for name, read in _SETTINGS.items() if len({read(run) for run in runs}) > 1]
    axis = next((name for name in varied if name != "attack"), "length")
    groups: dict[str, list[Simulation]] = {}
    for run in sorted(runs, key=_SETTINGS[axis]):
        fixed = (f"{name} {read(run)}" for name, read in _SETTINGS.items() if name != axis)
        groups.setdefault(", ".join(fixed), []).append(run)
    panels = []
    for title, group in groups.items():
        x = [_SETTINGS[axis](run) for run in group]
        lines = [
            estimates_line(decoder, x, [run[decoder].named for run in group], "o-")
            for decoder in group[0].decoders
        ]
        panels.append(Panel(title, axis, "colluders named", lines, log_x=axis == "users"))
    save_plot(panels, path)


def plot_plan(plan: Plan, path: str | PathLike[str]) -> None:
    """The share of the planned coalition that is named, at up to twice the planned length."""
    lengths = [max(1, plan.length * step // 20) for step in range(1, 41)]
    lines = [
        Line("predicted", lengths, [plan.share_named(length) for length in lengths]),
        Line("planned", [plan.length], [plan.share], "o"),
    ]
    title = f"{max(plan.colluders, 1)} of {plan.users:,} users, {plan.attack}, {plan.snr_db:g} dB"
    save_plot([Panel(title, "length", "share named", lines, log_x=False)], path)
