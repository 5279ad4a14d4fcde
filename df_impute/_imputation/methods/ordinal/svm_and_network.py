"""A support vector machine and a neural network, from scikit-learn."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation.methods.class_probabilities import Classes, Classifier
from df_impute._imputation.methods.parametric import with_effects
from df_impute._imputation.methods.probability_calibration import calibrated, log_odds
from df_impute._imputation.methods.task import Task
from df_impute._runtime import limits

ScoreFunction = Callable[[Floats], Floats]

_FOLDS = 3
_BATCH = 256
# About how many rows a fit reads in all its passes.
_SVM_BUDGET = 60_000
_NETWORK_BUDGET = 100_000


class CrossFitted(Classifier):
    """Fits to all folds but one in turn, and calibrates on the scores of the folds left out."""

    linear_term: bool

    @abstractmethod
    def scorer(self, x: Floats, classes: Classes, rows: Ints, seed: int) -> ScoreFunction:
        """Fit to these rows, which may repeat. The result gives (rows, k) scores."""

    def features(self, x: Floats, seed: int) -> ScoreFunction:
        """A transformation that all folds share."""
        return lambda rows: rows

    def probabilities(self, task: Task, classes: Classes, weights: Floats | None) -> Floats:
        rng = task.rng
        n = len(task.y)
        x, x_new = (np.asarray(rows, dtype=np.float32) for rows in with_effects(task))
        # Deal each class out to the folds in turn, in a random order.
        folds = np.empty(n, dtype=np.intp)
        folds[np.lexsort((rng.random(n), classes.codes))] = np.arange(n) % _FOLDS
        copies = np.ones(n, np.intp)
        if weights is not None:  # round each weight at random to a number of copies of its row
            copies = (weights + rng.random(n)).astype(np.intp)
        training = [np.repeat(np.arange(n), copies * (folds != fold)) for fold in range(_FOLDS)]
        if not x.size or min(map(len, training)) < _FOLDS or n < _FOLDS:
            shares = np.bincount(classes.codes, weights)
            return np.tile(shares / shares.sum(), (len(x_new), 1))

        transform = self.features(x, int(rng.integers(2**31)))
        x = transform(x)
        x_new = transform(x_new)
        held_out = []
        new = []
        for fold, rows in enumerate(training):
            score = self.scorer(x, classes, rows, int(rng.integers(2**31)))
            held_out.append(score(x[folds == fold]))
            new.append(score(x_new))
        place_by_fold = np.argsort(np.argsort(folds, kind="stable"))
        by_donor = np.vstack(held_out)[place_by_fold]
        return calibrated(task, classes, by_donor, np.array(new), weights, self.linear_term)


@dataclass(frozen=True)
class Svm(CrossFitted):
    """Support vector machines with a linear plus a Gaussian kernel: ``"svm"``.

    An ordinal column gets one machine for each border between its classes. The Gaussian kernel is
    approximated by Nystroem's method, so that the time grows with the rows, not with their square.

    Parameters
    ----------
    landmarks : int
        The rows that approximate the kernel.
    cost : float
        The price of a margin violation, often called C.
    linear_term : bool
        Add a linear prediction when calibrating. Without it draws weaken the associations.

    Examples
    --------
    >>> import df_impute as dfi
    >>> survey = dfi.datasets.household_survey(300)
    >>> len(survey.impute(m=2, method=dfi.methods.Svm(landmarks=50), columns="health"))
    2
    """

    landmarks: int = 150
    cost: float = 1.0
    linear_term: bool = True

    def __post_init__(self) -> None:
        if self.landmarks < 1 or not self.cost > 0:
            raise ValueError("Svm needs at least one landmark, and a positive cost.")
        limits.positive("landmarks", self.landmarks, limits.UNITS)

    def features(self, x: Floats, seed: int) -> ScoreFunction:
        from sklearn.kernel_approximation import Nystroem

        spread = float(x.var(axis=0).sum()) or 1.0
        size = min(self.landmarks, len(x))
        kernel = Nystroem(gamma=1 / spread, n_components=size, random_state=seed).fit(x)
        return lambda rows: np.hstack((rows / spread**0.5, kernel.transform(rows)))

    def scorer(self, x: Floats, classes: Classes, rows: Ints, seed: int) -> ScoreFunction:
        from sklearn.linear_model import SGDClassifier

        sides = classes.thresholds() if classes.ordered else classes.indicators()
        sides = sides[:, rows]
        x = x[rows]
        # A border with all rows on one side gets no machine, and a constant score of 1 or -1.
        slopes = np.zeros((x.shape[1], len(sides)), dtype=np.float32)
        offsets = 2 * sides.mean(axis=1) - 1
        for border in np.flatnonzero(np.ptp(sides, axis=1)):
            machine = SGDClassifier(
                alpha=1 / (self.cost * len(rows)),
                learning_rate="constant",
                eta0=min(0.05, self.cost),
                max_iter=int(np.clip(_SVM_BUDGET // len(rows), 3, 50)),
                tol=None,
                average=len(rows),
                random_state=seed,
            ).fit(x, sides[border])
            slopes[:, border] = machine.coef_[0]
            offsets[border] = machine.intercept_[0]
        return lambda new: new @ slopes + offsets


@dataclass(frozen=True)
class NeuralNetwork(CrossFitted):
    """A network with one hidden layer, and an output for each class: ``"neural_network"``.

    Parameters
    ----------
    hidden : int
        The hidden units.
    decay : float
        The penalty on the squared weights, as the precision of their prior.
    linear_term : bool
        Add a linear prediction when calibrating. Without it draws weaken the associations.

    Examples
    --------
    >>> import df_impute as dfi
    >>> survey = dfi.datasets.household_survey(300)
    >>> len(survey.impute(m=2, method=dfi.methods.NeuralNetwork(hidden=4), columns="health"))
    2
    """

    hidden: int = 16
    decay: float = 10.0
    linear_term: bool = True

    def __post_init__(self) -> None:
        if self.hidden < 1 or not self.decay >= 0:
            raise ValueError("NeuralNetwork needs at least one hidden unit, and decay >= 0.")
        limits.positive("hidden", self.hidden, limits.UNITS)

    def scorer(self, x: Floats, classes: Classes, rows: Ints, seed: int) -> ScoreFunction:
        from sklearn.neural_network import MLPClassifier

        batch = min(_BATCH, len(rows))
        network = MLPClassifier(
            (self.hidden,),
            alpha=self.decay * batch / len(rows),  # scikit-learn applies it to every batch
            batch_size=batch,
            learning_rate_init=0.01,
            random_state=np.random.RandomState(seed),
        )
        # A fixed budget, in one call: `fit` would warn that it stopped before converging.
        passes = np.tile(rows, int(np.clip(_NETWORK_BUDGET // len(rows), 2, 150)))
        network.partial_fit(x[passes], classes.codes[passes], classes=np.arange(classes.size))
        return lambda new: log_odds(network.predict_proba(new))
