"""Our side of each case in calibration.R.

To write calibration.json anew, run `python -m estimation.reference.calibration_cases` in tests/,
with Rscript on the path.
"""

import subprocess
import tempfile
from pathlib import Path

from estimation.reference.analysis_cases import HERE, frozen_data

KINDS = {"a": 1900, "b": 1700, "c": 2000}
AREAS = {"north": 3000, "south": 2600}
TOTALS = {"kind": KINDS, "area": AREAS, "z": 300}
CELLS = {"north": {"a": 1000, "b": 900, "c": 1100}, "south": {"a": 900, "b": 800, "c": 900}}

METHODS = {
    "raking": lambda data: data.calibrate(TOTALS),
    "linear": lambda data: data.calibrate(TOTALS, "linear"),
    "bounded_raking": lambda data: data.calibrate(TOTALS, bounds=(0.3, 2)),
    "bounded_linear": lambda data: data.calibrate(TOTALS, "linear", bounds=(0.6, 1.6)),
    "crossed": lambda data: data.calibrate({("area", "kind"): CELLS}),
    "rake": lambda data: data.calibrate({"kind": KINDS, "area": AREAS}),
}
ESTIMATORS = {
    "mean": lambda data: data.mean(["y", "x"]),
    "total": lambda data: data.total("y"),
    "mean_by": lambda data: data.mean("y", by="event"),
    "mean_where": lambda data: data.mean("y", where="x > 0"),
    "proportion": lambda data: data.proportion("grade"),
    "quantile": lambda data: data.quantile("y", [0.25, 0.5]),
    "gaussian": lambda data: data.regress("y ~ x + kind"),
    "logit": lambda data: data.regress("event ~ x", "logit"),
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        long = Path(folder, "long.csv")
        frozen_data().to_csv(long, index=False)
        command = ["Rscript", HERE / "calibration.R", long, HERE / "calibration.json"]
        subprocess.run(command, check=True)
