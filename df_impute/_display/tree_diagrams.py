"""A kept tree's rules in words, and as a diagram."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats, Mask
from df_impute._arrays.columns import Kind, Label
from df_impute._display.figure_style import require_matplotlib
from df_impute._numerics.binning import Binning
from df_impute._numerics.trees import split_rules
from df_impute._numerics.trees.prediction_trees import KeptTree

Describe: TypeAlias = Callable[[Floats], str]

_SHOWN_LEVELS = 8


def means(value: Floats) -> str:
    return ", ".join(f"{mean:,.0f}" if abs(mean) >= 1000 else f"{mean:.4g}" for mean in value)


@dataclass(frozen=True, eq=False, repr=False)
class TreeRules:
    """A tree with the name, binning and labels of each feature.

    `describe` words a node's value. Rules mention nulls for the features in `has_nulls`.
    """

    tree: KeptTree
    names: Sequence[str]
    binnings: Sequence[Binning]
    levels: Sequence[Sequence[Label]]
    describe: Describe
    has_nulls: Mask

    def __repr__(self) -> str:
        """One line for each node, indented by its depth. Leaves end in their number."""
        lines = []
        for node, depth in self._walk():
            leaf = f"  [leaf {node}]" if self.tree.left[node] < 0 else ""
            lines.append(f"{'  ' * depth}{self.condition(node)}: {self._summary(node, ', ')}{leaf}")
        return "\n".join(lines)

    def condition(self, node: int) -> str:
        """What sends a row from the node's parent to it."""
        if not node:
            return "all"
        parent = self.tree.parent[node]
        side = node - self.tree.left[parent]  # 0 for left, 1 for right
        rule = self.tree.rule[parent]
        feature, if_true, if_null, first, end = self.tree.rules.fields[rule].tolist()
        name = self.names[feature]
        binning = self.binnings[feature]
        holds = side == if_true
        threshold = self.tree.rules.thresholds[rule]
        if first < end:  # a set of unordered levels
            listed = self._labels(feature, self.tree.rules.levels[first:end].tolist())
            text = f"{name} {'in' if holds else 'not in'} {listed}"
        elif np.isinf(threshold):
            return f"{name} is not missing" if holds else f"{name} is missing"
        elif binning.lookup is not None:  # ordered levels
            bins = [b for b in range(len(binning.counts) - 1) if (b <= threshold) == holds]
            text = f"{name} in {self._labels(feature, bins)}"
        else:
            text = f"{name} {'<=' if holds else '>'} {_number(binning, threshold)}"
        if if_null == split_rules.NEXT_RULE:
            surrogate = self.names[self.tree.rules.fields[rule + 1, split_rules.FEATURE]]
            return f"{text} (if missing, by {surrogate})"
        return f"{text} or missing" if side == if_null and self.has_nulls[feature] else text

    def plot(self, ax: Any = None) -> Any:
        """Draw the tree on a matplotlib axis, or on a new figure, and return the axis."""
        if ax is None:
            ax = self._new_axis()
        walk = list(self._walk())
        left = self.tree.left
        # Leaves stand side by side, and each other node midway above its two children.
        y = {node: -depth for node, depth in walk}
        leaves = [node for node, _ in walk if left[node] < 0]
        x = {node: float(place) for place, node in enumerate(leaves)}
        for node in self.tree.inner[::-1].tolist():
            x[node] = (x[left[node]] + x[left[node] + 1]) / 2
        style = {"ha": "center", "va": "center", "fontsize": 8, "parse_math": False}
        for node, _ in walk:
            if node:
                parent = self.tree.parent[node]
                ax.plot([x[parent], x[node], x[node]], [y[parent], y[parent], y[node]], color="0.6")
            text = "\n".join([*textwrap.wrap(self.condition(node), 28), self._summary(node, "\n")])
            box = {"boxstyle": "round", "ec": "0.6", "fc": "#e3edf7" if left[node] < 0 else "white"}
            ax.text(x[node], y[node], text, bbox=box, **style)
        ax.set(xlim=(-0.6, len(leaves) - 0.4), ylim=(min(y.values()) - 0.5, 0.5))
        ax.set_axis_off()
        return ax

    def _new_axis(self) -> Any:
        require_matplotlib()
        from matplotlib import pyplot

        depths = [depth for node, depth in self._walk() if self.tree.left[node] < 0]
        width = min(2.2 * len(depths) + 1, 60)
        height = min(1.2 * max(depths) + 1.5, 40)
        return pyplot.subplots(figsize=(width, height))[1]

    def _walk(self) -> Iterator[tuple[int, int]]:
        """Each node with its depth, depth first."""
        waiting = [(0, 0)]
        while waiting:
            node, depth = waiting.pop()
            yield node, depth
            left = int(self.tree.left[node])
            if left >= 0:
                waiting += [(left + 1, depth + 1), (left, depth + 1)]

    def _summary(self, node: int, separator: str) -> str:
        return f"{self.describe(self.tree.value[node])}{separator}n = {self.tree.size[node]:,}"

    def _labels(self, feature: int, bins: Sequence[int]) -> str:
        lookup = self.binnings[feature].lookup
        assert lookup is not None
        places = np.flatnonzero(np.isin(lookup, bins)).tolist()
        labels = [str(self.levels[feature][i]) for i in places]
        rest = len(labels) - _SHOWN_LEVELS
        return "{" + ", ".join(labels[:_SHOWN_LEVELS]) + f" and {rest} more" * (rest > 0) + "}"


def _number(binning: Binning, threshold: float) -> str:
    number = binning.centre + binning.scale * threshold
    if binning.kind is Kind.DATE and abs(number) > 1e8:  # smaller ones are durations, in seconds
        return str(np.datetime64(round(number), "s"))
    return f"{number:.7g}"
