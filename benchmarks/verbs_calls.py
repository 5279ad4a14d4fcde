"""The calls that `benchmarks.verbs` times: one for each public verb and imputation method."""

import inspect
import io
from functools import cached_property, partial

import numpy as np
import polars as pl

import df_impute as dfi

SEEDED = {"seed": 1, "n_jobs": 1}
MODELS = ("guide_forest", "guide_tree", "cart", "linear")
FAMILIES = ("logit", "ordered_logit", "multinomial")
CLASSES = (dfi.Survey, dfi.MultiplyImputed, dfi.Estimates, dfi.Imputer)


class Inputs:
    """What the calls start from, in one frame library. Each is built on first use."""

    def __init__(self, shape, library, folder):
        self.shape, self.path = shape, folder / "imputed.dfi"
        self.frame = pl.from_pandas(shape.frame) if library == "polars" else shape.frame
        self.formula = f"{shape.amount} ~ {shape.terms}"

    def __getattr__(self, role):
        return getattr(self.shape, role)

    @cached_property
    def survey(self):
        return self.frame.mi.declare(**self.declared)

    @cached_property
    def imputed(self):
        return self.survey.impute(self.m, iterations=1, **SEEDED)

    @cached_property
    def fit(self):
        return self.imputed.regress(self.formula)

    @cached_property
    def means(self):
        return self.imputed.mean(self.amount, by=self.by)

    @cached_property
    def saved(self):
        self.imputed.save(self.path)
        return self.path

    @cached_property
    def imputer(self):
        return dfi.Imputer(self.survey.schema, iterations=1, seed=1).fit(self.frame)

    @cached_property
    def cohort(self):
        """The amount as a follow-up time, and taking part as its event."""
        survey = self.survey.declare(survival=(self.amount, "took_part"))
        answered = np.isfinite(np.asarray(self.frame[self.amount], dtype=float))
        rows = np.flatnonzero(answered)
        survey = survey.pipe(
            lambda frame: frame.iloc[rows] if hasattr(frame, "iloc") else frame[rows]
        )
        return survey.impute(self.m, iterations=1, columns=[self.rating], **SEEDED)

    @cached_property
    def totals(self):
        """Population counts of the groups, a little off the sample's."""
        frame = self.shape.frame
        counts = frame.groupby(self.by, observed=True)[self.declared["weights"]].sum()
        return {self.by: (counts * np.linspace(0.9, 1.1, len(counts))).to_dict()}

    @cached_property
    def written(self):
        self.imputed[:1].write(path := self.path.with_suffix(".dta"), shorten_labels=True)
        return path

    def building(self, name):
        """A call that builds one of the above anew, and keeps it for the later calls."""
        self.survey  # noqa: B018 (declared off the clock)
        vars(self).pop(name, None)
        return partial(getattr, self, name)

    def moments(self, frame):
        values = frame[self.amount].to_numpy()
        return np.nanmean(values), np.nanvar(values) / len(values)


def method(name):
    """One sweep over a column of each kind that the method takes."""

    def prepare(x):
        names = [x.amount, x.rating, x.category]
        if name in ("linear", "proportional_odds", "joint_normal"):
            names.remove(x.category)
        if name in ("logistic", "multinomial", "proportional_odds"):
            names.remove(x.amount)
        return partial(x.survey.impute, 1, method=name, columns=names, iterations=1, **SEEDED)

    return prepare


def adjusted_mean(model):
    def prepare(x):
        # A linear model imputes all of its predictors first, which `impute` has timed already.
        names = x.terms.split(" + ") if model == "linear" else None
        options = {"model": model, "by": x.by, "predictors": names, "n_trees": 50}
        return partial(x.survey.adjusted_mean, x.amount, **options, **SEEDED)

    return prepare


def regression(family):
    def prepare(x):
        outcome = "took_part" if family == "logit" else x.rating
        return partial(x.imputed.regress, f"{outcome} ~ {x.covariate} + {x.amount}", family)

    return prepare


def of_the_amount(verb):
    return lambda x: partial(getattr(x.imputed, verb), x.amount, by=x.by)


def evaluate(x):
    return partial(x.survey.evaluate, x.rating, "cart", mechanisms="mar", repeats=2, m=2, **SEEDED)


