"""The methods paragraph of a report, filled in from the run."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from df_impute._diagnostics.column_summary import column_r_hat, share_missing
from df_impute._display.text_tables import counted
from df_impute._estimation.design.sample import Sample
from df_impute._imputation.chain import convergence
from df_impute._imputation.run import Exclusion, Run
from df_impute._schema.declarations import Declarations

_METHODS = {
    "auto": "matching donors on a regression index within the leaves of a tree, refitted under "
    "Bayesian bootstrap weights",
    "cart": "classification and regression trees with Bayesian bootstrap donors",
    "pmm": "predictive mean matching",
    "bootstrap_pmm": "predictive mean matching on a bootstrap sample",
    "linear": "Bayesian linear regression",
    "logistic": "logistic regression",
    "multinomial": "multinomial logistic regression",
    "proportional_odds": "proportional odds regression",
    "joint_normal": "a joint normal model, fitted by bootstrapped EM",
    "forest": "random forests",
    "guide": "GUIDE trees",
}


def methods_paragraph(
    run: Run, schema: Declarations, sample: Sample, blanked: Mapping[str, int]
) -> str:
    drawn = [name for name in run.methods if run.supplied or name not in schema.derived]
    if not drawn:
        return "No value was imputed."
    sentences = [_extent(run, drawn)]
    if blanked:
        sentences.append(
            f"Answers that broke a declared rule were first set to missing or skipped, in "
            f"{counted(sum(blanked.values()), 'case')}."
        )
    if not run.supplied:
        sentences += [*_models(run, drawn, schema), _constraints(schema), _mixing(run)]
    else:
        sentences.append(f"The data came with {counted(len(run.chains), 'imputation')}.")
    if run.best_guesses:
        sentences.append("The filled values are best guesses, and cannot be pooled.")
    elif len(run.chains) > 1:
        sentences.append(
            "Estimates were pooled by Rubin's rules, with Barnard and Rubin's degrees of freedom."
        )
        sentences += sample.notes
    return " ".join(filter(None, sentences))


def _extent(run: Run, drawn: list[str]) -> str:
    columns = [run.table[name] for name in drawn]
    shares = {c.name: share_missing(c) for c in columns}
    incomplete = np.logical_or.reduce([column.missing for column in columns])
    worst = max(shares, key=shares.__getitem__)
    if len(drawn) == 1:
        return (
            f"Of {counted(len(incomplete), 'row')}, {incomplete.sum():,} lacked a value of {worst} "
            f"({shares[worst]:.1%}, not counting skipped questions)."
        )
    return (
        f"Of {counted(len(incomplete), 'row')}, {incomplete.sum():,} ({incomplete.mean():.1%}) "
        f"had a missing value in the {counted(len(drawn), 'imputed variable')}. The share "
        f"missing was highest for {worst} ({shares[worst]:.1%}), not counting skipped questions."
    )


def _models(run: Run, drawn: list[str], schema: Declarations) -> list[str]:
    by_method: dict[str, list[str]] = {}
    for name in drawn:
        by_method.setdefault(run.methods[name], []).append(name)
    ways = [
        f"{_listed(names)} by {_METHODS.get(method, f'the method {method}')}"
        for method, names in by_method.items()
    ]
    sizes = sorted({len(run.predictors[name]) for name in drawn})
    fewest = f"{sizes[0]} to " if len(sizes) > 1 else ""
    used = set().union(*(run.predictors[name] for name in drawn))
    design = [name for name in schema.design_columns if name in used]
    among = f", among them the design's {_listed(design)}" if design else ""
    sentences = [
        f"Assuming that values are missing at random, we made "
        f"{counted(len(run.chains), 'imputation')} by chained equations, each from its own chain "
        f"of {counted(run.sweeps, 'iteration')} ({run.software}, seed {run.settings['seed']}).",
        f"We imputed {'; '.join(ways)}.",
        f"The models could use {fewest}{counted(sizes[-1], 'predictor')}{among}.",
    ]
    sentences += run.about_parts()
    sentences += _compatibility(run, schema)
    for shift in run.settings.get("shifts", ()):
        where = f" where {shift['where']}" if shift.get("where") else ""
        sentences.append(
            f"As a sensitivity analysis, the imputed values of {shift['column']}{where} were then "
            f"shifted (by={shift['by']}, scale={shift['scale']}), which departs from missing at "
            "random."
        )
    if cells := round(sum(run.events.values()) / len(run.chains)):
        sentences.append(f"On average, {counted(cells, 'cell')} needed a fallback.")
    return sentences


def _compatibility(run: Run, schema: Declarations) -> list[str]:
    """The models that the user named, in analysis= or survival=."""
    stated = run.settings.get("analysis") or []
    formulas = [stated] if isinstance(stated, str) else list(stated)
    sentences = []
    if formulas:
        models = "model" if len(formulas) == 1 else "models"
        sentences.append(f"Draws were made compatible with the {models} {' and '.join(formulas)}.")
    # The declared outcome gets its own Cox model unless it is left out, or a formula models it.
    left_out = {name for name, why in run.exclusions.items() if why is not Exclusion.NOT_REQUESTED}
    if schema.survival and left_out.isdisjoint(schema.survival):
        outcomes = re.findall(r"`[^`]*`|[\w.]+", " ".join(f.partition("~")[0] for f in formulas))
        if set(schema.survival).isdisjoint(name.strip("`") for name in outcomes):
            time, event = schema.survival
            sentences.append(
                f"The other variables were drawn to fit a Cox model of {time} and {event}."
            )
    return sentences


def _constraints(schema: Declarations) -> str:
    counts = {
        "questionnaire filter": len(schema.filters),
        "bracketed or censored variable": len({*schema.brackets, *schema.coarse, *schema.censored}),
        "bounded variable": len({*schema.bounds, *schema.narrow}),
        "edit rule": len(schema.rules),
        "derived variable": len(schema.derived),
    }
    parts = [counted(count, noun) for noun, count in counts.items() if count]
    return f"Every imputation respects {_listed(parts)}." if parts else ""


def _mixing(run: Run) -> str:
    if not run.iterated:
        return "No model depended on a value drawn after it, so no iteration was needed."
    if len(run.chains) < 2 or run.sweeps < convergence.FEWEST_SWEEPS:
        return "The chains were too few or too short to check their convergence."
    known = [x for name in run.iterated if not np.isnan(x := column_r_hat(run, name))]
    figures = f" (median R-hat {np.median(known):.2f}, largest {max(known):.2f})" if known else ""
    if names := convergence.unmixed(run):
        return f"The chains had not mixed for {_listed(names)}{figures}."
    return f"Tests for drift and autocorrelation found no failure of the chains to mix{figures}."


def _listed(items: Sequence[str], most: int = 8) -> str:
    if len(items) > most:
        return f"{len(items):,} variables"
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
