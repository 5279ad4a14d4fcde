"""Estimates that are points on curves, such as those of a spline or of survival."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._display import figure_style
from df_impute._estimation.estimates import Estimates
from df_impute._estimation.pooling.rubins_rules import Pooled
from df_impute._estimation.pooling.scales import Exponential
from df_impute._frames.libraries import Frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Curves:
    """Estimates on a grid. Those of one domain and name make one curve.

    Attributes
    ----------
    x, names : (estimates,) where each one lies, and what tells its curve from its domain's others.
    is_effect : a line marks no effect.
    is_survival : the curves fall in steps, from 1.
    """

    pooled: Pooled
    x: Floats
    names: Sequence[str]
    x_label: str
    y_label: str
    is_effect: bool = False
    is_survival: bool = False


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CurveEstimates(Estimates[Frame]):
    """`plot()` draws the whole curves with their bands, and `plot(terms)` just those estimates."""

    _curves: Callable[[], Curves]  # a grid costs more than the table, so it waits for the figure

    @cached_property
    def _grid(self) -> Curves:
        return self._curves()

    def _figure(self, terms: str | Sequence[str] | None, level: float, managed: bool) -> "Figure":
        if terms is not None:
            return super()._figure(terms, level, managed)
        figure_style.require_matplotlib()
        from df_impute._estimation import curve_plot  # which imports matplotlib

        grid = self._grid
        estimate, _, low, high = self._scale.show(grid.pooled, level)
        places: dict[tuple[Any, ...], list[int]] = {}
        for i, (name, (_, *domain)) in enumerate(zip(grid.names, grid.pooled.keys, strict=True)):
            places.setdefault((name, *domain), []).append(i)
        points = np.array([grid.x, estimate, low, high])
        lines = [(self._legend(*key), points[:, chosen]) for key, chosen in places.items()]

        is_ratio = isinstance(self._scale, Exponential)
        figure: Figure = figure_style.new_figure(managed)
        curve_plot.draw_curves(figure, self.title, lines, grid, level, is_ratio)
        return figure

    def _legend(self, name: str, *domain: Any) -> str:
        book = self._codebook
        pairs = zip(self.by, domain, strict=True)
        within = [f"{book.variable(by)}: {book.value(by, code)}" for by, code in pairs]
        return ", ".join(filter(None, [name, *within]))
