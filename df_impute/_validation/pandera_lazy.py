"""pandera's schema for polars, made to check the values of a LazyFrame too."""

from typing import Any

import pandera.polars
import polars as pl


class DataFrameSchema(pandera.polars.DataFrameSchema):
    """pandera checks only a LazyFrame's names and dtypes, and would pass every broken rule."""

    def validate(self, check_obj: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(check_obj, pl.LazyFrame):
            return super().validate(check_obj.collect(), *args, **kwargs).lazy()
        return super().validate(check_obj, *args, **kwargs)

    @classmethod
    def get_backend(cls, *args: Any, **kwargs: Any) -> Any:
        # Backends are registered for the exact class.
        return pandera.polars.DataFrameSchema.get_backend(*args, **kwargs)
