"""Bias, RMSE and coverage of the thirteen estimators of Loh, Eltinge, Cho and Li (2019).

python benchmarks/weighting_study.py DATA_FOLDER linear --runs 1000 --slow-runs 100
"""

import argparse
import time
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import weighting_data
from scipy import special

import df_impute as dfi

DESIGNS = {
    "19": lambda folder: weighting_data.real(folder, "19"),
    "52": lambda folder: weighting_data.real(folder, "52"),
    "all": lambda folder: weighting_data.real(folder, "all"),
    "constant": lambda folder: weighting_data.parametric(folder, "constant"),
    "linear": lambda folder: weighting_data.parametric(folder, "linear"),
    "correlated": lambda folder: weighting_data.parametric(folder, "correlated"),
    "wrong_response": lambda _: weighting_data.misspecified("response"),
    "wrong_outcome": lambda _: weighting_data.misspecified("outcome"),
}
METHODS = ("ipw", "regression", "doubly_robust")
MODELS = {
    "guide_forest": ("GCF", "GRF", "DRF"),
    "guide_tree": ("GCT", "GRT", "DRT"),
    "cart": ("RCT", "RRT", "DR cart"),
    "linear": ("AIPW", "regression linear", "DR linear"),
}
IMPUTERS = {"AME": "joint_normal", "MICE": "parametric", "GMICE": "guide"}


def figures(result):
    return result.pooled.estimate[0], result.pooled.std_error[0], result.pooled.df[0]


def estimates(survey, what, seed, args):
    """Each estimator's name, with its estimate, standard error and degrees of freedom."""
    if what in IMPUTERS:
        sweeps = 10 if what == "GMICE" else 5
        method = IMPUTERS[what]
        if what == "AME":  # a normal model takes no column with very many labels
            many = survey.data.select_dtypes("category").columns
            many = [name for name in many if survey.data[name].nunique() > 24]
            method = {name: "pmm" if name in many else method for name in survey.data}
        imputed = survey.impute(m=5, method=method, iterations=sweeps, seed=seed, n_jobs=1)
        return {what: figures(imputed.mean("y"))}
    if what == "SIM":
        return {what: figures(survey.adjusted_mean("y", method="observed", predictors=[]))}
    options = {"model": what, "seed": seed, "n_jobs": 1, "n_trees": args.trees}
    options |= {"variance": args.variance, "n_bootstrap": args.bootstrap}
    if what == "linear" or args.variance != "influence":
        results = (survey.adjusted_mean("y", method=method, **options) for method in METHODS)
        return dict(zip(MODELS[what], map(figures, results), strict=True))
    # The three methods fit the same two models, so one call's internals serve for all of them.
    result = survey.adjusted_mean("y", **options)
    fitted, design, df = result._solved.adjustment, result._problem.design, result.pooled.df[0]
    return {
        name: (fitted.estimate(method)[0], fitted.covariance(method, design)[0, 0] ** 0.5, df)
        for name, method in zip(MODELS[what], METHODS, strict=True)
    }


def main(args, draw=None):
    warnings.simplefilter("ignore", dfi.ImputationWarning)
    draw = draw or DESIGNS[args.design](args.data)
    runs = {"SIM": args.runs, "guide_forest": args.runs}
    runs |= dict.fromkeys(["guide_tree", "cart"], args.tree_runs)
    runs |= dict.fromkeys(["linear", *IMPUTERS], args.slow_runs)
    runs = {what: count for what, count in runs.items() if what in (args.only or runs)}
    found, seconds = defaultdict(list), defaultdict(float)
    for run in range(max(runs.values())):
        if all(run >= count or seconds[what] >= args.seconds for what, count in runs.items()):
            break
        survey, truth = draw(np.random.default_rng([args.seed, run]))
        for what in [
            what for what, count in runs.items() if run < count and seconds[what] < args.seconds
        ]:
            start = time.process_time()
            try:
                for name, (estimate, *rest) in estimates(survey, what, run, args).items():
                    found[name].append((estimate - truth, *rest))
            except dfi.DataError as refusal:
                print(f"{what} refused run {run}: {refusal}")
                runs[what] = 0
            seconds[what] += time.process_time() - start
    print(f"{args.design:<18} runs      bias   its se      rmse   mean se  coverage")
    for name, rows in found.items():
        error, se, df = np.array(rows).T
        covered = np.mean(np.abs(error) <= special.stdtrit(df, 0.975) * se)
        print(
            f"{name:<18}{len(rows):5} {error.mean():9.3f} {error.std() / len(rows) ** 0.5:8.3f} "
            f"{np.mean(error**2) ** 0.5:9.3f} {se.mean():9.3f} {covered:9.1%}"
        )
    print("CPU seconds:", {what: round(spent, 1) for what, spent in seconds.items()})


def arguments(words=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("design", choices=DESIGNS)
    parser.add_argument("--runs", type=int, default=1000, help="for SIM and the forests")
    parser.add_argument("--tree-runs", type=int, default=300, help="for the single trees")
    parser.add_argument("--slow-runs", type=int, default=100, help="for those that impute")
    parser.add_argument("--seconds", type=float, default=np.inf, help="of CPU for each model")
    parser.add_argument("--only", nargs="+", choices=["SIM", *MODELS, *IMPUTERS])
    parser.add_argument("--trees", type=int, default=500)
    parser.add_argument("--variance", choices=["influence", "bootstrap"], default="influence")
    parser.add_argument("--bootstrap", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args(words)


if __name__ == "__main__":
    main(arguments())
