"""The verbs of `Survey` that make holes and compare methods."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np

from df_impute import limits
from df_impute.errors import DataError, SchemaError
from df_impute.evaluation import amputation
from df_impute.evaluation.blanking import with_follow_ups
from df_impute.evaluation.importance import importances
from df_impute.evaluation.trials import Study
from df_impute.frames import advice
from df_impute.frames.encoding import check_names
from df_impute.frames.libraries import Frame, library_of, names_of
from df_impute.imputation.methods import registry
from df_impute.imputation.request import Request
from df_impute.imputation.roles import assign_roles
from df_impute.interface import amputing, imputing
from df_impute.interface.declared import Declared
from df_impute.interface.evaluation import Evaluation
from df_impute.schema import coercion

Names = str | int | Sequence[str | int]
Seed = int | np.random.Generator | None


class Evaluating(Declared[Frame]):
    def ampute(
        self,
        columns: Names | None = None,
        prop: float | None = None,
        *,
        mechanism: str | Sequence[str] = "mar",
        shape: str | Sequence[str] = "right",
        weights: Any = None,
        patterns: Sequence[Names] | None = None,
        frequencies: Sequence[float] | None = None,
        seed: Seed = None,
    ) -> Self:
        """Delete known answers, with their follow-ups, brackets and derived values.

        Parameters
        ----------
        columns : str or list, optional
            Each loses `prop` of its answers, independently of the others.
        prop : float, optional
            The share to delete, met to the nearest row. By default 0.3, or when imitating the
            column's own rate of nonresponse.
        mechanism : {"mar", "mcar", "mnar", "imitate"}
            The holes depend on other columns, on nothing, on the deleted value, or on whatever a
            forest finds behind the column's real holes.
        shape : {"right", "left", "middle", "tails"}
            Where along the weighted sum of the drivers the holes are likeliest.
        weights : list or dict, optional
            The drivers: columns, conditions such as ``"age >= 65"`` and products such as
            ``"age:sex"``, each standardised. A dict gives their weights, and may weight a column by
            level, as in ``{"region": {"north": 1, "south": -1}}``. By default all columns that
            stay whole for "mar", and the deleted ones for "mnar".
        patterns : list of lists, optional
            Instead of `columns`: sets of columns that go together. Each row is dealt one pattern,
            and `prop` counts rows. `mechanism`, `shape` and `weights` may list one entry for each.
        frequencies : list of float, optional
            The share of rows that each pattern is dealt. By default equal.
        seed : int, optional

        Returns
        -------
        Survey
            Or a bare frame, from ``df.mi.ampute``.

        Examples
        --------
        >>> import df_impute as dfi
        >>> survey = dfi.datasets.household_survey(400, complete=True)
        >>> int(survey.ampute("health", 0.35, weights=["age", "age:sex"]).data.health.isna().sum())
        140
        """
        if (columns is None) == (patterns is None) or (
            patterns is None and frequencies is not None
        ):
            raise ValueError("Name the columns to delete from, or else patterns= and frequencies=.")
        listed = coercion.names(columns) if patterns is None else coercion.listed(patterns)
        groups = [coercion.names(group) for group in listed]
        names = [name for group in groups for name in group]
        check_names(names, [*names_of(self._frame), *self._schema.derived])
        questionnaire, prop = self._validated.questionnaire, amputing.read_prop(prop)
        rng = np.random.default_rng(imputing.fixed_seed(seed))
        left_out = advice.left_out(self._validated)
        risks = [
            amputation.Risk(questionnaire, pattern, rng, left_out, () if patterns else names)
            for pattern in amputing.read_patterns(groups, mechanism, shape, weights)
        ]
        if patterns is None:
            deleted = {risk.columns[0]: risk.draw(prop, rng) for risk in risks}
        else:
            shares = amputing.read_frequencies(frequencies, len(risks))
            deleted = amputation.by_patterns(risks, shares, prop, rng)
        frame = amputing.blanked(self._frame, with_follow_ups(questionnaire, deleted))
        try:
            survey = type(self)(frame, self._schema)
        except SchemaError as error:
            raise DataError(
                f"The last answer of a kind that the schema names was deleted. Lower prop=, or "
                f"give the column a categorical dtype, which keeps its levels. {error}"
            ) from None
        survey._sample = self._sample  # rows that `pipe` dropped are still a domain
        return survey

    def evaluate(
        self,
        column: str | int,
        methods: Any = ("auto", "pmm", "cart"),
        *,
        mechanisms: str | Sequence[str] | Mapping[str, Any] = ("mcar", "mar"),
        props: float | Sequence[float] | None = None,
        repeats: int = 5,
        m: int = 5,
        exclude: Names | None = None,
        predictors: Names | None = None,
        seed: Seed = None,
        n_jobs: int | None = None,
    ) -> Evaluation[Frame]:
        """Hide known values of a column, impute them with each method, and score the results.

        The most accurate method is seldom the best for inference. For that, read the bias, the
        distribution error, the correlation bias and the coverage.

        Parameters
        ----------
        column : str
        methods : list or dict
            Anything that `impute` takes as a method. A dict gives each a label.
        mechanisms : list or dict
            Names of mechanisms, or by label a dict of `mechanism`, `shape` and `weights`, as
            `ampute` takes them.
        props : float or list of float, optional
            The shares to hide. The default is that of `ampute`.
        repeats : int
            The sets of holes for each mechanism and share. All methods get the same ones.
        m : int
            The imputations of each set. A best guess is made once.
        exclude, predictors : list, optional
            As in `impute`. Incomplete predictors are used as they are, with "missing" as a level.
        seed : int, optional
            The same seed gives the same scores for any `n_jobs`.
        n_jobs : int, optional

        Examples
        --------
        >>> import df_impute as dfi
        >>> survey = dfi.datasets.household_survey(400)
        >>> result = survey.evaluate("health", ["pmm", "cart"], mechanisms="mar", repeats=2, m=2)
        >>> result.to_frame().method.tolist()
        ['pmm', 'cart']
        """
        name, request = self._request_for(column, exclude, predictors)
        study = Study(
            self._validated.questionnaire,
            name,
            request,
            _labelled(methods),
            limits.positive("m", m, limits.IMPUTATIONS),
            imputing.fixed_seed(seed),
        )
        trials = study.run(
            amputing.read_mechanisms(name, mechanisms),
            list(dict.fromkeys(map(amputing.read_prop, coercion.listed(props)))) or [None],
            limits.positive("repeats", repeats, limits.REPEATS),
            n_jobs,
        )
        return Evaluation(study.questionnaire.table[name], trials, library_of(self._frame))

    def variable_importance(
        self,
        column: str | int,
        method: Any = "ordinal_forest",
        *,
        exclude: Names | None = None,
        predictors: Names | None = None,
        seed: Seed = None,
    ) -> Frame:
        """Which columns a tree method relies on to impute this one, the most important first.

        Parameters
        ----------
        column : str
        method : {"ordinal_forest", "ordinal_tree", "quadratic_tree", "cost_tree"} or such a method
        exclude, predictors : list, optional
            As in `impute`.
        seed : int, optional

        Returns
        -------
        frame
            `predictor`, and `importance`: its share of the impurity that the splits remove.

        Examples
        --------
        >>> import df_impute as dfi
        >>> survey = dfi.datasets.household_survey(1000)
        >>> survey.variable_importance("height", exclude="weight", seed=1).predictor[0]
        'sex'
        """
        name, request = self._request_for(column, exclude, predictors)
        registry.check(method)
        rng = np.random.default_rng(imputing.fixed_seed(seed))
        found = importances(self._validated.questionnaire, request, name, method, rng)
        columns = {"predictor": list(found), "importance": list(found.values())}
        return cast(Frame, library_of(self._frame).from_dict(columns))

    def _request_for(
        self, column: str | int, exclude: Names | None, predictors: Names | None
    ) -> tuple[str, Request]:
        name = coercion.name(column)
        request = imputing.read_request(self._validated, "auto", name, exclude, predictors)
        if name in request.exclude:
            raise SchemaError(f"{name!r} is the column to impute. Take it out of exclude=.")
        notes = assign_roles(self._validated.questionnaire, replace(request, columns=None)).notes
        if notes.get(name, "").startswith("carried"):
            raise SchemaError(f"{name!r} is never imputed ({notes[name]}). Name another column.")
        return name, request


def _labelled(methods: Any) -> dict[str, Any]:
    if isinstance(methods, Mapping):
        labelled = {str(label): method for label, method in methods.items()}
    else:
        labelled = {}
        for method in methods if isinstance(methods, list | tuple) else [methods]:
            label = " ".join(registry.describe(method).split())
            labelled[label if label not in labelled else f"{label} ({len(labelled) + 1})"] = method
    if not labelled:
        raise ValueError('methods= is empty. Name some, such as ["auto", "pmm"].')
    for method in labelled.values():
        registry.check(method)
    return labelled
