"""Observed against imputed values: densities, bars and Q-Q plots."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, PercentFormatter
from scipy.ndimage import gaussian_filter1d

from df_impute._arrays.array_types import Floats
from df_impute._arrays.columns import Column, Kind
from df_impute._diagnostics.completed_predictors import Completion
from df_impute._display import figure_style
from df_impute._display.cell_values import worded
from df_impute._imputation.run import Run

_MOST_BARS = 10
_MOST_CURVES = 20
_GRID = 256


def distributions(figure: Figure, run: Run, names: Sequence[str]) -> None:
    completion = Completion(run, 0)
    for axes, name in zip(figure_style.panels(figure, len(names)), names, strict=True):
        distribution(axes, completion, name)
    _legend(figure)


def distribution(axes: Any, completion: Completion, name: str) -> None:
    column = completion.run.table[name]
    drawn = _drawn(completion.run, name)
    distinct = np.union1d(column.support, np.concatenate([[], *drawn]))
    if len(distinct):
        weights, _ = completion.balance(name)
        draw = _bars if column.kind.has_levels or len(distinct) <= _MOST_BARS else _densities
        draw(axes, column, weights, drawn)
    figure_style.heading(axes, name)


def _legend(figure: Figure) -> None:
    handles = [
        Line2D([], [], color=figure_style.OBSERVED, lw=3, label="observed"),
        Line2D([], [], color=figure_style.IMPUTED, lw=3, label="imputed"),
        Line2D(
            [], [], color=figure_style.INK, ls="--", label="observed, weighted like nonrespondents"
        ),
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False, fontsize=8)


def qq(figure: Figure, run: Run, names: Sequence[str]) -> None:
    for axes, name in zip(figure_style.panels(figure, len(names), height=2.6), names, strict=True):
        column = run.table[name]
        observed, drawn, logs = _scaled(column, _drawn(run, name))
        for values in drawn if len(observed) else ():
            count = min(len(values), 100)
            shares = (np.arange(count) + 0.5) / count
            points = np.quantile(observed, shares), np.quantile(values, shares)
            axes.plot(*points, ".", color=figure_style.IMPUTED, ms=4, alpha=0.5, mec="none")
        if len(observed):
            axes.axline((np.median(observed),) * 2, slope=1, color=figure_style.OBSERVED, lw=1)
        for axis in (axes.xaxis, axes.yaxis):
            _ticks(axis, column, logs)
        figure_style.heading(axes, name)
    figure.supxlabel("observed quantiles", fontsize=9)
    figure.supylabel("imputed quantiles", fontsize=9)


def _drawn(run: Run, name: str) -> list[Floats]:
    drawn = (run.cells(chain, name)[1] for chain in range(min(len(run.chains), _MOST_CURVES)))
    return [values for values in drawn if len(values)]


def _bars(axes: Any, column: Column, weights: Floats, drawn: list[Floats]) -> None:
    observed = column.values[column.observed]
    distinct, counts = np.unique(np.concatenate([observed, *drawn]), return_counts=True)
    shown = np.sort(np.argsort(-counts, kind="stable")[:_MOST_BARS])
    lines = 2 if len(shown) <= 5 else 1
    labels = [figure_style.label(worded(column, value), 20, lines) for value in distinct[shown]]

    def shares(values: Floats, weights: Floats | None = None) -> Floats:
        totals = np.bincount(np.searchsorted(distinct, values), weights, len(distinct))
        return totals[shown] / (totals.sum() or 1)

    places = np.arange(len(shown))
    axes.barh(places - 0.19, shares(observed), 0.36, color=figure_style.OBSERVED)
    if drawn:  # the mean of the imputations, with a line from the least to the greatest
        each = np.array([shares(values) for values in drawn])
        axes.barh(places + 0.19, each.mean(axis=0), 0.36, color=figure_style.IMPUTED)
        axes.hlines(places + 0.19, each.min(axis=0), each.max(axis=0), color="#8a5f00", lw=0.8)
    ends = places - 0.42, places + 0.42
    axes.vlines(shares(observed, weights), *ends, color=figure_style.INK, ls="--", lw=1)
    axes.set_yticks(places, labels)
    axes.invert_yaxis()
    axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, None if len(distinct) > 10 else 0))
    if len(distinct) > len(shown):
        axes.set_xlabel(f"the commonest {len(shown)} of {len(distinct):,} levels", fontsize=8)


def _densities(axes: Any, column: Column, weights: Floats, drawn: list[Floats]) -> None:
    observed, drawn, logs = _scaled(column, drawn)
    everything = np.concatenate([observed, *drawn])
    low, first, third, high = np.quantile(everything, [0.002, 0.25, 0.75, 0.998])
    if low == high:  # nearly all values are the same
        low = everything.min()
        high = everything.max()
    edges = np.linspace(low, high, _GRID + 1)
    step = edges[1] - low
    # One bandwidth for all curves, so that smoothing cannot make a difference between them.
    spread = min((third - first) / 1.34 or np.inf, everything.std())
    smallest = min(map(len, drawn or [observed]))
    width = 0.9 * spread * max(smallest, 30) ** -0.2  # Silverman's rule

    def curve(values: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
        total = (len(values) if weights is None else weights.sum()) or 1
        heights = np.histogram(values, edges, weights=weights)[0] / total / step
        smooth = gaussian_filter1d(heights, np.clip(width / step, 1, _GRID / 8))
        return (edges[1:] + edges[:-1]) / 2, smooth

    axes.fill_between(*curve(observed), color=figure_style.OBSERVED, alpha=0.12, lw=0)
    for values in drawn:
        axes.plot(*curve(values), color=figure_style.IMPUTED, lw=0.8, alpha=0.7)
    axes.plot(*curve(observed), color=figure_style.OBSERVED, lw=2)
    axes.plot(*curve(observed, weights), color=figure_style.INK, lw=1, ls="--")
    axes.set(yticks=[], ylim=(0, None))
    axes.spines["left"].set_visible(False)
    _ticks(axes.xaxis, column, logs)


def _scaled(column: Column, drawn: list[Floats]) -> tuple[Floats, list[Floats], bool]:
    """Observed and drawn values, as log(1 + x) if nearly all would be one spike otherwise."""
    observed = column.values[column.observed]
    if column.kind is Kind.DATE or not len(observed):
        return observed, drawn, False
    lowest, middle, top = np.quantile(np.concatenate([observed, *drawn]), [0, 0.5, 0.998])
    if lowest < 0 or top < 15 * max(middle, 10):
        return observed, drawn, False
    return np.log1p(observed), [np.log1p(values) for values in drawn], True


def _ticks(axis: Any, column: Column, logs: bool) -> None:
    """With `logs`, the axis holds log(1 + x)."""
    if logs:
        powers = 10.0 ** np.arange(1, 20, 1 + (column.support[-1] > 1e4))
        axis.set_major_locator(FixedLocator(np.log1p([0, *powers]).tolist()))
    else:
        axis.set_major_locator(MaxNLocator(3 if column.kind is Kind.DATE else 4))
    axis.set_major_formatter(
        FuncFormatter(lambda value, _: worded(column, round(np.expm1(value)) if logs else value))
    )
