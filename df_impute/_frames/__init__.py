"""From pandas and polars frames to arrays, and back."""
