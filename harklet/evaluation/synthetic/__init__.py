"""Testing a model with synthetic voices, which needs no recordings."""
