"""Kaplan-Meier estimates, and the check that imputations suit a survival model."""
