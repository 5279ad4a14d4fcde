"""The tables of a paper: Table 1, and models side by side."""
