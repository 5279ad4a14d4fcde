"""Draws that are compatible with an analysis model (Bartlett, Seaman, White and Carpenter, 2015).

A covariate's candidates come from a model without the outcome, and are resampled by the outcome's
likelihood. The outcome itself gets the model's prediction as one more predictor.
"""

from dataclasses import dataclass

import numpy as np

from df_impute._arrays.array_types import Floats, Mask
from df_impute._formulas.model_columns import ModelColumns, Piece
from df_impute._imputation.chain.state import State, View
from df_impute._imputation.methods.task import MAX_TERMS
from df_impute._imputation.plan.linked_columns import Links, inputs_of
from df_impute._imputation.request import AnalysisModel
from df_impute._numerics.linear.maximum_likelihood import Fit, fit
from df_impute._numerics.linear.term_selection import screen
from df_impute._numerics.linear.term_table import matrix
from df_impute._schema.expressions import Node
from df_impute._schema.three_valued_logic import YES
from df_impute.errors import DataError, SchemaError

FAMILIES = ("gaussian", "logit", "probit", "poisson", "negative_binomial")
_STEERING_CORRELATION = 0.25


def steers(y: Floats, holes: Mask) -> bool:
    """Whether the holes are clearly correlated with y."""
    count, centred = np.count_nonzero(holes), y - y.sum() / max(len(y), 1)
    spreads = np.sqrt(count * (1 - count / max(len(y), 1)) * (centred @ centred))
    return bool(spreads > 0 and abs(centred @ holes) > _STEERING_CORRELATION * spreads)


@dataclass(frozen=True, eq=False)
class OutcomeFit:
    model: Fit
    centres: Floats
    scales: Floats

    def scaled(self, x: Floats) -> Floats:
        return ((x - self.centres[:, None]) / self.scales[:, None]).T


