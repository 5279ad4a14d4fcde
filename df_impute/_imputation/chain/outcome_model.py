"""The families that analysis= takes."""

from df_impute._imputation.outcome_models.responses import FAMILIES as FAMILIES
