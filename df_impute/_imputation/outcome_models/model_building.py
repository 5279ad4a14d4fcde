"""From what was stated or found to an outcome model, with all its other terms."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._formulas.model_columns import ModelColumns, Piece, Term
from df_impute._imputation.methods.task import MAX_TERMS
from df_impute._imputation.outcome_models.model_design import ModelDesign
from df_impute._imputation.outcome_models.outcome_model import OutcomeModel
from df_impute._imputation.outcome_models.responses import WITH_RANDOM_EFFECTS, Response, has_value
from df_impute._imputation.outcome_models.sampler import hidden_features
from df_impute._imputation.plan.feature_layout import FeatureLayout
from df_impute._imputation.plan.linked_columns import Links, inputs_of
from df_impute._imputation.plan.nesting import Units
from df_impute._numerics.linear.term_selection import screen
from df_impute._numerics.linear.term_table import TermTable
from df_impute._schema.expressions import Node

_OBSERVATIONS_PER_TERM = 10
_SCREENING_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Blueprint:
    """What sets one outcome model apart.

    Attributes
    ----------
    covariates : the columns to draw compatibly. None stands for all that the model has terms of.
    terms, slopes : from a formula.
    products, found_slopes : from the data, as rows of `layout.design`.
    units : between which the slopes vary.
    """

    response: Response
    covariates: set[str] | None
    is_stated: bool
    terms: Sequence[Term] = ()
    slopes: Sequence[Term] = ()
    products: Sequence[tuple[int, int]] = ()
    found_slopes: Sequence[int] = ()
    units: Units | None = None
    note: dict[str, str] = field(default_factory=dict)

    def restating(self, links: Links) -> set[str]:
        """The outcome's columns, what they are computed from, and their near-copies.

        A found model was tested given the copies, and so gives up only the exact recodes.
        """
        names = set(self.response.names)
        for name in self.response.names:
            names.update(inputs_of(name, links.questionnaire))
            for copy in set(links.copies.get(name, ())) - (self.covariates or set()):
                if self.is_stated or links.recode(name, copy):
                    names.add(copy)
        return names

    def nonlinear_terms(self, layout: FeatureLayout) -> list[list[str]]:
        """The columns of each product or curve. One that may be bent is listed twice."""
        terms = [[source_of(layout, factor) for factor in pair] for pair in self.products]
        for term in self.terms:
            terms.append([name for piece in term for name in piece.names * (1 + _bends(piece))])
        return [term for term in terms if len(term) > 1]


def source_of(layout: FeatureLayout, term: int) -> str:
    """The column behind a row of `layout.design`."""
    return layout.list[int(layout.design.terms[term, 1])].source


def _bends(piece: Piece) -> bool:
    return not (isinstance(piece, Node) and piece.op == "column")


def build(blueprint: Blueprint, links: Links, usable: Mask, most: int = MAX_TERMS) -> OutcomeModel:
    """The model with linear terms of up to `most` of the `usable` features, so that they count."""
    layout, questionnaire, response = links.layout, links.questionnaire, blueprint.response
    restating = blueprint.restating(links)
    hidden = restating | set(questionnaire.descendants(restating))
    told = {*response.names, *restating.intersection(links.copies.get(response.names[0], ()))}
    answered = np.any([layout.table[name].observed for name in told], axis=0)
    stated = ModelColumns(blueprint.terms, questionnaire.binder)
    units = _units(blueprint, links)
    follows_persons = bool(units and layout.schema.panel and units.name == layout.schema.panel[0])

    usable = usable & ~layout.redundant & ~hidden_features(layout, hidden, follows_persons)
    usable &= ~_restating_covariates(blueprint, links)
    y = response.read(questionnaire.known, layout.observed)
    rows = np.flatnonzero(layout.teaching(has_value(y)))
    room = response.information(y[:, rows]) // _OBSERVATIONS_PER_TERM - len(stated)
    if blueprint.covariates is None:
        room = max(room, 5)  # these terms are the model itself
    mains = _screened(links, usable, response, y, rows, min(max(room, 0), most))
    factors = [*(factor for pair in blueprint.products for factor in pair), *blueprint.found_slopes]
    mains = np.union1d(mains, np.array(factors, dtype=np.intp))
    design = ModelDesign(layout, mains, blueprint.products, stated)

    slopes = stated.places_of(ModelColumns(blueprint.slopes, questionnaire.binder))
    varying = [0, *np.searchsorted(mains, blueprint.found_slopes)]
    varying += [len(design.table) + place for place in slopes]
    covariates = design.reads if blueprint.covariates is None else blueprint.covariates
    covariates = covariates.union(*(inputs_of(name, questionnaire) for name in covariates))
    return OutcomeModel(
        response, design, hidden, covariates - restating, answered, units,
        np.array(varying, dtype=np.intp),
    )  # fmt: skip


def _units(blueprint: Blueprint, links: Links) -> Units | None:
    """Declared groups get random intercepts, as they do in the covariates' own models."""
    layout = links.layout
    if blueprint.units or blueprint.response.family not in WITH_RANDOM_EFFECTS:
        return blueprint.units
    return next((units for units in layout.units if units.name == layout.schema.group), None)


def _restating_covariates(blueprint: Blueprint, links: Links) -> Mask:
    """The features that would take over part of a covariate's effect."""
    layout, questionnaire = links.layout, links.questionnaire
    named = blueprint.covariates or set()
    tied = named.union(*(inputs_of(name, questionnaire) for name in named))
    copies = {copy for name in tied for copy in links.copies.get(name, ())} - tied
    features = layout.mask(copies)
    if blueprint.terms:
        # The formula says what form they take. Their means in units and other waves still count.
        own = (*tied, *questionnaire.descendants(tied))
        features[[layout.place[name] for name in own if name in layout.place]] = True
    return features


def _screened(
    links: Links, usable: Mask, response: Response, y: Floats, rows: Ints, room: int
) -> Ints:
    """The rows of `layout.design` for the constant and up to `room` terms of these features."""
    design = links.layout.design
    mains = np.append(0, 1 + np.flatnonzero(usable[design.sources]))
    if len(mains) - 1 <= room:
        return mains
    if not room or not len(rows):
        return mains[:1]
    rows = np.ascontiguousarray(rows[:: 1 + len(rows) // _SCREENING_ROWS])
    scores = response.scores(y[:, rows])
    scores = (scores - scores.mean()) / (scores.std() or 1)
    # Each term carries its row in place of its knots, so that the kept ones can be told.
    numbered = TermTable(design.terms[mains], mains[:, None].astype(np.float64))
    numbers = links.layout.observed.numbers
    kept = screen(numbered, numbers, rows, scores[None], np.ones(len(rows)), room)
    return kept.knots[:, 0].astype(np.intp)
