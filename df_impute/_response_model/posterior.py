"""Estimates that are summaries of a Markov chain's draws, and the result of `response_model`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._display.figure_style import require_matplotlib
from df_impute._estimation.estimates import Estimates
from df_impute._estimation.hypothesis_tests.hypotheses import Hypothesis
from df_impute._estimation.pooling.rubins_rules import Analysis, Pooled, pool
from df_impute._estimation.pooling.scales import Scale, Shown, critical_value
from df_impute._frames.libraries import Frame
from df_impute._numerics import chain_mixing
from df_impute._schema.coercion import Columns, names_in
from df_impute.errors import SchemaError, suggestion

if TYPE_CHECKING:
    from matplotlib.figure import Figure

VARIANCE = "(group variance)"
_MOST_PANELS = 20


@dataclass(frozen=True, eq=False)
class HighestDensity(Scale):
    """The shortest intervals that hold a given share of the (chains, draws, k) `samples`."""

    samples: Floats

    def show(self, pooled: Pooled, level: float) -> Shown:
        critical_value(np.inf, level)  # refuses a level that is no share
        ordered = np.sort(np.concatenate(list(self.samples)), axis=0)
        span = int(level * len(ordered))
        widths = ordered[span:] - ordered[: len(ordered) - span]
        start = np.argmin(widths, axis=0)
        terms = np.arange(ordered.shape[1])
        return Shown(pooled.estimate, 1.0, ordered[start, terms], ordered[start + span, terms])


def summarised(terms: Sequence[str], samples: Floats, n: int) -> tuple[Pooled, HighestDensity]:
    """The means and covariance of (chains, draws, terms) samples, and their intervals."""
    flat = np.concatenate(list(samples))
    keys = [(term,) for term in terms]
    covariance = np.atleast_2d(np.cov(flat.T))
    sizes = {"n": np.full(len(terms), float(n))}
    pooled = pool([Analysis(keys, flat.mean(axis=0), covariance, sizes=sizes)])
    return pooled, HighestDensity(samples)


class Posterior(Estimates[Frame]):
    """Posterior means, standard deviations and highest-density intervals.

    `to_frame` adds the columns r_hat and ess. Its p_value is twice the posterior probability of
    the less likely sign. `test` takes the posterior to be normal.
    """

    @property
    def draws(self) -> dict[str, Floats]:
        """Each term's (chains, draws) array, which ``arviz.summary`` and its like take as it is."""
        return dict(zip(self.labels, np.moveaxis(self._samples, 2, 0).copy(), strict=True))

    def plot_chains(self, terms: Columns | None = None) -> "Figure":
        """Each chain's trace and autocorrelation, with a row for each term; by default 20."""
        require_matplotlib()
        from df_impute._response_model.posterior_plots import traces

        draws = self.draws
        names = self.labels[:_MOST_PANELS] if terms is None else names_in(terms)
        for name in names:
            if name not in draws:
                raise SchemaError(f"There is no term {name!r}. {suggestion(name, draws)}")
        return traces({name: draws[name] for name in names})

    def contrast(self, *combinations: Hypothesis | Sequence[Hypothesis]) -> "Posterior[Frame]":
        """The posterior of linear combinations of the terms, written as for `test`."""
        draws = replace(self.pooled, draws=np.concatenate(list(self._samples)))
        combined = self._constraints(combinations).apply(draws)
        samples = combined.draws.reshape(*self._samples.shape[:2], -1)
        names = [str(name) for name, *_ in combined.keys]
        pooled, scale = summarised(names, samples, int(self.pooled.sizes["n"][0]))
        title = f"Contrasts of: {self.title}"
        return Posterior(pooled, self._library, title, notes=self.notes, _scale=scale)

    def exp(self) -> Estimates[Frame]:
        raise ValueError("Probit coefficients are no log odds. See marginal_effects().")

    @property
    def _samples(self) -> Floats:
        return cast(HighestDensity, self._scale).samples

    def _columns(self, level: float) -> dict[str, Any]:
        columns = super()._columns(level)
        samples = self._samples
        for name in ("riv", "lambda", "relative_efficiency"):  # these belong to Rubin's rules
            del columns[name]
        positive = (samples > 0).mean(axis=(0, 1))
        size = chain_mixing.effective_size(samples)
        signless = np.isnan(columns["estimate"]) | (np.array(self.labels) == VARIANCE)
        return columns | {
            "p_value": np.where(signless, np.nan, 2 * np.minimum(positive, 1 - positive)),
            "fmi": np.full(len(size), np.nan),
            "mc_error": columns["std_error"] / np.sqrt(size),
            "r_hat": chain_mixing.r_hat(samples),
            "ess": size,
        }

    def _shown(self) -> tuple[str, dict[str, Any], Sequence[str]]:
        columns = self._columns(0.95)
        columns["ess"] = [f"{size:,.0f}" for size in columns["ess"]]
        names = "term", "estimate", "std_error", "conf_low", "conf_high", "r_hat", "ess"
        return self.title, {name: list(columns[name]) for name in names}, self.notes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ResponseModel(Posterior[Frame]):
    """The result of `response_model`.

    Attributes
    ----------
    complete_cases : Posterior
        The same model, fitted to the rows without holes.
    propensity : (rows,) array
        Each row's posterior mean chance to take part. NaN if it was not asked to.
    """

    complete_cases: Posterior[Frame]
    propensity: Floats
    _effects: Mapping[str, Posterior[Frame]] = field(repr=False)
    _weights: Floats = field(repr=False)

    def marginal_effects(
        self, kind: Literal["conditional", "population"] = "conditional"
    ) -> Posterior[Frame]:
        """The mean change in the chance to take part, by column.

        That is a derivative for a number, and the difference from the first level otherwise.
        "conditional" keeps each row in its group, and "population" averages over new groups.
        """
        if not self._effects:
            raise SchemaError("The model has no covariate with a marginal effect.")
        if kind not in self._effects:
            raise ValueError(f"There is no kind {kind!r}. {suggestion(kind, self._effects)}")
        return self._effects[kind]

    def weights(self) -> Floats:
        """Nonresponse-adjusted weights in the order of the rows, to add to the frame and declare.

        A participant gets the declared weight, or 1, over the propensity. All others get 0.
        """
        return self._weights.copy()

    def _shown(self) -> tuple[str, dict[str, Any], Sequence[str]]:
        title, columns, notes = super()._shown()
        complete = self.complete_cases.pooled
        beside = {"complete": list(complete.estimate), "complete_se": list(complete.std_error)}
        return title, columns | beside, notes
