"""Coverage for the effects that people publish: products, random slopes and hazard ratios.

    python -m benchmarks.relations [STUDY ...] [--runs 1000] [--m 5]

Bias is in percent of the truth. "before" is the same analysis before any value was deleted, and
"shift" is the bias against it, which has less Monte Carlo error. A name selects every study that
starts with it and a comma, and these take turns: "product" is four calls.
"""

import argparse
import time
import warnings

import numpy as np
from scipy.special import stdtrit

import df_impute as dfi
from benchmarks.relations_studies import STUDIES

DEFAULT = ["product", *(name for name in STUDIES if not name.startswith("product,"))]


def pooled(results, df):
    """The estimate and half the interval, by Rubin's rules with the df of Barnard and Rubin."""
    estimates, variances = np.array(results).T
    m = len(results)
    between = (1 + 1 / m) * estimates.var(ddof=1) if m > 1 else 0.0
    total = variances.mean() + between
    if between:
        share = between / total
        df = 1 / (share**2 / (m - 1) + (df + 3) / ((1 - share) * df * (df + 1)))
    return estimates.mean(), stdtrit(df, 0.975) * np.sqrt(total)


def completed(study, holed, m, seed):
    """Each completed frame as arrays, which is faster than making the frames."""
    with warnings.catch_warnings(action="ignore", category=dfi.ImputationWarning):
        imputed = holed.mi.declare(**study.schema).impute(m, seed=seed, n_jobs=1, **study.options)
    tables = (imputed._completed.table(i, study.reads) for i in range(m))
    return [{name: column.values for name, column in table.items()} for table in tables]


def summary(study, intervals):
    """The bias in percent, its Monte Carlo error, and the coverage in percent."""
    centres, halves = np.array(intervals).T
    errors = 100 * (study.natural(centres) / study.truth - 1)
    low, high = study.natural(centres - halves), study.natural(centres + halves)
    covered = (low <= study.truth) & (study.truth <= high)
    return errors.mean(), errors.std() / np.sqrt(len(errors)), 100 * covered.mean()


def variants(name):
    """The study of this name, or else those that the name stands for."""
    if name in STUDIES:
        return [STUDIES[name]]
    return [study for key, study in STUDIES.items() if key.startswith(f"{name},")]


def simulate(studies, runs, m):
    before, after = [], []
    for run in range(runs):
        study = studies[run % len(studies)]
        full, holed = study.draw(run)
        whole = {name: full[name].to_numpy(float) for name in study.reads}
        before.append(pooled([study.estimate(whole)], study.df))
        after.append(pooled([study.estimate(d) for d in completed(study, holed, m, run)], study.df))
    return summary(study, before), summary(study, after)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"all by default: {', '.join(STUDIES)}")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--m", type=int, default=5)
    options = parser.parse_args()
    if unknown := [name for name in options.studies if not variants(name)]:
        parser.error(f"no study {unknown}; choose from {list(STUDIES)}")
    print(f"{'study':<28}  bias  mcse coverage | before: bias coverage | shift | CPU s")
    for name in options.studies or DEFAULT:
        start = time.process_time()
        before, (bias, error, coverage) = simulate(variants(name), options.runs, options.m)
        print(
            f"{name:<28}{bias:6.1f}{error:6.1f}{coverage:9.1f} | {before[0]:12.1f}{before[2]:9.1f}"
            f" |{bias - before[0]:6.1f} |{time.process_time() - start:6.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
