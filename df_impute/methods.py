"""The methods that have settings, and the `Task` that a method of your own is given.

Pass one as ``method=``, or a name from `NAMES`, or any scikit-learn estimator. Your own method is
a function that takes a `Task`, fits a model, and returns a function that draws for recipients.

Examples
--------
>>> import df_impute as dfi
>>> def hot_deck(task):
...     return lambda which: task.rng.choice(task.y, size=len(which))
>>> len(dfi.datasets.household_survey(300).impute(m=2, method=hot_deck))
2
"""

from df_impute._imputation.methods.best_guess import BestGuess
from df_impute._imputation.methods.cart import Cart
from df_impute._imputation.methods.ordinal.ordinal_forest import OrdinalForest
from df_impute._imputation.methods.ordinal.ordinal_trees import CostTree, OrdinalTree
from df_impute._imputation.methods.ordinal.svm_and_network import NeuralNetwork, Svm
from df_impute._imputation.methods.pmm import Pmm
from df_impute._imputation.methods.registry import NAMES
from df_impute._imputation.methods.task import Task

__all__ = [
    "NAMES",
    "BestGuess",
    "Cart",
    "CostTree",
    "NeuralNetwork",
    "OrdinalForest",
    "OrdinalTree",
    "Pmm",
    "Svm",
    "Task",
]
