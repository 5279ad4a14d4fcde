"""Methods for ordinal items."""

from df_impute.imputation.task import Method

METHODS: dict[str, Method] = {}
