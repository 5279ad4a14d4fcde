"""How far conclusions depend on the assumption that answers are missing at random."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, Self

from df_impute.errors import DataError, few, suggestion
from df_impute.estimation.design import Sample
from df_impute.frames.completed import Completed, Drawn
from df_impute.frames.libraries import Frame, library_of
from df_impute.imputation.methods.registry import NAMES
from df_impute.imputation.plan import Plan
from df_impute.imputation.shifting import shift_run
from df_impute.interface.estimates import Estimates
from df_impute.interface.schema import Schema
from df_impute.table import Kind

# Shifts are tried in the column's standard deviations, and factors in these steps of their log.
_STEPS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4)
_HALVINGS = 10


@dataclass(frozen=True, repr=False)
class TippingPoint(Generic[Frame]):
    """The smallest shift or factor that changes a conclusion.

    Attributes
    ----------
    value : float or None
        None if the conclusion stood up to everything that was tried.
    tried : frame
        Each shift or factor that was tried, with the estimate and its interval.
    """

    value: float | None
    tried: Frame
    summary: str

    def __repr__(self) -> str:
        return self.summary


class Sensitivity(Generic[Frame]):
    completed: Completed
    schema: Schema
    sample: Sample

    def shift(self, column: str, by: float = 0.0, *, scale: float = 1.0) -> Self:
        """Turn each imputed value of one column into ``scale * value + by``.

        A value stops where a bound, bracket or rule would break, and at an end of the observed
        range that many answers share, such as the top of a scale. Derived columns and filters
        follow; other columns stay as they were drawn. For an ordinal column or one with two
        values `by` counts levels, so 0.2 moves a fifth of the imputed answers one level up.

        Examples
        --------
        >>> import df_impute as dfi
        >>> imputed = dfi.datasets.household_survey(300).impute(m=2, seed=1)
        >>> bool(imputed.shift("pay", scale=1.2)[0].pay.mean() > imputed[0].pay.mean())
        True
        """
        return self._shifter(str(column), scale != 1)(by, scale)

    def tipping_point(
        self,
        column: str,
        analysis: Callable[[Self], Estimates[Any]],
        *,
        term: str | None = None,
        threshold: float = 0.0,
        scale: bool = False,
        level: float = 0.95,
    ) -> TippingPoint[Frame]:
        """Find the smallest `shift` of a column that moves an interval onto, or off, a threshold.

        Parameters
        ----------
        column : str
        analysis : callable
            Takes the shifted imputations and gives `Estimates`.
        term : str, optional
            Which of the estimates to follow, if there are several.
        threshold : float
        scale : bool
            Look for a factor instead of an amount.
        level : float

        Examples
        --------
        >>> import df_impute as dfi
        >>> imputed = dfi.datasets.household_survey(500).impute(m=5, seed=1)
        >>> found = imputed.tipping_point("weight", lambda i: i.mean("weight"), threshold=76)
        >>> found.value is not None
        True
        """
        shifter, rows = self._shifter(str(column), scale), dict[float, dict[str, float]]()
        spread = 0.5 if scale else self._spread(str(column))

        def size(step: float) -> float:
            return math.exp(step * spread) if scale else step * spread

        def side(step: float) -> int:
            """Whether the interval lies above (1), below (-1) or across (0) the threshold."""
            shifted = shifter(0.0, size(step)) if scale else shifter(size(step), 1.0)
            row = rows[step] = _row(analysis(shifted), term, level)
            return int(row["conf_low"] > threshold) - int(row["conf_high"] < threshold)

        original = side(0.0)
        found = _nearest_change(lambda step: side(step) != original)
        word, steps = "scale" if scale else "shift", sorted(rows)
        table = {word: [size(step) for step in steps]}
        table |= {key: [rows[step][key] for step in steps] for key in rows[0.0]}
        claim = f"The {level:.0%} interval {'excludes' if original else 'includes'} {threshold:g}"
        if found is None:
            span = f"from {size(steps[0]):.4g} to {size(steps[-1]):.4g}"
            summary = f"{claim} for every {word} of the imputed {column!r} that was tried, {span}."
        else:
            summary = (
                f"{claim} until the {word} of the imputed {column!r} reaches {size(found):.4g}."
            )
        tried = library_of(self._drawn.source).from_dict(table)
        return TippingPoint(None if found is None else size(found), tried, summary)

    @property
    def _drawn(self) -> Drawn:
        if not isinstance(self.completed, Drawn):
            raise DataError(
                "Only the result of impute knows its drawn cells. Shift before any pipe."
            )
        return self.completed

    def _spread(self, name: str) -> float:
        column = self._drawn.run.column(0, name)
        spread = float(column.values[column.observed].std())
        if len(column.support) == 2:  # whose shift counts levels
            spread /= column.support[1] - column.support[0]
        return spread or 1.0

    def _shifter(self, name: str, scales: bool) -> Callable[[float, float], Self]:
        drawn = self._drawn
        names = [n for n, method in drawn.run.methods.items() if method != "derived"]
        if name not in names:
            raise DataError(f"{name!r} has no drawn cells to shift. {suggestion(name, names)}")
        kind = drawn.run.table[name].kind
        if not kind.has_levels and len(drawn.run.table[name].support) == 2:
            kind = Kind.BINARY
        if kind is Kind.NOMINAL or (scales and kind.has_levels):
            raise DataError(
                f"{name!r} is {kind}, so it cannot be {'scaled' if scales else 'shifted'}. Binary "
                "and ordinal columns take a shift, in levels."
            )
        # Methods draw only the follow-ups that a shift opens. A saved file holds just their names.
        request, method = drawn.request, drawn.request.method
        given = method.values() if isinstance(method, Mapping) else [method]
        if any(isinstance(each, str) and each not in NAMES for each in given):
            request = replace(request, method="auto")
        plan = Plan(drawn.validated.questionnaire, request)

        def shifted(by: float, scale: float) -> Any:
            if not (math.isfinite(by) and math.isfinite(scale)):
                raise ValueError(f"by and scale must be finite numbers; got {by} and {scale}.")
            run = shift_run(plan, drawn.run, name, float(by), float(scale))
            completed = Drawn(drawn.source, drawn.schema, drawn.validated, drawn.request, run)
            return type(self)(completed, self.schema, self.sample)  # type: ignore[call-arg]

        return shifted


def _row(estimates: Estimates[Any], term: str | None, level: float) -> dict[str, float]:
    table = estimates.to_frame(level=level)
    terms = list(table["term"])
    places = [place for place, found in enumerate(terms) if term in (None, found)]
    if len(places) != 1:
        raise ValueError(
            f"A tipping point follows one estimate, and term={term!r} picks {len(places)} of "
            f"{few(terms, 10)}. Name one with term=, or pick a domain with where=."
        )
    return {key: float(table[key][places[0]]) for key in ("estimate", "conf_low", "conf_high")}


def _nearest_change(changed: Callable[[float], bool]) -> float | None:
    """Step outward on both sides, and then halve the gap."""
    for inner, outer in zip((0.0, *_STEPS), _STEPS, strict=False):
        found = []
        for sign in (sign for sign in (1, -1) if changed(sign * outer)):
            stands, falls = sign * inner, sign * outer
            for _ in range(_HALVINGS):
                middle = (stands + falls) / 2
                stands, falls = (stands, middle) if changed(middle) else (middle, falls)
            found.append(falls)
        if found:
            return min(found, key=abs)
    return None
