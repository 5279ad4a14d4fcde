"""Multiple imputation for survey data. Importing it adds `df.mi` to pandas and polars frames."""

from importlib import import_module as _import_module
from typing import Any as _Any

from df_impute import accessor as _accessor
from df_impute import datasets, methods
from df_impute._estimation.estimates import Estimates
from df_impute._schema.compound_declarations import Brackets, Flags, Replicates
from df_impute._schema.known_totals import Calibration
from df_impute._tables.model_table import table
from df_impute._tables.table import Table
from df_impute.errors import DataError, ImputationWarning, SchemaError
from df_impute.imputed import MultiplyImputed, load
from df_impute.schema import Schema
from df_impute.survey import Survey, read

__all__ = [
    "Brackets",
    "Calibration",
    "DataError",
    "Estimates",
    "Flags",
    "ImputationWarning",
    "MultiplyImputed",
    "Replicates",
    "Schema",
    "SchemaError",
    "Survey",
    "Table",
    "datasets",
    "load",
    "methods",
    "read",
    "table",
]

_accessor.register()

# These load on first use, as some of them import scikit-learn.
_LAZY = {
    "Imputer": "df_impute._sklearn.imputer",
    "d_statistic": "df_impute.metrics",
}
_LAZY_MODULES = ("estimators", "metrics", "testing")


def __dir__() -> list[str]:
    return [*__all__, *_LAZY, *_LAZY_MODULES]


def __getattr__(name: str) -> _Any:
    if name in _LAZY:
        return getattr(_import_module(_LAZY[name]), name)
    if name in _LAZY_MODULES:
        return _import_module(f"df_impute.{name}")
    raise AttributeError(f"module 'df_impute' has no attribute {name!r}")
