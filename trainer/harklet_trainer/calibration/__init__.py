"""Thresholds and operating points for quantized models."""
