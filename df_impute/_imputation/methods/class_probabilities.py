"""Methods that forecast each class's probability, from which they can draw or guess."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import Kind
from df_impute._imputation.methods.default.linear_index import IndexModel, standardised
from df_impute._imputation.methods.donors import any_donor, from_nearest
from df_impute._imputation.methods.task import Draw, Task
from df_impute._imputation.methods.thinning import thinned
from df_impute.errors import DataError

MAX_CLASSES = 50
_BANDS = 12
_NEIGHBOURS = 5


class Forecast(NamedTuple):
    """(recipients, classes) probabilities of `values`. The best guess has the highest `merit`."""

    values: Floats
    probabilities: Floats
    merit: Floats


class Classes(NamedTuple):
    """Each donor's class from 0 up, and each class's value; None if classes are bands of values."""

    codes: Ints
    values: Floats | None
    ordered: bool

    @classmethod
    def of(cls, task: Task) -> Self:
        ordered = task.target.column.kind is not Kind.NOMINAL
        if task.has_classes and not ordered:
            check_few_classes(task, len(task.classes[1]))
            return cls(*task.classes, ordered)
        values, codes = np.unique(task.y, return_inverse=True)
        most = MAX_CLASSES if task.has_classes else _BANDS
        if len(values) <= most:
            return cls(codes, values, ordered)
        # Bands of about equal size. Each value goes by its middle rank, so ties stay together.
        counts = np.bincount(codes)
        middles = (np.cumsum(counts) - counts / 2) / len(codes)
        _, bands = np.unique((middles * _BANDS).astype(np.intp), return_inverse=True)
        return cls(bands[codes], None, ordered)

    @property
    def size(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def positions(self) -> Floats:
        """Where the classes lie on their scale. A level that nobody chose still takes room."""
        if self.values is None:
            return np.arange(float(self.size))
        return self.values

    def indicators(self) -> Floats:
        """(classes, donors)."""
        return np.asarray(self.codes == np.arange(self.size)[:, None], dtype=np.float64)

    def thresholds(self) -> Floats:
        """(classes - 1, donors): whether the class lies above each border."""
        return (self.codes > np.arange(self.size - 1)[:, None]).astype(np.float64)


class Classifier(ABC):
    """Draws from a fit under Bayesian bootstrap weights, so that imputations are proper.

    A column with many numbers is cut into bands. The model draws the band, and a donor in it with
    a like linear prediction gives the number.
    """

    @abstractmethod
    def probabilities(self, task: Task, classes: Classes, weights: Floats | None) -> Floats:
        """(recipients, classes). Without `weights`, from the fit that predicts best."""

    def merit(self, probabilities: Floats, classes: Classes) -> Floats:
        """What a best guess maximises: by default, its chance of being right."""
        return probabilities

    def forecast(self, task: Task) -> Forecast | None:
        classes = Classes.of(task)
        if classes.values is None or classes.size < 2 or not len(task.predictors.all):
            return None
        probabilities = self.probabilities(task, classes, None)
        return Forecast(classes.values, probabilities, self.merit(probabilities, classes))

    def __call__(self, task: Task) -> Draw:
        task = thinned(task)
        classes = Classes.of(task)
        weights = task.rng.standard_exponential(len(task.y))
        if classes.size < 2:
            return any_donor(task)
        if len(task.predictors.all):
            probabilities = self.probabilities(task, classes, weights)
        else:
            probabilities = np.tile(np.bincount(classes.codes, weights), (len(task.recipients), 1))
        draw = from_probabilities(probabilities, classes.positions, task.rng)
        if classes.values is None:
            return _within_bands(task, classes, weights, draw)
        return draw


def check_few_classes(task: Task, count: int) -> None:
    if count > MAX_CLASSES:
        raise DataError(
            f"{task.target.column.name!r} has {count:,} different values, and this method takes "
            f'{MAX_CLASSES}. Give it another one, such as "auto".'
        )


def from_probabilities(probabilities: Floats, values: Floats, rng: np.random.Generator) -> Draw:
    """Draw `values` by (recipients, classes) probabilities."""
    cumulative = np.cumsum(probabilities, axis=1)

    def draw(which: Ints) -> Floats:
        points = rng.random(len(which)) * cumulative[which, -1]
        classes = (cumulative[which, :-1] <= points[:, None]).sum(axis=1)
        return np.asarray(values[classes])

    return draw


def _within_bands(task: Task, classes: Classes, weights: Floats, draw_band: Draw) -> Draw:
    """Draw a band, and then match on a linear prediction among the donors in that band."""
    index = IndexModel(task, weights).fit(standardised(task.tame_y)[0], bend=False)
    members = [np.flatnonzero(classes.codes == band) for band in range(classes.size)]
    picks = [
        from_nearest(index.donors[0, donors], index.recipients[0], _NEIGHBOURS, task.rng)
        for donors in members
    ]

    def draw(which: Ints) -> Floats:
        bands = draw_band(which)
        values = np.empty(len(which))
        for band, (donors, pick) in enumerate(zip(members, picks, strict=True)):
            in_band = bands == band
            values[in_band] = task.y[donors[pick(which[in_band])]]
        return values

    return draw
