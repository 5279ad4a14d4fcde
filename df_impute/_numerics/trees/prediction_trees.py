"""Trees that are kept: they route new rows, and can be pruned and read."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._numerics.binning import Features
from df_impute._numerics.trees import descent, growing, guide_tests, histogram_kernels, split_rules
from df_impute._numerics.trees.split_rules import Rules
from df_impute._numerics.trees.split_search import BY_GAIN, BY_TESTS, WITH_SURROGATES, Search
from df_impute._numerics.trees.surrogates import MAX_SURROGATES
from df_impute._runtime.compiling import kernel

_SELECTIONS = {"gain": BY_GAIN, "guide": BY_TESTS, "surrogates": WITH_SURROGATES}
_NONE = np.empty(0, dtype=np.intp)


@dataclass(frozen=True)
class Growth:
    """How a tree is grown.

    Attributes
    ----------
    selection : {"gain", "guide", "surrogates"}
        Split where the sum of squares falls most, with null as a value; on the predictor that
        GUIDE's tests choose; or as CART does, on observed values and with surrogate splits.
    min_leaf, min_gain
        The fewest distinct rows in a leaf, and the share of the root's sum of squares that a split
        must remove.
    n_tried : int, optional
        The predictors drawn at each node; all by default.
    pairs : bool
        GUIDE tests pairs of predictors where no single one is significant.
    """

    selection: Literal["gain", "guide", "surrogates"] = "gain"
    min_leaf: int = 5
    min_gain: float = 0.0
    max_depth: int | None = None
    n_tried: int | None = None
    pairs: bool = False


@dataclass(frozen=True, eq=False)
class KeptTree:
    """Node 0 is the root. Children come after their parent, the right one after the left.

    Attributes
    ----------
    left, rule : (nodes,) int
        A node's left child, or -1 for a leaf, and its first rule.
    size, weight : (nodes,)
        The number and the weight of its donors.
    value : (nodes, outputs) float
        Their weighted means.
    """

    left: Ints
    rule: Ints
    rules: Rules
    size: Ints
    weight: Floats
    value: Floats

    @classmethod
    def stump(cls, size: int, value: Floats) -> Self:
        """A tree without a split."""
        left = np.array([-1])
        sizes = np.array([size])
        return cls(left, left, _room_for_rules(0, 0), sizes, 1.0 * sizes, value[None])

    def leaves(self, features: Features, rows: Ints | None = None) -> Ints:
        """The leaf of each row. The features must have the binnings of those it was grown on."""
        if rows is None:
            rows = np.arange(len(features.bins))
        return split_rules.route(self.rules, self.rule, self.left, features.numbers, rows)

    def predict(self, features: Features, rows: Ints | None = None) -> Floats:
        """(rows, outputs)"""
        return self.value[self.leaves(features, rows)]

    @cached_property
    def inner(self) -> Ints:
        """The nodes that are split."""
        return np.flatnonzero(self.left >= 0)

    @cached_property
    def parent(self) -> Ints:
        """(nodes,) with -1 for the root."""
        parent = np.full(len(self.left), -1)
        left_children = self.left[self.inner]
        parent[left_children] = self.inner
        parent[left_children + 1] = self.inner
        return parent

    @property
    def feature(self) -> Ints:
        """The feature that each node splits on; -1 for a leaf."""
        feature = np.full(len(self.left), -1)
        feature[self.inner] = self.rules.fields[self.rule[self.inner], split_rules.FEATURE]
        return feature

    def importance(self, n_features: int) -> Floats:
        """The fall in the sum of squares from the splits on each feature."""
        children = np.arange(1, len(self.left))
        parents = self.parent[1:]
        gains = self.weight[children] * ((self.value[children] - self.value[parents]) ** 2).sum(1)
        return np.bincount(self.feature[parents], gains, n_features).astype(np.float64)

    def collapsed(self, into_leaf: Mask) -> Self:
        """The tree with these nodes as leaves, and numbered anew."""
        left = np.where(into_leaf, -1, self.left)
        kept = [0]
        for node in kept:  # breadth first: the list grows as it is read
            if left[node] >= 0:
                kept += [left[node], left[node] + 1]
        number = np.full(len(left) + 1, -1)  # the spare last place maps a leaf's -1 to itself
        number[kept] = np.arange(len(kept))
        parts = (self.size[kept], self.weight[kept], self.value[kept])
        return type(self)(number[left[kept]], self.rule[kept], self.rules, *parts)


@dataclass(frozen=True, eq=False)
class Grower:
    """Grows trees on the same donors, under any further weights.

    Attributes
    ----------
    predictors, donors : int arrays
        Columns and rows of `features`.
    outputs : (outputs, donors) float
        Numbers, or class indicators; for two classes one indicator is enough.
    weights : (donors,) float
    classes : (donors,) int, optional
        From 0 up. GUIDE tests against these, or else the sign of the first output's residual.
    """

    features: Features
    predictors: Ints
    donors: Ints
    outputs: Floats
    weights: Floats
    growth: Growth = Growth()
    classes: Ints | None = None

    def tree(self, times: Floats | Ints | Mask | None = None, seed: int = 0) -> KeptTree:
        """Grow in full. `times` multiplies the weights, and rows left with none drop out."""
        return self.grow(times, seed)[0]

    def grow(
        self,
        times: Floats | Ints | Mask | None = None,
        seed: int = 0,
        recipients: Ints = _NONE,
        evidence: Floats | None = None,
    ) -> tuple[KeptTree, Ints]:
        """As `tree`, but only as far as it sorts the `recipients` rows, whose leaves come second.

        GUIDE adds each predictor's statistics to `evidence`.
        """
        whole, squares = self._data
        weights = self.weights
        if times is not None:
            weights = weights * times
        used = np.flatnonzero(weights)
        weights = weights[used]

        data = self._sample(whole, used, weights, recipients)
        search = self._search(data, used, seed, evidence)
        min_gain = float(self.growth.min_gain)
        nodes, _, _, leaf, n_rules = growing.run(
            data, squares[used] * weights, search, self.growth.min_leaf, min_gain, 0.0
        )

        left = nodes[:, descent.LEFT].copy()
        value = np.zeros((len(left), len(self.outputs)))
        weight = np.zeros(len(left))
        _node_means(left, leaf, used, self._outputs, weights, value, weight)
        tree = KeptTree(
            left=left,
            rule=nodes[:, descent.RULE].copy(),
            rules=_first_rules(search.rules, n_rules),
            size=nodes[:, descent.STOP] - nodes[:, descent.START],
            weight=weight,
            value=value,
        )
        return tree, leaf[len(used) :]

    def shuffled(self, rng: np.random.Generator) -> Self:
        """The same donors with their outputs in a random order."""
        order = rng.permutation(len(self.donors))
        classes = None if self.classes is None else self.classes[order]
        return replace(self, outputs=self.outputs[:, order], classes=classes)

    @cached_property
    def _outputs(self) -> Floats:
        return np.array(self.outputs, dtype=np.float64, order="C")

    @cached_property
    def _data(self) -> tuple[split_rules.Data, Floats]:
        """All donors at weight 1. Centred outputs lose less to rounding in a sum of squares."""
        centred = self._outputs - self._outputs.mean(axis=1, keepdims=True)
        ones = np.ones(len(self.donors))
        return growing.local_data(self.features, self.predictors, self.donors, centred, ones)

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        """The number of classes, and the most bins of any predictor."""
        n_classes = 2 if self.classes is None else max(int(self.classes.max()) + 1, 2)
        return n_classes, int(self.features.n_bins[self.predictors].max(initial=2))

    def _sample(
        self, whole: split_rules.Data, used: Ints, weights: Floats, recipients: Ints
    ) -> split_rules.Data:
        """The local rows of one tree: the `used` donors under their weights, then recipients."""
        lanes = whole.lanes.take(used, axis=0)
        lanes[:, histogram_kernels.WEIGHT :] *= weights[:, None]  # every lane but the count
        bins = whole.bins.take(used, axis=0)
        rows = self.donors[used]
        if len(recipients):
            others = histogram_kernels.gather(self.features.bins, recipients, self.predictors)
            bins = np.concatenate((bins, others))
            rows = np.concatenate((rows, recipients))
        return whole._replace(bins=bins, rows=rows, lanes=lanes)

    def _search(
        self, data: split_rules.Data, used: Ints, seed: int, evidence: Floats | None
    ) -> Search:
        """Allocate all that the search for splits needs, as its kernels allocate nothing."""
        growth = self.growth
        k = len(self.predictors)
        n, width = data.lanes.shape
        n_classes, n_bins = self._sizes
        n_paired = min(k, guide_tests.MAX_PAIRED) if growth.pairs else 0
        tables = guide_tests.ContingencyTables(
            z=np.empty(n, np.intp),
            class_sizes=np.empty(n_classes, np.intp),
            counts=np.empty(data.offsets[-1] * n_classes, np.int32),
            merged=np.empty(max(n_bins, guide_tests.MAX_PAIRED_LEVELS**2) * n_classes, np.intp),
            occupied=np.empty(n_bins + 1, np.intp),
            group=np.empty(n_bins, np.intp),
            statistic=np.empty(k),
            df=np.empty(k, np.intp),
            paired=np.empty((n_paired, 2), np.intp),
            codes=np.empty((n_paired, n), np.uint8),
        )
        per_split = 1 + MAX_SURROGATES * (growth.selection == "surrogates")
        n_rules = (n // growth.min_leaf + 1) * per_split
        # A rule lists no more levels than the smaller child has rows, and a row is seldom in that.
        n_levels = min(n_rules * n_bins, n * n.bit_length() * per_split + n_bins)
        return Search(
            selection=_SELECTIONS[growth.selection],
            n_tried=growth.n_tried or k,
            max_depth=n if growth.max_depth is None else growth.max_depth,
            classes=_NONE if self.classes is None else self.classes[used],
            pool=np.arange(k),
            state=np.array([seed], np.int64),
            evidence=np.empty(0) if evidence is None else evidence,
            sides=np.empty((len(data.rows), 1), np.uint16),
            cells=np.empty(n * width),
            totals=np.empty(width),
            tables=tables,
            rules=_room_for_rules(n_rules, n_levels),
        )


def _room_for_rules(n_rules: int, n_levels: int) -> Rules:
    fields = np.empty((n_rules, split_rules.RULE_FIELDS), np.int32)
    return Rules(fields, np.empty(n_rules), np.empty(n_levels, np.uint16))


def _first_rules(rules: Rules, n_rules: int) -> Rules:
    """A copy of the rules that were written, without the room to spare."""
    n_levels = 0
    if n_rules:
        n_levels = rules.fields[n_rules - 1, split_rules.END_OF_LEVELS]
    return Rules(
        rules.fields[:n_rules].copy(),
        rules.thresholds[:n_rules].copy(),
        rules.levels[:n_levels].copy(),
    )


@kernel
def _node_means(
    left: Ints,
    leaf: Ints,
    used: Ints,
    outputs: Floats,
    weights: Floats,
    value: Floats,
    total: Floats,
) -> None:
    """Fill the zeroed (nodes, outputs) `value` with means, and (nodes,) `total` with weights."""
    for i in range(len(used)):
        total[leaf[i]] += weights[i]
        for output in range(len(outputs)):
            value[leaf[i], output] += weights[i] * outputs[output, used[i]]
    # Children come after their parent, so one pass backward carries the sums up to the root.
    for node in range(len(left) - 1, -1, -1):
        child = left[node]
        if child >= 0:
            total[node] = total[child] + total[child + 1]
            for output in range(len(outputs)):
                value[node, output] = value[child, output] + value[child + 1, output]
    for node in range(len(left)):
        for output in range(len(outputs)):
            value[node, output] /= total[node]
