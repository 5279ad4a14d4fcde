"""Choose the answers to delete (Schouten, Lugtig and Vink, 2018)."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._evaluation import drivers
from df_impute._evaluation.imitated_nonresponse import nonresponse_chances
from df_impute._schema.questionnaire import Questionnaire
from df_impute._schema.three_valued_logic import YES
from df_impute.errors import DataError, SchemaError, few

MECHANISMS = ("mcar", "mar", "mnar", "imitate")
SHAPES: dict[str, Callable[[Floats], Floats]] = {
    "right": np.positive,
    "left": np.negative,
    "middle": lambda score: -np.abs(score),
    "tails": np.abs,
}
DEFAULT_PROP = 0.3


@dataclass(frozen=True)
class Pattern:
    """Columns that a row loses together, and why. No `weights` means the mechanism's own."""

    columns: tuple[str, ...]
    mechanism: str = "mar"
    shape: str = "right"
    weights: drivers.Weights | None = None


class Risk:
    """Who can lose a pattern, and how likely each of them is to.

    Attributes
    ----------
    eligible : (n,) bool
        The rows that answered all of the pattern's columns.
    log_odds : (n,) float
        Up to a constant, which the wanted proportion settles.
    usual_prop : float
        The proportion to delete if none is asked for.
    """

    def __init__(
        self,
        questionnaire: Questionnaire,
        pattern: Pattern,
        rng: np.random.Generator,
        left_out: Collection[str] = (),
        also_deleted: Collection[str] = (),
    ) -> None:
        self.columns = pattern.columns
        table = questionnaire.resolved
        _check_deletable(questionnaire, pattern.columns)
        self.eligible: Mask = np.logical_and.reduce([table[n].observed for n in self.columns])
        rows = np.flatnonzero(self.eligible)
        if not len(rows):
            raise DataError(f"No row has an answer to delete in {few(self.columns)}.")
        if pattern.mechanism in ("mcar", "imitate") and pattern.weights is not None:
            raise ValueError(f'weights= is for "mar" and "mnar", and not "{pattern.mechanism}".')

        self.log_odds = np.zeros(len(self.eligible))
        self.usual_prop = DEFAULT_PROP
        deleted = [*self.columns, *also_deleted]
        others = drivers.bystanders(questionnaire, deleted, left_out)
        if pattern.mechanism == "imitate":
            holes = _withheld(questionnaire, self.columns)
            chances = nonresponse_chances(table, self.columns, others, holes, self.eligible, rng)
            self.log_odds[rows] = logit(chances)
            self.usual_prop = holes.sum() / (holes.sum() + len(rows))
        elif pattern.mechanism != "mcar":
            weights = _weights(questionnaire, pattern, others, deleted)
            score = drivers.score(weights, table, rows)
            if len(rows) > 1 and not score.any():
                raise DataError(
                    f"Nothing that should drive the holes in {few(self.columns)} varies among "
                    'those who answered. Give other weights=, or use mechanism="mcar".'
                )
            self.log_odds[rows] = SHAPES[pattern.shape](score)

    def draw(self, prop: float | None, rng: np.random.Generator, among: Mask | None = None) -> Mask:
        """The rows that lose the pattern: `prop` of the eligible ones, to the nearest row."""
        rows = np.flatnonzero(self.eligible if among is None else self.eligible & among)
        count = round((self.usual_prop if prop is None else prop) * len(rows))
        chosen = np.zeros(len(self.eligible), dtype=bool)
        chosen[rows[_exactly(count, self.log_odds[rows], rng)]] = True
        return chosen


def by_patterns(
    risks: Sequence[Risk], frequencies: Floats, prop: float | None, rng: np.random.Generator
) -> dict[str, Mask]:
    """Deal the rows out among the patterns, and delete `prop` of each pattern's rows."""
    n = len(risks[0].eligible)
    ends = np.cumsum(frequencies) / frequencies.sum()
    dealt = np.searchsorted(ends, (rng.permutation(n) + 0.5) / n)
    deleted: dict[str, Mask] = {}
    for place, risk in enumerate(risks):
        rows = risk.draw(prop, rng, dealt == place)
        deleted |= {name: rows | deleted.get(name, False) for name in risk.columns}
    return deleted


def _withheld(questionnaire: Questionnaire, names: Sequence[str]) -> Mask:
    """The rows with a real hole in one of these columns."""
    has_hole = np.any([questionnaire.resolved[name].missing for name in names], axis=0)
    # Where a steering answer is missing, nobody knows whether this one was withheld.
    was_asked = np.all([questionnaire.known[name].asked == YES for name in names], axis=0)
    return np.asarray(has_hole & was_asked)


def _exactly(count: int, log_odds: Floats, rng: np.random.Generator) -> Ints:
    """`count` positions, each included with the probability ``expit(log_odds + shift)``."""
    if count in (0, len(log_odds)):
        return np.arange(count)
    # Bisect for the shift at which the probabilities add up to the count.
    low = -log_odds.max() - 40
    high = -log_odds.min() + 40
    for _ in range(50):
        shift = (low + high) / 2
        if expit(log_odds + shift).sum() < count:
            low = shift
        else:
            high = shift
    # Systematic sampling from a shuffled list keeps those probabilities, and fixes the total.
    order = rng.permutation(len(log_odds))
    ends = np.cumsum(expit(log_odds[order] + shift))
    return order[np.searchsorted(ends[:-1], rng.random() + np.arange(count))]


def _weights(
    questionnaire: Questionnaire, pattern: Pattern, others: list[str], deleted: list[str]
) -> drivers.Weights:
    """The terms that drive the holes. Those that contradict the mechanism are refused."""
    if pattern.weights is None:
        answers = [name for name in others if name not in questionnaire.schema.design_columns]
        return dict.fromkeys(answers if pattern.mechanism == "mar" else pattern.columns, 1.0)
    named = drivers.columns_in(pattern.weights, questionnaire.resolved)
    unseen = sorted(named & drivers.dependants(questionnaire, deleted))
    if pattern.mechanism == "mar" and unseen:
        raise SchemaError(
            f"The holes would depend on {few(unseen)}, which loses values too. That is not missing "
            'at random: take it out of weights=, or use mechanism="mnar".'
        )
    if pattern.mechanism == "mnar" and not unseen:
        raise SchemaError(
            f"These weights leave out {few(pattern.columns)}, so the holes would be missing at "
            'random. Add it to weights=, or use mechanism="mar".'
        )
    return pattern.weights


def _check_deletable(questionnaire: Questionnaire, names: Sequence[str]) -> None:
    schema = questionnaire.schema
    for name in names:
        if name in schema.derived:
            raise SchemaError(
                f"{name!r} is derived, and would be computed again. Delete from "
                f"{few(questionnaire.formulas[name].names)} instead."
            )
        if name in (*schema.ids, *schema.design_columns) or name not in questionnaire.table:
            raise SchemaError(f"{name!r} is an id, part of the design, or holds no plain answers.")
