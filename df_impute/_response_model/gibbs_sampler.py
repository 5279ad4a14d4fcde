"""The sampler of the response model: covariates by CART, unknown flags, then the probit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable
from df_impute._imputation.chain.sweeps import Chain
from df_impute._imputation.plan.planner import Plan
from df_impute._imputation.request import Request
from df_impute._response_model.marginal_effects import MarginalEffects
from df_impute._response_model.probit_updates import Parameters, ProbitSampler
from df_impute._response_model.unknown_flags import Quotas
from df_impute._runtime.parallel import Progress
from df_impute._schema.questionnaire import Questionnaire
from df_impute.errors import DataError

_MEASURED_SWEEPS = 1000  # in each chain, for the marginal effects and the propensities


class CovariatePlan(Plan):
    """Redraws every column in every sweep, but leaves the `flag` to the probit model."""

    def __init__(self, questionnaire: Questionnaire, request: Request, flag: str | None) -> None:
        super().__init__(questionnaire, request)
        self.flag = flag

    @cached_property
    def repeats(self) -> list[bool]:
        return [step.name != self.flag for step in self.steps]

    def begin(self, seed: np.random.SeedSequence) -> Chain:
        chain = Chain(self, seed, lambda: None)
        chain.start()
        chain.traces.clear()  # the probit's own draws show the mixing
        return chain


def current(chain: Chain, names: Sequence[str], rows: Ints) -> ArrayTable:
    """These columns as the chain has them now. They must have a value in all of `rows`."""
    table = {name: chain.plan.table[name] for name in names}
    for name in names:
        values = chain.state.cells[name].values.astype(np.float64, copy=False)
        empty = rows[np.isnan(values[rows])]
        if len(empty):
            raise DataError(
                f"{name!r} is skipped or cannot be drawn in row {empty[0]}, and the model needs it "
                "for everyone who was asked to take part. Declare skip_values= for it, or drop it."
            )
        table[name] = replace(table[name], values=values)
    return table


class Trace(NamedTuple):
    """What one chain kept.

    Attributes
    ----------
    parameters : (draws, k) the coefficients, and then the group variance if there are groups.
    effects : (measured draws, 2, effects), as `MarginalEffects.at` gives them.
    propensity, took_part : (rows,) the means of the chance to take part, and of the flag.
    """

    parameters: Floats
    effects: Floats
    propensity: Floats
    took_part: Floats


@dataclass(frozen=True, eq=False)
class Sampler:
    """What the chains share.

    Attributes
    ----------
    names : the covariates' columns.
    y : (rows,) 0, 1 or NaN, for the rows of `margins`.
    codes : the values that stand for 0 and 1 in the flag's column.
    """

    plan: CovariatePlan
    probit: ProbitSampler
    margins: MarginalEffects
    names: Sequence[str]
    y: Floats
    codes: Floats
    quotas: Quotas

    def run(
        self, progress: Progress, seed: np.random.SeedSequence, sweeps: int, burn_in: int
    ) -> Trace:
        """Run one chain."""
        chain = self.plan.begin(seed)
        rng = chain.context.rng
        rows = self.margins.rows
        build = self.margins.build
        redraws = any(self.plan.repeats)
        changing = [name for name in self.names if name in self.plan.rows]

        y = self.y.copy()
        unknown = np.flatnonzero(np.isnan(y))
        table = current(chain, self.names, rows)
        x = build(table, rows)
        parameters = self.probit.start(np.delete(x, unknown, 0), np.delete(y, unknown), rng)

        kept = []
        effects = []
        sums = np.zeros((2, len(y)))  # of the chance to take part, and of the flag
        every = math.ceil((sweeps - burn_in) / _MEASURED_SWEEPS)
        for sweep in range(-burn_in, sweeps - burn_in):
            if redraws:
                chain.sweep(first=False)
                table |= current(chain, changing, rows)
                old_x = x
                x = build(table, rows)
                parameters = self.probit.follow(parameters, old_x, x, self.y)

            # The flags are drawn with the latent values integrated out, so those must come next.
            predictor = x @ parameters.coefficients + parameters.intercepts
            y[unknown] = self.quotas.draw(predictor[unknown], rng)
            parameters = self.probit.update(x, y, predictor, parameters.variance, rng)

            if redraws and self.plan.flag is not None:
                # The new flags predict the covariates in the next sweep.
                holes = self.plan.table[self.plan.flag].missing[rows]
                chain.state.set(self.plan.flag, rows[holes], self.codes[y[holes].astype(np.intp)])
            if sweep >= 0:
                kept.append(_flat(self.probit, parameters))
            if sweep >= 0 and sweep % every == 0:
                fixed = x @ parameters.coefficients
                effects.append(self.margins.at(table, fixed, parameters))
                sums[0] += special.ndtr(fixed + parameters.intercepts)
                sums[1] += y
            progress.tick()
        propensity, took_part = sums / len(effects)
        return Trace(np.array(kept), np.array(effects), propensity, took_part)


def sample_complete(
    data: tuple[ProbitSampler, Floats, Floats],
    progress: Progress,
    seed: np.random.SeedSequence,
    sweeps: int,
    burn_in: int,
) -> Floats:
    """One chain of the probit model, on an x and a y without holes."""
    probit, x, y = data
    rng = np.random.default_rng(seed)
    parameters = probit.start(x, y, rng)
    draws = []
    for _ in range(sweeps):
        predictor = x @ parameters.coefficients + parameters.intercepts
        parameters = probit.update(x, y, predictor, parameters.variance, rng)
        draws.append(_flat(probit, parameters))
        progress.tick()
    return np.array(draws[burn_in:])


def _flat(probit: ProbitSampler, parameters: Parameters) -> Floats:
    if probit.group is None:
        return parameters.coefficients
    return np.append(parameters.coefficients, parameters.variance)
