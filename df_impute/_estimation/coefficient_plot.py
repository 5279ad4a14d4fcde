"""Estimates with their intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from df_impute._display import figure_style


def coefficients(
    figure: Figure,
    title: str,
    labels: Sequence[str],
    columns: Mapping[str, Any],
    level: float,
    reference: float | None,
) -> None:
    """A `reference` of 1 marks ratios, which get a logarithmic axis."""
    figure.set_size_inches(7.5, 1.3 + 0.3 * len(labels))
    axes = figure_style.tidy(figure.add_subplot())
    intervals(axes, labels, columns, reference)
    axes.set_xlabel(f"estimate and {100 * level:g}% interval", fontsize=8, color=figure_style.INK)
    figure_style.caption(figure, figure_style.label(title, 100, 2))


def intervals(
    axes: Any, labels: Sequence[str], columns: Mapping[str, Any], reference: float | None
) -> None:
    places = np.arange(len(labels))
    axes.hlines(
        places, columns["conf_low"], columns["conf_high"], color=figure_style.OBSERVED, lw=1.8
    )
    axes.plot(columns["estimate"], places, "o", color=figure_style.OBSERVED, ms=5)
    for place in places[np.isnan(columns["estimate"])]:
        axes.text(0.01, place, "no estimate", size=7, transform=axes.get_yaxis_transform())
    if reference is not None:
        axes.axvline(reference, color="#999999", lw=0.8, zorder=1)
    if reference == 1:
        axes.set_xscale("log")
        ratio_ticks(axes.xaxis)
    axes.set_yticks(places, [figure_style.label(text, 45, 2) for text in labels])
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.grid(axis="y", color="#eeeeee")
    axes.set_axisbelow(True)


def ratio_ticks(axis: Any) -> None:
    """Plain numbers on a logarithmic axis, the more of them the narrower its range."""
    low, high = axis.get_view_interval()
    if high > 300 * low:
        axis.set_major_locator(LogLocator())
    elif high > 4 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    else:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
