"""Curves with their pointwise bands."""

from collections.abc import Sequence
from itertools import cycle, product
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from df_impute._arrays.array_types import Floats
from df_impute._display import figure_style
from df_impute._estimation.coefficient_plot import ratio_ticks

if TYPE_CHECKING:
    from df_impute._estimation.curve_estimates import Curves

# Okabe and Ito's, as in the other figures.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
_MOST_NAMED = 21  # as many as look different


def draw_curves(
    figure: Figure,
    title: str,
    lines: Sequence[tuple[str, Floats]],
    about: "Curves",
    level: float,
    is_ratio: bool,
) -> None:
    """Each line is a name, and a (4, points) array of x, the estimate and its two limits."""
    figure.set_size_inches(7.5, 4.4)
    axes = figure_style.tidy(figure.add_subplot())
    step = "post" if about.is_survival else None
    drawstyle = "steps-post" if about.is_survival else "default"
    styles = cycle(product(("-", "--", ":"), _COLOURS))
    handles = []
    for (_, points), (dashes, colour) in zip(lines, styles, strict=False):
        if about.is_survival:  # or the last step would run on past the end of follow-up
            points = points[:, ~np.isnan(points[1])]
        x, estimate, low, high = points
        axes.fill_between(x, low, high, step=step, color=colour, alpha=0.15, lw=0)
        handles += axes.plot(x, estimate, dashes, drawstyle=drawstyle, color=colour, lw=1.8)

    if about.is_effect:
        axes.axhline(1 if is_ratio else 0, color="#999999", lw=0.8, zorder=1)
    if is_ratio and about.is_effect:
        axes.set_yscale("log")
        ratio_ticks(axes.yaxis)
    if about.is_survival:
        axes.set_ylim(0, 1.02)
        axes.set_xlim(left=0)
    names = [figure_style.label(name, 40) for name, _ in lines]
    if any(names) and len(lines) <= _MOST_NAMED:
        axes.legend(handles, names, fontsize=8, frameon=False)
    y_label = f"{figure_style.label(about.y_label, 55, 2)}, with {100 * level:g}% band"
    axes.set_xlabel(figure_style.label(about.x_label, 80), fontsize=8, color=figure_style.INK)
    axes.set_ylabel(y_label, fontsize=8, color=figure_style.INK)
    axes.grid(axis="y", color="#eeeeee")
    axes.set_axisbelow(True)
    figure_style.caption(figure, figure_style.label(title, 100, 2))
