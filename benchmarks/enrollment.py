"""Measures words that were enrolled from a few utterances, and rewrites the accuracy tables of docs/enrollment.md.

HARKLET_SPEECH=... python benchmarks/enrollment.py [digits|arabic|commands|ready|repeated]...

`ready` is the bundled model, and a text-only model has no recordings. `digits`, `arabic` and `commands` are data
sets in HARKLET_SPEECH. A hit is a clip that gives exactly one event, of the correct word.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from doc_tables import parse_parts, update_row
from metrics import (
    SPEECH,
    load_splits,
    measure_closed_set_accuracy,
    measure_false_accepts,
    measure_hit_rate,
    recognize_words,
    sample_clips_per_word,
)

from harklet import Dataset, HarkletError, Model, Recognizer, TrainingOptions, learn, load_dataset, load_model, train

PAGE = "enrollment.md"
ROWS = {
    "digits": "10 `digits`, 3 clips each, on the same speaker: the mean of six",
    "arabic": "20 words of `arabic`, 5 clips each, on other speakers",
    "commands": "8 `commands`, 5 clips each, on other speakers",
    "ready": "The words of `ready`, with one digit added: the mean of ten",
}


def select_speaker(dataset: Dataset, speaker: str | None, word: str | None = None) -> Dataset:
    """Return `dataset` with only the clips of `speaker`, and of `word` if it is given."""
    return replace(
        dataset, clips=[clip for clip in dataset.clips if clip.speaker == speaker and word in (None, clip.text)]
    )


def enroll_models(part: str) -> Iterator[tuple[Model, Dataset]]:
    """Yield each model of the row `part`, with its test set."""
    if part == "ready":
        digits, test = load_dataset(SPEECH / "digits/train"), load_dataset(SPEECH / "commands/dev")
        speakers = sorted({clip.speaker or "" for clip in digits.clips})
        for index, word in enumerate(digits.words):
            utterances = sample_clips_per_word(select_speaker(digits, speakers[index % len(speakers)], word), 3)
            yield learn(load_model("ready"), utterances), test
        return
    training, test = load_splits(part)
    if part == "digits":
        for speaker in {clip.speaker for clip in training.clips}:
            utterances = sample_clips_per_word(select_speaker(training, speaker), 3)
            yield learn(None, utterances), select_speaker(test, speaker)
    else:
        yield learn(None, sample_clips_per_word(training, 5)), test


def measure_row(part: str) -> None:
    """Rewrite the row `part` with the mean hit rate, closed-set accuracy and false accepts per hour of its models."""
    results = []
    for model, test in enroll_models(part):
        hit_rate, accuracy = measure_hit_rate(model, test), measure_closed_set_accuracy(model, test)
        results.append((100 * hit_rate, 100 * accuracy, measure_false_accepts(model, "talk")))
    update_row(PAGE, "Enrolled", ROWS[part], [f"{mean:.1f}" for mean in np.mean(results, axis=0)])


def measure_repeated_enrollment(model: Model, test: Dataset) -> list[float]:
    """Return the metrics of one row, in percent, over each speaker and word of `test` that has 4 or more clips.

    Three of them are enrolled in `model`. The metrics are the speaker's hit rate on the others before and after, and
    the worst change in other speakers' hit rate on that word and on any other word.
    """
    texts, speakers = np.array([clip.text for clip in test.clips]), np.array([clip.speaker for clip in test.clips])
    groups = defaultdict(list)
    for index, clip in enumerate(test.clips):
        groups[clip.text, clip.speaker].append(index)

    def find_hits(candidate: Model) -> np.ndarray:
        recognizer = Recognizer(candidate)
        return 100.0 * np.array([recognize_words(recognizer, clip.samples) == [clip.text] for clip in test.clips])

    before, held_out, same_word_changes, other_word_changes = find_hits(model), [], [], []
    for (text, speaker), indices in groups.items():
        if len(indices) < 4:
            continue
        try:
            after = find_hits(learn(model, replace(test, clips=[test.clips[index] for index in indices[:3]])))
        except HarkletError:
            after = before  # Enrollment rejected the utterances as confusable with another word.
        held_out += [(before[index], after[index]) for index in indices[3:]]
        changes = {word: (after - before)[(texts == word) & (speakers != speaker)].mean() for word in test.words}
        same_word_changes.append(changes.pop(text))
        other_word_changes += changes.values()
    return [*np.mean(held_out, axis=0), min(same_word_changes), min(other_word_changes)]


def update_repeated_enrollment_table() -> None:
    """Measure and rewrite the table of known words that one speaker enrolls again."""
    ready, test = load_model("ready"), load_dataset(SPEECH / "commands/dev")
    models = {
        "Trained: `ready`": ready,
        "Text-only, with `small`": train(None, TrainingOptions(say=ready.words, size="small")),
        "Enrolled from 5 clips": learn(None, sample_clips_per_word(load_dataset(SPEECH / "commands/train"), 5)),
    }
    for row, model in models.items():
        update_row(PAGE, "The word was", row, [f"{value:.1f}" for value in measure_repeated_enrollment(model, test)])


if __name__ == "__main__":
    for part in parse_parts(argparse.ArgumentParser(description=__doc__), [*ROWS, "repeated"]).parts:
        if part == "repeated":
            update_repeated_enrollment_table()
        else:
            measure_row(part)
