"""Run one study, and summarise it with Monte Carlo errors."""

import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import stdtrit

import df_impute as dfi

M = 15
COMPLETE, CASES = "before deletion", "complete cases"


@dataclass(frozen=True)
class Study:
    """`sample(rng, n)` gives a complete frame and its holes: a mask by column, or a frame."""

    name: str
    n: int
    sample: Callable
    estimands: Callable
    schema: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    df: float | None = None
    population: pd.DataFrame | None = None

    def rng(self, *stream):
        return np.random.default_rng([zlib.crc32(self.name.split(" | ")[0].encode()), *stream])

    def draw(self, run):
        full, holes = self.sample(self.rng(1, run), self.n)
        if isinstance(holes, dict):
            holes = full.assign(**{name: full[name].mask(gone) for name, gone in holes.items()})
        return full, holes

    def truth(self, size=2_000_000):
        """From the population, or else from about `size` rows: far more than any one sample."""
        if self.population is not None:
            return {name: pair[0] for name, pair in self.estimands(arrays(self.population)).items()}
        rows = 100 * self.n
        frames = (self.sample(self.rng(0, i), rows)[0] for i in range(max(size // rows, 1)))
        found = [{k: v[0] for k, v in self.estimands(arrays(frame)).items()} for frame in frames]
        return pd.DataFrame(found).mean().to_dict()

    def completed(self, holes, method, seed):
        """Each completed frame as arrays."""
        with warnings.catch_warnings(action="ignore", category=dfi.ImputationWarning):
            survey = holes.mi.declare(**self.schema)
            imputed = survey.impute(M, seed=seed, method=method, n_jobs=1, **self.options)
        names = list(holes.select_dtypes(["number", "category"]))
        tables = (imputed._completed.table(i, names) for i in range(M))
        return [{name: column.values for name, column in table.items()} for table in tables]


def arrays(frame):
    columns = {name: frame[name] for name in frame.select_dtypes(["number", "category"])}
    return {
        name: (x.cat.codes.where(x.notna()) if x.dtype == "category" else x).to_numpy(float)
        for name, x in columns.items()
    }


def intervals(results, df):
    """Estimates and half-widths by Rubin's rules, with the df of Barnard and Rubin."""
    estimates, variances = np.array([list(result.values()) for result in results]).transpose(
        2, 0, 1
    )
    m = len(results)
    between = (1 + 1 / m) * estimates.var(axis=0, ddof=1) if m > 1 else 0 * variances[0]
    total = variances.mean(axis=0) + between
    if m > 1:
        share = between / total
        df = 1 / (share**2 / (m - 1) + (df + 3) / ((1 - share) * df * (df + 1)))
    return estimates.mean(axis=0), stdtrit(df, 0.975) * np.sqrt(total)


def simulate(study, methods, runs, truth=None):
    """One row for each method and estimand. `methods` maps labels to what `impute` takes.

    A method may also be an object with its own ``complete(holes, seed)``, such as a peer.
    """
    truth = truth or study.truth()
    found = {label: [] for label in (COMPLETE, CASES, *methods)}
    for run in range(runs):
        full, holes = study.draw(run)
        kept = (holes[list(full)].notna() | full.isna()).all(axis=1)
        if "panel" in study.schema:
            kept = kept.groupby(full[study.schema["panel"][0]]).transform("all")
        frames = {COMPLETE: [arrays(full)], CASES: [arrays(full[kept])]}
        for label, method in methods.items():
            peer = getattr(method, "complete", None)
            frames[label] = peer(holes, run) if peer else study.completed(holes, method, run)
        for label, completed in frames.items():
            try:
                results = [study.estimands(data) for data in completed]
            except np.linalg.LinAlgError:
                if label == CASES:  # too few of them are left
                    continue
                raise
            found[label].append(intervals(results, study.df or study.n - 1))
    return pd.concat([_summary(study, label, truth, rows) for label, rows in found.items()])


def _summary(study, label, truth, rows):
    estimates, half_widths = np.array(rows).transpose(1, 0, 2)
    errors, root = estimates - np.array(list(truth.values())), np.sqrt(len(rows))
    measures = {
        "bias": errors,
        "rmse": errors**2,
        "coverage": 100.0 * (np.abs(errors) <= half_widths),
        "width": 2 * half_widths,
    }
    table = pd.DataFrame(
        {"study": study.name, "method": label, "estimand": list(truth), "runs": len(rows)}
    )
    for name, values in measures.items():
        table[name], table[f"{name}_mcse"] = values.mean(axis=0), values.std(axis=0) / root
    table["rmse"] **= 0.5
    table["rmse_mcse"] /= 2 * table.rmse
    return table
