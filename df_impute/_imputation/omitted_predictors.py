"""Which columns were drawn without regard to which others.

Such draws are unrelated to the column that was left out, so any estimate of the relation between
the two is pulled towards zero, and its interval does not show it.
"""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from df_impute._imputation.outcome_models.kept_terms import kept_terms_of
from df_impute._imputation.request import Request
from df_impute._imputation.run import Run
from df_impute._schema.declarations import Declarations


@dataclass(frozen=True)
class Omissions:
    """What the models of a run were not allowed to see.

    Attributes
    ----------
    drawn : the columns that have drawn cells.
    unused : the columns that predicted nothing, with the reason.
    allowed : the only predictors of those columns for which some were named.
    inputs : the columns that each derived column is computed from.
    tied : the columns that act on a column's draws through a filter, bracket or flag.
    analyses : the formulas of `analysis=`.
    kept_terms : which products and curves the draws can have kept.
    """

    drawn: Collection[str] = ()
    unused: Mapping[str, str] = field(default_factory=dict)
    allowed: Mapping[str, Collection[str]] = field(default_factory=dict)
    inputs: Mapping[str, Collection[str]] = field(default_factory=dict)
    tied: Mapping[str, Collection[str]] = field(default_factory=dict)
    analyses: Collection[str] = ()
    kept_terms: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(
        cls, run: Run, schema: Declarations, request: Request, unmodelled: Collection[str]
    ) -> Self:
        """`unmodelled` are the columns that were taken for ids or free text."""
        drawn = [name for name in run.methods if name not in schema.derived]
        companions = [name for names in schema.companions.values() for name in names]
        ids = [name for name in schema.ids if name not in schema.design_columns]
        unused = {
            **dict.fromkeys(companions, "it is a bracket or flag"),
            **dict.fromkeys(unmodelled, "it was taken for an id or free text"),
            **dict.fromkeys(ids, "it is in ids="),
            **dict.fromkeys(request.exclude, "it is in exclude="),
        }
        inputs = {
            name: [each for each in schema.with_ancestors([name]) if each not in schema.derived]
            for name in schema.derived
        }
        tied = {
            name: [*schema.with_ancestors([name]), *schema.companions.get(name, ())]
            for name in drawn
        }
        stated = run.settings.get("analysis") or []
        analyses = [stated] if isinstance(stated, str) else list(stated)
        return cls(
            drawn, unused, request.predictors, inputs, tied, analyses, kept_terms_of(run, schema)
        )

    def record(self) -> dict[str, Any]:
        """For a saved file, whose reader passes it back as keywords."""
        record = asdict(self)
        for field_name in ("allowed", "inputs", "tied"):  # JSON has no sets
            record[field_name] = {name: sorted(each) for name, each in record[field_name].items()}
        return record

    def among(self, first: Collection[str], second: Collection[str]) -> dict[str, list[str]]:
        """The omissions between two sets of columns: a phrase for each, and the columns drawn."""
        if not self.unused and not self.allowed:
            return {}
        pairs = [(a, b) for a in first for b in second if a != b]
        found: dict[str, dict[str, None]] = {}
        for target, other in [*pairs, *((b, a) for a, b in pairs)]:
            for name in self.inputs.get(target, [target]):
                if name in self.drawn and (reason := self._why_not(other, name)):
                    found.setdefault(f"{other!r} ({reason})", {})[name] = None
        return {phrase: list(names) for phrase, names in found.items()}

    def _why_not(self, predictor: str, target: str) -> str | None:
        """The reason why a column did not inform the target's draws, or None if it did."""
        if predictor in self.tied[target]:
            return None
        reason = self.unused.get(predictor)
        if reason is None and predictor not in self.allowed.get(target, [predictor]):
            reason = "it is not in predictors="
        # A derived column says nothing that its inputs do not.
        inputs = self.inputs.get(predictor)
        if inputs and not any(self._why_not(name, target) for name in inputs):
            return None
        return reason
