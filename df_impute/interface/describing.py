"""The verbs of `Survey` that describe its holes."""

from collections.abc import Sequence

from df_impute.evaluation.skip_rules import skip_rules
from df_impute.frames import advice, undeclared
from df_impute.frames.encoding import check_names
from df_impute.frames.filters import Filters
from df_impute.frames.libraries import Frame, library_of
from df_impute.interface.declared import Declared
from df_impute.interface.missingness import Missingness
from df_impute.schema import coercion


class Describing(Declared[Frame]):
    def missingness(self, columns: str | Sequence[str | int] | None = None) -> Missingness[Frame]:
        """Count observed, missing and skipped cells, list the patterns, and test for MCAR.

        Parameters
        ----------
        columns : list, optional
            By default all but the ids and the bracket and flag columns.

        Examples
        --------
        >>> import df_impute as dfi
        >>> holes = dfi.datasets.household_survey().missingness()
        >>> list(holes.to_frame().columns)
        ['column', 'observed', 'missing', 'skipped', 'undetermined', 'bracketed', 'share_missing']
        >>> holes.mcar_test.p_value < 0.05
        True
        """
        questionnaire = self._validated.questionnaire
        names = advice.questions(self._validated) if columns is None else coercion.names(columns)
        check_names(names, list(questionnaire.table))
        return Missingness(questionnaire, names, library_of(self._frame), self._sample)

    def suggest_filters(self) -> dict[str, str]:
        """The skip rules that the data show, ready for ``declare(filters=...)``.

        A rule is suggested where a column is never answered in a group of rows, and too often
        just outside it for that to be chance. Data cannot tell a skip from a question that was
        left out by plan and should be imputed, so compare the rules with the questionnaire.
        Columns that already have a filter get no suggestion. The dict prints with the number of
        rows that each rule closes, and how many of the others answered.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.datasets.household_survey().data.mi.suggest_filters()["cigarettes"]
        "smokes == 'yes'"
        """
        validated = self._validated
        flags = undeclared.flag_columns(validated.reading.table, advice.questions(validated))
        ignored = {*advice.left_out(validated), *(flag.name for flag in flags)}
        targets, steering = advice.unfiltered(validated, ignored)
        found = skip_rules(validated.questionnaire, targets, steering)
        return Filters(sorted(found, key=lambda rule: targets.index(rule.name)))
