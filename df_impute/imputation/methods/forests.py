"""Donors from GUIDE trees and from forests."""

from df_impute.imputation.task import Method

METHODS: dict[str, Method] = {}
