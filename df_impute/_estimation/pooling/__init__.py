"""Rubin's rules, and the scales on which estimates are pooled."""
