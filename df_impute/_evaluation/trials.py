"""Hide known values of a column, impute them with each method, and score the results."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._evaluation.blanking import without
from df_impute._evaluation.mechanisms import Pattern, Risk
from df_impute._evaluation.scorecard import Scorecard
from df_impute._imputation.chain.engine import run_chains
from df_impute._imputation.plan.planner import Plan
from df_impute._imputation.request import Request
from df_impute._runtime.parallel import Progress, run_all
from df_impute._schema.questionnaire import Questionnaire
from df_impute._schema.three_valued_logic import YES
from df_impute.errors import DataError

_FEWEST_CELLS = 2


class Trial(NamedTuple):
    """One method on one set of holes. `transitions` is None for numbers."""

    mechanism: str
    prop: float
    method: str
    repeat: int
    hidden: int
    best_guess: bool
    scores: dict[str, float]
    transitions: Ints | None


@dataclass(frozen=True)
class Study:
    """What all trials share. Each method sees the same holes, so that comparisons are paired."""

    questionnaire: Questionnaire
    name: str
    request: Request
    methods: Mapping[str, Any]
    m: int
    seed: int

    def run(
        self,
        mechanisms: Mapping[str, Pattern],
        props: Sequence[float | None],
        repeats: int,
        n_jobs: int | None,
    ) -> list[Trial]:
        jobs = []
        for label, pattern in mechanisms.items():
            risk = Risk(self.questionnaire, pattern, self._rng(label), self.request.left_out)
            recoverable = self._recoverable(risk.eligible)
            for given, repeat in product(props, range(repeats)):
                prop = float(risk.usual_prop if given is None else given)
                rng = self._rng(label, prop, repeat)
                hidden = np.flatnonzero(risk.draw(prop, rng, recoverable))
                if min(len(hidden), risk.eligible.sum() - len(hidden)) < _FEWEST_CELLS:
                    raise DataError(
                        f"A share of {prop:g} hides {len(hidden):,} of the {risk.eligible.sum():,} "
                        f"answers in {self.name!r}. Choose props= that hide and keep several."
                    )
                seeds = rng.integers(2**53, size=self.m).tolist()
                jobs += [(label, prop, method, repeat, hidden, seeds) for method in self.methods]
        return run_all(_trial, self, jobs, n_jobs, len(jobs) * self.m, "Evaluating")

    def _recoverable(self, answered: Mask) -> Mask:
        """An answer that is the only sign of an open filter might come back as a skip."""
        rest = without(self.questionnaire, {self.name: answered})
        return np.asarray(answered & (rest.known[self.name].asked == YES))

    def _rng(self, *key: object) -> np.random.Generator:
        """Keyed by name, so that adding a mechanism or a rate leaves the other results alone."""
        return np.random.default_rng([self.seed, *repr(key).encode()])


def _trial(
    study: Study,
    progress: Progress,
    mechanism: str,
    prop: float,
    method: str,
    repeat: int,
    hidden: Ints,
    seeds: list[int],
) -> Trial:
    name = study.name
    truth = study.questionnaire.resolved
    given = study.methods[method]
    rows = np.zeros(len(truth[name].values), dtype=bool)
    rows[hidden] = True
    request = replace(study.request, method={name: given}, columns=[name])
    holed = without(study.questionnaire, {name: rows})
    best_guess = bool(getattr(given, "best_guess", False))
    if best_guess:
        # Shares are kept over all the cells that a method fills, so leave the real holes out.
        column = holed.table[name]
        column = replace(column, skipped=column.skipped | truth[name].missing)
        holed = Questionnaire(holed.schema, holed.table | {name: column})
    plan = Plan(holed, request)
    draws: list[Floats] = []
    # Other threads would stretch the time on the clock.
    start = time.thread_time()
    for seed in seeds:
        if not (best_guess and draws):  # a best guess is the same every time
            run = run_chains(plan, 1, seed, plan.sweeps, 1, {})
            draws.append(run.column(0, name).values[hidden])
        progress.tick()
    seconds = (time.thread_time() - start) / len(draws)
    card = Scorecard(plan, truth[name], hidden, np.array(draws))
    scores = card.all() | {"seconds": seconds}
    return Trial(mechanism, prop, method, repeat, len(hidden), best_guess, scores, card.transitions)
