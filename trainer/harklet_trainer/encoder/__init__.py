"""Encoders in floating point: their gradients, the training loop, and the bundled pretrained encoders."""
