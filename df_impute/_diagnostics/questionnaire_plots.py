"""The patterns of missing cells, and the graph of the filters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from df_impute._arrays.columns import ArrayTable
from df_impute._diagnostics.column_summary import share_missing
from df_impute._display import figure_style
from df_impute._schema.declarations import Declarations
from df_impute._schema.expressions import parse

_MOST_PATTERNS = 20
STATES = {"observed": "#cfe3f1", "missing": figure_style.IMPUTED, "not asked": "#a6a6a6"}


def missingness(figure: Figure, table: ArrayTable, names: Sequence[str]) -> None:
    """Columns run down the page, so that long names stay readable."""
    figure.set_size_inches(9, 1.9 + 0.22 * len(names))
    (top, corner), (grid, side) = figure.subplots(
        2, 2, sharex="col", sharey="row", width_ratios=(4, 1), height_ratios=(4, len(names) + 1)
    )
    counts = patterns(grid, table, names)
    n = len(table[names[0]].values)
    bars = figure_style.tidy(top).bar(range(len(counts)), counts, color=figure_style.OBSERVED)
    top.bar_label(bars, [f"{c:,}" if c < 1e4 else f"{c / 1e3:,.0f}k" for c in counts], fontsize=7)
    top.set_axis_off()
    top.margins(y=0.25)
    grid.set_xlabel(
        f"the {len(counts)} commonest patterns, with {counts.sum() / n:.0%} of {n:,} rows",
        fontsize=8,
    )
    shares = [share_missing(table[name]) for name in names]
    bars = side.barh(range(len(names)), shares, 0.7, color=figure_style.IMPUTED)
    side.bar_label(bars, [f" {share:.1%}" for share in shares], fontsize=7)
    side.set(xlim=(0, 1.5 * max(shares) or 1), xticks=[])
    side.set_xlabel("missing, unless not asked", fontsize=8)
    side.spines[:].set_visible(False)
    side.tick_params(left=False)
    corner.set_axis_off()
    handles = [Patch(color=colour, label=state) for state, colour in STATES.items()]
    corner.legend(handles=handles, loc="center", frameon=False, fontsize=8)


def patterns(axes: Any, table: ArrayTable, names: Sequence[str]) -> Any:
    """Draw the commonest patterns, and return how many rows have each."""
    # (rows, columns) positions in STATES. Viewed as bytes, each row is one value to count.
    states = np.column_stack([table[n].missing + np.uint8(2) * table[n].skipped for n in names])
    _, first, counts = np.unique(states.view(f"V{len(names)}"), True, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:_MOST_PATTERNS]
    axes.pcolormesh(
        np.arange(len(order) + 1) - 0.5,
        np.arange(len(names) + 1) - 0.5,
        states[first[order]].T,
        cmap=ListedColormap(list(STATES.values())),
        vmin=0,
        vmax=2,
        edgecolors="white",
    )
    axes.set_yticks(range(len(names)), [figure_style.label(name, 40) for name in names], fontsize=8)
    axes.set(xticks=[], ylim=(len(names) - 0.5, -0.5))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelcolor=figure_style.INK)
    return counts[order]


def filters(figure: Figure, schema: Declarations, names: Sequence[str]) -> None:
    """Each column stands to the right of all that steer or compute it."""
    order = [name for name in schema.order if name in names]
    x: dict[str, int] = {}
    for name in order:
        x[name] = 1 + max((x[parent] for parent in schema.parents.get(name, ())), default=-1)
    y = _heights(schema, x)
    figure.set_size_inches(3.3 * (max(x.values()) + 1), 0.72 * (max(y.values()) + 1) + 0.5)
    axes: Any = figure.add_subplot()
    axes.set(xlim=(-0.45, max(x.values()) + 0.45), ylim=(max(y.values()) + 0.5, -0.5))
    axes.set_axis_off()
    for name in order:
        rule = f"if {schema.filters[name]}" if name in schema.filters else ""
        colour = "#cfe3f1" if rule else "white"
        if name in schema.derived:
            rule = f"= {schema.derived[name]} {rule}"
            colour = "#fbecc9"
        box = {"left": x[name] - 0.39, "height": 0.84, "edgecolor": "#999999", "zorder": 2}
        axes.barh(y[name], 0.78, color=colour, **box)
        centred = {"ha": "center", "va": "center", "color": figure_style.INK}
        title = figure_style.label(name, 30)
        axes.text(x[name], y[name] - 0.2 * bool(rule), title, size=9, weight="bold", **centred)
        axes.text(x[name], y[name] + 0.15, figure_style.label(rule, 42, 2), size=7, **centred)
        computing = parse(schema.derived[name]).names if name in schema.derived else ()
        for parent in schema.parents.get(name, ()):
            line = "--" if parent in computing else "-"
            arrow = {"arrowstyle": "-|>", "color": "#777777", "ls": line, "shrinkA": 0}
            ends = (x[name] - 0.39, y[name]), (x[parent] + 0.39, y[parent])
            if x[name] - x[parent] > 1:  # over the boxes in between, or it would seem to join them
                arrow |= {"connectionstyle": "arc3,rad=0.12", "alpha": 0.6}
            axes.annotate("", *ends, arrowprops=arrow)


def _heights(schema: Declarations, depth: dict[str, int]) -> dict[str, float]:
    """Lay out the tree of deepest parents, and keep the other parents near their children."""
    order = list(depth)
    children: dict[str, list[str]] = {name: [] for name in order}
    for name in order:
        if parents := schema.parents.get(name):
            children[max(parents, key=depth.__getitem__)].append(name)

    # Depth first, each leaf takes the next line.
    heights: dict[str, float] = {}
    seen = set()
    roots = [name for name in reversed(order) if not depth[name] and children[name]]
    while roots:
        family = [roots.pop()]
        while family:
            name = family.pop()
            if name in seen:
                continue
            seen.add(name)
            family += reversed(children[name])
            roots += [parent for parent in schema.parents.get(name, ()) if not depth[parent]]
            if not children[name]:
                heights[name] = len(heights)

    # A parent stands midway between its first and last child.
    for name in reversed(order):
        if children[name]:
            heights[name] = (heights[children[name][0]] + heights[children[name][-1]]) / 2
    return heights
