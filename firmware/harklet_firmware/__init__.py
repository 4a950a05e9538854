"""The engine's C source, as package data. `harklet_codegen` amalgamates it with a model's tables."""
