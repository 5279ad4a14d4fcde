"""Fit a model of every column that a new row may lack, to the completed training rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable, Column
from df_impute._imputation.chain.guard import Guard
from df_impute._imputation.completed_frames import Drawn
from df_impute._imputation.methods.task import Target, Task
from df_impute._imputation.plan.feature_layout import FeatureLayout
from df_impute._imputation.plan.follow_ups import undeclared_follow_ups
from df_impute._imputation.plan.near_copies import near_copies, some_rows
from df_impute._imputation.plan.roles import Roles, assign_roles
from df_impute._imputation.plan.visit_order import visiting_order
from df_impute._numerics.binning import Features
from df_impute._runtime.parallel import one_blas_thread
from df_impute._schema.expressions import Node
from df_impute._schema.questionnaire import Questionnaire
from df_impute._schema.three_valued_logic import NO, Cells, truth
from df_impute._sklearn.fitted.column_model import ColumnModel, Recipe
from df_impute._sklearn.fitted.starting_donors import StartingDonors

_MOST_DONORS = 50_000
_MOST_STARTING_DONORS = 4000


@dataclass(frozen=True, eq=False)
class FittedColumn:
    """How one column of a new row is drawn.

    Attributes
    ----------
    copies : list of str
        Its near-copies that are visited later. Drawn from each other, they would never move.
    without_copies : ColumnModel
        The model for rows that lack all of those too.
    silence : dict of filter to float
        The chance that the follow-ups were blank where this column was blank and the filter open.
    """

    target: Target
    model: ColumnModel
    copies: list[str]
    without_copies: ColumnModel
    silence: dict[Node, float]


class FittedModels:
    """What `transform` needs of the training rows.

    Attributes
    ----------
    layout : FeatureLayout
        Of the training rows, with every column that can be filled among its drawn ones.
    columns : dict of str to FittedColumn
        In the order of the visits.
    starting_values : dict of str to (starting donors,) float
    """

    def __init__(self, drawn: Drawn, roles: Roles, recipes: dict[str, Recipe]) -> None:
        questionnaire = drawn.validated.questionnaire
        self.seed: int = drawn.run.settings["seed"]
        self.layout = layout = FeatureLayout(questionnaire, drawn.request, roles)
        rng = np.random.default_rng(self.seed)

        completed = {name: drawn.run.column(0, name) for name in layout.table}
        features = layout.observed.copy()
        everyone = np.arange(len(features.bins))
        for name in drawn.run.rows:
            layout.refresh(features, name, everyone, completed[name].values)

        def holes(name: str) -> int:
            return int(np.count_nonzero(layout.table[name].missing))

        links = _near_copies(layout, features)
        order = visiting_order(roles.drawn, holes, links, questionnaire)
        self.columns: dict[str, FittedColumn] = {}
        for name in order:
            task = _task(drawn, layout, features, completed[name], rng)
            model = without_copies = ColumnModel(task, recipes[name])
            copies = [
                x for x in links[name] if x not in (*self.columns, *questionnaire.followers(name))
            ]
            if copies:
                usable = np.zeros(len(features.binnings), dtype=bool)
                usable[task.predictors.all] = True
                usable &= ~layout.mask([*copies, *questionnaire.descendants(copies)])
                fewer = replace(task, predictors=layout.predictors(usable))
                without_copies = ColumnModel(fewer, recipes[name])
            silence = _silence(questionnaire, name, completed)
            self.columns[name] = FittedColumn(task.target, model, copies, without_copies, silence)

        donors = np.sort(rng.permutation(everyone)[:_MOST_STARTING_DONORS])
        design = layout.predictors(layout.mask(roles.predicting)).design
        self.starting_donors = StartingDonors(design, features, donors)
        self.starting_values = {name: completed[name].values[donors] for name in self.columns}
        self._design_codes = _design_codes(layout)

    @classmethod
    def of(cls, drawn: Drawn) -> Self | None:
        """None where rows inform each other, or where some method's fit cannot be kept."""
        if drawn.schema.group or drawn.schema.panel:
            return None
        roles = _roles_with_any_hole(drawn)
        recipes = {}
        for name in roles.drawn:
            recipe = Recipe.of(drawn.request.method_for(name))
            if recipe is None:
                return None
            recipes[name] = recipe
        with one_blas_thread():
            return cls(drawn, roles, recipes)

    def features_of(self, table: ArrayTable) -> Features:
        """New rows, coded as the training rows were."""
        columns = []
        for feature in self.layout.list:
            if feature.source in self._design_codes:
                names, codes = self._design_codes[feature.source]
                units = zip(*(table[name].values.tolist() for name in names), strict=True)
                columns.append(np.array([codes.get(unit, np.nan) for unit in units]))
            else:
                columns.append(table[feature.source].values)
        n_rows = len(next(iter(table.values())).values)
        return Features.of(self.layout.observed.binnings, columns, n_rows)


