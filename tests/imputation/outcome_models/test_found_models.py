"""Without being told, the default keeps products and random slopes."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.relations_studies import last_slope, subgroup, subgroup_effect, unit_slopes


def holed(frame, share, names, rng):
    return frame.assign(**{n: frame[n].mask(rng.random(len(frame)) < share) for n in names})


def arrays(frame):
    return {name: frame[name].to_numpy(float) for name in frame}


def product(frame, y="y", a="a", b="b", *others):
    d = arrays(frame)
    return last_slope(d[y], *(d[name] for name in others), d[a], d[b], d[a] * d[b])[0]


def found(imputed):
    notes = imputed._completed.run.notes
    return {name: note.partition("found: ")[2] for name, note in notes.items() if "found" in note}


@pytest.mark.parametrize(
    ("noise", "schema", "options"),
    [
        (0, {}, {"method": {"z": "pmm"}}),
        (0, {}, {"predictors": {"z": ["y"]}}),
        (0, {}, {"analysis": "z ~ a"}),
        (0, {"group": "school"}, {}),
        (40, {}, {}),
    ],
)
def test_a_product_survives_what_has_nothing_to_do_with_it(noise, schema, options):
    rng = np.random.default_rng(0)
    a, b, z, error = rng.normal(size=(4, 3000))
    full = pd.DataFrame(rng.normal(size=(3000, noise))).add_prefix("noise")
    full = full.assign(a=a, b=b, z=z, y=a + b + a * b + error, school=np.arange(3000) // 40)
    imputed = holed(full, 0.3, "abz", rng).mi.declare(**schema).impute(m=2, seed=1, **options)
    assert np.mean([product(done) for done in imputed]) == pytest.approx(product(full), abs=0.06)


def test_two_outcomes_keep_their_products():
    rng = np.random.default_rng(0)
    a, b, c, first, second = rng.normal(size=(5, 4000))
    y = a + b + a * b + first
    full = pd.DataFrame({"a": a, "b": b, "c": c, "y": y, "v": y / 2 + a + c + a * c + second})
    imputed = holed(full, 0.25, "abcyv", rng).mi.impute(m=2, seed=1)
    assert found(imputed).keys() == {"y", "v"}
    for model in (("y", "a", "b"), ("v", "a", "c", "y")):
        kept = np.mean([product(done, *model) for done in imputed])
        assert kept == pytest.approx(product(full, *model), abs=0.06)


def test_a_covariate_ignores_an_outcome_that_may_not_predict_it():
    rng = np.random.default_rng(0)
    a, b, error = rng.normal(size=(3, 2000))
    frame = holed(pd.DataFrame({"a": a, "b": b, "y": a + b + a * b + error}), 0.4, "a", rng)
    done = frame.mi.impute(m=1, seed=1, predictors={"a": ["b"]})[0][frame.a.isna()]
    assert done.a.corr(done.y) == pytest.approx(0, abs=0.12)


def test_nothing_is_found_in_linear_data():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(1500, 12)) + rng.normal(size=(1500, 1)))
        frame = frame.add_prefix("x")
        assert not found(holed(frame, 0.2, frame, rng).mi.impute(m=1, seed=1, iterations=1))


def test_a_treatment_that_works_in_one_subgroup():
    losses = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        full, _ = subgroup(rng)
        done = holed(full, 0.35, "y", rng).mi.impute(m=1, seed=seed)[0]
        losses.append(subgroup_effect(arrays(done))[0] - subgroup_effect(arrays(full))[0])
    assert np.mean(losses) == pytest.approx(0, abs=0.05)  # forward selection alone loses 0.11


@pytest.mark.parametrize(
    ("size", "units", "schema"),
    [(25, 300, {"group": "unit"}), (8, 900, {"panel": ("unit", "wave")})],
)
@pytest.mark.parametrize("incomplete", ["y", "x"])
def test_slopes_keep_varying(size, units, schema, incomplete):
    rng = np.random.default_rng(0)
    unit, wave = np.divmod(np.arange(size * units), size)
    level, slope, budget = rng.normal(0, 0.5, (3, units))[:, unit]
    x, error = rng.normal(size=(2, len(unit)))
    y = level + (0.5 + slope + budget / 2) * x + error
    full = pd.DataFrame({"unit": unit, "wave": wave, "budget": budget, "x": x, "y": y})

    def variance(frame):
        slopes, noise = unit_slopes(arrays(frame), size)
        return slopes.var() - noise.mean()

    imputed = holed(full, 0.35, incomplete, rng).mi.declare(**schema).impute(m=2, seed=1)
    assert "(x | unit)" in found(imputed)["y"]
    assert "budget" not in found(imputed)
    assert np.mean([variance(done) for done in imputed]) == pytest.approx(variance(full), rel=0.17)
