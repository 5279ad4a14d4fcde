import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC

import df_impute as dfi
from df_impute._imputation.methods import class_quotas
from df_impute._imputation.methods.class_probabilities import Classes
from df_impute._imputation.methods.ordinal import ordinal_forest
from df_impute._imputation.methods.ordinal.ordinal_trees import FAINT
from df_impute.methods import BestGuess, CostTree, OrdinalForest, OrdinalTree

FOREST = OrdinalForest(n_trees=25, n_candidates=3)
METHODS = ["cost_tree", "ordinal_tree", "quadratic_tree", FOREST, "svm", "neural_network"]


@pytest.fixture(scope="module")
def truth():
    rng, n = np.random.default_rng(0), 4000
    frame = pd.DataFrame({name: rng.normal(size=n) for name in ("x", "z", "noise")})
    latent = 1.5 * frame.x + 0.7 * frame.z + rng.logistic(size=n)
    frame["y"] = np.digitize(latent, [-2.5, -0.6, 0, 0.6])
    return frame.assign(z=frame.z.mask(rng.random(n) < 0.1))


@pytest.fixture(scope="module")
def holed(truth):
    return truth.mi.declare(ordinal="y").ampute("y", 0.4, weights="x", shape="left", seed=1)


def filled(holed, method, seed=1):
    completed = holed.impute(1, method=method, columns="y", seed=seed)[0]
    return completed.y[holed.data.y.isna()].astype(int)


@pytest.mark.parametrize("method", [*METHODS, "proportional_odds"], ids=str)
def test_draws_keep_the_shares_and_guesses_are_more_accurate(truth, holed, method):
    drawn, guessed = filled(holed, method), filled(holed, BestGuess(method))
    true, x = truth.y[drawn.index], truth.x[drawn.index]
    assert dfi.metrics.share_distance(true, holed.data.y.dropna().head(len(true))) > 0.15
    assert dfi.metrics.share_distance(true, drawn) < 0.08
    assert drawn.corr(x) == pytest.approx(true.corr(x), abs=0.1)
    cap = 4 if method in ("ordinal_tree", "quadratic_tree") else 1  # these two guess the median
    assert (guessed - true).abs().clip(0, cap).mean() < (drawn - true).abs().clip(
        0, cap
    ).mean() - 0.03
    assert drawn.equals(filled(holed, method))


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_draws_carry_the_uncertainty_of_the_model(method):
    """With 40 donors and 2,000 holes, nearly all of the variance must come from the parameters."""
    rng = np.random.default_rng(0)
    y = np.append(np.tile([0, 1, 2, 2], 10), np.full(2000, np.nan))
    survey = pd.DataFrame({"x": rng.integers(2, size=len(y)), "y": y}).mi.declare(ordinal="y")
    means = [frame.y.mean() for frame in survey.impute(20, method=method, seed=1)]
    assert 0.55 < np.std(means) / (np.nanstd(y) / np.sqrt(40)) < 1.6


@pytest.mark.parametrize(
    "method", [*METHODS, BestGuess("ordinal_tree"), BestGuess("pmm", keep_shares=True)], ids=str
)
def test_every_kind_of_column_is_filled_within_the_schema(method):
    survey = dfi.datasets.household_survey(300)
    survey = survey.pipe(
        lambda d: d.assign(kin=pd.Series(list("abc") * 100).mask(d.index % 10 == 0))
    )
    completed = survey.impute(1, method=method, iterations=1, seed=1)[0]
    dfi.Survey(completed, survey.schema)
    assert completed[["health", "employed", "bmi", "kin"]].notna().all(axis=None)
    assert completed.pay.notna().equals(completed.employed == "yes")


@pytest.mark.parametrize("method", [*METHODS, "proportional_odds"], ids=str)
@pytest.mark.parametrize("y", [[0, 2], [0, 1, 2], [0] * 9 + [1]], ids=len)
def test_a_handful_of_donors_and_a_constant_predictor(method, y):
    survey = pd.DataFrame({"y": [*y, None], "x": 1.0}).mi.declare(ordinal="y")
    for given in (method, BestGuess(method, keep_shares=True)):
        assert survey.impute(1, method=given, seed=1)[0].y.isin(y).all()


