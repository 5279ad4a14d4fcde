"""Our side of each case in analysis.R, and the generated data behind the frozen results.

Run this file, with Rscript on the path, to write analysis.csv and analysis.json anew.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.linalg import hadamard
from scipy.special import ndtr

import df_impute as dfi

HERE = Path(__file__).parent


def declarations(design, columns):
    def replicates(prefix, kind, weights="w", **options):
        names = [name for name in columns if name.startswith(prefix)]
        return {"weights": weights, "replicates": dfi.Replicates(names, kind, **options)}

    return {
        "none": lambda: {},
        "panel": lambda: {"panel": ("person", "wave")},
        "weighted": lambda: {"weights": "w"},
        "stratified": lambda: {"weights": "w", "strata": "stratum", "fpc": "fpc0"},
        "clustered": lambda: {"weights": "w", "strata": "stratum", "psu": "psu"},
        "lonely": lambda: {"weights": "w", "strata": "split", "psu": "psu"},
        "two_stage": lambda: {"strata": "stratum", "psu": ["psu", "ssu"], "fpc": ["fpc1", "fpc2"]},
        "brr": lambda: replicates("brr", "brr"),
        "fay": lambda: replicates("fay", "fay", rho=0.5, mse=True),
        "jackknife": lambda: replicates("jack", "jackknife"),
        "stratified_jackknife": lambda: replicates("jack", "jackknife", scales=[3 / 4] * 24),
        "bootstrap": lambda: replicates("boot", "bootstrap"),
        "sdr": lambda: replicates("sdr", "sdr"),
        "negative": lambda: replicates("signed", "sdr"),
        "factors": lambda: replicates("times", "bootstrap", factors=True),
        "own_weights": lambda: {"weights": "own_w", "strata": "stratum", "psu": "psu"},
        "own_replicates": lambda: replicates("own_blank", "bootstrap", weights="own_w"),
    }[design]()


DESIGNS = [
    "weighted",
    "stratified",
    "clustered",
    "lonely",
    "two_stage",
    "brr",
    "fay",
    "jackknife",
    "stratified_jackknife",
    "bootstrap",
    "sdr",
    "negative",
    "factors",
    "own_weights",
    "own_replicates",
]

MODELS = {
    "gaussian": lambda i: i.regress("y ~ x * z + kind"),
    "logit": lambda i: i.regress("event ~ x + kind", "logit"),
    "probit": lambda i: i.regress("event ~ x + z", "probit"),
    "poisson": lambda i: i.regress("count ~ x", "poisson", offset="z / 4"),
    "negative_binomial": lambda i: i.regress("count ~ x + z", "negative_binomial"),
    "ordered_logit": lambda i: i.regress("grade ~ x + z", "ordered_logit"),
    "ordered_probit": lambda i: i.regress("grade ~ x + z", "ordered_probit"),
    "multinomial": lambda i: i.regress("kind ~ x + z", "multinomial"),
}


def _interval(name):
    def limits(imputed):
        # Two copies of one frame leave that frame's result; R gets the same df.
        df = imputed._sample.df
        undone = (df - 1 + np.sqrt((df - 1) ** 2 + 12 * df)) / 2
        first = imputed[0]
        twice = imputed[:2].pipe(lambda _: first)
        table = twice.proportion("event", interval=name, df=undone).to_frame()
        return table[["conf_low", "conf_high"]].iloc[1].to_numpy()

    return limits


def _nested(method, formula="y ~ x * z", family="gaussian"):
    return lambda i: i.regress(f"{formula} + kind", family).compare(
        i.regress(formula, family), method
    )


def _r_squared(adjusted):
    def values(imputed):
        result = MODELS["gaussian"](imputed).r_squared(adjusted=adjusted)
        table = result.to_frame(level=2 * ndtr(1.96) - 1)  # mice rounds the normal quantile
        return table[["estimate", "conf_low", "conf_high"]].iloc[0].to_numpy()

    return values


UNDER_A_DESIGN = {
    "mean": lambda i: i.mean(["y", "x"]),
    "mean_by": lambda i: i.mean("y", by="area"),
    "mean_where": lambda i: i.mean("y", where="x > 0"),
    "total": lambda i: i.total(["y", "kind"]),
    "total_by": lambda i: i.total("y", by="area"),
    "proportion": lambda i: i.proportion("kind"),
    "proportion_by": lambda i: i.proportion("kind", by="area"),
    "quantile": lambda i: i.quantile("y", [0.25, 0.5]),
    "quantile_by": lambda i: i.quantile("y", by="area"),
    "corr": lambda i: i.corr("x", "y"),
    **MODELS,
    "gaussian_by": lambda i: i.regress("y ~ x", by="area"),
    "D1": lambda i: i.regress("y ~ x + kind", df=np.inf).test("kind"),
    "xlogit": _interval("logit"),
    "beta": _interval("korn_graubard"),
    "wilson": _interval("wilson"),
}
WITHOUT_A_DESIGN = {
    "mean": lambda i: i.mean("y"),
    "mean_where": lambda i: i.mean("y", where="z > 0"),
    **MODELS,
    **{method: _nested(method) for method in ("D1", "D2", "D3", "D4")},
    "logit_D3": _nested("D3", "event ~ x", "logit"),
    "r_squared": _r_squared(False),
    "adjusted_r_squared": _r_squared(True),
}
IN_A_PANEL = {
    "fixed": lambda i: i.regress("y ~ x + z + kind", effects="fixed"),
    "random": lambda i: i.regress("y ~ x + z + kind", effects="random"),
}


def cases(design):
    if design == "negative":
        names = list(UNDER_A_DESIGN)
        return {name: UNDER_A_DESIGN[name] for name in names[: names.index("corr") + 1]}
    return {"none": WITHOUT_A_DESIGN, "panel": IN_A_PANEL}.get(design, UNDER_A_DESIGN)


def imputations(long, design):
    return dfi.MultiplyImputed.from_long(long, **declarations(design, long.columns))


def gap(ours, theirs):
    """The largest relative difference. An estimate is measured against its standard error too."""
    if isinstance(ours, np.ndarray):
        return np.max(np.abs(ours / theirs - 1))
    if not isinstance(ours, dfi.Estimates):
        return max(abs(getattr(ours, name) / value - 1) for name, value in theirs.items())
    table = ours.to_frame().assign(estimate=ours.pooled.estimate, std_error=ours.pooled.std_error)
    table = table[table.term != "alpha"]  # R reports the dispersion apart
    gaps = []
    for name, values in theirs.items():
        floor = table.std_error if name in ("estimate", "conf_low", "conf_high") else 0
        floor = 1 if name in ("p_value", "riv", "lambda", "fmi") else floor
        gaps.append(np.abs(table[name].to_numpy() - values) / np.maximum(np.abs(values), floor))
    return np.max(gaps)


def run_r(long, designs):
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "long.csv"), Path(folder, "out.json")
        long.to_csv(data, index=False)
        subprocess.run(["Rscript", HERE / "analysis.R", data, out, *designs], check=True)
        return json.loads(out.read_text())


def frozen_data():
    """The generated answers, with the design and replicate weights that go with their rows."""
    long = pd.read_csv(HERE / "analysis.csv")
    row = long.row.to_numpy()
    psu, stratum = row // 10, row // 40
    design = {
        "stratum": stratum,
        "split": np.where(psu % 12 == 0, 10 + psu, stratum),  # leaves two PSUs on their own
        "psu": psu % 4,
        "ssu": row % 10 // 2,
        "fpc0": 200 + 30 * stratum,
        "fpc1": 4 + 3 * stratum,
        "fpc2": 5 + psu % 7,
        "person": row // 6 + row // 17,  # unbalanced
        "wave": row % 6,
    }
    halves = hadamard(16)[:, 1:13][:, psu // 2] * np.where(psu % 2, 1, -1)
    factors = {
        "brr": 1 + halves,
        "fay": 1 + halves / 2,
        "jack": [
            (psu != left_out) * np.where(stratum == left_out // 4, 4 / 3, 1)
            for left_out in range(24)
        ],
        "boot": [(psu * (r + 2) + psu**2 // (r + 3) + r) % 3 for r in range(12)],
    }
    signs = hadamard(16)[:, 1:]
    factors["sdr"] = 1 + (signs[:, row % 15] - signs[:, (row + 1) % 15]) / 2**1.5
    factors["signed"] = np.where((factors["sdr"] < 1) & (row % 9 == 0), -0.3, factors["sdr"])
    for prefix, lines in factors.items():
        design |= {f"{prefix}{r}": long.w * line for r, line in enumerate(lines)}
    design["own_w"] = long.w * np.where(long.area == "north", 1.2, 0.8)  # area is imputed
    for r, line in enumerate(factors["boot"]):
        design[f"times{r}"] = line
        design[f"own_blank{r}"] = design["own_w"] * np.where(line, line, np.nan)
    return pd.concat([long, pd.DataFrame(design)], axis=1)


def generate(n=240, m=4):
    """Answers whose "imputed" fifth is drawn anew in each frame."""
    rng = np.random.default_rng(0)
    shared = rng.normal(size=n // 10).repeat(10)
    fixed = pd.DataFrame({"row": range(n), "w": rng.uniform(5, 40, n), "z": rng.normal(size=n)})

    def answers():
        x = rng.normal(size=n) + shared / 2
        latent = 0.6 * x - 0.4 * fixed.z
        kind = np.digitize(latent / 2 + rng.logistic(size=n), [-0.6, 0.7])
        return pd.DataFrame(
            {
                "x": x,
                "y": 3 + latent + shared / 2 + kind / 4 + rng.normal(size=n),
                "area": rng.choice(["north", "south"], n),
                "kind": np.array(["a", "b", "c"])[kind],
                "event": (latent + rng.logistic(size=n) > 0.5).astype(int),
                "count": rng.poisson(np.exp(0.5 + latent / 2) * rng.gamma(1.5, 1 / 1.5, n)),
                "grade": np.digitize(latent + rng.logistic(size=n), [-1, 0, 1.2]),
            }
        )

    observed = answers()
    holes = rng.random(observed.shape) < 0.2
    frames = [
        fixed.join(observed.mask(holes, answers())).assign(imputation=i + 1) for i in range(m)
    ]
    return pd.concat(frames).round(2)


if __name__ == "__main__":
    generate().to_csv(HERE / "analysis.csv", index=False)
    results = run_r(frozen_data(), ["none", "panel", *DESIGNS])
    lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in results.items()]
    (HERE / "analysis.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
