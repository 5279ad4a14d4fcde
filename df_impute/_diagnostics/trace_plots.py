"""The traces of the chains."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from df_impute._diagnostics.column_summary import column_r_hat
from df_impute._display import figure_style
from df_impute._imputation.chain.convergence import unmixed
from df_impute._imputation.run import Run


def traces(figure: Figure, run: Run, names: Sequence[str]) -> None:
    panels = figure_style.panels(figure, 3 * len(names), across=3, height=1.7)
    suspect = unmixed(run)
    for i, name in enumerate(names):
        row = panels[3 * i : 3 * i + 3]
        for moment, axes in enumerate(row):
            _trace(axes, run, name, moment)
        colour = figure_style.ALERT if name in suspect else figure_style.INK
        figure_style.heading(row[0], name, colour)
        verdict = "final after one sweep" if name not in run.iterated else ""
        r_hat = column_r_hat(run, name)
        if not np.isnan(r_hat):
            verdict = f"R-hat of the mean {r_hat:.2f}" + ", not mixed" * (name in suspect)
        row[-1].set_title(verdict, fontsize=8, loc="right", color=colour)
    figure.supxlabel("sweep (one line for each chain)", fontsize=9)


def _trace(axes: Any, run: Run, name: str, moment: int) -> None:
    """A line for each chain. `moment` picks from the (chains, sweeps, 3) traces."""
    colours = colormaps["viridis"](np.linspace(0.05, 0.85, len(run.chains)))
    marker = "." if run.sweeps == 1 else None
    for line, colour in zip(run.traces(name)[:, :, moment], colours, strict=True):
        axes.plot(np.arange(1, run.sweeps + 1), line, color=colour, lw=0.9, marker=marker)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.set_ylabel(
        ("mean", "standard deviation", "association")[moment], fontsize=8, color=figure_style.INK
    )
