"""What the figures share: colours, a grid of panels, and labels that fit."""

import math
import textwrap
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
OBSERVED = "#0072b2"
IMPUTED = "#e69f00"
ALERT = "#d55e00"
INK = "#333333"
_ACROSS = 4


def can_draw() -> bool:
    return find_spec("matplotlib") is not None


def require_matplotlib() -> None:
    """Call this before importing a module that draws. matplotlib is optional, and slow to load."""
    if not can_draw():
        raise ImportError("Figures need matplotlib: pip install 'df_impute[plot]'")


def new_figure(managed: bool = True) -> "Figure":
    """A `managed` figure belongs to pyplot, which shows it. Others leave no trace."""
    require_matplotlib()
    from matplotlib.figure import Figure

    if not managed:
        return Figure(layout="constrained")
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained")


def label(text: object, width: int = 28, lines: int = 1) -> str:
    """Users' text, cut in the middle, as names often differ only at their ends."""
    text = " ".join(str(text).split())
    room = width * lines - (lines - 1) * width // 5  # wrapping wastes the end of a line
    if len(text) > room:
        text = f"{text[: room - room // 3 - 1]}…{text[-(room // 3) :]}"
    return "\n".join(textwrap.wrap(text, width)).replace("$", r"\$")  # "$" would start mathematics


def panels(
    figure: "Figure", count: int, across: int | None = None, height: float = 2.3
) -> list[Any]:
    """A grid of `count` axes. Without `across`, its lines are filled as evenly as can be."""
    down = math.ceil(count / (across or _ACROSS))
    across = across or math.ceil(count / down)
    figure.set_size_inches(max(3.0 * across, 5.5), height * down + 0.6)
    return [tidy(figure.add_subplot(down, across, i + 1)) for i in range(count)]


def tidy(axes: Any) -> Any:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color("#999999")
    axes.tick_params(labelsize=8, color="#999999", labelcolor=INK)
    return axes


def heading(axes: Any, text: object, colour: str = INK) -> None:
    axes.set_title(label(text, 32, 2), fontsize=9, loc="left", color=colour, fontweight="bold")


def caption(figure: "Figure", text: str) -> None:
    figure.suptitle(text, fontsize=9, color=INK, x=0.01, ha="left")


def message(figure: "Figure", text: str) -> None:
    """For a figure with nothing to show."""
    figure.set_size_inches(5.5, 0.8)
    figure.text(0.5, 0.5, text, ha="center", va="center", color=INK)
