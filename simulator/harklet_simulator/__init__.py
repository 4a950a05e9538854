"""Runs a model's engine without hardware: as a host library, on emulated cores, and as NumPy reference models."""
