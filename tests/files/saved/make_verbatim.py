"""How release 0.2.0 made a file from data that later releases read otherwise, or refuse."""

import json
from pathlib import Path

import numpy as np
import pandas as pd


def main(folder):
    rows = np.arange(60)
    holes = rows % 7 == 3
    frame = pd.DataFrame(
        {
            "school": 2 * 10**17 + rows // 2 * 8,
            "bmi": np.where(rows < 6, -9, 20 + rows % 13),
            "dose": np.where(holes, np.nan, rows % 4 / 10 + 1).astype("float32"),
            "extra": np.where(rows % 4 > 0, rows, np.nan),
            "smokes": pd.Series(np.resize(["yes", "no", "NA"], 60)).mask(holes),
            "children": pd.Series(np.resize(["0", "1", "2", "."], 60)).mask(holes),
            "day": pd.Series([f"2020-01-{1 + row % 25:02}" for row in rows]).mask(holes),
        }
    )
    survey = frame.mi.declare(psu="school", filters={"extra": "dose > 1.1"})
    imputed = survey.impute(m=2, seed=7)
    imputed.save(folder / "format_1_verbatim.dfi")
    mean = imputed.mean("bmi").to_frame()
    expected = {
        "frames": [completed.to_csv() for completed in imputed],
        "mean": [mean.estimate[0], mean.std_error[0]],
    }
    (folder / "format_1_verbatim.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    main(Path(__file__).parent)
