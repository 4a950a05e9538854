"""Evaluation of a model on recordings.

`run` recognizes the recordings. `words`, `phrases` and `speakers` each compute the metrics of one task from that run.
"""
