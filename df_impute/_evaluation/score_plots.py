"""The plots of an `Evaluation`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from df_impute._arrays.array_types import Floats
from df_impute._arrays.columns import Label
from df_impute._display.figure_style import label, new_figure

_IDEALS = {"bias": 0.0, "correlation_bias": 0.0, "distribution_error": 0.0, "coverage": 0.95}
_MARKERS = "osD^vP*X"
_PER_ROW = 4
_MOST_WRITTEN = 8


def scores(table: Mapping[str, Any], names: Sequence[str], column: str) -> Figure:
    """A row of panels for each mechanism, and a column for each score."""
    mechanisms = list(dict.fromkeys(table["mechanism"]))
    props = list(dict.fromkeys(table["prop"]))
    methods = list(dict.fromkeys(table["method"]))
    height = len(mechanisms) * (0.6 + len(methods) * (0.2 + 0.04 * len(props))) + 1.2
    figure = new_figure()
    figure.set_size_inches(2.6 * len(names) + 2.8, height)
    axes = figure.subplots(len(mechanisms), len(names), sharex="col", sharey=True, squeeze=False)
    places = np.array([methods.index(method) for method in table["method"]])
    handles = {}
    for (row, place), ax in np.ndenumerate(axes):
        name = names[place]
        if name in _IDEALS:
            ax.axvline(_IDEALS[name], color="0.6", linewidth=0.8)
        for i, prop in enumerate(props):
            own = (np.array(table["mechanism"]) == mechanisms[row]) & np.equal(table["prop"], prop)
            if not own.any():
                continue
            offset = 0.6 * ((i + 0.5) / len(props) - 0.5)  # sets the shares of one method apart
            handles[f"{prop:.0%} hidden"] = ax.errorbar(
                table[name][own],
                places[own] + offset,
                xerr=2 * np.nan_to_num(table[f"{name}_se"][own]),
                fmt=_MARKERS[i % len(_MARKERS)],
                color=f"C{i}",
                markersize=4,
                linewidth=1,
            )
        ax.grid(axis="y", color="0.92")
        ax.set_title(name.replace("_", " ") if row == 0 else "", fontsize=10)
        ax.set_ylabel(label(mechanisms[row]) if place == 0 else "", fontweight="bold")
        ax.set_yticks(range(len(methods)), [label(method, 36, 2) for method in methods], fontsize=8)
    axes[0, 0].set_ylim(len(methods) - 0.5, -0.5)
    figure.legend(
        handles.values(), handles, loc="outside lower center", ncols=len(handles), frameon=False
    )
    figure.suptitle(f"Hidden values of {label(column)}, with two standard errors")
    return figure


def transitions(
    tables: Mapping[str, tuple[Floats, Floats]], levels: Sequence[Label], title: str
) -> Figure:
    """Each method's shares by true class, above a line with the imputed shares of all cells."""
    n = len(levels)
    width = min(len(tables), _PER_ROW)
    rows = math.ceil(len(tables) / width)
    figure = new_figure()
    figure.set_size_inches(2.8 * width + 2.2, 3.2 * rows + 1.2)
    axes = figure.subplots(rows, width, sharey=True, squeeze=False)
    labels = [label(level, 20, 2) for level in levels]
    for ax, (method, (counts, shares)) in zip(axes.flat, tables.items(), strict=False):
        margins = np.array([counts.sum(axis=0), counts.sum(axis=1)]) / counts.sum()
        shown = np.vstack((shares, margins))
        ax.imshow(shown, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        ax.axhline(n - 0.5, color="black", linewidth=1)
        if n <= _MOST_WRITTEN:
            _write_shares(ax, shown)
        ax.set_title(label(method, 34, 2), fontsize=9)
        ax.set_xticks(range(n), labels, rotation=40, ha="right", fontsize=8)
        ax.set_yticks(range(n + 2), [*labels, "all, as imputed", "all, in truth"], fontsize=8)
    for ax in axes.flat[len(tables) :]:
        ax.set_visible(False)
    figure.suptitle(label(title, 80))
    figure.supxlabel("imputed class", fontsize=10)
    figure.supylabel("true class", fontsize=10)
    return figure


def _write_shares(ax: Axes, shares: Floats) -> None:
    for (true, imputed), share in np.ndenumerate(shares):
        text = "" if np.isnan(share) else f"{share:.0%}"
        color = "black" if share < 0.6 else "white"
        ax.text(imputed, true, text, ha="center", va="center", fontsize=8, color=color)