@pytest.mark.parametrize("method", ["proportional_odds", "auto", LogisticRegression(), LinearSVC()])
def test_a_guess_can_keep_the_shares(truth, holed, method):
    kept = filled(holed, BestGuess(method, keep_shares=True))
    true = truth.y[kept.index]
    assert dfi.metrics.share_distance(true, filled(holed, BestGuess(method))) > 0.12
    assert dfi.metrics.share_distance(true, kept) < 0.08
    assert dfi.d_statistic(true, kept) < dfi.d_statistic(true, filled(holed, "pmm")) - 0.03


@pytest.mark.filterwarnings("ignore:.*never observed")
def test_a_forbidden_guess_gives_way_to_the_next_best():
    y = [0] * 50 + [1] * 5 + [2] * 30 + [3] * 10 + [None] * 40
    frame = pd.DataFrame({"y": y, "old": [False] * 115 + [True] * 20})
    survey = frame.mi.declare(ordinal="y", narrow={"y": {"old == True": [1, 2, 3]}})
    completed = survey.impute(1, method=BestGuess("proportional_odds"), seed=1)[0]
    assert completed.y[95:].tolist() == [0] * 20 + [2] * 20


def test_guesses_of_numbers(truth):
    holed = truth.mi.ampute("x", mechanism="mcar", seed=1)
    true = truth.x[holed.x.isna()]
    drawn, guessed, kept = (
        holed.mi.impute(1, method=method, columns="x", seed=1)[0].x[true.index]
        for method in ("pmm", BestGuess("pmm"), BestGuess("pmm", keep_shares=True))
    )
    errors = [dfi.metrics.rmse(true, values) for values in (guessed, kept, drawn)]
    assert errors == sorted(errors)
    assert errors[0] == pytest.approx(errors[2] / np.sqrt(2), rel=0.1)
    assert kept.std() == pytest.approx(true.std(), rel=0.06)


def test_guesses_cannot_be_pooled(holed):
    with pytest.raises(dfi.DataError, match="best guesses"):
        holed.impute(2, method=BestGuess("pmm"), columns="y").proportion("y")


@pytest.mark.parametrize("distinct", [4, 300])
def test_the_assignment_is_nearly_the_best_one(distinct):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([1, 2, 2, 5], distinct)[np.arange(300) % distinct]
    counts = class_quotas.quotas(chances)
    chosen = class_quotas.assign(chances, counts, rng)
    np.testing.assert_array_equal(np.bincount(chosen), counts)
    assert np.abs(counts - chances.sum(axis=0)).max() < 1
    seats = np.repeat(chances, counts, axis=1)
    best = seats[linear_sum_assignment(seats, maximize=True)].mean()
    assert chances[np.arange(300), chosen].mean() > best - 0.003


@pytest.mark.parametrize(("impurity", "power"), [("absolute", 1), ("quadratic", 2)])
def test_the_sum_of_squares_is_the_generalised_gini_impurity(impurity, power):
    codes, positions = np.repeat(np.arange(4), [3, 9, 1, 7]), np.array([0.0, 1, 3, 4])
    outputs = OrdinalTree(impurity).outputs(Classes(codes, positions, True))
    scaled = positions[codes] / 4
    gini = (np.abs(np.subtract.outer(scaled, scaled)) ** power).mean()
    assert 2 * outputs.var(axis=1).sum() == pytest.approx(gini)


@pytest.mark.parametrize(
    ("method", "expected"), [(OrdinalTree(guess="mode"), 0), (OrdinalTree(), 1), (CostTree(), 2)]
)
def test_each_tree_guesses_by_its_own_loss(method, expected):
    # Class 2 is common elsewhere, so under the cost matrix it is cheap to predict.
    y = [0] * 45 + [1] * 25 + [2] * 30 + [2] * 900 + [None]
    frame = pd.DataFrame({"y": y, "x": [0] * 100 + [1] * 900 + [0]})
    completed = frame.mi.declare(ordinal="y").impute(1, method=BestGuess(method), seed=1)[0]
    assert completed.y.iloc[-1] == expected


