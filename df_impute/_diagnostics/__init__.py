"""`diagnostics`, `plot` and `report`: how the cells were filled, and whether they look right."""
