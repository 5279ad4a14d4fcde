"""The order of visits, and the sets of columns and rows that go together."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Ints, Mask
from df_impute._imputation import tuning
from df_impute._numerics.linear.multivariate_normal import patterns
from df_impute._schema.questionnaire import Questionnaire


def visiting_order(
    names: Sequence[str],
    rank: Callable[[str], Any],
    links: Mapping[str, Sequence[str]],
    questionnaire: Questionnaire,
) -> list[str]:
    """By rank, but each column after all that steer it, and its dependants straight after it.

    A follow-up or a near-copy is stale once its partner is redrawn, and must not predict others
    until it has been redrawn too.
    """
    ranked = sorted(names, key=rank)
    place = {name: i for i, name in enumerate(ranked)}
    needs = {n: set(questionnaire.schema.with_ancestors([n])[1:]) & place.keys() for n in ranked}
    done: dict[str, None] = {}  # a set that keeps its order
    while len(done) < len(ranked):  # a column that has to wait gets its turn in a later pass
        stack = [name for name in reversed(ranked) if name not in done]
        while stack:
            name = stack.pop()
            if name not in done and needs[name] <= done.keys():
                done[name] = None
                # The last onto the stack is visited first: links, and then followers.
                for partners in (questionnaire.followers(name), links[name]):
                    drawn = place.keys() & set(partners)
                    stack += sorted(drawn, key=place.__getitem__, reverse=True)
    return list(done)


def blocks(rows: Ints, holes: Sequence[Mask]) -> Iterator[tuple[Ints, list[int]]]:
    """Split rows by the linked columns they miss too. Rare patterns join one they contain."""
    if not holes:
        yield rows, []
        return
    distinct, which = patterns(np.column_stack([hole[rows] for hole in holes]))
    common = [p for p in np.argsort(-np.bincount(which), kind="stable") if distinct[p].any()]
    left = np.ones(len(distinct), dtype=bool)
    widest_first = sorted(common[: tuning.MOST_BLOCKS], key=lambda p: -distinct[p].sum())
    for pattern in widest_first:
        # The patterns not yet placed that miss at least these columns.
        members = left & distinct[:, distinct[pattern]].all(axis=1)
        left &= ~members
        yield rows[members[which]], np.flatnonzero(distinct[pattern]).tolist()
    if left.any():
        yield rows[left[which]], []


def components(ties: Iterable[Sequence[str]], names: Sequence[str]) -> list[list[str]]:
    """The sets of `names` that ties connect, each in the order of `names`."""
    known = set(names)
    groups = list[set[str]]()
    for tie in ties:
        merged = known.intersection(tie)
        if merged:
            touching = [group for group in groups if not group.isdisjoint(merged)]
            groups = [group for group in groups if group.isdisjoint(merged)]
            groups.append(merged.union(*touching))
    return [[name for name in names if name in group] for group in groups]
