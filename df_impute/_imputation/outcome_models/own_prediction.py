"""What an outcome model predicts of its own outcome, for the outcome's method to build on."""

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._imputation.chain.state import State
from df_impute._imputation.outcome_models.outcome_model import OutcomeModel


class OwnPrediction:
    """The linear predictor under one draw of the parameters.

    Drawn effects stand to the donors' values as the true ones do, so a method may treat them as
    known. That rests on independent errors, which the waves of a panel seldom have. There each
    row gets the effects that the person's other rows suggest, and the waves are drawn in turn.
    """

    def __init__(
        self, model: OutcomeModel, state: State, rng: np.random.Generator, completed: bool
    ) -> None:
        self._model = model
        self._drawn = drawn = model.draw(state, rng, completed)
        rows = np.arange(len(model.answered))
        x = np.nan_to_num(drawn.terms(state, rows), posinf=0, neginf=0)
        self._leaves_out = model.follows_persons and model.response.family == "gaussian"
        if not self._leaves_out:
            self._predictor = drawn.predictor(x, rows)
            return

        assert drawn.mixed is not None and model.units is not None  # noqa: PT018
        self._predictor = drawn.coefficients @ x
        self._person = model.units.of_row
        self._fitted = np.zeros(len(rows), dtype=bool)
        self._fitted[drawn.rows] = True
        self._varying = x[model.varying]
        # (q, rows): how far a row's prediction follows each sum of its person's residuals.
        uncertainty = drawn.mixed.uncertainty[self._person] / drawn.mixed.variance
        self._gains = np.einsum("rab,br->ar", uncertainty, self._varying)
        self._leverage = self._fitted * (self._gains * self._varying).sum(axis=0)

    def values(self, state: State) -> Floats:
        """(rows,) for all rows of the frame."""
        if not self._leaves_out:
            return self._predictor
        [y] = self._model.response.read(state.cells, state.features)
        residuals = np.where(self._fitted & np.isfinite(y), y - self._predictor, 0)
        effects = np.zeros(len(y))
        for gain, term in zip(self._gains, self._varying, strict=True):
            effects += gain * np.bincount(self._person, term * residuals)[self._person]
        without_own = (effects - self._leverage * residuals) / np.maximum(1 - self._leverage, 1e-6)
        return np.asarray(self._predictor + without_own)
