"""The result of `regress`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from df_impute._estimation.estimates import Estimates
from df_impute._estimation.pooling.scales import Exponential
from df_impute._estimation.regression.model_description import ModelDescription
from df_impute._frames.libraries import Frame


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegressionEstimates(Estimates[Frame]):
    """A model's coefficients, with what one asks after a regression."""

    _description: ModelDescription

    def _shown(self) -> tuple[str, dict[str, Any], Sequence[str]]:
        title, columns, notes = super()._shown()
        if self._description.family != "cox" or isinstance(self._scale, Exponential):
            return title, columns, notes
        limits = (np.exp(columns[name]) for name in ("estimate", "conf_low", "conf_high"))
        columns["hazard ratio (95% CI)"] = [
            "-" if np.isnan(ratio) else f"{ratio:#.3g} ({low:#.3g}, {high:#.3g})"
            for ratio, low, high in zip(*limits, strict=True)
        ]
        return title, columns, notes
