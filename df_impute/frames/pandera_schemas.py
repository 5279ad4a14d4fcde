"""Our checks as pandera schemas. pandera is slow to import, so it loads on first use."""

import re
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from df_impute.arrays import Mask
from df_impute.errors import SchemaError, suggestion
from df_impute.frames.checks import Check, checks
from df_impute.frames.encoding import Reading
from df_impute.frames.libraries import names_of
from df_impute.schema import Declarations
from df_impute.schema.questionnaire import Questionnaire

_SHOWN_FAILURES = 5


def for_pipeline(schema: Declarations, library: str, completed: bool) -> Any:
    """A schema for the user's own frames. Each check reads just the columns that it needs."""
    if library not in (libraries := ("pandas", "polars")):
        raise SchemaError(f"There is no library {library!r}. {suggestion(library, libraries)}")

    def failing(check: Check, frame: Any) -> Mask:
        present = names_of(frame)
        names = [
            n for n in schema.with_ancestors(check.columns) if n in present or n in schema.derived
        ]
        reading = Reading(frame, schema, names, completed, brackets=True)
        return check.failing(reading, Questionnaire(schema, reading.table))

    required = [name for name in schema.mentioned if completed or name not in schema.derived]
    # pandera would take these names for patterns, or miss an integer label. The checks need them.
    required = [name for name in required if not re.fullmatch(r"-?\d+|\^.*\$|\*", name)]
    return _build(library, required, checks(schema, completed), failing)


def failures(
    all_checks: Iterable[Check], reading: Reading, questionnaire: Questionnaire
) -> dict[Check, Mask]:
    """Run the checks through pandera on a frame that has been read, and give those that fail."""
    from pandera.config import ValidationDepth, config_context
    from pandera.errors import SchemaErrors

    outcomes = {check: check.failing(reading, questionnaire) for check in all_checks}
    pandera_schema = _build("polars", [], outcomes, lambda check, _: outcomes[check])
    try:
        # A global switch or an environment variable must not turn these checks off.
        with config_context(
            validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA
        ):
            pandera_schema.validate(pl.DataFrame({"row": np.arange(reading.length)}), lazy=True)
    except SchemaErrors as report:
        failed = {error.check.name for error in report.schema_errors}
        return {check: rows for check, rows in outcomes.items() if check.description in failed}
    return {}


def _build(
    library: str,
    required: list[str],
    all_checks: Iterable[Check],
    failing: Callable[[Check, Any], Mask],
) -> Any:
    pandera = import_module(f"pandera.{library}")

    def as_pandera(check: Check) -> Any:
        def passes(data: Any) -> Any:
            if library == "pandas":
                return pd.Series(~failing(check, data), index=data.index)
            return pl.LazyFrame({"passes": ~failing(check, data.lazyframe.collect())})

        return pandera.Check(
            passes, name=check.description, ignore_na=False, n_failure_cases=_SHOWN_FAILURES
        )

    return pandera.DataFrameSchema(
        {name: pandera.Column(nullable=True) for name in required},
        checks=[as_pandera(check) for check in all_checks],
    )
