"""Coverage on real populations: sample rows, delete answers at random, impute, and compare.

    python -m benchmarks.populations FOLDER/*.parquet [--methods auto cart] [--runs 60] [--detail]

A file's rows are the population, so every truth is known. A sample has a fifth as many rows, from
1,000 to 10,000: more would reward a method for learning the population's rows by heart. Estimands
are made from the columns by rule, and kept if their plain interval covers 93% before deletion.

coverage    mean over the estimands, in %; then by family
biased      % of estimands that imputing moves by over half a pooled standard error
worst_bias  the largest such move, in pooled standard errors
width       of the intervals, against those before deletion
impossible  % of completed rows with two answers that never meet in the population
"""

import argparse
import itertools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

FAMILIES = ["margin", "domain", "slope", "product"]
M, MISSING = 5, 0.25


class Estimands:
    """Means and shares, means within groups, regression slopes, and slopes of products."""

    def __init__(self, people):
        self.levels = {c: people[c].cat.categories for c in people.select_dtypes("category")}
        self.features = []  # (name, column, function of that column's numbers)
        slopes, groups = [], []
        for c, x in zip(people, self.numbers(people).T, strict=False):
            if c in self.levels:
                common = [k for k in np.unique(x) if (x == k).mean() >= 0.05]
                for k in sorted(common, key=lambda k: -(x == k).mean()):
                    groups.append(len(self.features))
                    if (x == k).mean() < np.bincount(x.astype(int)).max() / len(x):
                        slopes.append(len(self.features))
                    self.features.append(
                        (f"{c}={self.levels[c][int(k)]}", c, lambda v, k=k: v == k)
                    )
                continue
            slopes.append(len(self.features))
            if stats.skew(x) > 2 and x.min() >= 0:
                self.features.append((f"log1p({c})", c, np.log1p))
            else:
                self.features.append((c, c, lambda v: v))
            for cut in np.unique(np.quantile(x, [0.1, 0.5, 0.9], method="lower")):
                if 0.05 <= (x <= cut).mean() <= 0.95:
                    self.features.append((f"{c}<={cut:g}", c, lambda v, cut=cut: v <= cut))
        self.columns = list(people)
        f = self.raw(people)
        self.centre, self.scale = f.mean(0), f.std(0)
        f = (f - self.centre) / self.scale
        self.slopes = []
        for j in slopes:  # leave out a term that the earlier ones nearly determine
            rest = f[:, self.slopes]
            if not self.slopes or np.var(f[:, j] - rest @ np.linalg.lstsq(rest, f[:, j])[0]) > 0.05:
                self.slopes.append(j)
        owner, rng = [c for _, c, _ in self.features], np.random.default_rng(0)
        pairs = [(y, g) for y in self.slopes for g in groups if owner[y] != owner[g]]
        self.domains = np.array(pairs or [(0, 0)])[rng.permutation(max(len(pairs), 1))[:80]]
        self.groups = np.array([self.centre[g] for g in self.domains[:, 1]])
        self.models = [(y, [j for j in self.slopes if owner[j] != owner[y]]) for y in self.slopes]
        triples = [t for t in itertools.permutations(self.slopes, 3) if t[1] < t[2]]
        triples = [t for t in triples if len({owner[j] for j in t}) == 3]
        self.triples = [triples[i] for i in rng.permutation(len(triples))[:40]]
        name = [n for n, _, _ in self.features]
        self.names = (
            [("margin", n) for n in name]
            + [("domain", f"{name[y]} | {name[g]}") for y, g in self.domains]
            + [("slope", f"{name[y]} ~ {name[j]} + rest") for y, xs in self.models for j in xs]
            + [("product", f"{name[y]} ~ {name[a]} * {name[b]}") for y, a, b in self.triples]
        )

    def numbers(self, frame):
        columns = [frame[c].cat.codes if c in self.levels else frame[c] for c in frame]
        return np.column_stack(columns).astype(float)

    def raw(self, frame):
        x = dict(zip(self.columns, self.numbers(frame).T, strict=False))
        return np.column_stack(
            [
                take(np.maximum(x[c], 0) if take is np.log1p else x[c])
                for _, c, take in self.features
            ]
        ).astype(float)

    def __call__(self, frame):
        """(estimates, variances), in the order of `names`."""
        raw = self.raw(frame)
        f, n = (raw - self.centre) / self.scale, len(raw)
        y, inside = f[:, self.domains[:, 0]], raw[:, self.domains[:, 1]]
        size = np.maximum(inside.sum(0), 1)
        means = (y * inside).sum(0) / size
        parts = [
            (f.mean(0), f.var(0, ddof=1) / n),
            (means, ((y - means) ** 2 * inside).sum(0) / size**2),
        ]
        parts += [slopes_of(f[:, y], f[:, xs]) for y, xs in self.models]
        for y, a, b in self.triples:
            beta, variance = slopes_of(f[:, y], np.c_[f[:, a], f[:, b], f[:, a] * f[:, b]])
            parts.append((beta[2:], variance[2:]))
        return tuple(map(np.concatenate, zip(*parts, strict=False)))