def test_the_cost_tree_has_the_losses_of_podolskys_figures():
    classes = Classes(np.repeat(np.arange(3), [10, 20, 70]), np.arange(3.0), True)
    figure_1 = np.array([[0, 80 / 10, 30 / 10], [90 / 20, 0, 30 / 20], [90 / 70, 80 / 70, 0]])
    figure_2 = np.array([[0, 1, 2], [1, 0, 1], [2, 1, 0]])
    assert CostTree().costs(classes) == pytest.approx(figure_1 * figure_2)


def test_the_cost_tree_guesses_as_rpart_does():
    """rpart 4.1.19 with those figures as its loss. Their transpose gives 0, 2, 2, 2."""
    counts = np.array([[120, 30, 10], [20, 200, 200], [55, 110, 290], [5, 60, 900]])
    x, y = np.indices(counts.shape).reshape(2, -1).repeat(counts.ravel(), axis=1)
    frame = pd.DataFrame({"x": [*x, 0, 1, 2, 3], "y": [*y, None, None, None, None]})
    completed = frame.mi.declare(ordinal="y").impute(1, method=BestGuess("cost_tree"), seed=1)[0]
    assert completed.y[-4:].tolist() == [0, 1, 2, 2]


def test_the_criteria_of_the_forest():
    rng, borders = np.random.default_rng(0), np.array([0, 0.2, 0.7, 1])
    codes, chances = rng.choice(3, 200, p=[0.1, 0.3, 0.6]), rng.dirichlet([1, 1, 1], 200)
    means = np.column_stack((codes - 1 + rng.normal(size=200), FAINT * chances))
    guessed = np.digitize(ndtr(means[:, 0]), borders[1:-1])
    youden = [balanced_accuracy_score(codes == j, guessed == j, adjusted=True) for j in range(3)]
    expected = {
        "probability": 200 * dfi.metrics.ranked_probability_score(codes, chances),
        "equal": -sum(youden),
        "proportional": -np.bincount(codes) @ youden,
    }
    for criterion, loss in expected.items():
        assert OrdinalForest(criterion=criterion)._loss(means, codes, borders) == pytest.approx(
            loss
        )


def test_the_forest_averages_the_best_fifth_of_its_candidates(holed, monkeypatch):
    tried, used, scores = [], [], ordinal_forest._scores
    monkeypatch.setattr(OrdinalForest, "_loss", lambda *args: tried.append(args[3]) or args[3][1])
    monkeypatch.setattr(ordinal_forest, "_scores", lambda cuts: used.append(cuts) or scores(cuts))
    filled(holed, OrdinalForest(n_trees=10, n_candidates=10))
    assert len(tried) == 10
    np.testing.assert_allclose(used[-1], np.mean(sorted(tried, key=lambda b: b[1])[:2], axis=0))


@pytest.mark.parametrize("method", ["cost_tree", "ordinal_tree", "quadratic_tree", FOREST], ids=str)
def test_importance_ranks_the_predictors(truth, flavour, method):
    found = flavour(truth).mi.declare(ordinal="y").variable_importance("y", method, seed=1)
    assert list(found["predictor"]) == ["x", "z", "noise"]
    assert found["importance"].sum() == pytest.approx(1)


def test_an_overconfident_classifier_is_recalibrated(truth, holed):
    copies = holed.pipe(lambda d: d.assign(**{f"x{i}": d.x for i in range(8)}))
    drawn = filled(copies, GaussianNB())
    assert dfi.metrics.share_distance(truth.y[drawn.index], drawn) < 0.08


def test_bad_settings(holed):
    with pytest.raises(ValueError, match="Did you mean 'svm'"):
        BestGuess("svn")
    with pytest.raises(ValueError, match="impurity"):
        OrdinalTree("cubic")
    with pytest.raises(ValueError, match="no importance"):
        holed.variable_importance("y", "svm")
    many = pd.DataFrame({"y": [*range(60)] * 5 + [None], "x": 0}).mi.declare(nominal="y")
    with pytest.raises(dfi.DataError, match="60 different values"):
        many.impute(1, method="svm")
