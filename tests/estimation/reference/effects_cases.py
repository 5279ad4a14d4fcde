"""Our side of each case in effects.R: Cox, Kaplan-Meier, predictions and effects.

Run `python -m estimation.reference.effects_cases` in tests/ to write effects.json anew. It needs
an Rscript on the path that has survey, survival, marginaleffects and jsonlite.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from estimation.reference import analysis_cases

import df_impute as dfi

HERE = Path(__file__).parent
DESIGNS = [name for name in analysis_cases.DESIGNS if name != "negative"]  # which R's fits refuse


def frozen_data():
    """Two of the generated frames, with a follow-up time that has many ties."""
    long = analysis_cases.frozen_data().query("imputation <= 2")
    return long.assign(time=np.ceil(25 * np.exp(-long.y / 2)))


def imputations(long, design):
    declared = analysis_cases.declarations(design, long.columns)
    return dfi.MultiplyImputed.from_long(long, survival=("time", "event"), **declared)


def _logit_margins(imputed):
    model = imputed.regress("event ~ kind * x + I(x ** 2) + z", "logit")
    return [
        model.predictions("kind"),
        model.effects("kind"),
        model.effects("kind", ratio=True),
        model.predictions("x", at=[-1, 1]),
        model.effects("x"),
    ]


def _fixed(formula, family, **options):
    def results(imputed):
        model = imputed.regress(formula, family, **options)
        return [
            model.predictions("area", fixed_covariates=True),
            model.effects("area", fixed_covariates=True),
            model.effects("area", ratio=True, fixed_covariates=True),
        ]

    return results


CASES = {
    "cox": lambda i: [i.regress("Surv(time, event) ~ x * z + kind")],
    "cox_strata": lambda i: [i.regress("Surv(time, event) ~ x + z + strata(kind)")],
    "cox_by": lambda i: [i.regress("Surv(time, event) ~ x", by="area")],
    "survival": lambda i: [i.survival([3, 6], by="area")],
    "logit_margins": _logit_margins,
    "linear_margins_by": lambda i: [i.regress("y ~ kind + z", by="area").predictions("kind")],
    "fixed_gaussian": _fixed("y ~ area * x + z", "gaussian"),
    "fixed_logit": _fixed("event ~ area * x + z", "logit"),
    "fixed_probit": _fixed("event ~ area * x + z", "probit"),
    "fixed_poisson": _fixed("count ~ area * x", "poisson", offset="z / 4"),
}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "long.csv"), Path(folder, "out.json")
        frozen_data().to_csv(data, index=False)
        subprocess.run(["Rscript", HERE / "effects.R", data, out, "none", *DESIGNS], check=True)
        results = json.loads(out.read_text())
    lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in results.items()]
    (HERE / "effects.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
