"""The value labels of a coded column serve wherever its codes do."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import df_impute as dfi

MARITAL = {1: "Married", 2: "Widowed", 3: "Divorced", 4: "Never married"}
HEALTH = {1: "Good", 2: "Fair", 3: "Poor"}


@pytest.fixture
def survey(flavour):
    rng = np.random.default_rng(0)
    marital = rng.integers(1, 5, 400)
    frame = pd.DataFrame(
        {
            "marital": marital,
            "health": np.where(rng.random(400) < 0.2, np.nan, rng.integers(1, 4, 400)),
            "y": rng.normal(size=400) + (marital == 1),
        }
    )
    labels = {"marital": MARITAL, "health": HEALTH}
    return flavour(frame).mi.declare(nominal=list(labels), labels=labels)


def estimates(result):
    return list(result.to_frame()["estimate"])


def test_in_estimates_also_after_saving(survey, tmp_path):
    survey.impute(m=2, seed=1).save(tmp_path / "a.dfi")
    imputed = dfi.load(tmp_path / "a.dfi")
    for analyse in (lambda x: imputed.mean("y", where=x), lambda x: imputed.regress(f"y ~ I({x})")):
        assert estimates(analyse("marital == 'married'")) == estimates(analyse("marital == 1"))
        with pytest.raises(dfi.SchemaError, match="Did you mean 'Married'"):
            analyse("marital == 'Maried'")
    bars = imputed.plot.distributions("health").axes[0]
    assert [tick.get_text() for tick in bars.get_yticklabels()] == list(HEALTH.values())


def test_in_an_order(survey):
    fits = [
        survey.declare(ordinal={"health": order})
        .impute(m=2, seed=1)
        .regress("health ~ y", "ordered_logit", where="health >= 'Poor'")
        for order in (["Poor", "Fair", "Good"], [3, 2, 1])
    ]
    assert fits[0].labels == ["y", "3|2", "2|1"]
    assert estimates(fits[0]) == estimates(fits[1])


def test_in_suggested_filters():
    marital = np.arange(400) % 4 + 1
    frame = pd.DataFrame({"marital": marital, "wed": np.where(marital < 4, 20.5, np.nan)})
    survey = frame.mi.declare(nominal="marital", labels={"marital": MARITAL})
    assert survey.suggest_filters() == {"wed": "marital != 'Never married'"}


def test_refusals_that_a_stata_file_only_labels(tmp_path):
    rows = np.arange(200)
    frame = pd.DataFrame(
        {"health": rows % 4 + 1, "age": np.where(rows < 4, 97 + rows % 2, rows % 77)}
    )
    labels = {"health": HEALTH | {4: "Refused"}, "age": {97: "Not asked", 98: "Don't know"}}
    pyreadstat.write_dta(frame, tmp_path / "a.dta", variable_value_labels=labels)
    read, metadata = pyreadstat.read_dta(tmp_path / "a.dta")
    survey = read.mi.declare(dfi.Schema.from_metadata(metadata))
    assert survey.schema.nominal == ("health",)
    assert survey.schema.missing_codes == {"health": (4, "Refused"), "age": (98, "Don't know")}
    assert survey.schema.skip_codes == {"age": (97, "Not asked")}

    # Labels that are declared by hand are only looked at.
    survey = read.mi.declare(labels=labels, nominal="health")
    with pytest.raises(dfi.DataError) as stopped:
        survey.impute(m=1)
    assert "missing_codes={'age': [98]}" in str(stopped.value)
    assert "skip_codes={'age': [97]}" in str(stopped.value)
    with pytest.warns(dfi.ImputationWarning, match=r"missing_codes={'health': \[4\]}"):
        survey.declare(missing_codes={"age": [98]}, skip_codes={"age": [97]}).impute(m=1)
