"""Describe holes, make them, and score the ways of filling them."""
