"""Methods that users bring: a scikit-learn estimator, or a function of their own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation.methods.class_probabilities import (
    MAX_CLASSES,
    Forecast,
    from_probabilities,
)
from df_impute._imputation.methods.donors import any_donor, from_nearest
from df_impute._imputation.methods.parametric import logistic, with_effects
from df_impute._imputation.methods.probability_calibration import log_odds, main_directions
from df_impute._imputation.methods.rounding import to_column
from df_impute._imputation.methods.task import Draw, Method, Task
from df_impute.errors import DataError

_NEIGHBOURS = 5


@dataclass(frozen=True)
class FromEstimator:
    """Fit on a bootstrap sample, and match recipients to the donors that the sample left out.

    Those donors' predictions are as honest as the recipients', so a model that overfits or is
    badly calibrated still gives draws with the right spread. With several classes they
    recalibrate its probabilities instead.
    """

    estimator: Any

    def __call__(self, task: Task) -> Draw:
        n = len(task.y)
        classifies = self._classifies(task)
        sample = task.rng.integers(n, size=n)
        left_out = np.flatnonzero(np.bincount(sample, minlength=n) == 0)
        y = task.classes[0] if task.has_classes else task.y
        x, x_new = with_effects(task)
        if not x.size or len(left_out) < _NEIGHBOURS or np.ptp(y[sample]) == 0:
            return any_donor(task)
        model = self._fitted(task, x[sample], y[sample])
        if classifies and len(model.classes_) > 2:
            seen = model.classes_
            codes, values = task.classes
            # Calibration would lose a class that is too rare to be among those left out.
            if len(seen) <= MAX_CLASSES and np.isin(seen, y[left_out]).all():
                honest, new = main_directions(_scores(model, x[left_out]), _scores(model, x_new))
                chances = logistic("multinomial", honest, codes[left_out], new, rng=task.rng)
                return from_probabilities(chances, values[np.unique(codes[left_out])], task.rng)
            if hasattr(model, "predict_proba"):
                return from_probabilities(model.predict_proba(x_new), values[seen], task.rng)

        donor_keys = _scores(model, x[left_out])[:, -1]
        recipient_keys = _scores(model, x_new)[:, -1]
        pick = from_nearest(donor_keys, recipient_keys, _NEIGHBOURS, task.rng)

        def draw(which: Ints) -> Floats:
            return task.y[left_out[pick(which)]]

        return draw

    def forecast(self, task: Task) -> Forecast | None:
        """A classifier's own probabilities, from a fit to all donors."""
        if not self._classifies(task) or not hasattr(self.estimator, "predict_proba"):
            return None
        codes, values = task.classes
        x, x_new = with_effects(task)
        if not x.size or len(values) < 2:
            return None
        chances = np.asarray(self._fitted(task, x, codes).predict_proba(x_new), dtype=np.float64)
        return Forecast(values, chances, chances)

    def _classifies(self, task: Task) -> bool:
        from sklearn.base import is_classifier

        classifies = bool(is_classifier(self.estimator))
        if classifies and not task.has_classes:
            raise DataError(
                f"{task.target.column.name!r} holds numbers, and {self.estimator!r:.60} is a "
                "classifier. Pass method={column: estimator}, or declare the column's levels."
            )
        return classifies

    def _fitted(self, task: Task, x: Floats, y: Floats | Ints) -> Any:
        from sklearn.base import clone

        model = clone(self.estimator)
        # The steps of a pipeline have keys such as "forest__random_state".
        seeds = [key for key in model.get_params() if key.endswith("random_state")]
        model.set_params(**dict.fromkeys(seeds, int(task.rng.integers(2**31))))
        model.fit(x, y)
        return model


def _scores(model: Any, x: Floats) -> Floats:
    """(rows, k): the finest output that the model has."""
    if hasattr(model, "predict_proba"):
        return log_odds(model.predict_proba(x))
    output = model.decision_function if hasattr(model, "decision_function") else model.predict
    return np.asarray(output(x), dtype=np.float64).reshape(len(x), -1)


@dataclass(frozen=True)
class Checked:
    """Holds a user's method to values that the column can take."""

    method: Method

    def __call__(self, task: Task) -> Draw:
        propose = self.method(task)
        column = task.target.column

        def draw(which: Ints) -> Floats:
            values = np.asarray(propose(which), dtype=np.float64)
            allowed = np.isfinite(values)
            if column.kind.has_levels:
                allowed &= np.isin(values, np.arange(len(column.levels)))
            if values.shape != which.shape or not allowed.all():
                raise DataError(
                    f"For {column.name!r}, the method must give one finite value for each position "
                    "that it is passed. For a column with levels, these are values of task.y."
                )
            if column.kind.has_levels:
                return values
            return to_column(values, task.target, task.rng)

        return draw
