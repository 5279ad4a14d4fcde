"""The samples and the tests of the size study."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import special, stats
from scipy.linalg import hadamard

import df_impute as dfi

M = 5
HALF_SAMPLES = [f"r{i}" for i in range(16)]
DESIGNS = {
    "psus": {"weights": "w", "strata": "stratum", "psu": "psu"},
    "replicates": {"weights": "w", "replicates": dfi.Replicates(HALF_SAMPLES, "fay", rho=0.5)},
    "weights": {"weights": "w"},
    "small": {},
    "large": {},
}
BALANCED = {"a": [1 / 4] * 4, "g": [1 / 5] * 5, "f": [1 / 9] * 9, "event": [0.6, 0.4]}
SPARSE = {
    "a": [0.03, 0.27, 0.3, 0.4],
    "g": [0.05, 0.15, 0.3, 0.3, 0.2],
    "f": [0.3, 0.2, 0.2, 0.1, 0.08, 0.05, 0.03, 0.02, 0.02],
    "event": [0.9, 0.1],
}


@dataclass(frozen=True)
class Setting:
    design: str
    sparse: bool
    holes: bool

    @property
    def name(self):
        cells = "sparse" if self.sparse else "balanced"
        return f"{self.design}-{cells}-{'holes' if self.holes else 'complete'}"

    @property
    def rows(self):
        return 90 if self.design == "small" else 600

    @property
    def clustered(self):
        return self.design in ("psus", "replicates")

    @property
    def shares(self):
        return SPARSE if self.sparse else BALANCED


class Trial:
    """One sample. Under the null, `a`, `y` and `event` are unrelated to the rest but `x`."""

    def __init__(self, setting, seed, null):
        self.setting = setting
        self.seed = seed
        self.null = null
        self.rng = np.random.default_rng([seed, null])
        self.psu = np.arange(setting.rows) % 30
        self.declared = DESIGNS[setting.design]
        self.complete = self._sample()
        # Some PSUs answer less than others, whatever their values.
        self.reluctance = self._normal(0.25)
        self._fits = {}

    def _normal(self, correlation):
        """Standard normal, with this correlation within the PSUs of a clustered design."""
        share = correlation if self.setting.clustered else 0
        shared = self.rng.normal(size=30)[self.psu]
        return np.sqrt(share) * shared + np.sqrt(1 - share) * self.rng.normal(size=len(self.psu))

    def _levels(self, name, latent):
        return np.digitize(latent, special.ndtri(np.cumsum(self.setting.shares[name])[:-1]))

    def _sample(self):
        x = self._normal(0.05)
        g = self._levels("g", self._normal(0.05))
        f = self._levels("f", self._normal(0.05))
        region = self.psu // 6
        effect = 0 if self.null else 10 / np.sqrt(self.setting.rows)
        signal = effect * (g % 2 - 0.4 + (f == 1) + (f == 7) - (f == 2) + (region == 1))
        noise = self._normal(0.05)
        frame = pd.DataFrame(
            {
                "x": x,
                "z": self._normal(0.05) + 0.4 * effect * noise,
                "g": np.array(list("vwxyz"))[g],
                "f": np.array(list("abcdefghi"))[f],
                "region": np.array(list("ABCDE"))[region],
                "a": np.array(list("abcd"))[self._levels("a", self._normal(0.05) + signal)],
                "y": 0.5 * x + noise + signal,
                "event": self._levels("event", 0.3 * x + 0.91**0.5 * self._normal(0.05) + signal),
            }
        )
        if self.declared:
            frame["w"] = self.rng.uniform(1, 3, len(frame))
        if self.setting.design == "psus":
            frame = frame.assign(stratum=self.psu // 2, psu=self.psu)
        if self.setting.design == "replicates":
            signs = hadamard(16)[:, 1 + self.psu // 2] * np.where(self.psu % 2, 1, -1)
            frame[HALF_SAMPLES] = frame.w.to_numpy()[:, None] * (1 + signs.T / 2)
        return frame

    def with_holes(self, by_x):
        """About a quarter of `y`, `event` and `a` is missing, and a tenth of `g`."""
        frame = self.complete.copy()
        slopes = {"y": by_x, "event": by_x, "a": 0, "g": 0}
        for name, slope in slopes.items():
            odds = (-2.3 if name == "g" else -1.25) + 0.7 * self.reluctance + slope * frame.x
            frame[name] = frame[name].mask(self.rng.random(len(frame)) < special.expit(odds))
        return frame.mi.declare(**self.declared)

    @cached_property
    def survey(self):
        return self.with_holes(by_x=0.6)

    @cached_property
    def imputed(self):
        if self.setting.holes:
            return self.survey.impute(m=M, seed=self.seed, n_jobs=1)
        return dfi.MultiplyImputed.from_frames([self.complete] * 2, **self.declared)

    def regress(self, formula, family="gaussian", robust=None):
        key = formula, family, robust
        if key not in self._fits:
            self._fits[key] = self.imputed.regress(formula, family, robust=robust)
        return self._fits[key]

    @cached_property
    def table(self):
        return self.imputed.proportion("a", by="g")

    @cached_property
    def means(self):
        return self.imputed.mean("y", by="g")

    @cached_property
    def diagnostics(self):
        return self.imputed.diagnostics().to_frame().set_index("column")


def p_value(estimates, term):
    """As the table of results prints it."""
    return dict(zip(estimates.labels, estimates.pooled.p_value, strict=True)).get(term, np.nan)


def compare(method, outcome="y", family="gaussian"):
    def test(trial):
        full = trial.regress(f"{outcome} ~ x + f", family)
        return full.compare(trial.regress(f"{outcome} ~ x", family), method).p_value

    return test


def f_test(frame):
    x = np.column_stack([frame.x, pd.get_dummies(frame.f)]).astype(float)
    return sm.OLS(frame.y.to_numpy(), x).fit().f_test(np.diff(np.eye(x.shape[1])[1:], axis=0))


def clustered_fit(frame):
    x = pd.get_dummies(frame[["x", "f"]], drop_first=True, dtype=float).assign(constant=1.0)
    return sm.WLS(frame.y, x, frame.w).fit(cov_type="cluster", cov_kwds={"groups": frame.psu})


def pooled_fit(trial):
    model = trial.imputed.pool(clustered_fit)
    return model.test([label for label in model.labels if label.startswith("f_")]).p_value


def chi_squared_test(frame):
    counts = stats.contingency.crosstab(frame.a.factorize()[0], frame.g.factorize()[0]).count
    return stats.chi2_contingency(counts)


def one_share(trial):
    share = trial.setting.shares["a"][0]
    if not trial.null:
        share += 4 * np.sqrt(share * (1 - share) / trial.setting.rows)
    return trial.imputed.proportion("a").test(f"a[a] = {share}").p_value


def mcar(trial):
    return trial.with_holes(by_x=0 if trial.null else 0.6).missingness().mcar_test.p_value


def deltas(trial):
    result = trial.imputed.missing_indicator("x ~ a", criterion="fill_in", n_jobs=1)
    return result.delta_test.p_value if result.delta_test else np.nan


def adjusted_means(trial):
    means = trial.survey.adjusted_mean("y", by="f", model="linear", predictors=["x"], seed=1)
    return means.test(equal=True).p_value


ANY_DESIGN = {
    "Table, 4 x 5": lambda t: t.table.test(equal=True).p_value,
    "Binary mean in 5 domains": lambda t: t.imputed.mean("event", by="g").test(equal=True).p_value,
    "Two shares": lambda t: t.table.test("a[a][g=v] = a[a][g=w]").p_value,
    "One share": one_share,
    "Mean in 5 domains": lambda t: t.means.test(equal=True).p_value,
    "Mean in 5 regions": lambda t: t.imputed.mean("y", by="region").test(equal=True).p_value,
    "Contrast of two means": lambda t: t.means.contrast("y[g=v] - y[g=w]").pooled.p_value[0],
    "Linear, 9 levels, D1": compare("D1"),
    "Linear, 5 regions, D1": lambda t: t.regress("y ~ x + region").test("region").p_value,
    "Logit, 9 levels, D1": compare("D1", "event", "logit"),
    "Linear, one level": lambda t: p_value(t.regress("y ~ x + f"), "f[T.h]"),
    "Linear, one region": lambda t: p_value(t.regress("y ~ x + region"), "region[T.B]"),
    "Logit, one level": lambda t: p_value(t.regress("event ~ x + f", "logit"), "f[T.h]"),
    "Risk ratio, one level": lambda t: p_value(t.regress("event ~ g", "poisson"), "g[T.w]"),
    "Correlation": lambda t: t.imputed.corr("y", "z").pooled.p_value[0],
}
NO_DESIGN = {
    "Linear, 9 levels, robust": lambda t: t.regress("y ~ x + f", robust=True).test("f").p_value,
    **{f"Linear, 9 levels, {d}": compare(d) for d in ("D2", "D3", "D4")},
    **{f"Logit, 9 levels, {d}": compare(d, "event", "logit") for d in ("D2", "D3", "D4")},
    "pool_test, F": lambda t: t.imputed.pool_test(f_test).p_value,
    "pool_test, chi-squared": lambda t: t.imputed.pool_test(chi_squared_test).p_value,
}
WITH_HOLES = {
    "Adjusted mean in 9 domains": adjusted_means,
    "MCAR test": mcar,
}
# The alternative leaves the nulls of these true, so they have no power to show.
SIZE_ONLY = {
    "delta_test": deltas,
    "Diagnostics, p_value": lambda t: t.diagnostics.p_value["a"],
    "Diagnostics, p_completed": lambda t: t.diagnostics.p_completed["a"],
    "Diagnostics, adjusted": lambda t: t.diagnostics.adjusted_p_value["y"],
}


def tests_of(setting, null):
    tests = dict(ANY_DESIGN)
    if not DESIGNS[setting.design]:
        tests |= NO_DESIGN
    if setting.design == "psus":
        tests["pool of a clustered fit, D1"] = pooled_fit
    if setting.holes:
        tests |= WITH_HOLES
    if setting.holes and null:
        tests |= SIZE_ONLY
    return tests
