"""One outcome model, and one draw of its parameters."""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._imputation.chain.state import State
from df_impute._imputation.outcome_models.model_design import ModelDesign
from df_impute._imputation.outcome_models.responses import LogLikelihood, Response, has_value
from df_impute._imputation.plan.nesting import Units
from df_impute._numerics.linear.mixed_model import MixedDraw, draw_mixed
from df_impute.errors import DataError


@dataclass(frozen=True, eq=False)
class OutcomeModel:
    """A regression of an outcome on its covariates, and linearly on the other columns.

    Attributes
    ----------
    hidden : the outcome's columns, and those that would restate it.
    covariates : the columns that are drawn to be compatible with the model.
    answered : (rows,) where the respondent told something of the outcome.
    units : whose intercepts, and slopes of the `varying` terms, are random.
    varying : places among the design's terms, from the constant on.
    """

    response: Response
    design: ModelDesign
    hidden: set[str]
    covariates: set[str]
    answered: Mask
    units: Units | None = None
    varying: Ints = field(default_factory=lambda: np.zeros(1, np.intp))

    @property
    def is_linear(self) -> bool:
        """Whether it is sure to have no product, curve or random slope."""
        design = self.design
        return len(design) == len(design.mains) and len(self.varying) == 1

    @cached_property
    def follows_persons(self) -> bool:
        panel = self.design.layout.schema.panel
        return bool(panel and self.units and self.units.name == panel[0])

    @cached_property
    def _row_order(self) -> Ints:
        """The rows that may be learned from, with those of a unit together."""
        rows = np.flatnonzero(self.design.layout.teaching(np.ones(len(self.answered), dtype=bool)))
        if self.units is None:
            return rows
        return rows[np.argsort(self.units.of_row[rows], kind="stable")]

    def draw(self, state: State, rng: np.random.Generator, completed: bool) -> "ModelDraw":
        """Draw the parameters. If `completed`, the imputed outcomes are learned from too."""
        y = self.response.read(state.cells, state.features)
        usable = has_value(y) & (completed | self.answered)
        rows = self._row_order[usable[self._row_order]]
        x = self.design.values(state, rows)
        defined = np.isfinite(x[len(self.design.table) :]).all(axis=0)
        if not defined.all():
            x = x[:, defined]
            rows = rows[defined]
        self._check_size(len(rows))

        centres = x.mean(axis=1)
        centres[0] = 0.0
        x -= centres[:, None]
        scales = np.sqrt(np.vecdot(x, x) / len(rows))
        scales[scales <= 1e-9 * np.abs(centres)] = np.inf  # a term that does not vary is left out
        x /= scales[:, None]

        if self.units is None:
            coefficients, likelihood = self.response.draw(x, y, rows, rng)
            return ModelDraw(self, y, rows, centres, scales, coefficients, likelihood)
        outcome = y[0, rows]
        is_gaussian = self.response.family == "gaussian"
        linearise = None if is_gaussian else partial(self.response.linearised, outcome)
        unit_of_row = self.units.of_row[rows]
        mixed = draw_mixed(x, outcome, self.varying, unit_of_row, self.units.count, rng, linearise)
        likelihood = self.response.likelihood(y, mixed.variance)
        return ModelDraw(self, y, rows, centres, scales, mixed.coefficients, likelihood, mixed)

    def _check_size(self, n_rows: int) -> None:
        size = len(self.design.stated) + 1
        if n_rows <= size:
            raise DataError(
                f"analysis= has {size} coefficients, but only {n_rows} rows have "
                f"{self.response.names[0]!r} observed and every covariate asked. State a smaller "
                "model."
            )


@dataclass(frozen=True, eq=False)
class ModelDraw:
    """The parameters of an outcome model, for terms that are standardised.

    Attributes
    ----------
    y : (parts, rows of the frame) the outcome at the time of the draw.
    rows : those that the model was fitted to.
    """

    model: OutcomeModel
    y: Floats
    rows: Ints
    centres: Floats
    scales: Floats
    coefficients: Floats
    log_likelihoods: LogLikelihood
    mixed: MixedDraw | None = None

    def terms(self, state: State, rows: Ints) -> Floats:
        """(terms, rows), standardised."""
        return self.standardised(self.model.design.values(state, rows))

    def standardised(self, x: Floats, places: Ints | slice = slice(None)) -> Floats:
        return np.asarray((x - self.centres[places, None]) / self.scales[places, None])

    def predictor(self, x: Floats, rows: Ints, places: Ints | None = None) -> Floats:
        """(..., rows): what (..., terms, rows) add to the linear predictor, random effects too.

        x holds all terms, or those at `places`.
        """
        places = np.arange(len(self.coefficients)) if places is None else places
        total: Floats = self.coefficients[places] @ x
        if self.mixed is not None and self.model.units is not None:
            effects = self.mixed.effects[self.model.units.of_row[rows]]
            for effect, term in zip(
                *np.nonzero(self.model.varying[:, None] == places), strict=True
            ):
                total += effects[:, effect] * x[..., term, :]
        return total
