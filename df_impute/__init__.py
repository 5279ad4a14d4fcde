"""Multiple imputation for survey data. Importing it adds `df.mi` to pandas and polars frames."""

from df_impute import datasets, methods
from df_impute.errors import DataError, ImputationWarning, SchemaError
from df_impute.interface import accessor as _accessor
from df_impute.interface.estimates import Estimates
from df_impute.interface.imputed import MultiplyImputed
from df_impute.interface.schema import Schema
from df_impute.interface.survey import Survey
from df_impute.schema import Brackets, Flags, Replicates

__all__ = [
    "Brackets",
    "DataError",
    "Estimates",
    "Flags",
    "ImputationWarning",
    "MultiplyImputed",
    "Replicates",
    "Schema",
    "SchemaError",
    "Survey",
    "datasets",
    "methods",
]

_accessor.register()
