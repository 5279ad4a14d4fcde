"""How a title names one value of a column."""

from df_impute._arrays.columns import Label
from df_impute._estimation.universe import Universe


def level_phrase(universe: Universe, name: str, level: Label) -> str:
    """Such as ``smokes == 2 (No)``, with the value label if one is declared."""
    levels = universe.columns[name].levels if name in universe.columns else ()
    if level in levels:
        level = levels[levels.index(level)]  # True, where it was given as 1
    label = universe.schema.labels.get(name, {}).get(level)
    return f"{name} == {level!r}" + (f" ({label})" if label else "")
