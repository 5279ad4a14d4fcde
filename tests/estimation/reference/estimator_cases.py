"""Our side of each case in estimators.R, on the data and under the designs of analysis_cases.py.

To write estimators.json anew, with Rscript on the path:

    PYTHONPATH=tests python tests/estimation/reference/estimator_cases.py
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from estimation.reference.analysis_cases import DESIGNS, HERE, frozen_data

STANDARD = {"kind": {"a": 0.5, "b": 0.3, "c": 0.2}}


def data():
    return frozen_data().assign(income=lambda d: np.exp(d.y / 2).round(2))


def _total(frame, weights):
    return weights @ frame["y"].to_numpy()


POOLED = {
    "ratio": lambda i: i.ratio("y", "income"),
    "ratio_by": lambda i: i.ratio("y", "income", by="area"),
    "std": lambda i: i.std("y"),
    "std_by": lambda i: i.std("y", by="area"),
    "gini": lambda i: i.gini("income"),
    "gini_by": lambda i: i.gini("income", by="area"),
    "poverty_at_line": lambda i: i.poverty("income", line=3, by="area"),
    "poverty": lambda i: i.poverty("income"),
    "poverty_by": lambda i: i.poverty("income", by="area"),
    "standardised_by": lambda i: i.mean("y", standardize=STANDARD, by="area"),
    "crosstab": lambda i: i.crosstab("kind", "area"),
    "crosstab_columns": lambda i: i.crosstab("kind", "area", normalize="columns"),
    "contrast": lambda i: i.mean(["y", "income"]).contrast("y / income", "log(y) - sqrt(income)"),
    "own_total": lambda i: i.estimate(_total),
    "own_total_by": lambda i: i.estimate(_total, by="area"),
}


def _chisq(survey):
    test = survey.crosstab("kind", "area").test()
    return [test.statistic, test.df1, test.df2, test.p_value]


def _complete_cases(survey):
    holed = survey.pipe(lambda d: d.assign(y=d.y.mask((d.row % 7 == 0) | (d.row < 10))))
    table = holed.complete_cases().mean(["y", "x"]).to_frame()
    return [*table.estimate, *table.std_error]


OF_THE_FIRST_FRAME = {
    "chisq": _chisq,
    "deff_mean": lambda s: s.mean(["y", "income"]).pooled.deff,
    "deff_mean_by": lambda s: s.mean("y", by="area").pooled.deff,
    "deff_proportion": lambda s: s.proportion("kind").pooled.deff,
    "deff_total": lambda s: s.total(["y", "kind"]).pooled.deff,
    "complete_cases": _complete_cases,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        long = Path(folder, "long.csv")
        out = Path(folder, "out.json")
        data().to_csv(long, index=False)
        command = ["Rscript", HERE / "estimators.R", long, out, HERE / "analysis.R", *DESIGNS]
        subprocess.run(command, check=True)
        results = json.loads(out.read_text())
    lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in results.items()]
    (HERE / "estimators.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
