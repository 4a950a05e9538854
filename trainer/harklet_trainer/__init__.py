"""Trains quantized models on data sets, or builds them from text. `pipeline.train_model` is the entry point."""
