"""Multiple imputation for survey data. Importing it adds `df.mi` to pandas and polars frames."""

from df_impute.errors import DataError, ImputationWarning, SchemaError
from df_impute.interface.schema import Schema
from df_impute.schema import Brackets, Flags, Replicates

__all__ = [
    "Brackets",
    "DataError",
    "Flags",
    "ImputationWarning",
    "Replicates",
    "Schema",
    "SchemaError",
]
