"""Podolsky's (2021) comparison of imputers for household income, on the 2012 CCHS Mental Health.

    python benchmarks/ordinal_study.py DATA_FOLDER grid      # the study's grid
    python benchmarks/ordinal_study.py DATA_FOLDER draws     # every method's draws, at 35% MAR
    python benchmarks/ordinal_study.py DATA_FOLDER guesses   # best guesses against boosting
    python benchmarks/ordinal_study.py DATA_FOLDER rpart     # the cost tree against R's rpart
    python benchmarks/ordinal_study.py DATA_FOLDER speed     # one imputation of 50,000 rows

The folder holds cchs2012_mh.parquet, a copy of Statistics Canada's public use microdata file.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import df_impute as dfi
from df_impute.methods import BestGuess, NeuralNetwork, OrdinalForest, OrdinalTree, Svm

INCOME = "INCGHH"
# The study's 30 predictors, or the nearest that this cycle has.
PREDICTORS = [
    "DHHGAGE", "DHH_SEX", "DHHGMS", "DHHGLVG", "EDUDR04", "GEO_PRV", "GEN_01", "GEN_07",
    "CCC_031", "CCC_251", "CCC_051", "CCC_061", "CCC_071", "CCC_081", "CCC_101", "CCC_121",
    "CCCDCNCR", "CCC_280", "CCC_290", "SR1FPRU", "MEDFDRUG", "PHSFPPA", "PNCDNEED", "HUPDPAD",
    "DASG01", "SMK_202", "AUDDTTM", "SDCFIMM", "SDCGLHM", "SDCGCGT",
]  # fmt: skip
ORDERED = [INCOME, "DHHGAGE", "EDUDR04", "GEN_01", "GEN_07", "HUPDPAD", "DASG01"]
NO_ANSWER = ["DON'T KNOW", "REFUSAL", "NOT STATED", "NOT APPLICABLE"]

SIMPLE = ["DHHGAGE", "DHH_SEX", "EDUDR04", "GEO_PRV", "GEN_01"]
MODERATE = [*SIMPLE, "CCC_101", "DASG01", "SDCGCGT", "DHHGAGE:SDCGCGT"]
COMPLEX = [*MODERATE, "DHHGMS", "GEN_07", "CCC_071", "CCCDCNCR", "PHSFPPA", "PNCDNEED", "AUDDTTM"]
COMPLEX += ["DHHGMS:EDUDR04", "CCC_071:GEO_PRV"]
MAR = {
    label: {"mechanism": "mar", "shape": "tails", "weights": drivers}
    for label, drivers in {"MAR1": SIMPLE, "MAR2": MODERATE, "MAR3": COMPLEX}.items()
}
MNAR = {"MNAR": {"mechanism": "mnar", "shape": "tails"}}

# As in the study, the five classifiers guess on their own, and the two methods from mice draw.
SEVEN = {
    "cost_tree": BestGuess("cost_tree"),
    "ordinal_tree": BestGuess(OrdinalTree(guess="mode")),
    "svm": BestGuess(Svm(linear_term=False)),
    "neural_network": BestGuess(NeuralNetwork(linear_term=False)),
    "ordinal_forest": BestGuess(OrdinalForest(linear_term=False)),
    "proportional_odds": "proportional_odds",
    "pmm": "pmm",
}


def read(folder):
    frame = pd.read_parquet(folder / "cchs2012_mh.parquet", columns=[INCOME, *PREDICTORS])
    return frame.mi.declare(ordinal=ORDERED, missing_codes=NO_ANSWER)


def grid(survey, options):
    result = survey.evaluate(
        INCOME, SEVEN, mechanisms=MAR | MNAR, props=[0.05, 0.15, 0.35], repeats=3, seed=1,
        n_jobs=options.jobs,
    )  # fmt: skip
    table = result.to_frame().assign(error_rate=lambda t: 1 - t.accuracy)
    for score in ("error_rate", "d", "largest_share_gap", "correlation_bias"):
        wide = table.pivot_table(score, "method", ["mechanism", "prop"], sort=False)
        print(f"\n{score}\n{wide.round(3).to_string()}")
    print("\nlargest standard error of d:", table.groupby("prop").d_se.max().round(3).to_dict())
    moves = result.transitions().query("mechanism == 'MAR3' and prop == 0.35")
    counts = moves.pivot_table("count", "method", "imputed", "sum", sort=False)
    counts.loc["truth"] = moves[moves.method == "pmm"].groupby("true")["count"].sum()
    print(f"\nshares at MAR3, 35%\n{counts.div(counts.sum(axis=1), axis=0).round(3).to_string()}")
    for method in ("cost_tree", "ordinal_tree", "ordinal_forest"):
        top = survey.variable_importance(INCOME, method, seed=1).head(6)
        print(method, dict(zip(top.predictor, top.importance.round(2), strict=True)))
    if options.plots:
        result.plot().savefig(options.plots / "scores.png")
        result.plot_transitions("MAR3").savefig(options.plots / "transitions.png")


def draws(survey, options):
    methods = {name: name for name in ("auto", "quadratic_tree", *SEVEN)}
    methods["forest guess"] = BestGuess("ordinal_forest")
    methods["forest guess, shares kept"] = BestGuess("ordinal_forest", keep_shares=True)
    result = survey.evaluate(
        INCOME, methods, mechanisms={"MAR3": MAR["MAR3"]}, props=0.35, repeats=3, m=2, seed=1,
        n_jobs=options.jobs,
    )  # fmt: skip
    shown = ["accuracy", "d", "rps", "bias", "bias_se", "largest_share_gap", "correlation_bias"]
    table = result.to_frame().set_index("method")[[*shown, "correlation_bias_se", "seconds"]]
    print(table.round(3).to_string())


def guesses(survey, options):
    """Scored outside `evaluate`, and against scikit-learn as its own users would run it."""
    levels = [x for x in survey.data[INCOME].cat.categories if x not in NO_ANSWER]
    methods = {name: BestGuess(name) for name in ("ordinal_forest", "neural_network", "svm")}
    methods |= {"shares kept": BestGuess("ordinal_forest", keep_shares=True), "pmm": "pmm"}
    x, y = survey.data[PREDICTORS], survey.data[INCOME]
    x = x.assign(**{n: x[n].cat.codes.mask(x[n].isin(NO_ANSWER)) for n in ORDERED[1:]})
    rows = []
    for seed, settings in enumerate(2 * [*MAR.values()]):
        holed = survey.ampute(INCOME, 0.35, **settings, seed=seed)
        hidden, kept = holed.data[INCOME].isna(), holed.data[INCOME].isin(levels)
        filled = {
            name: holed.impute(1, method=method, columns=INCOME, seed=seed)[0][INCOME][hidden]
            for name, method in methods.items()
        }
        boosting = HistGradientBoostingClassifier(random_state=seed).fit(x[kept], y[kept])
        filled["boosting"] = pd.Series(boosting.predict(x[hidden]))
        for name, values in filled.items():
            true, own = (v.value_counts(normalize=True) for v in (y[hidden], values))
            rows.append(
                {
                    "method": name,
                    "accuracy": dfi.metrics.accuracy(y[hidden], values),
                    "d": dfi.d_statistic(y[hidden], values, levels),
                    "largest_share_gap": true.sub(own, fill_value=0).abs().max(),
                }
            )
    table = pd.DataFrame(rows).groupby("method", sort=False).agg(["mean", "min", "max"])
    print(table.round(4).to_string())


def without_non_answers(column):
    return column.cat.set_categories([x for x in column.cat.categories if x not in NO_ANSWER])


def rpart(survey, options):
    """One set of holes at 35% under MAR3. Rscript must be on the path."""
    holed = survey.ampute(INCOME, 0.35, **MAR["MAR3"], seed=1)
    hidden = holed.data[INCOME].isna()
    answers = survey.data.apply(without_non_answers)
    true = answers[INCOME].cat.codes
    guess = holed.impute(1, method=SEVEN["cost_tree"], columns=INCOME, seed=1)[0][INCOME]
    guess = guess.astype(answers[INCOME].dtype).cat.codes
    for name, classes in {"truth": true[hidden], "cost_tree": guess[hidden]}.items():
        shares = (np.bincount(classes) / len(classes)).round(2)
        print(f"{name:20} error rate {(classes != true[hidden]).mean():.3f}, shares {shares}")

    ranks = {name: answers[name].cat.codes.replace(-1, np.nan) for name in ORDERED[1:]}
    for_r = answers[PREDICTORS].assign(**ranks, y=true, hidden=hidden.astype(int))
    with tempfile.TemporaryDirectory() as folder:
        for_r[true >= 0].to_csv(Path(folder, "data.csv"), index=False)
        script = Path(__file__).with_name("ordinal_rpart.R")
        subprocess.run(["Rscript", script, Path(folder, "data.csv")], check=True)


def speed(survey, options):
    rows = np.random.default_rng(1).integers(len(survey.data), size=50_000)
    large = dfi.Survey(survey.data.iloc[rows], survey.schema).ampute(INCOME, 0.35, seed=1)
    for method in SEVEN:
        survey.impute(1, method=method, columns=INCOME)  # compile and import first
        start = time.process_time()
        large.impute(1, method=method, columns=INCOME, seed=1, n_jobs=1)
        print(f"{method:20}{time.process_time() - start:6.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (grid, draws, guesses, rpart, speed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--plots", type=Path, help="a folder for the grid's plots")
    options = parser.parse_args()
    clock, processor = time.perf_counter(), time.process_time()
    parts[options.part](read(options.folder), options)
    clock, processor = time.perf_counter() - clock, time.process_time() - processor
    print(f"\n{processor:.0f} s of processor time, {clock:.0f} s on the clock")
