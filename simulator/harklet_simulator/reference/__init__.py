"""Two NumPy reference models of the engine's C: one in floating point, and one in the C's fixed-point arithmetic.

`fixed` and `floating` are the two arithmetic backends. The other modules hold the control flow that both share, and
`pipeline` is the entry point.
"""
