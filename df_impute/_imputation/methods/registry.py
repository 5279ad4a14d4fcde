"""The methods by name, and the kinds of column that each can take."""

from typing import Any, NamedTuple

from df_impute._arrays.columns import Kind
from df_impute._imputation.methods import guide_and_forest, parametric
from df_impute._imputation.methods.cart import Cart
from df_impute._imputation.methods.default.auto import auto
from df_impute._imputation.methods.joint_normal import joint_normal
from df_impute._imputation.methods.ordinal.ordinal_forest import OrdinalForest
from df_impute._imputation.methods.ordinal.ordinal_trees import CostTree, OrdinalTree
from df_impute._imputation.methods.ordinal.svm_and_network import NeuralNetwork, Svm
from df_impute._imputation.methods.pmm import Pmm
from df_impute._imputation.methods.task import Method, Target
from df_impute._imputation.methods.user_methods import Checked, FromEstimator
from df_impute.errors import DataError, suggestion

METHODS: dict[str, Method] = {
    "auto": auto,
    "cart": Cart(),
    "pmm": Pmm(),
    "bootstrap_pmm": Pmm(donors=1, bootstrap=True),
    "linear": parametric.linear,
    "logistic": parametric.multinomial,
    "multinomial": parametric.multinomial,
    "proportional_odds": parametric.proportional_odds,
    "joint_normal": joint_normal,
    **guide_and_forest.METHODS,
    "cost_tree": CostTree(),
    "ordinal_tree": OrdinalTree("absolute"),
    "quadratic_tree": OrdinalTree("quadratic"),
    "ordinal_forest": OrdinalForest(),
    "svm": Svm(),
    "neural_network": NeuralNetwork(),
}
# "parametric" stands for the one of these that suits each column.
_PARAMETRIC = {
    Kind.BINARY: "logistic",
    Kind.NOMINAL: "multinomial",
    Kind.ORDINAL: "proportional_odds",
}
NAMES = (*METHODS, "parametric")
_NEVER_FOR = {"linear": (Kind.NOMINAL,), "proportional_odds": (Kind.NOMINAL,)}


class Chosen(NamedTuple):
    name: str
    method: Method


def check(given: Any) -> None:
    """Refuse what is no method, before any work."""
    if isinstance(given, str) and given not in NAMES:
        raise ValueError(f"There is no method {given!r}. {suggestion(given, NAMES)}")
    if isinstance(given, type) or not (
        isinstance(given, str) or callable(given) or hasattr(given, "fit")
    ):
        raise ValueError(
            f"A method is a name, a scikit-learn estimator or a function; got {given!r:.80}."
        )


def describe(given: Any) -> str:
    return given if isinstance(given, str) else getattr(given, "__name__", repr(given))


def choose(given: Any, target: Target) -> Chosen:
    column = target.column
    if hasattr(given, "fit"):
        return Chosen(describe(given), FromEstimator(given))
    if not isinstance(given, str):
        ours = type(given).__module__.startswith(f"{__package__}.")
        return Chosen(describe(given), given if ours else Checked(given))
    if given == "parametric":
        given = _PARAMETRIC.get(column.kind, "logistic" if target.has_classes else "linear")
    if column.kind in _NEVER_FOR.get(given, ()) and len(target.support) > 2:
        raise DataError(
            f"{column.name!r} is {column.kind}, which method {given!r} cannot draw. Declare it "
            'ordinal=, or use method="parametric" to give each column the model that suits it.'
        )
    return Chosen(given, METHODS[given])
