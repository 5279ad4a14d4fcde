"""The engine against a search through every split."""

from itertools import combinations

import numpy as np
import pytest

from df_impute._arrays.columns import Kind
from df_impute._numerics.binning import Binning, Features
from df_impute._numerics.trees.forest import forest_predictions, grow_forest
from df_impute._numerics.trees.growing import grow
from df_impute._numerics.trees.prediction_trees import Grower, Growth
from df_impute._numerics.trees.pruning import prune, weakest_links

KINDS = [Kind.COUNT, Kind.NOMINAL, Kind.ORDINAL, Kind.BINARY]


def coded(kinds, columns):
    binnings = [Binning.of(kind, x, 12) for kind, x in zip(kinds, columns, strict=True)]
    return Features.of(binnings, columns, len(columns[0]))


def mixed(seed, n=120):
    rng = np.random.default_rng(seed)
    x = rng.integers([20, 6, 4, 2], size=(n, 4)).T.astype(float)
    y = np.sin(x[0] / 3) + x[1] % 3 + rng.normal(size=n)
    x[rng.random(x.shape) < 0.15] = np.nan
    return x, y + np.isnan(x[2]), rng.uniform(0.5, 2, n)


def squares(outputs, w):
    return (w * (outputs - np.average(outputs, 1, w)[:, None]) ** 2).sum()


def gain(outputs, w, left):
    return squares(outputs, w) - sum(squares(outputs[:, s], w[s]) for s in (left, ~left))


def every_split(kind, x):
    if kind is Kind.NOMINAL:
        levels = np.unique(x := np.nan_to_num(x, nan=-1))
        return [np.isin(x, c) for k in range(1, len(levels)) for c in combinations(levels, k)]
    cuts = [x <= cut for cut in np.unique(x[~np.isnan(x)])]
    return cuts + [cut | np.isnan(x) for cut in cuts]


def best_gain(kinds, columns, outputs, w, min_leaf):
    splits = [s for kind, x in zip(kinds, columns, strict=True) for s in every_split(kind, x)]
    allowed = [s for s in splits if min_leaf <= s.sum() <= len(s) - min_leaf]
    return max((gain(outputs, w, s) for s in allowed), default=0.0)


def grower(kinds, columns, outputs, w=None, classes=None, **growth):
    n = outputs.shape[1]
    w, every = np.ones(n) if w is None else w, np.arange(len(kinds))
    return Grower(coded(kinds, columns), every, np.arange(n), outputs, w, Growth(**growth), classes)


# With a least leaf size the best subset of levels need not be a cut in the order of their means.
@pytest.mark.parametrize(("seed", "min_leaf", "used"), [(0, 1, [0, 1, 2, 3]), (1, 6, [0, 2, 3])])
def test_every_node_takes_the_best_split(seed, min_leaf, used):
    x, y, w = mixed(seed, 80)
    rows, kinds = np.arange(len(y)), [KINDS[i] for i in used]
    tree = grow(coded(KINDS, x), np.array(used), rows, rows, y[None], w, min_leaf=min_leaf)
    assert (tree.stop - tree.start).min() >= min_leaf
    for node, left in enumerate(tree.left):
        own = tree.order[tree.start[node] : tree.stop[node]]
        best = best_gain(kinds, x[used][:, own], y[None, own], w[own], min_leaf)
        assert tree.gain[node] == pytest.approx(best, rel=1e-6, abs=1e-8)
        if left < 0:
            assert (tree.leaf[own] == node).all()
        else:
            went = np.isin(own, tree.order[tree.start[left] : tree.stop[left]])
            assert gain(y[None, own], w[own], went) == pytest.approx(best, rel=1e-6)


def test_only_nodes_with_a_recipient_grow():
    x, y, w = mixed(2)
    features, rows = coded(KINDS, x), np.arange(len(y))
    one, full = (
        grow(features, rows[:4], rows, r, y[None], w, min_leaf=3) for r in (rows[:1], rows)
    )
    leaves = [set(t.order[t.start[t.leaf[0]] : t.stop[t.leaf[0]]]) for t in (one, full)]
    assert leaves[0] == leaves[1]
    assert len(one.left) < len(full.left) / 2


def test_coarse_bins_do_not_limit_the_resolution():
    x = np.random.default_rng(0).random(8000)
    rows, features = np.arange(len(x)), coded([Kind.CONTINUOUS], [x])
    tree = grow(features, rows[:1], rows, rows, x[None], np.ones(len(x)), min_leaf=5)
    errors = [np.abs(x[tree.order[tree.start[tree.leaf]]] - x)]
    for selection in ("gain", "guide", "surrogates"):
        kept = grower([Kind.CONTINUOUS], [x], x[None], selection=selection).tree()
        errors.append(np.abs(kept.predict(features)[:, 0] - x))
    assert np.mean(errors, axis=1).max() < 0.001  # 32 bins alone would leave 0.008


