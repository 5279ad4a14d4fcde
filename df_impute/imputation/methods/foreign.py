"""Methods that users bring: a scikit-learn estimator, or a function of their own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.errors import DataError
from df_impute.imputation.methods.donors import any_donor, from_nearest
from df_impute.imputation.methods.parametric import from_probabilities
from df_impute.imputation.methods.rounding import to_column
from df_impute.imputation.task import Draw, Method, Task

_NEIGHBOURS = 5


@dataclass(frozen=True)
class FromEstimator:
    """Fit on a bootstrap sample, and match recipients to the donors that the sample left out.

    Those donors' predictions are as honest as the recipients', so a model that overfits or is
    badly calibrated still gives draws with the right spread.
    """

    estimator: Any

    def __call__(self, task: Task) -> Draw:
        from sklearn.base import clone, is_classifier

        n, classifies = len(task.y), is_classifier(self.estimator)
        if classifies and not task.has_classes:
            raise DataError(
                f"{task.target.column.name!r} holds numbers, and {self.estimator!r:.60} is a "
                "classifier. Pass method={column: estimator}, or declare the column's levels."
            )
        sample = task.rng.integers(n, size=n)
        left_out = np.flatnonzero(np.bincount(sample, minlength=n) == 0)
        y = task.classes[0] if task.has_classes else task.y
        if not task.x_donors.size or len(left_out) < _NEIGHBOURS or np.ptp(y[sample]) == 0:
            return any_donor(task)
        model = clone(self.estimator)
        seeds = [key for key in model.get_params() if key.endswith("random_state")]
        model.set_params(**dict.fromkeys(seeds, int(task.rng.integers(2**31))))
        model.fit(task.x_donors[sample], y[sample])
        if classifies and len(model.classes_) > 2 and hasattr(model, "predict_proba"):
            values = task.classes[1][model.classes_]
            return from_probabilities(model.predict_proba(task.x_recipients), values, task.rng)

        def score(x: Floats) -> Floats:
            if classifies and hasattr(model, "predict_proba"):
                return np.asarray(model.predict_proba(x)[:, 1], dtype=np.float64)
            return np.asarray(model.predict(x), dtype=np.float64).ravel()

        keys = score(task.x_donors[left_out]), score(task.x_recipients)
        pick = from_nearest(*keys, _NEIGHBOURS, task.rng)

        def draw(which: Ints) -> Floats:
            return task.y[left_out[pick(which)]]

        return draw


@dataclass(frozen=True)
class Checked:
    """Holds a user's method to values that the column can take."""

    method: Method

    def __call__(self, task: Task) -> Draw:
        propose, column = self.method(task), task.target.column

        def draw(which: Ints) -> Floats:
            values = np.asarray(propose(which), dtype=np.float64)
            possible = np.arange(len(column.levels)) if column.kind.has_levels else values
            if (
                values.shape != which.shape
                or not (np.isfinite(values) & np.isin(values, possible)).all()
            ):
                raise DataError(
                    f"For {column.name!r}, the method must give one finite value for each position "
                    "that it is passed. For a column with levels, these are values of task.y."
                )
            return values if column.kind.has_levels else to_column(values, task.target, task.rng)

        return draw
