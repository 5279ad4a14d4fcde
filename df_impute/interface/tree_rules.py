"""A tree's rules as users get them, with a figure of their own if they give no axis."""

from typing import Any, Self

from df_impute.trees.reading import Readable


class TreeRules(Readable):
    """Prints as one line for each node."""

    @classmethod
    def of(cls, rules: Readable) -> Self:
        return cls(**vars(rules))

    def plot(self, ax: Any = None) -> Any:
        """Draw the tree on a matplotlib axis, or on a new figure, and return the axis."""
        if ax is None:
            from matplotlib import pyplot

            depths = [depth for node, depth in self._walk() if self.tree.left[node] < 0]
            size = min(2.2 * len(depths) + 1, 60), min(1.2 * max(depths) + 1.5, 40)
            ax = pyplot.subplots(figsize=size)[1]
        return super().plot(ax)
