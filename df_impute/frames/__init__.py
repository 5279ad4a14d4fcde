"""Between frames and arrays: the only layer that calls pandas, polars, pandera and formulaic."""
