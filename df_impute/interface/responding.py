"""The verbs of `Survey` that model unit nonresponse."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from df_impute import limits, memory
from df_impute.frames.libraries import Frame, library_of
from df_impute.interface.declared import Declared
from df_impute.interface.estimators import Columns
from df_impute.interface.imputing import fixed_seed

if TYPE_CHECKING:
    from df_impute.interface.posterior import ResponseModel

_BYTES_PER_DRAW = 32  # of one coefficient, with the copies that its diagnostics make


class Responding(Declared[Frame]):
    def response_model(
        self,
        formula: str,
        *,
        seed: int | np.random.Generator | None = None,
        chains: int = 4,
        iterations: int = 2000,
        burn_in: int | None = None,
        auxiliary: Columns = (),
        at_most: str | int | Mapping[Any, int] | None = None,
        total: str | int | Mapping[Any, int] | None = None,
        within: Columns | None = None,
        prior_mean: float | Mapping[str, float] | Literal["complete"] = 0.0,
        prior_precision: float | Mapping[str, float] | None = None,
        prior_variance: tuple[float, float] = (1.0, 1.0),
        method: Any = "cart",
        n_jobs: int | None = None,
    ) -> "ResponseModel[Frame]":
        """Ask who took part, by a Bayesian probit whose covariates and flag may have holes.

        The frame has a row for everyone who was sampled. A declared ``group=`` gets a random
        intercept. Every sweep of the Gibbs sampler draws the holes anew.

        Parameters
        ----------
        formula : str
            Such as ``"took_part ~ sex + mark"``.
        seed : int, optional
            The same seed gives the same draws for any `n_jobs` and in either frame library.
        chains, iterations : int
            The number of chains, and the sweeps of each.
        burn_in : int, optional
            How many of these sweeps to discard. By default a quarter.
        auxiliary : list of str, optional
            Columns outside the formula that help to draw the covariates.
        at_most, total : str, int or dict, optional
            The greatest or the exact number of participants in each cell of `within`, which
            restricts the unknown flags: a column, one number for all, or a dict by cell.
        within : str or list of str, optional
            The columns that make the cells. By default the group, or else there is one cell.
        prior_mean : float, dict or "complete"
            Of the coefficients: one for all, some by term, or the complete cases' estimates.
        prior_precision : float or dict, optional
            One over their prior variance. By default 0.01 on the scale of standardised columns.
        prior_variance : (float, float)
            The shape and scale of the inverse gamma prior of the groups' variance.
        method : str, method or dict
            How to draw the covariates, as for `impute`.
        n_jobs : int, optional
            Chains to run at once.

        Examples
        --------
        >>> import numpy as np, pandas as pd, df_impute as dfi
        >>> mark, luck = np.random.default_rng(1).normal(size=(2, 500))
        >>> frame = pd.DataFrame({"took_part": mark + luck > 0, "mark": mark})
        >>> frame.loc[::10, "mark"] = np.nan
        >>> model = frame.mi.response_model("took_part ~ mark", chains=2, iterations=1500, seed=1)
        >>> round(model.draws["mark"].mean())
        1
        """
        # formulaic is slow to import.
        from df_impute.interface import participation, quotas, response

        chains = limits.positive("chains", chains, limits.CHAINS)
        iterations = limits.positive("iterations", iterations, limits.ITERATIONS)
        burn_in = iterations // 4 if burn_in is None else burn_in
        if not isinstance(burn_in, int | np.integer) or not 0 <= burn_in <= iterations - 4:
            raise ValueError(
                f"burn_in must be a whole number that leaves at least 4 of the {iterations:,} "
                f"iterations; got {burn_in!r:.40}."
            )
        schedule = response.Schedule(chains, iterations, burn_in, fixed_seed(seed), n_jobs)
        data = participation.Participation(self._frame, self._validated, formula, auxiliary, method)
        memory.require(
            _BYTES_PER_DRAW * chains * iterations * len(data.terms),
            f"Keeping {chains:,} chains of {iterations:,} iterations",
            "Lower chains= or iterations=.",
        )
        ceilings = quotas.read_quotas(data, at_most, total, within)
        prior = response.read_prior(data, prior_mean, prior_precision, prior_variance)
        return response.estimate(data, ceilings, prior, schedule, library_of(self._frame))
