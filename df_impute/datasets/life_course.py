"""A wide synthetic survey with deep filters, shaped like a national study of adults' lives."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import polars as pl
from scipy.special import expit

from df_impute._arrays.array_types import Floats, Mask
from df_impute._runtime import limits, memory
from df_impute._schema.compound_declarations import Brackets
from df_impute.schema import Schema
from df_impute.survey import Survey

_TOPICS = (
    "job", "business", "rental", "pension", "training", "course", "study", "care", "club", "sport",
    "music", "farm", "teaching", "writing", "repairs", "trading", "driving", "craft", "council",
    "charity",
)  # fmt: skip
_BRACKETED = _TOPICS[:4]
_BANDS = {"under 500": (0, 500), "500 to 1500": (500, 1500), "1500 to 3000": (1500, 3000)}
_OPEN_BANDS = {**_BANDS, "3000 or more": (3000, None)}
_RATINGS = ["very low", "low", "middle", "high", "very high"]
_ATTITUDES = ("health", "trust", "reading", "numeracy", "risk", "outlook")
# Each question of a topic, with the one whose "yes" opens it.
_OPENED_BY = {
    "kind": "ever", "rating": "ever", "now": "ever", "hours": "now", "paid": "now",
    "income": "paid", "extra": "paid", "regular": "extra", "bonus": "regular",
}  # fmt: skip
_BYTES_PER_PERSON = 5500  # at the peak, while the frame is made


def life_course_survey(
    n: int = 11_649,
    *,
    seed: int = 0,
    complete: bool = False,
    library: Literal["pandas", "polars"] = "pandas",
) -> Survey[Any]:
    """A synthetic survey of 213 columns, with filters five deep and bracketed incomes.

    Thirteen background columns are followed by twenty topics of ten columns. Answers are missing
    at random given age and sex, and a follow-up is empty where its steering answer is.

    Parameters
    ----------
    n : int
        The number of respondents.
    seed : int
    complete : bool
        Give the same respondents before any answer was removed.
    library : {"pandas", "polars"}

    Examples
    --------
    >>> import df_impute as dfi
    >>> survey = dfi.datasets.life_course_survey(400)
    >>> survey.data.shape, survey.schema.filters["job_bonus"]
    ((400, 213), "job_regular == 'yes'")
    """
    n = limits.positive("n", n)
    memory.require(n * _BYTES_PER_PERSON, f"A survey of {n:,} people", "Lower n.")
    interview = _Interview(n, np.random.default_rng(seed), complete)
    for topic in _TOPICS:
        interview.ask_about(topic)
    frame, schema = pd.DataFrame(interview.columns), _schema()
    return Survey(pl.from_pandas(frame) if library == "polars" else frame, schema)


def _schema() -> Schema:
    filters = {
        f"{topic}_{item}": f"{topic}_{parent} == 'yes'"
        for topic in _TOPICS
        for item, parent in _OPENED_BY.items()
        if item != "kind" or topic not in _BRACKETED
    }
    return Schema(
        ids=["person"],
        ordinal={(*_ATTITUDES, *(f"{topic}_rating" for topic in _TOPICS)): _RATINGS},
        filters=filters,
        brackets={f"{t}_income": Brackets(f"{t}_band", _OPEN_BANDS) for t in _BRACKETED},
        bounds={"age_left_school": (10, "age"), tuple(f"{t}_hours" for t in _TOPICS): (1, 80)},
        weights="w",
    )


class _Interview:
    """Answers depend on age and on three traits, which ties the topics together."""

    def __init__(self, n: int, rng: np.random.Generator, complete: bool) -> None:
        self.n, self.rng, self.complete = n, rng, complete
        age, female = rng.integers(23, 66, n), rng.random(n) < 0.5
        self.traits = np.column_stack((rng.normal(size=(n, 3)), (age - 44) / 12))
        self.reluctance = 0.02 * (age - 44) - 0.3 * female
        self.columns: dict[str, Any] = {
            "person": np.arange(1, n + 1),
            "w": np.round(rng.lognormal(8, 0.3, n), 1),
            "age": age,
            "sex": pd.Categorical.from_codes(female.astype(int), ["male", "female"]),
            "region": pd.Categorical.from_codes(rng.integers(16, size=n), list("ABCDEFGHIJKLMNOP")),
        }
        everyone = np.ones(n, dtype=bool)
        self._record("children", rng.poisson(np.exp(0.3 * self._score())), everyone)
        self._record(
            "age_left_school", np.clip(np.round(18 + 2 * self._score()), 14, age), everyone
        )
        for name in _ATTITUDES:
            self._record(name, self._rating(), everyone, _RATINGS)

    def ask_about(self, topic: str) -> None:
        said_yes = {"start": np.ones(self.n, dtype=bool)}
        for item, parent in {"ever": "start", **_OPENED_BY}.items():
            name, asked = f"{topic}_{item}", said_yes[parent]
            if item in _OPENED_BY.values():
                yes = self._score() > -0.6
                said_yes[item] = yes & self._record(name, yes, asked, ["no", "yes"])
            elif item in ("income", "bonus"):
                amounts = np.ceil(np.exp((7.2 if item == "income" else 5.5) + 0.7 * self._score()))
                answered = self._record(name, amounts, asked, odds=-1.5)
                if item == "income" and topic in _BRACKETED:
                    bands = np.digitize(amounts, [high for _, high in _BANDS.values()])
                    self._record(f"{topic}_band", bands, asked & ~answered, list(_OPEN_BANDS), -0.5)
            elif item == "hours":
                self._record(name, np.clip(np.round(20 + 9 * self._score()), 1, 80), asked)
            elif item == "rating":
                self._record(name, self._rating(), asked, _RATINGS)
            elif topic not in _BRACKETED:
                kinds = np.argmax([self._score() for _ in range(4)], axis=0)
                self._record(name, kinds, asked, ["private", "public", "family", "other"])

    def _score(self) -> Floats:
        loadings = self.rng.normal(size=4)
        score: Floats = 0.7 * (
            self.traits @ loadings / np.linalg.norm(loadings) + self.rng.normal(size=self.n)
        )
        return score

    def _rating(self) -> Any:
        return np.digitize(self._score(), [-1.3, -0.5, 0.4, 1.2])

    def _record(
        self, name: str, values: Any, asked: Mask, levels: list[str] | None = None, odds: float = -4
    ) -> Mask:
        """Store the answers of those who were asked and willing, and tell who they were."""
        willing = self.rng.random(self.n) > expit(odds + self.reluctance)
        answered: Mask = asked & (willing | self.complete)
        if levels is None:
            self.columns[name] = np.where(answered, values, np.nan)
        else:
            codes = np.where(answered, values, -1)
            self.columns[name] = pd.Categorical.from_codes(codes, levels, levels is _RATINGS)
        return answered
