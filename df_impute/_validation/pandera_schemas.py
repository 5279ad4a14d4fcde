"""The pandera schema of a questionnaire. pandera is slow to import, so it loads on first use.

Our checks are functions, and not pandera's built-in ones. Those would refuse a missing code or a
label in other case, and they judge NaN differently in the two libraries.
"""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib import import_module
from typing import Any

import pandas as pd
import polars as pl

from df_impute._frames.encoding import Reading
from df_impute._frames.libraries import library_of, names_of
from df_impute._schema import json_format
from df_impute._schema.declarations import Declarations
from df_impute._schema.questionnaire import Questionnaire
from df_impute._validation.pandera_batches import Batches
from df_impute._validation.schema_checks import Check, checks
from df_impute.errors import SchemaError, suggestion

# Decodes the columns that a check needs, from the frame that pandera hands to it.
Reader = Callable[[Any, Check], tuple[Reading, Questionnaire]]

METADATA_KEY = "df_impute"
# pandera puts every failing row into its message, unless it is given a limit.
_SHOWN_FAILURES = 5
# pandera would take these names for patterns, or miss the integer label that they stand for.
_UNUSABLE_NAME = re.compile(r"-?\d+|\^.*\$|\*")


def build(
    schema: Declarations, library: str, completed: bool = False, read: Reader | None = None
) -> Any:
    """Levels and bounds as checks on their columns, and all other rules as checks on the frame."""
    libraries = ("pandas", "polars")
    if library not in libraries:
        raise SchemaError(f"There is no library {library!r}. {suggestion(library, libraries)}")
    pandera = import_module(f"pandera.{library}")
    read = read or Batches(schema, completed).read
    on_column: dict[str, list[Any]] = {
        name: []
        for name in schema.mentioned
        if (completed or name not in schema.derived) and not _UNUSABLE_NAME.fullmatch(name)
    }
    on_frame: list[Any] = []
    for check in checks(schema, completed):
        place = on_column.get(check.columns[0], on_frame) if check.stands_alone else on_frame
        passes = _on_pandas(check, read) if library == "pandas" else _on_polars(check, read)
        place.append(
            pandera.Check(
                passes, name=check.description, ignore_na=False, n_failure_cases=_SHOWN_FAILURES
            )
        )
    if library == "polars":
        pandera_class = import_module("df_impute._validation.pandera_lazy").DataFrameSchema
    else:
        pandera_class = pandera.DataFrameSchema
    return pandera_class(
        {name: pandera.Column(checks=own, nullable=True) for name, own in on_column.items()},
        checks=on_frame,
        metadata={METADATA_KEY: json_format.to_json(schema)},  # so that `declare` can take it back
    )


def accepts(frame: Any, reading: Reading, questionnaire: Questionnaire) -> bool:
    """Run the pandera schema on a frame, in the frame's own library.

    The frame has been decoded already, so the checks share that work and do not repeat it.
    """
    import pandera.errors

    library = library_of(frame).name
    pandera_schema = build(reading.schema, library, read=lambda *_: (reading, questionnaire))
    if library == "pandas":  # columns go by text, and rows by position
        frame = frame.set_axis(names_of(frame), axis="columns").reset_index(drop=True)
    try:
        # `inplace` spares pandas a copy. Not `lazy`: that report crashes on some polars dtypes.
        with switched_on():
            pandera_schema.validate(frame, inplace=library == "pandas")
    except pandera.errors.SchemaError:
        return False
    return True


def switched_on() -> AbstractContextManager[None]:
    """A global switch or an environment variable must not turn off what `declare` checks."""
    from pandera.config import ValidationDepth, config_context

    return config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA)


def _on_pandas(check: Check, read: Reader) -> Callable[[Any], Any]:
    def passes(data: Any) -> Any:
        frame = data.to_frame(check.columns[0]) if isinstance(data, pd.Series) else data
        return pd.Series(~check.failing(*read(frame, check)), index=data.index, copy=False)

    return passes


def _on_polars(check: Check, read: Reader) -> Callable[[Any], Any]:
    def passes(data: Any) -> Any:
        return pl.LazyFrame({"passes": ~check.failing(*read(data.lazyframe.collect(), check))})

    return passes
