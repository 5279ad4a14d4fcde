"""Draw the missing parts of a known total together.

Drawn one by one, the last part would take the remainder, whatever its sign. Here a row takes the
shares of a donor who resembles it, so that zeros and signs are those of real answers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._imputation import tuning
from df_impute._imputation.chain.guard import Guard
from df_impute._imputation.chain.state import State
from df_impute._imputation.methods.default.auto import bootstrap, donor_picker
from df_impute._imputation.methods.donors import Pick
from df_impute._imputation.methods.task import Predictors, Target, Task
from df_impute._imputation.methods.thinning import thinned
from df_impute._imputation.plan.never_meet import NeverMeet
from df_impute._imputation.plan.totals import Total

_TERMS_AT_ONCE = 2_000_000
_UNHEARD_OF = 10.0  # worse than any misfit, which is at most 2


@dataclass(frozen=True, eq=False)
class JointParts:
    """Draws the holes of `total` in `rows`. `target` is that of any one of its parts."""

    total: Total
    rows: Ints
    target: Target
    predictors: Predictors
    guards: Sequence[Guard]
    teaches: Mask
    never_meet: Sequence[NeverMeet]

    def draw(self, state: State, rng: np.random.Generator, is_rough: bool) -> Mask:
        """Store new parts, and mark the rows that got them. The others are drawn one by one."""
        values = np.full((len(self.guards), len(self.rows)), np.nan)
        misfits = np.full(len(self.rows), np.inf)

        def attempt(which: Ints, donors_terms: Floats) -> None:
            """Try (parts, which, donors) terms, and keep those that fit better than any before."""
            found, misfit = self._nearest(state, self.rows[which], donors_terms)
            better = misfit < misfits[which]
            values[:, which[better]] = found[:, better]
            misfits[which[better]] = misfit[better]

        # A single hole takes the remainder, and needs no donor.
        is_single = self._holes[:, self.rows].sum(axis=0) == 1
        attempt(np.flatnonzero(is_single), np.ones((len(values), is_single.sum(), 1)))

        waiting = np.flatnonzero(~is_single)
        if len(waiting) and len(self._donors) > 1:
            donors, pick = self._fit(state, rng, is_rough)
            for count in (*tuning.NEIGHBOURS_OF_A_TOTAL, tuning.STRANGERS_OF_A_TOTAL):
                n_batches = 1 + len(waiting) * count * len(values) // _TERMS_AT_ONCE
                for which in np.array_split(waiting, n_batches):
                    chosen: Ints
                    if count == tuning.STRANGERS_OF_A_TOTAL:
                        chosen = rng.integers(len(donors), size=(len(which), count))
                    else:
                        chosen = pick(np.repeat(which, count)).reshape(-1, count)
                    attempt(which, self._terms[:, donors[chosen]])
                waiting = waiting[misfits[waiting] >= _UNHEARD_OF]
                if not len(waiting):
                    break

        drawn = np.zeros(len(self.teaches), dtype=bool)
        drawn[self.rows[np.isfinite(misfits)]] = True
        for name, holes, own in zip(self.total.names, self._holes, values, strict=True):
            cells = (holes & drawn)[self.rows]
            if cells.any():
                state.set(name, self.rows[cells], own[cells])
        return drawn

    @cached_property
    def _holes(self) -> Mask:
        """(parts, rows)"""
        return np.array([part.column.missing for part in self.total.parts])

    @cached_property
    def _remainders(self) -> Floats:
        """(rows,) what the missing parts must add up to."""
        remainders: Floats = self.total.sums - np.nansum(self.total.observed_terms(), axis=0)
        return remainders

    @cached_property
    def _terms(self) -> Floats:
        """(parts, rows): the observed terms. Where one dummy is 1, the others are known too."""
        terms = self.total.observed_terms()
        if self.total.name is None:
            terms[self._holes & (self._remainders == 0)] = 0
        return terms

    @cached_property
    def _donors(self) -> Ints:
        has_shares = np.abs(self._terms).sum(axis=0) > 0  # false for a row with holes
        return np.flatnonzero(has_shares & self.teaches)

    def _fit(self, state: State, rng: np.random.Generator, is_rough: bool) -> tuple[Ints, Pick]:
        """The donors, and the default method's choice among them, on their shares of the total."""
        # The target's own values serve to screen the predictors, if there are too many.
        place = self.total.names.index(self.target.column.name)
        y = self.total.parts[place].values(self._terms[place, self._donors])
        task = Task(self.target, y, self._donors, self.rows, state.features, self.predictors, rng)
        task.is_rough = is_rough
        task = thinned(task)
        terms = self._terms[:, task.donors]
        shares = terms / np.abs(terms).sum(axis=0)
        shares -= shares.mean(axis=1, keepdims=True)
        # The scores are the standardised principal components of the shares.
        variances, axes = np.linalg.eigh(shares @ shares.T / len(task.donors))
        main = np.flatnonzero(variances > 1e-9)[::-1][: tuning.MOST_SCORES]
        if not len(main):
            return task.donors, lambda which: rng.integers(len(task.donors), size=len(which))
        scores = axes[:, main].T @ shares / np.sqrt(variances[main, None])
        return task.donors, donor_picker(bootstrap(task), scores)

    def _nearest(self, state: State, rows: Ints, donors_terms: Floats) -> tuple[Floats, Floats]:
        """Of (parts, rows, donors) terms, those that need the least scaling to fill each row.

        Gives the (parts, rows) values and their misfits, which are infinite if none is allowed.
        """
        parts = self.total.parts
        holes = self._holes[:, rows, None]
        remainders = self._remainders[rows, None]
        given = donors_terms * holes
        gaps = remainders - given.sum(axis=0)
        sizes = np.abs(given).sum(axis=0)
        # Spread the gap in proportion, which keeps a zero at zero.
        terms = given + gaps * np.abs(given) / np.maximum(sizes, 1e-300)

        # The largest part takes up the rounding of the others.
        held = [part.terms(part.values(own)) for part, own in zip(parts, terms, strict=True)]
        rounded = np.array(held) * holes
        is_largest = np.arange(len(parts))[:, None, None] == np.abs(given).argmax(axis=0)
        terms = rounded + is_largest * (remainders - rounded.sum(axis=0))
        values = np.array([part.values(own) for part, own in zip(parts, terms, strict=True)])

        misfits = np.abs(gaps) / (sizes + np.abs(remainders) + 1e-300)
        # A donor should also resemble the row in the parts that it did answer.
        answers = np.nan_to_num(self._terms[:, rows, None])
        unlike = np.abs(donors_terms - answers) / (np.abs(donors_terms) + np.abs(answers) + 1e-300)
        misfits += (unlike * ~holes).sum(axis=0) / np.maximum((~holes).sum(axis=0), 1)
        misfits[(sizes == 0) & (np.abs(gaps) > 1e-9)] = np.inf  # zeros cannot be scaled up
        misfits += self._penalties(state, rows, values)
        best = misfits.argmin(axis=1)
        each = np.arange(len(rows))
        return values[:, each, best], misfits[each, best]

    def _penalties(self, state: State, rows: Ints, values: Floats) -> Floats:
        """(rows, donors) for (parts, rows, donors) values: infinite where a rule forbids them."""
        repeated = np.repeat(rows, values.shape[2])
        holes = self._holes[:, repeated]
        together = {
            name: np.where(hole, own.ravel(), state.values(name, repeated))
            for name, hole, own in zip(self.total.names, holes, values, strict=True)
        }
        penalties = np.zeros(len(repeated))
        for guard, hole, own in zip(self.guards, holes, together.values(), strict=True):
            penalties[hole & ~guard.allows(state, repeated, own, together)] = np.inf
            support = guard.column.support
            if len(support):
                penalties += _UNHEARD_OF * (hole & ((own < support[0]) | (own > support[-1])))
        for pair in self.never_meet:
            broken = pair.broken(together[pair.first.name], together[pair.second.name])
            penalties += _UNHEARD_OF * broken
        return penalties.reshape(values.shape[1:])
