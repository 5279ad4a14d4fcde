"""The result of `missing_indicator`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from df_impute._display import text_tables
from df_impute._estimation.estimates import Estimates
from df_impute._estimation.hypothesis_tests.joint_tests import JointTest
from df_impute._frames.libraries import Frame
from df_impute._missing_indicator.model_averaging import CRITERIA, estimator_name


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Averaged(Estimates[Frame]):
    """The estimates by the chosen criterion, with those of all the others beside them.

    Attributes
    ----------
    estimators : dict of str to Estimates
        By criterion. "bic_selected" and its like are the best single models.
    by_pattern : Estimates
        The regression in each pattern by itself.
    deltas : Estimates
        The same, less the complete cases: the δ of the grand model.
    delta_test : JointTest
        The test that all δ are zero. Under a design it is None past 1,500 of them.
    """

    estimators: Mapping[str, Estimates[Frame]]
    by_pattern: Estimates[Frame]
    deltas: Estimates[Frame]
    delta_test: JointTest | None
    _patterns: Mapping[str, Any]
    _selects: bool

    def table(self) -> Frame:
        """The estimators side by side: term, then complete, complete_se, fill_in, and so on."""
        columns = self._names()
        for name, each in self._compared().items():
            columns[name] = each.pooled.estimate.copy()
            columns[f"{name}_se"] = each.pooled.std_error.copy()
        return cast(Frame, self._library.from_dict(columns))

    def patterns(self) -> Frame:
        """Each pattern's rows and parameters, and its inclusion probability by each criterion.

        That is the weight of the models that give it its own block. Near 0 its imputations are
        used, and near 1 they are set aside.
        """
        columns = {name: values.copy() for name, values in self._patterns.items()}
        return cast(Frame, self._library.from_dict(columns))

    def exp(self) -> Estimates[Frame]:
        """Odds or rate ratios, by the chosen criterion."""
        plain: Estimates[Frame] = Estimates(
            self.pooled,
            self._library,
            self.title,
            by=self.by,
            notes=self.notes,
            _groups=self._groups,
        )
        return plain.exp()

    def __repr__(self) -> str:
        return "\n\n".join(text_tables.as_text(*section) for section in self._sections())

    def _repr_html_(self) -> str:
        return "".join(text_tables.as_html(*section) for section in self._sections())

    def _names(self) -> dict[str, Any]:
        labels = map(list, zip(*self.pooled.keys, strict=True))
        return dict(zip(("term", *self.by), labels, strict=True))

    def _compared(self) -> dict[str, Estimates[Frame]]:
        weighed = [estimator_name(criterion, self._selects) for criterion in CRITERIA]
        names = "complete", "fill_in", "grand", *weighed, "wals"
        return {name: self.estimators[name] for name in names if name in self.estimators}

    def _sections(self) -> list[tuple[str, dict[str, Any], Sequence[str]]]:
        title, main, notes = self._shown()
        # Each term takes two lines: its estimates, and below them their standard errors.
        beside = {
            name: [cell for label in labels for cell in (label, "")]
            for name, labels in self._names().items()
        }
        for name, each in self._compared().items():
            pairs = zip(each.pooled.estimate, each.pooled.std_error, strict=True)
            beside[name] = [cell for value, error in pairs for cell in (value, f"({error:#.3g})")]
        patterns = {name: list(values) for name, values in self._patterns.items()}
        for name in patterns.keys() - {"pattern", "n", *self.by}:
            digits = 0 if name == "parameters" else 3
            patterns[name] = [f"{value:.{digits}f}".replace("nan", "") for value in patterns[name]]
        inclusion = ""
        if "parameters" in patterns:
            inclusion = ", and the probability that each needs its own block"
        return [
            (title, main, ()),
            ("Side by side, with standard errors", beside, ()),
            (f"Patterns of imputed columns{inclusion}", patterns, notes),
        ]