def _roles_with_any_hole(drawn: Drawn) -> Roles:
    """The roles that the columns would have if the training rows ended with an empty one."""
    table = {
        name: replace(
            column,
            values=np.append(column.values, np.nan),
            skipped=np.append(column.skipped, False),
            low=None if column.low is None else np.append(column.low, -np.inf),
            high=None if column.high is None else np.append(column.high, np.inf),
        )
        for name, column in drawn.validated.questionnaire.table.items()
    }
    return assign_roles(Questionnaire(drawn.schema, table), drawn.request)


def _near_copies(layout: FeatureLayout, features: Features) -> dict[str, list[str]]:
    names = layout.roles.drawn
    links: dict[str, list[str]] = {name: [] for name in names}
    if len(names) > 1:
        rows = some_rows(len(features.bins), None)
        for a, b in near_copies(features, [layout.place[name] for name in names], rows):
            links[names[a]].append(names[b])
            links[names[b]].append(names[a])
    return links


def _task(
    drawn: Drawn,
    layout: FeatureLayout,
    features: Features,
    completed: Column,
    rng: np.random.Generator,
) -> Task:
    """The donors and predictors of one column."""
    name = completed.name
    questionnaire = drawn.validated.questionnaire
    target = layout.target(name)
    # Those who gave a bracket donate what was drawn for them, or their range would be too rare.
    donates = target.teaches | (target.column.bracketed & completed.observed)
    donors: Ints = rng.permutation(np.flatnonzero(donates))[:_MOST_DONORS]

    # A follow-up is drawn after its steering answer, and must not hold that answer in place.
    follow_ups = undeclared_follow_ups(target, questionnaire)
    later = {name, *follow_ups, *questionnaire.descendants([name, *follow_ups])}
    allowed = drawn.request.predictors.get(name, layout.roles.predicting)
    usable = layout.mask(set(layout.roles.predicting).intersection(allowed) - later)
    y: Floats = completed.values[donors]
    # There are no recipients yet. Their number decides how many rows the terms are chosen on.
    recipients = donors[: len(donors) // 10 + 1]
    return Task(target, y, donors, recipients, features, layout.predictors(usable), rng)


def _silence(questionnaire: Questionnaire, name: str, completed: ArrayTable) -> dict[Node, float]:
    rows = np.flatnonzero(questionnaire.resolved[name].missing)
    guard = Guard(questionnaire, name, rows)
    drawn_later = guard.affected - {name} - questionnaire.formulas.keys()
    shares: dict[Node, float] = {}
    for condition, answered in guard.opened.items():
        if drawn_later.isdisjoint(condition.names):
            cells = {each: Cells.of(completed[each]) for each in condition.names}
            n_open = int(np.count_nonzero(truth(condition, cells)[rows] != NO))
            shares[condition] = 1 - int(answered[rows].sum()) / max(n_open, 1)
    return shares


def _design_codes(
    layout: FeatureLayout,
) -> dict[str, tuple[tuple[str, ...], dict[tuple[float, ...], float]]]:
    """For each stratum or cluster column: the columns that name a unit, and each unit's code."""
    schema = layout.schema
    found = {}
    for feature in layout.list:
        name = feature.source
        if feature.compute is None:
            continue
        names: tuple[str, ...] = (name,)
        if name in schema.psu:  # PSUs may be numbered anew within each stratum
            names = (*schema.strata, *schema.psu[: schema.psu.index(name) + 1])
        codes = feature.compute(layout.table[name].values)
        examples = np.unique(codes, return_index=True)[1]
        units = zip(*(layout.table[each].values[examples].tolist() for each in names), strict=True)
        found[name] = names, dict(zip(units, codes[examples].tolist(), strict=True))
    return found
