"""The models that an `Imputer` keeps, and that fill each new row by itself."""
