"""Results of tests that are kept for some cells must not outlive those cells."""

import numpy as np

from df_impute._schema.expressions import call, column, constant
from df_impute._schema.three_valued_logic import NO, YES, Cells, Remembering, truth


def test_a_test_follows_cells_that_are_replaced():
    cells, asked = Remembering(), np.full(1, YES)
    adult = call(">=", column("age"), constant(18.0))
    for age, expected in ((30.0, YES), (3.0, NO)):
        cells["age"] = Cells(np.array([age]), asked, asked)
        assert truth(adult, cells).tolist() == [expected]
