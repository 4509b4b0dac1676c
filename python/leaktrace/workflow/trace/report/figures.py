"""The report's pictures, as data addresses."""

import base64
import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image, ImageOps

from leaktrace.clock import clock
from leaktrace.media import Reading
from leaktrace.workflow.verdicts import Finding, Trace

_ACCUSED_COLOUR = "#a3231b"
_OTHERS_COLOUR = "#5b7188"


def original(reading: Reading) -> str:
    return _photo(Image.fromarray(reading.original_preview))


def leak_on_original(reading: Reading) -> str:
    """The leak where it lies on the original, which is pale and grey elsewhere."""
    grey = Image.fromarray(reading.original_preview).convert("L")
    backdrop = ImageOps.colorize(grey, "#b4b4b4", "white").convert("RGBA")
    return _photo(Image.alpha_composite(backdrop, Image.fromarray(reading.aligned)).convert("RGB"))


def scores(trace: Trace) -> str:
    return _drawing(draw_scores(trace))


def turns(trace: Trace, finding: Finding) -> str:
    """A bar for each part of the leak that each of the accused supplied."""
    count = len(trace.accused)
    figure = Figure(figsize=(7, 0.8 + 0.22 * min(count, 20)), layout="constrained")
    axes = figure.subplots()
    for row, each in enumerate(trace.accused):
        bars = [(turn.start, turn.end - turn.start) for turn in finding.turns_of(each)]
        axes.broken_barh(bars, (row - 0.3, 0.6), color=_ACCUSED_COLOUR)
    rows = range(0, count, count // 21 + 1)
    axes.set_yticks(rows, [f"Named, no. {row + 1}" for row in rows])
    axes.set(xlim=(0, None), ylim=(count - 0.4, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator(8, steps=[1, 1.2, 3, 6, 10], integer=True))
    axes.xaxis.set_major_formatter(lambda seconds, _: clock(seconds))
    _plain(axes)
    return _drawing(figure)


def draw_scores(trace: Trace) -> Figure:
    """The accused, by their number in the table, above everyone else."""
    named, others = trace.accused_scores, trace.other_scores
    figure = Figure(figsize=(7, 1.6 + 0.17 * min(len(named), 20)), layout="constrained")
    axes = figure.subplots()
    crowd = max(2.0, len(named) / 3)  # The height of the band that holds the others.
    shown = others if len(others) <= 2000 else np.quantile(others, np.linspace(0, 1, 2000))
    scatter = np.random.default_rng(0).uniform(0, crowd, len(shown))
    axes.plot(shown, scatter, "o", color=_OTHERS_COLOUR, ms=3.5, alpha=0.55, mew=0)
    rows = crowd + 0.5 + np.arange(len(named), 0, -1)
    axes.hlines(rows, 0, named, color=_ACCUSED_COLOUR, lw=0.6, alpha=0.4)
    axes.plot(named, rows, "D", color=_ACCUSED_COLOUR, ms=5)
    axes.axvline(0, color="#999999", lw=0.6, zorder=0)
    labels = [f"Named, no. {number}" for number in range(1, len(named) + 1)]
    step = len(named) // 21 + 1
    axes.set_yticks([crowd / 2, *rows[::step]], [f"Not named ({len(others):,})", *labels[::step]])
    axes.set_ylim(-0.6, crowd + len(named) + 1.3)
    axes.set_xlabel("Match with the leak, in standard deviations above chance", size=9)
    _plain(axes)
    return figure


def _plain(axes: Axes) -> None:
    axes.tick_params(labelsize=9)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)


def _drawing(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return _address("svg+xml", file)


def _photo(picture: Image.Image) -> str:
    # A small work's preview is its full size, and the leak itself may be unmarked.
    file = io.BytesIO()
    picture.reduce(2).save(file, "JPEG", quality=80)
    return _address("jpeg", file)


def _address(kind: str, file: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
