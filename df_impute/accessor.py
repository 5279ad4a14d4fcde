"""`df.mi`, for pandas and polars frames."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Generic

import pandas as pd
import polars as pl

from df_impute._frames.libraries import Frame
from df_impute.schema import AnySchema, Schema, with_declarations
from df_impute.survey import Survey


class Accessor(Generic[Frame]):
    """`declare`, and every verb of `Survey` under the schema that the dtypes imply."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    @wraps(Survey.declare)
    def declare(self, schema: AnySchema = None, /, **declarations: Any) -> Survey[Frame]:
        return Survey(*with_declarations(self._frame, Schema(), schema, declarations))

    def __repr__(self) -> str:
        return f"df.mi offers: {', '.join(name for name in dir(self) if name[0] != '_')}"


def _on_a_bare_frame(verb: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(verb)
    def run(self: Accessor[Any], *args: Any, **kwargs: Any) -> Any:
        result = verb(Survey(self._frame), *args, **kwargs)
        # A verb that gives a changed survey gives a bare frame for a bare frame. A calibrated
        # one stays a survey, since its standard errors need the totals.
        is_plain = isinstance(result, Survey) and result.schema.calibration is None
        return result.data if is_plain else result

    return run


def register() -> None:
    for name in dir(Survey):
        verb = getattr(Survey, name)
        if callable(verb) and not name.startswith("_") and name not in ("declare", "pipe"):
            setattr(Accessor, name, _on_a_bare_frame(verb))
    pd.api.extensions.register_dataframe_accessor("mi")(Accessor)
    pl.api.register_dataframe_namespace("mi")(Accessor)
    pl.api.register_lazyframe_namespace("mi")(Accessor)