def d_statistic(x):
    true, predicted = (frame[x.rating] for frame in x.imputed[:2])
    return partial(dfi.d_statistic, true, predicted, levels=x.declared["ordinal"][x.rating])


def tipping_point(x):
    threshold = x.moments(x.imputed[0])[0] * 1.05
    return partial(
        x.imputed.tipping_point, x.amount, lambda i: i.mean(x.amount), threshold=threshold
    )


def shown(verb):
    return repr(verb())


def rendered(draw):
    return lambda: draw().savefig(io.BytesIO(), format="png")


# Each takes the inputs, prepares off the clock, and returns what is timed. A name starts with the
# verb that it covers.
CALLS = {
    "Survey.declare": lambda x: partial(x.frame.mi.declare, **x.declared),
    "Survey.pipe": lambda x: partial(x.survey.pipe, lambda frame: frame[10:]),
    "Survey.missingness": lambda x: partial(shown, x.survey.missingness),
    "Survey.suggest_filters": lambda x: x.survey.suggest_filters,
    "Survey.ampute": lambda x: partial(x.survey.ampute, x.amount, 0.3, seed=1),
    "Survey.evaluate": evaluate,
    "Survey.variable_importance": lambda x: partial(x.survey.variable_importance, x.rating, seed=1),
    **{f"Survey.adjusted_mean {model}": adjusted_mean(model) for model in MODELS},
    "Survey.response_model": lambda x: partial(
        x.survey.response_model, f"took_part ~ {x.terms}", chains=2, iterations=50, **SEEDED
    ),
    "Survey.impute": lambda x: x.building("imputed"),
    "Survey.impute by": lambda x: partial(x.survey.impute, x.m, by=x.by, iterations=1, **SEEDED),
    "Survey.impute keep": lambda x: partial(x.survey.impute, keep=x.imputed, **SEEDED),
    "Survey.calibrate": lambda x: partial(x.survey.calibrate, x.totals),
    "Survey.complete_cases": lambda x: partial(x.survey.complete_cases().regress, x.formula),
    **{f"Survey.impute {name}": method(name) for name in dfi.methods.NAMES},
    "MultiplyImputed.__iter__": lambda x: partial(list, map(len, x.imputed)),
    "MultiplyImputed.__repr__": lambda x: x.imputed.__repr__,
    "MultiplyImputed.pipe": lambda x: partial(x.imputed.pipe, lambda frame: frame[10:]),
    "MultiplyImputed.to_long": lambda x: x.imputed.to_long,
    "MultiplyImputed.to_long mice": lambda x: partial(x.imputed.to_long, "mice"),
    "MultiplyImputed.from_long": lambda x: partial(
        dfi.MultiplyImputed.from_long, x.imputed.to_long(), x.survey.schema
    ),
    "MultiplyImputed.from_frames": lambda x: partial(
        dfi.MultiplyImputed.from_frames, list(x.imputed), x.survey.schema, original=x.frame
    ),
    "MultiplyImputed.save": lambda x: partial(x.imputed.save, x.path),
    "load": lambda x: partial(dfi.load, x.saved),
    "MultiplyImputed.mean": lambda x: partial(x.imputed.mean, x.amount, by=x.by),
    "MultiplyImputed.mean piped": lambda x: partial(
        x.imputed.pipe(lambda frame: frame[10:]).mean, x.amount, by=x.by
    ),
    "MultiplyImputed.total": lambda x: partial(x.imputed.total, x.amount, by=x.by),
    "MultiplyImputed.proportion": lambda x: partial(x.imputed.proportion, x.category, by=x.by),
    "MultiplyImputed.quantile": lambda x: partial(
        x.imputed.quantile, x.amount, [0.1, 0.5], by=x.by
    ),
    "MultiplyImputed.corr": lambda x: partial(x.imputed.corr, x.amount, x.covariate, by=x.by),
    "MultiplyImputed.regress": lambda x: partial(x.imputed.regress, x.formula, by=x.by),
    "MultiplyImputed.regress factor": lambda x: partial(
        x.imputed.regress, f"{x.amount} ~ {x.category}"
    ),
    **{f"MultiplyImputed.regress {family}": regression(family) for family in FAMILIES},
    "MultiplyImputed.regress cox": lambda x: partial(
        x.cohort.regress, f"Surv({x.amount}, took_part) ~ {x.covariate} + {x.rating}"
    ),
    "MultiplyImputed.survival": lambda x: partial(x.cohort.survival, by=x.rating),
    "MultiplyImputed.ratio": lambda x: partial(
        x.imputed.ratio, x.amount, x.declared["weights"], by=x.by
    ),
    **{f"MultiplyImputed.{name}": of_the_amount(name) for name in ("std", "gini", "poverty")},
    "MultiplyImputed.crosstab": lambda x: lambda: x.imputed.crosstab(x.rating, x.by).test(),
    "MultiplyImputed.estimate": lambda x: partial(
        x.imputed.estimate, lambda frame, weights: weights @ frame["took_part"].to_numpy()
    ),
    "MultiplyImputed.summary": lambda x: partial(
        shown, partial(x.imputed.summary, [x.amount, x.rating, x.covariate], by="took_part")
    ),
    "MultiplyImputed.calibrate": lambda x: lambda: x.imputed.calibrate(x.totals).mean(x.amount),
    "MultiplyImputed.write": lambda x: partial(
        x.imputed.write, x.path.with_suffix(".sav"), shorten_labels=True
    ),
    "read": lambda x: partial(dfi.read, x.written),
    "table": lambda x: partial(shown, partial(dfi.table, {"Imputed": x.fit})),
    "Estimates.predictions": lambda x: partial(x.fit.predictions, x.rating),
    "Estimates.effects": lambda x: partial(x.fit.effects, x.rating),
    "MultiplyImputed.missing_indicator": lambda x: partial(
        x.imputed.missing_indicator, x.formula, ignore_design=True, **SEEDED
    ),
    "MultiplyImputed.pool": lambda x: partial(x.imputed.pool, x.moments),
    "MultiplyImputed.pool_test": lambda x: partial(
        x.imputed.pool_test, lambda frame: (x.moments(frame)[0], 1)
    ),
    "MultiplyImputed.diagnostics": lambda x: partial(shown, x.imputed.diagnostics),
    "MultiplyImputed.plot": lambda x: rendered(x.imputed.plot),
    "MultiplyImputed.report": lambda x: partial(x.imputed.report, estimates=x.means),
    "MultiplyImputed.resume": lambda x: partial(x.imputed[:1].resume, 1, n_jobs=1),
    "MultiplyImputed.shift": lambda x: partial(x.imputed.shift, x.amount, 1.0),
    "MultiplyImputed.tipping_point": tipping_point,
    "Estimates.single": lambda x: partial(dfi.Estimates.single, ["a"], [1.0], [1.0]),
    "Estimates.to_frame": lambda x: x.means.to_frame,
    "Estimates.__repr__": lambda x: x.means.__repr__,
    "Estimates.test": lambda x: partial(x.means.test, x.means.labels[:8], equal=True),
    "Estimates.contrast": lambda x: partial(
        x.means.contrast, [{x.means.labels[0]: -1, label: 1} for label in x.means.labels[1:]]
    ),
    "Estimates.compare": lambda x: partial(
        x.fit.compare, x.imputed.regress(f"{x.amount} ~ {x.covariate}")
    ),
    "Estimates.r_squared": lambda x: x.fit.r_squared,
    "Estimates.exp": lambda x: x.fit.exp,
    "Estimates.imputations_needed": lambda x: x.means.imputations_needed,
    "Estimates.plot": lambda x: rendered(x.fit.plot),
    "Imputer.fit": lambda x: x.building("imputer"),
    "Imputer.transform": lambda x: partial(x.imputer.transform, x.frame[1:]),
    "Imputer.transform 20 rows": lambda x: partial(x.imputer.transform, x.frame[:20]),
    "Imputer.get_feature_names_out": lambda x: x.imputer.get_feature_names_out,
    "d_statistic": d_statistic,
}


def uncovered():
    """The public verbs that no call times. Those inherited from other libraries do not count.

    The estimators of a `Survey` are those of its imputations, on one frame.
    """
    public = {"load", "read", "table", "d_statistic"} | {
        f"{owner.__name__}.{name}"
        for owner in CLASSES
        for name, member in inspect.getmembers(owner, inspect.isroutine)
        if not name.startswith("_") and member.__module__.startswith("df_impute")
        if member is not getattr(dfi.MultiplyImputed, name, None) or owner is not dfi.Survey
    }
    return sorted(public - {name.split()[0] for name in CALLS})
