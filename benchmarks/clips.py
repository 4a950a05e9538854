"""Measures accuracy against the number of training clips per word, and rewrites that table of docs/accuracy.md.

HARKLET_SPEECH=... python benchmarks/clips.py [small|large|unlabelled]...

`small` and `large` are encoder sizes, and `commands` is a data set in HARKLET_SPEECH. A hit is a clip that gives
exactly one event, of the correct word.
"""

import argparse
from dataclasses import replace

from doc_tables import parse_parts, read_table, update_row
from metrics import load_splits, measure_closed_set_accuracy, measure_hit_rate, sample_clips_per_word

from harklet import Dataset, TrainingOptions, train_model

TABLE = "accuracy.md", "Clips per word"
ROWS = {"small": "`small`", "large": "`large`", "unlabelled": "`small`, with numbers for labels"}


def anonymize_labels(dataset: Dataset) -> Dataset:
    """Return `dataset` with an integer as each label, so that training can't use the words' pronunciations."""
    labels = {word: str(100 + index) for index, word in enumerate(dataset.words)}
    return replace(dataset, clips=[replace(clip, text=labels[clip.text]) for clip in dataset.clips])


def measure_row(part: str) -> None:
    """Train a model for the clip count of each column, and rewrite the row of `part` with its hit rate and accuracy."""
    train, test = load_splits("commands")
    if part == "unlabelled":
        train, test = anonymize_labels(train), anonymize_labels(test)
    options, cells = TrainingOptions(size="large" if part == "large" else "small"), []
    for clip_count in read_table(*TABLE)[0][1:]:
        model = train_model(sample_clips_per_word(train, int(clip_count)), options)
        hit_rate, accuracy = measure_hit_rate(model, test), measure_closed_set_accuracy(model, test)
        cells.append(f"{100 * hit_rate:.0f} / {100 * accuracy:.0f}")
    update_row(*TABLE, ROWS[part], cells)


if __name__ == "__main__":
    for part in parse_parts(argparse.ArgumentParser(description=__doc__), ROWS).parts:
        measure_row(part)