@pytest.mark.parametrize("selection", ["gain", "guide", "surrogates"])
def test_rules_send_donors_where_growth_did(selection):
    x, y, w = mixed(3, 600)
    x[0] += np.random.default_rng(0).random(600)
    trees = grower([Kind.CONTINUOUS, *KINDS[1:]], x, y[None], w, selection=selection, pairs=True)
    tree = trees.tree()
    leaf, leaves = tree.leaves(trees.features), tree.left < 0
    assert leaves.sum() > 30
    assert tree.size.min() >= 5
    assert (np.bincount(leaf, minlength=len(leaves))[leaves] == tree.size[leaves]).all()
    means = np.bincount(leaf, w * y)[leaf] / np.bincount(leaf, w)[leaf]
    assert tree.predict(trees.features)[:, 0] == pytest.approx(means)


@pytest.mark.parametrize("selection", ["gain", "guide", "surrogates"])
def test_a_threshold_falls_between_bin_edges(selection):
    x = np.random.default_rng(1).random(2000)
    trees = grower([Kind.CONTINUOUS], [x], 1.0 * (x > 0.377)[None], selection=selection)
    assert trees.tree().size.tolist() == [2000, (x <= 0.377).sum(), (x > 0.377).sum()]


@pytest.mark.parametrize("seed", range(4))
def test_guide_finds_the_best_subset_for_many_classes(seed):
    rng = np.random.default_rng(seed)
    x, classes = rng.integers(7, size=(1, 150)).astype(float), rng.integers(5, size=150)
    outputs, w = np.eye(5)[:, classes], np.ones(150)
    trees = grower([Kind.NOMINAL], x, outputs, w, classes, selection="guide", max_depth=1)
    found = gain(outputs, w, trees.tree().leaves(trees.features) == 1)
    assert found == pytest.approx(best_gain([Kind.NOMINAL], x, outputs, w, 5))


def test_weakest_links_give_the_cheapest_subtree():
    x, y, w = mixed(4, 200)
    trees = grower(KINDS, x, y[None], w)
    tree = trees.tree()
    risk = -tree.weight * tree.value[:, 0] ** 2  # the sum of squares, but for a constant

    def cheapest(node, alpha):
        left = tree.left[node]
        split = np.inf if left < 0 else cheapest(left, alpha) + cheapest(left + 1, alpha)
        return min(risk[node] + alpha, split)

    for alpha in (0.5, 2, 5, 10, 30, 500):
        small = tree.collapsed(weakest_links(tree, risk) <= alpha)
        cost = (alpha - small.weight * small.value[:, 0] ** 2)[small.left < 0].sum()
        assert cost == pytest.approx(cheapest(0, alpha))


def test_pruning_keeps_the_signal_and_follows_the_loss():
    rng = np.random.default_rng(5)
    x = rng.integers(10, size=(3, 600)).astype(float)
    y = 3.0 * (x[0] > 4) + 2 * (x[0] > 4) * (x[1] > 2) + rng.normal(size=600)
    trees = grower([Kind.COUNT] * 3, x, y[None], selection="guide")
    tree, held_out = prune(trees, rng)
    assert tree.feature[tree.inner].tolist() == [0, 1]
    assert np.std(held_out[:, 0] - y) == pytest.approx(1, abs=0.1)

    def wrong_side(tree, nodes, donors):
        return 1.0 * ((tree.value[nodes, 0] > 1.5) != (x[0, donors] > 4))

    assert len(prune(trees, rng, wrong_side).tree.inner) == 1


def test_out_of_bag_predictions_never_saw_their_row():
    rng = np.random.default_rng(6)
    x, y = rng.random((4, 400)), rng.normal(size=400)
    trees = grower([Kind.CONTINUOUS] * 4, x, y[None], selection="guide", min_leaf=1, n_tried=2)
    forest = grow_forest(trees, 60, np.random.default_rng(0))
    assert np.corrcoef(forest.predict(trees.features)[:, 0], y)[0, 1] > 0.9
    assert abs(np.corrcoef(forest.out_of_bag[:, 0], y)[0, 1]) < 0.2
    bagged, others = forest_predictions(trees, np.arange(9), 60, np.random.default_rng(0), 2)
    assert (bagged == forest.out_of_bag).all()
    assert others == pytest.approx(forest.predict(trees.features, np.arange(9)))
