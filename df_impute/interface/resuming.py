"""Take the chains of an earlier run further."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from df_impute import limits
from df_impute.errors import DataError, few
from df_impute.frames.completed import Completed, Drawn
from df_impute.imputation.engine import run_chains
from df_impute.imputation.methods.registry import NAMES
from df_impute.imputation.plan import Plan
from df_impute.interface import imputing


def resumed(drawn: Completed, iterations: int, method: Any, n_jobs: int | None) -> Drawn:
    if not isinstance(drawn, Drawn):
        raise DataError("Only the result of impute has chains. Resume it before any pipe.")
    iterations = limits.positive("iterations", iterations, limits.ITERATIONS)
    run = drawn.run
    settings = run.settings
    if settings.get("shifts"):
        raise DataError("More sweeps would wash out the shift. Resume first, and then shift.")
    method = drawn.request.method if method is None else method
    given = method.values() if isinstance(method, Mapping) else [method]
    if unknown := [each for each in given if isinstance(each, str) and each not in NAMES]:
        raise DataError(f"A file holds no code, so pass {few(unknown)} again, as method=.")
    options = {k: settings[k] for k in ("columns", "exclude", "predictors", "analysis", "family")}
    request = imputing.read_request(drawn.validated, method, **options)
    plan = Plan(drawn.validated.questionnaire, request)
    if changed := [name for name in run.methods if plan.methods.get(name) != run.methods[name]]:
        raise DataError(
            f"{changed[0]!r} was drawn by {run.methods[changed[0]]}. Resume with the same method, "
            "or impute anew."
        )
    same = plan.rows.keys() == run.rows.keys()
    if not same or not all(np.array_equal(plan.rows[n], rows) for n, rows in run.rows.items()):
        raise DataError("This release would fill other cells than the saved run did. Impute anew.")
    run = run_chains(plan, len(drawn), settings["seed"], iterations, n_jobs, settings, run)
    return Drawn(drawn.source, drawn.schema, drawn.validated, request, run)
