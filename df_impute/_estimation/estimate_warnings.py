"""What an estimator says when its result means less than it seems to.

Each function warns, and returns a shorter line to be printed below the result.
"""

from collections.abc import Collection, Iterable, Mapping

from df_impute._estimation.design.sample import Sample
from df_impute._imputation.omitted_predictors import Omissions
from df_impute._schema.declarations import Declarations
from df_impute.errors import few, warn

# Below these df, intervals widen quickly. Those who declare PSUs expect to pay for them, so they
# hear of it later than those who only named groups.
_FEW_GROUP_DF = 9
_FEW_DESIGN_DF = 5
_FEW_TERM_DF = 3
_MOST_OMISSIONS = 5


def omitted(
    omissions: Omissions, related: Iterable[tuple[Collection[str], Collection[str]]]
) -> list[str]:
    """Say if an analysis relates columns, of which one was imputed without the other."""
    found: dict[str, list[str]] = {}
    for first, second in related:
        for phrase, names in omissions.among(first, second).items():
            found[phrase] = list(dict.fromkeys([*found.get(phrase, ()), *names]))
    if not found:
        return []
    parts = [f"{few(names)} without {phrase}" for phrase, names in found.items()]
    note = f"Imputed {'; '.join(parts[:_MOST_OMISSIONS])}."
    warn(
        f"{note} The imputed values lack that relation, so its estimate is biased towards zero. "
        "Impute again with every column of the analysis as a predictor."
    )
    return [f"{note} That relation is biased towards zero."]


def codes_as_amounts(names: Collection[str]) -> list[str]:
    """Say if a model gives one slope to columns whose values all have labels."""
    if not names:
        return []
    warn(
        f"Every value of {few(names)} has a label, but the model takes the codes for amounts, with "
        "one slope. For categories, declare nominal= or ordinal=, or write C() in the formula. "
        "If a slope is meant, declare numeric=."
    )
    return [f"The codes of {few(names)} are taken for amounts."]


def few_units(schema: Declarations, sample: Sample, df: float | None) -> list[str]:
    """Say if a handful of groups or PSUs leaves the intervals very few df, unless `df` is set."""
    if df is not None or sample.independent:
        return []
    unit = sample.stages[0].unit if sample.stages else None
    stands_in = unit is not None and not schema.psu
    if sample.df >= (_FEW_GROUP_DF if stands_in else _FEW_DESIGN_DF):
        return []
    if unit is None:
        cause = "The design has few replicates" if sample.replicates else "There are few rows"
    else:
        cause = f"The {sample.stages[0].sampled.sum()} values of {unit!r} count as sampled clusters"
    note = f"{cause}, which leaves {sample.df:g} df, and wide intervals."
    if unit is None:
        return [note]
    if schema.panel and unit == schema.panel[0]:
        remedy = 'regress with effects="fixed"'
    else:
        remedy = f"declare strata={unit!r}" if stands_in else "declare them as strata=, not psu="
    warn(
        f"{note} That is right for conclusions about other such clusters. For conclusions about "
        f"just these, as in a trial's centres, {remedy}."
    )
    return [note]


def rare_terms(df: Mapping[str, float]) -> list[str]:
    """Name the coefficients that have fewer df than the design, and warn if they have very few."""
    if very_few := [term for term, each in df.items() if each < _FEW_TERM_DF]:
        warn(
            f"The standard errors of {few(very_few)} come almost wholly from two or three rows or "
            "PSUs, so they have about 1 df and very wide intervals. Merge rare levels."
        )
    return [f"Fewer df for {few(df)}, which rest on few rows or PSUs."] if df else []


def dominated_terms(df: Mapping[str, float], design_df: float) -> list[str]:
    """Say if large weights or outlying values let a few units decide some standard errors."""
    terms = [term for term, each in df.items() if each < min(_FEW_TERM_DF, design_df / 4)]
    if not terms:
        return []
    note = f"A few rows or PSUs dominate {few(terms)}, whose intervals are too narrow."
    fewest = max(round(min(df[term] for term in terms)), 1)
    warn(f"{note} Look for extreme weights or values, or pass df={fewest} to allow for them.")
    return [note]
