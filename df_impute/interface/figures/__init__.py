"""The figures. Importing this package imports matplotlib."""

from df_impute.interface.figures import chains, coefficients, holes, style, values

__all__ = ["chains", "coefficients", "holes", "style", "values"]
