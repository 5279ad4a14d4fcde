"""`imputed.plot`: choose the columns, and hand them to a figure."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from df_impute._diagnostics.column_summary import column_r_hat, share_missing
from df_impute._diagnostics.completed_predictors import Completion
from df_impute._display import figure_style
from df_impute._frames.encoding import check_names
from df_impute._imputation.chain.convergence import unmixed
from df_impute._imputation.run import Run
from df_impute._runtime import limits
from df_impute._schema import coercion
from df_impute._schema.declarations import Declarations
from df_impute.errors import DataError, few, suggestion

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Names: TypeAlias = str | int | Sequence[str | int] | None

KINDS = ("missingness", "traces", "distributions", "qq", "filters", "tree")
# How many columns a figure shows by default, as panels or as lines; and the most that it takes.
_PANELS = 12
_LINES = 40
_MOST = 250


class Plots:
    """Each method returns a matplotlib figure. ``imputed.plot("qq")`` is ``imputed.plot.qq()``.

    Without `columns`, a wide frame shows those that matter most, and the figure says so.

    Examples
    --------
    >>> import df_impute as dfi
    >>> dfi.datasets.household_survey(300).impute(m=2, seed=1).plot("qq", "pay")
    <Figure size ... with 1 Axes>
    """

    def __init__(self, record: Callable[[], Run], schema: Declarations, managed: bool = True):
        self._record = record
        self._schema = schema
        self._managed = managed

    def __call__(self, kind: str = "distributions", *args: Any, **kwargs: Any) -> "Figure":
        if kind not in KINDS:
            raise ValueError(f"There is no plot {kind!r}. {suggestion(kind, KINDS)}")
        figure: Figure = getattr(self, kind)(*args, **kwargs)
        return figure

    def __repr__(self) -> str:
        return f"imputed.plot offers: {', '.join(KINDS)}"

    def missingness(self, columns: Names = None) -> "Figure":
        """The commonest patterns of observed, missing and skipped cells before imputation.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.datasets.household_survey(300).impute(m=2, seed=1).plot.missingness()
        <Figure size ...>
        """
        figure_style.require_matplotlib()
        from df_impute._diagnostics import questionnaire_plots

        run = self._record()
        holes = {
            name: share_missing(column)
            for name, column in run.table.items()
            if not run.is_carried(name)
        }
        ranked = sorted(filter(holes.get, holes), key=lambda name: -holes[name])
        names = ranked[:_LINES] if columns is None else self._named(columns, list(run.table), "")
        left_out = len(ranked) - len(names) if columns is None else 0
        return self._draw(
            questionnaire_plots.missingness, run.table, names, left_out, "most incomplete"
        )

    def traces(self, columns: Names = None) -> "Figure":
        """After each sweep: the mean and spread of the drawn cells, and the column's association.

        Levels count as 0, 1, 2 and so on. The association is the sum of the completed column's
        squared correlations with the others.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.datasets.household_survey(300).impute(m=2, seed=1).plot.traces("pay")
        <Figure size ... with 3 Axes>
        """
        figure_style.require_matplotlib()
        from df_impute._diagnostics import trace_plots

        run = self._record()
        if run.supplied:
            raise DataError("Imputations that were made elsewhere have no traces.")
        suspect = unmixed(run)
        ranked = sorted(
            run.chains[0].traces,
            key=lambda name: (name not in suspect, -np.nan_to_num(column_r_hat(run, name))),
        )
        return self._panels(trace_plots.traces, columns, ranked, "least mixed", _PANELS // 2)

    def distributions(self, columns: Names = None) -> "Figure":
        """Observed against imputed values: densities for numbers, and bars for levels.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.datasets.household_survey(300).impute(m=2, seed=1).plot.distributions("pay")
        <Figure size ... with 1 Axes>
        """
        figure_style.require_matplotlib()
        from df_impute._diagnostics import distribution_plots

        return self._panels(
            distribution_plots.distributions, columns, self._filled(), "most imputed"
        )

    def qq(self, columns: Names = None) -> "Figure":
        """The quantiles of each imputation's draws against those of the observed numbers.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.datasets.household_survey(300).impute(m=2, seed=1).plot.qq("pay")
        <Figure size ... with 1 Axes>
        """
        figure_style.require_matplotlib()
        from df_impute._diagnostics import distribution_plots

        table = self._record().table
        numeric = [name for name in self._filled() if not table[name].kind.has_levels]
        return self._panels(distribution_plots.qq, columns, numeric, "most imputed numeric")

    def filters(self, columns: Names = None) -> "Figure":
        """Which columns steer (solid arrows) or compute (dashed) which; or only these columns.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.datasets.household_survey(300).impute(m=2, seed=1).plot.filters()
        <Figure size ... with 1 Axes>
        """
        figure_style.require_matplotlib()
        from df_impute._diagnostics import questionnaire_plots

        schema = self._schema
        steered = [name for name in schema.order if name in schema.parents]
        chosen = steered[:_LINES]
        if columns is not None:
            reason = "has no filter or formula, and steers none"
            named = set(self._named(columns, list(schema.order), reason))
            chosen = [name for name in steered if named & set(schema.with_ancestors([name]))]
        left_out = len(steered) - len(chosen) if columns is None else 0
        names = schema.with_ancestors(chosen)
        return self._draw(
            questionnaire_plots.filters, schema, names, left_out, "first filtered or steering"
        )

    def tree(self, column: str | int, depth: int = 3) -> "Figure":
        """A CART tree of a column's observed values, on its predictors in the first imputation.

        It shows what drives the column. It is grown for the figure, whatever method drew.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.datasets.household_survey(300).impute(m=2, seed=1).plot.tree("pay", depth=2)
        <Figure size ... with 1 Axes>
        """
        [name] = self._named([column], self._filled(), "was not imputed")
        tree = Completion(self._record(), 0).tree(name, limits.positive("depth", depth))
        if tree is None:
            raise DataError(f"{name!r} has no predictor or no observed value, and so no tree.")
        figure: Figure = figure_style.new_figure(self._managed)
        leaves = np.count_nonzero(tree.tree.left < 0)
        axes = tree.plot(figure.add_subplot())
        lines = max(text.get_text().count("\n") + 1 for text in axes.texts)
        height = (0.5 + 0.15 * lines) * np.ptp(axes.get_ylim())
        figure.set_size_inches(min(2.1 * leaves + 1, 60), min(height, 40) + 0.4)
        figure_style.caption(figure, f"A tree of {figure_style.label(name, 60)}")
        return figure

    def _filled(self) -> list[str]:
        run = self._record()
        return sorted(run.methods, key=lambda name: -len(run.cells(0, name)[0]))

    def _named(self, columns: Names, possible: list[str], reason: str) -> list[str]:
        """The user's choice. `reason` says why a column outside `possible` cannot be drawn."""
        names = list(dict.fromkeys(coercion.names(columns)))
        if unfit := [name for name in names if name not in possible]:
            check_names(unfit, [*self._record().table, *self._schema.ids])
            raise DataError(f"{few(unfit)} {reason}. Choose from {few(possible, 10)}.")
        if len(names) > _MOST:
            raise DataError(f"One figure takes {_MOST} columns. Plot them in several parts.")
        return names

    def _panels(
        self, draw: Any, columns: Names, ranked: list[str], best: str, most: int = _PANELS
    ) -> "Figure":
        """A panel for each named column, or for the first `most` of `ranked`, the `best` ones."""
        if columns is None:
            return self._draw(draw, self._record(), ranked[:most], len(ranked) - most, best)
        names = self._named(columns, ranked, "has no draws for this figure")
        return self._draw(draw, self._record(), names, 0, best)

    def _draw(self, draw: Any, data: Any, names: list[str], left_out: int, best: str) -> "Figure":
        figure: Figure = figure_style.new_figure(self._managed)
        if not names:
            figure_style.message(figure, "There is no column to show.")
            return figure
        draw(figure, data, names)
        if left_out > 0:
            figure_style.caption(
                figure, f"The {len(names)} {best} of {len(names) + left_out:,} columns"
            )
        return figure
