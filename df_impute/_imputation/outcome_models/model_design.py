"""The terms of an outcome model, for a chain's current values or for candidates."""

from collections.abc import Collection, Sequence

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._formulas.model_columns import ModelColumns
from df_impute._imputation.chain.state import State, View
from df_impute._imputation.plan.feature_layout import FeatureLayout
from df_impute._numerics.binning import NO_FENCES
from df_impute._numerics.linear.term_table import CUBE, PRODUCT, matrix


class ModelDesign:
    """Terms of the shared features, followed by the columns of a stated formula.

    Parameters
    ----------
    mains : the rows of `layout.design` to use, in ascending order from the constant.
    products : pairs of those rows. A square brings its cube, so that it can follow any bend.

    Attributes
    ----------
    table : the terms of the features, as in a `TermTable`.
    reads : the columns behind all terms.
    """

    def __init__(
        self,
        layout: FeatureLayout,
        mains: Ints,
        products: Sequence[tuple[int, int]],
        stated: ModelColumns,
    ) -> None:
        self.layout = layout
        self.mains = mains
        self.stated = stated
        pairs = [np.searchsorted(mains, pair) for pair in products]
        added = [(PRODUCT, first, second, 0, 0) for first, second in pairs]
        added += [(CUBE, first, first, 0, 0) for first, second in pairs if first == second]
        self.table = np.vstack([layout.design.terms[mains], *added])
        features = self.table[1 : len(mains), 1].astype(int)
        self.reads = {layout.list[feature].source for feature in features} | set(stated.names)

    def __len__(self) -> int:
        return len(self.table) + len(self.stated)

    def values(self, state: State, rows: Ints) -> Floats:
        """(terms, rows). A stated term is NaN where it is undefined."""
        x = np.empty((len(self), len(rows)))
        x[: len(self.table)] = matrix(self.table, state.features.numbers, rows)
        x[len(self.table) :] = self.stated.values(self.tamed(View(state, rows)), len(rows))
        return x

    def tamed(self, view: View) -> View:
        """The same view, in which the stated terms see wild values just past the rest."""
        for name in self.layout.place.keys() & self.stated.names:
            fences = self.layout.list[self.layout.place[name]].binning.fences
            if fences != NO_FENCES:
                view[name] = view[name]._replace(values=np.clip(view[name].values, *fences))
        return view


class MovingTerms:
    """The terms that change with some columns. Only these are evaluated on candidates.

    A unit's mean of such a column stays as it is, since one row hardly moves it.

    Attributes
    ----------
    places : their places among all terms of the design.
    """

    def __init__(self, design: ModelDesign, names: Collection[str]) -> None:
        self._design = design
        layout, table = design.layout, design.table
        self._names = {layout.place[name]: name for name in names if name in layout.place}
        n_mains = len(design.mains)
        factors = table[n_mains:, 1:3].astype(np.intp)

        moving: Mask = np.zeros(len(table), dtype=bool)
        moving[1:n_mains] = np.isin(table[1:n_mains, 1], list(self._names))
        moving[n_mains:] = moving[factors].any(axis=1)
        needed = moving.copy()
        needed[factors[moving[n_mains:]]] = True
        self._wanted = moving[needed]

        # A table of the needed terms alone, in which features and factors are numbered anew.
        mains = table[:n_mains][needed[:n_mains]]
        self._features, mains[:, 1] = np.unique(mains[:, 1].astype(np.intp), return_inverse=True)
        products = table[n_mains:][needed[n_mains:]]
        products[:, 1:3] = (np.cumsum(needed) - 1)[factors[needed[n_mains:]]]
        self._table = np.vstack((mains, products))

        stated = design.stated.reading(names)
        self._stated = design.stated.only(stated)
        self.places = np.append(np.flatnonzero(moving), len(table) + stated)

    def values(self, view: View) -> Floats:
        """(moving terms, rows) for the values that the view holds."""
        features, rows = view.state.features, view.rows
        numbers = np.empty((len(self._features), len(rows)), np.float32)
        for own, feature in zip(numbers, self._features.tolist(), strict=True):
            if feature in self._names:
                own[:] = features.binnings[feature].code(view[self._names[feature]].values)[1]
            else:
                own[:] = features.numbers[feature][rows]
        of_features = matrix(self._table, numbers, np.arange(len(rows)))[self._wanted]
        return np.vstack((of_features, self._stated.values(self._design.tamed(view), len(rows))))
