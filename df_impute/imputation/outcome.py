"""Draws that are compatible with an analysis model (Bartlett, Seaman, White and Carpenter, 2015).

A covariate's candidates come from a model without the outcome, and are resampled by the outcome's
likelihood. The outcome itself gets the model's prediction as one more predictor.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from df_impute.arrays import Floats, Mask
from df_impute.errors import DataError, SchemaError
from df_impute.imputation.links import Links, inputs_of
from df_impute.imputation.request import Analysis
from df_impute.imputation.state import State, View
from df_impute.imputation.task import MAX_TERMS
from df_impute.linear.design import matrix
from df_impute.linear.fitting import Fit, fit
from df_impute.linear.terms import screen
from df_impute.schema.evaluation import YES, Cells, number
from df_impute.schema.expressions import Node, call, constant

FAMILIES = ("gaussian", "logit", "probit", "poisson", "negative_binomial")
_MAX_COLUMNS = 300
_STEERING_CORRELATION = 0.25


def steers(y: Floats, holes: Mask) -> bool:
    """Whether the holes are clearly correlated with y."""
    count, centred = np.count_nonzero(holes), y - y.sum() / max(len(y), 1)
    spreads = np.sqrt(count * (1 - count / max(len(y), 1)) * (centred @ centred))
    return bool(spreads > 0 and abs(centred @ holes) > _STEERING_CORRELATION * spreads)


@dataclass(frozen=True, eq=False)
class Fitted:
    model: Fit
    centres: Floats
    scales: Floats

    def scaled(self, x: Floats) -> Floats:
        return ((x - self.centres[:, None]) / self.scales[:, None]).T


class Outcome:
    """The analysis model, with linear effects of the other columns so that they count too."""

    def __init__(self, analysis: Analysis, links: Links) -> None:
        questionnaire, layout = links.questionnaire, links.layout
        self.binder, self._layout, self._known = questionnaire.binder, layout, questionnaire.known
        if len(analysis.outcome.names) != 1:
            raise SchemaError("The outcome of analysis= must be one column, or a function of one.")
        self.name = analysis.outcome.names[0]
        self.response, binary = self._response(analysis.outcome)
        self.family = analysis.family or ("logit" if binary else "gaussian")
        self.columns = list(dict.fromkeys(c for term in analysis.terms for c in self._expand(term)))
        self._factors = {factor for column in self.columns for factor in column}
        named = [name for factor in self._factors for name in factor.names]
        self.covariates = set(named).union(*(inputs_of(name, questionnaire) for name in named))
        self.hidden = {self.name, *inputs_of(self.name, questionnaire)}
        self.covariates -= self.hidden
        self.y = number(self.response, questionnaire.known).values
        self.y = np.where(layout.table[self.name].observed, self.y, np.nan)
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

    def log_likelihoods(self, view: View, fitted: Fitted) -> Floats:
        """Of the observed outcome in the rows of a view."""
        y = self.y[view.rows]
        with np.errstate(all="ignore"):
            values = fitted.model.log_likelihoods_of(fitted.scaled(self._x(view)), y)
        return np.fmax(values, -1e9)  # NaN where a covariate is skipped, which favours no candidate

    def fit(self, state: State, rng: np.random.Generator) -> Fitted:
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
        return Fitted(model, centres, scales)

    def _x(self, view: View) -> Floats:
        x = np.empty((len(self.others) + len(self.columns), len(view.rows)))
        x[: len(self.others)] = matrix(self.others, view.state.features.numbers, view.rows)
        factors = {factor: number(factor, view).values for factor in self._factors}
        for row, column in zip(x[len(self.others) :], self.columns, strict=True):
            row[:] = reduce(np.multiply, [factors[factor] for factor in column])
        return x

    def _response(self, node: Node) -> tuple[Node, bool]:
        column = self.binder.column(self.name)
        if node.op == "column" and len(column.support) == 2:
            return call("==", node, constant(column.support[1])), True
        if node.op == "column" and column.kind.has_levels:
            raise SchemaError(
                f"The outcome {self.name!r} of analysis= has {len(column.levels)} levels. It must "
                "be a number or binary; name one event, as in I(health == 'good') ~ ..."
            )
        bound = self.binder.number(node)
        values = number(bound, {self.name: Cells.of(column)}).values[column.observed]
        return bound, bool(np.isin(values, (0, 1)).all())

    def _check(self, binary: bool) -> None:
        y = self.y[self.rows]
        counts = self.family in ("poisson", "negative_binomial")
        if (self.family in ("logit", "probit") and not binary) or (counts and (y < 0).any()):
            raise DataError(f"{self.name!r} does not suit family={self.family!r}. Choose another.")

    def _expand(self, term: tuple[Node, ...]) -> list[tuple[Node, ...]]:
        """A term's columns: products of its numbers and of the dummies of its categories."""
        columns: list[list[Node]] = [[]]
        for factor in term:
            node = factor.args[0] if factor.op == "category" else factor
            found = self.binder.column(node.value) if node.op == "column" else None
            if found is None or not (found.kind.has_levels or factor.op == "category"):
                parts = [self.binder.number(node)]
            else:
                # Keeping every dummy in a product is safe: the ridge copes with the redundancy.
                levels = found.support[len(term) == 1 :].tolist()
                parts = [call("==", node, constant(level)) for level in levels]
            if len(columns) * len(parts) > _MAX_COLUMNS:
                raise SchemaError(
                    f"A term of analysis= makes over {_MAX_COLUMNS} columns. Merge levels."
                )
            columns = [[*factors, part] for factors in columns for part in parts]
        return [tuple(factors) for factors in columns]
