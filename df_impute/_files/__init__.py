"""Imputations in and out: `save` and `load`, `from_frames`, and long frames."""
