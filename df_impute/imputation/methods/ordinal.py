"""Methods for ordinal items. Proportional odds and PMM serve other columns too, and live apart."""

from df_impute.imputation.methods.learners import NeuralNetwork, Svm
from df_impute.imputation.methods.ordinal_forest import OrdinalForest
from df_impute.imputation.methods.ordinal_trees import CostTree, OrdinalTree
from df_impute.imputation.task import Method

METHODS: dict[str, Method] = {
    "cost_tree": CostTree(),
    "ordinal_tree": OrdinalTree("absolute"),
    "quadratic_tree": OrdinalTree("quadratic"),
    "ordinal_forest": OrdinalForest(),
    "svm": Svm(),
    "neural_network": NeuralNetwork(),
}