def slopes_of(y, x):
    x, y = x - x.mean(0), y - y.mean()
    rows = x @ np.linalg.inv(x.T @ x + 1e-9 * np.eye(x.shape[1]))
    beta = y @ rows
    return beta, (y - x @ beta) ** 2 @ rows**2 * len(y) / (len(y) - x.shape[1] - 1)


def impossible_pairs(people, rows):
    """A test for rows with two answers that never meet, though chance would join them 20 times."""

    def coarse(frame):
        return {
            c: frame[c].cat.codes.to_numpy()
            if frame[c].dtype == "category"
            else (frame[c] == people[c].min()).to_numpy(int)
            for c in frame
        }

    known, never = coarse(people), []
    for a, b in itertools.combinations(known, 2):
        counts = np.zeros((known[a].max() + 1, known[b].max() + 1))
        np.add.at(counts, (known[a], known[b]), 1)
        empty = (counts == 0) & (
            np.outer(counts.sum(1), counts.sum(0)) * rows / len(people) ** 2 >= 20
        )
        if empty.any():
            never.append((a, b, empty))

    def share(frame):
        x = coarse(frame)
        return np.any([empty[x[a], x[b]] for a, b, empty in never], 0).mean() if never else np.nan

    return share


def with_holes(people, rows, seed):
    """The first two columns stay whole, and decide each other column's chance of a hole."""
    rng = np.random.default_rng(seed)
    frame = people.iloc[rng.integers(len(people), size=rows)].reset_index(drop=True)
    steering = [
        frame[c].cat.codes if frame[c].dtype == "category" else frame[c] for c in frame.columns[:2]
    ]
    z = np.column_stack([stats.zscore(stats.rankdata(x)) for x in steering])
    holed = frame.copy()
    for j, c in enumerate(frame.columns[2:]):
        odds = np.log(MISSING / (1 - MISSING)) - 0.15 + z @ [0.7 * np.cos(j), 0.7 * np.sin(j)]
        holed[c] = frame[c].mask(rng.random(rows) < 1 / (1 + np.exp(-odds)))
    return frame, holed


def study(people, impute, runs):
    """One row for each estimand, and the share of completed rows that are impossible."""
    rows = int(np.clip(len(people) // 5, 1000, 10_000))
    analyse, impossible = Estimands(people), impossible_pairs(people, rows)
    truth, rng = analyse(people)[0], np.random.default_rng(1)
    draws = [analyse(people.iloc[rng.integers(len(people), size=rows)]) for _ in range(600)]
    q, u = map(np.array, zip(*draws, strict=False))
    before, error_before = (abs(q - truth) < 1.96 * np.sqrt(u)).mean(0), (q - truth).std(0)
    errors, halves, shifts, odd = [], [], [], []
    for seed in range(runs):
        whole, holed = with_holes(people, rows, seed)
        frames = list(impute(holed, seed))
        q, u = map(np.array, zip(*map(analyse, frames), strict=False))
        between = (1 + 1 / len(q)) * q.var(0, ddof=1) + 1e-18
        total = u.mean(0) + between
        df = np.minimum((len(q) - 1) * (total / between) ** 2, rows)
        errors.append(q.mean(0) - truth)
        shifts.append(q.mean(0) - analyse(whole)[0])
        halves.append(stats.t.ppf(0.975, df) * np.sqrt(total))
        odd.append(impossible(frames[0]))
    errors, halves = np.array(errors), np.array(halves)
    table = pd.DataFrame(analyse.names, columns=["family", "estimand"]).assign(
        coverage=100 * (abs(errors) < halves).mean(0),
        bias=np.mean(shifts, 0) / (halves.mean(0) / 1.96),
        width=halves.mean(0) / (1.96 * error_before + 1e-12),
    )
    incomplete = np.abs(shifts).max(0) > 1e-12
    return table[(before >= 0.93) & (error_before > 1e-6) & incomplete], float(np.mean(odd))


def summary(table, impossible):
    return {
        "estimands": len(table),
        "coverage": table.coverage.mean(),
        "biased": 100 * (table.bias.abs() > 0.5).mean(),
        "worst_bias": table.bias.abs().max(),
        "width": table.width.median(),
        "impossible": 100 * impossible,
    } | {family: table.coverage[table.family == family].mean() for family in FAMILIES}


def ours(method):
    import df_impute  # noqa: F401

    return lambda holed, seed: holed.mi.impute(m=M, seed=seed, method=method, n_jobs=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--methods", nargs="+", default=["auto"])
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--detail", action="store_true", help="list the six most biased estimands")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for file, method in itertools.product(options.files, options.methods):
        table, impossible = study(pd.read_parquet(file), ours(method), options.runs)
        figures = " ".join(f"{k}={v:.3g}" for k, v in summary(table, impossible).items())
        print(f"{file.stem} {method} {figures}", flush=True)
        if options.detail:
            worst = table.loc[table.bias.abs().nlargest(6).index]
            print(worst.round(2).to_string(index=False), flush=True)
