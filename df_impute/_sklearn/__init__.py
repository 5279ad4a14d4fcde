"""`Imputer`, and what the trees and forests of `df_impute.estimators` share."""