class OutcomeModel:
    """The analysis model, with linear effects of the other columns so that they count too.

    Attributes
    ----------
    y : (rows,) the outcome, or NaN where it was not observed.
    rows : those that the model is fitted to.
    columns : gives the model's own columns for any `View` of current or candidate values.
    others : the table of terms for the constant and the other predictors.
    """

    def __init__(self, analysis: AnalysisModel, links: Links) -> None:
        questionnaire, layout = links.questionnaire, links.layout
        self.binder, self._layout, self._known = questionnaire.binder, layout, questionnaire.known
        if len(analysis.outcome.names) != 1:
            raise SchemaError("The outcome of analysis= must be one column, or a function of one.")
        self.name = analysis.outcome.names[0]
        self._observed = layout.table[self.name].observed
        self.y = self._response(analysis.outcome)
        binary = bool(np.isin(self.y[self._observed], (0, 1)).all())
        self.family = analysis.family or ("logit" if binary else "gaussian")
        self.columns = ModelColumns(analysis.terms, self.binder)
        named = self.columns.names
        self.covariates = set(named).union(*(inputs_of(name, questionnaire) for name in named))
        self.hidden = {self.name, *inputs_of(self.name, questionnaire)}
        self.covariates -= self.hidden
        self.rows = np.flatnonzero(
            ~np.isnan(self.y) & (True if layout.teaches is None else layout.teaches)
        )
        self._check(binary)

        # What would merely restate a covariate or the outcome stays out.
        tied = {*self.covariates, *self.hidden}
        tied.update(questionnaire.descendants(tied), *(links.copies.get(n, ()) for n in tied))
        design = layout.predictors(layout.mask(set(layout.roles.predicting) - tied)).design
        room = min(MAX_TERMS, max(len(self.rows) // 10 - len(self.columns), 0))
        if len(design.terms) - 1 > room:
            y = self.y[None, self.rows] / (self.y[self.rows].std() or 1)
            design = screen(
                design, layout.observed.numbers, self.rows, y, np.ones(len(self.rows)), room
            )
        self.others = design.terms
        sources = {layout.list[place].source for place in design.sources}
        self.reads = (self.covariates | sources) - questionnaire.formulas.keys()

    def steers_holes(self) -> bool:
        """Whether some covariate is missing more often at one end of the outcome."""
        table = self._layout.table
        return any(steers(self.y[self.rows], table[n].missing[self.rows]) for n in self.covariates)

    def defined_for(self, name: str) -> Mask:
        """The rows in which every covariate but this one is sure to have a value."""
        defined = np.ones(len(self.y), dtype=bool)
        for other in self.reads & self.covariates - {name}:
            values, asked, _ = self._known[other]
            defined &= ~np.isnan(values) | ((asked == YES) & (other in self._layout.roles.drawn))
        return defined

    def predict_into(self, state: State, rng: np.random.Generator) -> None:
        """Put a fresh linear predictor into the spare feature."""
        fitted = self.fit(state, rng)
        x = np.nan_to_num(fitted.scaled(self._x(View(state, np.arange(len(self.y))))))
        index = x @ fitted.model.coefficients
        spare = len(state.features.binnings) - 1
        state.features.update(spare, slice(None), (index - index.mean()) / (index.std() or 1))

    def log_likelihoods(self, view: View, fitted: OutcomeFit) -> Floats:
        """Of the observed outcome in the rows of a view."""
        y = self.y[view.rows]
        with np.errstate(all="ignore"):
            values = fitted.model.log_likelihoods_of(fitted.scaled(self._x(view)), y)
        return np.fmax(values, -1e9)  # NaN where a covariate is skipped, which favours no candidate

    def fit(self, state: State, rng: np.random.Generator) -> OutcomeFit:
        """Draw the parameters, by a Bayesian bootstrap of the current data."""
        x = self._x(View(state, self.rows))
        complete = ~np.isnan(x).any(axis=0)
        x, y = x[:, complete], self.y[self.rows[complete]]
        if len(y) <= len(self.columns) + 1:
            raise DataError(
                f"analysis= has {len(self.columns) + 1} coefficients, but only {len(y)} rows have "
                f"{self.name!r} observed and every covariate asked. State a smaller model."
            )
        centres, scales = x.mean(axis=1), x.std(axis=1) + 1e-12
        centres[0], scales[0] = 0.0, 1.0  # the constant
        ridge = np.append(0, np.full(len(x) - 1, 0.1))
        scaled = (x.T - centres) / scales
        model = fit(self.family, scaled, y, rng.standard_exponential(len(y)), ridge=ridge)
        return OutcomeFit(model, centres, scales)

    def _x(self, view: View) -> Floats:
        """(columns, rows): the constant and the other predictors, and then the model's own."""
        n_others = len(self.others)
        x = np.empty((n_others + len(self.columns), len(view.rows)))
        x[:n_others] = matrix(self.others, view.state.features.numbers, view.rows)
        x[n_others:] = self.columns.values(view, len(view.rows))
        return x

    def _response(self, outcome: Piece) -> Floats:
        """(rows,): the outcome as a number, or as 0 and 1. NaN where it was not observed."""
        column = self.binder.column(self.name)
        if isinstance(outcome, Node) and outcome.op in ("column", "category"):
            if len(column.support) != 2 and (column.kind.has_levels or outcome.op == "category"):
                raise SchemaError(
                    f"The outcome {self.name!r} of analysis= has "
                    f"{len(column.levels or column.support)} levels. It must be a number or "
                    "binary; name one event, as in I(health == 'good') ~ ..."
                )
            if len(column.support) == 2:
                return np.where(
                    self._observed, self._known[self.name].values == column.support[1], np.nan
                )
        response = ModelColumns([(outcome,)], self.binder)
        if len(response) != 1:
            raise SchemaError("The outcome of analysis= must be one number, or one event.")
        [y] = response.values(self._known, len(column.values))
        return np.where(self._observed, y, np.nan)

    def _check(self, binary: bool) -> None:
        y = self.y[self.rows]
        counts = self.family in ("poisson", "negative_binomial")
        if (self.family in ("logit", "probit") and not binary) or (counts and (y < 0).any()):
            raise DataError(f"{self.name!r} does not suit family={self.family!r}. Choose another.")
